"""The passes, with a tracker that follows bright blobs by their grey level."""

import weakref
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.label_files import Store

from toolseg_ros.labelling.propagate import sam
from toolseg_ros.labels import Origin
from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.stream import JointLayout

TISSUE = 60


class LevelTracker:
    def __init__(self):
        self.encoded = self.loads = self.most_held = 0
        self.dies_after = None
        self._held = []

    def load(self, *_):
        self.loads += 1
        return self

    def encode(self, rgb):
        if self.encoded == self.dies_after:
            raise OSError("killed")
        self.encoded += 1
        levels = rgb[..., 0].copy()
        self._held.append(weakref.ref(levels))
        self.most_held = max(self.most_held, sum(each() is not None for each in self._held))
        return levels

    def outline(self, levels, points):
        x, y, _ = points[0]
        return _logits(levels, [levels[round(y * len(levels)), round(x * levels.shape[1])]])

    def follow(self, levels, mask):
        marked = np.unique(levels[mask > 0])
        return lambda later: _logits(later, marked)


def _logits(levels, marked):
    return np.where(np.isin(levels, marked) & (levels != TISSUE), 5, -5).astype(np.float32)


@pytest.fixture
def tracker(monkeypatch):
    tracker = LevelTracker()
    monkeypatch.setattr(sam, "Sam", tracker.load)
    monkeypatch.setattr("toolseg_ros.labelling.propagate.plan.BLOCK", 4)
    return tracker


@pytest.fixture
def film(tmp_path):
    """Write a blob that moves, with a second from frame `enters`, and none in frame `hidden`."""

    def write(frames, seeds, enters=99, hidden=99, resized=99, bar=0):
        path, truth = tmp_path / "run", []
        (path / "images").mkdir(parents=True)
        (path / "ground_truth").mkdir()
        for n in range(frames):
            picture = np.full((48 + 8 * (n >= resized), 64), TISSUE, np.uint8)
            picture[4:14, n : n + 10] = TISSUE if n == hidden else 200
            picture[30:40, 30:40] = 150 if n >= enters else TISSUE
            picture = np.pad(picture, ((0, 0), (bar, bar)))
            truth.append((picture > TISSUE) * np.uint8(255))
            cv2.imwrite(str(path / "images" / f"{n:03}.png"), picture)
            if n in seeds:
                cv2.imwrite(str(path / "ground_truth" / f"{n:03}.png"), truth[-1])
        return SimpleNamespace(path=path, truth=truth)

    return write


def made(run):
    labels = Store(run.path).labels().items()
    return {int(key): label for key, label in labels if label.origin is Origin.MODEL}


def exact(run, frames):
    store = Store(run.path)
    return all(np.array_equal(store.read(str(n)), run.truth[n]) for n in frames)


def read(run):
    return list(open_recording(run.path, ReadOptions(model_labels=True)).frames(JointLayout(())))


def trained_on(run):
    return [int(frame.name) for frame in read(run) if frame.label is not None]


def layer(frame, moving, still):
    """Give the two blobs of a frame these values."""
    return np.uint8(moving * (frame.rgb[..., 0] == 200) + still * (frame.rgb[..., 0] == 150))


def propagate_clicks(toolseg, run, *clicks):
    return toolseg("label", "propagate", run.path, *(f"--click={click}" for click in clicks))


def test_every_frame_is_encoded_once_and_few_are_held(toolseg, tracker, film):
    run = film(30, seeds=(5, 6, 24), bar=12)
    result = toolseg("label", "propagate", run.path)
    assert "Model-labelled 27 frames from 3 seeds" in result.out
    assert set(made(run)) == set(range(30)) - {5, 6, 24}
    assert exact(run, range(30))
    assert trained_on(run) == list(range(30))
    assert tracker.encoded == 30
    assert tracker.most_held <= 4 + 2


def test_disagreement_is_flagged_and_not_trained_on_until_accepted(toolseg, tracker, film):
    run = film(10, seeds=(0, 9), enters=6, hidden=2)
    assert "4 flagged" in toolseg("label", "propagate", run.path).out
    flags = {n: label.flag for n, label in made(run).items() if label.flag}
    assert flags == {2: "neither pass found an instrument"} | dict.fromkeys(
        (6, 7, 8), "passes disagree (IoU 50)"
    )
    assert exact(run, (6, 7, 8))  # The nearer seed's pass prevails.
    assert trained_on(run) == [0, 1, 3, 4, 5, 9]
    toolseg("label", "review", run.path, "--accept", 7)
    assert trained_on(run) == [0, 1, 3, 4, 5, 7, 9]


def test_a_run_resumes_and_a_finished_one_loads_no_model(toolseg, tracker, film):
    run = film(18, seeds=(0, 17))
    tracker.dies_after = 12
    assert toolseg("label", "propagate", run.path).code == 1
    assert set(made(run)) == set(range(1, 9))
    tracker.dies_after, tracker.encoded = None, 0
    assert "Model-labelled 8 frames" in toolseg("label", "propagate", run.path).out
    assert tracker.encoded == 8 + 2
    assert exact(run, range(18))
    assert "Nothing is left" in toolseg("label", "propagate", run.path).out
    assert tracker.loads == 2


def test_a_new_label_redoes_only_its_gaps_and_verdicts_stand(toolseg, tracker, film):
    run = film(13, seeds=(0, 6, 12))
    toolseg("label", "propagate", run.path)
    store = Store(run.path)
    store.put("009", run.truth[9], Origin.PERSON)
    store.set_rejected("010", True)
    store.put("011", run.truth[11], Origin.CHROMA)
    assert "Model-labelled 2 frames from 4 seeds" in toolseg("label", "propagate", run.path).out
    assert store.label("009").origin is Origin.PERSON
    assert store.label("010").rejected
    assert store.label("011").origin is Origin.CHROMA


def test_nothing_crosses_a_seam(toolseg, tracker, film):
    run = film(8, seeds=(1,), resized=5)
    assert "3 beyond a seam" in toolseg("label", "propagate", run.path).out
    assert set(made(run)) == {0, 2, 3, 4}


def test_a_stride_skips_frames_and_can_be_filled_in(toolseg, tracker, film):
    run = film(10, seeds=(4,))
    toolseg("label", "propagate", run.path, "--every", 3)
    assert set(made(run)) == {0, 3, 6, 9}
    assert tracker.encoded == 5
    assert "Model-labelled 5 frames" in toolseg("label", "propagate", run.path).out
    Store(run.path).put("004", np.zeros_like(run.truth[4]), Origin.PERSON)
    toolseg("label", "propagate", run.path, "--every", 3)
    assert trained_on(run) == [4]  # No label of the old seed is left between the strides.


def test_clicks_count_from_the_frames_corner_and_are_model_labelled(toolseg, tracker, film):
    run = film(5, seeds=(), enters=0, bar=12)
    toolseg("label", "propagate", run.path, "--click", "2,19,9", "--click", "002.png 47 35")
    assert set(made(run)) == set(range(5))
    assert exact(run, range(5))
    assert "nothing to spread" in toolseg("label", "propagate", run.path).err


def test_named_clicks_keep_their_ids_in_every_frame(toolseg, tracker, film):
    run = film(7, seeds=(), enters=0, bar=12)
    clicks = ["1,19,9,Left", "1,47,35,1", "5,47,35,1", "5,22,9,left"]
    assert "left is 2, 1 is 1" in propagate_clicks(toolseg, run, *clicks).out
    assert exact(run, range(7)) and tracker.encoded == 7
    for frame in read(run):
        np.testing.assert_array_equal(frame.instruments, layer(frame, 2, 1))


def test_an_unnamed_click_has_no_id(toolseg, tracker, film):
    run = film(3, seeds=(), enters=0)
    propagate_clicks(toolseg, run, "1,7,9", "1,35,35")
    assert [frame.instruments for frame in read(run)] == [None] * 3
    propagate_clicks(toolseg, run, "1,7,9", "1,35,35,3")
    assert exact(run, range(3))
    for frame in read(run):
        np.testing.assert_array_equal(frame.instruments, layer(frame, 0, 3))


def test_seeds_whose_ids_are_swapped_flag_the_frames_between(toolseg, tracker, film):
    run = film(4, seeds=(), enters=0)
    propagate_clicks(toolseg, run, "0,7,9,a", "0,35,35,b", "3,7,9,b", "3,35,35,a")
    assert [label.flag for _, label in sorted(made(run).items())] == [
        "",
        *["passes disagree on ids (IoU 0)"] * 2,
        "",
    ]


def test_a_seeds_parts_and_ids_are_spread_even_towards_a_plain_mask(toolseg, tracker, film):
    run = film(5, seeds=(4,), enters=0)
    first = read(run)[0]

    def spread_from(ids, *options):
        layers = {"parts": layer(first, 255, 85), "instruments": layer(first, *ids)}
        Store(run.path).put("000", run.truth[0], Origin.PERSON, **layers)
        assert "3 frames" in toolseg("label", "propagate", run.path, *options).out
        assert exact(run, range(4))
        return read(run)[1:4]

    assert all(f.parts is f.instruments is None for f in spread_from((5, 9), "--masks-only"))
    for ids in (5, 9), (9, 5):  # New ids alone make it run again.
        for frame in spread_from(ids):
            expected = [layer(frame, 255, 85), layer(frame, *ids)]
            np.testing.assert_equal([frame.parts, frame.instruments], expected)


def test_a_range_of_frames_is_labelled_at_the_same_stride(toolseg, tracker, film):
    run = film(12, seeds=(5,))
    toolseg("label", "propagate", run.path, "--every", 2, "--frames", "3:9")
    assert set(made(run)) == {4, 6, 8}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--click", "7,5,5"), "no frame '7'; its frames have names from 000 to 002"),
        (("--click", "1,64,5"), "outside the 64x48 frame"),
        (("--click", "1,60,40"), "nothing was found at that click"),
        (("--size", 500), "multiple of 32"),
        (("--agreement", 0.9), "did you mean 90?"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(toolseg, tracker, film, options, complaint):
    run = film(3, seeds=())
    result = toolseg("label", "propagate", run.path, *options)
    assert result.code == 1
    assert complaint in result.err
    assert list(run.path.parent.iterdir()) == [run.path]
