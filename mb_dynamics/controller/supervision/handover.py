"""Replaces the loop's motion by one that was planned from it, while the loop keeps running."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.checking import Checker, can_follow, plan_stop, visit_times
from mb_dynamics.controller.modes import AT_FAULT, REFUSED, Event, Mode, next_mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.spaces import convert_space
from mb_dynamics.controller.supervision.allocation import Kernels
from mb_dynamics.controller.supervision.supervisor import Snapshot, Supervisor
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import jit
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import NEVER, NO_SOURCE, SECOND, TASK_SPACE, UNKNOWN, Spline
from mb_dynamics.trajectory.waypoints import sampled, spliced

# The loop keeps running while a motion is checked, so these start delays are tried in turn.
_START_DELAYS = tuple(4**power * SECOND // 1000 for power in range(1, 8))
_LONGEST_FIRST_DELAY = SECOND // 80
_KNOT_TOLERANCE = 1e-12
_TRAVERSE_STEPS = 200

is_feasible, _visit_times = jit(can_follow), jit(visit_times)
_convert_space, _plan_stop = jit(convert_space), jit(plan_stop)


class Takeover(NamedTuple):
    """The motion `old` runs until `time`. The checker is private, and starts at the present."""

    present: Snapshot
    checker: Checker
    old: Spline
    time: int


class Plan(NamedTuple):
    """A motion that has been checked, and the one that runs until it starts."""

    old: Spline
    new: Spline
    #: For a motion to the pending goals: their new ends and deadlines.
    goal_times: Integers | None = None


class Handover:
    """Its methods raise ValueError for an infeasible motion, saying where and why it fails."""

    def __init__(self, supervisor: Supervisor, kernels: Kernels) -> None:
        self.supervisor, self.kernels = supervisor, kernels
        #: The speed scaling of new motions, which is never 0.
        self.scaling = 1.0
        #: The number of motions handed over, and the scaling of the last, or 0 if it takes none.
        self.count, self.last_scaling = 0, 1.0
        self._brief_delay = 0

    def compile(self) -> None:
        """Run each compiled function once, so that the first motion need not wait for it."""
        present, checker = self.supervisor.checkpoint()
        is_feasible(checker, present.motion, 0, 0, False)
        self.point_at(
            braked(Takeover(present._replace(now=0), checker, present.motion, 0)), TASK_SPACE
        )

    def run(
        self,
        plan: Callable[[Takeover], Plan | None],
        stamp: int = 0,
        *,
        is_brief: bool = False,
        is_scalable: bool = True,
    ) -> int:
        """Plan from the reference at `stamp`, or as soon as possible. Return the motion's goal.

        A plan that `is_brief` takes about as long as the last, so no shorter delay is tried.
        """
        supervisor = self.supervisor
        with ExitStack() as afterwards:
            first = self._brief_delay * is_brief
            for delay in (first, *(each for each in _START_DELAYS if each > first)):
                present, checker = supervisor.checkpoint()
                if present.is_steered and not present.is_reserved:
                    supervisor.reserve(True)
                    afterwards.callback(supervisor.reserve, False)
                    present, checker = supervisor.checkpoint()
                self._require_ready(present, stamp)
                time = max(stamp, present.now + delay)
                if present.is_paused:
                    time = max(time, spline.rest_time(present.motion))
                if not (planned := plan(Takeover(present, checker, present.motion, time))):
                    return NO_GOAL
                whole = self._whole(present, planned)
                goal = supervisor.follow(whole, present, time, planned.goal_times)
                if is_brief:
                    needed = int(supervisor.controller.state.now) - present.now
                    self._brief_delay = min(max(3 * needed // 2, 0), _LONGEST_FIRST_DELAY)
                if goal is not None:
                    self.count, self.last_scaling = self.count + 1, self.scaling * is_scalable
                    return goal
        raise ValueError("it could not be checked before it had to start; stamp it further ahead")

    def point_at(self, takeover: Takeover, space: int) -> Floats:
        """Move the checker to the takeover, and return the set-point there in `space`."""
        present, checker, old, time = takeover
        last, width = sampled(old, [time]), len(self.kernels.efforts[space].coordinates.names)
        point = np.zeros_like(last.knots[0])
        # Of a steered motion, only a stop from the present has been checked so far.
        if present.is_steered and not is_feasible(checker, old, present.now, time, True):
            raise ValueError(f"before it could take over, {self.explain(checker, old)}")
        if traverse(checker, old, time if present.is_steered else present.now, time):
            if last.spaces[0] == space:
                point[:, :width] = last.knots[0, :, :width]
                return point  # type: ignore[no-any-return]
            if _convert_space(checker.model, checker.trial, last.spaces[0], 3):
                point[:, :width] = checker.trial.points[space, :, :width]
                return point  # type: ignore[no-any-return]
        raise ValueError(
            "the present reference cannot be reached in these coordinates; "
            "move nearer to home with a trajectory of the actuators"
        )

    def explain(self, checker: Checker, motion: Spline) -> str:
        """Say why the last check of this motion failed."""
        violation = checker.violation
        if violation.problem != Problem.UNSOLVED:
            return self.supervisor.explain(violation)
        place = sampled(motion, [violation.time])
        kernel = self.kernels.efforts[place.spaces[0]]
        position = place.knots[0, spline.POSITION, : len(kernel.coordinates.names)]
        return str(kernel.error(int(violation.value), position))

    def _require_ready(self, present: Snapshot, stamp: int) -> None:
        controller = self.supervisor.controller
        counts, settings = controller.goals.counts, controller.checker.settings
        if present.has(AT_FAULT):
            raise ValueError("the node is at fault; call reset_fault")
        if present.mode == Mode.UNPOWERED:
            raise ValueError("the drives have no power")
        if next_mode(present.mode, Event.TRAJECTORY) == REFUSED:
            raise ValueError("the node is not active")
        if present.now == UNKNOWN:
            raise ValueError("the node has no time yet: it waits for /clock or for joint_states")
        if counts.opened - counts.settled >= MAX_GOALS // 2:
            raise ValueError(f"{MAX_GOALS // 2} trajectories are already waiting for their time")
        spline.require_near(stamp, present.now)
        if present.is_steered and stamp > present.now + settings.reference_timeout:
            raise ValueError(
                "a streamed reference or a moving frame is being followed, so it is unknown where "
                "the robot will be at that stamp; stamp it 0 for now"
            )

    def _whole(self, present: Snapshot, planned: Plan) -> Spline:
        """Return the loop's motion from now on."""
        controller, (old, new, _) = self.supervisor.controller, planned
        if not len(new.links):
            # The new motion starts where the old one is forecast to be, so that must not change.
            new = new._replace(
                links=duplicate(present.motion.links), travels=present.motion.travels
            )
            np.asarray(new.links)["source"] = NO_SOURCE
        whole = spliced(old, new, present.now, controller.checker.settings.period)
        capacity = controller.reference.motions.times.shape[1]
        if len(whole.times) > capacity:
            raise ValueError(
                f"with the motion before it, it needs {len(whole.times)} points, "
                f"and max_points is {capacity}"
            )
        _update_links(whole)
        if present.is_paused:
            whole.timing.stop_start, whole.timing.stop_duration = new.times[0] - 1, 1
        return whole


class RepeatedCheck:
    """Checks the attempts to hand over one motion. An end that has passed is not checked again."""

    def __init__(self) -> None:
        self._passed: Spline | None = None
        self._since = NEVER

    def passes(self, takeover: Takeover, motion: Spline) -> bool:
        """The checker must be at the motion's start."""
        checker, self._since = takeover.checker, min(self._since, takeover.present.now)
        changes, end = checker.model.payload_times, motion.times[-1]
        # A payload that is due, or a frame, would meet another part of a motion that is delayed.
        if self._passed and not (
            ((changes > self._since) & (changes != NEVER)).any() or takeover.present.is_steered
        ):
            end = _common_tail_start(motion, self._passed)
        if not is_feasible(checker, motion, int(motion.times[0]), int(end), False):
            return False
        self._passed = motion
        return True


def at_once_or_from_rest(plan: Callable[[Takeover], Plan], takeover: Takeover) -> Plan:
    """If the robot is too fast for this plan, stop along its path first."""
    if spline.rest_time(takeover.old) <= takeover.time:
        return plan(takeover)
    try:
        return plan(takeover._replace(checker=duplicate(takeover.checker)))
    except ValueError:
        return plan(braked(takeover))


def braked(takeover: Takeover) -> Takeover:
    """Return the takeover at the end of a stop along the old path."""
    present, checker, old, time = takeover
    if old.timing.stop_start == NEVER:
        old, probe = old._replace(timing=duplicate(old.timing)), duplicate(checker)
        traverse(probe, old, present.now, time)
        _plan_stop(probe, duplicate(probe.trial), old, time)
    return Takeover(present, checker, old, max(time, spline.rest_time(old)))


def traverse(checker: Checker, motion: Spline, start: int, end: int) -> bool:
    """Move `checker.trial` along a motion in both spaces, ignoring the limits."""
    moving_for = min(max(spline.rest_time(motion) - start, 0), end - start)
    count = min(moving_for // checker.settings.period + 2, _TRAVERSE_STEPS) if moving_for else 0
    steps = np.linspace(0, moving_for, count).astype(np.int64)
    return bool(_visit_times(checker, motion, np.append(start + steps, end)))


def _update_links(motion: Spline) -> None:
    """Set until when the motion needs each of its links, and free those that it does not need."""
    for column, link in enumerate(motion.links, -len(motion.links)):
        if link.interval and len(used := np.flatnonzero(motion.knots[:, :, column].any(axis=1))):
            link.until = int(np.append(motion.times, NEVER)[used[-1] + 1])
        else:
            link.interval, link.source, link.until = 0, NO_SOURCE, UNKNOWN


def _common_tail_start(motion: Spline, other: Spline) -> int:
    """Return the time from which `motion` equals the tail of `other`, up to a time shift."""
    tail = slice(-min(len(motion.times), len(other.times)), None)
    times, knots = motion.times[tail], motion.knots[tail]
    differs = times - times[-1] != other.times[tail] - other.times[-1]
    differs |= (np.abs(knots - other.knots[tail]) > _KNOT_TOLERANCE).any(axis=(1, 2))
    return int(times[min(np.flatnonzero(differs).max(initial=-1) + 1, len(times) - 1)])
