"""How quickly `toolseg label edit` answers, in a real Chromium, on simulated 1080p video.

`python -m benchmarks editor` needs the `sam` and `test` extras, and `chromium` on the PATH.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.table import Row
from toolseg_ros.recordings import VideoWriter
from toolseg_ros.simulation import Scene

_SIZE, _SCENES, _FRAMES = (1920, 1080), 6, 60
_PREVIEWS = 30
_TARGET_MS = 300
_PATIENCE_MS = 300_000

# From the pointer's move to the screen refresh after the preview has been drawn.
_STOPWATCH = """() => {
  const context = document.querySelector("canvas.preview").getContext("2d");
  const draw = context.putImageData.bind(context);
  addEventListener("pointermove", (event) => {
    window.previewed = new Promise((done) => {
      context.putImageData = (...given) => {
        draw(...given);
        requestAnimationFrame(() => done(performance.now() - event.timeStamp));
      };
    });
  }, true);
}"""


def rows(model: Path | None) -> Iterator[Row]:
    """Time the start, and then SAM's previews while the next frames are being prepared."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        video = _write_video(Path(folder, "clip.mp4"))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(_PATIENCE_MS)
        words = [sys.executable, "-m", "toolseg_ros", "label", "edit", str(video), "--port", "0"]
        words += ["--model", str(model)] if model else []
        began = time.monotonic()
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(next(line.strip() for line in server.stdout or () if "http://" in line))
                for work, sign in (
                    ("Start to a frame that can be painted on", "#status strong"),
                    ("Start to the first suggested frame", "#list [aria-current=true]"),
                    ("Start to the first SAM click", "#hint:has-text('drag a box')"),
                ):
                    page.wait_for_selector(sign)
                    yield Row(f"Editor: {work}", f"{time.monotonic() - began:.1f} s")
                times = _preview_times(page)
            finally:
                server.terminate()
    measured = f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
    work = f"Editor: SAM preview at 1080p, {len(times)} places, with the next frames being prepared"
    yield Row(work, measured, f"{_TARGET_MS} ms", max(times) <= _TARGET_MS)


def _preview_times(page: Page) -> list[float]:
    page.evaluate(_STOPWATCH)
    times = []
    for number in range(_PREVIEWS):
        page.mouse.move(260 + 26 * number, 220 + 80 * (number % 5))
        times.append(page.evaluate("window.previewed"))
    return times


def _write_video(path: Path) -> Path:
    scene = Scene(7, _SIZE)
    with VideoWriter(path, 30) as video:
        for number in range(_SCENES):
            rgb = scene.render(number).rgb
            for _ in range(_FRAMES // _SCENES):
                video.write(rgb)
    return path
