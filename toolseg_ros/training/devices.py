"""The devices and processes that a run trains on."""

import logging
import os

import cv2
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from toolseg_ros.process import keep_large_buffers


def start_accelerator(device: str) -> Accelerator:
    """Use mixed precision on CUDA, and join the other processes if torchrun started this one."""
    cv2.setNumThreads(1)  # its threads and torch's would fight over the same cores
    keep_large_buffers()  # a step on the CPU is a fifth quicker for it
    precision = "no"
    if device != "cpu":
        if "LOCAL_RANK" not in os.environ:
            os.environ["ACCELERATE_TORCH_DEVICE"] = device
        torch.backends.cudnn.benchmark = True
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    accelerator = Accelerator(
        cpu=device == "cpu",
        mixed_precision=precision,
        # Stages on single frames leave the temporal layers unused.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if not accelerator.is_main_process:
        logging.getLogger("toolseg_ros").setLevel(logging.ERROR)
    return accelerator
