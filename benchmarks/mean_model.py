"""Average a model with one that it was trained from: `python -m benchmarks.mean_model OLD NEW OUT`.

The mean of the weights often holds up better on new scenes than either model does.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from toolseg_ros.models import ModelFile


def main(old: Path, new: Path, out: Path) -> None:
    """Write the mean, with the description of NEW."""
    first, second = ModelFile.read(old), ModelFile.read(new)
    weights = {
        name: np.asarray(first.weights[name] / 2 + weight / 2, weight.dtype)
        for name, weight in second.weights.items()
    }
    provenance = second.spec.provenance | {"averaged_with": first.checksum()}
    spec = second.spec.model_copy(update={"provenance": provenance})
    replace(second, spec=spec, weights=weights).halved().write(out)


if __name__ == "__main__":
    typer.run(main)
