"""The shipped model on each fast path, against whole windows in plain float32 PyTorch."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.fast_paths import PATHS, load

from toolseg_ros.cli.main import run
from toolseg_ros.inference.backends.onnx_runtime import onnxruntime
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import Frame, shrink

pytestmark = pytest.mark.slow

# Past a full window; after a reset; at a new size, which the Segmenter must notice by itself.
LENGTHS = (12, 3, 3)


class Exported:
    """Drives the file of `toolseg export` as docs/performance.md says to."""

    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        self.ports = {port.name: port.shape for port in self.session.get_inputs()}
        self.state = {n: np.zeros(s, np.float32) for n, s in self.ports.items() if "state" in n}
        self.reset()

    def reset(self):
        self.shape = None

    def step(self, rgb, joints):
        height, width = self.ports["frame"][1:3]
        given = {"frame": shrink(rgb, (width, height))[None], "joints": joints[None]}
        given |= {"reset": np.array([rgb.shape != self.shape]), **self.state}
        wanted = ["logits", *(f"next_{name}" for name in self.state)]
        logits, *state = self.session.run(wanted, {name: given[name] for name in self.ports})
        self.state, self.shape = dict(zip(self.state, state, strict=True)), rgb.shape
        return cv2.resize(logits[0], rgb.shape[1::-1]) > 0


@pytest.fixture(scope="module", params=[*PATHS, "exported"])
def segmenter(request, tmp_path_factory):
    if request.param != "exported":
        return load(request.param)
    path = tmp_path_factory.mktemp("export") / "starter.onnx"
    assert run(["export", "--out", str(path)]) == 0
    return Exported(path)


@pytest.fixture(scope="module")
def simulated():
    scene = Scene(4, (320, 240))
    shots = [(scene.render(i / 10), scene.joints(i / 10)) for i in range(sum(LENGTHS))]
    return with_references([(shot.rgb, joints, shot.mask) for shot, joints in shots])


@pytest.fixture(scope="module")
def real(real_data):
    folder, frames = real_data / "val" / "grey_1", []
    for path in sorted((folder / "images").iterdir())[: sum(LENGTHS)]:
        label = cv2.imread(str(next(folder.glob(f"ground_truth/{path.stem}.*"))), 0)
        frames.append((cv2.imread(str(path))[..., ::-1], np.full(18, np.nan, np.float32), label))
    return with_references(frames)


@torch.no_grad()
def with_references(frames):
    """Cut (rgb, joints, label) frames into clips, and add the plain mask to each frame."""
    network, frames, clips = Network.from_file(ModelFile.read(None)), iter(frames), []
    for length, size in zip(LENGTHS, [None, None, (1300, 1024)], strict=True):
        clip, features = [], []
        for _, (rgb, joints, label) in zip(range(length), frames, strict=False):
            rgb, label = (cv2.resize(x, size) if size else x for x in (rgb, label))
            small = shrink(rgb, network.spec.architecture.size)
            features.append(network.per_frame(*(torch.tensor(x)[None] for x in (small, joints))))
            levels = zip(zip(*features, strict=True), network.spans, strict=True)
            logits = network.predict([torch.stack(level[-span:], 1) for level, span in levels])
            plain = F.interpolate(logits[:, -1], rgb.shape[:2], mode="bilinear")[0, 0].numpy() > 0
            clip.append((rgb, joints, label > 127, plain))
        clips.append(clip)
    return clips


def iou(first, second):
    return 100 * (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("path", PATHS)
def test_masks_made_ahead_match_plain_pytorch(path, real):
    steps = [step for clip in real for step in clip]
    frames = [Frame("", rgb, joints, n == LENGTHS[0]) for n, (rgb, joints, *_) in enumerate(steps)]
    for (_, mask), (*_, plain) in zip(load(path).segment_all(frames), steps, strict=True):
        assert iou(mask > 0, plain) >= 99


@pytest.mark.parametrize("footage", ["simulated", "real"])
def test_masks_match_plain_pytorch(segmenter, footage, request):
    for number, clip in enumerate(request.getfixturevalue(footage)):
        if number < 2:
            segmenter.reset()
        scores = []
        for rgb, joints, label, plain in clip:
            mask = segmenter.step(rgb, joints) > 0
            assert iou(mask, plain) >= 99
            scores.append((iou(mask, label), iou(plain, label)))
        fast, reference = np.median(scores, axis=0)
        assert reference > 30, "the comparison needs masks that show something"
        assert fast == pytest.approx(reference, abs=0.3)
