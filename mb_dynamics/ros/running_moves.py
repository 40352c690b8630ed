"""Follows a client's moves in the node's time: their progress, callbacks and outcomes."""

import time
from collections.abc import Callable, Mapping
from math import inf, nan
from typing import Any, TypeAlias

from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.controller.modes import AT_FAULT, STOPS, Mode, has_trait
from mb_dynamics.controller.realtime.progress import Progress
from mb_dynamics.ros.connection import Connection, Replies, outcome_of
from mb_dynamics.ros.transport.endpoints import latest_input
from mb_dynamics.ros.transport.rclpy_internals import take_all

#: Functions to call, by the distance to the goal.
Callbacks: TypeAlias = Mapping[float, Callable[[], object]]

# The seconds by which a simulation advances while no callback needs every step.
_STRIDE = 0.005


class MotionError(RuntimeError):
    """A request was refused, or a motion did not finish."""

    def __init__(self, what: str, outcome: str, reason: str) -> None:
        super().__init__(f"{what} was {outcome}: {reason}")
        self.outcome, self.reason = outcome, reason


class RunningMove:
    """A move that the node has accepted."""

    def __init__(self, tracker: "Tracker", replies: Replies, callbacks: Callbacks) -> None:
        self._tracker, self._replies = tracker, replies
        self.goal = int(replies["accepted"]["goal"])
        self.callbacks = sorted(callbacks.items(), key=lambda each: each[0])

    @property
    def outcome(self) -> str:
        """The node's word for how it ended, such as `finished`. It is empty until then."""
        return outcome_of(self._replies)

    @property
    def payload_mass(self) -> float:
        """The kilograms that were weighed on the way, or NaN."""
        return float(self._replies.get("finished", {}).get("payload_mass", nan))

    def wait(self) -> "RunningMove":
        """Wait until the robot has arrived. If it does not, raise MotionError once it stands."""
        self._tracker.wait_until(lambda: self.outcome)
        if self.outcome not in ("finished", "stopped"):
            reason = self._tracker.await_standstill() or self._replies[self.outcome]["reason"]
            raise MotionError("the move", self.outcome, reason)
        return self

    def cancel(self) -> None:
        """Stop the robot along its path, unless this move has ended."""
        self._tracker.catch_up()
        if not self.outcome:
            self._tracker.stop()

    def call_back(self, progress: Progress) -> None:
        # A stop may carry the robot past a point, but then the move is no longer under way.
        is_under_way = progress.goal == self.goal >= progress.settled and not self.outcome
        distance = 0.0 if self.outcome == "finished" else progress.distance if is_under_way else inf
        while self.callbacks and distance <= self.callbacks[-1][0]:
            self.callbacks.pop()[1]()


class Tracker:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._publisher = connection.publisher(JointTrajectory, "move")
        self.progress = Progress(-inf, Mode.INACTIVE, True, 0, -1, inf)
        self.running: list[RunningMove] = []
        #: Whether a move has been sent but not answered, and whether the last one was in a frame.
        self._is_asking = self.is_in_frame = False
        topic, qos = f"{connection.name}/progress", latest_input(connection.advance is not None)
        self._subscription = connection.node.create_subscription(
            Float64MultiArray, topic, self._on_progress, qos
        )

    @property
    def may_be_moving(self) -> bool:
        self.catch_up()
        return self._is_asking or self.is_in_frame or not all(m.outcome for m in self.running)

    def request(self, what: str, publisher: Any, message: Any) -> Replies:
        """Send a request, and return its replies once the node has accepted it."""
        replies = self._connection.send(publisher, message)
        self._connection.wait_for(lambda: replies, f"{self._connection.name} did not answer")
        for refusal in replies.keys() & {"refused", "payload_refused"}:
            raise MotionError(what, "refused", replies[refusal]["reason"])
        return replies

    def start(
        self, message: JointTrajectory, callbacks: Callbacks, is_in_frame: bool
    ) -> RunningMove:
        self._is_asking = True
        try:
            move = RunningMove(self, self.request("the move", self._publisher, message), callbacks)
        except MotionError:
            self._is_asking = False
            raise
        self.running.append(move)
        self._is_asking, self.is_in_frame = False, is_in_frame
        return move

    def stop(self) -> None:
        self.start(JointTrajectory(), {}, False).wait()

    def catch_up(self) -> None:
        """Take the messages that are waiting, without letting time pass."""
        self._connection.catch_up()
        for progress, _ in take_all(self._subscription):
            self._on_progress(progress)

    def wait_until(self, is_done: Callable[[], object], deadline: float = inf) -> None:
        """Let time pass, and call the callbacks. `deadline` is when `is_done` is next expected."""
        connection, now, since = self._connection, self.progress.time, time.monotonic()
        while True:
            for move in list(self.running):
                if move.outcome:
                    self.running.remove(move)
                    self.is_in_frame &= move.outcome == "finished" or bool(self.running)
                move.call_back(self.progress)
            if is_done():
                return
            if not self._publisher.get_subscription_count():
                connection.drain()  # It may have reported an outcome before it ended.
                if not is_done():
                    raise MotionError("the motion", "aborted", f"{connection.name} has gone")
            elif connection.advance:
                is_close = any(move.callbacks for move in self.running)
                stride = 0.0 if is_close else min(_STRIDE, deadline - self.progress.time)
                self._synchronize(connection.advance(stride))
            else:
                connection.spin()
                if self.progress.time != now:
                    now, since = self.progress.time, time.monotonic()
                elif time.monotonic() - since > connection.timeout:
                    raise TimeoutError(
                        f"the time of {connection.name} stood still for {connection.timeout:g} s"
                    )

    def await_standstill(self) -> str:
        """Wait for the end of any stop. Return the node's fault, if it has one."""
        connection = self._connection

        def has_ended() -> bool:
            is_stopping = has_trait(self._mode, STOPS) or self._mode == Mode.FAULT_YIELDING
            return not is_stopping and self._is_status_current()

        if connection.state in ("braking", "fault") or has_trait(self._mode, AT_FAULT):
            self.wait_until(has_ended)
        return connection.summary.removeprefix("fault: ") if connection.state == "fault" else ""

    @property
    def _mode(self) -> Mode:
        return list(Mode)[int(self.progress.mode)]

    def _is_status_current(self) -> bool:
        return self._connection.status["mode"] == self._mode.name.lower()

    def _synchronize(self, now: float) -> None:
        """Wait for all that the node has to say about this instant, so that every run is alike."""

        def is_complete() -> bool:
            progress = self.progress
            is_told = all(move.outcome or move.goal >= progress.settled for move in self.running)
            return progress.time >= now - 1e-9 and is_told and self._is_status_current()

        self._connection.wait_for(is_complete, f"{self._connection.name} did not report")

    def _on_progress(self, message: Any) -> None:
        self.progress = Progress(*message.data)
