"""The motion of the base, from an IMU. Once one has been heard, the model needs it."""

from math import isfinite, sqrt

from mb_dynamics.compiler.signature import BASE
from mb_dynamics.controller.checking import can_hold
from mb_dynamics.controller.model import copy_memory, select_payload
from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.problems import Problem, copy_diagnostic, diagnose
from mb_dynamics.controller.realtime.reference import at_rest_from
from mb_dynamics.controller.realtime.transitions import fire
from mb_dynamics.controller.state import BAD_IMU, Controller, MeasuredBase
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import copy_into, inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.vectors import (
    ZERO,
    Vector,
    add,
    apply,
    cross,
    dot,
    matrix_at,
    scale,
    set_vector,
    subtract,
    vector_at,
)
from mb_dynamics.trajectory.spline import SECOND, UNKNOWN

#: A measurement is the angular velocity and the specific force, in the IMU's axes.
IMU_SIZE = 6
# A first reading that is farther from gravity, by this factor, lacks it or is in other units.
_PLAUSIBLE = 2.0


@inner
def take_imu(controller: Controller, frame: int, stamp: int, measured: Floats) -> None:
    """Put the base's motion into the model, or report why not and keep the previous one."""
    base, checker, now = controller.base, controller.checker, controller.state.now
    stamp, report, state = stamp or now, controller.diagnostics[BAD_IMU], base.state
    state.is_required = True
    if stamp in (UNKNOWN, state.time):
        return
    is_continued = 0 < stamp - state.time <= checker.settings.base_timeout
    problem, value = _problem_of(controller, stamp, measured, is_continued)
    if problem != Problem.NONE:
        diagnose(report, problem, now, 0, value, _norm(vector_at(base.gravity, 0)))
        return

    for space in checker.model.spaces:
        space.address = space.moving_base_address
    controller.momentum.state.address = controller.momentum.state.moving_base_address
    rates = checker.model.load[BASE]
    copy_into(base.previous, rates)
    elapsed = (stamp - state.time) / SECOND if is_continued else 0.0
    _estimate(base, frame, measured, elapsed, checker.settings.base_smoothing / SECOND, rates)
    copy_memory(checker.trial, controller.reference.memory)
    select_payload(checker.model, now)
    if can_hold(checker, controller.reference.active.space):
        state.time, state.is_reported = stamp, False
    else:
        copy_into(rates, base.previous)
        copy_diagnostic(report, checker.violation)


@inner
def guard_base(controller: Controller) -> bool:
    """Return whether the base's motion is known. If not, end the control, or do not begin it."""
    state, now = controller.base.state, controller.state.now
    age = abs(now - state.time)
    if not state.is_required or age <= controller.checker.settings.base_timeout:
        return True
    if controller.state.mode != Mode.WAITING:
        fire(controller, Event.LOSS_OF_CONTROL, Problem.BASE_UNKNOWN)
        return False
    if not state.is_reported:
        diagnose(controller.diagnostics[BAD_IMU], Problem.BASE_UNKNOWN, now, 0, 0.0, 0.0)
        state.is_reported = True
    counts = controller.goals.counts
    if now < at_rest_from(controller.reference) or counts.settled < counts.opened:
        fire(controller, Event.STOP, Problem.BASE_UNKNOWN)
    return False


@inner
def _problem_of(
    controller: Controller, stamp: int, measured: Floats, is_continued: bool
) -> tuple[Problem, float]:
    now, timeout = controller.state.now, controller.checker.settings.base_timeout
    last, gravity = controller.base.state.time, _norm(vector_at(controller.base.gravity, 0))
    if not isfinite(inner_product(measured, measured)):
        return Problem.NOT_FINITE, 0.0
    if now != UNKNOWN and abs(stamp - now) > timeout:
        return Problem.LATE if stamp < now else Problem.EARLY, abs(stamp - now) / SECOND
    if stamp < last <= now + timeout:
        return Problem.OUT_OF_ORDER, (last - stamp) / SECOND
    force = _norm((measured[3], measured[4], measured[5]))
    if gravity and not is_continued and not gravity / _PLAUSIBLE < force < gravity * _PLAUSIBLE:
        return Problem.IMU_IMPLAUSIBLE, force
    return Problem.NONE, 0.0


@inner
def _estimate(
    base: MeasuredBase, frame: int, measured: Floats, elapsed: float, lag: float, out: Floats
) -> None:
    """Update the `root_rates` in `out`. The angular acceleration is a filtered difference."""
    rates, axes = out.reshape((3, 3)), matrix_at(base.mount_rotations, frame)
    omega, alpha = apply(axes, (measured[0], measured[1], measured[2])), ZERO
    if elapsed:
        alpha = vector_at(rates, 1)
        unexplained = subtract(subtract(omega, vector_at(rates, 0)), scale(elapsed, alpha))
        alpha = add(alpha, scale(1 / (elapsed + lag), unexplained))
    lever = vector_at(base.mount_positions, frame)
    at_imu = apply(axes, (measured[3], measured[4], measured[5]))
    at_origin = subtract(at_imu, add(cross(alpha, lever), cross(omega, cross(omega, lever))))
    set_vector(rates, 0, omega)
    set_vector(rates, 1, alpha)
    set_vector(rates, 2, add(at_origin, vector_at(base.gravity, 0)))


@inner
def _norm(vector: Vector) -> float:
    return sqrt(dot(vector, vector))
