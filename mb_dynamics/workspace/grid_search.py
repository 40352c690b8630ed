"""Sizes the grid to fit the workspace, and measures the workspace."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionError, listing, unknown_name
from mb_dynamics.workspace.flood_fill import FloodFill, ReachedCells
from mb_dynamics.workspace.sampling import Sampler

_DEFAULT_AXES = 3
#: Points per axis, indexed by the number of axes: for the map, and for the search of its extent.
_POINTS, _SEARCH_POINTS = (1, 201, 61, 21, 9, 7, 5, 3), (1, 21, 13, 7, 5, 5, 3, 3)
_MAX_POINTS, _MAX_SEARCHES = 2_000_000, 12
# Distances from home, in `units`: the first bounds tried, and the farthest bound for a length.
_FIRST_BOUND, _FARTHEST = 1.5, 200.0


class Grid(NamedTuple):
    axes: dict[str, Floats]
    x: Floats
    reached: ReachedCells


class Measurement(NamedTuple):
    volume: float
    #: Reachable points, spread over all of the workspace.
    x: Floats


class GridSearch:
    """Widens the bounds that `ranges` leaves open to fit the workspace; angles by at most ±π."""

    def __init__(
        self,
        flood: FloodFill,
        names: Sequence[str],
        ranges: Mapping[str, ArrayLike | None],
        units: Floats,
        is_length: NDArray[np.bool_],
    ) -> None:
        self._flood, self._names, self._units = flood, names, units
        for name in ranges:
            if name not in names:
                raise DescriptionError(unknown_name("coordinate", name, names))
        sides = np.array([-1.0, 1.0])
        #: The initial bounds, (coordinates, 2). `_farthest` has the same shape.
        self._first = flood.home[:, None] + _FIRST_BOUND * np.outer(units, sides)
        reach = np.where(is_length, _FARTHEST * units, np.pi)
        self._farthest = flood.home[:, None] + np.outer(reach, sides)
        self._open = np.zeros(len(names), dtype=bool)
        for index, name in enumerate(names):
            given = ranges.get(name, None if index < _DEFAULT_AXES else flood.home[index])
            if given is None:
                self._open[index] = True
            else:
                self._first[index] = _bounds(name, given)
        self._varying = [index for index, (low, high) in enumerate(self._first) if low < high]

    def mapped(self, points: int | None) -> Grid:
        count = min(len(self._varying), len(_POINTS) - 1)
        points = int(points or _POINTS[count])
        if points ** len(self._varying) > _MAX_POINTS:
            raise ValueError(
                f"{points} points along each of {len(self._varying)} coordinates are over "
                f"{_MAX_POINTS:,} in all; take fewer, or fix some coordinates"
            )
        bounds = self._search(_SEARCH_POINTS[count]) if self._open.any() else self._first
        for _ in range(_MAX_SEARCHES):
            # The coarse search may have missed a thin part of the workspace.
            grid = self._fill(bounds, points)
            if not (touched := self._touched(bounds, grid)).any():
                break
            bounds = self._widened(bounds, touched, 0.2)
        return grid

    def measured(self, grid: Grid) -> Measurement:
        """Explore the workspace itself. The grid only suggests its extent."""
        x = grid.x.reshape(-1, len(self._names))
        mapped, half_step = x[grid.reached.cells], (x[-1] - x[0]) / (2 * len(grid.x))
        likely = np.r_[mapped - half_step, mapped + half_step]
        flood, bounds = self._flood, np.where(self._open[:, None], self._farthest, self._first)
        start = flood.home[None], flood.start
        if (is_off := flood.home != flood.home.clip(*bounds.T)).any():
            # The way from home may be curved, so explore with those coordinates free too.
            hull = np.sort(np.c_[bounds, self._farthest])[:, [0, -1]]
            outer = Sampler(flood, np.where(is_off[:, None], hull, bounds), self._units, *start)
            outer.explore(likely)
            start = outer.approach(bounds)
        sampler = Sampler(flood, bounds, self._units, *start)
        volume = sampler.explore(likely)
        is_far = np.abs(sampler.x - flood.home) > 0.95 * _FARTHEST * self._units
        if endless := list(compress(self._names, is_far.any(axis=0) & self._open)):
            raise DescriptionError(
                f"the workspace has no end in sight along {listing(endless)}; give the sliders "
                "limits, or give `ranges`"
            )
        return Measurement(volume, sampler.x)

    def _search(self, points: int) -> Floats:
        """Return bounds that lie one step of a coarse grid beyond all of its reachable points."""
        bounds = self._first
        for attempt in range(_MAX_SEARCHES):
            grid = self._fill(bounds, points)
            if not len(grid.reached.cells):
                if attempt > 1:
                    return bounds if attempt > 2 else self._first
                bounds = self._widened(bounds, self._open[:, None], 0.5)
            elif (touched := self._touched(bounds, grid)).any():
                bounds = self._widened(bounds, touched, 0.5)
            else:
                widths = np.diff(bounds)
                tight = self._extent(grid) + widths / (points - 1) * [-1.0, 1.0]
                tight = np.clip(tight, *np.hsplit(bounds, 2))
                bounds = np.where(self._open[:, None], tight, bounds)
                if (np.diff(bounds) >= 0.6 * widths).all():
                    break
        return bounds

    def _fill(self, bounds: Floats, points: int) -> Grid:
        values = [np.linspace(low, high, points if low < high else 1) for low, high in bounds]
        x = np.stack(np.meshgrid(*values, indexing="ij"), axis=-1)
        x = x.reshape(*[points] * len(self._varying), len(bounds))
        axes = {self._names[index]: values[index] for index in self._varying}
        return Grid(axes, x, self._flood.over(x))

    def _extent(self, grid: Grid) -> Floats:
        reached = grid.x.reshape(-1, len(self._names))[grid.reached.cells]
        return np.column_stack([reached.min(0, initial=np.inf), reached.max(0, initial=-np.inf)])

    def _touched(self, bounds: Floats, grid: Grid) -> NDArray[np.bool_]:
        """Return which of the movable bounds the robot reaches."""
        may_move = self._open[:, None] & (bounds != self._farthest)
        return np.asarray(may_move & (self._extent(grid) == bounds))

    def _widened(self, bounds: Floats, sides: NDArray[np.bool_], fraction: float) -> Floats:
        wider = np.clip(
            bounds + fraction * np.diff(bounds) * [-1, 1], *np.hsplit(self._farthest, 2)
        )
        return np.where(sides, wider, bounds)


def _bounds(name: str, given: ArrayLike) -> Floats:
    bounds = checked(f"the range of '{name}'", given, (2,) if np.ndim(given) else ())
    if bounds.ndim and bounds[0] >= bounds[1]:
        raise ValueError(f"the range of '{name}' is {bounds.tolist()}; it must be increasing")
    return bounds
