"""Trajectories into the feedforward node, on both transports."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Vector3
from numpy.testing import assert_allclose
from rclpy.serialization import deserialize_message
from ros.rig import AWAY, HOME, KD, KP, MILLISECOND, MOTORS, REST, SECOND, XYZ, trajectory
from trajectory_msgs.msg import JointTrajectory

import mb_dynamics as mb
from mb_dynamics.ros.transport.conversions import stamp_of
from mb_dynamics.ros.transport.messages import read_stamp, reader


def least_jerk(start, travel, seconds, times):
    u = np.clip(times / seconds, 0, 1)[:, None]
    return (
        start + travel * (10 * u**3 - 15 * u**4 + 6 * u**5),
        travel * (30 * u**2 - 60 * u**3 + 30 * u**4) / seconds,
        travel * (60 * u - 180 * u**2 + 120 * u**3) / seconds**2,
    )


def test_efforts_are_those_of_the_library_and_only_the_feedforward_leads(rig):
    start = rig.time + 10 * MILLISECOND
    points = (0, HOME[::-1], REST, REST), (0.2, (HOME + AWAY)[::-1], REST, REST)
    assert "accepted" in rig.send(trajectory(XYZ[::-1], *points, stamp=start))
    run = rig.run(220, error=0.001)

    times = (run.times - start) / SECOND
    assert_allclose(
        run.efforts, rig.feedforward.along(*least_jerk(HOME, AWAY, 0.2, times)), atol=1e-6
    )
    ahead = rig.feedforward.along(*least_jerk(HOME, AWAY, 0.2, times + 0.0005))
    measured = run.positions[:-1] + 1e-3 * run.velocities[:-1] - 0.001
    feedback = KP * (run.positions[1:] - measured) + KD * np.diff(run.velocities, axis=0)
    assert_allclose(run.commands[1:], ahead[1:] + feedback, atol=1e-6)
    positions = [rig.receive(rig.positions).data for _ in range(221)]
    assert_allclose(positions[1:], run.positions)
    finished = rig.wait_for_status("finished")
    assert (float(finished["finished"]), finished["state"]) == (start / SECOND, "holding")


@pytest.mark.parametrize("rows", [1, 2])
def test_points_without_accelerations_are_passed_with_smooth_efforts(rig, rows):
    corners = HOME + np.array([[0.05, 0, 0], [0.05, 0.05, 0.02], [0, 0.05, 0]])
    velocities = [[0.2, 0.2, 0], [-0.2, 0.2, 0], REST]
    points = [(0.15 * (i + 1), corners[i], velocities[i])[: rows + 1] for i in range(3)]
    assert "accepted" in rig.send(trajectory(XYZ, *points))
    run = rig.run(460)
    assert_allclose(
        [rig.coordinates_at(run.positions[i]) for i in (149, 299, 459)], corners, atol=1e-8
    )
    assert np.abs(np.diff(run.efforts, axis=0)).max() < 0.1 * np.ptp(run.efforts)


@pytest.mark.parametrize(("first", "second"), [(XYZ, XYZ), (XYZ, MOTORS), (MOTORS, XYZ)])
@pytest.mark.parametrize("delay", [None, 30 * MILLISECOND])
def test_a_new_trajectory_takes_over_without_a_jump(rig, first, second, delay):
    def goal(names, offset):
        return HOME + offset if names == XYZ else rig.at_rest(offset)[0]

    assert "accepted" in rig.send(trajectory(first, (0.3, goal(first, AWAY))))
    run = rig.run(100)
    stamp = rig.time + delay if delay else 0
    assert "accepted" in rig.send(trajectory(second, (0.3, goal(second, -AWAY)), stamp=stamp))
    run += rig.run(340)
    run.assert_smooth(acceleration=120)
    assert_allclose(rig.coordinates_at(run.positions[-1]), HOME - AWAY, atol=1e-8)
    assert "replaced" in rig.wait_for_status("aborted")["reason"]
    assert rig.wait_for_status("finished")


def test_trajectories_with_later_stamps_run_in_turn(rig):
    rig.move(AWAY, 0.15, stamp=rig.time + 10 * MILLISECOND)
    rig.move(-AWAY, 0.25, stamp=rig.time + 170 * MILLISECOND)
    run = rig.run(430)
    assert_allclose(rig.coordinates_at(run.positions[165]), HOME + AWAY, atol=1e-8)
    assert_allclose(rig.coordinates_at(run.positions[-1]), HOME - AWAY, atol=1e-8)
    rig.wait_for_state("holding")
    assert sum("finished" in status for status in rig.statuses) == 2


def test_a_burst_of_requests_loses_none(rig):
    for turn in range(15):
        point = (0.1, HOME + 0.001 * turn)
        rig.publishers["trajectory"].publish(
            trajectory(XYZ, point, stamp=rig.time + turn * 100 * MILLISECOND)
        )
    rig.session.wait_for(lambda: sum("accepted" in each for each in rig.statuses) == 15, "all")
    assert_allclose(rig.coordinates_at(rig.run(300).positions[-1]), HOME + 0.002, atol=1e-8)


def test_a_start_that_is_slightly_off_and_late_is_blended(rig):
    run = rig.run(10)
    points = (0, HOME + 0.002, REST, REST), (0.4, HOME + AWAY, REST, REST)
    assert "accepted" in rig.send(trajectory(XYZ, *points, stamp=rig.time - 5 * MILLISECOND))
    run += rig.run(400)
    run.assert_smooth(acceleration=30)
    expected = least_jerk(HOME + 0.002, AWAY - 0.002, 0.4, np.array([0.205]))[0][0]
    assert_allclose(rig.coordinates_at(run.positions[209]), expected, atol=1e-8)


FAR = HOME + np.array([0.3, 0, 0])
REFUSED = [
    (
        trajectory(["x", "y"], (1, [0, 0])),
        "must be the task coordinates (x, y, z) or the actuators",
    ),
    (trajectory(["x", "x", "z"], (1, HOME)), "each once"),
    (trajectory(XYZ, (1, HOME), (2, [0, 0])), "point 1: it needs 3 positions"),
    (trajectory(XYZ, (1, HOME, [0])), "point 0: it needs 3 positions"),
    (trajectory(XYZ, (1, HOME, [], REST)), "point 0: it needs 3 positions"),
    (trajectory(XYZ, (1, HOME, REST), (2, HOME)), "point 1: it does not give the same fields"),
    (trajectory(XYZ, (1, HOME), (1, HOME)), "point 1: time_from_start is not later"),
    (trajectory(XYZ, (-1, HOME), (1, HOME)), "point 0: time_from_start is negative"),
    (trajectory(XYZ, (1, HOME), (2, [0, np.nan, 0])), "point 1: positions of y is nan"),
    (trajectory(XYZ, (1, HOME, [0, 0, 0.1])), "the last point must be at rest, but z"),
    (
        trajectory(XYZ, (0, FAR), (1, HOME)),
        "at point 0, where it would take over: the position of x",
    ),
    (trajectory(XYZ, (0, HOME, [1, 0, 0]), (1, HOME, REST)), "the velocity of x is 1"),
    (trajectory(XYZ, (0.5, FAR), stamp=1), "ago; check the clocks"),
    (trajectory(XYZ, (0.5, FAR), stamp=2 * 10**18), "more than an hour"),
    (trajectory(XYZ, (9, HOME), (99, [0, 0, -2])), "between points 0 and 1"),
    (trajectory(XYZ, (9, [1e300, 0, 0])), "on the way to point 0"),
    (trajectory(MOTORS, (5, [-0.9, 0.5, 0.5])), "past its position limit"),
    (trajectory(XYZ, (0.05, FAR)), "past its effort limit"),
    (trajectory(XYZ, (1, HOME, [9, 0, 0], REST), (2, HOME, REST, REST)), "on the way to point 0"),
]


def test_refused_trajectories_say_where_and_why_and_change_nothing(rig):
    rig.move(AWAY, 0.3)
    start = rig.time
    refusals = int(rig.diagnostics["refused_trajectories"])
    for message, reason in REFUSED:
        status = rig.send(message)
        assert "refused" in status, reason
        assert reason in status["reason"]
    rig.wait_for_warning(status["reason"])
    rig.session.wait_for(
        lambda: int(rig.diagnostics["refused_trajectories"]) == refusals + len(REFUSED), "the count"
    )
    assert "past its effort limit" in rig.process.log
    run = rig.run(300)
    expected = rig.feedforward.along(*least_jerk(HOME, AWAY, 0.3, (run.times - start) / SECOND))
    assert_allclose(run.efforts, expected, atol=1e-6)


def test_the_velocity_limit_is_checked(rig):
    home = rig.home
    up = (0.7, home - 0.9, REST, REST)
    fast = (0.7 + 0.2, home + 0.8, REST, REST)
    assert "past its velocity limit" in rig.send(trajectory(MOTORS, up, fast))["reason"]


def test_a_path_near_a_singularity_is_refused(rig):
    assert rig.set(min_singularity_margin=0.99).successful
    assert "singularity margin" in rig.send(trajectory(XYZ, (1, FAR)))["reason"]


def test_ten_thousand_points_are_checked_to_the_last(rig):
    times = np.arange(1, 10_001) * 1e-3
    points = [list(point) for point in zip(times, *least_jerk(HOME, AWAY, 10, times), strict=True)]
    assert "accepted" in rig.send(trajectory(XYZ, *points))
    points[9990][1] = points[9990][1] + 0.001
    assert "between points 9989 and 9990" in rig.send(trajectory(XYZ, *points))["reason"]


def test_an_empty_trajectory_brakes_on_the_path_within_limits(rig):
    travel = np.array([0.3, 0, 0])
    rig.move(travel, 0.15)
    run = rig.run(50)
    assert "accepted" in rig.send(trajectory([]))
    assert rig.wait_for_status("aborted")["reason"] == "a stop was requested"
    run += rig.run(200)
    run.assert_smooth(acceleration=700)
    x, y, z = rig.coordinates_at(run.positions[-1]) - HOME
    assert 0.1 < x < 0.29
    assert_allclose([y, z, *run.velocities[-1]], 0, atol=1e-8)
    assert np.abs(run.efforts).max() < rig.robot.limits["motor1"].effort
    rig.wait_for_state("holding")


def test_a_trajectory_may_follow_a_stop_that_is_under_way(rig):
    rig.move(AWAY, 0.3)
    run = rig.run(150)
    rig.send(trajectory([]))
    run += rig.run(10)
    rig.move(0, 0.3, stamp=rig.time + 20 * MILLISECOND)
    run += rig.run(330)
    run.assert_smooth(acceleration=120)
    assert_allclose(run.positions[-1], rig.home, atol=1e-8)


def previews(rig):
    """Those sent so far, each as its points by their times."""
    since = rig.time - 29 * MILLISECOND
    rig.session.wait_for(
        lambda: rig.forwarded and read_stamp(reader(rig.forwarded[-1])) >= since, "a preview"
    )
    for data in rig.forwarded:
        message = deserialize_message(data, JointTrajectory)
        after = [point.time_from_start for point in message.points]
        times = [stamp_of(message) + time.sec * SECOND + time.nanosec for time in after]
        assert message.joint_names == MOTORS
        assert np.all(np.diff(times) > 0)
        assert not any(message.points[-1].velocities)
        yield dict(zip(times, message.points, strict=True))


def test_the_joint_trajectory_is_what_the_node_commands_next_and_ends_in_a_stop(rig):
    assert rig.set(kp=0, kd=0, feedforward_scale=0.7, lead=0.003).successful
    rig.move(AWAY, 0.4, stamp=rig.time + 150 * MILLISECOND)
    run = rig.run(600)
    first, last = run.times[0], run.times[-140]
    windows = [points for points in previews(rig) if first <= min(points) <= last]
    assert np.diff([first, *map(min, windows), last]).max() <= 20 * MILLISECOND
    for points in windows:
        rows = [row for row, time in enumerate(run.times) if time in list(points)[1:121]]
        assert len(rows) == 120
        for field, sent in (("positions", run.positions), ("effort", run.commands)):
            foreseen = [getattr(points[time], field) for time in run.times[rows]]
            assert_allclose(foreseen, sent[rows], atol=1e-6)
        offset = rig.coordinates_at(points[max(points)].positions) - HOME
        assert_allclose(np.cross(offset, AWAY), 0, atol=1e-8, err_msg="it stops on the path")
        assert_allclose(points[max(points)].effort, 0.7 * rig.at_rest(offset)[1], atol=1e-6)


def test_each_answer_names_its_request_and_a_refusal_colours_nothing_later(rig):
    def send(frame, *points):
        message = trajectory(XYZ, *points)
        message.header.frame_id = frame
        return rig.send(message)

    refusal = send("conveyor#belt", (0.1, HOME))
    assert (refusal["request"], refusal["level"]) == ("belt", DiagnosticStatus.WARN)
    assert "'conveyor'" in refusal["reason"]
    since = len(rig.statuses)
    send("base#first", (0.1, HOME + 0.01))
    rig.run(100)
    send("#second", (0.3, HOME + AWAY))
    rig.run(100)
    stop = send("conveyor")["request"]
    rig.run(60)
    rig.wait_for_status("stopped")
    keys = {"accepted", "finished", "aborted", "stopped"}
    answers = [status for status in rig.statuses[since:] if "request" in status]
    assert [(status["request"], *keys & status.keys(), status["level"]) for status in answers] == [
        ("first", "accepted", DiagnosticStatus.OK),
        ("first", "finished", DiagnosticStatus.OK),
        ("second", "accepted", DiagnosticStatus.OK),
        ("second", "aborted", DiagnosticStatus.WARN),
        (stop, "accepted", DiagnosticStatus.OK),
        (stop, "stopped", DiagnosticStatus.OK),
    ]


def test_payloads_count_from_their_stamps(rig):
    body = {"com": Vector3(x=0.05, z=-0.02), "ixx": 0.01, "iyy": 0.02, "izz": 0.02, "ixy": 0.001}
    assert "payload_accepted" in rig.carry(2.0, rig.time + 5 * MILLISECOND, "platform", **body)
    assert "payload_accepted" in rig.carry(0.5, rig.time + 10 * MILLISECOND)
    payload = mb.Payload(2.0, [0.05, 0, -0.02], [[0.01, 0.001, 0], [0.001, 0.02, 0], [0, 0, 0.02]])
    loads = [0.0] * 4 + [payload] * 5 + [0.5] * 3
    assert_allclose(
        rig.run(12).efforts, [rig.at_rest(payload=load)[1] for load in loads], atol=1e-7
    )


def test_a_bad_payload_is_refused(rig):
    assert "more than an hour" in rig.carry(1.0, stamp=2 * 10**18)["reason"]
    assert "to hold it at rest" in rig.carry(250.0)["reason"]
    assert "negative" in rig.carry(-1.0)["reason"]
    assert "not finite" in rig.carry(float("nan"))["reason"]
    assert "'platform', not 'base'" in rig.carry(1.0, frame="base")["reason"]
    assert_allclose(rig.run(1).efforts[0], rig.at_rest()[1], atol=1e-7)


def test_a_payload_too_heavy_for_the_rest_of_the_trajectory_stops_it(rig):
    rig.move([0.3, 0, 0], 0.2)
    rig.run(5)
    assert "payload_accepted" in rig.carry(20.0)
    assert "with the new payload" in rig.wait_for_status("aborted")["reason"]
    run = rig.run(150)
    assert np.abs(run.efforts).max() < rig.robot.limits["motor1"].effort
    offset = rig.coordinates_at(run.positions[-1]) - HOME
    assert_allclose(run.efforts[-1], rig.at_rest(offset, payload=20.0)[1], atol=1e-6)
    assert "effort limit" in rig.send(trajectory(XYZ, (0.2, FAR)))["reason"]
