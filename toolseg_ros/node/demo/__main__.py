"""The demo's steps, and its way round a machine with no rclpy."""

import argparse
import importlib.util
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import score_frame
from toolseg_ros.inference import Segmenter
from toolseg_ros.node.demo.results import Results
from toolseg_ros.node.score_line import score_line
from toolseg_ros.outputs import staged
from toolseg_ros.recordings import BagRecording, ReadOptions, VideoWriter
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import draw_overlay


def main() -> None:
    """Simulate a dVRK recording, segment it, and leave overlay.mp4."""
    parser = argparse.ArgumentParser(prog="scripts/demo", description=main.__doc__)
    parser.add_argument("--out", type=Path, default=Path("demo-output"), help="a folder")
    parser.add_argument("--frames", type=int, default=150, help="at 30 Hz")
    options = parser.parse_args()
    if not 1 <= options.frames <= 900:  # The overlays wait in memory, at 1 MB each.
        parser.error("--frames is from 1 to 900")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _demonstrate(options.out / "overlay.mp4", options.frames)
    except (ToolsegError, OSError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted")


def _demonstrate(video: Path, frames: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(f"Simulating {frames} frames of a dVRK.", flush=True)
        write_bag(Path(folder, "bag"), frames, seed=0)
        bag = BagRecording(Path(folder, "bag"), ReadOptions())
        if importlib.util.find_spec("rclpy"):
            from toolseg_ros.node.demo.live import run_live

            print("Playing them into the node, over DDS on this machine only.", flush=True)
            results, span = run_live(bag), "from image to mask over DDS"
        else:
            print("There is no rclpy here, so they are segmented without the node.", flush=True)
            results, span = _run_offline(bag), "offline, with no ROS"
        scores = [
            score_frame(results.masks[frame.name], frame.label)
            for frame in bag.frames(bag.layout)
            if frame.name in results.masks and frame.label is not None
        ]
        with staged(video, overwrite=True) as draft, VideoWriter(draft, bag.rate) as writer:
            for overlay in results.overlays:
                writer.write(overlay)
    median, worst = 1000 * np.percentile(results.latencies, [50, 95])
    print(f"Wrote {video}.")
    print(
        f"Simulation: {score_line(scores, frames)}; "
        f"latency {median:.0f} ms (95th percentile {worst:.0f} ms) {span}"
    )


def _run_offline(bag: BagRecording) -> Results:
    segmenter, results = Segmenter.load(), Results()
    for frame in bag.frames(segmenter.layout):
        start = time.monotonic()
        results.masks[frame.name] = mask = segmenter.segment(frame)
        results.latencies.append(time.monotonic() - start)
        results.overlays.append(draw_overlay(frame.rgb, mask))
    return results


if __name__ == "__main__":
    main()
