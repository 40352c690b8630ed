"""Controller and simulator in two network namespaces, joined only by a slow and lossy link."""

import ctypes
import fcntl
import os
import random
import select
import struct
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event, Thread
from typing import NamedTuple

import pytest

from support.sweeps import long_test

DELAY, LOSS = 0.002, 0.03
# From Linux's headers: a new network namespace, and a device of bare IP packets.
CLONE_NEWNET, TUNSETIFF, BARE_TUN = 0x40000000, 0x400454CA, 0x1001

WAIT_FOR_AN_EFFORT = """
import rclpy
from sensor_msgs.msg import JointState

rclpy.init()
node, efforts = rclpy.create_node("witness"), []
node.create_subscription(JointState, "joint_states", lambda state: efforts.extend(state.effort), 1)
while not any(efforts):
    rclpy.spin_once(node)
"""

ANSWER_THREE_STATES = """
import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

def answer(state):
    states.append(state)
    commands.publish(Float64MultiArray(data=[0.0] * 3))

rclpy.init()
node, states = rclpy.create_node("controller"), []
commands = node.create_publisher(Float64MultiArray, "effort_controller/commands", 10)
node.create_subscription(JointState, "joint_states", answer, 10)
while len(states) < 3:
    rclpy.spin_once(node)
assert [state.header.stamp.nanosec for state in states] == [0, 10**6, 2 * 10**6]
"""


class Host(NamedTuple):
    device: int
    #: Runs a command on this host.
    prefix: list


def new_host(cleanup, address):
    """Leaves the calling thread in the host's namespace."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    device, namespace = os.open("/dev/net/tun", os.O_RDWR), os.open("/proc/thread-self/ns/net", 0)
    cleanup.callback(os.close, device)
    cleanup.callback(os.close, namespace)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"cable", BARE_TUN))
    for command in (
        "link set lo up",
        f"address add {address}/24 dev cable",
        "link set cable up multicast on",
        "route add 224.0.0.0/4 dev cable",
    ):
        subprocess.run(["ip", *command.split()], check=True)
    enter = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{namespace}"]
    return Host(
        device, [*enter, "env", "-u", "ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"]
    )


class Cable(Thread):
    """Delays and drops packets itself, since many kernels come without netem."""

    def __init__(self, first, second):
        super().__init__()
        self.other_end = {first.device: second.device, second.device: first.device}
        self.carried = self.lost = 0
        self.cut = Event()
        #: Chooses more packets to lose, from their device and their bytes.
        self.drops = lambda device, packet: False

    def run(self):
        on_the_way, chance = deque(), random.Random(0)
        while not self.cut.is_set():
            timeout = max(on_the_way[0][0] - time.monotonic(), 0) if on_the_way else 0.05
            for device in select.select(list(self.other_end), [], [], timeout)[0]:
                packet = os.read(device, 65536)
                if chance.random() < LOSS or self.drops(device, packet):
                    self.lost += 1
                else:
                    on_the_way.append((time.monotonic() + DELAY, self.other_end[device], packet))
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                with suppress(OSError):
                    os.write(*on_the_way.popleft()[1:])
                    self.carried += 1


@pytest.fixture
def network():
    with ExitStack() as cleanup:
        try:
            with ThreadPoolExecutor(1) as thread:
                hosts = [thread.submit(new_host, cleanup, f"10.9.8.{n}").result() for n in (1, 2)]
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"two hosts need the right to make network namespaces, and `ip`: {error}")
        cable = Cable(*hosts)
        cable.start()
        cleanup.callback(cable.join)
        cleanup.callback(cable.cut.set)
        yield *hosts, cable


@long_test
def test_a_cycle_is_followed_across_a_bad_link(network, session):
    robot_side, controller_side, cable = network
    delta = {"robot": "delta", "use_sim_time": True}
    # Time is slowed down, so that a busy machine adds little to the link's delay. The soft gains
    # alone would let the robot sag by twice the tracking error that aborts the cycle.
    tuning = {"trigger": "joint_states", "rate": 200, "kp": 40, "kd": 4, "max_tracking_error": 0.05}
    path = {"cycles": 1, "cycle_time": 1.0, "approach_time": 0.5}
    session.start(
        "simulator", {**delta, "step": 0.005, "real_time_factor": 0.2}, prefix=robot_side.prefix
    )
    session.start(
        "feedforward", {**delta, **tuning, "state_timeout": 60}, prefix=controller_side.prefix
    )
    # Lost discovery packets may connect the commands last, and the robot is braked until then.
    witness = session.run("witness", [*robot_side.prefix, sys.executable, "-c", WAIT_FOR_AN_EFFORT])
    session.wait_for(lambda: witness.process.poll() == 0, "a command to reach the robot")
    sender = session.start("pick_place", {**delta, **path}, prefix=controller_side.prefix)
    session.wait_for(lambda: sender.process.poll() == 0, "the cycle to finish")
    assert cable.carried > 600
    assert cable.lost > 10


def test_lockstep_waits_until_the_controller_has_found_the_simulator(network, session):
    robot_side, controller_side, cable = network
    announced = []

    def is_early_announcement(device, packet):
        if device != robot_side.device or b"effort_controller/commands" not in packet:
            return False
        announced.append(time.monotonic())
        return announced[-1] < announced[0] + 1.5

    cable.drops = is_early_announcement
    command = [*controller_side.prefix, sys.executable, "-c", ANSWER_THREE_STATES]
    controller = session.run("controller", command)
    lockstep = {"robot": "delta", "lockstep": True, "lockstep_timeout": 30}
    session.start("simulator", lockstep, prefix=robot_side.prefix)
    session.wait_for(lambda: controller.process.poll() == 0, "three states")
    assert len(announced) > 1
