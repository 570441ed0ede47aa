"""Image folders with labels, and the masks that a model gives them frame by frame."""

import cv2
import numpy as np
from support.networks import random_stream

from toolseg_ros import Segmenter

LABEL = np.zeros((48, 64), np.uint8)
LABEL[10:40, 5:45] = 255


def write_folder(path, length=4, labels=None, seed=0):
    """Write a recording, with `labels` by frame number, and return its pictures."""
    pictures, _ = random_stream(length, seed, (64, 48))
    labels = dict.fromkeys(range(length), LABEL) if labels is None else labels
    for part, images in (
        ("images", dict(enumerate(pictures[..., ::-1]))),
        ("ground_truth", labels),
    ):
        (path / part).mkdir(parents=True)
        for number, image in images.items():
            (path / part / f"frame{number}.png").write_bytes(cv2.imencode(".png", image)[1])
    return pictures


def stepped_masks(model, pictures):
    segmenter = Segmenter.load(model, "cpu")
    return [segmenter.step(picture) for picture in pictures]
