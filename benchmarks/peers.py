"""What toolseg is compared with. Weights do not affect time, so the U-Net's are random."""

from collections import deque
from collections.abc import Callable

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from toolseg_ros.arrays import Floats, Mask, Rgb, Size
from toolseg_ros.inference.backends.onnx_graphs import Graph
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.stream import WINDOW, shrink, write_mask

UNET_SIZE = (320, 256)
THREADS = 2

Step = Callable[[Rgb], Mask]


class ResNetUNet(nn.Module):
    """segmentation_models.pytorch's ResNet-18 U-Net, from uint8 (1, H, W, 3) to (1, H, W)."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = smp.Unet("resnet18", encoder_weights=None)

    def forward(self, frame: Tensor) -> Tensor:
        logits: Tensor = self.unet(frame.permute(0, 3, 1, 2) / 255)
        return logits[:, 0]


def unet_steps() -> dict[str, Step]:
    """Put the U-Net on each CPU back end that could be its best."""
    from benchmarks.vino import open_request
    from toolseg_ros.inference.backends.onnx_export import export
    from toolseg_ros.inference.backends.onnx_runtime import Session

    unet = ResNetUNet().eval()
    blank = torch.zeros(1, *UNET_SIZE[::-1], 3, dtype=torch.uint8)
    graph = export(unet, unet, {"frame": blank}, ["logits"]).SerializeToString()
    session, request = Session(Graph(graph, []), {}, THREADS), open_request(graph, THREADS)
    networks: dict[str, Callable[[Rgb], Floats]] = {
        "ONNX Runtime": lambda frame: session.run(frame=frame)[0],
        "OpenVINO": lambda frame: request.infer(frame, share_inputs=True, share_outputs=True)[0],
    }
    return {name: _with_resizing(network, UNET_SIZE) for name, network in networks.items()}


def sliding_window_step(file: ModelFile) -> Step:
    """Run our own network on all ten frames at every step. Each is resized only once."""
    from toolseg_ros.inference.backends.onnx_export import export
    from toolseg_ros.inference.backends.onnx_runtime import Session

    network, size = Network.from_file(file), file.spec.architecture.size
    frames = torch.zeros(1, WINDOW, *size[::-1], 3, dtype=torch.uint8)
    joints = torch.zeros(1, WINDOW, len(file.spec.layout))
    graph = export(network, network, {"frames": frames, "joints": joints}, ["logits"])
    session = Session(Graph(graph.SerializeToString(), []), {}, THREADS)
    window = deque(frames.numpy().swapaxes(0, 1), WINDOW)

    def run(frame: Rgb) -> Floats:
        window.append(frame)
        return session.run(frames=np.stack(window, axis=1), joints=joints.numpy())[0][:, -1, 0]

    return _with_resizing(run, size)


def _with_resizing(network: Callable[[Rgb], Floats], size: Size) -> Step:
    def step(rgb: Rgb) -> Mask:
        mask = np.empty(rgb.shape[:2], np.uint8)
        write_mask(network(shrink(rgb, size)[None])[0], mask)
        return mask

    return step
