"""`identify`: reads a recording, fits the parameters, validates them and writes the URDF."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from mb_dynamics.core.errors import DescriptionError, UnreachableError
from mb_dynamics.identification import validation
from mb_dynamics.identification.diagnostics import diagnose
from mb_dynamics.identification.equations import Equations
from mb_dynamics.identification.estimates import Estimate, HeldOut, estimates_of, uncertainty
from mb_dynamics.identification.excitation import typical_motion
from mb_dynamics.identification.fit import Fit, GramMatrices, fit, padded, residual_column
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.links import FittedLink, described_links, payload_link
from mb_dynamics.identification.parametrization import Parametrization, joint_parameters, tied
from mb_dynamics.identification.recording import Log, read_recording
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.rewriting import declared_actuators, rewritten
from mb_dynamics.identification.tied_parameters import tied_link_groups
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.robot import Robot

TOPIC = "/joint_states"

# The fit models a delay to first order. Above this many seconds, the rows are rebuilt with it.
_SMALL_DELAY, _MOST_PASSES = 0.002, 4
# Extra parameters, such as passive joints' friction, are kept only if they cut the mean square
# residual to this fraction, and explain this fraction of the efforts.
_WORTHWHILE_RESIDUAL, _WORTHWHILE_EFFORT = 0.7, 0.002
_DETERMINED = 1 / 3  # the largest σ / σ_prior of a combination that counts as determined


@dataclass(frozen=True, eq=False)
class Identification:
    urdf: str  # the description, with the fitted numbers
    estimates: list[Estimate]
    payload: Payload | None  # with `payload_only`; `urdf` includes it in the task link
    tied: list[list[str]]  # with `tie_limbs`, the groups of links that share their parameters
    held_out: HeldOut
    error_before: float  # the relative RMS error of the description's held-out efforts
    error_after: float  # the same for the fit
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
    regressor = Regressor(robot, friction_velocity, [_carrier(robot)] if payload_only else [])
    solver = MotionSolver(robot, robot.actuators)
    links = [] if payload_only else described_links(regressor)
    equations = Equations(solver, regressor, read_recording(robot, log, topic), cutoff)
    delay = 0.0
    for passes in range(1, _MOST_PASSES + 1):
        data = GramMatrices(equations.gram(delay), equations.counts, equations.noise)
        if payload_only:
            found = _fit_payload(regressor, data)
        else:
            found = _fit_robot(regressor, links, data, tie_limbs)
        if abs(found.delay) < _SMALL_DELAY or passes == _MOST_PASSES:
            break
        delay += found.delay

    held_out = _held_out(equations, found, delay)
    try:
        relative_std = uncertainty(found, typical_motion(solver, regressor).matrix)
    except UnreachableError:  # the limits allow no motion, although one was recorded
        relative_std = nan
    estimates = list(estimates_of(found, payload_only))
    names = [link.name for link in found.model.links]
    inertias = dict(zip(names, found.model.inertias(found.z), strict=True))
    payload = None
    if payload_only:
        payload = Payload(*vars(inertias[names[0]]).values())
        inertias[names[0]] += robot.mechanism.links[names[0]]
    tied_links = [[link.name for link in group] for group in found.model.link_groups if group[1:]]
    expected = found.parameters if payload_only else regressor.described
    warnings = [*validation.position_warnings(equations)]
    warnings += validation.effort_warnings(regressor, data, expected)
    if tied_links and not warnings and _is_better(_fit_robot(regressor, links, data, False), found):
        warnings.append("the limbs or their drives likely differ: they fit clearly better untied")
    if not (warnings or payload_only):
        warnings += diagnose(equations, found, delay)
    warnings += validation.fit_warnings(equations, held_out, relative_std, has_cause=bool(warnings))
    if tie_limbs and not tied_links:
        warnings.append("no limbs are identical, so none were tied")
    return Identification(
        urdf=rewritten(robot, inertias, estimates),
        estimates=estimates,
        payload=payload,
        tied=tied_links,
        held_out=held_out,
        error_before=held_out.error(held_out.described),
        error_after=held_out.error(held_out.fitted),
        determined=int((np.linalg.eigvalsh(found.covariance) < _DETERMINED**2).sum()),
        uncertainty=relative_std,
        delay=float(delay + found.delay),
        cutoff=float(equations.cutoff),
        warnings=warnings,
    )


def _carrier(robot: Robot) -> int:
    """Return the body of the task link."""
    system, task = robot.system, robot.mechanism.task
    if not task or (body := system.sites.of(LinkFrame(task.link)).body) == system.joint_count:
        raise DescriptionError("a payload needs a task link that moves; add a <task>")
    return body


def _fit_robot(
    regressor: Regressor, links: list[FittedLink], data: GramMatrices, tie_limbs: bool
) -> Fit:
    robot, system = regressor.robot, regressor.robot.system
    groups = tied_link_groups(links, system) if tie_limbs else [[link] for link in links]
    motors = declared_actuators(robot)

    def fitted(all_losses: bool) -> Fit:
        values = joint_parameters(regressor, data.sizes(), motors, all_losses)
        return fit(Parametrization(regressor, groups, tied(values, groups)), data)

    plain, full = fitted(False), fitted(True)
    return full if _is_better(full, plain) else plain


def _is_better(larger: Fit, plain: Fit) -> bool:
    after, before = (np.mean(each.residual / each.data.efforts) for each in (larger, plain))
    return bool(after < min(_WORTHWHILE_RESIDUAL * before, before - _WORTHWHILE_EFFORT**2))


def _fit_payload(regressor: Regressor, data: GramMatrices) -> Fit:
    """Fit a payload, starting from the point mass that fits best."""
    robot = regressor.robot
    name = robot.mechanism.task.link if robot.mechanism.task else ""

    def with_mass(mass: float) -> Parametrization:
        link = payload_link(regressor, name, mass)
        return Parametrization(regressor, [[link]], [], additional=True)

    unit = with_mass(1.0)
    effect = padded(unit.parameters(np.zeros(unit.count)) - regressor.described)
    weighted = np.tensordot(1 / data.efforts, data.gram, 1) @ effect
    curvature = max(float(weighted @ effect), 1e-300)
    mass = -weighted @ residual_column(regressor.described, 0.0) / curvature
    least = 1e-4 * robot.system.tree.mass[:-1].sum() or 1e-6
    return fit(with_mass(float(max(mass, least))), data)


def _held_out(equations: Equations, found: Fit, delay: float) -> HeldOut:
    recorded = -residual_column(0 * found.parameters, found.delay)
    columns = [recorded, padded(equations.regressor.described), padded(found.parameters)]
    efforts = equations.held_out(delay, np.column_stack(columns))
    return HeldOut(equations.times[equations.is_held_out], *np.moveaxis(efforts, 2, 0))
