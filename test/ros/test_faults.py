"""A few faults from end to end, on each transport, judged by what the simulated robot does."""

import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from ros.rig import trajectory
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.ros.transport.conversions import stamp_of, values_of
from mb_dynamics.ros.transport.endpoints import STATUS_QOS
from support.sweeps import sampled

GAINS, GOAL = {"kp": 1300, "kd": 28}, [0.2, 0.0, -0.8]


def motors(recording, rows):
    return rows[:, recording.robot.mechanism.actuated]


@pytest.mark.parametrize(
    ("transport", "drive_mode"),
    sampled([("compiled", "torque"), ("rclpy", "position"), ("compiled", "velocity")]),
)
def test_a_guard_door_and_an_overload(mb_simulation, transport, drive_mode):
    gains = GAINS if drive_mode == "torque" else {}
    simulation = mb_simulation("delta", {**gains, "transport": transport}, drive_mode=drive_mode)
    simulation.send([0.4], [GOAL])
    simulation.run(0.2)
    simulation.set_drive_power(False)
    stopped = simulation.run(0.05).coordinates[-1]
    assert 0.09 < stopped[0] < 0.11
    with pytest.raises(ValueError, match="no power"):
        simulation.send([0.2], [GOAL])
    simulation.set_drive_power(True)
    assert np.abs(simulation.run(0.1).coordinates[-100:] - stopped).max() < 1e-5

    simulation.push([0, 0, -1000, 0, 0, 0])
    with pytest.raises(RuntimeError, match=r"has released the robot.*tracking error"):
        simulation.run(0.25)
    recording = simulation.run(0)
    assert np.abs(recording.velocities[-1]).max() < 1e-9
    assert np.ptp(motors(recording, recording.positions[-250:]), axis=0).max() < 0.3

    simulation.push(np.zeros(6))
    simulation.reset_fault()
    restart = simulation.run(0.01).coordinates[-10:]
    assert np.abs(restart - recording.coordinates[-1]).max() < 1e-5
    simulation.send([0.3], [GOAL])
    np.testing.assert_allclose(simulation.run(0.35).coordinates[-1], GOAL, atol=2e-4)


@pytest.mark.parametrize("transport", sampled(["rclpy", "compiled"]))
def test_late_commands_end_in_the_brakes(mb_simulation, transport):
    simulation = mb_simulation("delta", {**GAINS, "transport": transport}, command_delay=0.03)
    simulation.run(0.05)
    simulation.send([0.7], [GOAL])
    with pytest.raises(RuntimeError, match=r"has released the robot.*late"):
        simulation.run(0.7)
    recording = simulation.run(0)
    assert np.abs(motors(recording, recording.velocities)).max() < 3
    assert np.abs(recording.velocities[-1]).max() < 1e-9


def test_a_killed_node_leaves_the_robot_standing(session):
    node, states, statuses = session.node, [], []
    node.create_subscription(JointState, "simulator/ground_truth", states.append, 1000)
    node.create_subscription(
        DiagnosticStatus, "feedforward/status", lambda s: statuses.append(values_of(s)), STATUS_QOS
    )
    publisher = node.create_publisher(JointTrajectory, "feedforward/trajectory", 1)
    # Long steps and slow time, so that a busy machine is no fault.
    common = {"robot": "delta", "use_sim_time": True}
    session.start("simulator", {**common, "step": 0.005, "real_time_factor": 0.1})
    tuning = {"trigger": "joint_states", "rate": 200, "kp": 40, "kd": 4, "state_timeout": 60}
    controller = session.start("feedforward", {**common, **tuning})
    session.wait_for(
        lambda: states and any(states[-1].effort) and publisher.get_subscription_count(), "efforts"
    )
    session.wait_for(lambda: statuses and statuses[-1]["state"] == "holding", "the node")
    publisher.publish(trajectory(["x", "y", "z"], (0.7, GOAL)))
    session.wait_for(lambda: max(map(abs, states[-1].velocity)) > 0.7, "the move")
    session.watched.remove(controller)
    controller.stop(signal.SIGKILL)
    last = states[-1]
    session.wait_for(lambda: max(map(abs, states[-1].velocity)) < 1e-9, "the brakes", 60)
    standing = states[-1]
    session.wait_for(lambda: stamp_of(states[-1]) > stamp_of(standing) + 3 * 10**7, "more states")
    np.testing.assert_allclose(states[-1].position, standing.position, atol=1e-9)
    assert np.abs(np.subtract(standing.position, last.position)).max() < 0.3
