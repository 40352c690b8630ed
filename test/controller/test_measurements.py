"""Bad measurements in mid-move, judged by what the robot does."""

import re

import numpy as np
import pytest
from controller.cell import DRIVEN, MS, SECOND, Cell, off_path, scaled
from controller.flaws import chained, changed, coarse, frozen, late, lost, scaled_velocity

import mb_dynamics as mb
from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.state import BAD_STATE
from mb_dynamics.trajectory.pick_place import pick_and_place
from support import robot_named
from support.sweeps import combinations

TRAVEL = np.array([0.6, -0.3, 0.2, 1.0])


def states(flaw, *arguments, **options):
    return lambda cell: setattr(cell, "link", chained(cell.link, flaw(*arguments, **options)))


def commands_late(milliseconds):
    return lambda cell: setattr(cell, "delay", milliseconds)


def clock_set(seconds):
    return lambda cell: setattr(cell, "clock_offset", round(seconds * SECOND))


def stall(cell):
    cell.is_running = False
    cell.run(0.3)
    cell.is_running = True


#: What happens, and the words of the fault that names it.
FAULTS = {
    "an encoder sticks": (states(frozen, 0), "frozen"),
    "an encoder sticks, with velocity 0": (states(frozen, 0, "zero"), "frozen"),
    "an encoder sticks, with a live velocity": (states(frozen, 0, "live"), "frozen"),
    "the driver repeats itself": (states(frozen), "frozen"),
    "states 30 ms late": (states(late, 30), "late"),
    "states 30 ms late, with fresh stamps": (states(late, 30, restamped=True), "late"),
    "states 10 ms late, with fresh stamps": (states(late, 10, restamped=True), "late"),
    "commands 30 ms late": (commands_late(30), "late"),
    "commands 10 ms late": (commands_late(10), "late"),
    "a position jumps": (states(changed, position=0.5), "jumped by 0."),
    "a position jumps a little": (states(changed, position=-0.06), "jumped by -0.0"),
    "positions are NaN": (states(changed, position=np.nan), "stale"),
    "states cease": (states(lost), "stale"),
    "the clock jumps ahead": (clock_set(5), "time jumped by +5"),
    "the clock steps ahead": (clock_set(0.05), "time jumped by +0.05"),
    "the clock is set back": (clock_set(-0.5), "time jumped by -0."),
    "the node stalls": (stall, "stalled"),
}
HARMLESS = {
    "one stamp 50 ms ahead": states(changed, 1, stamp=50),
    "one stamp a minute ahead": states(changed, 1, stamp=60_000),
    "one stamp a second behind": states(changed, 1, stamp=-1000),
    "one position off": states(changed, 1, position=0.5),
    "one position NaN": states(changed, 1, position=np.nan),
    "one velocity off": states(changed, 1, velocity=100.0),
    "one velocity infinite": states(changed, 1, velocity=np.inf),
    "states lost for 30 ms": states(lost, 30),
    "velocities are NaN": states(scaled_velocity, np.nan),
}


def imperfect(name, factor=0.8, **options):
    """Coarse encoders, noise, 2 ms of delay, and masses that are 20 % off."""
    return Cell(name, body=scaled(name, factor), link=coarse(), delay=2, **options)


def in_mid_move(cell, inject, speed=1.6):
    """Return the goal, and how far the robot strayed. It must have kept within its limits."""
    travel, seconds = TRAVEL[: len(cell.limits)], 1.875 * TRAVEL[0] / speed
    path = cell.positions + np.linspace(0, 1, 600)[:, None] * travel
    goal = cell.move(travel, seconds)
    cell.run(seconds / 2)
    assert abs(cell.velocities[0]) > 0.7 * speed
    inject(cell)
    cell.run(0.55)
    positions, velocities, _, _ = cell.recorded()
    for actuator, limits in enumerate(cell.limits):
        assert np.abs(velocities[:, actuator]).max() < limits.velocity
        assert limits.lower < positions[:, actuator].min()
        assert positions[:, actuator].max() < limits.upper
    return goal, off_path(positions, path)


def assert_stopped_safely(cell, name, speed=1.6):
    inject, cause = FAULTS[name]
    goal, deviation = in_mid_move(cell, inject, speed)
    assert deviation < 0.3
    assert np.abs(cell.velocities).max() < 1e-9
    assert cause in cell.fault
    assert cell.outcome(goal).startswith("aborted")


@pytest.mark.parametrize(("robot", "name"), combinations(DRIVEN, FAULTS))
def test_an_imperfect_robot_ends_at_rest_near_its_path(robot, name):
    assert_stopped_safely(imperfect(robot), name)


@pytest.mark.parametrize(("name", "speed"), combinations(FAULTS, [0.3, 1.6, 6.0]))
def test_the_delta_with_its_shipped_gains_stops_safely(name, speed):
    cell = Cell("delta", kp=(1300.0,), kd=(28.0,))
    if (speed == 6.0 and "fresh stamps" in name) or (speed == 0.3 and "10 ms" in name):
        # The first looks like a freeze or a jump, and the second takes long to grow.
        assert in_mid_move(cell, FAULTS[name][0], speed)[1] < 0.3
    else:
        assert_stopped_safely(cell, name, speed)


@pytest.mark.parametrize("name", [name for name in FAULTS if "10 ms" not in name])
def test_an_imperfect_robot_stops_safely_with_cycles_on_a_timer(name):
    assert_stopped_safely(imperfect("delta", 1.25, trigger="timer"), name)


@pytest.mark.parametrize("trigger", ["joint_states", "timer"])
@pytest.mark.parametrize("robot", DRIVEN)
def test_states_10_ms_late_are_compensated_or_end_in_a_stop(robot, trigger):
    cell = imperfect(robot, trigger=trigger)
    goal, deviation = in_mid_move(cell, states(late, 10))
    assert deviation < 0.05
    assert np.abs(cell.recorded(-100)[1]).max() < 0.3
    assert (cell.outcome(goal) == "finished") if not cell.fault else ("late" in cell.fault)


def at_10_g(cell, seconds, inject):
    """Return the goal, and how far the robot strayed from the pick-and-place cycle."""
    robot, limit = cell.robot, cell.limits[0].velocity
    cycle = pick_and_place(robot.coordinates, robot.home_coordinates, 0.38, approach_time=0.2)
    path = mb.Feedforward(robot).actuators_along(*cycle.evenly(600).swapaxes(0, 1)).positions
    goal = cell.admission.submit(cycle, 0).goal
    cell.run(0.2 + seconds)
    inject(cell)
    cell.run(0.5)
    positions, velocities, _, _ = cell.recorded(220)
    assert np.abs(velocities).max() < limit
    return goal, off_path(positions, path)


@pytest.mark.parametrize("seconds", [0.02, 0.05, 0.08, 0.13, 0.25, 0.375])
@pytest.mark.parametrize("name", ["states 30 ms late", "the driver repeats itself"])
def test_a_fault_at_10_g_stops_the_robot_near_its_path(name, seconds):
    cell = Cell("delta", kp=(1300.0,), kd=(28.0,))
    goal, deviation = at_10_g(cell, seconds, FAULTS[name][0])
    assert deviation < 0.3
    assert not cell.velocities.round(9).any()
    assert FAULTS[name][1] in cell.fault
    assert cell.outcome(goal).startswith("aborted") or name == "states 30 ms late"


@pytest.mark.parametrize("flaw", [(slice(None), "held"), (0, "held"), (0, "zero")], ids=str)
def test_a_noisy_measurement_that_freezes_at_rest_is_found(flaw):
    cell = imperfect("delta")
    cell.run(0.3)
    start = cell.positions
    states(frozen, *flaw)(cell)
    for _ in range(2):
        cell.run(0.3)
        assert np.abs(cell.positions - start).max() < 0.05
        assert (cell.state, "frozen" in cell.fault) == ("fault", True)
        assert cell.supervisor.fire(Event.RESET)


@pytest.mark.parametrize("tuning", [{"lead": 0.0025}, {"min_stop_time": 0.12}], ids=str)
def test_a_position_that_jumped_is_rejected_however_long_the_stop_takes(tuning):
    cell = imperfect("delta", **tuning)
    assert in_mid_move(cell, states(changed, position=0.5))[1] < 0.05
    assert np.abs(cell.recorded()[1]).max() < 2


def test_one_bad_message_after_a_gap_is_ignored():
    cell = Cell("delta")
    goal, deviation = in_mid_move(cell, states(chained, lost(60), changed(1, position=0.5)))
    assert (cell.outcome(goal), deviation < 1e-3) == ("finished", True)


def short_stall(cell):
    cell.is_running = False
    cell.run(0.03)
    cell.is_running = True


@pytest.mark.parametrize("inject", [short_stall, states(lost, 60), states(late, 30)])
def test_a_gap_does_not_step_the_position_command(inject):
    cell = Cell("delta", servo=True)
    in_mid_move(cell, inject)
    assert np.abs(np.diff(cell.recorded()[3], axis=0)).max() < 0.007


def test_a_reset_does_not_send_a_position_drive_after_a_position_that_jumped():
    cell = Cell("delta", servo=True)
    start = cell.positions
    states(changed, position=0.5)(cell)
    cell.run(0.3)
    assert not cell.supervisor.fire(Event.RESET)
    cell.link = lambda state: [state]
    cell.run(0.01)
    assert cell.supervisor.fire(Event.RESET)
    cell.run(0.1)
    assert np.abs(cell.recorded()[0] - start).max() < 1e-3


@pytest.mark.parametrize("velocity", ["measured", "missing"])
def test_redundant_actuators_whose_encoders_disagree_track(velocity):
    text = robot_named("five_bar/").urdf
    robot = mb.load(text, actuators=robot_named("five_bar/").joints[:3])
    cell = Cell(robot, link=coarse(velocity=velocity), delay=1)
    goal = cell.send(robot.coordinates, (0.5, robot.home_coordinates + np.array([0.05, 0.03])))
    cell.run(0.55)
    positions, _, _, commanded = cell.recorded()
    assert np.abs(positions - commanded).max() < 0.01
    assert (cell.outcome(goal), cell.state) == ("finished", "holding")


@pytest.mark.parametrize("name", [name for name in FAULTS if name != "the node stalls"])
def test_without_brakes_the_model_stops_the_robot(name):
    cell = Cell("delta", brakes=False)
    assert in_mid_move(cell, FAULTS[name][0])[1] < 0.3
    # Nothing holds it once the controller has released it, so look at that instant.
    _, velocities, efforts, _ = cell.recorded()
    last_command = np.flatnonzero(np.diff(efforts, axis=0).any(axis=1))[-1]
    assert np.abs(velocities[last_command]).max() < 0.1
    assert FAULTS[name][1] in cell.fault


@pytest.mark.parametrize("name", HARMLESS)
@pytest.mark.parametrize("trigger", ["joint_states", "timer"])
def test_the_robot_goes_on_tracking(name, trigger):
    cell = Cell("delta", trigger=trigger)
    goal, deviation = in_mid_move(cell, HARMLESS[name])
    assert deviation < 1e-3
    assert np.abs(np.diff(cell.recorded(25)[3], axis=0)).max() < 0.02, "the position command"
    assert (cell.outcome(goal), cell.state) == ("finished", "holding")


@pytest.mark.parametrize("factor", [0.0, -1.0])
def test_velocities_that_contradict_the_positions_are_not_used(factor):
    cell = Cell("delta")
    goal, deviation = in_mid_move(cell, states(scaled_velocity, factor))
    assert deviation < 0.05
    assert np.abs(cell.velocities).max() < 1e-3
    assert cell.outcome(goal) == "finished"
    assert "contradict its positions" in cell.report(BAD_STATE)


def test_wrong_velocities_are_also_found_from_a_driver_that_is_slower_than_the_node():
    cell = Cell(
        "delta", trigger="timer", link=lambda state: [state] * (state.stamp % (4 * MS) == 0)
    )
    assert in_mid_move(cell, states(scaled_velocity, 0.0))[1] < 0.05
    assert "contradict its positions" in cell.report(BAD_STATE)


def test_good_velocities_stay_in_use_after_a_gap_in_a_fast_move():
    cell = Cell("delta")
    goal = cell.move(TRAVEL[:3], 0.2)
    cell.run(0.055)
    states(lost, 90)(cell)
    cell.run(0.3)
    assert cell.outcome(goal) == "finished"
    assert not cell.controller.diagnostics[BAD_STATE].count


@pytest.mark.parametrize("seconds", [0.7, 5.0, 60.0])
def test_an_encoder_that_stuck_at_rest_is_found_once_the_robot_should_move(seconds):
    cell = Cell("delta")
    states(frozen, 0, "zero")(cell)
    cell.run(0.1)
    cell.move(TRAVEL[:3], seconds)
    while cell.state != "fault":
        cell.run(0.1)
    cell.run(0.3)
    assert np.abs(cell.recorded()[0] - cell.robot.home[cell.actuated]).max() < 0.3
    assert not cell.velocities.round(9).any()
    assert "frozen" in cell.fault


def test_a_measurement_with_the_wrong_sign_ends_in_the_brakes():
    home = robot_named("delta").home[robot_named("delta").mechanism.actuated]

    def mirror(state):
        return [state._replace(positions=2 * home - state.positions, velocities=-state.velocities)]

    cell = Cell("delta", link=mirror)
    cell.move(TRAVEL[:3], 0.7)
    cell.run(0.4)
    positions, velocities, _, _ = cell.recorded()
    assert np.abs(positions - home).max() < 0.3
    assert np.abs(velocities).max() < 15
    assert not cell.velocities.round(9).any()
    assert cell.state == "fault"


def test_after_a_reset_the_robot_goes_on_from_where_it_stands():
    cell = Cell("delta")
    in_mid_move(cell, states(frozen))
    cell.link, start, since = lambda state: [state], cell.positions, len(cell.rows)
    cell.run(0.005)
    assert cell.supervisor.fire(Event.RESET)
    cell.run(0.1)
    assert np.abs(cell.recorded(since)[0] - start).max() < 1e-6
    goal = cell.move(0.0, 0.3)
    cell.run(0.31)
    assert cell.outcome(goal) == "finished"


SENSORS = [
    {"resolution": 1.5e-3, "velocity_noise": 0.1},
    {"resolution": 1.5e-3, "velocity": "missing"},
    {"resolution": 1e-3, "velocity": "difference"},
    {"resolution": 6e-3, "velocity_noise": 0.02},
]


@pytest.mark.parametrize(("name", "sensors"), combinations(DRIVEN, SENSORS), ids=str)
@pytest.mark.parametrize(("factor", "trigger"), [(0.8, "timer"), (1.25, "joint_states")])
def test_no_monitor_trips_on_a_healthy_robot(name, factor, trigger, sensors):
    link = coarse(position_noise=2e-4, **sensors)
    cell = Cell(name, body=scaled(name, factor), link=link, delay=2, trigger=trigger)
    robot, direction, goals = cell.robot, np.array([1, -0.5, 0.3, 3])[: len(cell.limits)], []
    for travel, seconds in ((0.0, 0.1), (0.015, 0.4), (0.6, 0.2), (0.0, 0.16)):
        goals.append(cell.move(direction * travel, seconds))
        cell.run(seconds + 0.1)
    if "x" in robot.coordinates:
        cycle = pick_and_place(robot.coordinates, robot.home_coordinates, 0.38, approach_time=0.2)
        goals.append(cell.admission.submit(cycle, 0).goal)
        cell.run(0.7)
    assert {cell.outcome(goal) for goal in goals} == {"finished"}
    assert (cell.state, cell.report(BAD_STATE)) == ("holding", "")


def test_unmodelled_friction_is_no_fault():
    robot = robot_named("delta")
    text = re.sub(r'<limit [^>]*effort="160"', r'<dynamics friction="2"/>\g<0>', robot.urdf)
    body = mb.load(text)
    assert body.system.tree.friction.any()
    cell = Cell(robot, body=body)
    goal = cell.move(0.02, 0.8)
    cell.run(0.85)
    assert cell.outcome(goal) == "finished"


def test_dead_reckoning_stays_bounded_while_friction_holds_the_robot(monkeypatch):
    """Far from the robot, solving the model takes longer than a cycle."""
    cell = Cell("delta", stiction=(50.0,), kp=(100.0,), kd=(1.0,))
    monkeypatch.setattr(cell.simulator, "step", lambda *_: None)
    cell.move(0.005, 4.0)
    cell.run(3.9)
    assert not cell.fault
    reckoned = [each.position for each in cell.controller.observer.dead_reckoned]
    assert np.abs(reckoned - cell.positions).max() < 0.31
