"""Path tracing with Mitsuba 3, which spends its samples on instruments, props and edges.

A scene is one mesh with one material, whose textures share an atlas, and each number that varies is
opaque to the compiler. So Mitsuba compiles its kernels once, not for each picture.
"""

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np

from benchmarks.rendered_tools.camera import HEIGHT, WIDTH
from benchmarks.rendered_tools.materials import BACKDROP, TILE
from benchmarks.rendered_tools.scene import Body, Scene

mi.set_variant("llvm_ad_rgb")

BOUNCES = 3
BROAD_SAMPLES, FINE_SAMPLES, FINE_BUDGET = 2, (8, 32), 170_000
ATLAS = (BACKDROP[0], BACKDROP[1] + 5 * TILE)
CHANNELS = {"base_color": np.s_[:3], "roughness": np.s_[3:4], "metallic": np.s_[4:]}
STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17]) % 1
"""Irrational steps, which spread a pixel's samples evenly in each dimension."""


class Tracer:
    """Renders scenes, and their labels."""

    def __init__(self) -> None:
        dr.set_thread_count(1)
        blank = np.full((*ATLAS[::-1], 5), 0.5, np.float32)
        textures = {
            name: {"type": "bitmap", "data": mi.TensorXf(blank[..., channels].copy()), "raw": True}
            for name, channels in CHANNELS.items()
        }
        self._bsdf = mi.load_dict({"type": "principled", "specular": 0.4, **textures})
        self._textures = mi.traverse(self._bsdf)

    def render(self, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pixel's radiance, part and instrument."""
        seen = [body for body in scene.bodies if body.material is not None]
        windows = [body for body in scene.bodies if body.material is None]
        atlas, uv = _pack(seen)
        for name, channels in CHANNELS.items():
            self._textures[f"{name}.data"] = mi.TensorXf(atlas[..., channels].copy())
        self._textures.update()
        world = _world(seen, uv)
        body, depth = _look(world, seen, scene)
        radiance = self._radiance(world, scene, body, np.array([each.broad for each in seen]))
        del world
        if windows:
            window, nearer = _look(_world(windows), windows, scene)
            body = np.where(nearer < depth, window + len(seen), body)
        labels = np.array([(each.part, each.instrument) for each in seen + windows], np.uint8)
        return radiance, labels[body, 0], labels[body, 1]

    def _radiance(
        self, world: mi.Scene, scene: Scene, body: np.ndarray, broad: np.ndarray
    ) -> np.ndarray:
        edges = cv2.morphologyEx(body.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
        fine = edges | ~broad[body]
        samples = np.clip(FINE_BUDGET // max(1, fine.sum()), *FINE_SAMPLES)
        counts = np.where(fine, samples, BROAD_SAMPLES).ravel()
        pixel = np.repeat(np.arange(counts.size, dtype=np.uint32), counts)
        sums = self._trace(world, scene, mi.UInt32(pixel))
        means = np.stack([each.numpy() for each in sums], axis=-1) / counts[:, None]
        radiance, colour = np.split(means.astype(np.float32).reshape(HEIGHT, WIDTH, 6), 2, axis=-1)
        # Smooth the light and not the texture, so that broad surfaces stay sharp.
        colour = colour + 0.02
        weight = np.where(fine, np.float32(1e-6), np.float32(1))
        light = cv2.GaussianBlur(radiance / colour * weight[..., None], (0, 0), 2)
        light /= cv2.GaussianBlur(weight, (0, 0), 2)[..., None]
        # Grain left on the steel alone would give the instrument away.
        clean = np.exp(cv2.bilateralFilter(np.log(radiance + 0.02), 5, 0.6, 1.2)) - 0.02
        return np.asarray(np.where(fine[..., None], clean, light * colour).clip(0))

    def _trace(self, world: mi.Scene, scene: Scene, pixel: mi.UInt32) -> list[mi.Float]:
        """Follow one path for each entry of `pixel`, and sum radiance and colour for each pixel."""
        context = mi.BSDFContext()
        index = mi.Float(dr.arange(mi.UInt32, dr.width(pixel)) % 64)
        lamps = [
            [_opaque(each) for each in (lamp.position, lamp.radius, lamp.power, lamp.falloff)]
            for lamp in scene.lamps
        ]
        up, ambient = _opaque(scene.up), _opaque(scene.ambient)

        def draw(bounce: mi.UInt32) -> list[mi.Float]:
            rng = mi.PCG32(initstate=mi.UInt64(mi.sample_tea_32(pixel, bounce)[0]))
            shifted = [rng.next_float32() + index * float(stride) for stride in STRIDES]
            return [each - dr.floor(each) for each in shifted]

        def step(
            active: mi.Bool,
            bounce: mi.UInt32,
            ray: mi.Ray3f,
            weight: mi.Color3f,
            total: mi.Color3f,
            colour: mi.Color3f,
        ) -> tuple[object, ...]:
            u = draw(bounce)
            hit = world.ray_intersect(ray, active)
            # The room is brighter overhead, and uneven, so that steel has something to mirror.
            patches = dr.sin(5 * ray.d.x + 9 * up.y) * dr.sin(4 * ray.d.y + 20 * up.x)
            room = ambient * (0.8 + 0.5 * dr.dot(ray.d, up)) * (1 + 0.8 * patches)
            active = active & hit.is_valid()
            light = mi.Color3f(dr.select(active, 0, room))
            # Every surface has two sides.
            facing = -dr.dot(hit.n, ray.d) * dr.dot(hit.n, hit.sh_frame.n)
            hit.sh_frame = mi.Frame3f(dr.mulsign(hit.sh_frame.n, facing))
            hit.wi = hit.to_local(-ray.d)
            hit.wi.z = dr.maximum(dr.abs(hit.wi.z), 0.01)
            spot = mi.warp.square_to_uniform_sphere(mi.Point2f(u[0], u[1]))
            for position, radius, power, falloff in lamps:
                source = mi.Point3f(position + radius * spot)
                towards = dr.normalize(source - hit.p)
                beam = dr.power(dr.maximum(-towards.z, 1e-3), falloff)
                lit = active & (power.x > 0) & (dr.dot(towards, hit.sh_frame.n) > 0)
                lit &= ~world.ray_test(hit.spawn_ray_to(source), lit)
                reflected = self._bsdf.eval(context, hit, hit.to_local(towards), lit)
                light += dr.select(
                    lit, reflected * mi.Color3f(power) * beam / dr.squared_norm(source - hit.p), 0
                )
            # A glint seen by way of another surface would be a lone bright speck.
            total = total + dr.minimum(weight * light, dr.select(bounce == 0, 12, 1.5))
            colour = dr.select(
                bounce == 0, self._bsdf.eval_diffuse_reflectance(hit, active), colour
            )
            sample, share = self._bsdf.sample(context, hit, u[2], mi.Point2f(u[3], u[4]), active)
            weight = weight * share
            active &= (bounce + 1 < BOUNCES) & (dr.max(weight) > 0.06 * mi.Float(bounce) + 0.001)
            return active, bounce + 1, hit.spawn_ray(hit.to_world(sample.wo)), weight, total, colour

        ray = _rays(scene, pixel, *draw(mi.UInt32(0))[5:])
        state = (mi.Bool(True), mi.UInt32(0), ray, mi.Color3f(1), mi.Color3f(0), mi.Color3f(0))
        *_, total, colour = dr.while_loop(state, lambda active, *_: active, step)
        sums = [dr.zeros(mi.Float, WIDTH * HEIGHT) for _ in range(6)]
        for target, value in zip(sums, [*total, *colour], strict=True):
            dr.scatter_add(target, dr.select(dr.isfinite(value), dr.maximum(value, 0), 0), pixel)
        dr.eval(sums)
        return sums


def _opaque(value: float | np.ndarray) -> mi.Float | mi.Vector3f:
    numbers = [dr.opaque(mi.Float, float(each)) for each in np.ravel(value)]
    return mi.Vector3f(*numbers) if len(numbers) > 1 else numbers[0]


def _rays(scene: Scene, pixel: mi.UInt32, right: mi.Float = 0.5, down: mi.Float = 0.5) -> mi.Ray3f:
    x, y = mi.Float(pixel % WIDTH) + right - WIDTH / 2, mi.Float(pixel // WIDTH) + down - HEIGHT / 2
    return mi.Ray3f(mi.Point3f(0), dr.normalize(mi.Vector3f(x, y, _opaque(scene.focal_length))))


def _look(world: mi.Scene, bodies: list[Body], scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Return which body each pixel's centre shows, and how far away it is."""
    hit = world.ray_intersect_preliminary(_rays(scene, dr.arange(mi.UInt32, WIDTH * HEIGHT)), True)
    face, depth = (
        dr.select(hit.is_valid(), hit.prim_index, 0),
        dr.select(hit.is_valid(), hit.t, dr.inf),
    )
    dr.eval(face, depth)
    owners = np.repeat(np.arange(len(bodies)), [len(body.shape.corners) for body in bodies])
    return owners[face.numpy()].reshape(HEIGHT, WIDTH), depth.numpy().reshape(HEIGHT, WIDTH)


def _pack(bodies: list[Body]) -> tuple[np.ndarray, np.ndarray]:
    """Return an atlas of the backdrop and the other materials, and each corner's place in it."""
    atlas = np.zeros((*ATLAS[::-1], 5), np.float32)
    tiles = [(x, y) for y in range(BACKDROP[1], ATLAS[1], TILE) for x in range(0, ATLAS[0], TILE)]
    free = iter([(0, 0), *tiles])
    places: dict[int, tuple[int, int]] = {}
    uv = []
    for body in bodies:
        assert body.material is not None
        height, width = body.material.shape[:2]
        x, y = places[id(body.material)] = places.get(id(body.material)) or next(free)
        atlas[y : y + height, x : x + width] = body.material
        uv.append((body.shape.uv * (width - 2, height - 2) + (x + 1, y + 1)) / ATLAS)
    return atlas.clip(0, 1), np.concatenate(uv)


def _world(bodies: list[Body], uv: np.ndarray | None = None) -> mi.Scene:
    corners = np.concatenate([body.shape.corners for body in bodies], dtype=np.float32)
    normals = np.concatenate([body.shape.normals for body in bodies], dtype=np.float32)
    count = len(corners)
    mesh = mi.Mesh("all", 3 * count, count, has_vertex_normals=True, has_vertex_texcoords=True)
    buffers = mi.traverse(mesh)
    buffers["faces"] = dr.arange(mi.UInt32, 3 * count)
    buffers["vertex_positions"] = mi.Float(corners.ravel())
    if uv is not None:
        buffers["vertex_texcoords"] = mi.Float(uv.astype(np.float32).ravel())
    buffers.update()
    # Setting the positions replaced the normals with flat ones.
    buffers["vertex_normals"] = mi.Float(normals.ravel())
    buffers.update()
    return mi.load_dict({"type": "scene", "mesh": mesh})
