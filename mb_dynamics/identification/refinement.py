"""Repeats the fit until the equations agree with it: on the efforts' delay and on the loads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mb_dynamics.identification.equations import Equations
from mb_dynamics.identification.fit import Fit, GramMatrices, fit, padded, residual_column
from mb_dynamics.identification.links import FittedLink, payload_link
from mb_dynamics.identification.parametrization import Parametrization
from mb_dynamics.identification.selection import best_fit

_MOST_PASSES = 5
_PROGRESS = 0.95  # a pass that leaves more of the mean square residual is the last
_SMALL_DELAY = 0.002  # seconds; the fit models a delay to first order
_SMALL_ERROR = 0.001  # in the load friction, relative to the efforts


def refined(
    equations: Equations, link_groups: Sequence[Sequence[FittedLink]]
) -> tuple[Equations, Fit]:
    """Return the last equations and their fit. Without links, only the payload is fitted."""
    regressor, last_error = equations.regressor, np.inf
    for passes in range(1, _MOST_PASSES + 1):
        data = GramMatrices.of(equations, ~equations.windows.is_held_out)
        groups = [*link_groups]
        if (body := regressor.carrier) is not None:
            groups.append([payload_link(regressor, body, _first_mass(equations, data, body))])
        if link_groups:
            found = best_fit(regressor, groups, data)
        else:
            found = fit(Parametrization(regressor, groups, []), data)
        is_stuck = passes == _MOST_PASSES or found.error > _PROGRESS * last_error
        if is_stuck or _agree(equations, found, is_first=passes == 1):
            break
        delay, last_error = equations.delay + found.delay, found.error
        equations = replace(equations, parameters=found.parameters, delay=delay)
    return equations, found


def with_held_out_rows(equations: Equations, found: Fit) -> Fit:
    """Fit the same parameters to all rows. Those held out may have poses that no others do."""
    known, more = found.data, GramMatrices.of(equations, equations.windows.is_held_out)
    data = known._replace(gram=known.gram + more.gram, counts=known.counts + more.counts)
    return fit(found.model, data, found)


def _agree(equations: Equations, found: Fit, is_first: bool) -> bool:
    regressor, data = equations.regressor, found.data
    change = padded(regressor.without_friction(found.parameters - equations.parameters))
    load_error = np.sqrt(data.mean_squares(change) / data.efforts).max()
    # Load friction that the description's loads have hidden is still in the residual.
    hidden = is_first * np.sqrt(np.maximum(found.residual - data.noise, 0.0) / data.efforts).max()
    share = found.parameters[regressor.joint_column("load_friction", 0) : -1].max()
    return bool(abs(found.delay) < _SMALL_DELAY and load_error * (share + hidden) < _SMALL_ERROR)


def _first_mass(equations: Equations, data: GramMatrices, body: int) -> float:
    """Return the mass that the equations' payload has, or else the point mass that fits best."""
    regressor = equations.regressor
    if mass := equations.parameters[regressor.payload_columns[0]]:
        return float(mass)
    unit = Parametrization(regressor, [[payload_link(regressor, body, 1.0)]], [])
    effect = padded(unit.parameters(np.zeros(unit.count)) - regressor.described)
    weighted = np.tensordot(1 / data.efforts, data.gram, 1) @ effect
    curvature = max(float(weighted @ effect), 1e-300)
    mass = -weighted @ residual_column(regressor.described, 0.0) / curvature
    return float(max(mass, 1e-4 * regressor.robot.system.tree.mass[:-1].sum() or 1e-6))
