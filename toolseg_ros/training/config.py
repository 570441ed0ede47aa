"""Every setting of training, and the presets and YAML files that give them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models import Architecture, Span
from toolseg_ros.stream import WINDOW
from toolseg_ros.validation import Settings, faults_of, read_yaml

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.yaml"))}

Chance = Annotated[float, Field(ge=0, le=1)]
BatchSize = Annotated[int, Field(ge=1, le=1024)]


class Schedule(Settings):
    """How long and how hard one stage optimises."""

    steps: PositiveInt = 1000
    """The stage's length when there is no time budget."""
    share: PositiveFloat = 1.0
    """Its part of a time budget, relative to the other stages."""
    batch_size: BatchSize = 8
    """For each process."""
    learning_rate: PositiveFloat = 2e-3
    weight_decay: float = Field(default=0.01, ge=0)


class Pretraining(Schedule):
    """CPC pre-training, the same for each encoder."""

    steps: PositiveInt = 300
    share: PositiveFloat = 0.03
    batch_size: BatchSize = 4
    image_term: int = Field(default=WINDOW, ge=3, le=30)
    """Frames in a term of the image CPC."""


class Augmentation(Settings):
    """The chance that a clip undergoes each change."""

    colour: Chance = 0.8
    """Brightness, hue and contrast."""
    geometry: Chance = 0.0
    """Flip, turn and zoom, which discards the joints. Unless 0, a clip with none always moves."""
    gentle: Chance = 0.0
    """That `geometry` and `transplant` move things only a little, as suits one rig's own view."""
    degrade: Chance = 0.0
    """Smoke, blood, shadow, darkness, blur, noise, compression or loss of colour."""
    lamp: Chance = 0.0
    """Harsh light that falls off towards the edges, half of the time in grey."""
    hollows: Chance = 0.0
    """Dark patches in the background."""
    shadows: Chance = 0.0
    """An instrument's shadow on the background."""
    thread: Chance = 0.0
    """Loops of suture thread on the background."""
    rim: Chance = 0.0
    """A thin dark line along the picture's edges, as a scaler or a crop leaves."""
    field_stop: Chance = 0.0
    """A round field of view."""
    console_text: Chance = 0.0
    """A strip of text and icons, as the surgeon's console draws."""
    close_up: Chance = 0.0
    """The end of an instrument, enlarged."""
    polish: Chance = 0.0
    """Wrists and jaws that mirror a colour."""
    occlusion: Chance = 0.0
    transplant: Chance = 0.0
    """Paste in the instruments of another frame."""
    drop_arm: Chance = 0.2
    foreign_joints: Chance = 0.0
    """Give a clip with no joints random ones, so that their presence says nothing of the scene."""
    cold_start: Chance = 0.2
    cut: Chance = 0.0
    """Begin the clip in another scene."""
    skip_frames: Chance = 0.3


class Stage(Schedule):
    """One stage of supervised training."""

    frames: Span = WINDOW
    """Frames in a clip. 1 trains frame by frame, at a fraction of the cost."""
    scale: float = Field(default=1.0, gt=0, le=1)
    """Of the input size. Early stages learn nearly as much from smaller, cheaper pictures."""
    encoder_rate: Chance = 1.0
    """The U-Net encoder's learning rate, relative to the rest. 0 freezes it."""
    frozen_early: bool = False
    """Leave the encoder's first blocks and depthwise kernels, which are slow to train."""
    frozen_norms: bool = False
    """Keep the batch norms' statistics, which small or uniform batches would spoil."""
    self_labels: float = Field(default=0.0, ge=0, lt=1)
    """The fraction of recorded clips that end at an unlabelled frame, with the network's guess."""
    teacher: str | None = None
    """A model whose logits are averaged with the network's for those guesses."""
    parts_teacher: str | None = None
    """A model that likewise gives parts to the labels that have none."""
    guesses: int = Field(default=2000, ge=1, le=20_000)
    """The most frames to guess at."""
    views: int = Field(default=0, ge=0)
    """`accurate` only: draw and encode this many frames once, and train on those alone."""
    jaws: float = Field(default=0.0, ge=0)
    """The extra weight, in the cross-entropy, of pixels on jaws."""
    boundary: float = Field(default=0.0, ge=0)
    """The extra weight, in the cross-entropy, of pixels near an outline."""
    augment: dict[str, Chance] = Field(default_factory=dict)
    """Changes to the recipe's augmentation, for this stage."""

    @model_validator(mode="after")
    def _check(self) -> "Stage":
        if unknown := self.augment.keys() - Augmentation.model_fields:
            raise ValueError(f"no augmentation is named {min(unknown)}")
        return self


class TrainingConfig(Settings):
    """The whole recipe."""

    model: Architecture = Architecture()
    grow: bool = False
    """With --from, take the architecture from `model` all the same, and keep what weights fit."""
    bf16: bool = False
    """Compute in bfloat16 on a CPU that has it."""
    joints: tuple[str, ...] | None = None
    """The joint layout, as `ARM/joint` channels. None takes it from the recordings."""
    imagenet: bool = True
    """Start the encoder from ImageNet weights, where it is of a kind that has them."""
    cpc: Pretraining = Pretraining()
    stages: tuple[Stage, ...] = Field(default=(Stage(),), min_length=1)
    augment: Augmentation = Augmentation()
    simulation: float = Field(default=0.0, ge=0, lt=1)
    """The fraction of clips that the simulator draws on the fly."""
    emphasis: dict[str, PositiveFloat] = Field(default_factory=dict)
    """How many times as often as the others to draw from the recordings with these names."""
    unlabelled_tools: tuple[str, ...] = ()
    """Recordings whose labels miss some tools. Their colourless background is not trained on."""
    cross_entropy: float = Field(default=0.0, ge=0)
    """The weight of binary cross-entropy beside the Dice loss."""
    bottleneck_noise: Chance = 0.0
    consistency: float = Field(default=0.0, ge=0)
    """The weight of cross-consistency on unlabelled frames."""
    keep_best: bool = True
    """Keep the weights that validate best, rather than the last."""
    seed: int = Field(default=0, ge=0)


def load_config(name: str, default_preset: str = "live", seed: int | None = None) -> TrainingConfig:
    """Load a preset, or a YAML file that changes the preset named by its `preset` key."""
    settings = read_settings(name, default_preset) | ({} if seed is None else {"seed": seed})
    with faults_of(name):
        return TrainingConfig.model_validate(settings)


def read_settings(
    name: str, default_preset: str, presets: dict[str, Path] = PRESETS
) -> dict[str, Any]:
    """Read a preset, or a YAML file laid over the preset that it names."""
    path = presets.get(name, Path(name))
    if not path.is_file():
        raise ToolsegError(f"{name} is neither a file nor a preset ({', '.join(presets)})")
    settings = read_yaml(path, "training settings") or {}
    if not isinstance(settings, dict):
        raise ToolsegError(f"{name} must hold `setting: value` lines")
    base = settings.pop("preset", None) or (None if name in presets else default_preset)
    if base is None:
        return settings
    if str(base) not in presets:
        raise ToolsegError(f"{name}: unknown preset {base!r}: choose from {', '.join(presets)}")
    return merge(read_settings(base, default_preset, presets), settings)


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`: mappings are merged, and anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged
