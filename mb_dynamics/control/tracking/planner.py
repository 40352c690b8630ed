"""Check a whole trajectory with the code that will run it, then hand it to the loop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.control.cycle import Cycle
from mb_dynamics.control.motion import (
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    VELOCITY,
    Motion,
    motion_through,
    rest_time,
)
from mb_dynamics.control.tracking.checking import Checker, can_follow, tabulate
from mb_dynamics.control.tracking.controller import CUT, UNKNOWN
from mb_dynamics.control.tracking.findings import Problem, explain
from mb_dynamics.control.tracking.orders import Request
from mb_dynamics.control.tracking.spaces import EFFORT, translate
from mb_dynamics.control.tracking.supervisor import Snapshot, Supervisor, require_near
from mb_dynamics.control.trajectory import (
    BLEND_TIME,
    Waypoints,
    entered,
    interpolated,
    sampled,
    spliced,
)
from mb_dynamics.errors import listing
from mb_dynamics.jit import jit

# The loop runs on while a trajectory is checked. These are the head starts to try, in turn.
_HEAD_STARTS = (0, *(4**power * SECOND // 1000 for power in range(1, 8)))
_SAME = 1e-12
_WALK_STEPS = 200
_MOST_ROWS = 100_000

_can_follow, _tabulate, _translate = jit(can_follow), jit(tabulate), jit(translate)


class Span(NamedTuple):
    """When an accepted trajectory takes over, and when it is done."""

    start: int
    end: int
    #: How many motions had been cut short before it.
    cuts: int


class Planner:
    """Its methods raise ValueError, saying where and why, for a motion that will not do."""

    def __init__(self, supervisor: Supervisor, cycles: Sequence[Cycle]) -> None:
        self._supervisor = supervisor
        self._cycles = cycles
        self._actuators = cycles[ACTUATOR_SPACE].coordinates

    def compile(self) -> None:
        """Run each compiled function once, so that the first trajectory need not wait for it."""
        present, checker = self._supervisor.checkpoint()
        _can_follow(checker, present.motion, 0, 0, False)
        self._walk(checker, present.motion, 0, 0, TASK_SPACE)

    def submit(self, waypoints: Waypoints, stamp: int) -> Span:
        """Make the loop follow a trajectory that starts at `stamp`, or at once if that is 0."""
        space = self._space_of(waypoints.names)
        self._supervisor.order(Request.ANCHOR_IF_DISPLACED)
        submitted, passed = self._supervisor.snapshot().now, None
        for head_start in _HEAD_STARTS:
            present, checker = self._supervisor.checkpoint()
            _require_ready(present, stamp)
            takeover = max(stamp, present.now + head_start)
            start = stamp or takeover
            old, new = self._lay_out(present, checker, waypoints, space, start, takeover)
            # What has passed need not be checked again, unless it now meets other payloads.
            changes = checker.model.payload_times
            payload_due = ((changes > submitted) & (changes != NEVER)).any()
            end = new.times[-1] if payload_due or not passed else _same_from(new, passed)
            if not _can_follow(checker, new, takeover, end, False):
                time = checker.finding.time - start
                raise ValueError(
                    f"{waypoints.place_of(time)} ({time / SECOND:.4f} s): "
                    f"{self._explain(checker, new)}"
                )
            passed = new
            whole = spliced(old, new, present.now, checker.settings.period)
            room = self._supervisor.controller.motions.times.shape[1]
            if len(whole.times) > room:
                raise ValueError(
                    f"with what runs before it, it needs {len(whole.times)} points, "
                    f"and max_points is {room}"
                )
            if self._supervisor.follow(whole, present, takeover):
                return Span(takeover, int(new.times[-1]), present.findings[CUT].count)
        raise ValueError("it could not be checked before it had to start; stamp it further ahead")

    def stop(self, cause: Problem) -> Span:
        """Brake to a hold."""
        self._supervisor.order(Request.STOP, cause)
        present = self._supervisor.snapshot()
        end = max(present.now, rest_time(present.motion))
        return Span(present.now, end, present.findings[CUT].count)

    def recheck(self) -> None:
        """Check what remains of the present trajectory, as the payloads now are."""
        present, checker = self._supervisor.checkpoint()
        if present.state == "moving":
            motion = present.motion
            if not _can_follow(checker, motion, present.now, rest_time(motion), True):
                ahead = (checker.finding.time - present.now) / SECOND
                raise ValueError(f"{ahead:.4f} s ahead: {self._explain(checker, motion)}")

    def table(self, start: int = 0) -> tuple[Integers, Floats] | None:
        """The actuators' motion and efforts, each period from `start` or now, until all is still.

        None where that is not known ahead: without a reference, or with a streamed one.
        """
        present, checker = self._supervisor.checkpoint()
        if not present.progress.has_reference or present.is_streamed:
            return None
        start = max(start, present.now)
        end = max(start, rest_time(present.motion))
        step = max(checker.settings.period, (end - start) // _MOST_ROWS)
        changes = checker.model.payload_times
        later = changes[(changes > end) & (changes != NEVER)]
        times = np.unique(
            np.r_[np.arange(start, end, step), end, np.maximum(later - step, end), later]
        )
        rows = np.zeros((len(times), EFFORT + 1, len(self._actuators)))
        return (times, rows) if _tabulate(checker, present.motion, times, rows) else None

    def _space_of(self, names: Sequence[str]) -> int:
        for space, cycle in enumerate(self._cycles):
            if sorted(names) == sorted(cycle.coordinates):
                return space
        raise ValueError(
            f"joint_names ({listing(names)}) must be the task coordinates "
            f"({listing(self._cycles[TASK_SPACE].coordinates)}) or the actuators "
            f"({listing(self._actuators)}), each once"
        )

    def _lay_out(
        self,
        present: Snapshot,
        checker: Checker,
        waypoints: Waypoints,
        space: int,
        start: int,
        takeover: int,
    ) -> tuple[Motion, Motion]:
        """The motions before and after the takeover, where the trial pose is left."""
        names, old = self._cycles[space].coordinates, present.motion
        times, points = start + waypoints.times, waypoints.points_in(names, old.knots.shape[2])
        if times[-1] < takeover:
            raise ValueError(
                f"it ended {(takeover - times[-1]) / SECOND:.6g} s ago; "
                "check the clocks and use_sim_time, or stamp it 0 for now"
            )
        if not present.progress.has_reference and times[0] <= takeover:
            # Nothing has been said or measured yet, so the robot is taken to be at the start.
            old = motion_through(times[:1], points[:1] * [[1], [0], [0]], space)

        point = self._walk(checker, old, present.now, takeover, space)
        if times[0] > takeover:
            times, points = np.append(takeover, times), np.concatenate([[point], points])
            return old, interpolated(times, points, waypoints.given, space)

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

    def _walk(self, checker: Checker, motion: Motion, start: int, end: int, space: int) -> Floats:
        """Take the trial pose along the motion, and return its point at `end` in `space`."""
        moving_for = min(max(rest_time(motion) - start, 0), end - start)
        steps = np.linspace(0, moving_for, _WALK_STEPS if moving_for else 0).astype(np.int64)
        times = np.append(start + steps, end)
        rows = np.zeros((len(times), EFFORT + 1, len(self._actuators)))
        last = sampled(motion, [end])
        if _tabulate(checker, motion, times, rows):
            if last.spaces[0] == space:
                return last.knots[0]  # type: ignore[no-any-return]
            if _translate(checker.model, checker.trial, last.spaces[0], 3):
                point = np.zeros_like(last.knots[0])
                width = len(self._cycles[space].coordinates)
                point[:, :width] = checker.trial.points[space, :, :width]
                return point  # type: ignore[no-any-return]
        raise ValueError(
            "the present reference cannot be reached in these coordinates; "
            "move nearer to home with a trajectory of the actuators"
        )

    def _explain(self, checker: Checker, motion: Motion) -> str:
        finding = checker.finding
        if finding.problem != Problem.UNSOLVED:
            return explain(finding, self._actuators)
        place = sampled(motion, [finding.time])
        cycle = self._cycles[place.spaces[0]]
        position = place.knots[0, POSITION, : len(cycle.coordinates)]
        return str(cycle.error(int(finding.value), position))


def _require_ready(present: Snapshot, stamp: int) -> None:
    if not present.progress.active:
        raise ValueError("the node is not active")
    if present.progress.at_fault:
        raise ValueError("the node is at fault; deactivate and activate it")
    if present.now == UNKNOWN:
        raise ValueError("the node has no time yet: it waits for /clock or for joint_states")
    if present.progress.streaming:
        raise ValueError("a streamed reference is running; stop it first")
    require_near(stamp, present.now)


def _same_from(motion: Motion, other: Motion) -> int:
    """The time from which a motion ends just as the other does, whenever that ends."""
    tail = slice(-min(len(motion.times), len(other.times)), None)
    times, knots = motion.times[tail], motion.knots[tail]
    differs = times - times[-1] != other.times[tail] - other.times[-1]
    differs |= (np.abs(knots - other.knots[tail]) > _SAME).any(axis=(1, 2))
    return int(times[min(np.flatnonzero(differs).max(initial=-1) + 1, len(times) - 1)])
