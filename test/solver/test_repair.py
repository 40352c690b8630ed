"""Where a tiny change of the frames gives more freedoms, that is the mechanism meant."""

from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.solver.inverse import actuator_efforts, closing_accelerations, tree_efforts
from mb_dynamics.solver.manifold import random_neighbour
from support import DATA, assert_same_efforts, columns, robot_named, sway, table
from support.designs import Design, X, Y, Z, normal_to, unit
from support.families import FAMILIES, delta, five_bar, four_bar, par4, random_design
from support.rounding import right_angled, rounded, with_pi
from support.sweeps import SWEEP, seeds


def with_twist_joints(design):
    """Replace each rod's upper ball by a universal joint, and a hinge halfway along the rod."""
    for ball in [pair for pair in design.pairs if pair.second.startswith("rod")]:
        rod, middle = ball.second, design.bodies[ball.second].center
        ball.second = design.rod(f"upper_{rod}", ball.point, middle, 0.02)
        design.join("revolute", ball.second, rod, middle, ball.axis)
        across = normal_to(ball.axis)
        ball.kind, ball.axis, ball.axis2 = "universal", across, np.cross(ball.axis, across)
    return design


DESIGNS = {
    "four-bar": lambda _: four_bar(),
    "five-bar": lambda _: five_bar(),
    "delta": lambda _: delta(),
    "delta with four limbs": lambda _: delta([0.35] * 4),
    "delta with balls": lambda _: delta(ball_joints=True),
    "delta with twist joints": lambda _: with_twist_joints(delta(ball_joints=True)),
    "par4 with twist joints": lambda _: with_twist_joints(par4(ball_joints=True)),
    "par4": lambda _: par4(),
    "par4 with balls": lambda _: par4(ball_joints=True),
    **{family: lambda seed, family=family: random_design(family, seed) for family in FAMILIES},
}
DECIMALS = [3, 4, 5, 6, 7, 8]
PI_AND_HALF = [
    (3.14, 1.57),
    (3.141, 1.571),
    (3.142, 1.571),
    (3.1415, 1.5707),
    (3.1415, 1.57075),
    (3.1416, 1.5708),
    (3.14159, 1.57079),
    (3.141593, 1.570796),
]


def cases(ways):
    """Each design in one of the ways for each seed. A Par4 with free rods takes long to repair."""
    return [
        (name, index + seed, ways[(index + seed) % len(ways)])
        for seed in seeds(1)
        for index, name in enumerate(DESIGNS)
        if SWEEP or not name.startswith("par4 with")
    ]


load = cache(mb.load)


def efforts(robot):
    """At home, with every actuator moving and accelerating."""
    home = robot.system.at(robot.home)
    motions = home.tangents * robot.system.joint_scale[:, None]
    actuated = robot.mechanism.actuated
    velocities = motions @ np.linalg.pinv(motions[actuated], 1e-8) @ np.full(len(actuated), 0.3)
    accelerations = 3 * velocities + closing_accelerations(home, velocities)
    return actuator_efforts(home, tree_efforts(home, velocities, accelerations))


def assert_same_mechanism(text, exact_text, error):
    robot, exact = mb.load(text), load(exact_text)
    assert (exact.assembly.repair, robot.assembly.declined) == (None, None)
    assert robot.mobility == exact.mobility
    assert robot.freedoms.idle.shape == exact.freedoms.idle.shape
    far, random = robot.home_configuration, np.random.default_rng(7)
    for _ in range(4):
        far = random_neighbour(far, random, 0.4)
        assert far.residual_norm < 1e-11
    assert np.abs(far.positions - robot.home).max() > 1e-3
    assert_same_efforts(efforts(robot), efforts(exact), 100 * error)


@pytest.mark.parametrize(("name", "seed", "decimals"), cases(DECIMALS))
def test_few_decimals_leave_the_mobility_and_the_efforts(name, seed, decimals):
    text = DESIGNS[name](seed).urdf(cuts=seed, frames=seed)
    assert_same_mechanism(rounded(text, decimals), text, 0.5 * 10.0**-decimals)


@pytest.mark.parametrize(("name", "seed", "digits"), cases(PI_AND_HALF), ids=str)
def test_a_short_pi_leaves_the_mobility_and_the_efforts(name, seed, digits):
    text, error = right_angled(DESIGNS[name](seed), seed), digits - np.array([np.pi, np.pi / 2])
    assert with_pi(text, *digits) != text
    assert_same_mechanism(with_pi(text, *digits), text, np.abs(error).max())


@pytest.mark.parametrize("decimals", [3, 5, 10, 12])
@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_the_reference_robots_may_be_rounded(name, decimals):
    text = (DATA / name / "robot.urdf").read_text()
    assert_same_mechanism(rounded(text, decimals), text, 0.5 * 10.0**-decimals)


@pytest.mark.parametrize("name", ["par4_rounded", "five_bar_rounded"])
def test_a_repaired_kernel_gives_pinocchios_efforts_for_the_exact_robot(name):
    robot, rows = robot_named(f"{name}/"), table(DATA / name / "expected.csv")
    assert robot.mobility == len(robot.actuators)
    motion = [columns(rows, robot.actuators, rate) for rate in ("", "_vel", "_acc")]
    with pytest.warns(mb.DescriptionWarning, match=f"gives a mobility of {robot.mobility}"):
        feedforward = mb.Feedforward(robot, coordinates=robot.actuators)
    expected = columns(rows, robot.actuators, "_effort")
    assert_same_efforts(feedforward.along(*motion), expected, 2e-3)


@pytest.mark.filterwarnings("ignore::mb_dynamics.DescriptionWarning")
def test_a_repaired_kernel_follows_a_motion_far_from_home():
    text = delta().urdf(frames=1)
    exact, robot = mb.load(text), mb.load(rounded(text, 4))
    motion = sway(exact.home_coordinates, 0.3, np.linspace(0, 1, 200))
    expected = mb.Feedforward(exact).along(*motion)
    assert_same_efforts(mb.Feedforward(robot).along(*motion), expected, 2e-3)


def test_freedoms_are_restored_where_the_loops_close_exactly_at_home():
    design, random = par4(), np.random.default_rng(0)
    for pair in design.pairs:
        pair.point = pair.point + random.uniform(-1e-4, 1e-4, 3)
        if pair.kind == "revolute":
            pair.axis = unit(pair.axis + random.uniform(-1e-4, 1e-4, 3))
    robot = mb.load(design.urdf(frames=1))
    assert robot.mobility == 4
    assert_same_efforts(efforts(robot), efforts(mb.load(par4().urdf(frames=1))), 0.01)


@pytest.mark.parametrize("decimals", [4, 6, 8])
def test_rounding_does_not_choose_the_branch_of_a_flat_parallelogram(decimals):
    flat, clear = (four_bar(0.1, 0.4, 0.1, 0.4, angle).urdf(frames=2) for angle in (1e-9, 0.4))
    assert not mb.load(rounded(clear, decimals)).freedoms.home_is_singular
    with pytest.raises(mb.SingularityError, match="give <home> positions"):
        mb.Feedforward(mb.load(rounded(flat, decimals)))


def test_a_repair_that_cannot_be_completed_is_refused(monkeypatch):
    monkeypatch.setattr("mb_dynamics.solver.frame_fit._ROUNDS", 1)
    with pytest.raises(mb.DescriptionError, match=r"almost gives it a mobility of 2.*more digits"):
        mb.load(rounded(five_bar().urdf(frames=1), 4))


def test_the_rounded_delta_gives_the_reference_efforts_and_reports_its_gap():
    robot, case = robot_named("delta_rounded/"), DATA / "delta_rounded"
    motion = [columns(table(case / "motion.csv"), "xyz", rate) for rate in ("", "_vel", "_acc")]
    expected = columns(table(case / "efforts.csv"), robot.actuators, "_effort")
    with pytest.warns(mb.DescriptionWarning, match="the geometry looks rounded"):
        feedforward = mb.Feedforward(robot)
    assert_same_efforts(feedforward.along(*motion), expected, 1e-4)
    assert 0 < robot.assembly.loop_gap < 2e-5


def test_exact_geometry_is_left_alone():
    assert robot_named("delta").assembly.repair is None
    assert robot_named("irsbot2/").assembly.repair is None


def three_cranks(lean, frames=None):
    """A parallelogram with a third crank, which binds it unless it is parallel too."""
    design = Design()
    design.rod("bar", Z, Z + 2 * X)
    for index in range(3):
        foot, top = index * X + (index == 1) * lean, index * X + Z
        design.join("revolute", "base", design.rod(f"crank{index}", foot, top), foot, Y)
        design.join("revolute", f"crank{index}", "bar", top, Y)
    return design.urdf(frames=frames)


@pytest.mark.parametrize(
    ("lean", "mobility"),
    [(0 * X, 1), (2e-5 * X, 1), (5e-4 * X, 1), (0.02 * Z, 0), (0.003 * Z, 0), (0.1 * X, 0)],
)
def test_what_binds_by_more_than_rounding_stays_rigid(lean, mobility):
    assert mb.load(three_cranks(lean)).mobility == mobility


@pytest.mark.parametrize("frames", [2, 3])
def test_a_leaning_crank_is_not_taken_for_coarse_rounding(frames):
    assert mb.load(rounded(three_cranks(0 * X, frames), 3)).mobility == 1
    assert mb.load(rounded(three_cranks(0.005 * X, frames), 3)).mobility == 0


def test_a_tilted_axis_is_not_taken_for_rounding():
    design = four_bar()
    design.pairs[-1].axis = np.array([0.0, np.cos(0.005), np.sin(0.005)])
    assert mb.load(design.urdf()).mobility == 0


def test_a_freedom_that_a_larger_change_would_give_refuses_efforts_until_trusted():
    design = five_bar()
    design.pairs[0].axis = unit(Y + 0.008 * Z)
    robot = mb.load(design.urdf())
    assert (robot.mobility, robot.assembly.repair) == (1, None)
    with pytest.raises(mb.DescriptionError, match=r"0\.007 rad would give a mobility of 2.*trust"):
        mb.Feedforward(robot)
    assert drivable_coordinates(mb.load(design.urdf(), trust=["geometry"]), ["motor1"])


@pytest.mark.parametrize("offset", [1e-3, 5e-3])
def test_a_loop_that_is_open_by_more_than_rounding_is_refused(offset):
    text = four_bar(0.01, 0.035, 0.03, 0.04).urdf()
    start = text.index('xyz="', text.index("<successor"))
    x, _, rest = text[start:].split(" ", 2)
    with pytest.raises(mb.DescriptionError, match="cannot close"):
        mb.load(f"{text[:start]}{x} {offset} {rest}")


def test_a_right_angle_written_as_1_57_is_understood():
    text = four_bar().urdf()
    turned = text[text.index("<successor") :].replace('rpy="0.0 0.0 0.0"', 'rpy="3.14 0 3.14"', 1)
    robot = mb.load(text[: text.index("<successor")] + turned)
    assert robot.mobility == 1
    assert 1e-4 < robot.assembly.repair.turn < 3e-3


@pytest.mark.parametrize("skew", [3e-4, 1e-3])
def test_a_double_parallelogram_with_a_skew_crank_is_repaired(skew):
    """Near its middle, the skew binds it only to the third order."""
    design = Design()
    for name, hub, angle in (("crank", 0 * X, 0.0), ("rocker", 0.1 * X, skew)):
        lever = 0.015 * (np.sin(angle) * X + np.cos(angle) * Z)
        design.rod(name, hub - lever, hub + lever)
    design.drive("revolute", "base", "crank", 0 * X, Y)
    design.join("revolute", "base", "rocker", 0.1 * X, Y)
    for name, side in (("upper", 1), ("lower", -1)):
        start, end = side * 0.015 * Z, 0.1 * X + side * lever
        design.join("revolute", "crank", design.rod(name, start, end), start, Y)
        design.join("revolute", name, "rocker", end, Y)
    robot = mb.load(design.urdf())
    assert robot.mobility == 1
    assert robot.assembly.repair.shift < 2 * 0.015 * skew
