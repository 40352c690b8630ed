"""MJCF's cables pull with negative efforts, so their strength is in the lower bound."""

from functools import cache

import numpy as np
import pytest
from controller.cell import Cell
from lxml import etree

import mb_dynamics as mb
from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.gazebo.export import sdf_world
from mb_dynamics.report.motors import _Profile
from support.snippets import body, mjcf
from support.sweeps import long_test


@cache
def hoist(density=1000):
    arm = body("a", '<site name="eye" pos="0.3 0 0"/>').replace(
        "<geom", f'<geom density="{density}"'
    )
    return mb.load(
        mjcf(
            '<site name="winch" pos="0.6 0 1"/>' + arm,
            '<tendon><spatial name="cable"><site site="winch"/><site site="eye"/></spatial>'
            '</tendon><actuator><motor tendon="cable" ctrlrange="-6 0"/></actuator>'
            '<custom><numeric name="velocity_limit:cable" data="3"/></custom>',
        )
    )


def test_the_feedback_may_use_a_third_of_the_pull():
    assert ControllerParameters().tunings_for(hoist())[0].max_feedback == 2


def test_gazebo_lets_it_pull():
    world = etree.fromstring(sdf_world(hoist(), None, 1e-3)[0].encode())
    assert float(world.findtext(".//joint[@name='cable']//effort")) == 6


@pytest.mark.parametrize(
    ("efforts", "bounds", "nearest"),
    [
        ([-3, 1e-15], (-6, 6e-12), (0.5, -6)),
        ([-3, 4], (-2, 10), (1.5, -2)),
        ([-1, 8], (-2, 10), (0.8, 10)),
        ([1, 5], (0, 10), (0.5, 10)),
    ],
)
def test_a_report_gives_the_limit_that_is_nearest(efforts, bounds, nearest):
    assert _Profile(np.array(efforts, float), bounds[1], "N", bounds[0]).nearest_limit == nearest


@long_test
def test_a_plan_uses_the_pull_and_its_rate():
    move = mb.Planner(hoist(), effort_share=0.9).move([1.0], [0.85])
    times = np.arange(0, move.duration, 1e-4)
    efforts = mb.Feedforward(hoist()).actuators_along(*move.at(times)).efforts
    assert -6 < efforts.min() < -5.5
    assert efforts.max() < 0
    assert 0.5 < np.abs(np.diff(efforts[:, 0])).max() / 1e-4 * 0.01 / 6 < 1.005


@long_test
def test_the_controller_lifts_a_heavier_arm_than_it_knows():
    cell = Cell(hoist(), body=hoist(1100))
    goal = cell.send(["cable"], (1.0, [0.9]))
    cell.run(1.5)
    assert cell.outcome(goal) == "finished"
    assert hoist().coordinates_at(cell.simulator.positions) == pytest.approx([0.9], abs=1e-3)
