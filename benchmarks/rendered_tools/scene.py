"""Random scenes: instruments at work over a surface, with props, clutter and light."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from benchmarks.rendered_tools import materials
from benchmarks.rendered_tools.camera import HEIGHT, WIDTH
from benchmarks.rendered_tools.instruments import TIPS, Finish, Joints, Meshes, Part
from benchmarks.rendered_tools.materials import Backdrops, log_uniform
from benchmarks.rendered_tools.shapes import (
    Shape,
    X,
    Y,
    Z,
    aim,
    arc,
    prism,
    sheet,
    shift,
    tube,
    turn,
    unit,
)

SHAFT_DIAMETER = 8.4
COMMON_TIPS = ["006"] * 5 + ["049", "093"] * 2 + ["172", "179"]
"""These are drawn more often than the rest, as labs use them more."""


@dataclass(frozen=True)
class Body:
    """A shape in the camera's frame, with its label. With no material, it is labelled only."""

    shape: Shape
    material: np.ndarray | None
    part: Part = Part.NONE
    instrument: int = 0
    broad: bool = False
    """Whether its light varies slowly, so that a few samples and a blur will do."""


@dataclass(frozen=True)
class Lamp:
    """A round lamp. Its beam falls off as a power of the cosine from the camera's axis."""

    position: np.ndarray
    radius: float
    power: np.ndarray
    falloff: float = 0.0


@dataclass
class Scene:
    """What to render. The first body is the backdrop."""

    focal_length: float
    distance: float
    """Where the camera's axis meets the surface."""
    up: np.ndarray
    bodies: list[Body] = field(default_factory=list)
    lamps: list[Lamp] = field(default_factory=list)
    ambient: float = 0.0

    def ray(self, place: np.ndarray) -> np.ndarray:
        """Return the point at depth 1 that is seen at a place, from -1 to 1 across the picture."""
        slopes = place * (WIDTH / 2, HEIGHT / 2) / self.focal_length
        return np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1)

    def ground(self, place: np.ndarray, height: float = 0.0) -> np.ndarray:
        """Return the point seen at a height over the surface, which ends in a distant wall."""
        ray = self.ray(place)
        nearness = (ray @ self.up / self.up[2]).clip(0.3)
        return np.asarray(ray * (self.distance + height / self.up[2]) / nearness[..., None])


def compose(meshes: Meshes, backdrops: Backdrops, rng: Generator) -> Scene:
    """Draw a scene."""
    in_tissue = rng.random() < 0.3
    focal_length = log_uniform(rng, 280, 560)
    shaft_pixels = log_uniform(rng, 14, 70) if in_tissue else log_uniform(rng, 6, 50)
    distance = focal_length * SHAFT_DIAMETER / shaft_pixels + 12
    up = turn(rng.normal(0, 0.15) * Z)[:3, :3] @ turn(-rng.uniform(0, 0.9) * X)[:3, :3] @ -Z
    scene = Scene(focal_length, distance, up)
    surface = backdrops.tissue(rng) if in_tissue else backdrops.bench(rng)
    _add_backdrop(scene, surface, in_tissue or rng.random() < 0.35, rng)
    floor = 0.0 if in_tissue or rng.random() < 0.55 else _add_board(scene, rng)
    for _ in range(rng.integers(3 if in_tissue else 7)):
        pose = _standing(scene, scene.ground(rng.uniform(-1, 1, 2), floor + 0.5), rng)
        if rng.random() < 0.3:
            _add_clamp(scene, pose, rng)
        else:
            _add_prop(scene, pose, rng, soft=in_tissue)
    _add_instruments(scene, meshes, floor, in_tissue, rng)
    _add_light(scene, in_tissue or rng.random() < 0.5, rng)
    return scene


def _standing(scene: Scene, point: np.ndarray, rng: Generator) -> np.ndarray:
    return np.asarray(shift(point) @ aim(scene.up) @ turn(rng.uniform(0, 2 * np.pi) * Z))


def _add_backdrop(scene: Scene, surface: np.ndarray, uneven: bool, rng: Generator) -> None:
    # The outermost points lie far out of view, where they still show in reflections.
    steps = np.array([-5, -2, *np.linspace(-1.3, 1.3, 44), 2, 5])
    places = np.dstack(np.meshgrid(steps, steps))
    points = scene.ground(places)
    if uneven:
        for cells in (4, int(rng.integers(8, 24))):
            relief = materials.noise(rng, (cells, int(rng.integers(4, cells + 1))), (48, 48))
            points *= 1 + (relief[..., None] + 1) * rng.uniform(0.03, 0.16) / cells
    scene.bodies.append(Body(sheet(points, (places / 2.6 + 0.5).clip(0, 1)), surface, broad=True))


def _add_board(scene: Scene, rng: Generator) -> float:
    """Add a board or a pad, often with posts, and return its thickness."""
    radius, thickness = scene.distance * rng.uniform(0.25, 0.6), rng.uniform(2, 8)
    pose = _standing(scene, scene.ground(rng.normal(0, 0.25, 2)), rng)
    board = prism(radius, thickness, 4, bore=1e-4).moved(pose)
    scene.bodies.append(Body(board, materials.plastic(rng, rng.random() < 0.2), broad=True))
    post = prism(rng.uniform(1, 3), min(rng.uniform(8, 25), scene.distance / 8), 10)
    material = materials.steel(rng) if rng.random() < 0.5 else materials.plastic(rng)
    for x, y in rng.uniform(-0.48, 0.48, (max(0, int(rng.integers(-4, 13))), 2)) * radius:
        scene.bodies.append(Body(post.moved(pose @ shift((x, y, thickness))), material))
    return thickness


def _add_prop(
    scene: Scene, pose: np.ndarray, rng: Generator, soft: bool, held: bool = False
) -> None:
    """Add a thing to handle. The origin of `pose` is under it or, if it is held, on its edge."""
    kind = rng.random() * (0.4 if soft else 1)
    if kind < 0.22:
        taper = np.linspace(1, 0, 24) ** 0.3 * rng.uniform(0.3, 0.65) + 0.03
        path = arc(rng.uniform(5, 14), rng.uniform(2, 3.3))
        pose = pose @ shift(-path[rng.integers(3, 14)])
        scene.bodies.append(Body(tube(path, taper).moved(pose), materials.steel(rng)))
    if kind < 0.4:
        headings = np.pi + np.cumsum(
            materials.noise(rng, (1, 12), (1, 90)) * rng.uniform(0.03, 0.3)
        )
        steps = np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])
        path = (np.cumsum(steps, axis=0) - steps[0]) * rng.uniform(0.5, 2)
        radius = log_uniform(rng, 0.12, 0.4) * max(1, scene.distance / 130)
        colour = materials.paint(rng) * rng.choice([0.03, 0.3, 1])
        scene.bodies.append(Body(tube(path, radius).moved(pose), materials.plain(colour, 0.5)))
        return
    radius, height = rng.uniform(3, 8), rng.uniform(5, 20)
    if kind < 0.55:
        height = rng.uniform(1.5, 3.5)
        shape = tube(arc(radius, 2 * np.pi) - radius * Y + height / 2 * Z, height / 2)
    elif kind < 0.8:
        shape = prism(radius, height, bore=rng.uniform(0.01, 0.8))
    else:
        shape = prism(radius * 1.3, height * 0.7, int(rng.integers(3, 5)), rng.choice([0.01, 0.4]))
    if held:
        pose = pose @ shift((radius * rng.uniform(0.6, 1.2), 0, -height * rng.uniform(0.5, 0.95)))
    scene.bodies.append(Body(shape.moved(pose), materials.plastic(rng, porous=kind > 0.92)))


def _add_clamp(scene: Scene, pose: np.ndarray, rng: Generator) -> None:
    """Add steel that is no robot's: a clamp with finger rings, tweezers, or a bolt."""
    steel, kind = materials.steel(rng), rng.random()
    if kind < 0.25:
        radius = rng.uniform(3, 8)
        shapes = [prism(radius, radius * 0.7, 6), prism(radius / 2, rng.uniform(5, 20))]
    else:
        length, spread, radius = rng.uniform(35, 110), rng.uniform(0.04, 0.2), rng.uniform(0.8, 2)
        along = np.linspace(-0.3 if kind > 0.5 else 0, 1, 12)[:, None] * length
        shapes = []
        for side in (spread, -spread):
            path = along * (X + side * Y) + radius * Z
            shapes.append(tube(path, radius * np.linspace(0.2, 1, 12) ** 0.4))
            if kind > 0.5:
                ring = arc(np.sign(side) * length / 9, 2 * np.pi) + path[-1]
                shapes.append(tube(ring, radius * 0.8))
    scene.bodies += [Body(shape.moved(pose), steel) for shape in shapes]


def _add_instruments(
    scene: Scene, meshes: Meshes, floor: float, soft: bool, rng: Generator
) -> None:
    bearing = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.choice([0.3, 2.84]) + np.pi
    names, target = [*TIPS, *COMMON_TIPS], Z
    for number in range(1, rng.choice([1, 2, 3], p=[0.25, 0.6, 0.15]) + 1):
        if number > 1 and rng.random() < 0.45:
            target = target + rng.normal(0, 3.5, 3)
        else:
            height = floor + 2 + rng.uniform(0, 1) ** 2 * 0.2 * scene.distance
            target = scene.ground(rng.uniform(-0.7, 0.7, 2), height)
        name = names[rng.integers(len(names))]
        tip, holds = TIPS[name], rng.random() < 0.5
        jaw = rng.uniform(0.03, 0.7) if holds else max(0, rng.uniform(-0.25, 1.4))
        pitch, yaw = rng.normal(0, 0.5, 2).clip(-1.3, 1.3)
        joints = Joints(pitch, yaw, jaw)
        grasp = joints.jaws_pose(tip) @ shift((tip.length - 2.5) * Z)
        edge = np.array([np.cos(bearing), np.sin(bearing)])
        entry = scene.ray(1.3 * edge / np.abs(edge).max()) * target[2] * rng.uniform(0.55, 1.1)
        back = unit(entry - target)
        back += scene.up * max(0, 0.25 - back @ scene.up)
        pose = aim(-back) @ turn(rng.uniform(0, 2 * np.pi) * Z)
        pose = shift(target - (pose @ grasp)[:3, 3]) @ pose
        # A bent wrist must not end up under the surface.
        clearance = (pose[:3, 3] - scene.distance * Z) @ scene.up - floor
        pose = shift(scene.up * max(0, 5 - clearance)) @ pose
        finishes = materials.finishes(rng)
        for shape, finish, part in meshes.posed(name, joints, pose):
            material = None if finish is Finish.WINDOW else finishes[finish]
            scene.bodies.append(Body(shape, material, part, number))
        if holds:
            # The thing stands upright, and lies ahead of the jaws, along its own x axis.
            ahead, point = (pose @ grasp)[:3, 2:].T
            x, y, _ = ahead @ aim(scene.up)[:3, :3]
            upright = shift(point) @ aim(scene.up) @ turn(np.arctan2(y, x) * Z)
            _add_prop(scene, upright @ turn(rng.normal(0, 0.4, 3)), rng, soft, held=True)
        bearing += rng.uniform(1, np.pi) * rng.choice([-1, 1])


def _add_light(scene: Scene, endoscope: bool, rng: Generator) -> None:
    """Light the scene so that a white surface at its centre has a radiance of about 1."""
    room = log_uniform(rng, 0.01, 0.4) * (rng.random() < 0.5) if endoscope else 1.0
    beside = unit(rng.normal(size=3) * (1, 1, 0)) * log_uniform(rng, 3, 0.15 * scene.distance + 4)
    power = np.pi * scene.distance**2 * endoscope * np.ones(3)
    scene.lamps.append(Lamp(beside, rng.uniform(1.5, 4), power, log_uniform(rng, 1, 14)))
    reach = 4 * scene.distance
    overhead = scene.distance * Z + reach * unit(scene.up + 0.9 * unit(rng.normal(size=3)))
    power = np.pi * reach**2 * room * np.array([1.2, 1, 0.7]) ** rng.normal(0, 0.5)
    scene.lamps.append(Lamp(overhead, reach * log_uniform(rng, 0.01, 0.15), power))
    scene.ambient = room * log_uniform(rng, 0.08, 1) + log_uniform(rng, 0.015, 0.25)
