"""The simulator node, stepped through its services."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Inertia, InertiaStamped, Vector3, Wrench, WrenchStamped
from numpy.testing import assert_allclose, assert_array_equal
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from ros.rig import MILLISECOND, header
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray, String
from std_srvs.srv import Empty, SetBool, Trigger

import mb_dynamics as mb
from mb_dynamics.ros.simulator.parameters import SimulatorParameters
from mb_dynamics.ros.simulator.plant import Plant
from mb_dynamics.ros.transport.conversions import stamp_of, values_of
from mb_dynamics.ros.transport.endpoints import CLOCK_QOS, DESCRIPTION_QOS, STATUS_QOS


class Driver:
    def __init__(self, session, **parameters):
        self.session, node = session, session.node
        self.states, self.clock, self.descriptions = {}, [], []
        self.statuses, self.diagnostics, self.enabled = [], {}, []
        is_hardware, qos = parameters.get("ros2_control"), QoSProfile(depth=1000)
        states = "robot_joint_states" if is_hardware else "joint_states"
        node.create_subscription(JointState, states, self._on_state, qos)
        listen = node.create_subscription
        listen(Bool, "drives_enabled", lambda flag: self.enabled.append(flag.data), qos)
        listen(Clock, "/clock", lambda tick: self.clock.append(tick.clock), qos)
        listen(String, "robot_description", self._on_description, DESCRIPTION_QOS)
        listen(DiagnosticStatus, "simulator/status", self._on_status, STATUS_QOS)
        listen(DiagnosticArray, "/diagnostics", self._on_diagnostics, qos)
        self.commands = (
            node.create_publisher(JointState, "robot_joint_commands", qos)
            if is_hardware
            else node.create_publisher(Float64MultiArray, "effort_controller/commands", qos)
        )
        self.heartbeats = node.create_publisher(Bool, "enable_drives", qos)
        self.positions = node.create_publisher(
            Float64MultiArray, "position_controller/commands", qos
        )
        self.wrenches = node.create_publisher(WrenchStamped, "simulator/wrench", qos)
        self.payloads = node.create_publisher(InertiaStamped, "simulator/payload", qos)
        self.process = session.start("simulator", {"robot": "delta", "paused": True, **parameters})
        session.wait_for(lambda: self.states and self.wrenches.get_subscription_count(), "a state")

    def wait_for_status(self, key):
        self.session.wait_for(lambda: any(key in status for status in self.statuses), key)
        return next(status for status in self.statuses if key in status)

    def wait_for_refusals(self, count):
        """Commands are taken in order, so this also proves that the good ones before have come."""
        self.session.wait_for(lambda: self.diagnostics.get("refused_commands") == str(count), "it")

    def _on_state(self, message):
        self.states[stamp_of(message)] = message

    def _on_description(self, text):
        self.descriptions.append(text.data)

    def _on_status(self, status):
        self.statuses.append(values_of(status))

    def _on_diagnostics(self, array):
        self.diagnostics.update(values_of(array.status[0]))

    def command(self, *efforts):
        self.commands.publish(Float64MultiArray(data=efforts))

    def step(self):
        time = max(self.states) + MILLISECOND
        assert self.session.call(Trigger, "simulator/step").success
        self.session.wait_for(lambda: time in self.states, "the next state")
        return self.states[time]


def test_commands_payloads_and_services(session, delta):
    driver, reference = Driver(session), mb.Simulator(delta)
    assert driver.step().name == delta.joints
    assert_allclose(driver.step().position, delta.home, atol=1e-10, err_msg="braked at first")

    driver.payloads.publish(InertiaStamped(header=header(4 * MILLISECOND), inertia=Inertia(m=3.0)))
    driver.payloads.publish(InertiaStamped(inertia=Inertia(m=-1.0)))
    assert "negative" in driver.wait_for_status("payload_refused")["reason"]
    assert driver.wait_for_status("payload_accepted")["payload_accepted"] == "0.004000000"
    for command in [(1.0, -2.0, 3.0), (1.0, 2.0), (1.0, np.nan, 1.0), ()]:
        driver.command(*command)
    driver.wait_for_refusals(3)
    assert "it has 2 efforts" in driver.wait_for_status("command_refused")["reason"]
    assert "refused a command at 0.002 s" in driver.process.log
    for step in range(6):
        reference.payload = 3.0 * (step >= 2)
        reference.step([1, -2, 3], 1e-3)
        state = driver.step()
        assert_allclose(
            [state.position, state.velocity], [reference.positions, reference.velocities], atol=1e-9
        )
    assert list(np.array(state.effort)[delta.mechanism.actuated]) == [1, -2, 3]

    session.call(Empty, "reset_world")
    state = driver.step()
    assert_allclose(state.position, delta.home, atol=1e-10)
    assert stamp_of(state) == 9 * MILLISECOND

    assert not session.node.count_subscribers("position_controller/commands")
    for heartbeat in (False, True):
        driver.heartbeats.publish(Bool(data=heartbeat))
        session.wait_for(lambda now=heartbeat: driver.enabled[-1:] == [now], "it, while paused")

    session.call(Empty, "unpause_physics")
    assert not session.call(Trigger, "simulator/step").success
    session.wait_for(lambda: driver.clock and driver.clock[-1].nanosec > 50 * MILLISECOND, "time")
    session.call(Empty, "pause_physics")
    assert session.call(Trigger, "simulator/step").success
    session.wait_for(lambda: driver.descriptions == [delta.urdf], "the description")
    late = []
    session.node.create_subscription(Clock, "/clock", lambda tick: late.append(tick), CLOCK_QOS)
    session.wait_for(lambda: late, "the clock, by one who joins a pause")


def test_position_drives_with_faults_and_a_wrench_in_lockstep(session, delta):
    options = {"drive_mode": "position", "lockstep": True}
    driver, reference = Driver(session, **options), Plant(delta, SimulatorParameters(**options))
    assert not session.node.count_subscribers("velocity_controller/commands")

    for frame, force in [("platform", 40.0), ("", np.inf)] + [("elsewhere", 1.0)] * 20:
        wrench = Wrench(force=Vector3(x=force))
        driver.wrenches.publish(WrenchStamped(header=header(2 * MILLISECOND, frame), wrench=wrench))
    session.wait_for(lambda: driver.diagnostics.get("refused_wrenches") == "21", "the refusals")
    assert driver.wait_for_status("wrench_accepted")["wrench_accepted"] == "0.002000000"
    assert "not finite" in driver.wait_for_status("wrench_refused")["reason"]
    assert driver.process.log.count("refused a wrench") < 21
    reference.push(np.array([40.0, 0, 0, 0, 0, 0]), True, 2 * MILLISECOND)

    session.call(Empty, "unpause_physics")
    for step in range(32):
        heartbeat, power = step not in (4, 5), step not in (12, 13, 14)
        target = delta.home[delta.mechanism.actuated] + 1e-4 * step
        if power != reference.drives.has_power:
            assert session.call(SetBool, "simulator/set_drive_power", data=power).success
        driver.heartbeats.publish(Bool(data=heartbeat))
        driver.positions.publish(Float64MultiArray(data=target[:2] if step == 20 else target))
        driver.command(1.0, 2.0, 3.0)

        reference.drives.has_power = power
        reference.take_heartbeat(heartbeat)
        if step != 20:
            reference.command(target, "position")
        reference.command(np.array([1.0, 2.0, 3.0]))
        reference.advance()
        session.wait_for(lambda: reference.time in driver.states, "the next state")
        state = driver.states[reference.time]
        assert_array_equal([state.position, state.velocity, state.effort], reference.truth)
        assert any(state.effort) == (heartbeat and power)
    assert "it has 2 positions" in driver.wait_for_status("command_refused")["reason"]
    # At 0, 5, 7, 10, 13, 16, 20 and 30 ms.
    session.wait_for(lambda: len(driver.enabled) >= 8, "drives_enabled")
    assert driver.enabled == [True, False, True, True, False, True, True, True]


def test_as_hardware_in_lockstep_until_the_answers_cease(session, delta):
    chosen = {"actuators": delta.actuators[::-1], "task": "platform:z,y,x"}
    driver, reference = (
        Driver(session, ros2_control=True, lockstep=True, **chosen),
        mb.Simulator(delta),
    )
    session.wait_for(lambda: driver.descriptions, "the description")
    described = mb.load(driver.descriptions[0])
    assert (described.actuators, described.coordinates) == (chosen["actuators"], ["z", "y", "x"])
    # What ros2_control's hardware sends: all of its joints, and efforts for those that take one.
    names = ["motor3", delta.joints[1], "motor1", "motor2"]
    assert names[1] not in delta.actuators

    def answer(*efforts):
        time = max(driver.states) + MILLISECOND
        driver.commands.publish(JointState(name=names, effort=efforts))
        session.wait_for(lambda: time in driver.states, "the next state")
        return driver.states[time]

    session.call(Empty, "unpause_physics")
    for idle in (0.0, np.nan):
        assert_allclose(answer(idle, idle, idle).position, delta.home, atol=1e-10)
    for one, two, three in ([1.0, -2.0, 3.0], [0.0, 0.0, 0.0]):
        reference.step([one, two, three], 1e-3)
        assert_allclose(answer(three, one, two).velocity, reference.velocities, atol=1e-9)
    # The answer to a state from before a reset must not drive the robot after it.
    session.call(Empty, "reset_world")
    assert_allclose(answer(1.0, 2.0, 3.0).position, delta.home, rtol=0, atol=1e-10)
    reference.reset()
    reference.step([2, 3, 1], 1e-3)
    assert_allclose(answer(1.0, 2.0, 3.0).velocity, reference.velocities, atol=1e-9)
    assert not session.node.count_subscribers("effort_controller/commands")
    assert not session.node.count_publishers("joint_states")

    change = Parameter("lockstep_timeout", value=0.01).to_parameter_msg()
    session.request(SetParameters, "simulator/set_parameters", parameters=[change])
    assert driver.process.process.wait(300) == 1
    assert "no answer to the state at 0.006 s" in driver.process.log
