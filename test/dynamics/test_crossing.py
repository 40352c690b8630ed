"""A motion through a type II singularity is refused, wherever its rows fall."""

import copy
import pickle

import numpy as np
import pytest

import mb_dynamics as mb
from support import assert_same_efforts
from support.designs import Design, X, Y, Z
from support.families import four_bar
from support.five_bar import FIVE_BAR
from support.sweeps import seeds

REFUSED = pytest.raises(mb.SingularityError, match=r"type II singularity.*cross_singularities=True")
#: On the axis of symmetry, the forearms line up at this height.
LEVEL = np.sqrt(FIVE_BAR.arm**2 - (FIVE_BAR.forearm - FIVE_BAR.half_base) ** 2)


def at_rest(x):
    return np.array([x, 0 * np.array(x), 0 * np.array(x)], dtype=float)


def test_exactly_the_lines_that_meet_the_singularity_are_refused():
    random, feedforward, outcomes = np.random.default_rng(0), mb.Feedforward(FIVE_BAR.robot), []
    home, fractions = 1j * FIVE_BAR.height, np.linspace(0, 1, 2001)
    for start, end in random.uniform([-0.3, 0.12], [0.3, 0.36], (750 * len(seeds(1)), 2, 2)) @ [
        1,
        1j,
    ]:
        lines = ((a + fractions * (b - a)) for a, b in ((home, start), (start, end)))
        approach, spread = map(FIVE_BAR.spread, lines)
        if not (approach.min() > 0.002 and abs(spread.min()) > 0.002):
            continue
        own = copy.copy(feedforward)
        own(*at_rest([start.real, start.imag]))
        try:
            own(*at_rest([end.real, end.imag]))
        except mb.SingularityError:
            assert spread.min() < 0
        else:
            assert spread.min() > 0
        outcomes.append((spread.min() > 0, spread[-1] > 0))
    # Some lines cross twice, and end on the side where they began.
    assert set(outcomes) == {(True, True), (False, False), (False, True)}


@pytest.mark.parametrize("rows", [2, 7, 50, 1001, 20_000])
def test_every_tool_refuses_a_crossing(rows):
    robot = FIVE_BAR.robot
    x, v, a = at_rest(np.linspace([0, LEVEL + 0.1], [0, LEVEL - 0.031], rows))
    with REFUSED as refusal:
        mb.Feedforward(robot).along(x, v, a)
    assert x[refusal.value.row, 1] < LEVEL + 1e-4 < x[refusal.value.row - 1, 1] + 1e-4
    with REFUSED:
        mb.Feedforward(robot).batch(x[None], v[None], a[None])
    with REFUSED:
        mb.shortest_duration(robot, x)
    with REFUSED:
        mb.shortest_duration(robot, x, v + x[-1] - x[0], a, np.linspace(0, 1, rows))
    with REFUSED:
        mb.TaskSpace(robot)(x[-1], v[-1])


def test_crossing_on_purpose_gives_the_efforts_of_the_other_mode():
    robot, tip = FIVE_BAR.robot, 0.01 + 1j * (LEVEL - 0.03)
    feedforward = mb.Feedforward(robot, cross_singularities=True)
    point = at_rest([tip.real, tip.imag])
    by_force = feedforward(*point) - feedforward(*point, wrench=[3, 0, 4, 0, 0, 0])
    assert_same_efforts(FIVE_BAR.jacobian(tip).T @ by_force, [3, 4])


def test_a_dead_centre_is_not_passed_even_by_a_whole_turn():
    robot = mb.load(four_bar().urdf(), actuators=["rocker_pin"])
    for angle in (2 * np.pi, 4.0, -3.0):
        with REFUSED:
            mb.Feedforward(robot, coordinates=["crank_pin"])(*at_rest([angle]))


def slider_cranks(phases, shared):
    """Driven pistons, on one crank if `shared`. The cranks' angles are the coordinates."""
    design = Design()
    for index, phase in enumerate(phases):
        crank, pin = f"crank{0 if shared else index}", 0.1 * (np.cos(phase) * X + np.sin(phase) * Z)
        if crank not in design.bodies:
            design.join(
                "revolute", "base", design.rod(crank, 0 * X, pin), 0 * X, -Y, name=f"q{index}"
            )
        rod, piston = (
            design.rod(f"rod{index}", pin, 0.4 * X),
            design.rod(f"piston{index}", 0.4 * X, X),
        )
        design.join("revolute", crank, rod, pin, -Y)
        design.join("revolute", rod, piston, 0.4 * X, -Y)
        design.drive("prismatic", "base", piston, 0.4 * X, X)
    return mb.load(design.urdf())


def test_two_singularities_at_once_are_seen_though_the_determinant_keeps_its_sign():
    feedforward = mb.Feedforward(slider_cranks([1, 1], False), coordinates=["q0", "q1"])
    feedforward(*at_rest([-0.99, -0.99]))
    with REFUSED:
        feedforward(*at_rest([-1.01, -1.01]))


def test_redundant_actuators_pass_the_dead_centre_of_each_but_not_of_both():
    turn = at_rest(np.linspace([0], [7], 30))
    assert (
        np.abs(mb.Feedforward(slider_cranks([1, 2.5], True), coordinates=["q0"]).along(*turn)).max()
        < 50
    )
    with REFUSED:
        mb.Feedforward(slider_cranks([1, 1], True), coordinates=["q0"]).along(*turn)


def test_a_pickled_feedforward_continues_with_its_pose_and_options():
    feedforward = mb.Feedforward(FIVE_BAR.robot, cross_singularities=True)
    feedforward(*at_rest([0.0, LEVEL - 0.03]))
    restored, point = pickle.loads(pickle.dumps(feedforward)), at_rest([0.01, LEVEL + 0.03])
    np.testing.assert_array_equal(restored.positions, feedforward.positions)
    np.testing.assert_array_equal(restored(*point), feedforward(*point))


def motor_motion(lowest, rows):
    """The times, x, v and a of the motors, while the tip goes down to `lowest` and back."""
    times, step = np.linspace(0, 1, rows), 1e-4
    heights = 0.5 + (lowest - 0.5) * np.sin(np.pi * (times + step * np.c_[-1:2])) ** 2
    angles = FIVE_BAR.positions(0.02 + 1j * heights)[..., FIVE_BAR.robot.mechanism.actuated]
    before, x, after = angles
    return times, x, (after - before) / (2 * step), (after - 2 * x + before) / step**2


@pytest.mark.parametrize("rows", [20, 51, 400])
def test_a_crossing_is_found_in_the_motors_own_motion(rows):
    robot, (times, *motion) = FIVE_BAR.robot, motor_motion(0.14, rows)
    feedforward = mb.Feedforward(robot, coordinates=robot.actuators, cross_singularities=True)
    feedforward.check_between_rows(*motor_motion(0.23, rows))
    with pytest.raises(mb.SingularityError, match=r"between the rows.*a task link") as caught:
        feedforward.check_between_rows(times, *motion)
    crossing = np.arcsin(np.sqrt((0.5 - LEVEL) / 0.36)) / np.pi
    assert times[caught.value.row] == pytest.approx(crossing, abs=1.5 / rows)
    with pytest.raises(mb.SingularityError, match="between the rows"):
        mb.shortest_duration(robot, *motion, times, coordinates=robot.actuators)


def test_a_dip_through_the_singularity_between_two_rows_is_found():
    times = np.array([-0.3, -0.1, 0.1, 0.3])
    heights = LEVEL - 0.005 + 2 * times**2, 4 * times, 4 + 0 * times
    motion = np.multiply.outer(heights, [0.0, 1.0])
    with pytest.raises(mb.SingularityError, match="between the rows"):
        mb.Feedforward(FIVE_BAR.robot).check_between_rows(times, *motion)
    mb.Feedforward(FIVE_BAR.robot, cross_singularities=True).check_between_rows(times, *motion)


def test_a_parallelogram_may_turn_through_its_flat_poses():
    times = np.linspace(0, 1, 200)
    motion = np.array([7 * times, 7 + 0 * times, 0 * times])[..., None]
    robot = mb.load(four_bar(0.1, 0.4, 0.1, 0.4).urdf())
    mb.Feedforward(robot).check_between_rows(times, *motion)
