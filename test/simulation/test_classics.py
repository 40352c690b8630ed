"""The bundled textbook mechanisms, and the three formulations."""

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.families import FAMILIES, random_design
from support.simulating import run
from support.sweeps import sampled

FORMULATIONS = ["newton_euler", "lagrange", "maximal"]


def chain(links, both_ends):
    return mb.load("chain", arguments={"links": links, "both_ends": both_ends})


@pytest.mark.parametrize("name", ["triple_pendulum", "four_bar", "slider_crank"])
def test_energy_is_conserved_for_ten_seconds(name):
    simulator = mb.Simulator(robot_named(name), tolerance=1e-13)
    start, energies, speeds = simulator.energy, [], []
    for _ in range(100):
        energies.append(run(simulator, 0.1).energy)
        speeds.append(np.abs(simulator.velocities).max())
        assert simulator.loop_gap < 1e-12
    assert max(speeds) > 3
    assert np.abs(np.subtract(energies, start)).max() < 1e-9


@pytest.mark.parametrize(("links", "both_ends"), [(1, False), (12, False), (3, True), (50, True)])
def test_a_falling_chain_conserves_energy(links, both_ends):
    robot = chain(links, both_ends)
    assert (robot.mobility, robot.warnings) == (links - 2 * both_ends, [])
    simulator = mb.Simulator(robot, tolerance=1e-12)
    simulator.reset(velocities={"hinge1": 1.0})
    start = simulator.energy
    assert np.abs(run(simulator, 0.1).positions).max() > 0.01
    assert run(simulator, 0.9).energy == pytest.approx(start, abs=1e-8)
    assert simulator.loop_gap < 1e-12


def test_the_slider_crank_follows_its_formula():
    simulator = mb.Simulator(robot_named("slider_crank"))
    for _ in range(10):
        crank, _, piston = run(simulator, 0.1, 1e-3, [3.0]).positions
        assert piston == pytest.approx(
            0.2 * np.cos(crank) + np.sqrt(0.6**2 - (0.2 * np.sin(crank)) ** 2), abs=1e-10
        )
    assert crank > 2 * np.pi


@pytest.mark.parametrize("name", ["delta", "irsbot2", "delta_ball_joints/"])
@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_the_loops_stay_closed_in_velocity(name, tolerance):
    robot = robot_named(name)
    simulator = run(mb.Simulator(robot, tolerance=tolerance), 0.1, 1e-3)
    system = robot.system
    opening = system.at(simulator.positions).jacobian @ (simulator.velocities / system.joint_scale)
    assert np.abs(opening * system.row_scale).max() < 1e-10


@pytest.mark.parametrize("name", sampled(["four_bar", "triple_pendulum"]))
def test_the_formulations_agree(name):
    first, *others = (
        run(mb.Simulator(robot_named(name), tolerance=1e-11, formulation=formulation), 1.0)
        for formulation in FORMULATIONS
    )
    for other in others:
        np.testing.assert_allclose(other.positions, first.positions, rtol=0, atol=1e-10)
        assert (other.velocities != first.velocities).any(), "or it is the same code"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_formulations_agree_on_any_mechanism_and_load(family):
    robot, velocities = mb.load(random_design(family, 0).urdf(cuts=1, frames=1)), []
    for formulation in FORMULATIONS:
        simulator = mb.Simulator(robot, formulation=formulation)
        simulator.payload = mb.Payload(0.7, (0.1, -0.05, 0.02), np.diag([0.02, 0.03, 0.04]))
        simulator.set_wrench("tool", [3, -8, 5, 0.4, 1.1, -0.7])
        simulator.reset(velocities=dict.fromkeys(robot.actuators, 0.3))
        velocities.append(run(simulator, 2e-3, 1e-3, np.ones(len(robot.actuators))).velocities)
    np.testing.assert_allclose(velocities[1:], [velocities[0]] * 2, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", ["delta", "delta_ball_joints/", "delta4"])
def test_the_formulations_agree_with_redundant_rows_idle_spins_and_couplings(name):
    velocities = [
        run(mb.Simulator(robot_named(name), formulation=formulation), 3e-3, 1e-3).velocities
        for formulation in FORMULATIONS
    ]
    np.testing.assert_allclose(velocities[1:], [velocities[0]] * 2, rtol=0, atol=1e-9)


def test_an_unknown_formulation_is_refused():
    with pytest.raises(ValueError, match="did you mean 'lagrange'"):
        mb.Simulator(robot_named("four_bar"), formulation="lagrangian")


@pytest.mark.parametrize("options", [{}, {"tolerance": 1e-9}, {"formulation": "newton_euler"}])
def test_the_same_input_gives_the_same_bits(options):
    used, fresh = (mb.Simulator(robot_named("slider_crank"), **options) for _ in range(2))
    run(used, 0.3, 1e-3, [5.0]).reset()
    for simulator in (used, fresh):
        run(simulator, 0.5, 1e-3, [1.0])
    assert (*used.positions, *used.velocities) == (*fresh.positions, *fresh.velocities)
