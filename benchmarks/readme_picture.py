"""Draw the README's picture from simulated scenes: `python -m benchmarks.readme_picture`."""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from toolseg_ros import Segmenter
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import thumbnail

_SCENES = ((3, False), (2, False), (114, True))  # The seed, and whether the scene is varied.
_SIZE, _SHOWN = (640, 480), 480
_SECONDS, _RATE = 4, 15  # Long enough for arms that move to get their names.


def main(out: Path = Path("docs/overlay.jpg")) -> None:
    """Play each scene into the starter model, and put the last overlays side by side."""
    segmenter, panels = Segmenter.load(device="cpu"), []
    for seed, varied in _SCENES:
        scene = Scene(seed, _SIZE, varied)
        segmenter.reset()
        for seconds in np.arange(_SECONDS * _RATE) / _RATE:
            rgb = scene.render(seconds).rgb
            prediction = segmenter.predict(rgb, scene.joints(seconds))
        panels.append(thumbnail(prediction.overlay(rgb), _SHOWN))
    Image.fromarray(np.hstack(panels)).save(out, quality=88)


if __name__ == "__main__":
    typer.run(main)
