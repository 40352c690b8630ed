"""Lays a grid over a workspace whose extent is not known beforehand."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.workspace.flood_fill import Flood, Flooded

_VARYING = 3
#: The points along each axis, by the number of axes: of a map, and of the search for its extent.
_POINTS = (1, 201, 61, 21, 9, 7, 5, 3)
_SEARCH_POINTS = (1, 21, 13, 7, 5, 5, 3, 3)
_MOST_POINTS = 2_000_000
_MOST_SEARCHES = 12
# In units, from home: where the search begins, and where it ends for a length.
_FIRST_REACH = 1.5
_FARTHEST = 200.0


class Grid(NamedTuple):
    axes: dict[str, Floats]
    x: Floats
    flooded: Flooded


class Grids:
    """An angle is searched for half a turn to each side of home, at most."""

    def __init__(
        self,
        flood: Flood,
        names: Sequence[str],
        ranges: Mapping[str, ArrayLike | None],
        units: Floats,
        is_length: NDArray[np.bool_],
    ) -> None:
        self._flood, self._names = flood, names
        for name in ranges:
            if name not in names:
                raise DescriptionError(unknown_name("coordinate", name, names))
        sides = np.array([-1.0, 1.0])
        #: (coordinates, 2), as are the farthest bounds.
        self._first = flood.home[:, None] + _FIRST_REACH * np.outer(units, sides)
        reach = np.where(is_length, _FARTHEST * units, np.pi)
        self._farthest = flood.home[:, None] + np.outer(reach, sides)
        self._open = np.zeros(len(names), dtype=bool)
        for index, name in enumerate(names):
            given = ranges.get(name, None if index < _VARYING else flood.home[index])
            if given is None:
                self._open[index] = True
            else:
                self._first[index] = _bounds(name, given)
        self._varying = [index for index, (low, high) in enumerate(self._first) if low < high]

    def mapped(self, points: int | None) -> Grid:
        count = min(len(self._varying), len(_POINTS) - 1)
        points = int(points or _POINTS[count])
        if points ** len(self._varying) > _MOST_POINTS:
            raise ValueError(
                f"{points} points along each of {len(self._varying)} coordinates are over "
                f"{_MOST_POINTS:,} in all; take fewer, or hold some coordinates still"
            )
        bounds = self._search(_SEARCH_POINTS[count]) if self._open.any() else self._first
        for _ in range(_MOST_SEARCHES):
            # The search may have missed a thin horn.
            grid = self._flooded(bounds, points)
            if not (touched := self._touched(bounds, grid)).any():
                break
            bounds = self._widened(bounds, touched, 0.2)
        return grid

    def _search(self, points: int) -> Floats:
        """Bounds that lie a step of a coarse grid beyond all that is reached on it."""
        bounds = self._first
        for attempt in range(_MOST_SEARCHES):
            grid = self._flooded(bounds, points)
            if not len(grid.flooded.cells):
                if attempt > 1:
                    return bounds if attempt > 2 else self._first
                bounds = self._widened(bounds, self._open[:, None], 0.5)
            elif (touched := self._touched(bounds, grid)).any():
                bounds = self._widened(bounds, touched, 0.5)
            else:
                widths = np.diff(bounds)
                tight = self._extent(grid) + widths / (points - 1) * [-1.0, 1.0]
                bounds = np.where(
                    self._open[:, None], np.clip(tight, *np.hsplit(bounds, 2)), bounds
                )
                if (np.diff(bounds) >= 0.6 * widths).all():
                    break
        return bounds

    def _flooded(self, bounds: Floats, points: int) -> Grid:
        values = [np.linspace(low, high, points if low < high else 1) for low, high in bounds]
        x = np.stack(np.meshgrid(*values, indexing="ij"), axis=-1)
        x = x.reshape(*[points] * len(self._varying), len(bounds))
        axes = {self._names[index]: values[index] for index in self._varying}
        return Grid(axes, x, self._flood.over(x))

    def _extent(self, grid: Grid) -> Floats:
        reached = grid.x.reshape(-1, len(self._names))[grid.flooded.cells]
        return np.column_stack([reached.min(0, initial=np.inf), reached.max(0, initial=-np.inf)])

    def _touched(self, bounds: Floats, grid: Grid) -> NDArray[np.bool_]:
        """The bounds that may move, and that the robot gets to."""
        may_move = self._open[:, None] & (bounds != self._farthest)
        return np.asarray(may_move & (self._extent(grid) == bounds))

    def _widened(self, bounds: Floats, sides: NDArray[np.bool_], share: float) -> Floats:
        wider = np.clip(bounds + share * np.diff(bounds) * [-1, 1], *np.hsplit(self._farthest, 2))
        return np.where(sides, wider, bounds)


def _bounds(name: str, given: ArrayLike) -> Floats:
    bounds = checked(f"the range of '{name}'", given, (2,) if np.ndim(given) else ())
    if bounds.ndim and bounds[0] >= bounds[1]:
        raise ValueError(f"the range of '{name}' is {bounds.tolist()}; it must go upwards")
    return bounds
