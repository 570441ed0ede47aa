"""Small networks with random weights, and inputs for them."""

import cv2
import numpy as np
import timm
import torch

from toolseg_ros.models import Architecture, ModelSpec
from toolseg_ros.models.network import Network

SIZE = (64, 64)
TINY = {"size": SIZE, "widths": (8, 8, 8, 8), "encoder": "mobilenetv4_conv_small_035"}


def random_stream(length, seed=0, size=SIZE):
    """Return smooth random pictures, and joints."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(40, 256, (length, 6, 6, 3), dtype=np.uint8)
    frames = np.stack([cv2.resize(frame, size) for frame in coarse])
    return frames, rng.normal(size=(length, 18)).astype(np.float32)


def random_network(seed=0, **architecture):
    """Build a network in which no path is switched off, and half of the logits are positive."""
    torch.manual_seed(seed)
    network = Network(ModelSpec(architecture=Architecture(**TINY | architecture)))
    inputs = [torch.from_numpy(x).unflatten(0, (4, 10)) for x in random_stream(40)]
    for name, module in network.named_modules():
        if name.endswith(("over_space", "mix")):
            module.reset_parameters()
        if hasattr(module, "running_mean"):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(*inputs)
        last_bias = list(network.backbone.head.parameters())[-1]
        last_bias -= network.eval()(*inputs).median()
    return network


def tiny_transformer(shape):
    """Stand in for DINOv2's 86 million weights. It is the same every time, as they are."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return timm.create_model("vit_small_patch14_dinov2", img_size=shape, embed_dim=12)
