"""`Client` and the topics behind it, on the real nodes."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import InertiaStamped, PoseStamped, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from ros.rig import trajectory
from std_srvs.srv import Empty

from mb_dynamics.client import Client, MotionError
from mb_dynamics.ros.transport.rclpy_internals import Inbox
from mb_dynamics.testing import Simulation
from support.sweeps import long_test, sampled

TOP = Path(__file__).parents[2]
CELL = runpy.run_path(str(TOP / "examples" / "conveyor_cell.py"))
GAINS, HOME, FAR = {"kp": 1300, "kd": 28}, [0, 0, -0.75], [0.25, 0.1, -0.8]


@pytest.fixture(scope="module")
def shared():
    with Simulation("delta", GAINS) as simulation, simulation.client() as client:
        yield simulation, client


@pytest.fixture
def cell(shared):
    shared[1].move_to(HOME)
    return shared


def position(simulation):
    return simulation.robot.coordinates_at(simulation.run(0).positions[-1])


def test_a_call_returns_when_the_robot_is_there(cell):
    simulation, client = cell
    client.move_to(FAR, via=[[0, 0.2, -0.8]], blend=0.02)
    np.testing.assert_allclose(position(simulation), FAR, atol=1e-4)
    client.pick_place({"x": -0.1})
    measured, quaternion = client.pose()
    np.testing.assert_allclose(measured, position(simulation), atol=1e-8)
    np.testing.assert_allclose([*measured, *quaternion], [-0.1, 0.1, -0.8, 0, 0, 0, 1], atol=1e-4)


def test_callbacks_come_at_their_points_whatever_the_speed(cell):
    simulation, client = cell
    seen = []
    calls = dict.fromkeys((0.0, 0.1, 0.2), lambda: seen.append(position(simulation)))
    move = client.move_to(FAR, before_goal=calls, wait=False)
    client.set_speed(0.4)
    client.sleep(0.06)
    client.pause()
    held = position(simulation)
    client.sleep(0.05)
    assert (client.state, move.outcome) == ("paused", "")
    np.testing.assert_allclose(position(simulation), held, atol=1e-4)
    client.resume()
    move.wait()
    client.set_speed(1.0)
    np.testing.assert_allclose(
        np.linalg.norm(np.subtract(seen, FAR), axis=1), [0.2, 0.1, 0], atol=2.5e-3
    )


def test_a_cancelled_move_stops_and_calls_nothing(cell):
    simulation, client = cell
    move = client.move_to(FAR, before_goal={0.26: pytest.fail}, wait=False)
    client.sleep(0.005)
    move.cancel()
    assert 0.05 < np.linalg.norm(position(simulation) - FAR) < 0.26
    with pytest.raises(MotionError, match="aborted: a stop was requested"):
        move.wait()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"goal": [0, 0, -2]}, "out of reach"),
        ({"goal": [0, 0]}, "one position for each of x, y, z"),
        ({"goal": {"w": 1}}, "must be among"),
        ({"goal": FAR, "frame": "bellt"}, "unknown frame 'bellt'"),
    ],
)
def test_a_refusal_raises_with_the_reason(cell, arguments, cause):
    with pytest.raises(MotionError, match=cause) as raised:
        cell[1].move_to(**arguments)
    assert raised.value.outcome == "refused"


@pytest.mark.parametrize(
    ("frame_id", "seconds", "cause"),
    [
        ("", 1, "~/trajectory"),
        ("?blnd=1", 0, "did you mean 'blend'"),
        ("?lift=1cm", 0, "no number"),
    ],
)
def test_a_move_with_times_or_unknown_options_is_refused(cell, frame_id, seconds, cause):
    message = trajectory([*"xyz"], (seconds, FAR))
    message.header.frame_id = frame_id
    with pytest.raises(ValueError, match=cause):
        cell[0].publish("feedforward/move", message)


def test_a_goal_pose_and_a_twist_move_the_robot(cell):
    simulation, _ = cell
    goal, twist = PoseStamped(), TwistStamped()
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = FAR
    simulation.publish("feedforward/goal_pose", goal)
    simulation.run(0.2)
    twist.twist.linear.z = 0.1
    for _ in range(4):
        simulation.publish("feedforward/twist", twist)
        simulation.run(0.05)
    simulation.publish("feedforward/twist", TwistStamped())
    simulation.run(0.1)
    np.testing.assert_allclose(position(simulation), np.add(FAR, [0, 0, 0.02]), atol=1e-4)


def test_the_observer_publishes_the_wrench_and_the_mass(cell):
    simulation, client = cell
    wrenches = Inbox(simulation.node, WrenchStamped, "feedforward/external_wrench", 1)
    masses = Inbox(simulation.node, InertiaStamped, "feedforward/payload_estimate", 1)
    simulation.diagnostics()  # Discovery is in order, so the node now knows of both.
    simulation.carry(0.5, tell_controller=False)
    assert client.move_to(FAR).payload_mass == pytest.approx(0.5, rel=0.01)
    client.sleep(0.2)
    client.pose()
    assert wrenches.wait(30 * 10**9)
    assert masses.wait(30 * 10**9)
    wrench, mass = wrenches.take(), masses.take()
    simulation.carry(0.0)
    assert (wrench.header.frame_id, mass.header.frame_id) == ("base", "platform")
    assert wrench.wrench.force.z == pytest.approx(-0.5 * 9.81, rel=0.02)
    assert mass.inertia.m == pytest.approx(0.5, rel=0.01)


def test_a_lost_frame_is_reported_and_its_row_is_used_again(cell):
    simulation, client = cell
    for number in range(33):
        simulation.move_frame(f"part{number}", HOME, [0.1, 0, 0])
    simulation.publish("feedforward/frames", Odometry())
    with pytest.raises(MotionError, match="unknown frame 'part32'"):
        client.move_to([0, 0, 0], frame="part32")
    move, began = client.move_to([0, 0, 0], frame="part31", wait=False), simulation.time
    while not move.outcome:
        client.sleep(0.02)
        simulation.move_frame(
            "part31", np.add(HOME, [0.1 * (simulation.time - began), 0, 0]), [0.1, 0, 0]
        )
    assert move.outcome == "finished"
    with pytest.raises(MotionError, match="has not been updated"):
        client.sleep(0.25)
    simulation.run(0.2)
    simulation.move_frame("part32", HOME, [0, 0, 0])
    with pytest.raises(MotionError, match="has not been updated"):
        client.move_to([0, 0, 0], frame="part32")
    assert np.linalg.norm(position(simulation) - HOME) < 1e-4


def test_a_cancelled_move_in_a_frame_is_no_later_error(cell):
    simulation, client = cell
    simulation.move_frame("belt", HOME, [0.1, 0, 0])
    client.move_to([0.1, 0, 0], frame="belt", wait=False).cancel()
    client.sleep(0.01)
    assert client.state == "holding"


def test_an_interrupt_before_the_answer_still_stops_the_robot(cell, monkeypatch):
    simulation, _ = cell
    with pytest.raises(KeyboardInterrupt), simulation.client() as client:  # noqa: PT012
        spin = client._connection.spin

        def interrupt(*_):
            monkeypatch.setattr(client._connection, "spin", spin)
            raise KeyboardInterrupt

        monkeypatch.setattr(client._connection, "spin", interrupt)
        client.move_to(FAR)
    simulation.run(0.2)
    assert np.linalg.norm(position(simulation) - HOME) < 0.1


@long_test
def test_the_conveyor_cell_sorts_by_weight_and_stops_at_an_obstacle(mb_simulation, capsys):
    assert len((TOP / "examples" / "conveyor_cell.py").read_text().splitlines()) < 60
    simulation = mb_simulation("delta4", CELL["CONTROLLER"], **CELL["SENSORS"])
    parts = CELL["random_parts"](len(sampled(range(12), 3)), seed=2)
    assert len(set(parts[:-1, 3])) == 2
    np.testing.assert_allclose(CELL["sort"](simulation, parts), parts[:-1, 3], atol=0.03)
    assert "hit something" in capsys.readouterr().out

    recording = simulation.run(0)
    times, tool = recording.times, recording.coordinates
    visits = []
    for x, y, yaw, mass in parts:
        part = np.add(
            [x, y, CELL["BELT_HEIGHT"], yaw], np.outer(times, [CELL["BELT_SPEED"], 0, 0, 0])
        )
        assert (np.abs(tool - part).max(axis=1) < 1e-3).sum() > 5
        visits.append(mass > 0.5)
    is_in = np.array(
        [np.abs(tool - CELL[name]).max(axis=1) < 2e-3 for name in ("LIGHT_BIN", "HEAVY_BIN")]
    )
    assert [*np.argwhere(np.diff(is_in.astype(int)).T > 0)[:, 1]] == visits[:-1]
    assert np.linalg.norm(tool[-1] - CELL["OVER_BINS"]) > 0.05
    assert np.abs(recording.measured_velocities[-1]).max() < 0.3


@long_test
def test_two_runs_of_a_cell_are_identical():
    runs = []
    for _ in range(2):
        with Simulation("delta4", CELL["CONTROLLER"], **CELL["SENSORS"]) as simulation:
            CELL["sort"](simulation, CELL["random_parts"](3))
            runs.append(simulation.run(0).positions)
    assert np.array_equal(*runs)


@long_test
def test_the_manuals_program_runs_beside_nodes_that_keep_their_own_time(session):
    (program,) = re.findall(
        r"```python\n(.*?)```", (TOP / "docs" / "cell.md").read_text(), re.DOTALL
    )
    lockstep = {"robot": "delta", "lockstep": True, "use_sim_time": True}
    controller = session.start("feedforward", {**lockstep, **GAINS, "trigger": "joint_states"})
    session.start("simulator", lockstep)
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300)
    assert printed.split() == ["open", "the", "gripper", "[", "0.15", "0.1", "-0.7", "]"]

    with Client() as client:
        client.set_speed(0.01)
        session.call(Empty, "pause_physics")
        client._connection.timeout, timeout = 1.0, client._connection.timeout
        with pytest.raises(TimeoutError, match="stood still"):
            client.sleep(1000)
        client._connection.timeout = timeout
        session.call(Empty, "unpause_physics")
        move = client.move_to(HOME, wait=False)
        session.watched.clear()
        controller.stop()
        with pytest.raises(MotionError, match=r"deactivated|has gone"):
            move.wait()
