"""`identify`: reads a recording, fits the parameters, validates them and writes the URDF."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from math import inf, nan

import numpy as np

from mb_dynamics.core.errors import DescriptionError, UnreachableError
from mb_dynamics.identification.bandwidth import best_cutoff
from mb_dynamics.identification.carried_part import with_carried_part
from mb_dynamics.identification.equations import Equations
from mb_dynamics.identification.estimates import Estimate, HeldOut, estimates_of, uncertainty
from mb_dynamics.identification.excitation import typical_motion
from mb_dynamics.identification.fit import Fit, padded, residual_column
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.links import FittedLink, described_links
from mb_dynamics.identification.motor_shafts import with_motor_shafts
from mb_dynamics.identification.recording import Log, read_recording
from mb_dynamics.identification.refinement import refined, with_held_out_rows
from mb_dynamics.identification.regressor import Regressor, task_body
from mb_dynamics.identification.rewriting import actuator_warnings, rewritten
from mb_dynamics.identification.tied_parameters import tied_link_groups
from mb_dynamics.identification.validation import reason_to_reject, warnings_about
from mb_dynamics.identification.windows import TooLittleMotionError, first_windows
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.robot import Robot

TOPIC = "/joint_states"

_DETERMINED = 1 / 3  # the largest σ / σ_prior of a combination that counts as determined
_CLEAN = 0.03  # a smaller relative residual hides no part that matters
_QUIETER = 0.9  # half the cutoff leaves less of the mean square residual, if that holds noise


@dataclass(frozen=True, eq=False)
class Identification:
    urdf: str  # the description, with the fitted numbers unless the fit is rejected
    rejection: str | None  # why the fit must not be used, if so
    estimates: list[Estimate]
    payload: Payload | None  # with `payload_only`; `urdf` includes it in the task link
    tied: list[list[str]]  # with `tie_limbs`, the groups of links that share their parameters
    held_out: HeldOut
    error_before: float  # the relative RMS error of the description's held-out efforts
    error_after: float  # the same for the fit without them
    determined: int  # the number of parameter combinations that the recording determines
    uncertainty: float  # the relative standard deviation of the efforts of a fast, wide motion
    delay: float  # seconds by which the efforts were recorded later than they acted
    cutoff: float  # of the low-pass filter, in Hz
    warnings: list[str]


def identify(
    robot: Robot,
    log: Log,
    *,
    topic: str = TOPIC,
    tie_limbs: bool = False,
    payload_only: bool = False,
    cutoff: float | None = None,
    friction_velocity: float = 0.0,
) -> Identification:
    """Fit inertias, rotors and friction to a recording of the actuators' positions and efforts.

    `log` is a CSV file, a ROS 2 bag with joint states on `topic`, or the arrays (times, positions,
    efforts). `tie_limbs` keeps identical limbs identical, and `payload_only` fits a body on the
    task link and nothing else. `cutoff` sets the low-pass filter, in Hz; by default it is chosen
    from the recording. `friction_velocity` is as for `Feedforward`.
    """
    checked_friction_velocity(friction_velocity)
    if cutoff is not None and not 0 < cutoff < inf:
        raise ValueError(f"the cutoff is {cutoff:g}; it must be a positive frequency")
    if tie_limbs and payload_only:
        raise ValueError("a fit of only the payload has no limbs to tie")
    if payload_only and task_body(robot) is None:
        raise DescriptionError("a payload needs a task link that moves; add a <task>")
    robot = robot if payload_only else with_motor_shafts(robot)
    regressor = Regressor(robot, friction_velocity, task_body(robot) if payload_only else None)
    solver = MotionSolver(robot, robot.actuators)
    links = [] if payload_only else described_links(regressor)
    groups = tied_link_groups(links, robot.system) if tie_limbs else [[link] for link in links]
    windows = first_windows(
        robot, read_recording(robot, log, topic), solver.coordinates.scale, cutoff
    )
    equations = Equations(solver, regressor, windows, regressor.described)
    equations, best = _filtered(equations, cutoff)
    equations, found = refined(equations, groups)
    searches = [(equations, found)] if cutoff else _ever_smoother(equations, found, groups)
    if carrying := next(filter(None, starmap(with_carried_part, searches)), None):
        # The part may have hidden noise that calls for a lower cutoff.
        equations, best = _filtered(carrying, cutoff)
        equations, found = refined(equations, groups)

    held_out = _held_out(equations, found, payload_only)
    before, after = held_out.error(held_out.described), held_out.error(held_out.fitted)
    found = with_held_out_rows(equations, found)
    relative_std = _uncertainty(solver, found, payload_only)
    warnings = warnings_about(equations, found, held_out, relative_std, best)
    tied_links = [[link.name for link in group] for group in groups if group[1:]]
    if tie_limbs and not tied_links:
        warnings.append("no limbs are identical, so none were tied")
    warnings += [] if payload_only else actuator_warnings(robot)
    estimates = list(estimates_of(found))
    inertias = list(zip(found.model.links, found.model.inertias(found.z), strict=True))
    written = {link.name: inertia for link, inertia in inertias if not link.is_payload}
    payload = None
    if payload_only:
        ((link, inertia),) = inertias
        payload = Payload(*vars(inertia).values())
        written[link.name] = inertia + robot.mechanism.links[link.name]
    rejection = reason_to_reject(found, held_out)
    return Identification(
        urdf=rewritten(robot, {}, []) if rejection else rewritten(robot, written, estimates),
        rejection=rejection,
        estimates=estimates,
        payload=payload,
        tied=tied_links,
        held_out=held_out,
        error_before=before,
        error_after=after,
        determined=int((np.linalg.eigvalsh(found.covariance) < _DETERMINED**2).sum()),
        uncertainty=relative_std,
        delay=float(equations.delay + found.delay),
        cutoff=float(equations.windows.cutoff),
        warnings=warnings,
    )


def _filtered(equations: Equations, given: float | None) -> tuple[Equations, float]:
    """Return the equations at the best cutoff unless one is `given`, and that best cutoff."""
    windows, best = equations.windows, best_cutoff(equations)
    if given or best == windows.cutoff:
        return equations, best
    return replace(equations, windows=windows.of(windows.recording, best)), best


def _ever_smoother(
    equations: Equations, found: Fit, groups: Sequence[Sequence[FittedLink]]
) -> Iterator[tuple[Equations, Fit]]:
    """Yield the fit, then two at lower cutoffs: a part and noise can each hide the other."""
    yield equations, found
    for _ in range(2):
        if found.error < _CLEAN**2:
            return
        try:
            windows = equations.windows.of(
                equations.windows.recording, equations.windows.cutoff / 2
            )
        except TooLittleMotionError:
            return
        last_error = found.error
        equations, found = refined(replace(equations, windows=windows), groups)
        # With no noise to remove, a lower cutoff only makes a slow drift look like handovers.
        if found.error > _QUIETER * last_error:
            return
        yield equations, found


def _uncertainty(solver: MotionSolver, found: Fit, payload_only: bool) -> float:
    regressor = found.model.regressor
    try:
        matrix = typical_motion(solver, regressor).matrix
    except UnreachableError:  # the limits allow no motion, although one was recorded
        return nan
    matrix[..., regressor.payload_columns] *= payload_only
    return uncertainty(found, matrix)


def _held_out(equations: Equations, found: Fit, payload_only: bool) -> HeldOut:
    regressor, windows = equations.regressor, equations.windows
    described = regressor.described.copy()
    # A carried part is not written, so it must not count in favour of the fit.
    if not payload_only:
        described[regressor.payload_columns] = found.parameters[regressor.payload_columns]
    recorded = -residual_column(0 * found.parameters, found.delay)
    columns = np.column_stack([recorded, padded(described), padded(found.parameters)])
    rows = np.flatnonzero(windows.is_held_out)
    efforts = equations.products(rows, columns)
    if described[regressor.joint_column("load_friction", 0) : -1].any():  # for its own loads
        efforts[..., 1] = replace(equations, parameters=described).products(rows, columns)[..., 1]
    efforts[windows.weights[rows] == 0] = nan
    return HeldOut(windows.times[rows], *np.moveaxis(efforts, 2, 0))
