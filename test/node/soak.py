"""The soak test that `scripts/soak` runs. Each frame is sent as soon as the last has its mask."""

import queue
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import psutil
import typer
from sensor_msgs.msg import Image
from support.live_rig import MS, SECOND, empty_rig, header, joint_state, picture, raw
from support.ros import SEGMENT_NODE, child, wait_until

from toolseg_ros.node.dds_profile import profile_environment
from toolseg_ros.progress import track
from toolseg_ros.startup import keep_large_buffers
from toolseg_ros.stream import ECM_JOINTS, PSM_JOINTS

ALLOWED_GROWTH = 0.05
WARM_UP = 0.1  # Of the frames, and so of the cycles.
CLIP = 10
JOINTS = {
    **{f"/{arm}/measured_js": PSM_JOINTS[:-1] for arm in ("PSM1", "PSM2")},
    **{f"/{arm}/jaw/measured_js": PSM_JOINTS[-1:] for arm in ("PSM1", "PSM2")},
    "/ECM/measured_js": ECM_JOINTS,
}


class Soak:
    """Loops a clip, so that each mask must equal the one that its picture got on the first lap."""

    def __init__(self, rig, width, height):
        self.failures = Counter()
        self._rig = rig
        self._clip = [raw(picture(seed, width, height), 0) for seed in range(CLIP)]
        self._expected = {}
        self._since_reset = 0
        self._masks = rig.listen("/toolseg/mask")
        rig.node.create_subscription(Image, "/toolseg/overlay", lambda _: None, 1, raw=True)

    def frame(self, index):
        stamp, image = SECOND + index * 33 * MS, self._clip[index % CLIP]
        for topic, names in JOINTS.items():
            self._rig.send(topic, joint_state(stamp, dict.fromkeys(names, 0.1)))
        image.header = header(stamp)
        self._rig.send("/image", image)
        try:
            mask = self._masks.get(timeout=30)
        except queue.Empty:
            self.failures["frames with no mask"] += 1
            return
        self._since_reset += 1
        if (mask.header, mask.width, mask.height) != (image.header, image.width, image.height):
            self.failures["masks with the wrong header or size"] += 1
        elif self._since_reset > 2 * CLIP:
            first = self._expected.setdefault(index % CLIP, mask.data)
            self.failures["masks that differ from the first lap's"] += mask.data != first

    def cycle(self):
        inputs = [self._rig.advertise(topic) for topic in ("/image", *JOINTS)]
        for label in ("deactivate", "cleanup", "configure", "activate"):
            self.failures["refused transitions"] += not self._rig.transition(label)
            if label == "deactivate":  # Or the next frame might go to the old subscription.
                wait_until(lambda: not any(each.get_subscription_count() for each in inputs))
        self._since_reset = 0


def main(
    frames: Annotated[int, typer.Option(min=100)] = 100_000,
    cycles: Annotated[int, typer.Option(min=0)] = 200,
    width: Annotated[int, typer.Option(min=1)] = 640,
    height: Annotated[int, typer.Option(min=1)] = 480,
    model: Path | None = None,
    device: str = "auto",
):
    """Soak segment_node over real DDS. Exit 1 on any failure, or if its memory grows by 5%."""
    keep_large_buffers()
    command = [*SEGMENT_NODE, "--ros-args", "-p", f"device:={device}"]
    command += ["-p", f"model:={model}"] if model else []
    with empty_rig(**profile_environment()) as rig, child(command, 24 * 3600) as node:
        wait_until(lambda: rig.value("state") == "active", "the node", node, timeout=300)
        soak, process = Soak(rig, width, height), psutil.Process(node.pid)
        began, cycled = time.monotonic(), 0
        for index in track(range(frames), "Soaking", frames):
            if index == int(WARM_UP * frames):
                warm, threads = process.memory_info().rss, process.num_threads()
            while cycled < cycles * (index + 1) // frames:
                soak.cycle()
                cycled += 1
            soak.frame(index)
            if node.poll() is not None:
                raise SystemExit(f"the node exited with status {node.returncode} at frame {index}")
        seconds, final = time.monotonic() - began, process.memory_info().rss
        soak.failures["threads left over"] += max(0, process.num_threads() - threads)
        soak.failures["unclean exits"] += node.stop() != 0

    growth = final / warm - 1
    print(f"{frames} frames of {width}x{height} and {cycled} lifecycle cycles in {seconds:.0f} s")
    print(f"memory: {warm / 1e6:.1f} MB after warm-up, {final / 1e6:.1f} MB last ({growth:+.1%})")
    print("failures:", ", ".join(f"{n} {kind}" for kind, n in (+soak.failures).items()) or "none")
    raise typer.Exit(int(soak.failures.total() > 0 or growth >= ALLOWED_GROWTH))


if __name__ == "__main__":
    typer.run(main)
