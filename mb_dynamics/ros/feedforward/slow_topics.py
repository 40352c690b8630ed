"""The feedforward node's topics outside the control cycle, which its executor serves."""

from typing import Any

from geometry_msgs.msg import InertiaStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS
from mb_dynamics.controller.supervision.payloads import admit_payload
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.model.payload import Payload
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.feedforward.status import StatusPublisher
from mb_dynamics.ros.transport import conversions
from mb_dynamics.ros.transport.messages import read_stamp, reader
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, SECOND, UNKNOWN


class Requests:
    """Receives trajectories and payloads."""

    def __init__(self, node: Node, loop: ControlLoop, status: StatusPublisher) -> None:
        self._node, self._loop, self._status = node, loop, status
        self._subscriptions = [
            node.create_subscription(
                JointTrajectory, "~/trajectory", self._on_trajectory, MAX_GOALS, raw=True
            ),
            node.create_subscription(InertiaStamped, "~/payload", self._on_payload, 100),
        ]

    def carry(self, payload: Payload, stamp: int) -> None:
        """Set a payload that the robot can hold, and brake if the trajectory cannot go on."""
        admit_payload(self._loop.supervisor, payload, stamp)
        try:
            self._loop.admission.recheck()
        except ValueError as error:
            self._loop.supervisor.fire(Event.STOP, Problem.PAYLOAD_CHANGED)
            self._node.get_logger().warning(f"braking: with the new payload, {error}")

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_trajectory(self, message: bytes) -> None:
        self._status.update()
        stream, root = reader(message), self._loop.robot.mechanism.root
        stamp = read_stamp(stream)
        frame, name = conversions.frame_and_name(conversions.read_text(stream))
        request = self._status.new_request(stamp, name)
        try:
            if not (waypoints := conversions.read_waypoints(stream)):
                self._status.accept(request, self._loop.supervisor.stop())
            elif frame in ("", root):
                self._status.accept(request, *self._loop.admission.submit(waypoints, stamp))
            else:
                raise ValueError(
                    f"its frame_id is '{frame}', and the node knows only the root link, '{root}'. "
                    "Give the points in that frame, and name it or none"
                )
        except ValueError as error:
            self._status.refuse("trajectory", request, str(error))

    def _on_payload(self, message: Any) -> None:
        _, name = conversions.frame_and_name(message.header.frame_id)
        request = self._status.new_request(conversions.stamp_of(message), name)
        try:
            self.carry(conversions.read_payload(message, self._loop.robot), request.stamp)
        except ValueError as error:
            self._status.refuse("payload", request, str(error))
        else:
            self._status.accept_payload(request)


class Display:
    """Publishes all joints for display: at the measured pose, or else at the reference."""

    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop, self._pose = node, loop, loop.robot.home
        self._publisher = node.create_publisher(JointState, "~/joint_states", 10)

    @property
    def has_subscriber(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def publish(self) -> None:
        if not self.has_subscriber:
            return
        robot, controller = self._loop.robot, self._loop.supervisor.controller
        present = self._loop.supervisor.snapshot()
        measured = all(state.time != UNKNOWN for state in controller.observer.accepted)
        if not (measured or present.active.exists):
            return
        work = controller.observer.memory if measured else controller.reference.memory
        space = ACTUATOR_SPACE if measured else present.active.space
        positions = self._loop.supervisor.read(work.outputs[space, POSITION].copy)
        try:
            self._pose = robot.positions_at(robot.actuators, positions, near=self._pose)
        except MechanismError:
            # The straight path from the last pose shown may leave the workspace.
            self._pose = robot.home
            return
        message = JointState(name=robot.joints, position=self._pose.tolist())
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(max(present.now, 0), SECOND)
        self._publisher.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
