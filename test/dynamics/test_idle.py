"""Idle spins get efforts within 1 % of the simulator's, or a refusal that states the error."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli.check import summary
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.links import described_links
from mb_dynamics.identification.parametrization import Parametrization
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.solver.idle_error import idle_error, idle_travel
from support import DATA, assert_same_efforts, robot_named, sway
from support.designs import Body, Design, X, Y, Z, unit
from support.families import delta, four_bar
from support.rods import bent, rssr, simulated_error, stewart
from support.rounding import rounded
from support.snippets import BOB, arm, urdf
from support.sweeps import seeds

ANKLE = (DATA / "cases" / "bent_rod.urdf").read_text()
WHEEL = BOB.replace("0.5 0 0", "0 0 0").replace('ixx="0.01"', 'ixx="0.1"')
SEEDS = seeds(0)


@cache
def ankle():
    return mb.load(ANKLE)


def refusal(robot):
    """Return the joints that the refusal says to lock, and the error that it states."""
    with pytest.raises(mb.DescriptionError, match=r"load\(lock=.*<lock joint") as refused:
        mb.Feedforward(robot)
    percent, joints = re.search(r"about (\S+) % .*--lock (\S+),", str(refused.value)).groups()
    return joints.split(","), float(percent) / 100


def regardless(monkeypatch):
    monkeypatch.setattr("mb_dynamics.solver.idle_error.ACCEPTED_ERROR", np.inf)
    monkeypatch.setattr("mb_dynamics.solver.idle_error.GREATEST_ERROR", np.inf)


def with_losses(design, losses, askew=0.0):
    """Put `losses` in the three hinges of each rod's first ball, and turn those off the rod."""
    for pair in design.pairs:
        if pair.kind == "spherical" and not pair.first.startswith("rod"):
            pair.extras = f"<dynamics {losses}/>"
            pair.axis = unit(pair.axis + askew * np.array([1.3, 1.4, 0.1]))
    return design


@pytest.mark.parametrize(("speed", "dt"), [(0.2, 4e-3), (2.0, 5e-4)])
def test_bent_rods_need_no_actuator(speed, dt):
    assert ankle().warnings == []
    assert 1e-3 < simulated_error(ankle(), 0.25, speed, 600 * dt, dt) < idle_error(ankle()) < 0.01


@pytest.mark.parametrize("design", [rssr, stewart, lambda: delta(ball_joints=True)])
@pytest.mark.parametrize("writing", [{"cuts": 1, "frames": 1}, {"frames": 2, "welded": True}])
def test_a_rod_is_idle_wherever_its_centre_of_mass_is(design, writing):
    freedoms = mb.load(rounded(bent(design(), 0.1).urdf(**writing), 7)).freedoms
    assert freedoms.idle.shape[1] == {1: 1, 3: 6, 6: 6}[freedoms.driven]
    assert not freedoms.uncontrolled.size


def test_a_heavy_bent_rod_is_refused_with_its_error(monkeypatch):
    robot = mb.load(ANKLE.replace('"0.06"', '"0.2"'))
    joints, stated = refusal(robot)
    assert joints == ["rod0_3", "rod1_3"]
    assert summary(robot)["holding_efforts"] is None
    regardless(monkeypatch)
    assert 0.01 < simulated_error(robot, 0.25, 0.2, 2.4, 4e-3, seed=2) < stated < 0.1


def test_the_range_of_motion_that_the_limits_allow_is_judged():
    assert refusal(mb.load(ANKLE.replace('"-100" upper="100"', '"-0.9" upper="0.9"')))[1] > 0.015


@pytest.mark.parametrize(("speed", "dt"), [(0.2, 4e-3), (2.0, 5e-4)])
def test_without_limits_a_motion_is_right_or_too_wide(speed, dt):
    assert simulated_error(ankle(), 0.95 * idle_travel(ankle()), speed, 600 * dt, dt) < 0.01
    for model in (mb.Feedforward(ankle()), lambda x, v, a: mb.TaskSpace(ankle())(x, v)):
        with pytest.raises(mb.UnreachableError, match=r"more than 3 %.*--lock rod0_3,rod1_3"):
            model([0.0, 0.6], [0, 0], [0, 0])


def test_all_results_come_from_the_same_model():
    robot = ankle()
    x, v, a = sway(robot.home_coordinates, 0.2, np.linspace(0, 0.3, 5))
    feedforward, reactions = mb.Feedforward(robot), mb.Reactions(robot, local=True)
    *motion, efforts = feedforward.actuators_along(x, v, a)
    holding = [*summary(robot)["holding_efforts"].values()]
    assert_same_efforts(holding, feedforward(x[0], 0 * v[0], 0 * a[0]))

    moments = reactions.along(x, v, a).wrenches[..., 3:]
    motors = [reactions.joints.index(name) for name in robot.actuators]
    assert_same_efforts(moments[:, motors, 1], efforts)
    assert np.abs(moments[:, reactions.joints.index("rod0_3")]).max() < 1e-12

    terms = mb.TaskSpace(robot, coordinates=robot.actuators)(motion[0][-1], motion[1][-1])
    assert_same_efforts(terms.mass @ motion[2][-1] + terms.bias, efforts[-1])

    regressor = Regressor(robot)
    matrix, _ = regressor(MotionSolver(robot, robot.actuators).along(*motion))
    assert_same_efforts(matrix @ regressor.described, efforts, 1e-7)
    fit = Parametrization(regressor, [[link] for link in described_links(regressor)], [])
    z = np.random.default_rng(0).normal(size=fit.count)
    links = dict(zip((link.name for link in fit.links), fit.inertias(z), strict=True))
    fitted = mb.Robot(replace(robot.mechanism, links={**robot.mechanism.links, **links}))
    np.testing.assert_allclose(fit.parameters(z), Regressor(fitted).described, atol=1e-12)


@pytest.mark.parametrize("losses", ['damping="0.01"', 'friction="0.01"'])
def test_losses_that_make_a_slender_rod_follow_its_ball_are_negligible(losses):
    robot = mb.load(with_losses(rssr(), losses, askew=0.2).urdf())
    assert robot.warnings == []
    assert simulated_error(robot, 0.25, 1.0, 0.4) < 0.002


@pytest.mark.parametrize("losses", ['damping="0.03"', 'friction="0.02"'])
def test_losses_that_depend_on_the_spin_are_refused(losses):
    assert refusal(mb.load(with_losses(rssr(), losses, askew=1.0).urdf()))[1] > 0.015


def test_a_damped_flywheel_is_refused_with_the_effort_that_it_takes():
    wheel = arm("wheel", "arm_link", '<dynamics damping="50"/>', inertial=WHEEL)
    robot = mb.load(urdf(arm("arm", inertial=WHEEL), wheel), actuators=["arm"])
    joints, stated = refusal(robot)
    assert joints == ["wheel"]
    assert 0.5 <= stated < 0.75  # It follows the arm, whose inertia it doubles.


def test_geared_spins_are_named_without_a_free_one():
    wheels = (arm(name, "arm_link", xyz="1 0 0", inertial=WHEEL) for name in ("a", "free"))
    geared = arm("b", extras='<mimic joint="a" multiplier="2"/>', inertial=WHEEL)
    robot = mb.load(urdf(arm("arm", inertial=""), *wheels, geared), actuators=["arm"])
    assert refusal(robot)[0] == ["b"]


def test_spins_that_a_linkage_gears_to_each_other_are_refused():
    design = Design({"table": Body(1.0, 0 * X, 0.01 * np.eye(3)), "tie": None})
    design.drive("revolute", "base", "table", 0 * X, Z)
    for name, side in (("left", -1), ("right", 1)):
        design.bodies[name] = Body(1.0, 0.2 * side * X, np.diag([0.05, 0.05, 0.1]))
        design.join("revolute", "table", name, 0.2 * side * X, Z)
        design.join("revolute", name, "tie", side * (0.2 * X - 0.1 * Y), Z)
    assert refusal(mb.load(design.urdf()))[1] > 0.5


def test_an_unbalanced_spin_is_named_without_those_that_are_only_rounded():
    design = delta(ball_joints=True)
    design.bodies["rod0a"].center += 5e-3 * X
    assert refusal(mb.load(rounded(design.urdf(frames=1), 6)))[0] in (["pair1_2"], ["pair2_2"])


def test_rounded_telescopes_between_balls_have_the_exact_efforts():
    """Their axes wander, so the kernel is verified only if it locks the same joints."""
    robot = mb.load(rounded(stewart().urdf(frames=1), 5))
    efforts = mb.Feedforward(robot)(robot.home_coordinates, np.zeros(6), np.zeros(6))
    assert_same_efforts(
        efforts, [*summary(mb.load(stewart().urdf()))["holding_efforts"].values()], 1e-3
    )


def test_balanced_rods_are_exact():
    assert idle_error(robot_named("delta4")) < 1e-6


@pytest.mark.parametrize("hinges", [1, 2])
def test_a_flap_is_uncontrolled_however_light(hinges):
    design = rssr()
    design.rod("flap", 0.05 * X, 0.05 * X - 0.02 * Z, 1e-4, 1e-3)
    for hinge in range(hinges):
        design.join("revolute", "crank", "flap", 0.05 * X + 0.01 * hinge * Y, Y)
    robot = mb.load(bent(design, 0.02).urdf())
    assert (robot.freedoms.idle.shape[1], robot.freedoms.uncontrolled.shape[1]) == (1, 1)
    with pytest.raises(mb.DescriptionError, match="too few actuators"):
        mb.Feedforward(robot)


@pytest.mark.parametrize("coupler_mass", [0.3, 1e-4])
def test_an_undriven_loop_is_uncontrolled(coupler_mass):
    design = four_bar()
    design.bodies["coupler"].mass = coupler_mass
    design.actuators.clear()
    freedoms = mb.load(design.urdf()).freedoms
    assert (freedoms.idle.shape[1], freedoms.uncontrolled.shape[1]) == (0, 1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("design", "amplitude"),
    [(rssr, 0.25), (stewart, 0.06), (lambda: delta(ball_joints=True), 0.25)],
)
def test_the_estimate_covers_the_simulator(design, amplitude, seed, monkeypatch):
    random = np.random.default_rng(seed)
    offset, tilt, heavier = random.uniform((0, 0, 0.3), (0.002, 0.01, 3))
    robot = mb.load(bent(design(), offset, tilt, heavier, upright=seed % 2).urdf(frames=seed))
    regardless(monkeypatch)
    runs = [(0.2, 5, 3e-3), (1, 2.5, 1e-3), (2.5, 1.5, 5e-4)]
    worst, estimate = (
        max(simulated_error(robot, amplitude, *run, seed) for run in runs),
        idle_error(robot),
    )
    print(f"estimated {estimate:.2%}, simulated {worst:.2%}")
    assert worst < max(estimate, 0.01)
    assert estimate < max(8 * worst, 0.01)
