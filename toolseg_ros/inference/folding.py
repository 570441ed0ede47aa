"""The same network in fewer GPU kernels: at this size, their number sets the time."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from toolseg_ros.models.streaming import StreamingStep


def fold_batch_norms(step: StreamingStep) -> None:
    """Merge each batch norm that directly follows a convolution into it."""
    feeds = _convolutions_feeding_norms(step)
    for parent in list(step.modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(norm, nn.BatchNorm2d) and feeds.get(norm) is convolution:
                setattr(parent, first, fuse_conv_bn_eval(feeds[norm], norm))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's hold one.


@torch.no_grad()
def _convolutions_feeding_norms(step: StreamingStep) -> dict[nn.Module, nn.Conv2d]:
    """Watch one step, as the order in which layers are declared proves nothing."""
    made: list[tuple[nn.Conv2d, Tensor]] = []
    feeds: dict[nn.Module, nn.Conv2d] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            made[:] = [(layer, output)]
        elif made and inputs[0] is made[0][1]:
            feeds[layer] = made[0][0]

    layers = [each for each in step.modules() if isinstance(each, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [layer.register_forward_hook(watch) for layer in layers]
    step(*step.blank_inputs())
    for hook in hooks:
        hook.remove()
    return feeds
