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
from toolseg_ros.validation import describe

FORMAT_VERSION = "1"
STARTER = Path(__file__).with_name("starter.safetensors")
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
        """Read and verify a file. None and `starter` both name the shipped model."""
        path = STARTER if source is None or str(source) == "starter" else Path(source).expanduser()
        if not path.is_file():
            raise ToolsegError(f"there is no model file at {path}")
        try:
            with safe_open(path, "np") as file:
                metadata = file.metadata() or {}
                _check_format(path, metadata, kind)
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            stored = cls(ModelSpec.model_validate_json(metadata.get("spec", "")), weights, kind)
        except SafetensorError as error:
            raise ToolsegError(f"{path} is damaged, or is not a model file: {error}") from error
        except ValidationError as error:
            raise ToolsegError(f"{path} has a damaged description: {describe(error)}") from error
        if stored.checksum() != metadata.get("sha256"):
            raise ToolsegError(f"{path} is damaged: its weights do not match their checksum")
        return stored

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

    def checksum(self) -> str:
        """Hash the weights, which safetensors itself does not guard."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(name.encode() + self.weights[name].tobytes())
        return digest.hexdigest()


def _check_format(path: Path, metadata: dict[str, str], kind: Kind) -> None:
    if metadata.get("format") != f"toolseg-{kind}":
        found = metadata.get("format", "not stated")
        raise ToolsegError(f"{path} is not a toolseg {kind} file (its format is {found})")
    if (version := metadata.get("format_version")) != FORMAT_VERSION:
        raise ToolsegError(
            f"{path} has format version {version}, and this toolseg reads {FORMAT_VERSION}: "
            "upgrade toolseg"
        )
