"""Speed scaling, pause and resume: the rest of the motion is timed anew, along the same path."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS, Outcome
from mb_dynamics.controller.supervision.handover import (
    Handover,
    Plan,
    RepeatedCheck,
    Takeover,
    is_feasible,
)
from mb_dynamics.core.arrays import Integers
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory.retiming import new_clock, real_times, retimed
from mb_dynamics.trajectory.spline import (
    NEVER,
    POSITION,
    VELOCITY,
    Spline,
    progress_at,
    rest_time,
    spline_through,
)
from mb_dynamics.trajectory.waypoints import sampled

#: A lower scaling counts as 0.
LEAST_SCALING = 0.01
# In multiples of min_stop_time. A short ramp may end before the path becomes demanding.
_RAMP_FACTORS = (*1.4 ** np.arange(5), 0.7, 0.5, 0.35, *1.4 ** np.arange(5, 14))


class _Original(NamedTuple):
    """A motion as it was first handed over, its scaling then, and the clock that it runs on."""

    motion: Spline
    scaling: float
    clock: Spline


class Pacing:
    """Its methods raise ValueError if the motion cannot go on as asked, and say what it does."""

    def __init__(self, handover: Handover) -> None:
        self._handover, self._supervisor = handover, handover.supervisor
        self._is_paused = self._is_scaled_to_zero = False
        #: The last motion that was timed anew, and its count among those handed over.
        self._original: _Original | None = None
        self._count = -1

    def set_scaling(self, scaling: float) -> None:
        if not 0 <= scaling <= 1:
            raise ValueError(f"it is {scaling:g}, and must be from 0 to 1")
        before = self._is_scaled_to_zero, self._handover.scaling
        self._is_scaled_to_zero = scaling < LEAST_SCALING
        self._handover.scaling = before[1] if self._is_scaled_to_zero else scaling
        if before != (self._is_scaled_to_zero, self._handover.scaling):
            self._apply()

    def set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused:
            self._is_paused = is_paused
            self._apply()
        if self._is_scaled_to_zero and not is_paused:
            raise ValueError("the speed scaling is 0, so the robot waits for a higher one")

    def _apply(self) -> None:
        supervisor, is_paused = self._supervisor, self._is_paused or self._is_scaled_to_zero
        is_jog = not self._handover.last_scaling
        if is_paused and is_jog:
            supervisor.fire(Event.STOP, Problem.PAUSED)
        supervisor.set_paused(is_paused)
        if not (is_paused or is_jog) and supervisor.snapshot().mode in (Mode.MOVING, Mode.WAITING):
            self._retime()

    def _retime(self) -> None:
        """Go on at the new speed, or else at the old one if that is lower, or else stop."""
        handover, present = self._handover, self._supervisor.snapshot()
        if not len(self._pending(present.motion, present.now)):
            return
        original = self._original_of(present.motion)
        old_rate = float(original.clock.knots[-1, VELOCITY, 0])
        rate = handover.scaling / original.scaling
        if not (failure := self._run_at(original, rate)):
            return
        is_stopped = present.motion.timing.stop_start != NEVER
        if old_rate < rate and not (is_stopped and self._run_at(original, old_rate)):
            raise ValueError(f"this motion keeps its speed: {failure}")
        self._supervisor.fire(Event.STOP, Problem.CANNOT_RESCALE)
        raise ValueError(f"the motion is aborted: {failure}")

    def _original_of(self, motion: Spline) -> _Original:
        if self._original and self._count == self._handover.count:
            return self._original
        used = slice(motion.timing.count)
        own = spline_through(motion.times[used], motion.knots[used], motion.spaces[used])
        clock = spline_through(own.times[:1], np.array([[[0.0], [1.0], [0.0]]]), 0)
        return _Original(own, self._handover.last_scaling, clock)

    def _run_at(self, original: _Original, rate: float) -> str:
        """Hand over the rest of the motion at this rate. Return why that failed, or ""."""
        clocks: list[Spline] = []
        count = self._handover.count
        try:
            self._handover.run(partial(self._plan, original, rate, RepeatedCheck(), clocks))
        except ValueError as error:
            return str(error)
        if self._handover.count != count:
            self._original, self._count = original._replace(clock=clocks[-1]), self._handover.count
        return ""

    def _plan(
        self,
        original: _Original,
        rate: float,
        check: RepeatedCheck,
        clocks: list[Spline],
        takeover: Takeover,
    ) -> Plan | None:
        _, checker, old, time = takeover
        is_stopped = old.timing.stop_start != NEVER
        time = max(time, rest_time(old)) if is_stopped else time
        if not len(rows := self._pending(old, time)):
            return None
        takeover = takeover._replace(time=time)
        self._handover.point_at(takeover, int(sampled(old, [time]).spaces[0]))
        reading = sampled(original.clock, [progress_at(old.timing, time)[0]]).knots[0]
        reading[VELOCITY:] *= not is_stopped

        settings, new = checker.settings, old
        for factor in _RAMP_FACTORS:
            if clock := new_clock(time, reading, rate, int(factor * settings.min_stop_time)):
                new = retimed(original.motion, clock, settings.period)
                new = new._replace(links=duplicate(old.links), travels=old.travels)
                probe = checker._replace(trial=duplicate(checker.trial))
                if is_feasible(probe, new, time, int(min(clock.times[1], new.times[-1])), False):
                    # A slower motion needs no more samples along its path than it had.
                    settings.period = int(settings.period / min(rate, 1.0))
                    if not check.passes(takeover, new):
                        break
                    clocks.append(clock)
                    return Plan(old, new, self._goal_times(original.clock, clock, rows))
        raise ValueError(self._handover.explain(checker, new) or "it cannot change speed now")

    def _pending(self, motion: Spline, time: int) -> Integers:
        """Return the rows of the goals that the reference has not reached by then."""
        goals, reached = self._goals(), progress_at(motion.timing, time)[0]
        counts = self._supervisor.controller.goals.counts
        rows = np.arange(counts.settled, counts.opened) % MAX_GOALS
        is_open = (
            (goals["outcome"] == Outcome.PENDING) & ~goals["is_stop"] & (goals["end"] > reached)
        )
        return np.asarray(rows[is_open[rows]])

    def _goal_times(self, old_clock: Spline, clock: Spline, rows: Integers) -> Integers:
        goals, timeout = self._goals(), self._supervisor.controller.checker.settings.goal_timeout
        times = np.column_stack([goals["end"], goals["deadline"]])
        readings = sampled(old_clock, times[rows].ravel()).knots[:, POSITION, 0]
        ends, deadlines = real_times(clock, readings).reshape(-1, 2).T
        # An earlier deadline is the start of the next trajectory, which moves along.
        is_timeout = times[rows, 1] - times[rows, 0] >= timeout
        times[rows] = np.column_stack([ends, np.where(is_timeout, ends + timeout, deadlines)])
        return times

    def _goals(self) -> Any:
        return self._supervisor.read(np.asarray(self._supervisor.controller.goals.goals).copy)
