"""rclpy's private and undocumented names may change with any ROS, so one file holds them all."""

import re
from pathlib import Path

TOP = Path(__file__).parents[2]
INTERNAL = re.compile(
    r"rclpy\.impl|_rclpy|rclpy_implementation|WaitSet|take_message|_parameter_overrides"
    r"|\.(handle|pointer|msg_type)\b"
    # A private attribute of anything but `self`, or a private name of rclpy's.
    r"|(?<!\bself)\._[a-z]|from rclpy\S* import .*\b_"
)


def test_they_stand_in_one_file():
    sources = [*(TOP / "mb_dynamics").rglob("*.py"), *(TOP / "benchmarks").glob("*.py")]
    users = [path for path in sources if re.search(r"rclpy|mb_dynamics\.ros", path.read_text())]
    assert len(users) > 30
    assert [path.name for path in users if INTERNAL.search(path.read_text())] == [
        "rclpy_internals.py"
    ]
