"""What the controller accepts, and what it says became of it."""

import re

import numpy as np
import pytest
from controller.cell import MS, SECOND, Cell
from controller.flaws import frozen, lost

import mb_dynamics as mb
from mb_dynamics.controller import modes
from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.state import BAD_REFERENCE
from mb_dynamics.trajectory.waypoints import Waypoints
from support import robot_named

XYZ, HOME, REST = ["x", "y", "z"], np.array([0, 0, -0.75]), np.zeros(3)
AWAY = np.array([0.15, -0.05, 0.03])


def test_each_event_has_at_most_one_transition_and_every_mode_is_reached_and_left():
    pairs = [(event, mode) for event, sources, _ in modes.TRANSITIONS for mode in sources]
    assert len(pairs) == len(set(pairs))
    assert {target for _, _, target in modes.TRANSITIONS} == set(Mode)
    assert {event for event, _ in pairs} == set(Event)


def test_only_a_reset_or_deactivation_leaves_a_fault():
    for event, sources, target in modes.TRANSITIONS:
        if any(modes.has_trait(mode, modes.AT_FAULT) for mode in sources):
            is_way_out = event in (Event.RESET, Event.DEACTIVATE, Event.RELEASE)
            assert modes.has_trait(target, modes.AT_FAULT) != is_way_out


def test_finished_comes_when_the_robot_is_measured_to_arrive():
    cell = Cell("delta")
    goal = cell.send(XYZ, (0.2, HOME + AWAY))
    cell.run(0.199)
    assert (cell.outcome(goal), cell.state) == ("pending", "moving")
    cell.run(0.001)
    assert (cell.outcome(goal), cell.state) == ("finished", "holding")


def test_a_robot_that_is_late_finishes_late_and_one_that_is_short_never():
    cell = Cell("delta")
    cell.disturbance = lambda positions, velocities: np.array([0, 30.0, 0])
    short = cell.send(XYZ, (0.2, HOME + AWAY))
    cell.run(0.75)
    assert re.match(
        r"aborted: the robot did not arrive: motor2 is 0.01\d+ from", cell.outcome(short)
    )
    late = cell.send(XYZ, (0.2, HOME))
    cell.run(0.4)
    assert cell.outcome(late) == "pending"
    cell.disturbance = lambda positions, velocities: 0.0
    cell.run(0.1)
    assert cell.outcome(late) == "finished"


@pytest.mark.parametrize("flaw", [lost, frozen])
def test_a_prediction_or_an_old_measurement_is_no_arrival(flaw):
    cell = Cell("delta")
    goal = cell.send(XYZ, (0.2, HOME + AWAY))
    cell.run(0.14)
    cell.link = flaw()
    cell.run(0.3)
    assert cell.outcome(goal).startswith("aborted")


def test_with_nothing_measured_the_end_is_unverified():
    cell = Cell("delta", trigger="timer", link=lost())
    goal = cell.send(XYZ, (0, HOME), (0.1, HOME + 0.01))
    cell.run(0.11)
    assert (cell.outcome(goal), cell.state) == ("unverified", "waiting")


def test_each_of_several_requests_gets_its_own_outcome():
    cell = Cell("delta")
    first = cell.send(XYZ, (0.2, HOME + AWAY), stamp=cell.now)
    second = cell.send(XYZ, (0.3, HOME - AWAY), stamp=cell.now + 200 * MS)
    cell.run(0.3)
    third = cell.send(XYZ, (0.3, HOME))
    cell.run(0.1)
    stop = cell.supervisor.stop()
    cell.run(0.1)
    assert [cell.outcome(goal) for goal in (first, second, third, stop)] == [
        "finished",
        "aborted: another trajectory replaced it",
        "aborted: a stop was requested",
        "stopped",
    ]


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    ("names", "goal", "seconds", "what"),
    [
        (XYZ, HOME + 2 * AWAY, 0.03, "effort"),
        (["motor1", "motor2", "motor3"], np.full(3, 1.5), 0.14, "velocity"),
    ],
)
def test_a_refusal_gives_the_peak_the_limit_and_a_duration_that_passes(
    names, goal, seconds, what, rows
):
    cell = Cell("delta")
    with pytest.raises(ValueError, match=f"past its {what} limit") as refusal:
        cell.send(names, (seconds, goal, REST, REST)[: rows + 1])
    pattern = r"of (\S+), past its \w+ limit of (\S+); stretched to a duration of (\S+) s"
    peak, limit, duration = map(float, re.search(pattern, str(refusal.value)).groups())

    start = HOME if names == XYZ else cell.positions
    ends = np.array([[start, REST, REST], [goal, REST, REST]])
    points = Waypoints(names, np.array([0, round(seconds * SECOND)]), ends).evenly(1000)
    needs = mb.Feedforward(cell.robot, coordinates=names).actuators_along(*points.swapaxes(0, 1))
    rates = needs.efforts if what == "effort" else needs.velocities
    assert abs(peak) == pytest.approx(np.abs(rates).max(), rel=0.01)
    assert limit == getattr(cell.limits[0], what)
    with pytest.raises(ValueError, match="past its"):
        cell.send(names, (0.85 * duration, goal))
    cell.send(names, (duration, goal, REST, REST)[: rows + 1])


def test_a_stop_is_not_stopped_while_the_robot_coasts():
    cell = Cell("delta")
    cell.send(XYZ, (0.3, HOME + AWAY))
    cell.run(0.15)
    cell.has_power = cell.brakes_without_power = False
    stop = cell.supervisor.stop()
    cell.run(0.3)
    assert cell.outcome(stop).startswith("aborted")


def test_a_late_stamp_is_called_late():
    cell = Cell("delta")
    points = (0, HOME, REST, REST), (0.3, HOME + AWAY, REST, REST)
    for message in (points, [(0.11, HOME + AWAY)], [(0.05, HOME + AWAY)]):
        with pytest.raises(ValueError, match=r"^it is late by 0\.1 s"):
            cell.send(XYZ, *message, stamp=cell.now - 100 * MS)


def test_the_check_counts_the_wrench():
    cell = Cell("delta")
    cell.send_wrench([0, 0, -1050, 0, 0, 0])
    with pytest.raises(ValueError, match="past its effort limit"):
        cell.send(XYZ, (0.2, HOME + AWAY))
    cell.send_wrench(np.zeros(6))
    cell.send(XYZ, (0.2, HOME + AWAY))


def dense(count, given):
    """A move of least jerk, at times that are not whole nanoseconds."""
    times = np.linspace(0, 0.3, count)
    u = times[:, None] / 0.3
    rows = (
        HOME + 2 * AWAY * (10 * u**3 - 15 * u**4 + 6 * u**5),
        2 * AWAY * (30 * u**2 - 60 * u**3 + 30 * u**4) / 0.3,
        2 * AWAY * (60 * u - 180 * u**2 + 120 * u**3) / 0.3**2,
    )
    return [list(point) for point in zip(times, *rows[:given], strict=True)]


@pytest.mark.parametrize("given", [1, 2, 3])
@pytest.mark.parametrize("count", [15_007, 2_003, 401])
def test_dense_points_give_the_smooth_motion(count, given):
    efforts = []
    for points in (dense(count, given), dense(2, 3)):
        cell = Cell("delta")
        cell.send(XYZ, *points)
        cell.run(0.31)
        efforts.append(cell.recorded()[2])
    assert np.abs(efforts[0] - efforts[1]).max() < 0.15


def test_a_dense_point_that_is_off_the_path_is_refused():
    points = dense(15_007, 3)
    points[7001][1] = points[7001][1] + 0.001
    with pytest.raises(ValueError, match=r"point 7001: it is 0\.001 off"):
        Cell("delta").send(XYZ, *points)


def belt(cell, velocity):
    """Streams a straight motion from the reference's position, at 100 Hz."""
    start, origin = cell.now, cell.robot.coordinates_at(cell.simulator.positions)

    def send():
        if (cell.now - start) % (10 * MS) == 0:
            cell.stream(XYZ, origin + np.multiply(velocity, (cell.now - start) / SECOND), velocity)

    return send


def interrupt_by_stop(cell, send):
    cell.supervisor.stop()


def interrupt_by_door(cell, send):
    cell.reports_power, cell.has_power = True, False
    cell.run(0.02, send)
    cell.has_power = True


def interrupt_by_fault(cell, send):
    cell.link = lost(110)
    cell.run(0.3, send)
    assert cell.supervisor.fire(Event.RESET)


@pytest.mark.parametrize("interrupt", [interrupt_by_stop, interrupt_by_door, interrupt_by_fault])
def test_a_stop_holds_against_a_stream_that_goes_on(interrupt):
    cell = Cell("delta")
    send = belt(cell, [0.005, 0, 0])
    cell.run(0.2, send)
    assert cell.state == "streaming"
    interrupt(cell, send)
    cell.run(0.15, send)
    stopped = cell.positions
    cell.run(0.6, send)
    cell.run(0.2)
    cell.run(0.1, send)
    assert np.abs(cell.positions - stopped).max() < 1e-6
    assert "was stopped" in cell.report(BAD_REFERENCE)

    cell.run(0.5)
    cell.run(0.2, belt(cell, [0.1, 0, 0]))
    assert np.abs(cell.positions - stopped).max() > 0.02


def test_a_stream_stops_short_of_a_passive_joints_limit():
    text = robot_named("delta").urdf.replace('lower="-0.9" upper="0.9"', 'lower="-0.2" upper="0.2"')
    cell, sways = Cell(mb.load(text)), []
    send, joint = belt(cell, [0, 0.4, 0]), cell.robot.joints.index("rod1a_top")
    cell.run(0.7, lambda: (send(), sways.append(abs(cell.simulator.positions[joint]))))
    assert 0.17 < max(sways) < 0.2
    assert np.abs(cell.velocities).max() < 1e-4
    assert cell.state == "holding"
