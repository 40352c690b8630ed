"""Check a whole trajectory with the code that will run it, then hand it to the loop."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.checking import Checker, can_follow, can_hold, visit_all
from mb_dynamics.controller.model import translate
from mb_dynamics.controller.modes import AT_FAULT, REFUSED, Event, Mode, next_mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MOST_GOALS
from mb_dynamics.controller.realtime.reference import holds_a_stream
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.state import OWN_SLOTS
from mb_dynamics.controller.supervision.allocation import Kernels
from mb_dynamics.controller.supervision.supervisor import Snapshot, Supervisor
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.core.jit import jit
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory.spline import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    UNKNOWN,
    VELOCITY,
    Spline,
    require_near,
    rest_time,
    spline_through,
)
from mb_dynamics.trajectory.waypoints import (
    BLEND_TIME,
    Waypoints,
    entered,
    interpolated,
    sampled,
    spliced,
)

# The loop runs on while a trajectory is checked. These are the head starts to try, in turn.
_HEAD_STARTS = (0, *(4**power * SECOND // 1000 for power in range(1, 8)))
_SAME = 1e-12
_WALK_STEPS = 200
# The search for a duration that passes: how often it stretches a trajectory, and by how much more
# than the limits seem to ask.
_MOST_STRETCHES, _SPARE = 8, 1.01
_LONGEST_STRETCHED = 3600 * SECOND

_can_follow, _visit_all, _translate = jit(can_follow), jit(visit_all), jit(translate)
holds = jit(can_hold)


class Accepted(NamedTuple):
    goal: int
    #: How late it came, if it did.
    remark: str


class Admission:
    """Its methods raise ValueError, saying where and why, for a motion that will not do."""

    def __init__(self, supervisor: Supervisor, kernels: Kernels) -> None:
        self._supervisor, self._cycles = supervisor, kernels.cycles

    def compile(self) -> None:
        """Run each compiled function once, so that the first trajectory need not wait for it."""
        present, checker = self._supervisor.checkpoint()
        _can_follow(checker, present.motion, 0, 0, False)
        self._point_at(checker, present.motion, 0, 0, TASK_SPACE)
        holds(checker, TASK_SPACE)

    def submit(self, waypoints: Waypoints, stamp: int) -> Accepted:
        """Make the loop follow a trajectory that starts at `stamp`, or at once if that is 0."""
        space = self._space_of(waypoints.names)
        submitted, passed = self._supervisor.snapshot().now, None
        for head_start in _HEAD_STARTS:
            present, checker = self._supervisor.checkpoint()
            self._require_ready(present, stamp)
            takeover = max(stamp, present.now + head_start)
            start = stamp or takeover
            late = f"it is late by {(takeover - start) / SECOND:.6g} s" * (start < takeover)
            # What has passed need not be checked again, unless it now meets other payloads.
            changes = checker.model.payload_times
            if ((changes > submitted) & (changes != NEVER)).any():
                passed = None
            try:
                old, passed = self._check(
                    present, checker, waypoints, space, start, takeover, passed
                )
            except ValueError as error:
                raise ValueError(f"{late}: {error}" if late else str(error)) from None
            whole = spliced(old, passed, present.now, checker.settings.period)
            room = self._supervisor.controller.reference.motions.times.shape[1]
            if len(whole.times) > room:
                raise ValueError(
                    f"with what runs before it, it needs {len(whole.times)} points, "
                    f"and max_points is {room}"
                )
            if (goal := self._supervisor.follow(whole, present, takeover)) != NO_GOAL:
                return Accepted(goal, late and f"{late}, and that much of it is left out")
        raise ValueError("it could not be checked before it had to start; stamp it further ahead")

    def recheck(self) -> None:
        """Check what remains of the present trajectory, as the payloads now are."""
        present, checker = self._supervisor.checkpoint()
        motion, end = present.motion, rest_time(present.motion)
        is_planned = present.track.slot not in OWN_SLOTS and motion.timing.stop_start == NEVER
        if is_planned and not _can_follow(checker, motion, present.now, end, True):
            ahead = (checker.violation.time - present.now) / SECOND
            raise ValueError(f"{ahead:.4f} s ahead: {self._explain(checker, motion)}")

    def _point_at(
        self, checker: Checker, motion: Spline, start: int, end: int, space: int
    ) -> Floats:
        """Take the trial pose along the motion, and return its point at `end` in `space`."""
        last = sampled(motion, [end])
        if walk(checker, motion, start, end):
            if last.spaces[0] == space:
                return last.knots[0]  # type: ignore[no-any-return]
            if _translate(checker.model, checker.trial, last.spaces[0], 3):
                point = np.zeros_like(last.knots[0])
                width = len(self._cycles[space].coordinates.names)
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
        if holds_a_stream(present.track.slot, present.motion.timing):
            raise ValueError("a streamed reference is running; stop it first")
        if next_mode(present.mode, Event.TRAJECTORY) == REFUSED:
            raise ValueError("the node is not active")
        if present.now == UNKNOWN:
            raise ValueError("the node has no time yet: it waits for /clock or for joint_states")
        if counts.opened - counts.settled >= MOST_GOALS // 2:
            raise ValueError(f"{MOST_GOALS // 2} trajectories are already waiting for their time")
        require_near(stamp, present.now)

    def _space_of(self, names: Sequence[str]) -> int:
        for space, cycle in enumerate(self._cycles):
            if sorted(names) == sorted(cycle.coordinates.names):
                return space
        raise ValueError(
            f"joint_names ({listing(names)}) must be the task coordinates "
            f"({listing(self._cycles[TASK_SPACE].coordinates.names)}) or the actuators "
            f"({listing(self._cycles[ACTUATOR_SPACE].coordinates.names)}), each once"
        )

    def _check(
        self,
        present: Snapshot,
        checker: Checker,
        waypoints: Waypoints,
        space: int,
        start: int,
        takeover: int,
        passed: Spline | None,
    ) -> tuple[Spline, Spline]:
        """The motions before and after the takeover. It ends as one that has `passed` may."""
        untouched = duplicate(checker)
        old, new = self._lay_out(present, checker, waypoints, space, start, takeover)
        end = _same_from(new, passed) if passed else new.times[-1]
        if _can_follow(checker, new, takeover, end, False):
            return old, new
        time, reason = checker.violation.time - start, self._explain(checker, new)
        advice, slower, violation = "", waypoints, checker.violation
        for _ in range(_MOST_STRETCHES):
            if violation.problem not in (Problem.VELOCITY_LIMIT, Problem.EFFORT_LIMIT):
                break
            advice = "; no slower timing of these points was found to pass"
            # Velocities go as 1 / duration, and inertial efforts as its square.
            power = 1.0 if violation.problem == Problem.VELOCITY_LIMIT else 0.5
            factor = _SPARE * abs(violation.value / violation.limit) ** power
            duration = _rounded_up(factor * slower.times[-1])
            if not 0 < duration < _LONGEST_STRETCHED:
                break
            slower, trial = waypoints.lasting(duration), duplicate(untouched)
            with suppress(ValueError):
                _, new = self._lay_out(present, trial, slower, space, takeover, takeover)
                if _can_follow(trial, new, takeover, new.times[-1], False):
                    advice = f"; stretched to a duration of {duration / SECOND:g} s, it would pass"
                    break
                violation = trial.violation
        raise ValueError(f"{waypoints.place_of(time)} ({time / SECOND:.4f} s): {reason}{advice}")

    def _lay_out(
        self,
        present: Snapshot,
        checker: Checker,
        waypoints: Waypoints,
        space: int,
        start: int,
        takeover: int,
    ) -> tuple[Spline, Spline]:
        """The motions before and after the takeover, where the trial pose is left."""
        names, old = self._cycles[space].coordinates.names, present.motion
        times, points = start + waypoints.times, waypoints.points_in(names, old.knots.shape[2])
        if times[-1] < takeover:
            raise ValueError(
                f"it ended {(takeover - times[-1]) / SECOND:.6g} s ago; "
                "check the clocks and use_sim_time, or stamp it 0 for now"
            )
        if not present.track.exists and times[0] <= takeover:
            # Nothing has been said or measured yet, so the robot is taken to be at the start.
            old = spline_through(times[:1], points[:1] * [[1], [0], [0]], space)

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
            (POSITION, "position", tolerance),
            (VELOCITY, "velocity", tolerance * SECOND / BLEND_TIME),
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
        cycle = self._cycles[place.spaces[0]]
        position = place.knots[0, POSITION, : len(cycle.coordinates.names)]
        return str(cycle.error(int(violation.value), position))


def walk(checker: Checker, motion: Spline, start: int, end: int) -> bool:
    """Take the trial pose along a motion in both spaces, whatever the limits."""
    moving_for = min(max(rest_time(motion) - start, 0), end - start)
    steps = np.linspace(0, moving_for, _WALK_STEPS if moving_for else 0).astype(np.int64)
    return bool(_visit_all(checker, motion, np.append(start + steps, end)))


def _rounded_up(time: float) -> int:
    """To three digits, so that the duration that is checked is the one that is named."""
    unit = 10 ** max(floor(log10(max(time, 1))) - 2, 0)
    return int(ceil(min(time, NEVER) / unit) * unit)


def _same_from(motion: Spline, other: Spline) -> int:
    """The time from which a motion ends just as the other does, whenever that ends."""
    tail = slice(-min(len(motion.times), len(other.times)), None)
    times, knots = motion.times[tail], motion.knots[tail]
    differs = times - times[-1] != other.times[tail] - other.times[-1]
    differs |= (np.abs(knots - other.knots[tail]) > _SAME).any(axis=(1, 2))
    return int(times[min(np.flatnonzero(differs).max(initial=-1) + 1, len(times) - 1)])
