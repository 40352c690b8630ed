"""The sender that opens docs/nodes.md, as a process beside the real nodes."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from support.sweeps import long_test

PAGE = Path(__file__).parents[2] / "docs" / "nodes.md"
(SENDER,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
GOAL = [0.1, 0.0, -0.7]
# Seconds of wall time, on a machine that is busy.
TIMEOUT = 60


@contextmanager
def running_sender():
    """It inherits the simulation's ROS domain from this process's environment."""
    command = [sys.executable, "-c", SENDER]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sender:
        try:
            yield sender
        finally:
            sender.kill()


def wait_until_accepted(simulation, sender):
    deadline = time.monotonic() + TIMEOUT
    while simulation.diagnostics()["state"] != "moving":
        assert sender.poll() is None, sender.stderr.read()
        assert time.monotonic() < deadline


def assert_fails(sender, reason):
    _, printed = sender.communicate(timeout=TIMEOUT)
    assert sender.returncode == 1
    assert re.search(f"^failed: .*{reason}", printed, re.MULTILINE), printed


@long_test
def test_the_sender_succeeds_only_if_the_robot_arrives(mb_simulation):
    simulation = mb_simulation("delta", {"kp": 1300, "kd": 28})

    # An unknown load causes a fault during the motion, which aborts the trajectory.
    with running_sender() as sender:
        wait_until_accepted(simulation, sender)
        simulation.run(0.1)
        simulation.push([0, 0, -1000, 0, 0, 0])
        with pytest.raises(RuntimeError, match="tracking error"):
            simulation.run(0.2)
        assert_fails(sender, "tracking error")
    simulation.push(np.zeros(6))

    # A node at fault refuses the next one.
    with running_sender() as sender:
        assert_fails(sender, "fault")
    assert np.linalg.norm(simulation.run(0.2).coordinates[-1] - GOAL) > 0.05

    # The failures that the status topic repeats to a new subscriber are not this sender's.
    simulation.reset_fault()
    simulation.run(0.1)
    with running_sender() as sender:
        wait_until_accepted(simulation, sender)
        simulation.run(0.9)
        assert sender.poll() is None
        recording = simulation.run(0.2)
        assert sender.wait(TIMEOUT) == 0
    np.testing.assert_allclose(recording.coordinates[-1], GOAL, atol=1e-4)
