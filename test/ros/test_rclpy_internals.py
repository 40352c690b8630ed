"""rclpy's private and undocumented names may change with any ROS, so one file holds them all."""

import re
from pathlib import Path

TOP = Path(__file__).parents[2]
UNDOCUMENTED = r"rclpy\.impl|\b_rclpy|WaitSet|take_message|\.(handle|pointer|msg_type)\b"
# A private attribute of anything but `self`, which may be fetched by name, or a private import.
PRIVATE = r"""(?<!\bself)\._[a-z]|attr\(.*, "_[a-z]|_parameter_overrides|import .*\b_[a-z]"""


def uses_internals(text):
    has_nodes = re.search(r"^(from|import) rclpy|\bnode\b[.,]", text, re.MULTILINE)
    return re.search(UNDOCUMENTED, text) or (has_nodes and re.search(PRIVATE, text))


def test_they_stand_in_one_file():
    folders = (TOP / "mb_dynamics" / "ros", TOP / "mb_dynamics" / "testing", TOP / "benchmarks")
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    users = [path.name for path in sources if uses_internals(path.read_text())]
    assert users == ["rclpy_internals.py"]
