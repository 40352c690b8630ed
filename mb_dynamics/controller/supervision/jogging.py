"""Jogging. Each velocity becomes a short motion that ends at rest, unless another follows."""

from functools import partial
from itertools import takewhile

import numpy as np

from mb_dynamics.controller.realtime.goals import Outcome
from mb_dynamics.controller.realtime.requests import NO_GOAL
from mb_dynamics.controller.realtime.transitions import STREAM_PAUSE
from mb_dynamics.controller.supervision.handover import (
    Handover,
    Plan,
    RepeatedCheck,
    Takeover,
    at_once_or_from_rest,
    is_feasible,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.records import duplicate
from mb_dynamics.trajectory.retiming import ramp_end
from mb_dynamics.trajectory.spline import SECOND, TASK_SPACE, UNKNOWN, Spline, spline_through

#: The robot goes no faster than it could for this much longer, so it slows down before a limit.
_LOOK_AHEAD = 3 * SECOND // 10
_LOOK_AHEAD_STEP = SECOND // 200
_RAMP_FACTORS, _HALVINGS, _BISECTIONS = (1, 2, 4, 8, 16), 40, 5
_SLOWEST = 1e-6


class Jog:
    def __init__(self, handover: Handover) -> None:
        self._handover, self._goal = handover, NO_GOAL
        self._received_at, self._is_interrupted = UNKNOWN, False

    def command(self, rates: Floats) -> None:
        """Move at these rates of the task coordinates. Raises ValueError if that is refused.

        Once anything else has ended a jog, the sender must let go, or it would restart the robot.
        """
        supervisor = self._handover.supervisor
        present = supervisor.snapshot()
        outcome = supervisor.outcome(self._goal)[0] if self._goal != NO_GOAL else Outcome.FINISHED
        is_held = abs(present.now - self._received_at) < STREAM_PAUSE and bool(rates.any())
        self._is_interrupted = is_held and (self._is_interrupted or outcome == Outcome.ABORTED)
        self._received_at, self._goal = present.now, NO_GOAL
        if self._is_interrupted:
            raise ValueError("the jog was ended; to jog again, first send a zero twist")
        if not rates.any() and outcome != Outcome.PENDING:
            return
        self._is_interrupted = True
        if present.is_paused:
            raise ValueError("the node is paused")
        plan = partial(at_once_or_from_rest, partial(self._plan, rates * self._handover.scaling))
        self._goal = self._handover.run(plan, is_brief=True, is_scalable=False)
        self._is_interrupted = False
        if not rates.any():
            self._received_at = UNKNOWN

    def _plan(self, rates: Floats, takeover: Takeover) -> Plan:
        start, checker = self._handover.point_at(takeover, TASK_SPACE), takeover.checker
        velocity = np.pad(rates, (0, start.shape[1] - len(rates)))
        hold = checker.settings.reference_timeout * bool(rates.any())
        coarse = duplicate(checker.settings)
        coarse.period = max(coarse.period, _LOOK_AHEAD_STEP)

        def is_clear(fraction: float, ramp: int) -> bool:
            motion = _jog(start, takeover.time, fraction * velocity, ramp, hold + _LOOK_AHEAD)
            probe = checker._replace(settings=coarse, trial=duplicate(checker.trial))
            return bool(is_feasible(probe, motion, takeover.time, int(motion.times[-1]), False))

        # Only a takeover from a fast motion needs a longer ramp. A jog can always stop in this one.
        ramps = [factor * checker.settings.min_stop_time for factor in _RAMP_FACTORS]
        ramp = next((each for each in ramps if is_clear(0.0, each)), ramps[0])
        fractions = (0.5**power for power in range(_HALVINGS))
        halvings = takewhile(lambda each: each * np.abs(rates).max() > _SLOWEST, fractions)
        fraction = step = next((each for each in halvings if is_clear(each, ramp)), 0.0)
        for _ in range(_BISECTIONS if 0 < fraction < 1 else 0):
            step /= 2
            fraction += step * is_clear(fraction + step, ramp)
        # The finer check may find a limit between the samples of the coarse one.
        for share in (1.0, 0.9):
            new = _jog(start, takeover.time, share * fraction * velocity, ramp, hold)
            own = takeover._replace(checker=checker._replace(trial=duplicate(checker.trial)))
            if RepeatedCheck().passes(own, new):
                return Plan(takeover.old, new)
        raise ValueError(self._handover.explain(checker, new))


def _jog(start: Floats, time: int, velocity: Floats, ramp: int, hold: int) -> Spline:
    """Ramp to a velocity, keep it until `hold` after the start, and ramp to rest."""
    knots, cruise = [start, ramp_end(start, velocity, ramp)], max(hold - ramp, 0)
    times = [time, time + ramp]
    for rate, duration in ((velocity, cruise), (0.0, ramp)) if velocity.any() else ():
        knots.append(ramp_end(knots[-1], rate, duration))
        times.append(times[-1] + duration)
    return spline_through(np.array(times), np.array(knots), TASK_SPACE)
