"""Rasterizes triangles with a depth buffer."""

from math import ceil

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import jit


def visible_triangles(triangles: Floats, width: int, height: int) -> Integers:
    """Return the index of the nearest triangle at each pixel, or -1 if there is none."""
    from_the_top = np.take_along_axis(triangles, triangles[:, :, 1:2].argsort(axis=1), axis=1)
    nearest = np.full((height, width), -1)
    _fill(np.ascontiguousarray(from_the_top), np.full((height, width), -np.inf), nearest)
    return nearest


@jit
def _fill(triangles: Floats, nearness: Floats, nearest: Integers) -> None:
    height, width = nearest.shape
    for index in range(len(triangles)):
        corners = triangles[index]
        x, y, z = corners[0, 0], corners[0, 1], corners[0, 2]
        bx, by, bz = corners[1, 0] - x, corners[1, 1] - y, corners[1, 2] - z
        cx, cy, cz = corners[2, 0] - x, corners[2, 1] - y, corners[2, 2] - z
        area = bx * cy - cx * by
        if abs(area) < 1e-9:
            continue
        per_column, per_row = (bz * cy - cz * by) / area, (bx * cz - cx * bz) / area
        for row in range(max(ceil(y), 0), min(ceil(y + cy), height)):
            down = row - y
            long = x + cx * down / cy
            short = x + (bx * down / by if down < by else bx + (cx - bx) * (down - by) / (cy - by))
            for column in range(max(ceil(min(long, short)), 0), min(ceil(max(long, short)), width)):
                near = z + per_row * down + per_column * (column - x)
                if near > nearness[row, column]:
                    nearness[row, column], nearest[row, column] = near, index
