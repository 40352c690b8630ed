"""The controller with coupled motors and lossy gearboxes, judged by the simulated robot."""

import numpy as np
import pytest
from controller.cell import Cell

import mb_dynamics as mb
from support.sweeps import long_test
from support.wrist import DIFFERENTIAL, MOTORS, RATIOS, arm, coupled, lossy, motor_tags


def motor_usage(cell):
    efforts = cell.recorded()[2] @ np.linalg.inv(RATIOS["Differential"])
    return np.abs(efforts / MOTORS["effort"]).max()


def test_a_motion_that_only_a_motor_cannot_follow_is_refused():
    with pytest.raises(ValueError, match=r"a[12]_output .* effort limit"):
        Cell(coupled()).move([0.2, -0.2], 0.15)


def test_feedback_never_exceeds_a_motors_limit():
    cell = Cell(coupled())
    cell.disturbance = lambda positions, velocities: np.array([-12.0, 0.0])
    cell.run(0.1)
    assert 0.999 < motor_usage(cell) < 1 + 1e-12


@long_test
@pytest.mark.parametrize("make", [coupled, lossy])
def test_a_planned_move_is_tracked(make):
    cell = Cell(make())
    assert cell.finish(cell.move_to([0.8, -0.6])) == "finished"
    positions, _, _, commanded = cell.recorded()
    # A row has the position after its step.
    assert np.abs(positions[:-1] - commanded[1:]).max() < 1e-3
    np.testing.assert_allclose(positions[-1], [0.8, -0.6], atol=1e-3)


def test_a_motor_past_its_speed_limit_closes_the_brakes():
    terms = MOTORS | {"velocity": (10.0, 10.0)}
    cell = Cell(mb.load(arm(DIFFERENTIAL, motor_tags(terms))), kp=(0.0, 0.0), kd=(0.0, 0.0))
    cell.disturbance = lambda positions, velocities: np.array([1.5, 0.0])
    cell.run(0.4)
    speeds = np.abs(cell.recorded()[1] @ RATIOS["Differential"].T)
    assert 11 < speeds.max() < 20
    assert not speeds[-1].any()
    assert "_output moves at" in cell.fault
