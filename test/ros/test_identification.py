"""Excite, play, record, fit and relaunch, over topics and in lockstep."""

import signal
import sys

import numpy as np
import pytest
from identification.recordings import STEP, real, write_bag
from sensor_msgs.msg import JointState

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.ros.player import connected
from mb_dynamics.ros.transport.conversions import stamp_of
from mb_dynamics.ros.transport.endpoints import cycle_output
from mb_dynamics.ros.transport.rclpy_internals import Inbox
from mb_dynamics.testing import Simulation
from mb_dynamics.trajectory.pick_place import pick_and_place
from mb_dynamics.trajectory.spline import SECOND
from support.sweeps import long_test

TUNING = {"kp": 1300.0, "kd": 28.0, "lead": 0.0005}
SENSORS = {"encoder_resolution": STEP / 8, "effort_noise": 0.3}
PLAY = [sys.executable, "-m", "mb_dynamics.cli", "play"]


def error_along_a_cycle(simulation):
    """The RMS tracking error of a pick-and-place cycle at 6 g, which is not what was fitted."""
    robot = simulation.robot
    cycle = pick_and_place(robot.coordinates, robot.home_coordinates, 0.5, 0.305, 0.025, 0.5)
    simulation.send(cycle.times / SECOND, *cycle.points.swapaxes(0, 1))
    errors = simulation.run(1.0).tracking_errors[-500:]
    return np.sqrt(np.mean(errors**2))


def recorded(simulation, seconds):
    """What a recorder hears on the topic."""
    inbox = Inbox(simulation.node, JointState, "joint_states", cycle_output(lockstep=True))
    for _ in range(round(seconds / 0.5)):
        simulation.run(0.5)
        while (state := inbox.take()) is not None:
            yield stamp_of(state) / SECOND, state.name, state.position, state.effort
    inbox.close()


@long_test
def test_the_whole_way_cuts_the_tracking_error_tenfold(tmp_path, capsys):
    motion, fitted = str(tmp_path / "motion.csv"), str(tmp_path / "fitted.urdf")
    assert not main(["excite", "delta", "--duration", "4", "-o", motion])
    with Simulation(real("delta"), {"robot": "delta", **TUNING}, **SENSORS) as simulation:
        before = error_along_a_cycle(simulation)
        simulation.run(0.05)
        player = simulation.start_sender([*PLAY, motion])
        bag = write_bag(tmp_path / "bag", recorded(simulation, 6.5))
        assert player.process.wait(300) == 0
        assert "accepted" in player.log
        assert "finished" in player.log

    assert not main(["identify", "delta", str(bag), "-o", fitted])
    assert "warning" not in capsys.readouterr().err
    with Simulation(real("delta"), {"robot": fitted, **TUNING}, **SENSORS) as simulation:
        after = error_along_a_cycle(simulation)
    print(f"RMS tracking error: {before:.3g} rad before, {after:.3g} rad after")
    assert after < before / 10


@pytest.fixture(scope="module")
def simulation():
    with Simulation(mb.load("delta"), {**TUNING, "max_tracking_error": 0.02}) as simulation:
        simulation.run(0.01)
        yield simulation


def sideways(path, speed, seconds=0.2):
    """Positions alone, and at full speed from the first row to the last."""
    times = np.linspace(0.0, seconds, 21)
    rows = np.column_stack([times + 50, speed * times, 0 * times, 0 * times - 0.75])
    np.savetxt(path, rows, delimiter=",", header="t,x,y,z")
    return str(path)


@long_test
def test_play_reports_a_refusal_a_signal_and_a_fault(simulation, tmp_path, capsys):
    assert main(["play", sideways(tmp_path / "far.csv", 0.5, 4.0)]) == 1
    assert "/feedforward refused the motion" in capsys.readouterr().err
    simulation.run(0.01)

    motion = sideways(tmp_path / "motion.csv", 0.2)
    player = simulation.start_sender([*PLAY, motion])
    simulation.run(0.3)
    assert main(["play", motion]) == 1
    assert "not ready (moving" in capsys.readouterr().err
    assert player.stop(signal.SIGTERM) == 128 + signal.SIGINT
    simulation._session.watched.remove(player)
    simulation.run(0.2)
    assert simulation.diagnostics()["state"] == "holding"

    player = simulation.start_sender([*PLAY, motion])
    simulation._session.watched.remove(player)
    simulation.carry(17.0, tell_controller=False)
    simulation.run(0.3)
    assert player.process.wait(300) == 1
    assert "the motion was aborted" in player.log
    assert "has a fault" in player.log
    assert main(["play", motion]) == 1
    assert "reset_fault" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--node", "nobody", "--timeout", "0.2"], "no configured node /nobody was found"),
        (["--node", "no body"], "is no name of a node"),
        (["--actuators", "motor1"], "takes the robot from the node"),
        (["--timeout", "0"], "must be positive"),
    ],
)
def test_play_refuses(simulation, tmp_path, capsys, options, message):
    assert main(["play", sideways(tmp_path / "motion.csv", 0.2), *options]) == 1
    assert message in capsys.readouterr().err


def test_play_takes_the_actuators_as_the_node_does(session):
    session.start("feedforward", {"robot": "delta", "actuators": "motor3,motor1,motor2"})
    with connected("feedforward", 300) as player:
        assert player.robot.actuators == ["motor3", "motor1", "motor2"]
