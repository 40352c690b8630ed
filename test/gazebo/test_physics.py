"""Real Gazebo against our simulator, in this process. `pytest -s` shows the figures."""

import re
import signal

import numpy as np
import pytest
from gazebo.samples import SAMPLES, World, held_gripper, sample

import mb_dynamics as mb
from mb_dynamics.gazebo import export, sdf
from mb_dynamics.gazebo.physics import GazeboPhysics
from mb_dynamics.gazebo.server import Server
from mb_dynamics.model.mechanism import LoopKind
from support import robot_named, sway
from support.families import FAMILIES, random_design
from support.snippets import pendulum, two_link_arm

pytestmark = pytest.mark.usefixtures("gazebo")

CYCLE = 1e-3


def follow(physics, efforts, dt=CYCLE):
    """The joint positions after each step, and the widest loop gap."""
    positions, gaps = [], []
    for effort in efforts:
        physics.step(effort, dt)
        positions.append(physics.positions)
        gaps.append(physics.loop_gap)
    return np.array(positions), max(gaps)


def relative_error(robot, effort, physics_step=1.25e-4):
    """Return the difference from our simulator after 0.1 s, divided by the distance moved."""
    ours, gazebo = mb.Simulator(robot, tolerance=1e-9), GazeboPhysics(robot, physics_step)
    for physics in (ours, gazebo):
        physics.step(np.full(len(robot.actuators), effort), 0.1)
    moved = np.abs(ours.positions - robot.home).max()
    assert moved > 5e-3
    return np.abs(gazebo.positions - ours.positions).max() / moved


@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_the_loops_stay_closed_and_the_motion_converges_to_ours(name):
    robot = robot_named(name)
    motion = sway(robot.home_coordinates, 0.15, CYCLE * (np.arange(500) + 0.5))
    efforts = mb.Feedforward(robot).along(*motion)
    exact, _ = follow(mb.Simulator(robot), efforts)
    assert np.abs(exact - robot.home).max() > 0.2
    errors, gaps = [], []
    for physics_step in (1e-3, 2.5e-4, 6.25e-5):
        positions, gap = follow(GazeboPhysics(robot, physics_step), efforts)
        errors.append(np.abs(positions - exact).max())
        gaps.append(gap)
        print(f"{name}, steps of {physics_step:g} s: {errors[-1]:.1e} rad, loop gap {gap:.1e} m")
    # Gazebo's method is of the first order, so each error should be a quarter of the last.
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert gaps[0] > 3 * gaps[1] > 9 * gaps[2]
    assert errors[1] < 2e-3
    assert gaps[1] < 1e-4


# From rest, Euler's method overshoots by the step over the duration, which is 1.25e-3 here.
@pytest.mark.parametrize("name", sorted(set(SAMPLES) - {"remote_mimic"}))
def test_each_special_mechanism_moves_as_ours(name):
    assert relative_error(sample(name), 0.5) < 3e-3


@pytest.mark.parametrize("name", ["delta4", "delta_ball_joints/", "delta_rounded/", "stewart/"])
def test_ball_joints_idle_rotations_and_rounded_files_move_as_ours(name):
    assert relative_error(robot_named(name), 0.0) < 3e-3


def test_a_motor_that_is_left_out_stays_at_home():
    assert relative_error(held_gripper(), 0.5) < 3e-3
    assert (
        relative_error(mb.load(two_link_arm(), actuators=["shoulder"], task="tool:x"), 0.5) < 3e-3
    )


def random_robot(family, seed):
    return mb.load(random_design(family, seed).urdf(cuts=seed, frames=seed, welded=seed == 4))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(5))
def test_random_mechanisms_converge_to_ours(family, seed):
    robot = random_robot(family, seed)
    coarse, fine = (relative_error(robot, 6.0, physics_step) for physics_step in (5e-4, 1.25e-4))
    assert fine < min(coarse / 3, 5e-3)


def test_these_mechanisms_have_every_kind_of_loop():
    robots = [sample("puck"), *(random_robot(f, seed) for f in FAMILIES for seed in range(5))]
    assert {loop.kind for robot in robots for loop in robot.mechanism.loops} == set(LoopKind)


@pytest.mark.parametrize("name", ["geared", "geared_off_zero", "delta4", "irsbot2"])
def test_an_exported_world_keeps_names_signs_zeros_and_rotors(name, capfd):
    robot = sample(name) if name in SAMPLES else robot_named(name)
    assert np.abs(robot.home[robot.mechanism.actuated]).max() > 0.1
    world = World(robot)
    start = np.array([world.offset(joint) for joint in robot.joints])
    assert start[robot.mechanism.actuated].any() == (name == "geared_off_zero")
    efforts = {joint: 0.5 / (1 + n) ** 3 for n, joint in enumerate(robot.actuators)}
    ours = mb.Simulator(robot, tolerance=1e-9)
    ours.reset(dict(zip(robot.joints, start, strict=True)))
    ours.step(list(efforts.values()), 0.1)
    states = Server(world.text, robot.joints, {}, {}).run(400, efforts)
    travel, expected = np.array([states[j][0][0] for j in robot.joints]), ours.positions - start
    assert np.abs(travel - expected).max() < 5e-3 * np.abs(expected).max()
    assert not {"[error]", "[warning]"} & set(capfd.readouterr().err.split())


def test_gazebo_loses_what_the_refusal_says_and_nothing_at_the_step_that_it_names(monkeypatch):
    robot = mb.load(SAMPLES["damped_geared"]().replace('"0 1 0"', '"0 0 1"'))
    with pytest.raises(mb.DescriptionError) as refusal:
        World(robot)
    percent, step = map(float, re.search(r"(\d+)%.* to (\S+)$", str(refusal.value)).groups())

    def share_of_effort(step):
        ours, world = mb.Simulator(robot, tolerance=1e-9), World(robot, step=step)
        ours.step([1.0], step)
        speed = Server(world.text, robot.joints, {}, {}).run(1, {"b": 1.0})["b"][1][0]
        return speed / ours.velocities[1]

    assert share_of_effort(step) == pytest.approx(1, abs=0.01)
    monkeypatch.setattr(export, "refuse_lost_forces", lambda *_: None)
    assert percent > 50
    assert share_of_effort(2.5e-4) == pytest.approx(1 - percent / 100, abs=0.02)


def test_brakes_payloads_and_a_reset_act_as_ours():
    robot = robot_named("delta")
    gazebo, runs = GazeboPhysics(robot, 2.5e-4), []
    box = mb.Payload(2.0, [0.02, 0.0, -0.05], [0.01, 0.01, 0.01])
    for physics in (mb.Simulator(robot), gazebo, gazebo):
        physics.reset()
        runs.append([])
        for physics.braked, physics.payload in ((True, 0), (False, 0), (False, box), (True, 0)):
            runs[-1].extend(follow(physics, [[-10.0, -4.0, -6.0]] * 40)[0])
        assert physics.time == pytest.approx(0.16)
    ours, first, second = np.array(runs)
    assert np.abs(first[:40] - robot.home).max() < 1e-6
    assert np.abs(first - ours).max() < 0.01 * np.abs(ours - robot.home).max()
    assert np.array_equal(first, second)


@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("name", ["delta4", "arm"])
def test_a_wrench_acts_as_ours(name, turns):
    # The arm's tool is fixed to its last link, away from that link's origin.
    robot = mb.load(two_link_arm(), task="tool:x,z") if name == "arm" else robot_named(name)
    wrench, x = [9.0, -6.0, 5.0, 0.3, 0.5, 0.2], robot.home_coordinates
    weight = mb.Feedforward(robot)(x, 0 * x, 0 * x)
    runs = [mb.Simulator(robot, tolerance=1e-9), GazeboPhysics(robot, 1.25e-4)]
    for physics in runs:
        # A new payload starts a new server, which must go on pushing.
        for given, physics.payload in ((wrench, 0.0), (wrench, 0.1), (None, 0.1)):
            physics.set_wrench(robot.mechanism.task.link, given, turns_with_link=turns)
            physics.step(weight, 0.05)
    ours, gazebo = (physics.positions - robot.home for physics in runs)
    assert np.abs(ours).max() > 0.02
    assert np.abs(gazebo - ours).max() < 3e-3 * np.abs(ours).max()


def test_a_joint_stops_at_its_limit_but_is_not_clipped_in_effort_or_speed():
    limit = '<limit lower="-1" upper="1.2" effort="1" velocity="1"/>'
    settings = '<actuator joint="hinge"/><home joint="hinge" position="0.4"/>'
    gazebo = GazeboPhysics(mb.load(pendulum(limit, settings, "revolute")), 1e-3)
    gazebo.step([-50.0], 0.1)
    assert gazebo.velocities[0] < -6
    gazebo.step([-50.0], 0.3)
    assert gazebo.positions[0] == pytest.approx(-1, abs=1e-3)


def test_a_loop_that_gazebo_drops_is_an_error(monkeypatch):
    add = sdf.add
    # The weld then waits for a model that never comes.
    monkeypatch.setattr(
        sdf,
        "add",
        lambda parent, tag, *text, **more: add(
            parent, tag, *(["absent"] if tag == "child_model" else text), **more
        ),
    )
    gazebo = GazeboPhysics(sample("geared"), 1e-3)
    with pytest.raises(mb.SingularityError, match="no longer holds the loop 'corner'"):
        follow(gazebo, [[0.0]] * 500)


@pytest.mark.parametrize("name", ["geared_elbow", "wobble"])
def test_a_step_that_diverges_is_an_error_and_changes_nothing(name):
    gazebo, twin = (GazeboPhysics(sample(name), 1e-3) for _ in range(2))
    for physics in (gazebo, twin):
        physics.step([1.0], 0.02)
    with pytest.raises(mb.SingularityError):
        gazebo.step([1e14], 0.05)
    with pytest.raises(ValueError, match="no whole number"):
        gazebo.step([1.0], 0.0025)
    for physics in (gazebo, twin):
        physics.step([1.0], 0.02)
    assert gazebo.time == twin.time
    np.testing.assert_allclose(gazebo.positions, twin.positions, atol=1e-9)


def test_gazebo_leaves_the_signals_to_their_owner(request):
    # A job in the background inherits SIGINT as ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    gazebo = GazeboPhysics(sample("geared"), 1e-3)
    gazebo.step([0.0], 1e-3)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    gazebo.step([0.0], 1e-3)
