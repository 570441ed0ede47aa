"""The model file: safetensors, with the spec in its metadata. Reading it needs no torch."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models.spec import ModelSpec
from toolseg_ros.outputs import staged
from toolseg_ros.validation import MIB, describe, parse_json

FORMAT_VERSION = "2"
"""Version 2 added settings to the spec. Their defaults describe every file of version 1."""

STARTER = Path(__file__).with_name("starter.safetensors")
ACCURATE = Path(__file__).with_name("accurate.safetensors")
PRIOR = Path(__file__).with_name("prior.safetensors")

Kind = Literal["model", "encoders", "prior"]


@dataclass(frozen=True)
class ModelFile:
    """A whole model, only its pre-trained CPC `encoders`, or the `prior` branch for any model."""

    spec: ModelSpec
    weights: dict[str, NDArray[Any]]
    kind: Kind = "model"

    @classmethod
    def read(cls, source: str | Path | None, kind: Kind = "model") -> "ModelFile":
        """Read and verify a file, or the shipped model `starter` (also None) or `accurate`."""
        path = model_path(source)
        if not path.is_file():
            raise ToolsegError(f"there is no model file at {path}")
        try:
            with safe_open(path, "np") as file:
                metadata = file.metadata() or {}
                _check_format(path, metadata, kind)
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            spec = parse_json(metadata.get("spec", ""), path, "a model's description", 32 * MIB)
            stored = cls(ModelSpec.model_validate(spec), weights, kind)
        except SafetensorError as error:
            raise ToolsegError(f"{path} is damaged, or is not a model file: {error}") from error
        except ValidationError as error:
            raise ToolsegError(f"{path} has a damaged description: {describe(error)}") from error
        if stored.checksum() != metadata.get("sha256"):
            raise ToolsegError(f"{path} is damaged: its weights do not match their checksum")
        return stored.with_partner(cls.read(STARTER)) if path == ACCURATE else stored

    def write(self, path: Path, overwrite: bool = False) -> None:
        described = {"provenance"} if self.kind == "prior" else None  # It has one architecture.
        metadata = {
            "format": f"toolseg-{self.kind}",
            "format_version": FORMAT_VERSION,
            "spec": self.spec.model_dump_json(include=described),
            "sha256": self.checksum(),
        }
        with staged(path, overwrite) as draft:
            draft.write_bytes(safetensors.numpy.save(self.weights, metadata))

    def halved(self) -> "ModelFile":
        """Round the large kernels to float16, which halves the file. Networks load as float32."""
        large = {name: w.astype("float16") for name, w in self.weights.items() if w.size > 10_000}
        return replace(self, weights=self.weights | large)

    def with_partner(self, partner: "ModelFile") -> "ModelFile":
        """Make the model that averages this one's logits with those of `partner`."""
        own = {name: w for name, w in self.weights.items() if not name.startswith("partner.")}
        seen = tuple(sorted({*self.spec.trained_on, *partner.spec.trained_on}))
        changes = {
            "partner": partner.spec.architecture,
            "channels": partner.spec.channels,
            "trained_on": seen,
        }
        weights = own | {f"partner.{name}": w for name, w in partner.weights.items()}
        return ModelFile(self.spec.model_copy(update=changes), weights)

    def checksum(self) -> str:
        """Hash the weights, which safetensors itself does not guard."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(name.encode() + self.weights[name].tobytes())
        return digest.hexdigest()


def model_path(source: str | Path | None) -> Path:
    """Return the file that a user means by `--model`."""
    shipped = {"starter": STARTER, "accurate": ACCURATE}
    return STARTER if source is None else shipped.get(str(source), Path(source).expanduser())


def _check_format(path: Path, metadata: dict[str, str], kind: Kind) -> None:
    if metadata.get("format") != f"toolseg-{kind}":
        found = metadata.get("format", "not stated")
        raise ToolsegError(f"{path} is not a toolseg {kind} file (its format is {found})")
    if (version := metadata.get("format_version")) not in ("1", FORMAT_VERSION):
        raise ToolsegError(
            f"{path} has format version {version}, and this toolseg reads up to {FORMAT_VERSION}: "
            "upgrade toolseg"
        )
