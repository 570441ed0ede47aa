"""The peer's accuracy: `python -m benchmarks.unet DATA`.

The per-frame ResNet-18 U-Net learns from the starter's data, simulation and augmentation, and is
then scored as `benchmarks.robustness` scores ours. Repeat the command to resume it.
"""

from pathlib import Path
from unittest.mock import patch

import segmentation_models_pytorch as smp
import timm
import typer
from torch import Tensor

from benchmarks import robustness
from benchmarks.peers import UNET_SIZE
from toolseg_ros.cache import cache_folder
from toolseg_ros.models import Architecture
from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.network import BACKBONES
from toolseg_ros.recordings import open_recordings
from toolseg_ros.training.config import Stage, load_config
from toolseg_ros.training.train import TrainingRequest, train

STAGES = (
    Stage(frames=1, scale=0.5, steps=600, learning_rate=1e-3, encoder_rate=0.3),
    Stage(frames=1, steps=150, batch_size=4, learning_rate=3e-4, encoder_rate=0.3),
)


class ResNetBackbone(Backbone):
    """segmentation_models.pytorch's U-Net, cut where our training cuts a network."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        unet = smp.Unet("resnet18", encoder_weights=None)
        self.encoder, self.decoder, self.head = unet.encoder, unet.decoder, unet.segmentation_head
        self.spans = [1] * len(unet.encoder.out_channels)
        self.bottleneck_width = unet.encoder.out_channels[-1]

    def per_frame(self, images: Tensor) -> list[Tensor]:
        return list(self.encoder(images))

    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        return [history[:, -1] for history in histories]

    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        logits: Tensor = self.head(self.decoder([*skips, bottleneck]))
        return logits[:, None]

    def load_imagenet(self) -> bool:
        self.encoder.load_state_dict(timm.create_model("resnet18.a1_in1k", True).state_dict())
        return True


def main(data: Path) -> None:
    """Train on DATA/train/*, unless that is done, and score DATA/val/*."""
    model = cache_folder("benchmarks") / "unet.safetensors"
    per_frame = load_config("ternaus").model.model_copy(update={"size": UNET_SIZE})
    recipe = load_config("starter").model_copy(
        update={"model": per_frame, "stages": STAGES, "grow": False}
    )
    with patch.dict(BACKBONES, {per_frame.network: ResNetBackbone}):
        if not model.exists():
            training = open_recordings(sorted(data.glob("train/*")))
            train(TrainingRequest(training, model, recipe, held_out_share=0))
        robustness.main(sorted(data.glob("val/*")), model)


if __name__ == "__main__":
    typer.run(main)
