"""The demo's steps, and its way round a machine with no rclpy."""

import importlib.util
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.evaluation import score_frame
from toolseg_ros.inference import Segmenter
from toolseg_ros.node.replay.score import score_line
from toolseg_ros.outputs import staged
from toolseg_ros.recordings import VideoWriter, open_recording
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame


def demonstrate(video: Path, count: int) -> None:
    """Segment `count` simulated frames, write their overlays to `video`, and print a score."""
    with tempfile.TemporaryDirectory() as folder:
        print(f"Simulating {count} frames of a dVRK.", flush=True)
        write_bag(Path(folder, "bag"), count, seed=0)
        bag = open_recording(Path(folder, "bag"))
        frames, rate = list(bag.frames(DEFAULT_LAYOUT)), bag.rate
    if importlib.util.find_spec("rclpy"):
        from toolseg_ros.node.demo.live import run_live

        print("Playing them into the node, over DDS on this machine only.", flush=True)
        (masks, overlays, latencies), span = run_live(frames), "from image to mask over DDS"
    else:
        print("There is no rclpy here, so they are segmented without the node.", flush=True)
        (masks, overlays, latencies), span = _run_offline(frames), "offline, with no ROS"
    scores = [
        score_frame(masks[frame.stamp_ns], frame.label)
        for frame in frames
        if frame.stamp_ns in masks and frame.label is not None
    ]
    with staged(video, overwrite=True) as draft, VideoWriter(draft, rate) as writer:
        for overlay in overlays.values():
            writer.write(overlay)
    median, worst = 1000 * np.percentile(latencies, [50, 95])
    print(f"Wrote {video}.")
    print(
        f"Simulation: {score_line(scores, count)}; "
        f"latency {median:.0f} ms (95th percentile {worst:.0f} ms) {span}"
    )


def _run_offline(frames: Sequence[Frame]) -> tuple[dict[int, Mask], dict[int, Rgb], list[float]]:
    segmenter, masks, overlays, latencies = Segmenter.load(), {}, {}, []
    for frame in frames:
        start = time.monotonic()
        prediction = segmenter.predict_frame(frame)
        masks[frame.stamp_ns] = prediction.mask
        latencies.append(time.monotonic() - start)
        overlays[frame.stamp_ns] = prediction.overlay(frame.rgb)
    return masks, overlays, latencies
