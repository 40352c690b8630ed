"""Streamed references and wrenches into the feedforward node, on both transports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ros.rig import HOME, MILLISECOND, MOTORS, REST, SECOND, XYZ, trajectory

BELT = np.array([0.2, 0.1, 0])


def stream(rig, path, cycles, names=XYZ):
    """Send `path(seconds)` at 100 Hz."""
    start = rig.time

    def send():
        if (rig.time - start) % (10 * MILLISECOND) == 0:
            point = (0, *path((rig.time - start) / SECOND))
            rig.publishers["reference"].publish(trajectory(names, point, stamp=rig.time))

    return rig.run(cycles, before_each=send)


def test_a_stream_at_100_hz_gives_smooth_and_right_efforts(rig):
    def swing(t, rate=2 * np.pi, size=np.array([0.1, 0.05, 0.02])):  # noqa: B008
        cos, sin = np.cos(rate * t), np.sin(rate * t)
        return HOME + size * (1 - cos), size * rate * sin, size * rate**2 * cos

    start = rig.time
    run = stream(rig, lambda t: swing(t)[:2], 600)
    exact = rig.feedforward.along(*swing((run.times[:, None] - start) / SECOND))
    assert np.abs(run.efforts - exact)[200:].max() < 0.02 * np.ptp(exact)
    assert (
        np.abs(np.diff(run.efforts[200:], axis=0)).max() < 3 * np.abs(np.diff(exact, axis=0)).max()
    )
    assert_allclose(rig.coordinates_at(run.positions[-1]), swing(0.6)[0], atol=1e-4)
    rig.wait_for_state("streaming")


def test_a_stalled_stream_is_extrapolated_and_then_braked(rig):
    run = stream(rig, lambda t: (HOME + BELT * t, BELT), 201) + rig.run(200)
    run.assert_smooth(acceleration=60)
    assert_allclose(rig.coordinates_at(run.positions[298]), HOME + 0.299 * BELT, atol=1e-8)
    assert_allclose(rig.coordinates_at(run.positions[-1]), HOME + 0.326 * BELT, atol=1e-6)
    rig.session.wait_for(lambda: any("stalled" in s["reason"] for s in rig.statuses), "the reason")
    rig.wait_for_state("holding")


@pytest.mark.parametrize("names", [XYZ, MOTORS])
def test_a_stream_takes_over_from_a_trajectory_in_either_space(rig, names):
    end = (0.4, HOME + 0.06 * BELT + 0.2 * BELT, REST, REST)
    assert "accepted" in rig.send(trajectory(XYZ, (0.12, HOME + 0.06 * BELT, BELT, REST), end))
    run = rig.run(120)
    start, velocity = (HOME + 0.06 * BELT, BELT) if names == XYZ else (rig.position, rig.velocity)
    run += stream(rig, lambda t: (start + velocity * t, velocity), 100, names)
    run.assert_smooth(acceleration=15)
    assert "streamed reference took over" in rig.wait_for_status("aborted")["reason"]
    later = trajectory(XYZ, (1, HOME), stamp=rig.time + 10**9)
    assert "unknown where the robot will be" in rig.send(later)["reason"]
    assert "accepted" in rig.send(trajectory(XYZ, (1, HOME)))
    (run + rig.run(100)).assert_smooth(acceleration=15)


def test_a_stream_that_heads_for_a_limit_is_stopped_short_of_it(rig):
    run = stream(rig, lambda t: (rig.home - 2 * t**2, REST - 4 * t), 1000, MOTORS)
    lower = rig.robot.limits["motor1"].lower
    assert lower <= run.positions.min() < lower + 0.2
    assert not run.velocities[-1].any()
    run.assert_smooth(acceleration=300)


def in_frame(frame, message):
    message.header.frame_id = frame
    return message


def test_bad_streamed_points_change_nothing(rig):
    good = (0, HOME, REST)
    for message, reason in [
        (trajectory(XYZ, (0, HOME + 0.05, REST)), "a jump of 0.05"),
        (trajectory(XYZ, (0, HOME, [np.inf, 0, 0])), "not finite"),
        (trajectory(XYZ, (0, HOME)), "exactly one point"),
        (trajectory(["x", "y", "yaw"], good), "joint_names"),
        (trajectory(XYZ, good, good), "exactly one point"),
        (trajectory(XYZ, good, stamp=rig.time - SECOND // 2), "is late by 0.5"),
        (in_frame("conveyor", trajectory(XYZ, good)), "frame_id"),
        (trajectory(XYZ, (0, HOME, [5, 0, 0])), "past its effort limit"),
    ]:
        rig.publishers["reference"].publish(message)
        assert_allclose(rig.run(3).positions, [rig.home] * 3, atol=1e-9)
        rig.wait_for_warning(reason)
    assert rig.diagnostics["state"] == "holding"


WRENCH = np.array([10.0, -20, 30, 1, 2, 3])


@pytest.mark.parametrize("frame", ["", "base", "platform"])
def test_a_wrench_counts_until_it_is_stale(rig, frame):
    rig.push(WRENCH, frame)
    run = rig.run(102)
    assert_allclose(run.efforts[:100], [rig.at_rest(wrench=WRENCH)[1]] * 100, atol=1e-7)
    assert_allclose(run.efforts[100:], [rig.at_rest()[1]] * 2, atol=1e-7)
    assert_allclose(run.commands, run.efforts, atol=1e-6)
    rig.wait_for_warning("older than wrench_timeout")


def test_a_bad_wrench_leaves_the_last_one_in_force(rig):
    rig.push(WRENCH)
    for wrench, options, reason in [
        (WRENCH * 2, {"frame": "camera"}, "frame_id"),
        (WRENCH * np.nan, {}, "not finite"),
        (WRENCH * 2, {"stamp": rig.time + SECOND}, "ahead of the node's time"),
        (np.full(6, 1e308), {}, "to hold it at rest"),
        (WRENCH * 2, {"stamp": rig.time - MILLISECOND}, "older than the one before"),
    ]:
        rig.push(wrench, **options)
        assert_allclose(rig.run(1).efforts[0], rig.at_rest(wrench=WRENCH)[1], atol=1e-7)
        rig.wait_for_warning(reason)
