"""The feedforward node at 1 kHz over DDS, against nodes that only echo.

A compiled sender publishes joint states and times each answer. Under load, a trajectory of 10,000
points arrives twice a second; beside a baseline, a second feedforward node takes and checks them.
CPU time is the whole process's, but under load it leaves out the thread that does the checking.
"""

import os
import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rich.console import Console
from rich.table import Table
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import mb_dynamics as mb
from mb_dynamics.core.jit import jit
from mb_dynamics.core.records import record
from mb_dynamics.ros.startup.session import private_session
from mb_dynamics.ros.transport import messages, rcl
from mb_dynamics.ros.transport.cdr import Cursor, Stream, names_of
from mb_dynamics.ros.transport.conversions import values_of
from mb_dynamics.ros.transport.endpoints import STATUS_QOS, cycle_input, cycle_output
from mb_dynamics.ros.transport.rclpy_internals import Inbox, address_of
from mb_dynamics.trajectory.pick_place import pick_and_place
from mb_dynamics.trajectory.spline import SECOND

PERIOD = SECOND // 1000
# The robot here stands still, so a larger motion, in metres, would cause a fault.
_TINY = 0.0005
SUBJECTS = ("feedforward node", "compiled echo", "rclpy echo")


class Figures(NamedTuple):
    answered: float
    #: In microseconds.
    cpu: float
    median: float
    p99: float


@jit
def send_states(library, handles, message, first, period, sent, answered):
    """State `k` is stamped `first + k` periods. With a `period` of 0, each waits for the last."""
    wait_set, subscription, publisher = handles
    stream, names, rows, cursor = message
    due = rcl.read_clock(library, rcl.STEADY_CLOCK)
    for index in range(len(sent)):
        messages.write_joint_state(stream, (first + index) * PERIOD, names, rows)
        sent[index] = now = rcl.read_clock(library, rcl.STEADY_CLOCK)
        rcl.publish(library, publisher, stream)
        is_paced = period > 0 and index + 1 < len(sent)
        due = max(due + period, now + period // 2) if is_paced else now + SECOND // 10
        while now < due and (is_paced or not answered[index]):
            rcl.wait(library, wait_set, subscription, due - now)
            while rcl.take(library, subscription) == rcl.OK:
                answer = messages.read_stamp(Stream(rcl.taken(library), cursor)) // PERIOD - first
                if 0 <= answer < len(sent):
                    answered[answer] = rcl.read_clock(library, rcl.STEADY_CLOCK)
            now = rcl.read_clock(library, rcl.STEADY_CLOCK)


class Bench:
    """One subject, running and answering."""

    def __init__(self, session, cleanup, robot, subject, loaded):
        node, self.session, self.accepted = session.node, session, 0
        publisher = node.create_publisher(JointState, "joint_states", cycle_output(False))
        inbox = Inbox(node, JointState, "feedforward/effort", cycle_input(False))
        self._ends, self._library, self._sent = (publisher, inbox), rcl.open_library(), 1
        self._handles = (*inbox.addresses, address_of(publisher))
        rows = np.zeros((3, len(robot.actuators)))
        rows[0] = robot.home[robot.mechanism.actuated]
        self._message = (
            messages.writer(robot.actuators),
            names_of(robot.actuators),
            rows,
            record(Cursor),
        )

        options = {"robot": robot.name, "kp": 100, "kd": 1, "stiction": 50, "state_timeout": 60}
        is_node = subject == SUBJECTS[0]
        self._checks_itself = is_node and loaded
        if is_node:
            self.process = session.start("feedforward", {**options, "trigger": "joint_states"})
            # Else, told to exit, it would wait a minute for more states to brake by.
            cleanup.callback(session.set_parameters, "feedforward", state_timeout=0.1)
        else:
            script = str(Path(__file__).with_name("node_echo.py"))
            self.process = session.run("echo", [sys.executable, script, subject.split()[0]])
        if loaded and not is_node:
            session.start("feedforward", {**options, "rate": 10}, ["-r", "__ns:=/beside"])
        name = "feedforward" if is_node else "beside/feedforward"
        # A context of its own keeps the trajectories out of the states' buffers.
        sender = other_node(cleanup)
        self._trajectories = sender.create_publisher(JointTrajectory, f"{name}/trajectory", 1)
        self._moves = sender.create_publisher(JointTrajectory, f"{name}/move", 1)
        home = JointTrajectoryPoint(positions=robot.home_coordinates.tolist())
        self._move = JointTrajectory(points=[home])
        self._move.header.frame_id = f"?lift={_TINY}"
        self._trajectory = long_trajectory(robot)
        node.create_subscription(DiagnosticStatus, f"{name}/status", self._on_status, STATUS_QOS)
        session.wait_for(lambda: np.isfinite(self.send(10, PERIOD)).all(), "answers")
        if loaded or is_node:
            session.wait_for(self._trajectories.get_subscription_count, "the node")
            session.wait_for(lambda: self.accepted or self._send_trajectory_and_states(), "a start")

    def send(self, count, period):
        """The microseconds to each answer; NaN for none."""
        sent, answered = np.zeros((2, count), dtype=np.int64)
        send_states(self._library, self._handles, self._message, self._sent, period, sent, answered)
        self._sent += count
        return np.where(answered > 0, (answered - sent) / 1e3, np.nan)

    def keep_loading(self, cleanup):
        def load():
            sends = [(self._trajectories, self._trajectory), *[(self._moves, self._move)] * 9]
            for publisher, message in cycle(sends):
                if done.wait(0.05):
                    return
                publisher.publish(message)

        done, thread = Event(), Thread(target=load)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(done.set)

    def cpu_seconds(self):
        pid = self.process.process.pid
        checking = cpu_seconds(f"/proc/{pid}/task/{pid}/stat") if self._checks_itself else 0
        return cpu_seconds(f"/proc/{pid}/stat") - checking

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def _send_trajectory_and_states(self):
        self._trajectories.publish(self._trajectory)
        self.send(300, PERIOD)

    def _on_status(self, status):
        self.accepted += "accepted" in values_of(status)


def other_node(cleanup):
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    cleanup.callback(context.try_shutdown)
    node = rclpy.create_node("load", context=context)
    cleanup.callback(node.destroy_node)
    return node


def cpu_seconds(stat):
    user, system = Path(stat).read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def long_trajectory(robot):
    path = pick_and_place(robot.coordinates, robot.home_coordinates, 10.0, _TINY, _TINY)
    times = path.times[0] + np.arange(1, 10_001) * PERIOD
    stream, rows = (
        messages.writer(robot.coordinates, len(times)),
        np.pad(path.at(times), [(0, 0), (0, 1), (0, 0)]),
    )
    jit(messages.write_trajectory)(stream, 0, names_of(robot.coordinates), times, rows)
    return messages.written(stream)


def measure(robot, subject, loaded, cycles):
    with private_session() as session, ExitStack() as cleanup:
        bench = Bench(session, cleanup, robot, subject, loaded)
        if loaded:
            bench.keep_loading(cleanup)
        bench.send(500, PERIOD)
        before = bench.cpu_seconds()
        delays = bench.send(cycles, PERIOD)
        cpu = 1e6 * (bench.cpu_seconds() - before) / cycles
        session.wait_for(lambda: bench.accepted > 10 or not loaded, "the load to be accepted", 5)
        return Figures(np.isfinite(delays).mean(), cpu, *np.nanpercentile(delays, [50, 99]))


def memory_growth(robot, cycles):
    with private_session() as session, ExitStack() as cleanup:
        bench = Bench(session, cleanup, robot, SUBJECTS[0], loaded=False)
        bench.send(10_000, 0)
        before = bench.resident_bytes()
        bench.send(cycles, 0)
        return bench.resident_bytes() - before


def main(argv=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10_000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3, help="whose medians are shown")
    parser.add_argument("--memory-cycles", type=int, default=1_000_000)
    arguments, robot = parser.parse_args(argv), mb.load("delta")

    for loaded in (False, True):
        rounds = [
            [measure(robot, subject, loaded, arguments.cycles) for subject in SUBJECTS]
            for _ in range(arguments.rounds)
        ]
        node, compiled, stock = results = [Figures(*row) for row in np.median(rounds, axis=0)]
        title = "While moves and long trajectories arrive" if loaded else "At 1 kHz"
        table = Table(title, "answered", "CPU per cycle", "median", "99 %", box=None)
        for subject, (answered, *times) in zip(SUBJECTS, results, strict=True):
            table.add_row(subject, f"{answered:.2%}", *(f"{time:.0f} µs" for time in times))
        Console().print(table)
        print(
            f" CPU {node.cpu / stock.cpu:.2f} of the rclpy echo's; median "
            f"{node.median / compiled.median:.2f} and 99 % {node.p99 / compiled.p99:.2f} "
            "of the compiled echo's\n"
        )
    growth = memory_growth(robot, arguments.memory_cycles)
    print(f" Resident memory over {arguments.memory_cycles:,} cycles: {growth / 1024:+.0f} KiB")


if __name__ == "__main__":
    main()
