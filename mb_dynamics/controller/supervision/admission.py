"""Admission of a trajectory: check all of it with the loop's own code, then hand it to the loop."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.checking import Checker, can_follow, can_hold, visit_times
from mb_dynamics.controller.modes import AT_FAULT, REFUSED, Event, Mode, next_mode
from mb_dynamics.controller.problems import Diagnostic, Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS
from mb_dynamics.controller.realtime.reference import has_stream
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.spaces import convert_space
from mb_dynamics.controller.state import LOOP_SLOTS
from mb_dynamics.controller.supervision.allocation import Kernels
from mb_dynamics.controller.supervision.supervisor import Snapshot, Supervisor
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.core.jit import jit
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, NEVER, SECOND, TASK_SPACE, UNKNOWN, Spline
from mb_dynamics.trajectory.waypoints import (
    BLEND_TIME,
    Waypoints,
    entered,
    interpolated,
    sampled,
    spliced,
)

# The loop keeps running while a trajectory is checked, so these start delays are tried in turn.
_START_DELAYS = (0, *(4**power * SECOND // 1000 for power in range(1, 8)))
_KNOT_TOLERANCE = 1e-12
_TRAVERSE_STEPS = 200
# The search for a feasible duration: its number of attempts, and the margin on each estimate.
_MAX_STRETCHES, _STRETCH_MARGIN = 8, 1.01
_MAX_DURATION = 3600 * SECOND

_can_follow, _visit_times, _convert_space = jit(can_follow), jit(visit_times), jit(convert_space)
can_hold_load = jit(can_hold)


class Accepted(NamedTuple):
    goal: int
    #: Says how late the trajectory arrived, or is empty.
    remark: str


class _Attempt(NamedTuple):
    """One attempt to hand a trajectory to the loop."""

    present: Snapshot
    waypoints: Waypoints
    space: int
    #: The origin of the waypoints' times, and the time at which the loop would switch to them.
    start: int
    takeover: int


class Admission:
    """Its methods raise ValueError for an infeasible motion, saying where and why it fails."""

    def __init__(self, supervisor: Supervisor, kernels: Kernels) -> None:
        self._supervisor, self._kernels = supervisor, kernels.efforts

    def compile(self) -> None:
        """Run each compiled function once, so that the first trajectory need not wait for it."""
        present, checker = self._supervisor.checkpoint()
        _can_follow(checker, present.motion, 0, 0, False)
        self._point_at(checker, present.motion, 0, 0, TASK_SPACE)
        can_hold_load(checker, TASK_SPACE)

    def submit(self, waypoints: Waypoints, stamp: int) -> Accepted:
        """Make the loop follow a trajectory that starts at `stamp`, or at once if that is 0."""
        space = self._space_of(waypoints.names)
        submitted, passed = self._supervisor.snapshot().now, None
        for delay in _START_DELAYS:
            present, checker = self._supervisor.checkpoint()
            self._require_ready(present, stamp)
            takeover = max(stamp, present.now + delay)
            start = stamp or takeover
            late = f"it is late by {(takeover - start) / SECOND:.6g} s" * (start < takeover)
            # What has passed the check need not be checked again, unless a payload change is
            # pending.
            changes = checker.model.payload_times
            if ((changes > submitted) & (changes != NEVER)).any():
                passed = None
            attempt = _Attempt(present, waypoints, space, start, takeover)
            try:
                old, passed = self._check(attempt, checker, passed)
            except ValueError as error:
                raise ValueError(f"{late}: {error}" if late else str(error)) from None
            whole = spliced(old, passed, present.now, checker.settings.period)
            capacity = self._supervisor.controller.reference.motions.times.shape[1]
            if len(whole.times) > capacity:
                raise ValueError(
                    f"with the motion before it, it needs {len(whole.times)} points, "
                    f"and max_points is {capacity}"
                )
            if (goal := self._supervisor.follow(whole, present, takeover)) != NO_GOAL:
                return Accepted(goal, late and f"{late}, and that much of it is left out")
        raise ValueError("it could not be checked before it had to start; stamp it further ahead")

    def recheck(self) -> None:
        """Check the rest of the present trajectory again, with the current payloads."""
        present, checker = self._supervisor.checkpoint()
        motion, end = present.motion, spline.rest_time(present.motion)
        is_planned = present.active.slot not in LOOP_SLOTS and motion.timing.stop_start == NEVER
        if is_planned and not _can_follow(checker, motion, present.now, end, True):
            ahead = (checker.violation.time - present.now) / SECOND
            raise ValueError(f"{ahead:.4f} s ahead: {self._explain(checker, motion)}")

    def _point_at(
        self, checker: Checker, motion: Spline, start: int, end: int, space: int
    ) -> Floats:
        """Move `checker.trial` along the motion, and return the set-point at `end` in `space`."""
        last = sampled(motion, [end])
        if traverse(checker, motion, start, end):
            if last.spaces[0] == space:
                return last.knots[0]  # type: ignore[no-any-return]
            if _convert_space(checker.model, checker.trial, last.spaces[0], 3):
                point = np.zeros_like(last.knots[0])
                width = len(self._kernels[space].coordinates.names)
                point[:, :width] = checker.trial.points[space, :, :width]
                return point  # type: ignore[no-any-return]
        raise ValueError(
            "the present reference cannot be reached in these coordinates; "
            "move nearer to home with a trajectory of the actuators"
        )

    def _require_ready(self, present: Snapshot, stamp: int) -> None:
        counts = self._supervisor.controller.goals.counts
        if present.has(AT_FAULT):
            raise ValueError("the node is at fault; call reset_fault")
        if present.mode == Mode.UNPOWERED:
            raise ValueError("the drives have no power")
        if has_stream(present.active.slot, present.motion.timing):
            raise ValueError("a streamed reference is running; stop it first")
        if next_mode(present.mode, Event.TRAJECTORY) == REFUSED:
            raise ValueError("the node is not active")
        if present.now == UNKNOWN:
            raise ValueError("the node has no time yet: it waits for /clock or for joint_states")
        if counts.opened - counts.settled >= MAX_GOALS // 2:
            raise ValueError(f"{MAX_GOALS // 2} trajectories are already waiting for their time")
        spline.require_near(stamp, present.now)

    def _space_of(self, names: Sequence[str]) -> int:
        for space, kernel in enumerate(self._kernels):
            if sorted(names) == sorted(kernel.coordinates.names):
                return space
        raise ValueError(
            f"joint_names ({listing(names)}) must be the task coordinates "
            f"({listing(self._kernels[TASK_SPACE].coordinates.names)}) or the actuators "
            f"({listing(self._kernels[ACTUATOR_SPACE].coordinates.names)}), each once"
        )

    def _check(
        self, attempt: _Attempt, checker: Checker, passed: Spline | None
    ) -> tuple[Spline, Spline]:
        """Return the motions before and after the takeover. Skip any tail shared with `passed`."""
        untouched = duplicate(checker)
        old, new = self._build_motions(attempt, checker)
        end = _common_tail_start(new, passed) if passed else new.times[-1]
        if _can_follow(checker, new, attempt.takeover, end, False):
            return old, new
        time, reason = checker.violation.time - attempt.start, self._explain(checker, new)
        reason += self._suggest_duration(attempt, untouched, checker.violation)
        raise ValueError(f"{attempt.waypoints.place_of(time)} ({time / SECOND:.4f} s): {reason}")

    def _suggest_duration(self, attempt: _Attempt, checker: Checker, violation: Diagnostic) -> str:
        """Search for a longer duration that is within the limits, and return advice about it."""
        advice, slower = "", attempt.waypoints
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
            slower, trial = attempt.waypoints.lasting(duration), duplicate(checker)
            with suppress(ValueError):
                retry = attempt._replace(waypoints=slower, start=attempt.takeover)
                _, new = self._build_motions(retry, trial)
                if _can_follow(trial, new, retry.takeover, new.times[-1], False):
                    return f"; stretched to a duration of {duration / SECOND:g} s, it would pass"
                violation = trial.violation
        return advice

    def _build_motions(self, attempt: _Attempt, checker: Checker) -> tuple[Spline, Spline]:
        """Return the motions before and after the takeover, and move `checker.trial` there."""
        present, waypoints, space, start, takeover = attempt
        names, old = self._kernels[space].coordinates.names, present.motion
        times, points = start + waypoints.times, waypoints.points_in(names, old.knots.shape[2])
        if times[-1] < takeover:
            raise ValueError(
                f"it ended {(takeover - times[-1]) / SECOND:.6g} s ago; "
                "check the clocks and use_sim_time, or stamp it 0 for now"
            )
        if not present.active.exists and times[0] <= takeover:
            # There is no reference or measurement yet, so assume that the robot is at the start.
            old = spline.spline_through(times[:1], points[:1] * [[1], [0], [0]], space)

        point = self._point_at(checker, old, present.now, takeover, space)
        if times[0] > takeover:
            times, points = np.append(takeover, times), np.concatenate([[point], points])
            return old, interpolated(times, points, waypoints.given, space, first=-1)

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
        return old, entered(new, takeover, point)

    def _explain(self, checker: Checker, motion: Spline) -> str:
        violation = checker.violation
        if violation.problem != Problem.UNSOLVED:
            return self._supervisor.explain(violation)
        place = sampled(motion, [violation.time])
        kernel = self._kernels[place.spaces[0]]
        position = place.knots[0, spline.POSITION, : len(kernel.coordinates.names)]
        return str(kernel.error(int(violation.value), position))


def traverse(checker: Checker, motion: Spline, start: int, end: int) -> bool:
    """Move `checker.trial` along a motion in both spaces, ignoring the limits."""
    moving_for = min(max(spline.rest_time(motion) - start, 0), end - start)
    steps = np.linspace(0, moving_for, _TRAVERSE_STEPS if moving_for else 0).astype(np.int64)
    return bool(_visit_times(checker, motion, np.append(start + steps, end)))


def _rounded_up(time: float) -> int:
    """Round up to three digits, so that the duration in the message is the one that is checked."""
    unit = 10 ** max(floor(log10(max(time, 1))) - 2, 0)
    return int(ceil(min(time, NEVER) / unit) * unit)


def _common_tail_start(motion: Spline, other: Spline) -> int:
    """Return the time from which `motion` equals the tail of `other`, up to a time shift."""
    tail = slice(-min(len(motion.times), len(other.times)), None)
    times, knots = motion.times[tail], motion.knots[tail]
    differs = times - times[-1] != other.times[tail] - other.times[-1]
    differs |= (np.abs(knots - other.knots[tail]) > _KNOT_TOLERANCE).any(axis=(1, 2))
    return int(times[min(np.flatnonzero(differs).max(initial=-1) + 1, len(times) - 1)])
