"""Change points (bifurcations) of four-bars whose links line up."""

from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.simulation.branch import branch_near
from support.designs import Design, X, Y, Z
from support.families import three_upu
from support.simulating import run
from support.sweeps import combinations, long_test

# The crank is 0.4 long and the ground 1.
PARALLELOGRAM = {"coupler": 1.0, "rocker": 0.4}
CROSSED = {**PARALLELOGRAM, "crank_angle": -1.0}
UNEVEN = {"coupler": 0.9, "rocker": 0.5}


@cache
def four_bar(**dimensions):
    return mb.load("four_bar", arguments=dimensions)


def started(robot, rate, **options):
    simulator = mb.Simulator(robot, **options)
    simulator.reset(velocities={"crank_pin": rate})
    return simulator


@pytest.mark.parametrize("dimensions", [PARALLELOGRAM, CROSSED, UNEVEN])
@pytest.mark.parametrize(("tolerance", "step", "loss"), [(1e-13, 0.1, 1e-9), (None, 1e-3, 1e-4)])
def test_a_passage_conserves_energy_and_is_reported(dimensions, tolerance, step, loss):
    robot = four_bar(**dimensions)
    simulator = started(robot, 9.0, tolerance=tolerance)
    start = simulator.energy
    assert run(simulator, 0.6, step).energy == pytest.approx(start, abs=loss)
    first = simulator.change_points[0]
    assert first.loops == ("closing_pin",)

    again = run(started(robot, 9.0, tolerance=1e-11), first.time)
    np.testing.assert_allclose(np.sin(again.positions), 0, atol=1e-6)
    rates = again.velocities / np.abs(again.velocities).max()
    np.testing.assert_allclose(list(first.branch.values()), rates, atol=1e-6)
    assert again.loop_gap < 1e-12
    assert run(again, 0.05).energy == pytest.approx(start, abs=1e-8)


def test_a_parallelogram_is_a_pendulum_and_could_have_crossed():
    simulator = run(started(four_bar(**PARALLELOGRAM), 9.0), 1.0, 1e-3)
    crank, coupler, rocker = simulator.positions
    assert (coupler, rocker) == pytest.approx((-crank, crank), abs=1e-9)
    assert len(simulator.change_points) == crank // np.pi > 2
    # Crossed, the rocker turns back by (1 - 0.4) / (1 + 0.4) at π, and by its inverse at 2 π.
    for point, ratio in zip(simulator.change_points, (-0.6 / 1.4, -1.4 / 0.6), strict=False):
        other = point.other_branch
        assert other["rocker_pin"] / other["crank_pin"] == pytest.approx(ratio, abs=1e-4)
    assert "move as 1 : -1 : 1, not as 1 : -0.429 : -0.429" in str(simulator.change_points[0])
    simulator.reset()
    assert not simulator.change_points


@pytest.mark.parametrize(("rocker_rate", "is_parallel"), [(3.0, True), (-7.0, False)])
def test_at_a_change_point_the_initial_velocities_select_the_branch(rocker_rate, is_parallel):
    simulator = mb.Simulator(four_bar(**PARALLELOGRAM, crank_angle=0.0), tolerance=1e-12)
    simulator.reset(velocities={"crank_pin": 3.0, "rocker_pin": rocker_rate})
    start = simulator.energy
    crank, _, rocker = run(simulator, 0.1).positions
    assert simulator.energy == pytest.approx(start, abs=1e-9)
    assert (abs(crank - rocker) < 1e-9) == is_parallel
    assert [point.time for point in simulator.change_points] == [0]
    with pytest.raises(mb.UnreachableError, match="do not allow the velocities"):
        simulator.reset(velocities={"crank_pin": 3.0, "rocker_pin": 1.0})


def test_it_can_swing_about_its_change_point():
    text = four_bar(**UNEVEN, crank_angle=np.pi - 0.02).urdf
    sprung = f'<spring joint="crank_pin" stiffness="200" position="{np.pi}"/><gravity xyz="0 0 0"/>'
    simulator = mb.Simulator(
        mb.load(text.replace("</mb_dynamics>", sprung + "</mb_dynamics>")), tolerance=1e-11
    )
    start = simulator.energy
    assert run(simulator, 0.25).energy == pytest.approx(start, abs=1e-10)
    there, back = (point.branch["crank_pin"] for point in simulator.change_points[:2])
    assert there == pytest.approx(-back)


@pytest.mark.parametrize("excess", [1e-3, 1e-6])
def test_a_near_miss_keeps_its_assembly_mode(excess):
    simulator = started(four_bar(coupler=0.9 + excess, rocker=0.5), 9.0, tolerance=1e-11)
    start = simulator.energy
    for _ in range(50):
        crank, coupler, rocker = run(simulator, 0.01).positions
        assert np.sin(rocker - crank - coupler) > 0
    assert crank > np.pi
    assert (simulator.energy, simulator.change_points) == (pytest.approx(start, abs=1e-6), [])


def test_a_parallelogram_with_more_degrees_of_freedom_passes_too():
    """On a turntable, and with a pendulum on its coupler."""
    design, tip = Design(), 0.3 * (X + Z)
    corners = {"crank": (0 * X, tip), "coupler": (tip, tip + X), "rocker": (tip + X, X)}
    for name, ends in {**corners, "table": (0 * X, X), "bob": (tip, tip + Y)}.items():
        design.rod(name, *ends)
    design.join("revolute", "base", "table", 0 * X, Z, name="turn")
    design.join("revolute", "table", "crank", 0 * X, Y, name="crank_pin")
    design.join("revolute", "coupler", "bob", tip, X)
    design.join("revolute", "crank", "coupler", tip, Y)
    design.join("revolute", "table", "rocker", X, Y)
    design.join("revolute", "coupler", "rocker", tip + X, Y)
    simulator = mb.Simulator(mb.load(design.urdf()), tolerance=1e-11)
    simulator.reset(velocities={"turn": 8.0, "crank_pin": 2.0})
    start = simulator.energy
    assert run(simulator, 0.25).energy == pytest.approx(start, abs=1e-8)
    (point,) = simulator.change_points
    simulator.reset(velocities={"turn": 8.0, "crank_pin": 2.0})
    assert run(simulator, point.time).positions[1] == pytest.approx(np.pi / 4, abs=1e-6)


def parallelogram(design, name, origin, angle, cranks=2):
    tip = 0.4 * (np.cos(angle) * X + np.sin(angle) * Z)
    design.rod(name, origin + tip, origin + tip + X)
    for index, foot in enumerate(origin + np.linspace(0 * X, X, cranks)):
        crank = design.rod(f"{name}_crank{index}", foot, foot + tip)
        design.join("revolute", "base", crank, foot, Y, name=f"{name}_pin{index}")
        design.join("revolute", crank, name, foot + tip, Y)
    return design


@cache
def two_parallelograms():
    return mb.load(parallelogram(parallelogram(Design(), "a", 0 * Y, 0.8), "b", Y, 0.8).urdf())


LOSSES = {None: 1e-8, 1e-8: 1e-8, 1e-11: 1e-9, 1e-13: 1e-11}
LAGS = (0.003, 0.0057, 0.0093, 0.0156, 0.025, 0.03, 0.034, 0.1, 0.16)


@pytest.mark.parametrize(("tolerance", "lag"), combinations(LOSSES, LAGS))
def test_two_loops_may_pass_one_after_the_other(tolerance, lag):
    simulator = mb.Simulator(two_parallelograms(), tolerance=tolerance)
    simulator.reset({"a_pin0": 0.5, "b_pin0": 0.5 - lag}, {"a_pin0": 9.0, "b_pin0": 9.0})
    start = simulator.energy
    run(simulator, 0.06, None if tolerance else 1e-3)
    assert simulator.energy == pytest.approx(start, abs=LOSSES[tolerance])
    first, second = simulator.change_points
    assert first.loops != second.loops
    assert second.time - first.time == pytest.approx(lag / 9.6, rel=0.1)


def test_a_jump_to_the_other_branch_is_an_error(monkeypatch):
    robot = four_bar(**PARALLELOGRAM)

    def crossed_branch(robot, configuration, heading):
        flat = robot.system.at(np.array([np.pi, -np.pi, np.pi]))
        found = branch_near(robot, configuration, heading)
        return found and branch_near(robot, flat, np.array([1.0, -0.429, -0.429]))

    monkeypatch.setattr("mb_dynamics.simulation.general_steps.branch_near", crossed_branch)
    with pytest.raises(mb.SingularityError, match="meets a singularity"):
        run(started(robot, 9.0, tolerance=1e-9), 0.6)


def test_a_third_crank_leaves_only_one_branch():
    simulator = mb.Simulator(mb.load(parallelogram(Design(), "a", 0 * Y, 0.8, cranks=3).urdf()))
    simulator.reset(velocities={"a_pin0": 9.0})
    (point,) = run(simulator, 0.1, 1e-3).change_points
    assert point.other_branch == {}
    assert str(point).endswith("1 : -1 : 1 : 1, and no other was found")


@pytest.mark.parametrize("crank", [np.pi - 1e-6, np.pi, 0.0])
def test_a_rate_that_fits_both_branches_keeps_that_of_home(crank):
    simulator = mb.Simulator(four_bar(**PARALLELOGRAM), tolerance=1e-9)
    simulator.reset({"crank_pin": crank}, {"crank_pin": 1.0})
    np.testing.assert_allclose(simulator.velocities, [1, -1, 1], atol=1e-6)


def test_a_fall_beside_a_singularity_keeps_to_the_loop_equations():
    simulator = mb.Simulator(mb.load(three_upu().urdf()), formulation="newton_euler")
    energy = simulator.energy
    for _ in range(130):
        assert not run(simulator, 0.01, 1e-3)._general.is_near_change_point
    assert simulator.x[2] < -8
    np.testing.assert_allclose([*simulator.x[:2], simulator.energy], [0, 0, energy], atol=1e-9)


@long_test
def test_a_fall_that_grazes_a_singularity_passes_it_as_with_a_fine_tolerance():
    robot = mb.load(three_upu((0.05, 0.1)).urdf())
    fixed = run(mb.Simulator(robot, formulation="newton_euler"), 0.6, 5e-3)
    fine = run(mb.Simulator(robot, tolerance=1e-11), 0.6, 0.6)
    assert not fixed._general.is_near_change_point
    ((passed,), (expected,)) = fixed.change_points, fine.change_points
    assert passed.time == pytest.approx(expected.time, abs=1e-7)
    np.testing.assert_allclose(fixed.positions, fine.positions, atol=1e-8)
