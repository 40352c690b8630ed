"""The node with more actuators, or more coordinates, than degrees of freedom."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.ros.feedforward.precompiling import compile_node
from support.families import four_bar


def test_surplus_actuators_need_no_task(mb_simulation):
    parallelogram = four_bar(crank=0.2, coupler=0.4, rocker=0.2)
    for pair in parallelogram.pairs[:3:2]:
        pair.extras = '<limit effort="50" velocity="20"/>'
    robot = mb.load(parallelogram.urdf(), actuators=["crank_pin", "rocker_pin"])
    simulation = mb_simulation(robot, {"kp": 20, "kd": 0.5})
    simulation.send([0.3], [[0.4, 0.4]])
    np.testing.assert_allclose(simulation.run(0.3).coordinates[-1], 0.4, atol=1e-4)


def test_surplus_coordinates_are_refused():
    with pytest.raises(mb.DescriptionError, match="needs one coordinate for each"):
        compile_node(mb.load("irsbot2", task="platform:x,y,z"), 0.0)
