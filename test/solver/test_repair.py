import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.solver.inverse import actuator_efforts, tree_efforts
from mb_dynamics.solver.manifold import random_neighbour
from support import DATA, assert_same_efforts, columns, robot_named, table
from support.designs import Design, X, Y, Z
from support.families import delta, four_bar, random_design
from support.rounding import rounded

EXACT = {
    "delta": lambda: (DATA / "delta" / "robot.urdf").read_text(),
    "irsbot2": lambda: (DATA / "irsbot2" / "robot.urdf").read_text(),
    "turned delta": lambda: delta().urdf(cuts=1, frames=2),
    "planar": lambda: random_design("planar", 1).urdf(cuts=1, frames=1),
    "spherical": lambda: random_design("spherical", 1).urdf(cuts=1, frames=1),
}


def holding_efforts(robot):
    home, rest = robot.system.at(robot.home), np.zeros_like(robot.home)
    return actuator_efforts(home, tree_efforts(home, rest, rest))


@pytest.mark.parametrize("decimals", [3, 5, 8, 10, 12])
@pytest.mark.parametrize("name", EXACT)
def test_a_rounded_mechanism_has_the_mobility_and_efforts_of_the_exact_one(name, decimals):
    exact, robot = mb.load(EXACT[name]()), mb.load(rounded(EXACT[name](), decimals))
    assert robot.mobility == exact.mobility
    far = random_neighbour(robot.home_configuration, np.random.default_rng(7), 0.4)
    assert np.abs(far.positions - robot.home).max() > 0.04
    assert far.residual_norm < 1e-11
    assert_same_efforts(holding_efforts(robot), holding_efforts(exact), 100 * 10.0**-decimals)


@pytest.mark.parametrize("frames", [3, 7])
def test_rounded_oblique_axes_may_add_to_the_error_of_their_frames(frames):
    robot = mb.load(rounded(delta().urdf(frames=frames), 3))
    assert robot.mobility == 3
    assert (
        random_neighbour(robot.home_configuration, np.random.default_rng(7), 0.4).residual_norm
        < 1e-11
    )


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
    [(0 * X, 1), (2e-5 * X, 1), (1e-3 * X, 0), (0.02 * Z, 0), (0.003 * Z, 0), (0.1 * X, 0)],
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


@pytest.mark.parametrize("offset", [1e-3, 3e-4])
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
