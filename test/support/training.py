"""Recipes and recordings that train in a moment."""

import cv2
import numpy as np
import yaml

SMALL = {"size": [64, 64], "encoder": "mobilenetv4_conv_small_035", "widths": [8, 8, 8, 8]}


def write_config(path, steps=2, model=None, **settings):
    quick = {
        "imagenet": False,
        "model": SMALL | (model or {}),
        "cpc": {"steps": 2, "batch_size": 1},
        "stages": [{"steps": steps, "batch_size": 2, "frames": 3}],
    }
    path.write_text(yaml.safe_dump(quick | settings))
    return path


def write_folder(path, frames=6, labelled=(2, 5), scene=0):
    """Write frames whose grey level is 100 plus their number, with a bright labelled square.

    Each further `scene` has another square, and a dark block.
    """
    for part in ("images", "ground_truth"):
        (path / part).mkdir(parents=True)
    mask = np.zeros((64, 64), np.uint8)
    mask[16:32, 16 : 48 - scene] = 255
    for number in range(frames):
        picture = np.maximum(mask, 100 + number % 100)
        picture[40:60, 8 : 8 + 16 * scene] = 40
        cv2.imwrite(str(path / "images" / f"{number}.png"), picture)
        if number in labelled:
            cv2.imwrite(str(path / "ground_truth" / f"{number}.png"), mask)
    return path
