"""Draws an instrument's metal wrist and jaws."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb, Size
from toolseg_ros.robot import SUBPIXEL_BITS, Camera, Skeleton, fixed_point
from toolseg_ros.simulation.instrument.grasp import Held
from toolseg_ros.simulation.instrument.mesh import JAW_SHAPES, Finish, front_faces, wrist_mesh
from toolseg_ros.simulation.noise import any_colour, log_uniform, smooth_noise
from toolseg_ros.simulation.painting import Bytes, Plane, blurred, bounds, paste, to_bytes
from toolseg_ros.stream import Part

# One channel holds a face's material, so that smoothing blends it: an accent, then black to steel.
_ACCENT, _BLACK, _STEEL = 0, 50, 255
_SPHERE = 64
_GOLD, _IVORY = np.array([255.0, 180, 70]), np.array([255.0, 245, 215])


class Wrist:
    """A mesh whose faces are drawn as normals, smoothed, and looked up in a mirror ball."""

    def __init__(self, rng: Generator, ambient: Doubles, varied: bool) -> None:
        """`ambient` is the backdrop's colour, which the metal reflects at grazing angles."""
        shapes = list(JAW_SHAPES)
        usual = ["needle driver", "needle driver", "fenestrated forceps"]
        self.jaws = str(rng.choice(shapes + usual if varied else usual + shapes[4:6]))
        self.mesh = wrist_mesh(self.jaws)
        self._tones = _face_tones(rng, varied)[self.mesh.finishes]
        machined = self.mesh.finishes != Finish.COLLAR
        scuffed = machined & (self._tones > _BLACK) & (rng.random(len(machined)) < 0.15)
        self._tones[scuffed] = (self._tones[scuffed] + _BLACK) / 2
        accent = any_colour(rng) if varied and rng.random() < 0.3 else rng.choice([_GOLD, _IVORY])
        stops = np.stack([accent, np.full(3, 22), np.full(3, 255)], axis=1)
        palette = [np.interp(np.arange(256), (_ACCENT, _BLACK, _STEEL), row) for row in stops]
        self._palette = np.stack(palette, axis=1).astype(np.uint8)[:, None]
        self._ball = _mirror_ball(rng, ambient, varied)
        self._dents = rng.normal(0, 0.08, self.mesh.normals.shape) * machined[:, None]
        roughness = log_uniform(rng, 0.4, 3.5) if varied else 0.9
        scratches = [smooth_noise(rng, (_SPHERE, _SPHERE), 2.5, stretch=2) for _ in "xy"]
        self._scratches = roughness * cv2.merge(scratches)
        self._mirroring = np.zeros(256, np.uint8)
        """For each `Part`, how much of its colour comes from what is around it, up to 255."""
        if varied and rng.random() < 0.6:
            polish = rng.uniform(130, 245)
            self._mirroring[[Part.WRIST, Part.JAWS]] = polish * rng.uniform(0.1, 0.7), polish
            self._relief = rng.uniform(0.5, 1.1)

    def pose(self, skeleton: Skeleton) -> tuple[Doubles, Doubles]:
        """Return the faces' corners and normals in the camera frame."""
        corners, normals = np.empty_like(self.mesh.corners), np.empty_like(self.mesh.normals)
        for link, faces in zip(skeleton.links, self.mesh.links, strict=True):
            flat = self.mesh.corners[faces].reshape(-1, 3) @ link[:3, :3].T + link[:3, 3]
            corners[faces] = flat.reshape(-1, 4, 3)
            normals[faces] = self.mesh.normals[faces] @ link[:3, :3].T
        return corners, normals

    def draw(
        self,
        layer: tuple[Rgb, Bytes],
        behind: Rgb,
        camera: Camera,
        faces: tuple[Doubles, Doubles],
        held: Held | None,
    ) -> Bytes:
        """Add the posed wrist to the shaft's layer, and return each pixel's `Part`.

        Polished metal mirrors `behind`, which is the picture under the layer.
        """
        (colour, coverage), (corners, normals) = layer, faces
        parts = np.full_like(coverage, Part.SHAFT)
        centres = (corners[:, 0] + corners[:, 2]) / 2
        distances = np.sqrt(np.einsum("ij,ij->i", centres, centres))
        order = front_faces(corners, normals)
        pixels = camera.project(corners[order])
        corner, size, box = bounds(pixels.reshape(-1, 2), camera.size, 2)
        if min(size) == 0:
            return parts
        millimetre = camera.fx * 0.001 / distances.mean()
        zoom = 3 if millimetre < 2 else 2
        # Adding the ray's direction centres the ball on the line of sight, and so on the lamp.
        facing = (normals + self._dents + centres / distances[:, None])[order, :2]
        tilts = 127.5 + 120 * facing.clip(-1, 1)
        values = np.column_stack([tilts, self._tones[order], self.mesh.parts[order]])
        if held:  # The far jaw comes first, and then what hides it is drawn as nothing.
            jaw = self.mesh.links[held.far_jaw]
            far = (jaw.start <= order) & (order < jaw.stop) & (values[:, 3] == Part.JAWS)
            pixels = np.concatenate([pixels[far], camera.project(held.corners), pixels[~far]])
            values = np.concatenate([values[far], np.zeros((len(held.corners), 4)), values[~far]])
        canvas = np.zeros((size[1] * zoom, size[0] * zoom, 4), np.uint8)
        outlines = fixed_point((pixels - corner + 0.5) * zoom - 0.5)
        for outline, value in zip(outlines, values.tolist(), strict=True):
            cv2.fillConvexPoly(canvas, outline, value, cv2.LINE_8, SUBPIXEL_BITS)
        fine = cv2.extractChannel(canvas, 3)  # It has carried the parts, and now becomes opacity.
        cv2.insertChannel(cv2.threshold(fine, 0, 255, cv2.THRESH_BINARY)[1], canvas, 3)

        sharp = cv2.resize(canvas, size, interpolation=cv2.INTER_AREA)
        *_, tone, opacity = cv2.split(sharp)
        x, y, _, weight = cv2.split(blurred(sharp, 0.4 * millimetre))
        place = [cv2.divide(v, cv2.max(weight, 1), scale=_SPHERE, dtype=cv2.CV_32F) for v in (x, y)]
        hinge = camera.project(centres[self.mesh.links[1].start]) - corner
        lookup = cv2.merge(place) + self._scratched(size, hinge, millimetre)
        shine: Plane = cv2.remap(
            self._ball, lookup, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        albedo = cv2.applyColorMap(cv2.divide(tone, opacity, scale=255), self._palette)
        glint = cv2.addWeighted(shine, 1, shine, 0, -190)  # Even black plastic shows the lamp.
        shaft_seen = cv2.multiply(coverage[box], cv2.bitwise_not(opacity), scale=1 / 255)
        np.copyto(parts[box], _coarse(fine, zoom), where=opacity > shaft_seen)
        if self._mirroring.any():
            around = blurred(behind[box], 1.2 * millimetre)
            shade = cv2.convertScaleAbs(shine, alpha=self._relief, beta=128 - 95 * self._relief)
            mirrored: Plane = cv2.multiply(around, shade, scale=1 / 128)
            paste(shine, mirrored, np.asarray(cv2.LUT(parts[box], self._mirroring)))
        metal = cv2.add(cv2.multiply(shine, albedo, scale=1 / 235), glint)
        paste(colour[box], np.asarray(metal), np.asarray(opacity))
        cv2.add(coverage[box], opacity, dst=coverage[box])
        return parts

    def _scratched(self, size: Size, anchor: Doubles, millimetre: float) -> Plane:
        """Return small tilts of the surface, which travel with the wrist."""
        warp = np.column_stack([0.45 * millimetre * np.eye(2), anchor])
        return cv2.warpAffine(self._scratches, warp, size, borderMode=cv2.BORDER_REFLECT)


def _coarse(parts: Plane, zoom: int) -> Plane:
    """Return the part at each pixel's centre or, where that is empty, one from elsewhere in it."""
    centres = np.s_[zoom // 2 :: zoom, zoom // 2 :: zoom]
    anywhere = cv2.dilate(parts, np.ones((zoom, zoom), np.uint8))
    return np.where(parts[centres], parts[centres], anywhere[centres])


def _face_tones(rng: Generator, varied: bool) -> Doubles:
    tones = rng.uniform(205, _STEEL, len(Finish))
    tones[[Finish.PULLEY, Finish.PIN]] = rng.uniform(_BLACK, 170, 2)
    tones[Finish.HUB] = rng.choice([_ACCENT, 90, 200, 230])
    if varied and rng.random() < 0.3:  # Cautery instruments have a dark, insulated wrist.
        tones[[Finish.COLLAR, Finish.CLEVIS]] = rng.uniform(_BLACK, 120, 2)
        tones[Finish.PIN] = _STEEL
    if varied and rng.random() < 0.3:
        tones[Finish.JAW] = rng.uniform(80, 190)
    return tones


def _mirror_ball(rng: Generator, ambient: Doubles, varied: bool) -> Rgb:
    """Return what polished steel shows for each normal: the lamp, the dark, and the backdrop."""
    axis = np.linspace(-1, 1, _SPHERE)
    slope = np.minimum(axis**2 + axis[:, None] ** 2, 1)
    level = log_uniform(rng, 0.13, 0.65) if varied else rng.uniform(0.36, 0.46)
    patches = smooth_noise(rng, (_SPHERE, _SPHERE), rng.uniform(7, 16))
    patches = (patches - patches.mean()) / patches.std()
    body = (
        level * (1.2 - 0.95 * slope) * np.exp(rng.uniform(0.15, 0.5 if varied else 0.3) * patches)
    )
    lamp = np.exp(-slope / log_uniform(rng, 0.015, 0.12)) + 2 * np.maximum(patches - 1.3, 0)
    grey = body + rng.uniform(0.4, 1.0) * lamp
    reflected = rng.uniform(0.1, 0.5) * slope[..., None] * ambient / 255
    return to_bytes(grey[..., None] * rng.uniform(0.975, 1.025, 3) + reflected)
