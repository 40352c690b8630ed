"""A path of straight lines, whose corners are rounded by parabolas, sampled for its timing."""

from math import ceil, cos, pi, sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import jit

# The path parameter s is a length in units of the robot's size.
_SPACING, _FEWEST_STEPS, _MOST_STEPS = 0.015, 12, 400
# A shorter line, or a smaller turn, is rounding.
_NEGLIGIBLE = 1e-9


class Polyline(NamedTuple):
    """Samples over s. Where two pieces meet there are two, since the curvature jumps."""

    x: Floats
    #: dx/ds and d²x/ds².
    tangents: Floats
    curvatures: Floats
    #: The step in s to the next sample, which is 0 at the end of a piece.
    steps: Floats
    #: Within a blend, the sine of half the turn; elsewhere 0.
    turns: Floats
    #: The samples that end a piece at a sharp corner.
    stops: Integers
    #: For each blend: the index of its point, and its middle sample.
    blends: list[tuple[int, int]]


class _PathPiece(NamedTuple):
    origin: Floats
    tangent: Floats
    curvature: Floats
    length: float
    turn: float
    #: For a blend, the index of its point; otherwise 0.
    point: int
    ends_in_stop: bool


def blended(points: Floats, radii: list[float], metric: Floats) -> Polyline:
    """Round each inner point within its radius. A radius of 0, or a repeated point, is a stop.

    Distances are the norm of a difference times `metric`.
    """
    pieces = _pieces(points, radii, metric)
    counts = [min(max(ceil(each.length / _SPACING), _FEWEST_STEPS), _MOST_STEPS) for each in pieces]
    total = sum(counts) + len(counts)
    rows, (steps, turns) = np.empty((3, total, points.shape[1])), np.empty((2, total))
    first, stops, blends = 0, [], []
    for piece, count in zip(pieces, counts, strict=True):
        _sample(*piece[:4], first, count, rows, steps)
        turns[first : first + count + 1] = piece.turn
        blends += [(piece.point, first + count // 2)] * bool(piece.point)
        first += count + 1
        stops += [first - 1] * piece.ends_in_stop
    return Polyline(rows[0], rows[1], rows[2], steps, turns, np.array(stops, np.int64), blends)


def _pieces(points: Floats, radii: list[float], metric: Floats) -> list[_PathPiece]:
    def norm(vector: Floats) -> float:
        scaled = vector * metric
        return sqrt(scaled @ scaled)

    kept, radii, zero = [0], [0.0, *radii, 0.0], np.zeros(points.shape[1])
    lengths: list[float] = []
    for index in range(1, len(points)):
        if (length := norm(points[index] - points[kept[-1]])) > _NEGLIGIBLE:
            kept.append(index)
            lengths.append(length)
        else:
            radii[kept[-1]] = 0.0
    if not lengths:
        return [_PathPiece(points[0], zero, zero, 0.0, 0.0, 0, False)]

    tangents = [(points[kept[i + 1]] - points[kept[i]]) / size for i, size in enumerate(lengths)]
    # Two blends share the line between them.
    sharing = [1 + bool(radii[kept[i]] and radii[kept[i + 1]]) for i in range(len(lengths))]
    room = [length / count for length, count in zip(lengths, sharing, strict=True)] + [0.0]
    pieces, before = [], 0.0
    for line, (length, tangent) in enumerate(zip(lengths, tangents, strict=True)):
        target, change = kept[line + 1], tangents[min(line + 1, len(lengths) - 1)] - tangent
        turn, radius = norm(change) / 2, min(radii[target], room[line], room[line + 1])
        radius *= min(turn, radius) > _NEGLIGIBLE
        is_stop = not radius and turn > _NEGLIGIBLE
        if (straight := length - before - radius) > _NEGLIGIBLE:
            origin = points[kept[line]] + before * tangent
            pieces.append(_PathPiece(origin, tangent, zero, straight, 0.0, 0, False))
        if radius:
            origin, curvature = points[target] - radius * tangent, change / (2 * radius)
            pieces.append(_PathPiece(origin, tangent, curvature, 2 * radius, turn, target, False))
        elif is_stop:
            pieces[-1] = pieces[-1]._replace(ends_in_stop=True)
        before = radius
    return pieces


@jit
def _sample(
    origin: Floats,
    tangent: Floats,
    curvature: Floats,
    length: float,
    first: int,
    count: int,
    rows: Floats,
    steps: Floats,
) -> None:
    """Sample densely near the ends, where even a slow move accelerates."""
    s = 0.0
    for index in range(count + 1):
        for column in range(len(origin)):
            slope = tangent[column] + s * curvature[column]
            rows[0, first + index, column] = origin[column] + s * (tangent[column] + slope) / 2
            rows[1, first + index, column] = slope
            rows[2, first + index, column] = curvature[column]
        following = length * (1 - cos(pi * min(index + 1, count) / count)) / 2
        steps[first + index], s = following - s, following
