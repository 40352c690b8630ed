"""Admission of a trajectory: check all of it with the loop's own code, then hand it to the loop."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.problems import Diagnostic, Problem
from mb_dynamics.controller.state import LOOP_SLOTS
from mb_dynamics.controller.supervision.handover import (
    Handover,
    Plan,
    RepeatedCheck,
    Takeover,
    is_feasible,
)
from mb_dynamics.core.errors import listing
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, NEVER, SECOND, TASK_SPACE
from mb_dynamics.trajectory.waypoints import BLEND_TIME, Waypoints, entered, interpolated, sampled

# The search for a feasible duration: its number of attempts, and the margin on each estimate.
_MAX_STRETCHES, _STRETCH_MARGIN = 8, 1.01
_MAX_DURATION = 3600 * SECOND


class Accepted(NamedTuple):
    goal: int
    #: Says how late the trajectory arrived, or is empty.
    remark: str


class _Attempt(NamedTuple):
    """One attempt to hand a trajectory to the loop."""

    takeover: Takeover
    waypoints: Waypoints
    space: int
    #: The origin of the waypoints' times.
    start: int


class Admission:
    """Its methods raise ValueError for an infeasible motion, saying where and why it fails."""

    def __init__(self, handover: Handover) -> None:
        self._handover, self._kernels = handover, handover.kernels.efforts

    def submit(self, waypoints: Waypoints, stamp: int) -> Accepted:
        """Make the loop follow a trajectory that starts at `stamp`, or at once if that is 0."""
        space, check, late = self._space_of(waypoints.names), RepeatedCheck(), ""
        if self._handover.scaling < 1 and waypoints.times[-1]:
            waypoints = waypoints.lasting(round(waypoints.times[-1] / self._handover.scaling))

        def plan(takeover: Takeover) -> Plan:
            nonlocal late
            start = stamp or takeover.time
            late = f"it is late by {(takeover.time - start) / SECOND:.6g} s" * (
                start < takeover.time
            )
            try:
                return self._checked(_Attempt(takeover, waypoints, space, start), check)
            except ValueError as error:
                raise ValueError(f"{late}: {error}" if late else str(error)) from None

        goal = self._handover.run(plan, stamp)
        return Accepted(goal, late and f"{late}, and that much of it is left out")

    def recheck(self) -> None:
        """Check the rest of the present trajectory again, with the current payloads."""
        present, checker = self._handover.supervisor.checkpoint()
        motion = present.motion
        end = int(motion.times[motion.timing.count - 1])
        is_planned = present.active.slot not in LOOP_SLOTS and motion.timing.stop_start == NEVER
        if is_planned and not is_feasible(checker, motion, present.now, end, True):
            ahead = (checker.violation.time - present.now) / SECOND
            raise ValueError(f"{ahead:.4f} s ahead: {self._handover.explain(checker, motion)}")

    def _space_of(self, names: Sequence[str]) -> int:
        for space, kernel in enumerate(self._kernels):
            if sorted(names) == sorted(kernel.coordinates.names):
                return space
        raise ValueError(
            f"joint_names ({listing(names)}) must be the task coordinates "
            f"({listing(self._kernels[TASK_SPACE].coordinates.names)}) or the actuators "
            f"({listing(self._kernels[ACTUATOR_SPACE].coordinates.names)}), each once"
        )

    def _checked(self, attempt: _Attempt, check: RepeatedCheck) -> Plan:
        untouched, checker = _with_own_checker(attempt), attempt.takeover.checker
        plan = self._build(attempt)
        if check.passes(attempt.takeover, plan.new):
            return plan
        time = checker.violation.time - attempt.start
        reason = self._handover.explain(checker, plan.new)
        reason += self._suggest_duration(untouched, checker.violation)
        raise ValueError(f"{attempt.waypoints.place_of(time)} ({time / SECOND:.4f} s): {reason}")

    def _suggest_duration(self, attempt: _Attempt, violation: Diagnostic) -> str:
        """Search for a longer duration that is within the limits, and return advice about it."""
        advice, slower, start = "", attempt.waypoints, attempt.takeover.time
        for _ in range(_MAX_STRETCHES):
            if violation.problem not in (Problem.VELOCITY_LIMIT, Problem.EFFORT_LIMIT):
                break
            advice = "; no slower timing of these points was found to pass"
            # Velocities scale as 1 / duration, and inertial efforts as 1 / duration².
            power = 1.0 if violation.problem == Problem.VELOCITY_LIMIT else 0.5
            ratio = abs(violation.value / violation.limit) if violation.limit else 0.0
            # A min_effort says nothing of the factor.
            factor = _STRETCH_MARGIN * (ratio if ratio > 1 else 2.0) ** power
            duration = _rounded_up(factor * slower.times[-1])
            if not 0 < duration < _MAX_DURATION:
                break
            slower = attempt.waypoints.lasting(duration)
            retry = _with_own_checker(attempt)._replace(waypoints=slower, start=start)
            with suppress(ValueError):
                if RepeatedCheck().passes(retry.takeover, self._build(retry).new):
                    return f"; stretched to a duration of {duration / SECOND:g} s, it would pass"
                violation = retry.takeover.checker.violation
        return advice

    def _build(self, attempt: _Attempt) -> Plan:
        """Return the motions before and after the takeover, and move the checker there."""
        (present, checker, old, takeover), waypoints, space, start = attempt
        names = self._kernels[space].coordinates.names
        times, points = start + waypoints.times, waypoints.points_in(names, old.knots.shape[2])
        if times[-1] < takeover:
            raise ValueError(
                f"it ended {(takeover - times[-1]) / SECOND:.6g} s ago; "
                "check the clocks and use_sim_time, or stamp it 0 for now"
            )
        if not present.active.exists and times[0] <= takeover:
            # There is no reference or measurement yet, so assume that the robot is at the start.
            old = spline.spline_through(times[:1], points[:1] * [[1], [0], [0]], space)

        point = self._handover.point_at(attempt.takeover._replace(old=old), space)
        if times[0] > takeover:
            times, points = np.append(takeover, times), np.concatenate([[point], points])
            return Plan(old, interpolated(times, points, waypoints.given, space, first=-1))

        if times[0] == takeover:
            points[0, waypoints.given :] = point[waypoints.given :]
        new = interpolated(times, points, waypoints.given, space)
        own = sampled(new, [takeover]).knots[0]
        tolerance = checker.settings.start_tolerance
        for order, what, allowed in (
            (spline.POSITION, "position", tolerance),
            (spline.VELOCITY, "velocity", tolerance * SECOND / BLEND_TIME),
        ):
            axis = np.argmax(np.abs(own - point)[order, : len(names)])
            if abs(own - point)[order, axis] > allowed:
                raise ValueError(
                    f"{waypoints.place_of(takeover - start)}, where it would take over: the "
                    f"{what} of {names[axis]} is {own[order, axis]:.6g}, but the present "
                    f"reference's is {point[order, axis]:.6g}. Start from the reference and "
                    "in time, or give the first point a time_from_start to get there"
                )
        return Plan(old, entered(new, takeover, point, 2 * checker.settings.rise_time))


def _with_own_checker(attempt: _Attempt) -> _Attempt:
    takeover = attempt.takeover
    return attempt._replace(takeover=takeover._replace(checker=duplicate(takeover.checker)))


def _rounded_up(time: float) -> int:
    """Round up to three digits, so that the duration in the message is the one that is checked."""
    unit = 10 ** max(floor(log10(max(time, 1))) - 2, 0)
    return int(ceil(min(time, NEVER) / unit) * unit)
