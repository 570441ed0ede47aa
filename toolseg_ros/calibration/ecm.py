"""Whether the camera stood still during a recording."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolseg_ros.calibration.samples import Samples
from toolseg_ros.robot import PARKED_WITHIN, Ecm

_MOSTLY = 0.9


class Scope(NamedTuple):
    """What the ECM did, and the samples that are left without frames in which it did otherwise."""

    samples: Samples
    moving: bool = False
    parked: Ecm | None = None

    @classmethod
    def of(cls, samples: Samples) -> "Scope":
        """Take an ECM that is mostly absent as none, and one that is mostly still as parked."""
        if "ECM" not in samples.layout.arms:
            return cls(samples)
        joints = samples.history("ECM")[0]
        usable = np.isfinite(joints).all(axis=1)
        if usable.mean() < 1 - _MOSTLY:
            return cls(samples)
        usual = np.median(joints[usable], axis=0)
        still = (np.abs(joints - usual) <= np.array(PARKED_WITHIN) / 2).all(axis=1)
        parked = Ecm(parked=usual.round(5).tolist()) if still[usable].mean() >= _MOSTLY else None
        keep = still | ~usable if parked else usable
        fitted = [sample for sample, kept in zip(samples.fitted, keep, strict=True) if kept]
        return cls(replace(samples, fitted=fitted), parked is None, parked)
