"""Our CDR against rclpy's own."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from ros.rig import header, trajectory
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.core.jit import jit
from mb_dynamics.ros.transport import messages
from mb_dynamics.ros.transport.cdr import names_of
from mb_dynamics.ros.transport.conversions import (
    read_text,
    read_waypoints,
    stamp_of,
    trajectory_message,
)

read_joint_state, write_joint_state = (
    jit(messages.read_joint_state),
    jit(messages.write_joint_state),
)
write_trajectory = jit(messages.write_trajectory)

repeatable = settings(derandomize=True, deadline=None, max_examples=50, database=None)
name_lists = st.lists(st.text("abé_/", min_size=1, max_size=9), min_size=1, max_size=5, unique=True)
stamps = st.integers(0, 2**31 * 10**9 - 1)


def read_state(data, names):
    point, columns = np.zeros((3, len(names))), np.zeros(len(names), dtype=np.int64)
    return *read_joint_state(messages.reader(data), names_of(names), columns, point), point


def read_trajectory(data):
    stream = messages.reader(data)
    stamp, _ = messages.read_stamp(stream), read_text(stream)
    return stamp, read_waypoints(stream)


@repeatable
@given(name_lists, stamps, st.text("ab", max_size=9))
def test_joint_states_both_ways(names, stamp, frame):
    rows = np.random.default_rng(0).normal(size=(3, len(names)))
    fields = dict(zip(("position", "velocity", "effort"), rows.tolist(), strict=True))
    stream = messages.writer(names)
    write_joint_state(stream, stamp, names_of(names), rows)
    expected = JointState(header=header(stamp), name=names, **fields)
    assert deserialize_message(messages.written(stream), JointState) == expected

    expected.header.frame_id = frame
    time, rows_given, point = read_state(serialize_message(expected), names[::-1])
    assert (time, rows_given) == (stamp, 2)
    assert np.array_equal(point[:2], rows[:2, ::-1])


@repeatable
@given(name_lists, stamps)
def test_trajectories_both_ways(names, stamp):
    table = np.random.default_rng(0).normal(size=(3, 4, len(names)))
    table[-1, 1] = 0
    after = np.array([0, 999_999_999, 2_000_000_001])
    stream = messages.writer(names, len(after))
    write_trajectory(stream, stamp, names_of(names), stamp + after, table)
    data = messages.written(stream)
    message = deserialize_message(data, JointTrajectory)
    assert (stamp_of(message), message.joint_names) == (stamp, names)
    assert np.array_equal([point.effort for point in message.points], table[:, 3])

    time, waypoints = read_trajectory(serialize_message(message))
    assert (time, waypoints.names, list(waypoints.times)) == (stamp, names, list(after))
    assert np.array_equal(waypoints.points, table[:, :3])
    _, again = read_trajectory(serialize_message(trajectory_message(waypoints)))
    assert np.array_equal(again.points, waypoints.points)


def test_big_endian_is_read():
    data = b"\0\0\0\0" + struct.pack(">iII4sII4sIdII", 7, 5, 1, b"", 1, 2, b"a", 1, 0.25, 0, 0)
    time, rows_given, point = read_state(data, ["a"])
    assert (time, rows_given, point[0, 0]) == (7_000_000_005, 1, 0.25)


def test_a_message_that_is_cut_short_is_malformed():
    state = serialize_message(JointState(name=["a", "b"], position=[1.0, 2.0], velocity=[3.0, 4.0]))
    whole = state.index(struct.pack("<d", 4.0)) + 8
    assert [read_state(state[:size], ["a", "b"])[1] for size in range(whole + 1)] == [
        -1
    ] * whole + [2]
    data = serialize_message(trajectory(["a"], (1, [1.0]), (2.5, [2.0])))
    for size in range(data.index(struct.pack("<I", 500_000_000)) + 4):
        with pytest.raises(ValueError, match=r"damaged|positions"):
            read_trajectory(data[:size])
