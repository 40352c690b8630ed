"""The feedforward node on its own timer, on both transports."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ros.rig import AWAY, HOME, KD, KP, MILLISECOND, REST, SECOND, XYZ, Rig, trajectory

from mb_dynamics.ros.transport.conversions import stamp_of

RECEIVER = """
import sys, rclpy
from std_msgs.msg import Float64MultiArray

rclpy.init()
node = rclpy.create_node("receiver")
node.create_subscription(Float64MultiArray, sys.argv[1], lambda sent: print(any(sent.data)), 1000)
rclpy.spin(node)
"""


def tick(rig, commanded=True):
    rig.time += MILLISECOND
    rig.tell_time(rig.time)
    return rig.answer(commanded)


def start_clock(rig):
    """Until the node has a time, it refuses a trajectory, and says so."""
    assert "no time yet" in rig.send(trajectory(XYZ, (1, HOME)))["reason"]
    rig.tell_time(rig.time)
    rig.session.wait_for(lambda: "accepted" in rig.send(trajectory(XYZ, (0, HOME + AWAY))), "time")


@pytest.fixture(scope="module")
def timed(module_session, transport, delta):
    rig = Rig(module_session, delta, f"/timer_{transport}", transport=transport, trigger="timer")
    yield rig
    rig.stop()


def test_life_on_a_simulated_clock(timed):
    rig = timed
    start_clock(rig)

    # With nothing measured, the first trajectory says where the robot is, and nothing is commanded.
    assert_allclose(tick(rig, commanded=False)[3], rig.at_rest(AWAY)[1], atol=1e-7)
    assert rig.commands.take() is None

    # The first measurement becomes the reference.
    rig.position = rig.home
    assert_allclose(rig.run(1).commands[0], rig.at_rest()[1], atol=1e-7)

    rig.move(AWAY, 0.3)
    assert rig.set(lead=0).successful
    rig.run(100)
    run = rig.run(2, error=0.001)
    error = run.positions[1] - (run.positions[0] + 1e-3 * run.velocities[0] - 0.001)
    feedback = KP * error + KD * (run.velocities[1] - run.velocities[0])
    assert_allclose(run.commands[1] - run.efforts[1], feedback, atol=1e-6)

    # A measurement from another clock does not count.
    rig.measure(rig.time + 1000 * SECOND, rig.home, REST)
    rig.wait_for_warning("check the clocks")

    # While the clock stands nothing is stale. Once it runs on, the robot is stopped.
    assert rig.set(exit_effort="zero").successful
    cycles = [tick(rig)]
    while cycles[-1][4].any():
        cycles.append(tick(rig))
    assert 150 <= len(cycles) < 250
    assert cycles[100][2].any()
    assert not tick(rig, commanded=False)[2].any()
    assert rig.commands.take() is None
    assert "stale" in rig.wait_for_state("fault")["reason"]

    # A simulator that restarts needs a reactivation, which may come before its first state.
    assert rig.transition("deactivate")
    assert rig.transition("activate")
    rig.time = 5 * MILLISECOND
    tick(rig, commanded=False)
    rig.position = rig.home
    assert_allclose(rig.run(2).commands, [rig.at_rest()[1]] * 2, atol=1e-7)


def test_on_the_wall_clock_until_a_signal(module_session, transport, delta):
    options = {"trigger": "timer", "use_sim_time": False, "rate": 200, "transport": transport}
    rig = Rig(module_session, delta, f"/wall_{transport}", **options)
    assert rig.set(state_timeout=60, exit_effort="zero").successful
    # Measurements are best effort, so one alone may be lost.
    rig.session.wait_for(lambda: rig.measure(0, rig.home, REST) or rig.reports.take(), "a report")
    reports = [rig.receive(rig.reports) for _ in range(20)]
    assert np.all(np.diff([stamp_of(report) for report in reports]) > 0)
    assert_allclose([report.effort for report in reports], [rig.at_rest()[1]] * 20, atol=1e-7)

    # A trajectory is replaced smoothly while time runs.
    for direction in (1, -1, 1):
        rig.move(direction * AWAY, 2)
        reports += [rig.receive(rig.reports) for _ in range(50)]
    while not np.any([report.velocity for report in reports]):
        reports.append(rig.receive(rig.reports))
    seconds = np.diff([stamp_of(report) for report in reports])[:, None] / SECOND
    velocities = np.array([report.velocity for report in reports])
    assert np.all(np.abs(np.diff(velocities, axis=0)) < 4 * seconds)

    # The node stays until its last command has reached even a receiver that is stalled.
    topic = rig.commands.subscription.topic_name
    receiver = rig.session.run("receiver", [sys.executable, "-uc", RECEIVER, topic])
    rig.session.wait_for(lambda: "True" in receiver.log, "a command")
    receiver.process.send_signal(signal.SIGSTOP)
    rig.process.process.send_signal(signal.SIGINT if transport == "rclpy" else signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        rig.process.process.wait(1)
    receiver.process.send_signal(signal.SIGCONT)
    assert rig.process.process.wait(300) == 0
    rig.session.wait_for(lambda: receiver.log.endswith("False\n"), "the last command")
    rig.session.watched.remove(receiver)
    receiver.stop(signal.SIGKILL)
    while rig.next_command().any():
        pass
    assert rig.commands.take() is None
    assert "Traceback" not in rig.process.log
