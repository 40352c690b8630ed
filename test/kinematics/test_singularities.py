"""The three kinds of singularity, at poses that geometry knows to be singular."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import mb_dynamics as mb
from support import robot_named
from support.designs import Design, X, Y, Z
from support.families import FAMILIES, delta, four_bar, random_design
from support.five_bar import FIVE_BAR, FiveBar

STRETCHED = {"left": -0.15 + 0.65 * np.exp(1.0j), "right": 0.15 + 0.65 * np.exp(2.0j)}
IN_LINE = 1j * brentq(lambda height: FIVE_BAR.spread(1j * height), 0.2, 0.5, xtol=1e-15)


def by_name(distances):
    return {
        (kind, name): d for kind, named in distances._asdict().items() for name, d in named.items()
    }


def vanishing(distances):
    """Return the distances that are zero, and check that all others are well above zero."""
    named = by_name(distances)
    assert all(distance < 1e-6 or 0.01 < distance <= 1 for distance in named.values())
    return {key for key, distance in named.items() if distance < 1e-6}


def at_home(text):
    robot = mb.load(text)
    return mb.Kinematics(robot).singularities(robot.home)


def resized(design, factor, shift):
    for pair in design.pairs:
        pair.point = pair.point * factor + shift
    for body in design.bodies.values():
        body.center, body.inertia = body.center * factor + shift, body.inertia * factor**2
    design.task = design.task[0], design.task[1] * factor + shift, design.task[2]
    return design


@pytest.mark.parametrize("limb", STRETCHED)
def test_a_stretched_limb_of_a_five_bar_alone_has_a_type_1_singularity(limb):
    distances = mb.Kinematics(FIVE_BAR.robot).singularities(FIVE_BAR.positions(STRETCHED[limb]))
    assert vanishing(distances) == {("reach", limb)}
    assert distances.nearest[:2] == ("reach", limb)


def test_a_five_bar_with_its_forearms_in_line_has_a_type_2_singularity():
    distances = mb.Kinematics(FIVE_BAR.robot).singularities(FIVE_BAR.positions(IN_LINE))
    assert vanishing(distances) == {("hold", "tool")}


def test_a_distance_grows_as_the_angle_that_is_left():
    kinematics, tips = mb.Kinematics(FIVE_BAR.robot), IN_LINE + 1j * np.array([1e-3, 1e-5, -1e-7])
    distances = kinematics.singularities(FIVE_BAR.positions(tips))
    ratios = distances.hold["tool"] / np.abs(FIVE_BAR.spread(tips))
    assert_allclose(ratios, ratios[0], rtol=0.01)
    assert distances.nearest == ("hold", "tool", distances.distance[2], 2)

    gaps = np.array([1e-4, 1e-6, 1e-8])
    tips = STRETCHED["left"] - gaps * np.exp(1.0j)
    ratios = kinematics.singularities(FIVE_BAR.positions(tips)).reach["left"] / np.sqrt(gaps)
    assert_allclose(ratios, ratios[0], rtol=0.01)


def test_a_four_bar_has_a_loop_singularity_at_its_change_point_but_not_at_a_dead_point():
    robot = mb.load(four_bar(0.2, 0.4, 0.2, 0.4, angle=1.0).urdf())
    assert ("fold", "corner") in vanishing(mb.Kinematics(robot).singularities([-1.0, 1.0, -1.0]))
    # Crank and coupler are in line, and the rocker drives.
    angle = np.arccos((0.45**2 + 0.4**2 - 0.3**2) / (2 * 0.45 * 0.4))
    robot = mb.load(four_bar(angle=angle).urdf(), actuators=["rocker_pin"])
    distances = mb.Kinematics(robot, coordinates=["crank_pin"]).singularities(robot.home)
    assert vanishing(distances) == {("hold", "design")}


def test_the_irsbots_flat_parallelogram_is_named():
    robot = robot_named("irsbot2")
    kinematics, flat = mb.Kinematics(robot), -np.arctan2(0.095, 0.08)
    positions = robot.positions_at(robot.actuators, [0.3, flat])
    singular = vanishing(kinematics.singularities(positions))
    assert {name for kind, name in singular if kind == "fold"} == {"right_parallelogram"}


def test_a_deltas_stretched_limb_is_named():
    robot, out = robot_named("delta"), np.array([np.cos(2 * np.pi / 3), np.sin(2 * np.pi / 3), 0])
    positions = robot.positions_at(
        ["elbow2", "rod2a_top", "motor2"], [0.0, 0.0, np.arccos(-0.355 / 1.15)]
    )
    assert_allclose(robot.coordinates_at(positions)[:2], -0.2 * out[:2], atol=1e-8)
    assert vanishing(mb.Kinematics(robot).singularities(positions)) == {("reach", "motor2")}


def test_a_delta_with_parallel_rods_has_a_type_2_singularity():
    robot = robot_named("delta")
    upright = np.arccos(-0.155 / 0.35)  # the elbows are right above the wrists
    angles = {"motor": upright, "elbow": np.pi / 2 - upright, "wrist": -np.pi / 2}
    positions = [angles.get(name[:-1], 0.0) for name in robot.joints]
    assert vanishing(mb.Kinematics(robot).singularities(positions)) == {("hold", "platform")}


def test_a_platform_that_gains_a_dof_from_all_its_limbs_has_a_type_2_singularity():
    """Three equal, parallel cranks under a bar: one is driven, and flat they fix nothing."""
    design = Design(task=("bar", X, "z"))
    design.rod("bar", 0.3 * X, 2.3 * X)
    for n in range(3):
        design.rod(f"crank{n}", n * X, (n + 0.3) * X)
        (design.join if n else design.drive)("revolute", "base", f"crank{n}", n * X, Y)
        design.join("revolute", f"crank{n}", "bar", (n + 0.3) * X, Y)
    robot = mb.load(design.urdf())
    assert robot.mobility == 1
    assert ("hold", "tool") in vanishing(mb.Kinematics(robot).singularities(0 * robot.home))


def test_too_few_actuators_give_a_type_2_singularity():
    robot = robot_named("irsbot2_underconstrained/")
    assert vanishing(mb.Kinematics(robot).singularities(robot.home)) == {("hold", "platform")}


def test_the_gimbal_lock_of_a_ball_is_no_singularity():
    """Two cranks and a rod on balls, which spins about the middle one of a ball's three hinges."""
    design = Design()
    design.rod("crank", -0.3 * Z, 0 * Z)
    design.rod("rod", 0 * Y, Y)
    design.rod("rocker", Y, Y + 0.4 * X)
    design.drive("revolute", "base", "crank", -0.3 * Z, X)
    design.join("revolute", "base", "rocker", Y + 0.4 * X, Z)
    design.join("spherical", "crank", "rod", 0 * Y, X, name="ball")
    design.join("spherical", "rod", "rocker", Y, X)
    robot = mb.load(design.urdf())
    locked = np.pi / 2 * (np.array(robot.joints) == "ball_1")
    for at_home, at_lock in by_name(
        mb.Kinematics(robot).singularities([0 * locked, locked])
    ).values():
        assert at_lock == pytest.approx(at_home)
        assert at_lock > 0.05


def test_the_size_of_a_five_bar_does_not_matter():
    tips = np.array([0.5j, 0.2 + 0.4j, IN_LINE + 0.01j])
    small, large = (
        by_name(mb.Kinematics(bar.robot).singularities(bar.positions(tips)))
        for bar in (FIVE_BAR, FiveBar(size=1000.0))
    )
    assert small.keys() == large.keys()
    assert_allclose(list(small.values()), list(large.values()), rtol=1e-9)


@pytest.mark.parametrize("family", [*FAMILIES, "delta", "balls"])
def test_size_place_frames_and_cuts_do_not_matter(family):
    if family in FAMILIES:
        design = random_design.__wrapped__(family, 0)
    else:
        design = delta(ball_joints=family == "balls")
    expected = at_home(design.urdf())
    others = [at_home(design.urdf(cuts=1, frames=1)), at_home(design.urdf(cuts=2, welded=True))]
    others.append(at_home(resized(design, 1000.0, 700 * Z).urdf()))
    for distances in others:
        for found, named in zip(distances, expected, strict=True):
            assert_allclose(sorted(found.values()), sorted(named.values()), rtol=1e-8)
