"""A recording for the editor, and models whose answers on it are known."""

import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from uuid import uuid4

import cv2
import numpy as np
from support.bags import save_image

from toolseg_ros.labelling.editor.painting import from_runs, to_runs
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import read_label
from toolseg_ros.labels.masks import ClassChoice

SHAPE = (96, 128)
SHAFT, JAWS, PEG = np.s_[40:56, 0:60], np.s_[42:54, 60:90], np.s_[70:90, 96:120]
SUGGESTED = ["frame4", "frame1", "frame6"]


def write_recording(folder, shade=0):
    """Eight frames with a shaft, jaws and a peg in flat colours, and a bar that grows."""
    for number in range(8):
        rgb = np.full((*SHAPE, 3), (150, 70, 70), np.uint8)
        rgb[SHAFT], rgb[JAWS], rgb[PEG] = (20, 20, 20), (220, 220, 220), (40, 160, 40)
        rgb[shade : shade + 16, : 16 * number] = 250
        save_image(Path(folder, f"frame{number}.png"), rgb)
    return Path(folder)


def painting(*areas):
    """Paint each (area, value) in turn."""
    image = np.zeros(SHAPE, np.uint8)
    for area, value in areas:
        image[area] = value
    return image


DRAFT = painting((SHAFT, 85), (PEG, 85))
"""It misses the jaws, and takes the peg for an instrument."""


class FakeSegmenter:
    def __init__(self, parts=DRAFT):
        self._found = SimpleNamespace(mask=(parts > 0) * np.uint8(255), parts=parts)

    def predict(self, rgb):
        return self._found

    def reset(self):
        pass

    def twin(self):
        return self


class FakeSam:
    """Selects the colour at a click or at the middle of a box: as it is, shrunk and grown."""

    def encode(self, rgb):
        return rgb

    def regions(self, rgb, prompt):
        x, y = (np.reshape(prompt, (-1, 2)).mean(axis=0) * rgb.shape[1::-1]).astype(int)
        same, kernel = (rgb == rgb[y, x]).all(axis=2).astype(np.uint8), np.ones((5, 5))
        masks = np.array([same, cv2.dilate(same, kernel), cv2.erode(same, kernel)], np.float32)
        return masks - 0.5, np.array([0.9, 0.5, 0.5])


def stored(recording, name):
    """Return a frame's label and annotation as another program would find them, or two Nones."""
    label = LabelledRecording(Path(recording)).store.label(name)
    return label, label and read_label(label, ClassChoice((), tuple))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Tab:
    """Speaks to the server as a page does, on one frame."""

    def __init__(self, client, place=4):
        self._client, self.place = client, place
        self.load()

    def load(self):
        self.frame = self._client.get(f"/token/frames/{self.place}").json
        self.mask = from_runs(self.frame["runs"], SHAPE)
        return self.frame["status"]

    def make(self, action, *areas, **fields):
        before = to_runs(self.mask)
        for area, value in areas:
            self.mask[area] = value
        known = {"frame": self.frame["name"], "picture": self.frame["picture"], "action": action}
        return {"id": str(uuid4()), **known, "before": before, "after": to_runs(self.mask)} | fields

    def make_undo(self, change):
        before, after = (from_runs(change[side], SHAPE) for side in ("before", "after"))
        return self.make("undo", (before != after, before[before != after]), undoes=change["id"])

    def send(self, change, status=200):
        response = self._client.post("/token/changes", json=change)
        assert response.status_code == status, response.text
        return change if status == 200 else response.json["error"]

    def do(self, action, *areas):
        return self.send(self.make(action, *areas))

    def undo(self, change):
        return self.send(self.make_undo(change))


def train_briefly(*job):
    """Be the Train button's process, with a tiny model, no teacher and a few steps."""
    from support.networks import random_network

    from toolseg_ros.labelling import adapt
    from toolseg_ros.labelling.editor import training
    from toolseg_ros.training.config import load_config

    base, recipe = Path("tiny.safetensors"), Path("brief.yaml")
    random_network().to_file().write(base)
    recipe.write_text("{stages: [{steps: 5, batch_size: 2, frames: 1}], simulation: 0, bf16: no}")
    brief = {"base": base, "config": load_config(str(recipe), "adapt"), "minutes": None}
    request = adapt.AdaptRequest
    adapt.AdaptRequest = lambda *given, **named: request(*given, **named | brief)
    mock.patch.object(adapt.run, "_load_accurate", return_value=None).start()
    training._train(*job)
