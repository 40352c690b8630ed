"""Power, brakes, obstacles and loads, judged by what the robot does."""

import numpy as np
import pytest
from controller.cell import Cell, scaled

import mb_dynamics as mb
from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.state import BAD_WRENCH
from mb_dynamics.controller.supervision.payloads import admit_payload

XYZ, HOME = ["x", "y", "z"], np.array([0, 0, -0.75])
TRAVEL = np.array([0.6, -0.3, 0.2])


@pytest.mark.parametrize("reports_power", [True, False])
@pytest.mark.parametrize("heeds_heartbeat", [True, False])
@pytest.mark.parametrize("servo", [False, True])
def test_a_guard_door_aborts_the_move_and_the_robot_starts_again_without_a_jump(
    servo, heeds_heartbeat, reports_power
):
    cell = Cell("delta", servo=servo, brakes=heeds_heartbeat)
    cell.reports_power, goal = reports_power, cell.move(TRAVEL, 0.7)
    cell.run(0.35)
    cell.has_power = False
    cell.run(0.6)
    assert cell.outcome(goal).startswith("aborted")
    assert "no power" in cell.outcome(goal)
    assert cell.state == ("unpowered" if reports_power else "fault")
    with pytest.raises(ValueError, match=r"no power|at fault"):
        cell.move(0.0, 0.5)

    cell.has_power, start, since = True, cell.positions, len(cell.rows)
    cell.run(0.1)
    assert cell.supervisor.fire(Event.RESET) != reports_power
    cell.run(0.1)
    positions, velocities, _, _ = cell.recorded(since)
    assert np.abs(positions - start).max() < 0.003
    assert np.abs(velocities).max() < 0.2
    goal = cell.move(TRAVEL, 0.3)
    cell.run(0.31)
    assert cell.outcome(goal) == "finished"


@pytest.mark.parametrize("servo", [False, True])
def test_a_robot_that_falls_without_power_is_caught_where_it_is(servo):
    cell = Cell("delta", servo=servo)
    cell.reports_power, cell.brakes_without_power, cell.has_power = True, False, False
    cell.run(0.12)
    cell.has_power, fallen, speed = True, cell.positions, cell.velocities.max()
    cell.run(0.2)
    assert speed > 2
    assert np.abs(cell.recorded()[1]).max() < 1.05 * speed
    assert 0 < (cell.positions - fallen).min() < 0.15
    assert np.abs(cell.velocities).max() < 1e-3
    assert cell.state == "holding"


def test_an_unreported_power_loss_closes_the_brakes():
    cell = Cell("delta")
    cell.brakes_without_power = cell.has_power = False
    start = cell.positions
    cell.run(0.4)
    assert np.abs(cell.positions - start).max() < 0.3
    assert not cell.velocities.round(9).any()
    assert cell.state == "fault"


def table_under(cell, depth, stiffness):
    """A surface that far below the tool's home. Returns the list that records its force."""
    feedforward, rest = mb.Feedforward(cell.robot), np.zeros(3)
    forces = [0.0]

    def efforts(positions, velocities):
        x = cell.robot.coordinates_at(cell.simulator.positions)
        forces.append(stiffness * max(HOME[2] - depth - x[2], 0.0))
        push = [0, 0, forces[-1], 0, 0, 0]
        return feedforward(x, rest, rest).copy() - feedforward(x, rest, rest, wrench=push)

    cell.disturbance = efforts
    return forces


@pytest.mark.parametrize(
    ("stiffness", "servo", "factor"), [(1e5, False, 1.0), (1.5e4, False, 1.25), (1e5, True, 0.8)]
)
def test_a_robot_stops_pressing_on_an_obstacle_and_is_retracted(stiffness, servo, factor):
    cell = Cell("delta", body=scaled("delta", factor), servo=servo)
    forces = table_under(cell, 0.03, stiffness)
    goal = cell.send(XYZ, (0.5, HOME - [0, 0, 0.09]))
    cell.run(0.9)
    assert cell.outcome(goal).startswith("aborted")
    assert cell.mode == Mode.FAULT_HOLDING
    assert max(forces) > 300
    assert forces[-1] < 25

    start, since = cell.positions, len(cell.rows)
    assert cell.supervisor.fire(Event.RESET)
    goal = cell.send(XYZ, (0.2, HOME))
    cell.run(0.21)
    assert (cell.recorded(since)[0] - start).max() < 1e-3, "it never sank"
    assert cell.outcome(goal) == "finished"


def test_a_robot_that_is_suddenly_blocked_does_not_rebound_far():
    cell = Cell("delta", brakes=False)
    cell.move(TRAVEL, 0.7)
    cell.run(0.35)
    cell.has_power, blocked_at = False, cell.positions
    while cell.state != "fault":
        cell.run(0.001)
    cell.has_power = True
    cell.run(0.3)
    assert np.abs(cell.recorded(350)[0] - blocked_at).max() < 0.1
    assert np.abs(cell.velocities).max() < 0.1
    assert "blocked" in cell.fault


def test_tracking_is_monitored_at_rest_and_the_robot_is_still_held():
    cell = Cell("delta", kp=(100.0,), kd=(10.0,))
    cell.disturbance, start = lambda positions, velocities: np.array([12.0, 0, 0]), cell.positions
    cell.run(1.0)
    assert "the tracking error of motor1" in cell.fault
    assert cell.mode == Mode.FAULT_HOLDING
    assert np.abs(cell.positions - start).max() < 0.3
    assert np.abs(cell.velocities).max() < 0.01


def test_feedback_is_limited_and_lasting_saturation_is_a_fault():
    cell = Cell("delta", max_tracking_error=0.0)
    weight = cell.recorded()[2][-1]
    cell.disturbance = lambda positions, velocities: np.array([-70.0, 0, 0]) + velocities * -100
    cell.run(0.5)
    assert cell.recorded()[2].max() == pytest.approx(160 / 3)
    assert weight.max() < 0
    assert "motor1 stays saturated" in cell.fault


def test_overspeed_closes_the_brakes():
    cell = Cell("four_bar", kp=(0.0,), kd=(0.0,))
    cell.disturbance = lambda positions, velocities: np.array([60.0])
    cell.run(0.5)
    assert np.abs(cell.recorded()[1]).max() < 1.2 * cell.limits[0].velocity
    assert not cell.velocities.round(9).any()
    assert "overspeed: crank_pin" in cell.fault


def test_gains_that_are_too_high_close_the_brakes():
    cell = Cell("delta", body=scaled("delta", 0.8), kp=(2e4,), kd=(900.0,))
    start = cell.positions
    cell.run(1.0)
    assert np.abs(cell.recorded()[0] - start).max() < 0.1
    assert not cell.velocities.round(9).any()
    assert cell.state == "fault"


def test_a_payload_that_cannot_be_held_is_refused_and_nothing_moves():
    cell = Cell("delta")
    for stamp in (0, cell.now + 10**7):
        with pytest.raises(ValueError, match=r"250 kg.*motor1 needs an effort of -3\d\d.*of 160"):
            admit_payload(cell.supervisor, mb.Payload(250.0), stamp)
    cell.send_wrench([0, 0, -2500, 0, 0, 0])
    assert "to hold it at rest, motor1 needs" in cell.report(BAD_WRENCH)
    cell.run(0.1)
    assert np.abs(cell.recorded()[1]).max() < 1e-9


def test_a_payload_that_is_not_there_does_not_throw_the_robot():
    cell = Cell("delta")
    start = cell.positions
    admit_payload(cell.supervisor, mb.Payload(100.0), 0)
    cell.run(0.3)
    assert np.abs(cell.recorded()[0] - start).max() < 0.1
    assert np.abs(cell.velocities).max() < 0.01


def test_with_zero_gains_the_robot_floats_and_starts_from_where_it_was_put():
    cell = Cell("delta", kp=(0.0,), kd=(0.0,))
    cell.disturbance = lambda positions, velocities: (
        20 * ([0.6, 0.1, 0.3] - positions) - 5 * velocities
    )
    cell.run(2.0)
    np.testing.assert_allclose(cell.positions, [0.6, 0.1, 0.3], atol=1e-3)
    cell.disturbance = lambda positions, velocities: 0.0
    goal = cell.move(0.0, 0.3)
    cell.run(0.32)
    assert cell.outcome(goal) == "finished"


def test_a_position_drive_starts_from_its_last_command_though_it_sags():
    cell = Cell("delta", servo=True, feedforward_scale=0.0)
    cell.servo_gains /= [[6], [2]]
    cell.run(0.3)
    assert np.abs(cell.recorded()[3][-1] - cell.positions).min() > 0.015
    cell.move(TRAVEL, 0.7)
    cell.run(0.1)
    assert np.abs(np.diff(cell.recorded()[3], axis=0)).max() < 1e-3


def test_deactivation_brakes_and_then_closes_the_brakes():
    cell = Cell("delta")
    goal = cell.move(TRAVEL, 0.3)
    cell.run(0.15)
    cell.supervisor.fire(Event.DEACTIVATE, Problem.DEACTIVATED)
    cell.run(0.1)
    assert np.abs(np.diff(cell.recorded()[1], axis=0)).max() < 0.15, "no jolt from the brakes"
    assert cell.simulator.braked
    assert (cell.state, cell.outcome(goal)) == ("inactive", "aborted: the node was deactivated")
