"""How each command's cost grows with a recording's length.

Pictures and networks are tiny, so that any cost that grows too fast has nothing to hide behind.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.inputs import toolseg, untrained_model
from benchmarks.table import Row
from toolseg_ros.models import Architecture
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import encode_png

LENGTHS = (100, 1_000, 10_000)
LABEL_EVERY = 50
NOISE = 1.25
TINY = {
    "live": Architecture(size=(32, 32), widths=(8,) * 4, encoder="mobilenetv4_conv_small_035"),
    "paper": Architecture(network="unet3d", size=(32, 32), widths=(2, 2)),
}


def rows(model: Path | None) -> Iterator[Row]:
    """Check that ten times the frames take at most ten times as long."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        folders = [_write_folder(home / str(length), length) for length in (10, *LENGTHS)]
        for name, (command, *options) in _commands(home).items():
            seconds = []
            for folder in folders:
                writes = command in ("segment", "train")
                out = ["--out", Path(tempfile.mkdtemp(dir=home), "out")] if writes else []
                began = time.perf_counter()
                toolseg(command, folder, *options, *out)
                seconds.append(time.perf_counter() - began)
            del seconds[0]  # The shortest run only warms up.
            yield Row(
                f"{name} on 100, 1,000, 10,000 frames",
                ", ".join(f"{each:.2f}" for each in seconds) + " s",
                "grows no faster than the frames",
                all(seconds[i + 1] <= 10 * NOISE * seconds[i] for i in range(2)),
            )


def _commands(home: Path) -> dict[str, list[object]]:
    commands: dict[str, list[object]] = {"`inspect`": ["inspect"]}
    for preset, architecture in TINY.items():
        model = untrained_model(architecture, home / preset)
        recipe = {"preset": preset, "stages": [{"steps": 1, "batch_size": 2}]}
        (config := home / f"{preset}.yaml").write_text(yaml.safe_dump(recipe))
        for command, options in (
            ("segment", ["--model", model]),
            ("evaluate", ["--model", model]),
            ("train", ["--from", model, "--config", config]),
        ):
            commands[f"`{command}`, tiny `{preset}`,"] = [command, *options, "--device", "cpu"]
    return commands


def _write_folder(folder: Path, length: int) -> Path:
    shot = Scene(0, (96, 64)).render(0)
    for part, pixels, every in (("images", shot.rgb, 1), ("ground_truth", shot.mask, LABEL_EVERY)):
        (folder / part).mkdir(parents=True)
        png = encode_png(pixels)
        for number in range(0, length, every):
            (folder / part / f"{number}.png").write_bytes(png)
    return folder
