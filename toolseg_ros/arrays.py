"""Names for the arrays that cross module boundaries."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Rgb: TypeAlias = NDArray[np.uint8]
"""A picture, (height, width, 3). A clip of them has time as a leading axis."""

Mask: TypeAlias = NDArray[np.uint8]
"""(height, width): 255 on an instrument, 0 elsewhere."""

Joints: TypeAlias = NDArray[np.float32]
"""One value for each channel of a `JointLayout`, in radians or metres; NaN where absent."""

ArmJoints: TypeAlias = Mapping[str, Joints]
"""For each arm that has values, a PSM's six joints and jaw or the ECM's four; NaN where absent."""

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]

Size: TypeAlias = tuple[int, int]
"""(width, height) in pixels, in OpenCV's order."""
