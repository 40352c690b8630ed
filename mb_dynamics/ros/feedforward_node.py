"""The lifecycle node that turns references into efforts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from threading import Event
from typing import TYPE_CHECKING, Any

from rclpy.executors import Executor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_srvs.srv import Trigger

from mb_dynamics.controller import modes
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.settings import Tuning
from mb_dynamics.controller.supervision.parameters import require_limits
from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.feedforward.commands import Requests
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.feedforward.display import DISPLAY_PERIOD, Display
from mb_dynamics.ros.feedforward.exchange import EFFORT_COMMAND
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.feedforward.status import StatusPublisher
from mb_dynamics.ros.feedforward.threads import executor_waker
from mb_dynamics.ros.startup.parameters import Parameters, load_robot
from mb_dynamics.ros.startup.process import REFUSALS, run_node
from mb_dynamics.ros.transport.endpoints import leave_clock_topic
from mb_dynamics.solver.robot import Robot

if TYPE_CHECKING:
    from mb_dynamics.ros.feedforward.action import TrajectoryAction

NAME = "feedforward"

# In seconds of wall time.
_OUTCOME_PERIOD = 0.005
_DESCRIPTION_TIMEOUT = 5.0
# In seconds of the node's time.
_STOP_TIMEOUT = 2.0

_STOPPING = "the robot is still stopping"
_FAR_FROM_COMMAND = (
    "the measurement is far from the drives' last position command. If it is right, deactivate "
    "and activate the node"
)


@dataclass(frozen=True)
class _Configured:
    loop: ControlLoop
    requests: Requests
    display: Display
    action: "TrajectoryAction | None"


class FeedforwardNode(LifecycleNode):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(NAME, **options)
        leave_clock_topic(self)
        self._options = Parameters(self, FeedforwardParameters)
        self._options.in_use, self._options.on_change = False, self._apply_parameters
        self._status = StatusPublisher(self)
        self._parts: _Configured | None = None
        self._robot: Robot | None = None
        self._wakeup = self.create_guard_condition(self._report)
        self.create_service(Trigger, "~/reset_fault", self._on_reset_fault)
        for service, is_paused in (("~/pause", True), ("~/resume", False)):
            self.create_service(Trigger, service, partial(self._on_pause, is_paused))

    def prepare(self) -> None:
        if self._options.values.autostart:
            self._robot = load_robot(self, self._options.values)
            _require_success(self.trigger_configure(), "configure")

    def run(self, executor: Executor, stopping: Event) -> None:
        if self._parts:
            # In lockstep the first state is sent only once, so its answer needs a subscriber.
            commands = self._parts.loop.topics.publishers[EFFORT_COMMAND]
            while self._options.values.lockstep and not commands.get_subscription_count():
                if stopping.wait(DISPLAY_PERIOD):
                    return
            _require_success(self.trigger_activate(), "activate")
        with executor_waker(self._report_period, self._has_work, self._wakeup.trigger):
            while not stopping.is_set():
                executor.spin_once()

    def destroy_node(self) -> None:
        self._transition(self._clean_up)
        super().destroy_node()

    def on_configure(self, state: Any) -> Any:
        return self._transition(self._configure)

    def on_activate(self, state: Any) -> Any:
        return self._transition(self._activate)

    def on_deactivate(self, state: Any) -> Any:
        return self._transition(self._deactivate)

    def on_cleanup(self, state: Any) -> Any:
        return self._transition(self._clean_up)

    on_shutdown = on_error = on_cleanup

    def _transition(self, step: Callable[[], None]) -> Any:
        # rclpy would swallow the exception and its message.
        try:
            step()
        except Exception as error:
            self.get_logger().error(str(error) if isinstance(error, REFUSALS) else repr(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        values = self._options.values
        robot, self._robot = self._robot or load_robot(self, values, _DESCRIPTION_TIMEOUT), None
        _checked_tunings(values, robot)
        self.get_logger().info(f"preparing {robot.name}; the first time, compiling takes a while")
        loop = ControlLoop(self, robot, values)
        requests, action = Requests(self, loop, self._status), None
        if find_spec("control_msgs"):
            from mb_dynamics.ros.feedforward.action import TrajectoryAction

            action = TrajectoryAction(self, loop, requests)
        self._parts = _Configured(loop, requests, Display(self, loop), action)
        try:
            self._apply_parameters(replace(values, payload_mass=0.0), values)
        except ValueError:
            self._clean_up()
            raise
        self._options.in_use = True
        self._status.watch(loop)
        self.get_logger().info(
            f"commands are for {', '.join(robot.actuators)}, in this order; "
            f"the task coordinates are {', '.join(robot.coordinates)}"
        )

    def _activate(self) -> None:
        if self._parts:
            require_limits(self._parts.loop.robot)
            self._parts.loop.supervisor.fire(modes.Event.ACTIVATE)
            self._parts.loop.wait_for_power()
            self._status.update()

    def _deactivate(self) -> None:
        if self._parts:
            self._parts.loop.supervisor.fire(modes.Event.DEACTIVATE, Problem.DEACTIVATED)
            self._report()
            self._parts.loop.release()
            self._status.update()

    def _clean_up(self) -> None:
        if not (parts := self._parts):
            return
        try:
            self._deactivate()
        finally:
            self._parts, self._options.in_use = None, False
            if parts.action:
                parts.action.close()
            parts.display.close()
            parts.requests.close()
            parts.loop.close()
            self._status.watch(None)

    def _apply_parameters(self, old: FeedforwardParameters, new: FeedforwardParameters) -> None:
        if not self._parts:
            return
        loop = self._parts.loop
        tunings = _checked_tunings(new, loop.robot)
        if new.payload_mass != old.payload_mass:
            try:
                self._parts.requests.carry(Payload(new.payload_mass), 0)
            except ValueError as error:
                raise ValueError(f"parameter payload_mass is refused: {error}") from None
        new.write_to(loop.supervisor.controller.checker.settings)
        loop.supervisor.set_tunings(tunings)

    def _on_reset_fault(self, request: Any, response: Any) -> Any:
        response.success, response.message = True, "there is no fault"
        loop = self._parts.loop if self._parts else None
        if loop and loop.supervisor.snapshot().has(modes.AT_FAULT):
            loop.wait_while(lambda present: present.has(modes.STOPS), _STOP_TIMEOUT)
            self._status.update()
            why = _STOPPING if loop.supervisor.snapshot().has(modes.STOPS) else _FAR_FROM_COMMAND
            if loop.supervisor.fire(modes.Event.RESET):
                why = "it has come back"
                loop.wait_for_power()
            self._status.update()
            present = loop.supervisor.snapshot()
            response.success = not present.has(modes.AT_FAULT)
            response.message = f"the state is {present.state}"
            if not response.success:
                response.message = f"{why}; the fault is: {loop.supervisor.describe_fault(present)}"
        return response

    def _on_pause(self, is_paused: bool, request: Any, response: Any) -> Any:
        try:
            if not self._parts:
                raise ValueError("the node is not configured")
            self._parts.loop.commander.pacing.set_paused(is_paused)
            response.success = True
        except ValueError as error:
            response.success, response.message = False, str(error)
        self._status.update()
        return response

    def _report_period(self) -> float:
        """A sender may be waiting for an outcome before it sends its next request."""
        return (
            _OUTCOME_PERIOD if self._status.expects_outcome(3 * DISPLAY_PERIOD) else DISPLAY_PERIOD
        )

    def _has_work(self) -> bool:
        """The waker calls this on its own thread."""
        if not (parts := self._parts):
            return self._status.is_outdated()
        parts.loop.require_alive()
        return (
            self._status.is_outdated()
            or parts.display.is_due
            or bool(parts.action and parts.action.is_due)
        )

    def _report(self) -> None:
        if self._parts:
            self._parts.loop.require_alive()
            self._parts.display.publish()
            if self._parts.action:
                self._parts.action.publish_feedback()
        self._status.update()


def _checked_tunings(values: FeedforwardParameters, robot: Robot) -> Sequence[Tuning]:
    for name in ("payload_mass", "payload_tolerance", "max_contact_force", "max_contact_moment"):
        if getattr(values, name) and not robot.mechanism.task:
            raise ValueError(f"parameter {name} needs a task link to carry it; set task")
    values.fence_for(robot)
    return values.tunings_for(robot)


def _require_success(result: Any, transition: str) -> None:
    if result != TransitionCallbackReturn.SUCCESS:
        raise RuntimeError(f"could not {transition}, for the reason above")


def main() -> int:
    return run_node(NAME, FeedforwardNode)


if __name__ == "__main__":
    raise SystemExit(main())
