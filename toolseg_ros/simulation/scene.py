"""A seeded scene that gives pictures, exact masks and joint values at any time."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Joints, Mask, Rgb, Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import PSM_CLASSIC, Calibration, Pose, Skeleton
from toolseg_ros.simulation.backdrop.plane import Backdrop
from toolseg_ros.simulation.backdrop.props import HELD_PROPS
from toolseg_ros.simulation.instrument.grasp import Grasp
from toolseg_ros.simulation.instrument.mesh import SHAFT_RADIUS
from toolseg_ros.simulation.instrument.tool import Tool
from toolseg_ros.simulation.optics import Lamp, Optics
from toolseg_ros.simulation.painting import Bytes
from toolseg_ros.simulation.rig import ARMS, Endoscope, place_arms

SMALLEST_SIDE, LARGEST_SIDE = 16, 4096

_INSTANT = 0.01  # seconds over which the tip's speed is measured
_RADIANS_A_METRE = 5.0  # So 5 mm at the wrist comes with a turn of 1.4 degrees.


@dataclass(frozen=True)
class Shot:
    """One frame, with its exact labels."""

    rgb: Rgb
    mask: Mask
    arms: Bytes
    """1, 2 or 3 where PSM1, PSM2 or PSM3 is seen, and 0 elsewhere."""
    parts: Bytes
    """A `Part` wherever the mask is set, and 0 elsewhere."""


class Scene:
    """Instruments on dVRK arms, seen by an endoscope on an ECM.

    Plain scenes are one family: two instruments over tissue. `varied` ones are for training, and
    draw the instruments, backdrop, distance, light and camera from wide ranges.
    """

    _shows_props = True

    def __init__(self, seed: int, size: Size = (640, 480), varied: bool = False) -> None:
        if not SMALLEST_SIDE <= min(size) <= max(size) <= LARGEST_SIDE:
            raise ToolsegError(
                f"cannot simulate {size[0]}x{size[1]} pictures: "
                f"each side must be {SMALLEST_SIDE} to {LARGEST_SIDE} pixels"
            )
        self._seed = seed
        # The robot has a generator of its own, so that its motion is the same at any resolution.
        rng = np.random.default_rng([seed, 0])
        self._scope = Endoscope(rng, size, varied)
        self.camera = self._scope.camera
        self._arms, fitted = place_arms(rng, self._scope, varied)

        rng = np.random.default_rng([seed, 1])
        depth = self._scope.depth
        self._backdrop = Backdrop(np.random.default_rng([seed, 2]), self.camera, depth, varied)
        self._tools = {name: Tool(rng, self._backdrop.colour, size[1], varied) for name in fitted}
        lamps = rng.choice([0, 1, 1, 1, 1, 2]) if varied else 1
        self._lamps = [Lamp(rng, self.camera, depth, varied) for _ in range(lamps)]
        self._holder = fitted[0] if varied and fitted and rng.random() < 0.15 else None
        self._optics = Optics(rng, size, self._backdrop.colour, varied)
        self._grasps = {
            name: Grasp(rng, tool.jaw_length)
            for name, tool in self._tools.items()
            if varied and tool.has_jaws and name != self._holder and rng.random() < 0.3
        }

    @property
    def arms(self) -> list[str]:
        """The PSMs that stand in the scene, with or without an instrument."""
        return list(self._arms)

    def joints(self, seconds: float) -> Joints:
        """Return the 18 values of `DEFAULT_LAYOUT`, without rendering."""
        arms = [self.arm_joints(name, seconds) for name in ARMS[:2]]
        return np.concatenate([*arms, self._scope.joints(seconds)], dtype=np.float32)

    def arm_joints(self, name: str, seconds: float) -> Doubles:
        """Return the six joints and the jaw of one of `arms`."""
        values = self._arms[name].joints(seconds)
        if name in self._tools and not self._tools[name].has_jaws:
            values[-1] = 0
        if name in self._grasps:
            values[-1] = self._grasps[name].jaw_angle
        return values

    def base(self, arm: str, seconds: float) -> Pose:
        """Return a PSM's base in the camera frame: what a perfect registration would give."""
        return self._scope.view(seconds) @ self._arms[arm].base

    def render(self, seconds: float) -> Shot:
        """Draw the scene. The same time always gives the same shot."""
        view = self._scope.view(seconds)
        picture = self._backdrop.draw(view)
        posed = {
            name: tool.pose(self._skeleton(name, view, seconds))
            for name, tool in self._tools.items()
        }
        if self._holder and self._shows_props:
            self._draw_held_prop(picture, posed[self._holder].skeleton.tip)
        for lamp in self._lamps:
            lamp.cast(picture, list(posed.values()))
        for name, grasp in self._grasps.items() if self._shows_props else ():
            held = grasp.draw(picture, self.camera, posed[name].skeleton)
            posed[name] = replace(posed[name], held=held)

        arms, parts = np.zeros((2, *picture.shape[:2]), np.uint8)
        for name in sorted(posed, key=lambda name: -posed[name].skeleton.wrist[2]):
            tool = self._tools[name]  # The nearest wrist is painted last.
            later = self._skeleton(name, view, seconds + _INSTANT)
            path = self.camera.project(np.stack([posed[name].skeleton.tip, later.tip]))
            velocity = (path[1] - path[0]) / _INSTANT
            smear, comb = velocity * self._optics.exposure, velocity * self._optics.field_gap
            covered = tool.draw(picture, self.camera, posed[name], smear, comb)
            seen = (covered > 0) & ~self._optics.blind
            np.copyto(arms, ARMS.index(name) + 1, where=seen)
            np.copyto(parts, covered, where=seen)
        grain = np.random.default_rng([self._seed, 3, abs(round(seconds * 1000))])
        mask = cv2.threshold(arms, 0, 255, cv2.THRESH_BINARY)[1]
        return Shot(self._optics.develop(picture, grain), np.asarray(mask), arms, parts)

    def _skeleton(self, name: str, view: Pose, seconds: float) -> Skeleton:
        base = view @ self._arms[name].base
        return Skeleton.posed(PSM_CLASSIC, base, self.arm_joints(name, seconds))

    def _draw_held_prop(self, picture: Rgb, tip: Doubles) -> None:
        """Carry something in the jaws, so that not all that moves with them is instrument."""
        rng = np.random.default_rng([self._seed, 4])
        size = rng.uniform(3, 5) * SHAFT_RADIUS * self.camera.fx / self._scope.working_depth
        HELD_PROPS[rng.integers(len(HELD_PROPS))](rng, picture, self.camera.project(tip), size)


def misregistered(scene: Scene, error: float, rng: Generator) -> Calibration:
    """Calibrate PSM1 and PSM2 so that each wrist is `error` metres off, and turned to match.

    The directions are random. An error of 0 gives the exact calibration.
    """
    joints, bases = scene.joints(0), {}
    for arm, own in (("PSM1", joints[:7]), ("PSM2", joints[7:14])):
        base = scene.base(arm, 0)
        wrist = Skeleton.posed(PSM_CLASSIC, base, own).wrist
        shift, turn = (error * way / np.linalg.norm(way) for way in rng.normal(size=(2, 3)))
        move = np.eye(4)
        move[:3, :3] = cv2.Rodrigues(_RADIANS_A_METRE * turn)[0]
        move[:3, 3] = wrist + shift - move[:3, :3] @ wrist
        bases[arm] = move @ base
    return Calibration.exact(scene.camera, bases, joints[14:])
