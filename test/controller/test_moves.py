"""Moves, jogging, pauses, speed scaling and the fence, judged by the simulated robot."""

import numpy as np
import pytest
from controller.cell import DRIVEN, MS, SECOND, Cell, assert_smooth, off_path

from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.problems import Problem
from mb_dynamics.model.spatial import Pose, rotation_from_rpy
from support.redundant import weak_delta
from support.sweeps import combinations, sampled

XYZ, HOME = ["x", "y", "z"], np.array([0, 0, -0.75])
FAR, OTHER = np.array([0.3, 0.1, -0.8]), np.array([-0.2, 0.2, -0.7])
FENCE = {"fence_lower": (-0.1, -0.1, -0.8), "fence_upper": (0.1, 0.1, -0.7)}


def jog(cell, velocity, seconds):
    for _ in range(round(seconds / 0.02)):
        cell.commander.jog.command(np.array(velocity, dtype=float))
        cell.run(0.02)


def speed(cell):
    return np.abs(cell.velocities).max()


@pytest.mark.parametrize("name", sampled(DRIVEN, 3))
def test_any_robot_arrives_within_its_shares(name):
    cell = Cell(name)
    goal = cell.robot.home_coordinates + 0.08
    assert cell.finish(cell.move_to(goal)) == "finished"
    np.testing.assert_allclose(cell.coordinates, goal, atol=1e-3)
    efforts = np.abs(cell.recorded()[2]) / [limits.effort for limits in cell.limits]
    assert 0.6 < efforts.max() < 0.82
    assert_smooth(cell)


def test_redundant_actuators_share_a_move():
    cell = Cell(weak_delta((20.0, 40.0, 40.0, 40.0)))
    goal = cell.robot.home_coordinates + 0.05
    assert cell.finish(cell.move_to(goal)) == "finished"
    np.testing.assert_allclose(cell.coordinates, goal, atol=1e-3)


def test_coordinates_and_actuators_that_are_left_out_stay():
    cell = Cell("delta")
    cell.finish(cell.move_to(FAR))
    cell.finish(cell.move_to([-0.7], names=["z"]))
    cell.run(0.1)
    np.testing.assert_allclose(cell.coordinates, [*FAR[:2], -0.7], atol=1e-5)
    before = cell.positions
    cell.finish(cell.move_to([0.5], names=["motor2"]))
    np.testing.assert_allclose(cell.positions, [before[0], 0.5, before[2]], atol=1e-3)


@pytest.mark.parametrize(
    ("point", "options", "cause"),
    [
        ([0, 0, -2], {}, "the goal is impossible.*out of reach"),
        ([-0.6, 0, -0.8], {}, "the goal is impossible.*beyond its limit"),
        ([0, 0, np.nan], {}, "not finite"),
        ([0, 0], {"names": ["x", "motor1"]}, "must be among"),
        ([0, 0], {"names": ["x", "x"]}, "each once"),
        (FAR, {"blend": -1}, "blend"),
        (FAR, {"lift": 1.0}, "via point 0 is impossible"),
    ],
)
def test_a_refused_move_changes_nothing(point, options, cause):
    cell = Cell("delta")
    goal = cell.move_to(OTHER)
    cell.run(0.04)
    with pytest.raises(ValueError, match=cause):
        cell.move_to(point, **options)
    assert cell.finish(goal) == "finished"
    np.testing.assert_allclose(cell.coordinates, OTHER, atol=1e-3)


def test_a_move_is_planned_for_the_payload():
    cell = Cell("delta")
    cell.carry(3.0)
    assert cell.finish(cell.move_to(FAR, lift=0.03)) == "finished"
    assert 0.75 * 160 < np.abs(cell.recorded()[2]).max() < 0.82 * 160


def start_move(cell):
    return cell.move_to(FAR)


def start_trajectory(cell):
    return cell.send(XYZ, (0.25, OTHER))


def start_actuators(cell):
    return cell.move(0.3, 0.2)


def start_jog(cell):
    jog(cell, [0, -0.3, 0], 0.04)


def start_stream(cell):
    """A stream must continue the present motion. This one then slows down."""
    from mb_dynamics.controller.supervision.handover import Takeover

    present, checker = cell.supervisor.checkpoint()
    takeover = Takeover(present, checker, present.motion, present.now)
    position, velocity = cell.commander._handover.point_at(takeover, 1)[:2, :3]
    for step in range(3):
        decay = np.exp(-0.01 * step / 0.05)
        cell.stream(XYZ, position + 0.05 * (1 - decay) * velocity, decay * velocity)
        cell.run(0.01)
    assert cell.state == "streaming"


def start_stop(cell):
    return cell.supervisor.stop()


KINDS = [start_move, start_trajectory, start_actuators, start_jog, start_stream]


@pytest.mark.parametrize(("first", "second"), [(a, b) for a in KINDS for b in [*KINDS, start_stop]])
def test_any_kind_of_motion_takes_over_from_any_other(first, second):
    cell = Cell("delta", effort_share=0.3, speed_share=0.4)
    replaced = first(cell)
    cell.run(0.03)
    assert speed(cell) > 0.2 or first is start_stream
    goal = second(cell)
    cell.run(0.6)
    assert replaced is None or cell.outcome(replaced).startswith("aborted")
    assert goal in (None, -1) or cell.outcome(goal) in ("finished", "stopped")
    assert speed(cell) < 1e-3
    assert_smooth(cell)


@pytest.mark.parametrize("after", sampled(range(5, 125, 5), 6))
def test_a_move_at_full_speed_can_be_sent_elsewhere_at_any_time(after):
    cell = Cell("delta")
    cell.move_to([0.45, 0.1, -0.8])
    cell.run(after / 1000)
    assert cell.finish(cell.move_to(OTHER)) == "finished"
    np.testing.assert_allclose(cell.coordinates, OTHER, atol=1e-3)
    assert np.abs(cell.recorded()[1]).max() < 15.05
    assert_smooth(cell, rate=1.6)  # It may stop first, which rise_time does not bound.


def test_a_trajectory_with_another_acceleration_is_entered_without_a_jump():
    cell = Cell("delta")
    cell.send(XYZ, (0.3, FAR))
    cell.run(0.06)
    position, velocity, _ = cell.controller.reference.memory.points[1]
    cell.send(XYZ, (0, position, velocity, np.zeros(3)), (0.3, FAR, np.zeros(3), np.zeros(3)))
    cell.run(0.4)
    assert_smooth(cell, rate=0.5)


def path_of(start):
    cell = Cell("delta")
    cell.finish(start(cell))
    positions = cell.recorded()[0]
    steps = np.arange(len(positions))
    dense = np.arange(0, steps[-1], 0.02)
    return np.column_stack([np.interp(dense, steps, each) for each in positions.T]), len(steps)


def start_arch(cell):
    return cell.move_to(FAR, lift=0.05)


@pytest.mark.parametrize(
    ("start", "after"),
    combinations([start_arch, start_trajectory], [0.01, 0.04, 0.07, 0.1]),
)
def test_a_pause_stays_on_the_path_and_resumes_along_it(start, after):
    path, _ = path_of(start)
    cell = Cell("delta")
    goal = start(cell)
    cell.run(after)
    cell.commander.pacing.set_paused(True)
    cell.run(1.0)
    assert (cell.state, cell.outcome(goal)) == ("paused", "pending")
    assert speed(cell) < 1e-4
    assert np.abs(cell.positions - path[-1]).max() > 0.01
    cell.commander.pacing.set_paused(False)
    assert cell.finish(goal) == "finished"
    np.testing.assert_allclose(cell.positions, path[-1], atol=2e-3)
    assert off_path(cell.recorded()[0], path) < 2e-3
    assert_smooth(cell, rate=1.6)


def test_a_move_waits_for_the_end_of_a_pause_and_replaces_the_paused_one():
    cell = Cell("delta")
    first = start_move(cell)
    cell.run(0.02)
    cell.commander.pacing.set_paused(True)
    cell.run(0.5)
    held, second = cell.positions, cell.move_to(OTHER)
    cell.run(0.5)
    assert (cell.outcome(first), cell.outcome(second)) == (
        "aborted: another trajectory replaced it",
        "pending",
    )
    np.testing.assert_allclose(cell.positions, held, atol=1e-5)
    with pytest.raises(ValueError, match="paused"):
        jog(cell, [0.1, 0, 0], 0.02)
    cell.commander.pacing.set_paused(False)
    assert cell.finish(second) == "finished"
    np.testing.assert_allclose(cell.coordinates, OTHER, atol=1e-3)


@pytest.mark.parametrize("end", ["stop", "payload", "fault"])
def test_a_paused_move_that_has_been_ended_does_not_resume(end):
    cell = Cell("delta")
    goal = cell.send(XYZ, (1, OTHER), (9, OTHER), (9.2, FAR))
    cell.run(0.3)
    cell.commander.pacing.set_paused(True)
    cell.run(0.2)
    if end == "stop":
        cell.supervisor.stop()
    elif end == "payload":
        cell.carry(8.0)
    else:
        cell.supervisor.fire(Event.CANNOT_FOLLOW, Problem.SATURATION)
        cell.run(0.4)
        assert cell.supervisor.fire(Event.RESET)
    cell.run(0.05)
    held = cell.positions
    if end == "payload":
        with pytest.raises(ValueError, match=r"aborted: motor\d needs an effort"):
            cell.commander.pacing.set_paused(False)
    else:
        cell.commander.pacing.set_paused(False)
    cell.run(0.3)
    assert cell.outcome(goal).startswith("aborted")
    np.testing.assert_allclose(cell.positions, held, atol=1e-3)


@pytest.mark.parametrize("start", [start_arch, start_trajectory])
def test_speed_scaling_keeps_the_path_and_stretches_the_time(start):
    path, steps = path_of(start)
    cell = Cell("delta")
    cell.commander.pacing.set_scaling(0.25)
    assert cell.finish(start(cell)) == "finished"
    assert len(cell.rows) - 20 == pytest.approx(4 * (steps - 20), rel=0.04)
    assert off_path(cell.recorded()[0], path) < 2e-3


@pytest.mark.parametrize("start", [start_arch, start_trajectory, start_actuators])
def test_a_speed_slider_may_be_moved_at_any_time(start):
    path, _ = path_of(start)
    cell, random = Cell("delta"), np.random.default_rng(1)
    goal = start(cell)
    cell.run(0.03)
    for scaling in (0.5, 0.2, 0.1, 0.0, 0.3, 0.0, *random.uniform(0.02, 0.3, 10), 0.05):
        cell.commander.pacing.set_scaling(scaling)
        cell.run(0.007)
    cell.run(0.1)
    assert speed(cell) < 0.05 * 15
    cell.commander.pacing.set_scaling(1.0)
    assert cell.finish(goal) == "finished"
    np.testing.assert_allclose(cell.positions, path[-1], atol=2e-3)
    assert off_path(cell.recorded()[0], path) < 2e-3
    assert_smooth(cell, rate=1.6)


def test_a_motion_that_is_too_fast_at_full_speed_stays_slow():
    cell = Cell("delta")
    cell.commander.pacing.set_scaling(0.5)
    goal = cell.send(XYZ, (4, HOME), (4.01, HOME), (4.08, FAR))
    cell.run(0.05)
    with pytest.raises(ValueError, match="keeps its speed"):
        cell.commander.pacing.set_scaling(1.0)
    assert cell.supervisor.controller.goals.goals[goal].end - cell.now > 8 * SECOND
    assert cell.outcome(goal) == "pending"


def test_queued_trajectories_are_paused_together():
    cell = Cell("delta")
    first = cell.send(XYZ, (0.2, FAR))
    second = cell.send(XYZ, (0.3, OTHER), stamp=cell.now + 250 * MS)
    cell.run(0.05)
    cell.commander.pacing.set_scaling(0.0)
    cell.run(1.0)
    cell.commander.pacing.set_scaling(0.5)
    assert cell.finish(first) == "finished"
    np.testing.assert_allclose(cell.coordinates, FAR, atol=1e-3)
    assert cell.finish(second) == "finished"
    np.testing.assert_allclose(cell.coordinates, OTHER, atol=1e-3)


@pytest.mark.parametrize("release", ["zero", "silence"])
def test_a_jog_has_its_velocity_and_stops_when_released(release):
    cell = Cell("delta")
    jog(cell, [0.1, 0, -0.05], 0.2)
    before = cell.coordinates
    jog(cell, [0.1, 0, -0.05], 0.2)
    np.testing.assert_allclose(cell.coordinates - before, [0.02, 0, -0.01], atol=1e-4)
    before = cell.coordinates
    if release == "zero":
        cell.commander.jog.command(np.zeros(3))
    cell.run(0.06 if release == "zero" else 0.14)
    assert speed(cell) < 2e-3
    assert np.linalg.norm(cell.coordinates - before) < (0.003 if release == "zero" else 0.013)
    assert_smooth(cell, rate=0.1)


@pytest.mark.parametrize("velocity", [[0, 0, 0.5], [0, 0, -0.5], [1e3, 0, 0]])
def test_a_jog_slows_down_before_a_limit_and_can_come_back(velocity):
    cell = Cell("delta")
    jog(cell, velocity, 2.4)
    lower, upper = cell.robot.joint_limits.lower, cell.robot.joint_limits.upper
    joints = cell.simulator.positions[cell.robot.joint_limits.joints]
    assert 0 < np.minimum(joints - lower, upper - joints).min() < 0.1
    assert speed(cell) < 0.2
    assert_smooth(cell, rate=0.5)
    cell.commander.jog.command(np.zeros(3))
    assert cell.finish(cell.move_to(HOME)) == "finished"


@pytest.mark.parametrize("interrupt", [start_stop, start_move])
def test_a_held_stick_does_not_restart_a_jog_that_was_ended(interrupt):
    cell = Cell("delta")
    jog(cell, [0, 0.1, 0], 0.1)
    interrupt(cell)
    for _ in range(30):
        with pytest.raises(ValueError, match="zero twist"):
            cell.commander.jog.command(np.array([0, 0.1, 0]))
        cell.run(0.02)
    assert speed(cell) < 1e-3
    cell.commander.jog.command(np.zeros(3))
    jog(cell, [0, 0.1, 0], 0.1)
    assert speed(cell) > 0.05


def test_an_idle_stick_does_not_end_a_move():
    cell = Cell("delta")
    goal = start_move(cell)
    jog(cell, np.zeros(3), 0.2)
    assert cell.outcome(goal) == "finished"


@pytest.mark.parametrize("start", [start_move, start_trajectory, start_actuators])
def test_the_fence_refuses_a_motion_in_any_coordinates(start):
    cell = Cell("delta", **FENCE)
    with pytest.raises(ValueError, match=r"[xyz] is at .*, outside the fence"):
        start(cell)
    assert cell.finish(cell.move_to([0.1, -0.1, -0.8])) == "finished"


@pytest.mark.parametrize("kind", ["jog", "stream"])
def test_the_fence_stops_a_jog_and_a_stream(kind):
    cell = Cell("delta", **FENCE)
    start, reached = cell.now, []
    for _ in range(100):
        if kind == "jog":
            cell.commander.jog.command(np.array([0.3, 0, 0]))
        else:
            cell.stream(XYZ, np.add(HOME, [0.3 * (cell.now - start) / SECOND, 0, 0]), [0.3, 0, 0])
        cell.run(0.02)
        reached.append(cell.coordinates[0])
    assert 0.085 < reached[-1] <= max(reached) < 0.10001


def test_a_robot_outside_the_fence_may_only_come_back():
    cell = Cell("delta", fence_upper=(1.0, 1.0, -0.8))
    with pytest.raises(ValueError, match="outside the fence"):
        cell.move_to([0, 0, -0.74])
    assert cell.finish(cell.move_to([0, 0, -0.82])) == "finished"


def test_a_goal_pose_turns_the_short_way_and_is_not_missed_silently():
    frame, here = Cell("delta4").commander.task_frame, np.array([0, 0, -0.75, 6.0])
    names, points = frame.goal_at(Pose(), here, FAR, rotation_from_rpy([0, 0, 0.1]))
    assert names == [*XYZ, "yaw"]
    np.testing.assert_allclose(points, [[*FAR, 0.1 + 2 * np.pi]])
    assert frame.goal_at(Pose(), here, FAR, None)[0] == XYZ
    with pytest.raises(ValueError, match=r"would miss this pose by .* 0\.299 rad"):
        frame.goal_at(Pose(), here, FAR, rotation_from_rpy([0.3, 0, 0]))
    planar = Cell("irsbot2").commander.task_frame
    with pytest.raises(ValueError, match=r"would miss this pose by 0\.1 m"):
        planar.goal_at(Pose(), np.array([0, -0.55]), np.array([0.1, 0.1, -0.6]), None)


def test_a_twist_in_the_task_frame_turns_with_it():
    frame, here = Cell("delta4").commander.task_frame, np.array([0, 0, -0.75, np.pi / 2])
    rates = frame.rates_of(here, np.array([1.0, 0, 0, 0, 0, 2]), in_task_frame=True)
    np.testing.assert_allclose(rates, [0, 1, 0, 2], atol=1e-9)


@pytest.mark.parametrize(("scaling", "after"), combinations([0.5, 0.3, 0.05], [0.003, 0.013]))
def test_a_move_back_during_a_slow_down_does_not_overshoot(scaling, after):
    cell = Cell("delta")
    cell.move_to([0.1, 0, -0.75])
    cell.run(0.03)
    cell.commander.pacing.set_scaling(scaling)
    cell.run(after)
    reached = []
    assert (
        cell.finish(cell.move_to(HOME), lambda: reached.append(cell.coordinates[0])) == "finished"
    )
    assert max(reached) < 0.105


def test_a_trajectory_may_come_while_a_pause_is_still_braking():
    cell = Cell("delta")
    start_move(cell)
    cell.run(0.04)
    cell.commander.pacing.set_paused(True)
    goal = start_trajectory(cell)
    cell.run(0.3)
    assert speed(cell) < 1e-3
    cell.commander.pacing.set_paused(False)
    assert cell.finish(goal) == "finished"
    np.testing.assert_allclose(cell.coordinates, OTHER, atol=1e-3)
