"""Explores a workspace, however thin, and finds its volume by quasi-Monte Carlo integration.

A sample counts if one step of the flood fill leads to it from the nearest point reached so far. The
box that is sampled follows those points: it is turned, shrunk and widened to fit them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.workspace.flood_fill import FloodFill, Frontier

#: The volume's relative standard error. The promised 5 % is over three times as much.
_STANDARD_ERROR = 0.015
_BATCH, _MAX_SAMPLES = 2048, 4_000_000
#: A box's margin, relative to the reached points' extent: as fitted, at least, and as widened.
_MARGIN, _LEAST_MARGIN, _WIDE_MARGIN = 0.08, 0.02, 0.5
_MOST_SHRINKING = 8.0
#: A step may be this many times the spacing of one batch, or else this fraction of the box.
_SPACINGS, _STEP = 1.5, 0.05


class _SampledBox(NamedTuple):
    """A box in the dimensionless varying coordinates."""

    axes: Floats  # orthonormal columns
    low: Floats
    high: Floats

    @property
    def volume(self) -> float:
        return float(np.prod(self.high - self.low))

    def fractions(self, points: Floats) -> Floats:
        return np.asarray((points @ self.axes - self.low) / (self.high - self.low))

    def at(self, fractions: Floats) -> Floats:
        return np.asarray((self.low + fractions * (self.high - self.low)) @ self.axes.T)


class Sampler:
    """Explores the part of `bounds`, (coordinates, 2), that is connected to the points `x`."""

    def __init__(
        self, flood: FloodFill, bounds: Floats, units: Floats, x: Floats, frontier: Frontier
    ) -> None:
        self._flood, self._bounds, self._varying = flood, bounds, bounds[:, 0] < bounds[:, 1]
        self._units, self._count = units[self._varying], int(self._varying.sum())
        self._low, self._high = self._scaled(bounds.T)
        #: The points reached so far.
        self.x, self._frontier = x, frontier
        self._samples_left = _MAX_SAMPLES

    def explore(self, likely: Floats) -> float:
        """Return the volume. The points `likely` only suggest where to look first."""
        if not (len(self.x) and self._count):
            return float(len(self.x) > 0)
        points = self._scaled(np.r_[self.x, likely])
        box = self._around(points, np.eye(self._count), np.ptp(points, axis=0) == 0)
        while isinstance(result := self._integrate(box), _SampledBox):
            box = result
        return result * float(np.prod(self._units))

    def approach(self, bounds: Floats) -> tuple[Floats, Frontier]:
        """Step into `bounds` from the reached points nearest to them. Return those that arrive."""
        distances = np.linalg.norm(self._scaled(self.x.clip(*bounds.T) - self.x), axis=1)
        ranks = (np.linspace(0, 1, _BATCH) ** 3 * len(self.x) / 10).astype(int)
        starts = np.argsort(distances, kind="stable")[ranks]
        # Scatter the steps, since the shortest may leave a thin workspace.
        scatter = distances[starts, None] * (2 * _even_points(0, _BATCH, self._count) - 1)
        x = self._unscaled(self._scaled(self.x[starts]) + scatter).clip(*bounds.T)
        frontier, arrived = self._flood.step(self._frontier.select(starts), x)
        return x[arrived], frontier

    def _integrate(self, box: _SampledBox) -> float | _SampledBox:
        """Return the dimensionless volume, or a box that suits the workspace better."""
        samples, wanted = np.zeros((0, self._count)), _BATCH
        is_hit, tried = np.zeros(0, dtype=bool), np.zeros(0)
        while wanted - len(samples) <= self._samples_left:
            new = _even_points(len(samples), wanted, self._count)
            self._samples_left -= len(new)
            is_within = ((self._low <= box.at(new)) & (box.at(new) <= self._high)).all(axis=1)
            samples, tried = np.r_[samples, new], np.r_[tried, np.where(is_within, np.inf, 0.0)]
            is_hit = np.r_[is_hit, np.zeros(len(new), dtype=bool)]
            self._spread(box, samples, is_hit, tried)
            if better := self._better_box(box):
                return better
            error = _relative_error(samples[tried < np.inf], is_hit[tried < np.inf])
            if error <= _STANDARD_ERROR:
                return box.volume * float(is_hit.mean())
            wanted = int(wanted * min(1.05 * (error / _STANDARD_ERROR) ** 1.5, 4))
        raise DescriptionError(
            "the workspace is too thin to find its volume to 5 %; measure it in parts with "
            "narrower `ranges`, or in other `coordinates`"
        )

    def _spread(
        self, box: _SampledBox, samples: Floats, is_hit: NDArray[np.bool_], tried: Floats
    ) -> None:
        """Update which samples are reached, and the length of the shortest step tried to each."""
        from scipy.spatial import KDTree  # slow to import

        adjacent, longest = _SPACINGS * np.array([len(samples), _BATCH]) ** (-1 / self._count)
        longest, first = max(longest, _STEP), 0
        while first < len(self.x):
            rows, tree = (
                np.flatnonzero(~is_hit),
                KDTree(box.fractions(self._scaled(self.x[first:]))),
            )
            distances, nearest = tree.query(samples[rows], distance_upper_bound=longest)
            # After a failure, try again from any adjacent point, or from a much nearer one.
            is_due = (distances < np.maximum(tried[rows] / 2, adjacent)) & (tried[rows] > 0)
            rows, starts, first = rows[is_due], first + nearest[is_due], len(self.x)
            tried[rows] = np.minimum(tried[rows], distances[is_due])
            is_hit[rows[self._step(starts, self._unscaled(box.at(samples[rows])))]] = True

    def _step(self, starts: Integers, x: Floats) -> Integers:
        """Step from the reached points `starts` to `x`. Keep and return the rows that arrive."""
        frontiers, arrivals = [self._frontier], [starts[:0]]
        for first in range(0, len(x), _BATCH):
            rows = slice(first, first + _BATCH)
            frontier, arrived = self._flood.step(self._frontier.select(starts[rows]), x[rows])
            frontiers.append(frontier)
            arrivals.append(first + arrived)
        arrived = np.concatenate(arrivals)
        self.x, self._frontier = np.r_[self.x, x[arrived]], Frontier.joined(frontiers)
        return arrived

    def _better_box(self, box: _SampledBox) -> _SampledBox | None:
        """Return a wider box if the workspace may go on outside, or else a much smaller one."""
        points = self._scaled(self.x)
        least, wide = (self._around(points, box.axes, 0, m) for m in (_LEAST_MARGIN, _WIDE_MARGIN))
        below, above = least.low < box.low, least.high > box.high
        if (below | above).any():
            ends = np.where(below, wide.low, box.low), np.where(above, wide.high, box.high)
            return _SampledBox(box.axes, *ends)
        principal = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))[1]
        widths = (box.high - box.low) / _MOST_SHRINKING
        frames = box.axes, np.eye(self._count), principal
        boxes = (self._around(points, axes, np.abs(axes.T @ box.axes) @ widths) for axes in frames)
        smallest = min(boxes, key=lambda each: each.volume)
        return smallest if smallest.volume < box.volume / 2 else None

    def _around(
        self, points: Floats, axes: Floats, least_widths: Floats | float, margin: float = _MARGIN
    ) -> _SampledBox:
        """Return the box around `points`, cut where it would leave the bounds."""
        low, high = (points @ axes).min(axis=0), (points @ axes).max(axis=0)
        margins = np.maximum(margin * (high - low), (least_widths - (high - low)) / 2)
        ends = np.sort([self._low[:, None] * axes, self._high[:, None] * axes], axis=0).sum(axis=1)
        return _SampledBox(
            axes, np.maximum(low - margins, ends[0]), np.minimum(high + margins, ends[1])
        )

    def _scaled(self, x: Floats) -> Floats:
        return np.asarray(x[:, self._varying] / self._units)

    def _unscaled(self, points: Floats) -> Floats:
        x = np.tile(self._bounds[:, 0], (len(points), 1))
        x[:, self._varying] = points * self._units
        return x


def _relative_error(samples: Floats, is_hit: NDArray[np.bool_]) -> float:
    """Estimate the standard error of the number of hits, relative to that number.

    Even samples leave only those at the boundary to chance, so the variance is about the number of
    hits whose nearest neighbour is a miss. Some are added, lest a few hits look exact.
    """
    from scipy.spatial import KDTree

    if is_hit.sum() < 2:
        return np.inf
    neighbours = KDTree(samples).query(samples[is_hit], k=2)[1][:, 1]
    return float(np.sqrt((~is_hit[neighbours]).sum() + 10) / is_hit.sum())


def _even_points(first: int, end: int, dimensions: int) -> Floats:
    """Return these terms of a Kronecker sequence in the unit cube.

    Its increments are the powers of 1 / φ, where φ^(dimensions + 1) = φ + 1.
    """
    root = np.roots([1, *[0] * (dimensions - 1), -1, -1]).real.max()
    increments = root ** -np.arange(1.0, dimensions + 1)
    return np.asarray((0.5 + np.outer(np.arange(first, end), increments)) % 1)
