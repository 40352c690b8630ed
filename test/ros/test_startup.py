"""How the nodes find their robot, and how they refuse to start."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from numpy.testing import assert_allclose
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.rig import MILLISECOND, SECOND, Rig, trajectory
from scipy.spatial.transform import Rotation
from std_msgs.msg import String

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.core import cache
from mb_dynamics.ros.transport.endpoints import DESCRIPTION_QOS
from support.sweeps import long_test

DATA = Path(__file__).parent.parent / "data"


@pytest.mark.parametrize(
    ("node", "parameters", "reason"),
    [
        ("feedforward", {"robot": "no_such.urdf"}, "no_such.urdf"),
        ("feedforward", {"robot": "delta", "kp": [1.0, 2.0]}, "kp has 2 values"),
        ("feedforward", {"robot": "delta", "rate": 0}, "rate must be a number from 1"),
        (
            "simulator",
            {"robot": "delta", "lockstep": True, "lockstep_timeout": 0.1},
            "no controller",
        ),
        ("pick_place", {"robot": "delta", "task": "platform:x,y"}, "needs the coordinates x and z"),
    ],
)
def test_a_node_that_cannot_work_says_why_and_exits(session, node, parameters, reason):
    process = session.start(node, parameters)
    assert process.process.wait(300) == 1
    assert reason in process.log
    assert "Traceback" not in process.log


def test_the_sender_does_not_wait_for_a_node_at_fault(session, delta):
    rig = Rig(session, delta, "/at_fault")
    rig.start_afresh()
    for later in (SECOND, SECOND + MILLISECOND):
        rig.measure(rig.time + later, rig.home)
    reason = rig.wait_for_state("fault")["reason"]
    sender = session.start("pick_place", {"robot": "delta"}, ["-r", "__ns:=/at_fault"])
    assert sender.process.wait(300) == 1
    assert reason in sender.log


def test_the_lifecycle_by_hand_with_a_description_from_its_topic(session, delta):
    def transition(label):
        request = {"transition": Transition(label=label)}
        return session.call(ChangeState, "feedforward/change_state", **request).success

    def set_parameter(name, value):
        change = [Parameter(name, value=value).to_parameter_msg()]
        assert (
            session.call(SetParameters, "feedforward/set_parameters", parameters=change)
            .results[0]
            .successful
        )

    description = session.node.create_publisher(String, "robot_description", DESCRIPTION_QOS)
    description.publish(String(data=delta.urdf.replace('effort="160"', 'effort="0"')))
    process = session.start("feedforward", {"autostart": False, "max_tracking_eror": 0.1})
    assert transition("configure")
    assert not transition("activate")
    assert "motor1 needs positive limits" in process.log
    assert "did you mean 'max_tracking_error'" in process.log

    assert transition("cleanup")
    set_parameter("robot", "delta")
    set_parameter("cpu_affinity", [4095])
    set_parameter("actuators", ["motor3", "motor1", "motor2"])
    assert transition("configure")
    assert transition("activate")
    assert "commands are for motor3, motor1, motor2" in process.log
    assert "cpu_affinity [4095] is not in effect" in process.log
    assert transition("shutdown")
    assert process.stop() == 0


def test_real_time_options_take_effect_or_warn(session, delta):
    cpu = max(os.sched_getaffinity(0))
    rig = Rig(
        session,
        delta,
        "/pinned",
        transport="compiled",
        cpu_affinity=[cpu],
        realtime_priority=1,
        lock_memory=True,
    )
    threads = [int(task.name) for task in Path(f"/proc/{rig.process.process.pid}/task").iterdir()]
    urgent = [thread for thread in threads if os.sched_getscheduler(thread) == os.SCHED_FIFO]
    if "realtime_priority is not in effect" in rig.process.log:
        assert not urgent
    else:
        assert [os.sched_getaffinity(thread) for thread in urgent] == [{cpu}]
    assert any(os.sched_getaffinity(thread) == {cpu} for thread in threads)
    status = Path(f"/proc/{rig.process.process.pid}/status").read_text()
    is_locked = status.split("VmLck:")[1].split()[0] != "0"
    assert is_locked != ("lock_memory is not in effect" in rig.process.log)


def test_a_robot_without_a_task_turns_and_takes_no_load(session):
    robot = mb.load(DATA / "four_bar" / "robot.urdf")
    rig = Rig(session, robot, "/four_bar")
    rig.start_afresh()
    rig.move(2 * np.pi, 1.0)
    run = rig.run(1000)
    assert_allclose(run.positions[-1], rig.home + 2 * np.pi)
    assert_allclose(run.efforts[-1], rig.at_rest()[1], atol=1e-7)
    assert "no task link" in rig.carry(1.0)["reason"]
    rig.push(np.ones(6))
    rig.wait_for_warning("no task link")


@long_test
def test_a_wrench_in_the_task_frame_turns_with_it(session):
    task = "platform:x,y,z,roll,pitch,yaw"
    robot = mb.load(DATA / "stewart" / "robot.urdf", task=task)
    rig = Rig(session, robot, "/stewart", task=task)
    rig.start_afresh()
    offset, wrench = np.array([0.01, 0, 0.02, 0.1, -0.15, 0.2]), np.array([10.0, -20, 30, 1, 2, 3])
    assert "accepted" in rig.send(trajectory(robot.actuators, (0.3, rig.at_rest(offset)[0])))
    rig.run(300)
    rig.push(wrench, "platform")
    turn = Rotation.from_euler("xyz", (robot.home_coordinates + offset)[3:])
    in_root = turn.apply(wrench.reshape(2, 3)).ravel()
    assert_allclose(rig.run(1).efforts[0], rig.at_rest(offset, wrench=in_root)[1], atol=1e-6)


def test_a_wrench_turns_with_a_task_frame_whose_turn_is_not_a_coordinate(session):
    robot = mb.load(DATA / "five_bar" / "robot.urdf")
    rig, offset = Rig(session, robot, "/five_bar"), np.array([0.05, -0.04])
    rig.start_afresh()
    rig.move(offset, 0.3)
    rig.run(300)
    rig.push(np.arange(6.0), "tool")
    pose = robot.positions_at(robot.coordinates, robot.home_coordinates + offset)
    turn = Rotation.from_euler("xyz", robot.coordinates_at(pose, ["roll", "pitch", "yaw"]))
    in_root = turn.apply(np.arange(6.0).reshape(2, 3)).ravel()
    assert_allclose(rig.run(1).efforts[0], rig.at_rest(offset, wrench=in_root)[1], atol=1e-7)


def test_the_limits_of_passive_joints_are_checked(session):
    text = mb.load("delta").urdf.replace('lower="-0.9" upper="0.9"', 'lower="-0.2" upper="0.2"')
    rig = Rig(session, mb.load(text), "/narrow")
    rig.start_afresh()
    refusal = rig.send(trajectory(["x", "y", "z"], (1.0, [0, 0.2, -0.75])))
    assert "rod1a_top is at 0.200" in refusal["reason"]
    assert "past its position limit" in refusal["reason"]
    rig.move(np.array([0, 0.15, 0]), 1.0)


def test_redundant_actuators_may_be_measured_but_not_sent_in_disagreement(session):
    file = DATA / "five_bar" / "robot.urdf"
    actuators = mb.load(file).joints[:3]
    rig = Rig(session, mb.load(file, actuators=actuators), "/redundant", actuators=actuators)
    rig.start_afresh()
    offset = np.array([0.02, 0.01])
    rig.move(offset, 0.3)
    run = rig.run(300, error=np.array([0.002, 0, 0]))
    assert_allclose([run.positions[-1], run.efforts[-1]], rig.at_rest(offset), atol=1e-7)
    refusal = rig.send(trajectory(actuators, (1, rig.position + np.array([0.1, 0, 0]))))
    assert "from where the other actuators put it" in refusal["reason"]


def test_after_compile_the_node_has_nothing_left_to_compile(session, tmp_path, monkeypatch):
    # A cache that no other test writes to meanwhile, with all that is compiled so far.
    (own := tmp_path / "cache").mkdir()
    for entry in cache.writable_directory().iterdir():
        (own / entry.name).symlink_to(entry)
    monkeypatch.setenv("MB_DYNAMICS_CACHE", str(own))
    # An arm length that no earlier run has left in the cache.
    robot = mb.load("delta", arguments={"arm_length": 0.35 + time.time() % 1 * 1e-6})
    (tmp_path / "robot.urdf").write_text(robot.urdf)
    assert main(["compile", str(tmp_path / "robot.urdf")]) == 0
    entries = set(own.iterdir())
    # In a fresh interpreter, since a fork has compiled code loaded already.
    Rig(session, robot, "/compiled_ahead", prefix=["env"]).start_afresh()
    assert set(own.iterdir()) == entries
