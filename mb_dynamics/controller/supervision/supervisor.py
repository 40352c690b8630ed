"""The supervisor, which reads snapshots of a running controller and sends it requests."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mb_dynamics.controller.checking import Checker
from mb_dynamics.controller.modes import RELEASING_STOPS, STOPS, Event, Mode, has_trait
from mb_dynamics.controller.problems import Diagnostic, Problem, explain
from mb_dynamics.controller.realtime.goals import MAX_GOALS, Outcome
from mb_dynamics.controller.realtime.reference import has_stream, needs_frame
from mb_dynamics.controller.realtime.requests import Mailbox, RequestKind
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.state import (
    ESCALATION,
    FAULT,
    LOOP_KNOTS,
    LOOP_SLOTS,
    SUPERVISOR_SLOTS,
    ActiveMotion,
    Controller,
)
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.records import duplicate, fence
from mb_dynamics.trajectory.spline import Spline, rest_time

Copied = TypeVar("Copied")


class Snapshot(NamedTuple):
    """A consistent copy of the controller's state between two cycles."""

    mode: Mode
    now: int
    active: ActiveMotion
    motion: Spline
    diagnostics: Sequence[Diagnostic]
    is_paused: bool
    is_reserved: bool

    @property
    def state(self) -> str:
        if self.is_paused and self.mode in (Mode.HOLDING, Mode.MOVING):
            return "braking" if self.now < rest_time(self.motion) else "paused"
        return self.mode.state

    @property
    def is_steered(self) -> bool:
        """Whether set-points or frames keep changing the motion."""
        is_streamed = has_stream(self.active.slot, self.motion.timing)
        return bool(is_streamed or needs_frame(self.motion, self.now))

    @property
    def is_stopping(self) -> bool:
        is_moving = self.mode in RELEASING_STOPS or self.now < rest_time(self.motion)
        return self.has(STOPS) and is_moving

    def has(self, trait: int) -> bool:
        return has_trait(self.mode, trait)


class Supervisor:
    """Use it from one thread only. `pause` must let the loop run, and raise if it has ended."""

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
        """Read under the sequence lock: repeat `copy` until the loop wrote nothing during it."""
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
        """Return a snapshot, and a private checker that starts at the snapshot's reference."""
        checker, pose = duplicate(self.controller.checker), self.controller.reference.memory
        load = self.controller.checker.model.load
        snapshot, trial, checker.model.load[:] = self.read(
            lambda: (self._copy_snapshot(), duplicate(pose), load.copy())
        )
        return snapshot, checker._replace(trial=trial)

    def explain(self, report: Diagnostic) -> str:
        return explain(report, self._joints)

    def describe_fault(self, present: Snapshot) -> str:
        """Describe the last fault, and any further fault that followed it."""
        causes = (self.explain(present.diagnostics[kind]) for kind in (FAULT, ESCALATION))
        return ". Then ".join(filter(None, causes))

    def outcome(self, goal: int) -> tuple[Outcome, str]:
        """Return a goal's outcome, and the reason if it was aborted."""
        _, goals, causes = self.controller.goals
        row = goal % MAX_GOALS
        outcome, cause = self.read(lambda: (Outcome(goals[row].outcome), duplicate(causes[row])))
        return outcome, self.explain(cause) if outcome == Outcome.ABORTED else ""

    def payload_mass(self, goal: int) -> float:
        """Return the mass that was weighed on the way to a finished goal, or NaN."""
        return float(self.controller.goals.goals[goal % MAX_GOALS].payload_mass)

    def fire(self, event: Event, cause: Problem = Problem.NONE) -> bool:
        """Send an event, and return whether the present mode accepted it."""
        self._mailbox.request.event, self._mailbox.request.cause = event, cause
        return self._request(RequestKind.EVENT)

    def stop(self) -> int:
        """Request a stop. Return its goal, or NO_GOAL if the reference is already at rest."""
        self.fire(Event.STOP, Problem.STOP_REQUESTED)
        return int(self._mailbox.request.goal)

    def follow(
        self, motion: Spline, planned_from: Snapshot, start: int, goal_times: Integers | None
    ) -> int | None:
        """Hand over a motion, and return its goal, or None if it is too late or outdated.

        With `goal_times` it has no goal of its own, but leads to the pending ones at these times.
        """
        motions, request = self.controller.reference.motions, self._mailbox.request
        slot = next(slot for slot in SUPERVISOR_SLOTS if slot != planned_from.active.slot)
        count = len(motion.times)
        motions.times[slot, :count] = motion.times
        motions.spaces[slot, :count] = motion.spaces
        motions.knots[slot, :count] = motion.knots
        motions.timings[slot] = motion.timing  # type: ignore[index]
        np.asarray(motions.links)[slot], motions.travels[slot] = motion.links, motion.travels
        request.slot, request.generation = slot, planned_from.active.generation
        request.start, request.end = start, motion.times[-1]
        if goal_times is not None:
            self._mailbox.goal_times[:] = goal_times
        kind = RequestKind.FOLLOW if goal_times is None else RequestKind.RETIME
        return int(request.goal) if self._request(kind) else None

    def set_paused(self, is_paused: bool) -> None:
        self._mailbox.request.flag = is_paused
        self._request(RequestKind.SET_PAUSED)

    def reserve(self, is_reserved: bool) -> None:
        """Keep set-points and frames from changing the motion, or let them again."""
        self._mailbox.request.flag = is_reserved
        self._request(RequestKind.SET_RESERVED)

    def set_tunings(self, tunings: Sequence[Tuning]) -> None:
        np.asarray(self._mailbox.tunings)[:] = tunings
        self._request(RequestKind.SET_TUNINGS)

    def set_payloads(self, times: Integers, payloads: Floats) -> None:
        self._mailbox.payload_times[:], self._mailbox.payloads[:] = times, payloads
        self._request(RequestKind.SET_PAYLOADS)

    def _request(self, kind: RequestKind) -> bool:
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
        if slot in LOOP_SLOTS:
            arrays = tuple(array[:LOOP_KNOTS].copy() for array in arrays)
        links = duplicate(motions.links[slot]), motions.travels[slot].copy()
        motion = Spline(*arrays, duplicate(motions.timings[slot]), *links)
        reports = duplicate(self.controller.diagnostics)
        flags = bool(state.is_paused), bool(state.is_reserved)
        return Snapshot(list(Mode)[state.mode], int(state.now), track, motion, reports, *flags)
