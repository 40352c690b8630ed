"""Finds a part that the robot carried for some of the recording.

The residual is explained by a body that is either there or not in each row. Its inertia and the
rows that have it are estimated in turn, the rows by the Viterbi algorithm. Meanwhile all other
parameters may change too, in the linearized fit.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import GRAVITY, Equations
from mb_dynamics.identification.fit import Fit, residual_column, robust_stds
from mb_dynamics.identification.links import payload_link
from mb_dynamics.identification.regressor import BODY_SIZE, Regressor, body_parameters
from mb_dynamics.identification.smoothing import distance_to
from mb_dynamics.identification.windows import OVERLAP, REACH

_ROUNDS = 10
_HANDOVER_COST = 10.0 * OVERLAP  # in variances of the residual
# A part must remove this fraction of the residual's variance, over the root of the number of
# actuators: the more there are, the less another error can resemble a part.
_EXPLAINED = 0.8
_HARMLESS = 0.01  # relative to the efforts
_ABRUPT = 0.7  # at least this fraction of its efforts must come and go at once
# A lighter stretch that is a smaller fraction of the rows is more likely a contact.
_LEAST_EMPTY = 0.1
_BLUR = (0.2, 0.6, 0.2)  # how the filter spreads a step between two rows


class _CarriedPart(NamedTuple):
    mass: float
    is_there: NDArray[np.bool_]  # in each row
    gain: float  # by how much it cuts the squares of the errors


def with_carried_part(equations: Equations, found: Fit) -> Equations | None:
    """Return the equations with a payload for the times when it was carried, if one was.

    It is looked for on the task link, or without one, on each body.
    """
    regressor, windows = equations.regressor, equations.windows
    bodies = regressor.bodies if regressor.task_body is None else [regressor.task_body]
    slopes = np.pad(found.model.jacobian(found.z) * robust_stds(found.z), ((0, -GRAVITY), (0, 0)))
    variance = found.residual + found.data.noise + 1e-8 * found.data.efforts
    squares, axes = np.linalg.eigh(
        slopes.T @ np.tensordot(1 / variance, found.data.gram, 1) @ slopes
    )
    unit = np.eye(len(slopes))
    columns = [
        -residual_column(found.parameters, found.delay)[:, None],
        *(unit[:, regressor.body_columns(body)] for body in bodies),
        slopes @ axes[:, squares > 0.1],
    ]
    weights = np.sqrt(windows.weights / variance)[..., None]
    values = equations.products(np.arange(len(weights)), np.hstack(columns)) * weights
    first = 1 + BODY_SIZE * len(bodies)
    search = _PartSearch(values[..., 0], values[..., first:])

    parts, harmless = [], _HARMLESS**2 * found.data.efforts / variance
    for body, own in zip(bodies, np.split(values[..., 1:first], len(bodies), axis=2), strict=True):
        point = payload_link(regressor, body, 1.0).described
        unit_mass = own @ body_parameters(point.mass, point.center, point.rotational)
        if part := search.part(unit_mass, own, harmless):
            parts.append((body, part))
    return (
        _carrying(equations, found, *max(parts, key=lambda each: each[1].gain)) if parts else None
    )


def _carrying(equations: Equations, found: Fit, body: int, part: _CarriedPart) -> Equations:
    empty, windows = equations.regressor, equations.windows
    regressor = Regressor(empty.robot, empty.friction_velocity, body)
    point = payload_link(regressor, body, part.mass).described
    payload = body_parameters(point.mass, point.center, point.rotational)
    parameters = np.delete(found.parameters, empty.payload_columns)
    parameters = np.insert(parameters, regressor.payload_columns[0], payload)
    times = np.concatenate([[-np.inf], (windows.times[1:] + windows.times[:-1]) / 2])
    handovers = times[np.diff(part.is_there, prepend=False)]
    windows, delay = windows.avoiding(handovers), equations.delay + found.delay
    return Equations(equations.solver, regressor, windows, parameters, delay, handovers)


class _PartSearch:
    """`errors` are (rows, actuators) in units of their σ, and `slopes` their derivatives by z."""

    def __init__(self, errors: Floats, slopes: Floats) -> None:
        flat = slopes.reshape(errors.size, -1)
        squares, axes = np.linalg.eigh(flat.T @ flat)
        self._basis = flat @ (axes / np.sqrt(1 + squares))
        self._errors = self._left(errors[..., None])[..., 0]

    def part(self, unit_mass: Floats, columns: Floats, harmless: Floats) -> _CarriedPart | None:
        """Take the efforts of a unit point mass, and its body's columns of Y, in the same units.

        A part whose mean square efforts stay below `harmless` does not count.
        """
        along, sizes = np.sum(self._errors * unit_mass, axis=1), np.sum(unit_mass**2, axis=1)
        effect = 2 * np.sqrt(along @ along / max(sizes @ sizes, 1e-300)) * unit_mass
        # The fit has taken about half of the mass into the links.
        errors, without = self._errors, self._errors + effect / 2
        for round_ in range(_ROUNDS):
            # The part inflates the first residuals, so a handover's cost is raised gradually.
            cost = _HANDOVER_COST * min(1.0, 2 * (round_ + 1) / _ROUNDS) * np.mean(errors**2)
            is_there = _likeliest_states(np.sum(effect * (2 * without - effect), axis=1), cost)
            if is_there.all() or not is_there.any():
                return None
            shares = np.convolve(np.pad(is_there, 1, "edge"), _BLUR, "valid")[:, None]
            # First only the mass is free, which cannot mimic much else.
            free = columns if round_ > 1 else unit_mass[..., None]
            amounts, errors = self._refit(free * shares[..., None])
            effect = free @ amounts
            without = errors + effect * shares
        before = np.sum(self._errors**2)
        gain, mass = before - np.sum(errors**2), np.sum(effect * unit_mass) / sizes.sum()
        is_clear = gain > _EXPLAINED * before / np.sqrt(errors.shape[1]) and _is_abrupt(
            is_there, effect, errors
        )
        is_clear = is_clear and np.mean(~is_there) > _LEAST_EMPTY
        if is_clear and mass > 0 and (np.mean(effect[is_there] ** 2, axis=0) > harmless).any():
            return _CarriedPart(float(mass), is_there, float(gain))
        return None

    def _left(self, columns: Floats) -> Floats:
        """Return what the fitted parameters cannot explain of these columns."""
        flat = columns.reshape(len(self._basis), -1)
        return np.asarray(flat - self._basis @ (self._basis.T @ flat)).reshape(columns.shape)

    def _refit(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients of these further columns, and the errors that remain."""
        left = self._left(columns)
        flat = left.reshape(self._errors.size, -1)
        found = np.asarray(np.linalg.lstsq(flat, self._errors.ravel(), rcond=1e-3)[0], np.float64)
        return found, self._errors - left @ found


def _is_abrupt(is_there: NDArray[np.bool_], effect: Floats, errors: Floats) -> bool:
    """Tell handovers from an error that comes and goes smoothly, by the rows just beside them."""
    rows, changes = np.arange(len(errors), dtype=np.float64), np.flatnonzero(np.diff(is_there))
    distances = distance_to(rows[changes] + 0.5, rows)
    is_beside = (distances > 1) & (distances < REACH)
    along, sizes = np.sum(errors * effect, axis=1), np.sum(effect**2, axis=1)
    carrying, empty = (
        along[side].sum() / max(sizes[side].sum(), 1e-300)
        for side in (is_beside & is_there, is_beside & ~is_there)
    )
    lengths = np.diff([-1, *changes, len(rows) - 1])
    shorter = min(np.median(lengths[::2]), np.median(lengths[1::2]))  # with the part, or without
    return bool(1 + carrying - empty > _ABRUPT and shorter >= 2 * REACH)


def _likeliest_states(savings: Floats, cost: float) -> NDArray[np.bool_]:
    """Mark the rows whose `savings` have the largest sum, less a `cost` for each change."""
    leads = list(accumulate(savings.tolist(), lambda lead, x: min(max(lead, -cost), cost) + x))
    states = [leads[-1] > 0]
    for lead in reversed(leads[:-1]):
        states.append(lead > 0 if abs(lead) > cost else states[-1])
    return np.array(states[::-1])
