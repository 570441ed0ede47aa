"""Draw the README's picture from simulated scenes: `python -m benchmarks.readme_picture`."""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from toolseg_ros import Segmenter
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import SECOND, Frame

_SEEDS = 3, 2, 7
_SIZE = 480, 360
_SECONDS, _RATE = 4, 15  # Long enough for arms that move to get their names.


def main(out: Path = Path("docs/overlay.jpg")) -> None:
    """Play each scene into the starter model, and put the last overlays side by side."""
    segmenter, panels = Segmenter.load(device="cpu"), []
    for seed in _SEEDS:
        scene = Scene(seed, _SIZE)
        segmenter.reset()
        for n in range(_SECONDS * _RATE):
            rgb, joints = scene.render(n / _RATE).rgb, scene.joints(n / _RATE)
            frame = Frame("", rgb, joints, not n, stamp_ns=SECOND + n * SECOND // _RATE)
            prediction = segmenter.predict_frame(frame)
        panels.append(prediction.overlay(rgb))
    Image.fromarray(np.hstack(panels)).save(out, quality=88)


if __name__ == "__main__":
    typer.run(main)
