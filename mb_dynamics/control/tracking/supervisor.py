"""The Python side of a running controller: it reads snapshots and gives orders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.control.motion import NEVER, SECOND, Motion, rest_time
from mb_dynamics.control.records import duplicate, fence
from mb_dynamics.control.tracking.checking import Checker
from mb_dynamics.control.tracking.controller import (
    OWN_KNOTS,
    OWN_SLOTS,
    PLANNED_SLOTS,
    UNKNOWN,
    Controller,
    Progress,
)
from mb_dynamics.control.tracking.findings import Finding, Problem
from mb_dynamics.control.tracking.orders import Mailbox, Request
from mb_dynamics.control.tracking.spaces import WRENCH_SIZE

Copied = TypeVar("Copied")

_LONGEST_WAIT = 3600 * SECOND


def require_near(stamp: int, now: int) -> None:
    """What is stamped by another clock would be accepted, and then never happen."""
    if now != UNKNOWN and stamp - now > _LONGEST_WAIT:
        raise ValueError(
            f"it is stamped {(stamp - now) / SECOND:.6g} s ahead, more than an hour; "
            "check the clocks and use_sim_time"
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The controller between two cycles."""

    progress: Progress
    motion: Motion
    findings: Sequence[Finding]

    @property
    def now(self) -> int:
        return int(self.progress.now)

    @property
    def is_moving(self) -> bool:
        return bool(self.progress.streaming or self.now < rest_time(self.motion))

    @property
    def is_braking(self) -> bool:
        return self.is_moving and self.motion.timing.stop_start != NEVER

    @property
    def is_streamed(self) -> bool:
        """Whether the motion came from a stream, even if that has stopped."""
        return self.progress.slot in OWN_SLOTS and self.motion.timing.count > 1

    @property
    def state(self) -> str:
        progress = self.progress
        if not progress.active:
            return "braking" if progress.commanding else "inactive"
        if progress.at_fault:
            return "fault"
        if self.is_moving:
            return "streaming" if progress.streaming else "braking" if self.is_braking else "moving"
        return "holding" if progress.commanding else "waiting"


class Supervisor:
    """For use from one thread. `pause` must let the loop run, and raise if it has ended."""

    def __init__(self, controller: Controller, mailbox: Mailbox, pause: Callable[[], None]) -> None:
        self.controller = controller
        self._mailbox = mailbox
        self._pause = pause

    def read(self, copy: Callable[[], Copied]) -> Copied:
        """Call `copy` until the loop has changed nothing meanwhile."""
        progress = self.controller.progress
        while True:
            for _ in range(8):
                sequence = progress.sequence
                fence()
                copied = copy()
                fence()
                if sequence % 2 == 0 and sequence == progress.sequence:
                    return copied
            self._pause()

    def snapshot(self) -> Snapshot:
        return self.read(self._copy_snapshot)

    def checkpoint(self) -> tuple[Snapshot, Checker]:
        """A snapshot, and a checker of this thread's own at its reference, without the wrench."""
        shared = self.controller.checker._replace(trial=self.controller.reference)
        checker = duplicate(shared)
        snapshot, trial = self.read(lambda: (self._copy_snapshot(), duplicate(shared.trial)))
        checker.model.load[:WRENCH_SIZE] = 0
        return snapshot, checker._replace(trial=trial)

    def order(self, request: Request, cause: Problem = Problem.NONE) -> bool:
        """Wait until the loop has obeyed, and return whether it granted the request."""
        order = self._mailbox.order
        order.request, order.cause = request, cause
        fence()
        order.issued += 1
        while order.obeyed != order.issued:
            self._pause()
        fence()
        return bool(order.granted)

    def follow(self, motion: Motion, planned_from: Snapshot, deadline: int) -> bool:
        """Hand over a motion; False if the loop is past `deadline` or has changed its own."""
        motions, order, count = self.controller.motions, self._mailbox.order, len(motion.times)
        slot = next(slot for slot in PLANNED_SLOTS if slot != planned_from.progress.slot)
        motions.times[slot, :count] = motion.times
        motions.spaces[slot, :count] = motion.spaces
        motions.knots[slot, :count] = motion.knots
        motions.timings[slot] = motion.timing  # type: ignore[index]
        order.slot, order.deadline = slot, deadline
        order.generation = planned_from.progress.generation
        return self.order(Request.FOLLOW)

    def set_gains(self, kp: Sequence[float], kd: Sequence[float]) -> None:
        self._mailbox.gains[0], self._mailbox.gains[1] = kp, kd
        self.order(Request.SET_GAINS)

    def set_payload(self, parameters: Floats, time: int) -> None:
        """Carry this payload from `time` on, or at once if that is 0, until one that is later."""
        model, mailbox = self.controller.checker.model, self._mailbox
        now, times = self.read(lambda: (self.controller.progress.now, model.payload_times.copy()))
        require_near(time, now)
        schedule = {
            start if start > now else -NEVER: payload
            for start, payload in zip(times, model.payloads, strict=True)
            if start != NEVER
        }
        schedule[time if time and time > now else -NEVER] = parameters
        if len(schedule) > len(times):
            raise ValueError(f"{len(times) - 1} payloads are already waiting for their time")
        starts = sorted(schedule)
        mailbox.payload_times[:] = NEVER
        mailbox.payload_times[: len(starts)] = starts
        mailbox.payloads[: len(starts)] = np.array([schedule[start] for start in starts])
        self.order(Request.SET_PAYLOADS)

    def _copy_snapshot(self) -> Snapshot:
        progress, motions = duplicate(self.controller.progress), self.controller.motions
        slot = progress.slot
        arrays = motions.times[slot], motions.spaces[slot], motions.knots[slot]
        if slot in OWN_SLOTS:
            arrays = tuple(array[:OWN_KNOTS].copy() for array in arrays)
        motion = Motion(*arrays, duplicate(motions.timings[slot]))
        return Snapshot(progress, motion, duplicate(self.controller.findings))
