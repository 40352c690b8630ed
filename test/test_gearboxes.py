"""Coupled motors and the whole friction law, against their closed form on a two-link arm."""

from itertools import pairwise

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.model.limits import saturate
from support import columns, sway, table
from support.sweeps import long_test, sampled
from support.wrist import (
    DIFFERENTIAL,
    DRIVES,
    MOTORS,
    RATIOS,
    TRANSMISSION,
    arm,
    coupled,
    lossy,
    motor_efforts,
    motor_tags,
    rigid_efforts,
)

TIMES = np.linspace(0.0, 0.8, 801)
MOTION = sway(np.array([0.3, -0.4]), 0.5, TIMES, seed=3)
EACH = pytest.mark.parametrize("name", sampled(DRIVES))


def write_motion(path):
    names = [joint + rate for rate in ("", "_vel", "_acc") for joint in ("j1", "j2")]
    rows = np.column_stack([TIMES, *MOTION])
    np.savetxt(path, rows, delimiter=",", header=",".join(["t", *names]), comments="")
    return str(path)


def run(tmp_path, command, text, *arguments):
    (tmp_path / "robot.urdf").write_text(text)
    motion, output = write_motion(tmp_path / "motion.csv"), tmp_path / "output"
    assert not main([command, str(tmp_path / "robot.urdf"), motion, "-o", str(output), *arguments])
    return output


@pytest.mark.parametrize("name", DRIVES)
def test_efforts_follow_the_friction_law(name):
    make, ratios, terms = DRIVES[name]
    expected = motor_efforts(ratios, terms, *MOTION) @ ratios
    np.testing.assert_allclose(mb.Feedforward(make()).along(*MOTION), expected, atol=1e-11)


def test_torques_gives_the_motors_efforts_before_their_reductions(tmp_path):
    rows = table(run(tmp_path, "torques", arm(DIFFERENTIAL)))
    expected = rigid_efforts(*MOTION)
    np.testing.assert_allclose(columns(rows, ["j1", "j2"], "_effort"), expected, atol=1e-9)
    motors = columns(rows, ["a1", "a2"], "_effort")
    np.testing.assert_allclose(motors @ RATIOS["Differential"], expected, atol=1e-9)


def test_torques_names_a_motor_beyond_its_limit(tmp_path, capsys):
    rows = table(
        run(tmp_path, "torques", arm(DIFFERENTIAL, motor_tags(MOTORS | {"effort": (0.1, 9)})))
    )
    peak = rows["a1_effort"][np.abs(rows["a1_effort"]).argmax()]
    said = " ".join(capsys.readouterr().err.split())
    assert f"the effort of 'a1_output' reaches {30 * peak:.4g}" in said
    assert "effort of 'a2_output'" not in said


@EACH
@pytest.mark.parametrize("tolerance", [None, 1e-9])
def test_the_simulator_follows_the_feedforward_through_reversals(name, tolerance):
    make, ratios, terms = DRIVES[name]
    robot, (x, v, _), start = make(), MOTION, 20
    simulator = mb.Simulator(robot, tolerance=tolerance)
    simulator.reset(*(dict(zip(robot.actuators, rows[start], strict=True)) for rows in (x, v)))
    fine = np.linspace(TIMES[start], 0.5, 9601)
    motion = sway(x[0], 0.5, fine, seed=3)
    assert np.diff(np.sign(motion[1] @ ratios.T), axis=0).any(axis=0).all()
    efforts = motor_efforts(ratios, terms, *motion) @ ratios
    for first, last in pairwise(efforts):
        simulator.step(first, fine[1] - fine[0], final_effort=last)
    # The efforts jump at a reversal, which a ramp over one step blurs.
    np.testing.assert_allclose(simulator.positions[:2], motion[0][-1], atol=1e-3)


@pytest.mark.parametrize("tolerance", [None, 1e-9])
@pytest.mark.parametrize("direction", [1.0, -1.0])
def test_a_loaded_gearbox_breaks_away_where_the_law_says(tolerance, direction):
    _, ratios, terms = DRIVES["lossy"]
    rest, creeping = np.zeros(2), np.array([direction * 1e-12, 0.0])
    holding, breakaway = (motor_efforts(ratios, terms, rest, v, rest) for v in (rest, creeping))
    for share, moves in ((0.999, 0.0), (1.001, direction)):
        simulator = mb.Simulator(lossy(), tolerance=tolerance)
        for _ in range(10):
            simulator.step(holding + share * (breakaway - holding), 1e-3)
        assert np.sign(simulator.velocities).tolist() == [moves, 0.0]


def usage(name, x, v, a):
    """The fraction of the drives' effort limits and of their velocity limits, in each row."""
    _, ratios, terms = DRIVES[name]
    efforts = np.abs(motor_efforts(ratios, terms, x, v, a)) / terms.get("effort", 14.0)
    speeds = np.abs(v @ ratios.T) / terms.get("velocity", 20.0)
    return efforts.max(axis=1), speeds.max(axis=1)


@EACH
def test_the_shortest_motion_uses_the_drives_limits_and_no_more(name):
    path = np.linspace([-0.5, 0.3], [1.2, -0.9], 200)
    timing = mb.shortest_duration(DRIVES[name][0](), path)
    efforts, speeds = usage(name, timing.x, timing.v, timing.a)
    assert 0.99 < efforts.max() < 1.001
    assert speeds.max() < 1.001
    assert np.median(np.maximum(efforts, speeds)) > 0.98
    if name == "coupled":
        assert {each.actuator for each in timing.bottlenecks} <= {"a1_output", "a2_output"}
    scaled = mb.shortest_duration(DRIVES[name][0](), *MOTION, TIMES)
    assert 0.99 < np.max(usage(name, scaled.x, scaled.v, scaled.a)) < 1 + 1e-6


@EACH
def test_the_planner_keeps_the_drives_within_their_limits(name):
    planner, random = mb.Planner(DRIVES[name][0](), effort_share=0.9), np.random.default_rng(0)
    for start, goal in random.uniform(-1.5, 1.5, (5, 2, 2)):
        move = planner.move(start, goal)
        efforts, speeds = usage(name, *move.at(np.arange(0, move.duration, 1e-4)))
        assert 0.7 < efforts.max() < 0.9 * 1.005
        assert speeds.max() < 1.005


@long_test
@pytest.mark.parametrize("offset", [0.1, -0.1])
def test_the_workspaces_accelerations_are_within_the_motors_limits(offset):
    terms = MOTORS | {"offset": (offset, -offset), "load": (0.3, 0.3), "effort": (0.6, 0.5)}
    robot = mb.load(arm(DIFFERENTIAL, motor_tags(terms)))
    workspace = mb.Workspace(robot, {"j1": (-1, 1), "j2": (-1, 1)}, points=3)
    x, sizes = workspace.x.reshape(-1, 1, 2), workspace.acceleration.reshape(-1, 1, 1)
    turns = np.linspace(0, 2 * np.pi, 200)
    a = (sizes * np.column_stack([np.cos(turns), np.sin(turns)])).reshape(-1, 2)
    motion = x.repeat(len(turns), axis=1).reshape(-1, 2), 1e-9 * a, a
    efforts = motor_efforts(RATIOS["Differential"], terms, *motion) / terms["effort"]
    assert 0.97 < np.abs(efforts).max() < 1.001


def test_saturation_meets_the_limits_of_joints_and_motors_at_once():
    text = arm(TRANSMISSION.format(kind="FourBarLinkage"), motor_tags())
    limits = mb.load('effort="2"'.join(text.rsplit('effort="200"', 1))).joint_limits
    to_motors = np.linalg.inv(RATIOS["FourBarLinkage"]) / MOTORS["effort"]
    for wanted in [*np.random.default_rng(0).normal(0, 8, (200, 2)), np.array([np.inf, np.nan])]:
        efforts = wanted.copy()
        saturate(efforts, limits.effort_range, limits.motor_limits)
        used = max(*np.abs(efforts @ to_motors), abs(efforts[1]) / 2)
        assert used < 1 + 1e-12
        assert used > 1 - 1e-12 or (efforts == wanted).all()


@long_test
@pytest.mark.parametrize("name", DRIVES)
def test_derivatives_include_the_load_friction(name):
    make, ratios, terms = DRIVES[name]
    feedforward, point = mb.Feedforward(make()), np.array([rows[170] for rows in MOTION])
    found = feedforward.derivatives(*point)
    for order, by_rate in enumerate(found):
        steps = 1e-6 * np.eye(3)[order, :, None, None] * np.eye(2)
        ends = [motor_efforts(ratios, terms, *(point[:, None] + s * steps)) for s in (1, -1)]
        np.testing.assert_allclose(by_rate, ((ends[0] - ends[1]) @ ratios).T / 2e-6, atol=1e-7)
    forward = feedforward.acceleration_derivatives(*point[:2], feedforward(*point))
    np.testing.assert_allclose(forward.a, point[2], atol=1e-9)
    np.testing.assert_allclose(forward.by_efforts @ found[2], np.eye(2), atol=1e-9)
    np.testing.assert_allclose(found[2] @ forward.by_v, -found[1], atol=1e-9)


@long_test
@pytest.mark.parametrize("name", DRIVES)
def test_friction_leaves_the_reactions_alone(name):
    found, expected = (
        mb.Reactions(r).along(*MOTION) for r in (DRIVES[name][0](), mb.load(arm(DIFFERENTIAL)))
    )
    np.testing.assert_allclose(found.wrenches[:, :2], expected.wrenches, atol=1e-9)


@long_test
def test_the_report_sizes_the_motors(tmp_path):
    terms = MOTORS | {"rated_effort": (0.1, 0.1)}
    page = run(tmp_path, "report", arm(DIFFERENTIAL, motor_tags(terms))).read_text()
    peaks = np.abs(motor_efforts(RATIOS["Differential"], MOTORS, *MOTION)).max(axis=0)
    at_motor = page[page.index("At the motor, before") :]
    assert all(f"{peak:.4g}" in at_motor[: at_motor.index("</table>")] for peak in peaks)
    assert "a1_output" in page[page.index("Continuous duty") :].partition("</table>")[0]


@long_test
def test_shafts_are_no_limbs_and_count_with_the_platform():
    terms = {name: pair for name, pair in MOTORS.items() if name != "load"}
    robot, plain = mb.load(arm(DIFFERENTIAL, motor_tags(terms))), mb.load(arm(DIFFERENTIAL))
    found, expected = (mb.Kinematics(r).singularities(r.home) for r in (robot, plain))
    assert (list(found.reach), found.hold) == (list(expected.reach), expected.hold)
    model, point = mb.TaskSpace(robot), [rows[170] for rows in MOTION[:2]]
    platform, limbs = model.by_limb(*point)
    for term in ("mass", "bias"):
        total = sum(getattr(part, term) for part in (platform, *limbs.values()))
        np.testing.assert_allclose(total, getattr(model(*point), term), atol=1e-12)


def test_what_has_no_place_for_the_new_terms_refuses_them(tmp_path, capsys):
    with pytest.raises(mb.DescriptionError, match="load friction"):
        mb.TaskSpace(lossy())
    for robot, target, cause in (
        (lossy(), ["sdf"], "Gazebo has no offset"),
        (coupled(), ["ros2_control", "--name", "wrist"], "the motor at 'a1_output' can reach"),
    ):
        (path := tmp_path / "robot.urdf").write_text(robot.urdf)
        assert main(["export", str(path), "--to", *target, "-o", str(tmp_path / "out")])
        assert cause in " ".join(capsys.readouterr().err.split())
