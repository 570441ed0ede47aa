"""`toolseg simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli.options import VideoDelay, parse_size


def simulate(
    out: Annotated[Path, Option(metavar="BAG", help="The bag folder to write.")],
    frames: Annotated[int, Option(min=1, help="How many pictures, at 30 Hz.")] = 300,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same recording.")] = 0,
    size: Annotated[str, Option(metavar="WxH", help="The pictures' size in pixels.")] = "640x480",
    video_delay: VideoDelay = 0.0,
    varied: Annotated[
        bool, Option("--varied", help="Draw any bench, instruments and light, as training does.")
    ] = False,
    green_screen: Annotated[
        bool, Option("--green-screen", help="Repeat this seed's trajectory over a green screen.")
    ] = False,
) -> None:
    """Write a simulated dVRK bag, with joints and exact labels."""
    from toolseg_ros.simulation import write_bag

    write_bag(out, frames, seed, parse_size(size), video_delay or 0.0, varied, green_screen)
    print(f"Wrote {frames} simulated frames to {out}")
