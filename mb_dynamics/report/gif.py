"""Renders a scene's animation as a GIF, in the same way as `page/viewer.js`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Pose
from mb_dynamics.report.scene import AMBIENT, LIGHT, Scene, camera_axes
from mb_dynamics.report.solids import transformed
from mb_dynamics.report.z_buffer import visible_triangles

if TYPE_CHECKING:
    from PIL.Image import Image

_FRAMES_PER_SECOND, _MAX_FRAMES = 25, 500
#: The supersampling factor, for anti-aliasing.
_SUPERSAMPLING = 2
_GRID, _SHADOW = (220, 226, 232), (234, 236, 239)


def render_frames(scene: Scene, size: tuple[int, int]) -> Iterator[Image]:
    """Yield the frames of one loop, at the scene's speed or faster if there would be too many."""
    start, end = scene.times[[0, -1]]
    count = round((end - start) / scene.speed * _FRAMES_PER_SECOND)
    for time in np.linspace(start, end, min(max(count, 1), _MAX_FRAMES), endpoint=False):
        yield _picture(scene, scene.positions[np.abs(scene.times - time).argmin()], size)


def as_gif(frames: Sequence[Image]) -> bytes:
    from PIL.Image import Dither, Quantize, fromarray

    # With one palette for all frames, static parts neither flicker nor are stored again.
    samples = fromarray(np.vstack([np.asarray(frame) for frame in frames[:: len(frames) // 6 + 1]]))
    palette = samples.quantize(127, Quantize.MAXCOVERAGE)
    first, *others = (frame.quantize(palette=palette, dither=Dither.NONE) for frame in frames)
    file = BytesIO()
    timing = {"duration": 1000 // _FRAMES_PER_SECOND, "loop": 0}
    first.save(file, "GIF", save_all=True, append_images=others, **timing)
    return file.getvalue()


def _picture(scene: Scene, positions: Floats, size: tuple[int, int]) -> Image:
    from PIL import Image, ImageDraw

    width, height = (_SUPERSAMPLING * side for side in size)
    scale = 0.92 * float(np.min(np.array([width, height]) / scene.extent))
    camera = Pose(scale * camera_axes(scene.view), np.array([width / 2, height / 2, 0.0]))
    poses = scene.poses(positions)
    placed = [transformed(poses[part.body], part.triangles) for part in scene.parts]
    triangles = np.concatenate([np.zeros((0, 3, 3)), *placed])
    colors = np.array([part.color for part in scene.parts]).reshape(-1, 3)
    colors = np.repeat(colors, [len(each) for each in placed], axis=0)

    seen = transformed(camera, triangles)
    normals = np.cross(seen[:, 1] - seen[:, 0], seen[:, 2] - seen[:, 0])
    facing = np.sign(normals[:, 2]) * (normals @ LIGHT) / (np.linalg.norm(normals, axis=1) + 1e-30)
    colors = colors * (AMBIENT + (1 - AMBIENT) * facing.clip(0))[:, None]

    pixels = np.full((height, width, 3), 255, np.uint8)
    if scene.view[1] > 0:
        shadows = transformed(camera, triangles * [1, 1, 0] + [0, 0, scene.floor])
        pixels[visible_triangles(shadows, width, height) >= 0] = _SHADOW
    floor = Image.fromarray(pixels)
    for ends in transformed(camera, scene.grid):
        ImageDraw.Draw(floor).line(ends[:, :2].ravel().tolist(), _GRID, _SUPERSAMPLING)
    pixels, nearest = np.array(floor), visible_triangles(seen, width, height)
    pixels[nearest >= 0] = colors[nearest[nearest >= 0]]
    return Image.fromarray(pixels).reduce(_SUPERSAMPLING)
