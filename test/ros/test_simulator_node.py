"""The simulator node, stepped through its services."""

import numpy as np
import pytest
from geometry_msgs.msg import Inertia, InertiaStamped
from numpy.testing import assert_allclose
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from ros.rig import MILLISECOND, header
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Empty, Trigger

import mb_dynamics as mb
from mb_dynamics.ros.endpoints import DESCRIPTION_QOS
from mb_dynamics.ros.payloads import stamp_of


class Driver:
    def __init__(self, session, **parameters):
        self.session, node = session, session.node
        self.states, self.clock, self.descriptions = {}, [], []
        qos = QoSProfile(depth=1000)
        node.create_subscription(JointState, "joint_states", self._on_state, qos)
        node.create_subscription(Clock, "/clock", lambda tick: self.clock.append(tick.clock), qos)
        node.create_subscription(
            String,
            "robot_description",
            lambda text: self.descriptions.append(text.data),
            DESCRIPTION_QOS,
        )
        self.commands = node.create_publisher(Float64MultiArray, "effort_controller/commands", qos)
        self.payloads = node.create_publisher(InertiaStamped, "simulator/payload", qos)
        self.process = session.start("simulator", {"robot": "delta", "paused": True, **parameters})
        session.wait_for(lambda: self.states and self.payloads.get_subscription_count(), "a state")

    def _on_state(self, message):
        self.states[stamp_of(message)] = message

    def command(self, *efforts):
        self.commands.publish(Float64MultiArray(data=efforts))

    def step(self):
        time = max(self.states) + MILLISECOND
        assert self.session.call(Trigger, "simulator/step").success
        self.session.wait_for(lambda: time in self.states, "the next state")
        return self.states[time]


def test_commands_payloads_and_services(session, delta):
    driver, twin = Driver(session), mb.Simulator(delta)
    assert driver.step().name == delta.joints
    assert_allclose(driver.step().position, delta.home, atol=1e-10, err_msg="braked at first")

    driver.payloads.publish(InertiaStamped(header=header(4 * MILLISECOND), inertia=Inertia(m=3.0)))
    driver.payloads.publish(InertiaStamped(inertia=Inertia(m=-1.0)))
    session.wait_for(lambda: "refused a payload" in driver.process.log, "a refusal")
    driver.command(1.0, -2.0, 3.0)
    for step, bad in enumerate([(1.0, 2.0), (1.0, np.nan, 1.0), ()] * 2):
        twin.payload = 3.0 * (step >= 2)
        twin.step([1, -2, 3], 1e-3)
        state = driver.step()
        assert_allclose(
            [state.position, state.velocity], [twin.positions, twin.velocities], atol=1e-9
        )
        driver.command(*bad)
    assert "refused a command" in driver.process.log
    assert list(np.array(state.effort)[delta.mechanism.actuated]) == [1, -2, 3]

    session.call(Empty, "reset_world")
    state = driver.step()
    assert_allclose(state.position, delta.home, atol=1e-10)
    assert stamp_of(state) == 9 * MILLISECOND

    session.call(Empty, "unpause_physics")
    assert not session.call(Trigger, "simulator/step").success
    session.wait_for(lambda: driver.clock and driver.clock[-1].nanosec > 50 * MILLISECOND, "time")
    session.call(Empty, "pause_physics")
    assert session.call(Trigger, "simulator/step").success
    session.wait_for(lambda: driver.descriptions == [delta.urdf], "the description")


@pytest.mark.parametrize(
    ("efforts", "reason"), [((1e30, 0.0, 0.0), "stopped at 0 s"), (None, "no answer to the state")]
)
def test_a_lockstep_run_fails_aloud(session, efforts, reason):
    driver = Driver(session, lockstep=True, paused=False, effort_limit=0)
    session.watched.clear()
    if efforts:
        driver.command(*efforts)
    else:
        change = Parameter("lockstep_timeout", value=0.01).to_parameter_msg()
        client = session.node.create_client(SetParameters, "simulator/set_parameters")
        session.wait_for(client.service_is_ready, "the service")
        client.call_async(SetParameters.Request(parameters=[change]))
    assert driver.process.process.wait(300) == 1
    assert reason in driver.process.log
    assert list(driver.states) == [0]
