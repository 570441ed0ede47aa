"""Where a network's first weights come from."""

import logging
from pathlib import Path

import torch

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models import Architecture, ModelFile
from toolseg_ros.models.network import Network

log = logging.getLogger(__name__)

ENCODERS = ("image_cpc", "kinematic_cpc")


def load_imagenet(network: Network) -> bool:
    """Start the encoder from ImageNet weights, and tell whether that was done."""
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the unused classifier
    try:
        return network.backbone.load_imagenet()
    except OSError as error:
        log.warning(
            "ImageNet weights could not be had from the Hugging Face hub (%s), so the encoder "
            "starts from random ones, and will need more labels and time.",
            type(error).__name__,
        )
        return False


def grow(file: ModelFile, architecture: Architecture) -> Network:
    """Make a network of another shape, with each of the file's weights as far as it fits."""
    network = Network(file.spec.model_copy(update={"architecture": architecture}))
    for name, new in network.state_dict().items():
        if (old := file.weights.get(name)) is not None:
            shared = tuple(map(slice, map(min, old.shape, new.shape)))
            new[shared] = torch.tensor(old)[shared]
    return network.eval()


def encoders_file(network: Network) -> ModelFile:
    """Keep only the CPC encoders of a network."""
    whole = network.to_file()
    weights = {name: w for name, w in whole.weights.items() if name.startswith(ENCODERS)}
    return ModelFile(whole.spec, weights, "encoders")


def load_encoders(network: Network, path: Path, file: ModelFile) -> set[str]:
    """Copy in the encoders of a `toolseg pretrain` file, and return their names."""
    names = {name.split(".")[0] for name in file.weights}
    if unwanted := [name for name in names if getattr(network, name) is None]:
        raise ToolsegError(f"{path} holds an encoder that the model leaves out: {unwanted[0]}")
    if "kinematic_cpc" in names and file.spec.channels != network.spec.channels:
        raise ToolsegError(
            f"{path} was pre-trained on the joints {', '.join(file.spec.channels)}, "
            f"but the model takes {', '.join(network.spec.channels)}"
        )
    network.load_state_dict({k: torch.tensor(w) for k, w in file.weights.items()}, strict=False)
    return names
