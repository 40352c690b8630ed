"""`Workspace`, against closed forms and `Feedforward`."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import mb_dynamics as mb
from support import robot_named
from support.designs import Design, X, Y, Z
from support.families import FAMILIES, delta, four_bar, random_design
from support.five_bar import FIVE_BAR, FiveBar
from support.snippets import BOB_INERTIA, BOB_WEIGHT, pendulum, two_link_arm

UPPER_HALF = {"x": (-0.601, 0.6), "z": (0.071, 0.7)}


@cache
def five_bar_map():
    return mb.Workspace(FIVE_BAR.robot, UPPER_HALF, points=41, payload=0.4)


def tips_of(workspace):
    return workspace.x @ [1, 1j]


def around_home(allowed, workspace):
    parts, _ = ndimage.label(allowed)
    return parts == parts.flat[np.abs(tips_of(workspace) - 0.5j).argmin()]


def test_a_five_bar_stops_at_type_1_and_type_2_singularities():
    workspace = five_bar_map()
    spread = FIVE_BAR.spread(tips_of(workspace))
    assert (spread < 0).sum() > 20
    assert_array_equal(workspace.reachable, around_home(spread > 0, workspace))
    expected = FIVE_BAR.positions(tips_of(workspace)[workspace.reachable])
    assert_allclose(np.cos(workspace.positions[workspace.reachable] - expected), 1.0)
    assert np.isnan(workspace.conditioning[~workspace.reachable]).all()


def test_a_joint_limit_takes_its_part_away():
    bar = FiveBar(stops=(-0.4, 0.3))
    workspace = mb.Workspace(bar.robot, UPPER_HALF, points=41)
    tips = tips_of(workspace)
    left = bar.positions(tips)[..., 0]
    allowed = (bar.spread(tips) > 0) & (left >= -0.4) & (left <= 0.3)
    assert_array_equal(workspace.reachable, around_home(allowed, workspace))
    assert 20 < workspace.reachable.sum() < five_bar_map().reachable.sum() / 2


def test_the_conditioning_and_the_distance_are_those_of_each_pose():
    workspace = five_bar_map()
    inside = workspace.reachable
    expected = 1 / np.linalg.cond(FIVE_BAR.jacobian(tips_of(workspace)[inside]))
    assert_allclose(workspace.conditioning[inside], expected, atol=1e-7)
    distances = mb.Kinematics(FIVE_BAR.robot).singularities(workspace.positions[inside])
    assert_allclose(workspace.distance[inside], distances.distance)


def test_a_wrists_conditioning_is_of_its_angular_velocity_even_in_gimbal_lock():
    design = Design(task=("hand", 0 * X, "roll pitch yaw"))
    for parent, child, axis in (("base", "outer", X), ("outer", "inner", Y), ("inner", "hand", Z)):
        design.drive("revolute", parent, design.rod(child, 0 * X, 0.1 * axis), 0 * X, axis)
    ranges = {"roll": 0.0, "pitch": (0.0, np.pi / 2), "yaw": 1.0}
    workspace = mb.Workspace(mb.load(design.urdf()), ranges, points=5)
    bend = np.cos(1.0) * np.sin(workspace.axes["pitch"])  # the sine of the middle joint's angle
    assert_allclose(workspace.conditioning, np.sqrt((1 - bend) / (1 + bend)))
    assert_allclose(workspace.distance, np.sqrt((1 - bend) / (2 - bend)))


def test_the_map_is_the_same_at_any_size():
    giant = mb.load(FiveBar(size=1000.0).robot.urdf, trust=["lengths"])
    small, large = (mb.Workspace(robot, points=15) for robot in (FIVE_BAR.robot, giant))
    assert_allclose(large.x, 1000 * small.x, atol=1e-6)
    assert_allclose(large.conditioning, small.conditioning, atol=1e-6)
    assert large.volume == pytest.approx(1e6 * small.volume)


def test_the_acceleration_takes_a_motor_to_its_limit_in_the_worst_direction():
    workspace, feedforward = five_bar_map(), mb.Feedforward(FIVE_BAR.robot)
    turns = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    directions = np.column_stack([np.cos(turns), np.sin(turns)])

    def greatest_effort(x, a):
        return np.abs(feedforward.along(x + 0 * a, 0 * a, a, payload=0.4)).max()

    for cell in ((20, 28), (26, 26), (16, 30)):
        x = workspace.x[cell]
        assert greatest_effort(x, workspace.acceleration[cell] * directions) == pytest.approx(
            20, 1e-5
        )
        for a in np.diag(workspace.axis_accelerations[cell]):
            assert greatest_effort(x, np.array([a, -a])) == pytest.approx(20)


def test_a_pendulum_accelerates_with_what_gravity_spring_and_friction_leave():
    extras = '<limit lower="-1" upper="2" effort="10" velocity="1"/><dynamics friction="0.5"/>'
    settings = '<actuator joint="hinge"/><spring joint="hinge" stiffness="2" position="0.3"/>'
    workspace = mb.Workspace(mb.load(pendulum(extras, settings, "revolute")))
    angles = workspace.axes["hinge"]
    assert_array_equal(workspace.reachable, (angles >= -1 - 1e-9) & (angles <= 2 + 1e-9))
    assert workspace.volume == pytest.approx(3.0, abs=0.03)
    margin = 10 - 0.5 - np.abs(BOB_WEIGHT * np.cos(angles) + 2 * (angles - 0.3))
    expected = np.maximum(margin, 0)[workspace.reachable] / BOB_INERTIA
    assert (expected == 0).any()
    assert_allclose(workspace.acceleration[workspace.reachable], expected, atol=1e-9)


def test_an_arm_finds_its_own_extent_and_has_no_limit_to_its_acceleration():
    workspace = mb.Workspace(mb.load(two_link_arm()))
    assert workspace.volume == pytest.approx(4 * np.pi, rel=0.02)
    assert workspace.reachable.mean() > 0.4
    assert np.isinf(workspace.acceleration[workspace.reachable]).all()


def test_a_parallelogram_ends_at_its_loop_singularity_and_a_crank_goes_round():
    folding = mb.Workspace(mb.load(four_bar(0.2, 0.4, 0.2, 0.4, angle=1.0).urdf()))
    angles = 1.0 + folding.axes["crank_pin"]
    assert_array_equal(folding.reachable, (angles > 1e-9) & (angles < np.pi - 1e-9))
    assert mb.Workspace(robot_named("four_bar/"), points=21).volume == pytest.approx(2 * np.pi)


def test_two_loops_that_are_singular_together_end_it_too():
    design = four_bar(0.2, 0.4, 0.2, 0.4, angle=1.0)
    pin, foot = design.pairs[1].point, -0.5 * X
    design.rod("second_coupler", pin, pin + foot)
    design.rod("second_rocker", foot, pin + foot)
    design.join("revolute", "crank", "second_coupler", pin, Y)
    design.join("revolute", "base", "second_rocker", foot, Y)
    design.join("revolute", "second_coupler", "second_rocker", pin + foot, Y)
    assert mb.Workspace(mb.load(design.urdf())).volume == pytest.approx(np.pi, abs=0.05)


def test_a_slice_of_the_delta_away_from_home_is_within_all_its_limits():
    robot = robot_named("delta")
    workspace = mb.Workspace(robot, {"z": -0.95}, points=21)
    allowed = np.ones((21, 21), dtype=bool)
    for azimuth in 2 * np.pi / 3 * np.arange(3):
        wrist = (workspace.x[..., :2] @ [1, 1j]) * np.exp(-1j * azimuth) - 0.155
        span = wrist.real + 0.95j
        with np.errstate(invalid="ignore"):
            sway = np.arcsin(wrist.imag / 0.8)
            rod = 0.8 * np.cos(sway)
            elbow = np.arccos((abs(span) ** 2 - 0.35**2 - rod**2) / (2 * 0.35 * rod))
        motor = np.angle(span) - np.angle(0.35 + rod * np.exp(1j * elbow))
        allowed &= (abs(sway) < 0.9) & (abs(elbow - 1.525) < 1.375) & (abs(motor - 0.425) < 1.225)
    assert list(workspace.axes) == ["x", "y"]
    assert_array_equal(workspace.reachable, allowed)
    assert 0.3 < allowed.mean() == allowed[1:-1, 1:-1].sum() / allowed.size


def test_coordinates_after_the_third_stay_unless_they_are_given_a_range():
    robot = robot_named("delta4")
    workspace = mb.Workspace(robot, {"x": 0.1, "y": (-0.1, 0.1), "z": (-0.8, -0.7)}, points=3)
    assert_allclose(workspace.x[..., [0, 3]], np.full((3, 3, 2), [0.1, 0.0]), atol=1e-12)
    ranges = {"x": (-0.1, 0.1), "y": (-0.1, 0.1), "z": (-0.8, -0.7), "yaw": (0.0, 14.0)}
    workspace = mb.Workspace(robot, ranges, points=3)
    assert_array_equal(workspace.reachable, np.full((3, 3, 3, 3), [True, True, False]))


def test_a_slice_that_misses_and_a_single_point_are_maps_too():
    robot = robot_named("delta")
    empty = mb.Workspace(robot, {"z": -3.0}, points=4)
    assert empty.volume == 0
    for values in (empty.distance, empty.conditioning, empty.acceleration):
        assert np.isnan(values).all()
    point = mb.Workspace(robot, {"x": 0.0, "y": 0.0, "z": -0.8})
    assert point.reachable.shape == ()
    assert point.acceleration > 100


def test_redundant_coordinates_give_way_to_independent_ones():
    design = delta((0.35,) * 4)
    design.task = None
    robot = mb.load(design.urdf())
    assert len(mb.Workspace(robot, dict.fromkeys(robot.actuators[:3], 0.0)).coordinates) == 3
    with pytest.raises(mb.DescriptionError, match="only 3 degrees of freedom"):
        mb.Workspace(robot, coordinates=robot.actuators)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_mechanisms_close_at_every_point_that_they_reach(family):
    robot = mb.load(random_design(family, 0).urdf(cuts=[0, 0], frames=[0, 0]))
    ranges = {
        n: (x - 0.4, x + 0.4)
        for n, x in zip(robot.coordinates[:2], robot.home_coordinates, strict=False)
    }
    ranges |= dict(zip(robot.coordinates[2:], robot.home_coordinates[2:], strict=True))
    workspace = mb.Workspace(robot, ranges, points=7)
    inside = workspace.reachable
    assert inside.sum() > 2
    for x, positions in zip(workspace.x[inside], workspace.positions[inside], strict=True):
        assert robot.system.at(positions).residual_norm < 1e-8
        assert_allclose(robot.coordinates_at(positions), x, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ranges": {"y": 0.0}}, mb.DescriptionError, "unknown coordinate 'y'"),
        ({"ranges": {"x": (1.0, -1.0)}}, ValueError, "must be increasing"),
        ({"ranges": {"x": (0.0, 1.0, 2.0)}}, ValueError, "range of 'x' must have shape"),
        ({"ranges": {"x": np.inf}}, ValueError, "not finite"),
        ({"ranges": np.ones((2, 2))}, ValueError, "must be a dictionary"),
        ({"points": 1}, ValueError, "at least 2"),
        ({"points": 5000}, ValueError, "take fewer"),
        ({"payload": -1.0}, ValueError, "negative"),
    ],
)
def test_wrong_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        mb.Workspace(FIVE_BAR.robot, **options)


def test_a_robot_without_a_workspace_is_told_why():
    with pytest.raises(mb.DescriptionError, match="'left' is at 0, outside its limits"):
        mb.Workspace(FiveBar(stops=(0.1, 0.3)).robot)
    with pytest.raises(mb.DescriptionError, match="too few actuators"):
        mb.Workspace(robot_named("irsbot2_underconstrained/"))
