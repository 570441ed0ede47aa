"""What a U-Net must offer to be trained on windows and run on a stream."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Backbone(nn.Module, ABC):
    """A U-Net cut into the work for each frame, which a stream can cache, and the rest."""

    encoder: nn.Module
    """The contracting path, which training may load with ImageNet weights, or freeze."""
    spans: list[int]
    """For each output of `per_frame`, how many frames of it `encode` looks at."""
    bottleneck_width: int
    masks_per_window = 1

    @abstractmethod
    def per_frame(self, images: Tensor) -> list[Tensor]:
        """Compute what depends on one image only: (N, 3, H, W) to features of (N, C, h, w)."""

    @abstractmethod
    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        """Turn (B, T, C, h, w) histories into skip connections, with the bottleneck last.

        T is at most the span, and less just after a reset. The bottleneck is (N, C, h, w),
        with N = B * `masks_per_window`.
        """

    @abstractmethod
    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        """Return logits, (B, `masks_per_window`, C, h, w), perhaps coarser than the input."""

    def load_imagenet(self) -> bool:
        """Download ImageNet weights into the encoder. Return False if it is not of such a kind."""
        return False

    def early_blocks(self) -> list[nn.Module]:
        """List the encoder's first blocks and its depthwise kernels: half of a step's time."""
        return []

    def stem(self) -> list[nn.Module]:
        """List first layers whose ImageNet weights suit any picture, and are costly to train."""
        return []
