"""`toolseg bench`."""

import time
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options

_USUAL_SIZES = ["640x480", "1280x720", "1920x1080"]


def bench(
    size: Annotated[
        list[str] | None,
        Option(metavar="WxH", help="Repeat for more.", show_default=", ".join(_USUAL_SIZES)),
    ] = None,
    model: options.Model = None,
    device: options.Device = "auto",
    threads: Annotated[int, Option(min=1, max=64, help="As the node's parameter.")] = 2,
    seconds: Annotated[float, Option(help="How long to time each size.")] = 3.0,
) -> None:
    """Time a model on this machine, from picture to mask."""
    import cv2
    import numpy as np

    from toolseg_ros.evaluation import sample_pictures, time_calls
    from toolseg_ros.inference import Segmenter
    from toolseg_ros.stream import check_size

    sizes = [options.parse_size(text) for text in size or _USUAL_SIZES]
    for width, height in sizes:
        check_size(width, height)
    options.check_positive("--seconds", seconds)
    cv2.setNumThreads(threads)
    began = time.perf_counter()
    segmenter = Segmenter.load(model, device, threads)
    network = segmenter.spec.architecture
    print(
        f"{model or 'starter'}: {network.network} at {network.size[0]}x{network.size[1]} "
        f"on {segmenter.device}, loaded in {time.perf_counter() - began:.1f} s\n"
    )
    print(f"{'picture':>10}{'median ms':>11}{'p99 ms':>9}{'frames/s':>10}{'frames':>8}")
    for width, height in sizes:
        times = time_calls(segmenter.step, sample_pictures((width, height)), seconds)
        median, p99 = np.percentile(times, [50, 99])
        rate = 1000 / np.mean(times)
        print(f"{f'{width}x{height}':>10}{median:11.2f}{p99:9.2f}{rate:10.1f}{len(times):8}")
