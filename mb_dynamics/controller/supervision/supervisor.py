"""The Python side of a running controller: it reads snapshots and makes requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mb_dynamics.controller.checking import Checker
from mb_dynamics.controller.modes import LAST_STOPS, STOPS, Event, Mode, has_trait, state_name
from mb_dynamics.controller.problems import Problem, Report, explain
from mb_dynamics.controller.realtime.goals import MOST_GOALS, Outcome
from mb_dynamics.controller.realtime.requests import Kind, Mailbox
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import (
    ESCALATION,
    FAULT,
    OWN_KNOTS,
    OWN_SLOTS,
    PLANNED_SLOTS,
    Controller,
    Track,
)
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.records import duplicate, fence
from mb_dynamics.trajectory.spline import Spline, rest_time

Copied = TypeVar("Copied")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The controller between two cycles."""

    mode: Mode
    now: int
    track: Track
    motion: Spline
    reports: Sequence[Report]

    @property
    def state(self) -> str:
        return state_name(self.mode)

    @property
    def is_stopping(self) -> bool:
        is_moving = self.mode in LAST_STOPS or self.now < rest_time(self.motion)
        return self.has(STOPS) and is_moving

    def has(self, trait: int) -> bool:
        return has_trait(self.mode, trait)


class Supervisor:
    """For use from one thread. `pause` must let the loop run, and raise if it has ended."""

    def __init__(
        self,
        controller: Controller,
        mailbox: Mailbox,
        joints: Sequence[str],
        pause: Callable[[], None],
    ) -> None:
        self.controller = controller
        self._mailbox, self._joints, self._pause = mailbox, joints, pause

    def read(self, copy: Callable[[], Copied]) -> Copied:
        """Call `copy` until the loop has changed nothing meanwhile."""
        state = self.controller.state
        while True:
            for _ in range(8):
                sequence = state.sequence
                fence()
                copied = copy()
                fence()
                if sequence % 2 == 0 and sequence == state.sequence:
                    return copied
            self._pause()

    def snapshot(self) -> Snapshot:
        return self.read(self._copy_snapshot)

    def checkpoint(self) -> tuple[Snapshot, Checker]:
        """A snapshot, and a checker of this thread's own at its reference."""
        checker, pose = duplicate(self.controller.checker), self.controller.reference.pose
        load = self.controller.checker.model.load
        snapshot, trial, checker.model.load[:] = self.read(
            lambda: (self._copy_snapshot(), duplicate(pose), load.copy())
        )
        return snapshot, checker._replace(trial=trial)

    def explain(self, report: Report) -> str:
        return explain(report, self._joints)

    def fault_in(self, present: Snapshot) -> str:
        """The last fault, and what it led to."""
        causes = (self.explain(present.reports[kind]) for kind in (FAULT, ESCALATION))
        return ". Then ".join(filter(None, causes))

    def outcome(self, goal: int) -> tuple[Outcome, str]:
        """What has become of a goal, and why."""
        _, goals, causes = self.controller.goals
        row = goal % MOST_GOALS
        outcome, cause = self.read(lambda: (Outcome(goals[row].outcome), duplicate(causes[row])))
        return outcome, self.explain(cause) if outcome == Outcome.ABORTED else ""

    def fire(self, event: Event, cause: Problem = Problem.NONE) -> bool:
        """Return whether the event counts in the present mode."""
        self._mailbox.request.event, self._mailbox.request.cause = event, cause
        return self._ask(Kind.EVENT)

    def stop(self) -> int:
        """Brake to a hold. Return the goal of that, or NO_GOAL if there is nothing to brake."""
        self.fire(Event.STOP, Problem.STOP_REQUESTED)
        return int(self._mailbox.request.goal)

    def follow(self, motion: Spline, planned_from: Snapshot, start: int) -> int:
        """Hand over a motion. Return its goal: NO_GOAL if the loop is past `start` or changed."""
        motions, request = self.controller.reference.motions, self._mailbox.request
        slot = next(slot for slot in PLANNED_SLOTS if slot != planned_from.track.slot)
        count = len(motion.times)
        motions.times[slot, :count] = motion.times
        motions.spaces[slot, :count] = motion.spaces
        motions.knots[slot, :count] = motion.knots
        motions.timings[slot] = motion.timing  # type: ignore[index]
        request.slot, request.generation = slot, planned_from.track.generation
        request.start, request.end = start, motion.times[-1]
        self._ask(Kind.FOLLOW)
        return int(request.goal)

    def set_tunings(self, tunings: Sequence[Tuning]) -> None:
        np.asarray(self._mailbox.tunings)[:] = tunings
        self._ask(Kind.SET_TUNINGS)

    def set_payloads(self, times: Integers, payloads: Floats) -> None:
        self._mailbox.payload_times[:], self._mailbox.payloads[:] = times, payloads
        self._ask(Kind.SET_PAYLOADS)

    def _ask(self, kind: Kind) -> bool:
        """Wait until the loop has handled the request, and return whether it was granted."""
        request = self._mailbox.request
        request.kind = kind
        fence()
        request.issued += 1
        while request.handled != request.issued:
            self._pause()
        fence()
        return bool(request.granted)

    def _copy_snapshot(self) -> Snapshot:
        state, (track, motions, _) = duplicate(self.controller.state), self.controller.reference
        track = duplicate(track)
        slot = track.slot
        arrays = motions.times[slot], motions.spaces[slot], motions.knots[slot]
        if slot in OWN_SLOTS:
            arrays = tuple(array[:OWN_KNOTS].copy() for array in arrays)
        motion = Spline(*arrays, duplicate(motions.timings[slot]))
        reports = duplicate(self.controller.reports)
        return Snapshot(Mode(state.mode), int(state.now), track, motion, reports)
