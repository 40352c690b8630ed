"""The controller with redundant actuators, judged by the simulated robot."""

import numpy as np
import pytest
from controller.cell import Cell

from support.redundant import cables, weak_delta


@pytest.mark.parametrize("make", [weak_delta, cables])
def test_actuators_at_their_limits_hand_their_load_and_feedback_to_the_others(make):
    cell = Cell(make())
    robot, (lower, upper) = cell.robot, cell.robot.joint_limits.effort_range
    cell.simulator.payload = 0.1
    target = robot.home_coordinates + 0.06
    goal = cell.send(robot.coordinates, (0.25, target))
    commands = []
    cell.run(0.6, lambda: commands.append(cell.controller.output.command[-1].copy()))
    cell.simulator.payload = 0.0
    efforts = np.array(commands)
    assert ((lower <= efforts) & (efforts <= upper)).all()
    assert ((efforts == lower) | (efforts == upper)).any(axis=1).mean() > 0.5
    np.testing.assert_allclose(robot.coordinates_at(cell.simulator.positions), target, atol=3e-4)
    assert cell.outcome(goal) == "finished"


def test_a_move_that_no_distribution_allows_is_refused():
    cell = Cell(cables())
    with pytest.raises(ValueError, match=r"past its effort limit of 200; stretched to"):
        cell.send(["x", "z"], (0.05, [0.3, 0.0]))
