"""A Delta on a heaving deck, judged by how the simulated robot moves."""

import numpy as np
import pytest
from controller.cell import MS, SECOND, Cell

import mb_dynamics as mb
from mb_dynamics.controller.state import BAD_IMU
from support import robot_named
from support.carriers import base_of, heaving, imu_reading

LEVEL = (0, 0, 0), (0, 0, 9.81)


class Deck:
    """Moves a cell's base, which sets out from rest. It sends the IMU unless `is_silent`."""

    def __init__(self, cell, frame=0, mount=None):
        self.cell, self.start, self.is_silent = cell, cell.time, False
        self.frame, (self.rotation, self.lever) = frame, mount or (np.eye(3), np.zeros(3))

    def __call__(self):
        cell, seconds = self.cell, (self.cell.time - self.start) / SECOND
        cell.simulator.base = base = base_of(*np.multiply(heaving(seconds), min(5 * seconds, 1.0)))
        if not self.is_silent:
            reading = imu_reading(base, cell.robot.mechanism.gravity, self.lever)
            cell.send_imu(*(reading @ self.rotation), self.frame)


def deviation(cell, since=0):
    return np.abs(cell.recorded(since)[0] - cell.robot.home[cell.actuated]).max()


def test_an_imu_in_any_link_on_the_root_keeps_the_robot_far_nearer_to_its_reference():
    mount = """<link name="imu"/><joint name="mount" type="fixed"><parent link="base"/>
        <child link="imu"/><origin xyz="0.5 -0.3 0.2" rpy="0.4 2 -1"/></joint></robot>"""
    robot = mb.load(robot_named("delta").urdf.replace("</robot>", mount))
    pose = mb.BaseMotion(orientation=(0.4, 2, -1)).orientation, np.array([0.5, -0.3, 0.2])
    errors = []
    for imu, is_silent in (((), True), ((), False), ((2, pose), False)):
        deck = Deck(cell := Cell(robot), *imu)
        deck.is_silent = is_silent
        cell.run(0.8, deck)
        errors.append(deviation(cell, -400))
        assert not cell.fault
    assert max(errors[1:]) < errors[0] / 30


def test_a_move_on_the_deck_arrives_without_a_false_contact():
    deck = Deck(cell := Cell("delta", max_contact_force=15.0, effort_share=0.5))
    cell.run(0.3, deck)
    goal = np.add(cell.robot.home_coordinates, [0.2, 0.1, -0.05])
    assert cell.finish(cell.move_to(goal), deck) == "finished"
    np.testing.assert_allclose(cell.coordinates, goal, atol=2e-4)


@pytest.mark.parametrize(
    "reading", [None, ((0, 0, 0), (0, np.nan, 9.81)), ((0, 0, 0), (0, 0, 1e4))]
)
def test_without_a_usable_imu_the_robot_is_stopped_and_braked(reading):
    deck = Deck(cell := Cell("delta"))
    cell.run(0.3, deck)
    deck.is_silent = True
    cell.run(0.5, lambda: (deck(), reading and cell.send_imu(*reading)))
    assert "base_imu" in cell.fault
    assert cell.simulator.braked
    assert deviation(cell) < 0.02


@pytest.mark.parametrize(
    ("force", "age", "cause"),
    [
        (None, 0, "no usable message"),
        ((0, 0, 1.0), 0, "must be in m/s² and include gravity"),
        ((0, 0.1, 0), 0, "must be in m/s² and include gravity"),
        ((0, 0, 9.81), 500 * MS, "it is late by"),
    ],
)
def test_on_a_declared_moving_base_the_brakes_wait_for_a_sound_imu(force, age, cause):
    cell = Cell("delta", moving_base=True)
    cell.run(0.05, lambda: force and cell.send_imu((0, 0, 0), force, stamp=cell.time - age))
    assert cell.simulator.braked
    assert cause in cell.report(BAD_IMU)
    assert not cell.controller.output.flags.reference
    assert "base_imu" in cell.finish(cell.move(0.1, 0.2))
    cell.run(0.1, lambda: cell.send_imu(*LEVEL))
    assert (cell.state, cell.simulator.braked) == ("holding", False)
    assert deviation(cell) < 1e-3
