"""Moves in moving frames, judged by where the simulated tool is relative to the belt."""

import numpy as np
import pytest
from controller.cell import MS, SECOND, Cell, assert_smooth

from mb_dynamics.controller.state import BAD_FRAME
from support.sweeps import sampled

PART, BIN = np.array([-0.2, 0.1, -0.8]), np.array([0.1, -0.2, -0.78])


class Belt:
    """Call it before each step. It sends its frame every `period` milliseconds."""

    def __init__(self, cell, row=0, velocity=(0.3, 0, 0), period=2, origin=(0, 0, 0)):
        self.cell, self.row, self.period = cell, row, period
        self.position, self.velocity = np.array([origin, velocity], dtype=float)
        self.acceleration, self.time, self.errors = np.zeros(3), cell.time, np.zeros((2, 3))
        self.orientation, self.is_sending = (0, 0, 0, 1), True
        cell.run(0.02, self)

    def __call__(self):
        self.catch_up()
        if self.is_sending and self.time // MS % self.period == 0:
            position, velocity = self.errors + np.array([self.position, self.velocity])
            self.cell.send_frame(self.row, position, velocity, self.orientation)

    def catch_up(self):
        elapsed, self.time = (self.cell.time - self.time) / SECOND, self.cell.time
        self.position = self.position + (self.velocity + self.acceleration * elapsed / 2) * elapsed
        self.velocity = self.velocity + self.acceleration * elapsed

    def miss(self, point):
        self.catch_up()
        return np.linalg.norm(self.cell.coordinates[:3] - self.position - point)

    def follow(self, point, seconds):
        """Return the tool's greatest distance from a point on the belt in this time."""
        misses = []
        for _ in range(round(seconds / 0.005)):
            self.cell.run(0.005, self)
            misses.append(self.miss(point))
        return max(misses)


def caught(name="delta", **options):
    cell = Cell(name)
    belt = Belt(cell, **options)
    point = PART - belt.position
    assert cell.finish(cell.move_to(point, names=[*"xyz"], frame=0, lift=0.03), belt) == "finished"
    return cell, belt, point


@pytest.mark.parametrize(
    ("name", "period"), sampled([("delta", 10), ("delta4", 1), ("delta", 4)], 2)
)
def test_the_tool_stays_within_a_tenth_of_a_millimetre_while_the_belt_changes_speed(name, period):
    cell, belt, point = caught(name, period=period, origin=(5000.0, 0, 0))
    assert belt.follow(point, 0.1) < 1e-4
    for acceleration in (1.0, 0.0, -1.0, 0.0):
        belt.acceleration[0] = acceleration
        assert belt.follow(point, 0.2) < 1e-4
    assert_smooth(cell)


def test_a_belt_may_speed_up_while_the_robot_is_on_its_way():
    cell = Cell("delta")
    belt = Belt(cell)
    goal, belt.acceleration[0] = cell.move_to(PART, frame=0, lift=0.03), 2.0
    assert cell.finish(goal, belt) == "finished"
    assert belt.follow(PART, 0.05) < 1e-4


def test_the_tool_goes_down_and_up_with_the_belt_and_leaves_without_stopping():
    cell, belt, point = caught(velocity=(0.5, 0, 0))
    goal, since, sideways = cell.move_to(BIN, lift=0.06), len(cell.rows), []
    while cell.coordinates[2] < PART[2] + 0.01:
        cell.run(0.001, belt)
        belt.catch_up()
        sideways.append(np.linalg.norm((cell.coordinates - belt.position - point)[:2]))
    assert max(sideways) < 1e-4
    assert cell.finish(goal, belt) == "finished"
    assert np.linalg.norm(cell.recorded(since)[1][:-15], axis=1).min() > 0.5
    belt.is_sending = False
    cell.run(0.3, belt)
    assert cell.state == "holding"
    np.testing.assert_allclose(cell.coordinates, BIN, atol=1e-5)
    assert_smooth(cell)


def test_a_part_goes_from_one_belt_to_another():
    cell, first, _ = caught()
    second = Belt.__new__(Belt)
    vars(second).update(vars(first), row=1, position=np.zeros(3), velocity=np.array([0, -0.4, 0]))

    def both():
        first(), second()

    cell.run(0.01, both)
    assert cell.finish(cell.move_to(BIN, frame=1, lift=0.03), both) == "finished"
    assert second.follow(BIN, 0.2) < 1e-4
    assert_smooth(cell)


@pytest.mark.parametrize("kind", ["relative", "trajectory", "actuators", "jog", "slower"])
def test_other_motions_take_over_from_a_belt(kind):
    cell, belt, point = caught()
    belt.acceleration[0] = -0.5
    cell.run(0.05, belt)
    if kind == "relative":
        assert cell.finish(cell.move_to([-0.7], names=["z"], frame=0), belt) == "finished"
        assert belt.follow([*point[:2], -0.7], 0.05) < 1e-4
    elif kind == "slower":
        goal = cell.move_to(point + np.array([0.1, -0.2, 0]), frame=0)
        cell.run(0.02, belt)
        cell.commander.pacing.set_scaling(0.3)
        assert cell.finish(goal, belt) == "finished"
        assert belt.follow(point + np.array([0.1, -0.2, 0]), 0.05) < 1e-4
    elif kind == "jog":
        cell.commander.jog.command(np.array([0, 0, 0.1]))
    else:
        goal = cell.send([*"xyz"], (0.3, BIN)) if kind == "trajectory" else cell.move(0.1, 0.3)
        assert cell.finish(goal, belt) == "finished"
    cell.run(0.2, belt)
    assert (np.abs(cell.velocities).max() < 1e-3) == (kind not in ("relative", "slower"))
    assert_smooth(cell, rate=1.3)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("silence", "has not been updated"),
        ("wraps", "jumped or turned"),
        ("turns", "jumped or turned"),
        ("garbage", "has not been updated"),
        ("races", "could not follow"),
        ("runs on", "could not follow"),
        ("stop", "stop was requested"),
        ("pause", "paused"),
    ],
)
def test_the_robot_stops_smoothly_when_it_cannot_stay_with_the_belt(event, cause):
    cell, belt, _ = caught(velocity=(0.8, 0, 0))
    since, before = len(cell.rows), cell.coordinates
    belt.is_sending = event != "silence"
    belt.errors[0, 0] = {"wraps": -0.3, "garbage": np.nan}.get(event, 0.0)
    belt.errors[1, 0] = 4.0 * (event == "races")
    belt.orientation = (0, 0, 0.1 * (event == "turns"), 1)
    if event == "stop":
        cell.supervisor.stop()
    elif event == "pause":
        cell.commander.pacing.set_paused(True)
    cell.run(1.3 if event == "runs on" else 0.4, belt)
    assert cause in cell.report(3)
    assert np.abs(cell.velocities).max() < 1e-3
    assert event == "runs on" or np.linalg.norm(cell.coordinates - before) < 0.11
    limits = cell.robot.joint_limits
    assert limits.admit(cell.simulator.positions).all()
    assert_smooth(cell, since)
    cell.commander.pacing.set_paused(False)
    assert cell.finish(cell.move_to(BIN), belt) == "finished"


def test_a_frame_without_a_velocity_is_followed_by_its_positions():
    cell = Cell("delta")
    belt = Belt(cell, velocity=(0, 0, 0))
    belt.velocity[0], belt.errors[1, 0] = 0.2, -0.2
    cell.run(0.8, belt)
    assert cell.finish(cell.move_to(PART, frame=0), belt) == "finished"
    cell.run(0.05, belt)
    assert belt.follow(PART, 0.1) < 1e-4


def test_a_turned_frame_gives_its_own_axes_to_points_and_velocities():
    cell, start, quarter = Cell("delta4"), 10 * SECOND, (0, 0, 1, 1)

    def send():
        cell.send_frame(0, [0.1, 0.3 * (cell.time - start) / SECOND, -0.8], [0.3, 0, 0], quarter)

    cell.run(0.01, send)
    assert cell.finish(cell.move_to([-0.1, 0.05, 0, 0.2], frame=0), send) == "finished"
    cell.run(0.1, send)
    expected = [0.05, 0.3 * (cell.time - start) / SECOND - 0.1, -0.8, np.pi / 2 + 0.2]
    np.testing.assert_allclose(cell.coordinates, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("velocity", "spin", "cause"),
    [([0, 0.2, 0], 0, "no task coordinate"), ([0.2, 0, 0], 1, "turns")],
)
def test_a_frame_that_the_robot_cannot_follow_is_refused(velocity, spin, cause):
    cell = Cell("irsbot2")
    cell.send_frame(0, np.zeros(3), velocity, spin=spin)
    assert cause in cell.report(BAD_FRAME)
    with pytest.raises(ValueError, match=cause):
        cell.move_to([0.1, -0.6], frame=0)


@pytest.mark.parametrize("event", ["correction", "silence"])
def test_a_move_does_not_finish_on_a_forecast_that_is_wrong(event):
    cell = Cell("delta")
    belt = Belt(cell)
    goal = cell.move_to(PART, frame=0)
    cell.run((cell.controller.goals.goals[goal].end - cell.now) / SECOND - 0.01, belt)
    if event == "correction":
        belt.position[1] += 0.009
        assert cell.finish(goal, belt) == "finished"
        assert belt.miss(PART) < 1.2e-3
    else:
        belt.is_sending = False
        assert "has not been updated" in cell.finish(goal, belt)


@pytest.mark.parametrize("scaling", [1.0, 0.1])
def test_a_straight_move_leaves_a_belt_promptly(scaling):
    cell, belt, _ = caught(velocity=(0.5, 0, 0))
    cell.commander.pacing.set_scaling(scaling)
    start, reached = cell.coordinates, []
    goal = cell.move_to(start - [0, 0.2, 0])
    assert cell.finish(goal, lambda: (belt(), reached.append(cell.coordinates[0]))) == "finished"
    assert max(reached) - start[0] < 0.02
    assert_smooth(cell)
