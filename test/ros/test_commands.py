"""How the simulator node reads its commands."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rclpy.serialization import serialize_message
from ros.plants import EFFORT, MOTORS
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from mb_dynamics.ros.simulator.commands import ArrayReader, is_idle, read_joint_command


@pytest.mark.parametrize("labels", [[], [""], ["joints", "x"]])
def test_an_array_is_read_whatever_its_layout(labels):
    message, read = Float64MultiArray(data=EFFORT), ArrayReader(MOTORS)
    message.layout.dim = [MultiArrayDimension(label=label, size=3, stride=999) for label in labels]
    assert_array_equal(read(serialize_message(message)), EFFORT)
    with pytest.raises(ValueError, match="damaged"):
        read(serialize_message(message)[:-9])


@pytest.mark.parametrize(
    ("fields", "efforts"),
    [
        ({"name": ["motor3", "jaw", "motor1", "motor2"], "effort": [3, np.nan, 1, 2]}, [1, 2, 3]),
        ({"name": ["motor3", "elbow", "motor1", "motor2"], "effort": [3, 1, 2]}, [1, 2, 3]),
        ({"name": ["jaw", *MOTORS], "position": [9], "effort": [4, 5, 6]}, [4, 5, 6]),
        ({"name": ["motor2"], "effort": [5]}, [1, 5, 3]),
    ],
)
def test_joint_commands_are_matched_by_name(fields, efforts):
    assert commands_in(fields) == {"effort": efforts}


@pytest.mark.parametrize("followed", ["position", "velocity"])
@pytest.mark.parametrize(
    ("efforts", "offset"),
    [([], {}), ([9], {}), ([np.nan] * 2, {}), ([7, 8], {"effort": [8, -2, 7]})],
)
def test_joint_commands_give_a_servo_its_target_and_any_offset(followed, efforts, offset):
    fields = {"name": ["motor3", "jaw", "motor1"], followed: [4, 5, 6], "effort": efforts}
    assert commands_in(fields, followed) == {followed: [6, -2, 4], **offset}
    assert is_idle(joint_state(**{**fields, followed: [0, 0, 0]}), followed)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"effort": [1, 2, 3]}, "it has 0 positions"),
        ({"position": [1, np.nan, 3]}, "position.* not finite"),
        ({"position": [1, 2, 3], "effort": [1, np.nan, 3]}, "effort.* not finite"),
        ({"position": [1, 2, 3], "effort": [1, 2]}, "it has 2 efforts"),
        ({"position": [1, 2, 3], "velocity": [1, 2, 3]}, "which take positions"),
    ],
)
def test_a_bad_joint_command_for_a_position_drive_is_refused(fields, reason):
    with pytest.raises(ValueError, match=reason):
        commands_in({"name": MOTORS, **fields}, "position")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"name": ["wheel"], "effort": [1]}, "it names wheel"),
        ({"name": ["motor1", "motor1"], "effort": [1, 2]}, "once"),
        ({"name": MOTORS, "effort": [1, 2]}, "it has 2 efforts"),
        ({"name": MOTORS, "effort": [1, np.inf, 3]}, "not finite"),
        ({"name": MOTORS, "position": [0, 0, 0], "effort": [1, 2, 3]}, "efforts alone"),
        ({"name": MOTORS, "velocity": [0, 0, 0]}, "efforts alone"),
    ],
)
def test_a_bad_joint_command_is_refused(fields, reason):
    assert not is_idle(joint_state(**fields), "effort")
    with pytest.raises(ValueError, match=reason):
        commands_in(fields)


def commands_in(fields, followed="effort"):
    commands = read_joint_command(joint_state(**fields), MOTORS, followed, lambda _: EFFORT)
    return {quantity: list(values) for quantity, values in commands.items()}


def joint_state(name, **arrays):
    return JointState(name=name, **{key: list(map(float, row)) for key, row in arrays.items()})
