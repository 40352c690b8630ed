"""Measured joint states: which ones count, and when they have gone stale."""

from math import isfinite

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.motion import POSITION, SECOND, VELOCITY
from mb_dynamics.control.tracking.controller import BAD_STATE, UNKNOWN, Controller
from mb_dynamics.control.tracking.findings import Problem, note
from mb_dynamics.control.tracking.transitions import fault, release
from mb_dynamics.inner import inner


@inner
def take_measurement(
    controller: Controller, time: int, clock: int, point: Floats, columns: Integers, given: int
) -> None:
    """Keep a message's values for the actuators whose entry in `columns` is not negative.

    Where `given` is 1 there are no velocities, and differences of positions stand in for them.
    """
    settings, servos = controller.checker.settings, controller.servos
    problem, value = Problem.NONE, 0.0
    if not settings.on_measurement:
        if clock == UNKNOWN:
            return
        time = time or clock
        if abs(time - clock) > settings.state_timeout:
            problem, value = Problem.OUT_OF_TIME, (time - clock) / SECOND
    for actuator, servo in enumerate(servos):
        if columns[actuator] < 0:
            continue
        # A stamp that is much older comes from a clock that was set back.
        if 0 < servo.time - time <= settings.state_timeout:
            problem, value = Problem.OUT_OF_ORDER, (servo.time - time) / SECOND
        for order in range(given):
            if not isfinite(point[order, actuator]):
                problem = Problem.NOT_FINITE
    if problem != Problem.NONE:
        note(controller.findings[BAD_STATE], problem, controller.progress.now, 0, value)
        return

    for actuator, servo in enumerate(servos):
        if columns[actuator] < 0:
            continue
        elapsed = time - servo.time
        if elapsed == 0:
            continue
        servo.arrival = clock
        if given > VELOCITY:
            servo.velocity = point[VELOCITY, actuator]
        elif 0 < elapsed <= settings.state_timeout:
            servo.velocity = (point[POSITION, actuator] - servo.position) * SECOND / elapsed
        else:
            servo.velocity = 0.0
        servo.time, servo.position, servo.unused = time, point[POSITION, actuator], True


@inner
def completed_at(controller: Controller) -> int:
    """The newest stamp, once every actuator has been measured since the last cycle."""
    newest = UNKNOWN
    for servo in controller.servos:
        if not servo.unused:
            return UNKNOWN
        newest = max(newest, servo.time)
    return newest


@inner
def is_fresh(controller: Controller, clock: int) -> bool:
    """Whether every actuator has a fresh measurement. If commands depend on it, let go if not."""
    progress, settings = controller.progress, controller.checker.settings
    for actuator, servo in enumerate(controller.servos):
        if servo.time == UNKNOWN:
            return False
        age = abs(progress.now - servo.time)
        # Where measurements drive the cycle, only the clock can tell that they have ceased.
        if settings.on_measurement and clock != UNKNOWN:
            if servo.arrival == UNKNOWN:
                servo.arrival = clock
            age = clock - servo.arrival if servo.unused else max(age, clock - servo.arrival)
        if age > settings.state_timeout:
            if progress.commanding:
                fault(controller, Problem.STALE_MEASUREMENT, actuator, age / SECOND)
                release(controller)
            return False
    return True
