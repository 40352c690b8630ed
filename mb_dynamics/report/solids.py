"""Tessellates shapes into arrays of (triangles, 3 corners, 3)."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.shapes import read_mesh
from mb_dynamics.model.shapes import Box, Cylinder, Shape, Sphere
from mb_dynamics.model.spatial import Pose, frame_along

_SIDES = 20


def triangles_of(shape: Shape) -> Floats:
    """Return the triangles in the link's frame. An unreadable mesh raises `DescriptionError`."""
    if isinstance(shape, Box):
        own = _revolved(_cylinder_profile(np.sqrt(0.5), 1.0), 4) * shape.size
    elif isinstance(shape, Cylinder):
        own = _revolved(_cylinder_profile(shape.radius, shape.length), _SIDES)
    elif isinstance(shape, Sphere):
        angles = np.linspace(0, np.pi, _SIDES // 2 + 1)
        own = shape.radius * _revolved(np.column_stack([np.sin(angles), np.cos(angles)]), _SIDES)
    else:
        vertices, corners = read_mesh(shape.filename)
        own = vertices[corners] * shape.scale
    return transformed(shape.origin, own)


def transformed(pose: Pose, points: Floats) -> Floats:
    return points @ pose.rotation.T + pose.position


def tube(path: Floats, radius: float) -> Floats:
    """Return a tube along a path, skipping points that are too close together to be seen."""
    pieces, start = [np.zeros((0, 3, 3))], path[0]
    for end in path[1:]:
        if (length := float(np.linalg.norm(end - start))) > 3 * radius:
            wall = _revolved(np.array([[radius, -radius / 2], [radius, length + radius / 2]]), 5)
            pieces.append(transformed(Pose(frame_along((end - start) / length), start), wall))
            start = end
    return np.concatenate(pieces)


def coarsened(triangles: Floats, most: int) -> Floats:
    """Reduce a mesh to at most `most` triangles, by vertex clustering on a grid."""
    points, result = triangles.reshape(-1, 3), triangles
    cells = 2 * np.sqrt(most)
    while len(result) > most:
        low, size = points.min(axis=0), np.ptp(points, axis=0).max() or 1.0
        places = ((points - low) * (cells / size)).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        _, cell, counts = np.unique(places, return_inverse=True, return_counts=True)
        centers = np.column_stack([np.bincount(cell, axis) / counts for axis in points.T])
        corners = np.sort(cell.reshape(-1, 3), axis=1)
        result = centers[np.unique(corners[(np.diff(corners) > 0).all(axis=1)], axis=0)]
        cells *= min(0.9, np.sqrt(most / max(len(result), 1)))
    return result


def _cylinder_profile(radius: float, length: float) -> Floats:
    low, high = -length / 2, length / 2
    return np.array([[0.0, low], [radius, low], [radius, high], [0.0, high]])


def _revolved(profile: Floats, sides: int) -> Floats:
    """Return the surface of revolution about z of a profile of (radius, z) points."""
    angles = (np.arange(sides + 1) + 0.5) * (2 * np.pi / sides)
    radii, heights = profile.T[:, :, None]
    grid = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles], axis=2)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    # On the axis, one triangle of each quadrilateral is degenerate.
    halves = np.stack([a, b, c], axis=2)[profile[:-1, 0] > 1e-12], np.stack([a, c, d], axis=2)
    return np.concatenate([halves[0], halves[1][profile[1:, 0] > 1e-12]]).reshape(-1, 3, 3)
