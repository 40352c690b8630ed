"""`mb_dynamics.testing`, and the page about it."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

import mb_dynamics as mb
from mb_dynamics.ros.startup.environment import private_domain
from mb_dynamics.testing.configuration import description_of
from support.sameness import numbers_of

TOP = Path(__file__).parents[2]
FIRST, CONTROLLER, SECOND = re.findall(
    r"```python\n(.*?)```", (TOP / "docs" / "testing.md").read_text(), re.DOTALL
)


@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", FIRST + SECOND))
def test_the_examples_pass(name, mb_simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pd_controller.py").write_text(CONTROLLER)
    page = {}
    exec(FIRST + SECOND, page)
    page[name](mb_simulation)


def test_a_run_goes_on_after_refusals_and_raises_when_the_node_releases_the_robot(
    mb_simulation, delta
):
    tuning = {"kp": [1300, 1300.0, 1300], "kd": np.float64(28), "wrench_timeout": 1}
    simulation = mb_simulation("delta", {**tuning, "robot": delta}, step=0.002, effort_limit=0)
    with pytest.raises(ValueError, match="feedforward refused the trajectory"):
        simulation.send([1.0], [[5.0, 0, 0]])
    with pytest.raises(ValueError, match=r"positions must have shape \(1, 3\)"):
        simulation.send([1.0], [0.0, 0, -0.7])
    with pytest.raises(ValueError, match=r"simulator refused the payload.*an hour"):
        simulation.carry(1.0, after=1e4)
    assert simulation.run(0).positions.shape == (0, len(delta.joints))

    # The controller expects a force that the robot does not feel, from the next state on.
    push = WrenchStamped()
    push.wrench.force.z = 50.0
    simulation.publish("feedforward/wrench", push)
    recording = simulation.run(0.003)
    assert list(recording.times) == [0.002, simulation.time] == [0.002, 0.004]
    assert np.abs(recording.tracking_errors[0]).max() < 1e-9
    assert np.abs(recording.tracking_errors[1]).min() > 1e-5

    # A Ctrl-C that reaches the sender together with the end of its cycle is no failure.
    command = f"{sys.executable} -m mb_dynamics.ros.pick_place_node --ros-args -p robot:=delta"
    sender = simulation.start_sender(command)
    assert len(simulation.run(2.1).times) == 1052
    sender.process.send_signal(signal.SIGSTOP)
    simulation.publish("feedforward/trajectory", JointTrajectory())
    sender.process.send_signal(signal.SIGINT)
    assert sender.stop(signal.SIGCONT) == 0

    simulation.run(0.2)
    assert simulation.diagnostics()["state"] == "holding"

    simulation.push([0, 0, -1000, 0, 0, 0])
    with pytest.raises(RuntimeError, match=r"has released the robot.*tracking error"):
        simulation.run(0.3)

    # A sender that does not wait for time to stand.
    stops = simulation.node.create_publisher(JointTrajectory, "feedforward/trajectory", 10)
    timer = simulation.node.create_timer(0.005, lambda: stops.publish(JointTrajectory()))
    with pytest.raises(RuntimeError, match="feedforward took a trajectory while time ran"):  # noqa: PT012
        for _ in range(1000):
            simulation.run(0.1)
    timer.cancel()
    simulation.close()
    assert "fault" in simulation.log


SCRIPTED = """
import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)  # SIGTERM then ends it at once.
node, answers = rclpy.create_node("scripted"), iter([[0.0] * 3] * 2 + [[0.0], [1e30] * 3])
commands = node.create_publisher(Float64MultiArray, "effort_controller/commands", 10)
answer = lambda state: commands.publish(Float64MultiArray(data=next(answers)))
node.create_subscription(JointState, "joint_states", answer, 10)
node.create_subscription(JointState, "lossy", lambda state: None, rclpy.qos.qos_profile_sensor_data)
rclpy.spin(node)
"""


def test_a_bad_controller_fails_the_test(mb_simulation):
    simulation = mb_simulation("delta", [sys.executable, "-c", SCRIPTED], effort_limit=0)
    with pytest.raises(ValueError, match="best-effort"):
        simulation.publish("lossy", JointState())
    with pytest.raises(ValueError, match="only the feedforward node"):
        _ = simulation.run(0.001).tracking_errors
    with pytest.raises(RuntimeError, match=r"refused a command at 0\.002 s: it has 1 efforts"):
        simulation.run(0.001)
    simulation.publish("effort_controller/commands", Float64MultiArray(data=[0.0] * 3))
    with pytest.raises(RuntimeError, match=r"at 0\.002 s: in lockstep each state takes one answer"):
        simulation.run(0.001)
    with pytest.raises(RuntimeError, match=r"stopped at 0\.003 s.*diverges"):
        simulation.run(0.001)


GRIPPER = """
import rclpy
from geometry_msgs.msg import Inertia, InertiaStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

def on_state(state):
    grip, step = InertiaStamped(inertia=Inertia(m=2.0)), state.header.stamp.nanosec // 10**6
    if step in (3, 12):
        print("gripping")
        grip.header.stamp.nanosec = 5_000_000
        payloads.publish(grip)
        payloads.wait_for_all_acked()
    commands.publish(Float64MultiArray(data=[1.0, -2.0, 3.0]))

rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)  # SIGTERM then ends it at once.
node = rclpy.create_node("gripper")
payloads = node.create_publisher(InertiaStamped, "simulator/payload", 1)
commands = node.create_publisher(Float64MultiArray, "effort_controller/commands", 10)
node.create_subscription(JointState, "joint_states", on_state, 10)
rclpy.spin(node)
"""


def test_a_payload_from_the_controller_counts_from_its_stamp_or_fails(mb_simulation, delta):
    simulation, twin = mb_simulation(delta, [sys.executable, "-c", GRIPPER]), mb.Simulator(delta)
    for step, velocities in enumerate(simulation.run(0.01).velocities):
        twin.payload = 2.0 * (step >= 5)
        twin.step([1, -2, 3], 1e-3)
        np.testing.assert_allclose(velocities, twin.velocities, rtol=0, atol=1e-10)
    assert "gripping" in simulation.log
    with pytest.raises(RuntimeError, match="simulator took a payload while time ran"):
        simulation.run(0.01)


@pytest.mark.parametrize(
    "options", [{"actuators": []}, {"actuators": ["motor3", "motor1"], "task": "platform:z,x"}]
)
def test_the_nodes_get_the_very_robot(options):
    robot = mb.load("delta", **options)
    assert numbers_of(mb.load(description_of(robot)["robot_description"])) == numbers_of(robot)


def scripted(old, new):
    assert old in SCRIPTED
    return [sys.executable, "-c", SCRIPTED.replace(old, new)]


@pytest.mark.parametrize(
    ("controller", "options", "error", "reason"),
    [
        ({"kpp": 1}, {}, ValueError, "did you mean 'kp'"),
        ({}, {"comand_delay": 1}, ValueError, "did you mean 'command_delay'"),
        ({}, {"task": "platform:x"}, ValueError, "task belongs to the robot"),
        ({}, {"step": 0}, ValueError, "step is 0"),
        ("sh -c 'echo goodbye'", {}, RuntimeError, "the controller ended with status 0:\ngoodbye"),
        ("no_such_program", {}, RuntimeError, "no_such_program"),
        ({"actuators": "motor2,motor1,motor3"}, {}, ValueError, "would command motor2, motor1"),
        (scripted('s", 10', 's", rclpy.qos.qos_profile_sensor_data'), {}, RuntimeError, "reliable"),
    ],
)
def test_a_start_that_fails_says_why(mb_simulation, delta, controller, options, error, reason):
    before = dict(os.environ)
    with pytest.raises(error, match=reason):
        mb_simulation(delta, controller, **options)
    assert os.environ == before


def test_domains_differ_and_may_end_in_any_order(tmp_path, monkeypatch):
    # Numbers that no other run of this test is using.
    numbers = range(1000 + 3 * os.getpid(), 1003 + 3 * os.getpid())
    monkeypatch.setattr("mb_dynamics.ros.startup.environment._DOMAINS", numbers)
    monkeypatch.setattr("mb_dynamics.ros.startup.environment._SHARED_MEMORY", tmp_path)
    monkeypatch.setattr("mb_dynamics.ros.startup.environment._layers", [])
    monkeypatch.setenv("ROS_DOMAIN_ID", str(numbers[1]))
    monkeypatch.setenv("ROS_STATIC_PEERS", "robot")
    before, first, second = dict(os.environ), private_domain(tmp_path), private_domain(tmp_path)
    taken = [domain.__enter__()["ROS_DOMAIN_ID"] for domain in (first, second)]
    assert sorted(map(int, taken)) == [numbers[0], numbers[2]]
    with pytest.raises(OSError, match="are taken"):
        private_domain(tmp_path).__enter__()
    first.__exit__(None, None, None)
    assert (os.environ["ROS_DOMAIN_ID"], os.environ.get("ROS_STATIC_PEERS")) == (taken[1], None)
    second.__exit__(None, None, None)
    assert os.environ == before


def test_the_plugin_loads_nothing_until_it_is_used():
    code = "import sys, pytest_mb_dynamics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=TOP).split()
    assert not {"mb_dynamics", "numpy", "rclpy"} & set(loaded)
