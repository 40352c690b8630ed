"""`identify`: from a recording to a fitted description, and what to make of it."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from mb_dynamics.core.errors import DescriptionError, UnreachableError
from mb_dynamics.identification import explanation, validation
from mb_dynamics.identification.diagnostics import suspicions
from mb_dynamics.identification.equations import WEIGHT, Equations
from mb_dynamics.identification.excitation import typical_motion
from mb_dynamics.identification.explanation import Estimate, HeldOut
from mb_dynamics.identification.fit import Evidence, Fit, fit, misfit_column
from mb_dynamics.identification.linkage import Linkage
from mb_dynamics.identification.links import FittedLink, described_links, payload_link
from mb_dynamics.identification.recording import Log, read_recording
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.rewriting import declared_actuators, rewritten
from mb_dynamics.identification.tied_parameters import twins_among
from mb_dynamics.identification.unknowns import Unknowns, joint_values, tied
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.robot import Robot

TOPIC = "/joint_states"

# A fit allows for a delay to first order. Beyond this, in seconds, the rows are made anew.
_SMALL_DELAY, _MOST_PASSES = 0.002, 4
# Further unknowns, such as the friction of passive joints, are worth having only if they leave
# this share of the misfit's power, and explain this share of the efforts.
_WORTHWHILE_MISFIT, _WORTHWHILE_EFFORT = 0.7, 0.002


@dataclass(frozen=True, eq=False)
class Identification:
    #: The description, with the fitted numbers.
    urdf: str
    estimates: list[Estimate]
    #: With `payload_only`; it is also part of the task link in `urdf`.
    payload: Payload | None
    #: With `tie_limbs`: the names of the links that were fitted as one.
    tied: list[list[str]]
    held_out: HeldOut
    #: The RMS error of the held-out efforts, as a share of them.
    error_before: float
    error_after: float
    #: How many combinations of the unknowns the recording determines.
    determined: int
    #: The standard deviation of the efforts of a brisk motion across the workspace, as a share.
    uncertainty: float
    #: Seconds by which the efforts were recorded later than they acted.
    delay: float
    #: Of the filter, in hertz.
    cutoff: float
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
    task link and nothing else. `cutoff` is the filter's, in hertz, instead of one that suits the
    recording. `friction_velocity` is as for `Feedforward`.
    """
    checked_friction_velocity(friction_velocity)
    if cutoff is not None and not 0 < cutoff < inf:
        raise ValueError(f"the cutoff is {cutoff:g}; it must be a positive frequency")
    if tie_limbs and payload_only:
        raise ValueError("a fit of only the payload has no limbs to tie")
    regressor = Regressor(robot, friction_velocity, [_carrier(robot)] if payload_only else [])
    linkage, links = (
        Linkage(robot, robot.actuators),
        [] if payload_only else described_links(regressor),
    )
    equations = Equations(linkage, regressor, read_recording(robot, log, topic), cutoff)
    delay = 0.0
    for passes in range(1, _MOST_PASSES + 1):
        evidence = Evidence(equations.products(delay), equations.counts, equations.noise)
        if payload_only:
            found = _fit_payload(regressor, evidence)
        else:
            found = _fit_robot(regressor, links, evidence, tie_limbs)
        if abs(found.delay) < _SMALL_DELAY or passes == _MOST_PASSES:
            break
        delay += found.delay

    held_out = _held_out(equations, found, delay)
    uncertainty = _uncertainty(equations, found)
    estimates = list(explanation.estimates(found, payload_only))
    names = [link.name for link in found.unknowns.links]
    inertias = dict(zip(names, found.unknowns.inertias(found.values), strict=True))
    payload = None
    if payload_only:
        payload = Payload(*vars(inertias[names[0]]).values())
        inertias[names[0]] += robot.mechanism.links[names[0]]
    twins = [[link.name for link in group] for group in found.unknowns.link_groups if group[1:]]
    expected = found.parameters if payload_only else regressor.described
    causes = [
        *validation.doubts_of_positions(equations),
        *validation.doubts_of_efforts(equations, evidence, expected),
    ]
    if (
        twins
        and not causes
        and _is_better(_fit_robot(regressor, links, evidence, False), found, evidence)
    ):
        causes.append("the limbs or their drives likely differ: untied, they fit clearly better")
    if not (causes or payload_only):
        causes += suspicions(equations, evidence, found, delay)
    warnings = [
        *causes,
        *validation.doubts_of_fit(equations, held_out, uncertainty, is_explained=bool(causes)),
        *(["no limbs are identical, so none were tied"] if tie_limbs and not twins else []),
    ]
    return Identification(
        urdf=rewritten(robot, inertias, estimates),
        estimates=estimates,
        payload=payload,
        tied=twins,
        held_out=held_out,
        error_before=held_out.error(held_out.described),
        error_after=held_out.error(held_out.fitted),
        determined=explanation.combinations_determined(found),
        uncertainty=uncertainty,
        delay=float(delay + found.delay),
        cutoff=float(equations.cutoff),
        warnings=warnings,
    )


def _carrier(robot: Robot) -> int:
    """The body of the task link."""
    system, task = robot.system, robot.mechanism.task
    if not task or (body := system.sites.of(LinkFrame(task.link)).body) == system.joint_count:
        raise DescriptionError("a payload needs a task link that moves to carry it; add a <task>")
    return body


def _fit_robot(
    regressor: Regressor, links: list[FittedLink], evidence: Evidence, tie_limbs: bool
) -> Fit:
    robot, system = regressor.robot, regressor.robot.system
    groups = twins_among(links, system) if tie_limbs else [[link] for link in links]
    motors = [name for name in declared_actuators(robot) if name in robot.actuators]

    def fitted(all_losses: bool) -> Fit:
        values = joint_values(regressor, evidence.sizes(), motors, all_losses)
        return fit(Unknowns(regressor, groups, tied(values, groups)), evidence)

    plain, full = fitted(False), fitted(True)
    return full if _is_better(full, plain, evidence) else plain


def _is_better(freer: Fit, plain: Fit, evidence: Evidence) -> bool:
    after, before = (np.mean(each.misfit / evidence.efforts) for each in (freer, plain))
    return bool(after < min(_WORTHWHILE_MISFIT * before, before - _WORTHWHILE_EFFORT**2))


def _fit_payload(regressor: Regressor, evidence: Evidence) -> Fit:
    """It sets out from the point mass that fits best."""
    robot = regressor.robot
    name = robot.mechanism.task.link if robot.mechanism.task else ""

    def unknowns_for(mass: float) -> Unknowns:
        return Unknowns(regressor, [[payload_link(regressor, name, mass)]], [], additional=True)

    unit = unknowns_for(1.0)
    effect = np.append(unit.parameters(np.zeros(unit.count)) - regressor.described, [0.0] * -WEIGHT)
    pull = np.tensordot(1 / evidence.efforts, evidence.products, 1) @ effect
    mass = -pull @ misfit_column(regressor.described, 0.0) / max(pull @ effect, 1e-300)
    least = 1e-4 * robot.system.tree.mass[:-1].sum() or 1e-6
    return fit(unknowns_for(float(max(mass, least))), evidence)


def _held_out(equations: Equations, found: Fit, delay: float) -> HeldOut:
    models = equations.regressor.described, found.parameters
    recorded = -misfit_column(0 * found.parameters, found.delay)
    columns = np.column_stack([recorded, *(np.append(m, [0.0] * -WEIGHT) for m in models)])
    efforts = equations.held_out(delay, columns)
    return HeldOut(equations.times[equations.is_held_out], *np.moveaxis(efforts, 2, 0))


def _uncertainty(equations: Equations, found: Fit) -> float:
    try:
        motion = typical_motion(equations.linkage, equations.regressor)
    except UnreachableError:  # the limits allow no motion, although one was recorded
        return nan
    return explanation.uncertainty(found, motion)
