"""The standard action, where `control_msgs` is installed."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from ros.rig import AWAY, HOME, XYZ, trajectory

from mb_dynamics.testing import Simulation

Action = pytest.importorskip("control_msgs.action").FollowJointTrajectory
JointTolerance = pytest.importorskip("control_msgs.msg").JointTolerance


class Caller:
    def __init__(self, simulation):
        self.simulation, self.feedback, self.wait_for = simulation, [], simulation._session.wait_for
        self.client = ActionClient(simulation.node, Action, "feedforward/follow_joint_trajectory")
        self.wait_for(self.client.server_is_ready, "the action")

    def result(self, future):
        self.wait_for(future.done, "an answer", 30)
        return future.result()

    def start(self, seconds, point, **tolerances):
        goal = Action.Goal(trajectory=trajectory(XYZ, (seconds, point)), **tolerances)
        handle = self.result(self.client.send_goal_async(goal, self.feedback.append))
        self.simulation._session.set_parameters("feedforward")  # It has then dealt with the goal.
        return handle

    def outcome(self, handle):
        answer = self.result(handle.get_result_async())
        return answer.status, answer.result.error_code, answer.result.error_string


@pytest.fixture(scope="module")
def caller():
    with Simulation("delta", {"kp": 1300, "kd": 28}) as simulation:
        yield Caller(simulation)


def test_a_goal_succeeds_once_the_robot_is_there(caller):
    handle = caller.start(
        0.3, HOME + AWAY, goal_tolerance=[JointTolerance(name="motor1", position=0.02)]
    )
    caller.simulation.run(0.2)
    assert handle.status != GoalStatus.STATUS_SUCCEEDED
    recording = caller.simulation.run(0.15)
    assert caller.outcome(handle) == (GoalStatus.STATUS_SUCCEEDED, Action.Result.SUCCESSFUL, "")
    np.testing.assert_allclose(recording.coordinates[-1], HOME + AWAY, atol=1e-4)
    assert np.abs(caller.feedback[-1].feedback.error.positions).max() < 1e-3


def test_a_cancelled_goal_stops_the_robot(caller):
    handle = caller.start(1.0, HOME - AWAY)
    caller.simulation.run(0.3)
    assert caller.result(handle.cancel_goal_async()).goals_canceling
    recording = caller.simulation.run(0.9)
    assert caller.outcome(handle)[0] == GoalStatus.STATUS_CANCELED
    assert np.linalg.norm(recording.coordinates[-1] - (HOME - AWAY)) > 0.05


def test_a_replaced_goal_is_aborted(caller):
    first = caller.start(1.0, HOME + AWAY)
    second = caller.start(0.3, HOME)
    caller.simulation.run(0.35)
    assert caller.outcome(first)[::2] == (
        GoalStatus.STATUS_ABORTED,
        "another trajectory replaced it",
    )
    assert caller.outcome(second)[0] == GoalStatus.STATUS_SUCCEEDED


@pytest.mark.parametrize(
    ("seconds", "tolerance", "cause"),
    [
        (0.01, {}, "past its"),
        (1, {"position": 1e-4}, "tighter"),
        (1, {"velocity": 1.0}, "only for"),
    ],
)
def test_a_refusal_is_a_result_with_its_reason(caller, seconds, tolerance, cause):
    handle = caller.start(
        seconds, HOME - AWAY, goal_tolerance=[JointTolerance(name="motor1", **tolerance)]
    )
    status, code, reason = caller.outcome(handle)
    assert (status, code) == (GoalStatus.STATUS_ABORTED, Action.Result.INVALID_GOAL)
    assert cause in reason
