"""Render training pictures: `python -m benchmarks.rendered_tools DATA SET`.

Run `benchmarks.training_data DATA SET` first, since its pictures are the textures. This needs
`pip install mitsuba` (3.9) and LLVM 19: install Debian's libllvm19, and name its library in
DRJIT_LIBLLVM_PATH if an older LLVM is installed too.
"""

from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.rendered_tools.camera import develop
from benchmarks.rendered_tools.instruments import Meshes
from benchmarks.rendered_tools.materials import Backdrops
from benchmarks.rendered_tools.scene import compose
from benchmarks.rendered_tools.tracing import Tracer


def main(data: Path, training_set: Path, count: int = 2000) -> None:
    """Write the labelled folder TRAINING_SET/train/rendered. Each picture's number is its seed."""
    meshes = Meshes(data / "instrument_meshes.tar.xz")
    backdrops = Backdrops(training_set / "train")
    tracer = Tracer()
    for number in range(count):
        rng = np.random.default_rng(number)
        radiance, parts, ids = tracer.render(compose(meshes, backdrops, rng))
        files = {
            f"images/{number:04}.jpg": develop(radiance, rng)[..., ::-1],
            f"ground_truth/{number:04}.png": (parts > 0) * np.uint8(255),
            f"parts/{number:04}.png": parts,
            f"instruments/{number:04}.png": ids,
        }
        for file, image in files.items():
            path = training_set / "train/rendered" / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


if __name__ == "__main__":
    typer.run(main)
