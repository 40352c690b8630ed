"""The baselines of the node benchmark: a node that only sends each joint state back."""

import sys

import rclpy
from rclpy.node import Node
from sensor_msgs.msg import JointState

from mb_dynamics.core.jit import jit
from mb_dynamics.core.records import record
from mb_dynamics.ros.transport import rcl
from mb_dynamics.ros.transport.cdr import Cursor, Stream
from mb_dynamics.ros.transport.endpoints import cycle_input, cycle_output
from mb_dynamics.ros.transport.rclpy_internals import Inbox, address_of


@jit
def echo(library, wait_set, subscription, publisher, cursor):
    while rcl.wait(library, wait_set, subscription, -1) == rcl.OK:
        while rcl.take(library, subscription) == rcl.OK:
            data = rcl.taken(library)
            cursor.offset = len(data)
            rcl.publish(library, publisher, Stream(data, cursor))


def main(kind):
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = Node("echo")
    publisher = node.create_publisher(JointState, "feedforward/effort", cycle_output(False))
    if kind == "rclpy":
        node.create_subscription(
            JointState, "joint_states", lambda state: publisher.publish(state), cycle_input(False)
        )
        rclpy.spin(node)
    else:
        inbox = Inbox(node, JointState, "joint_states", cycle_input(False))
        echo(rcl.open_library(), *inbox.addresses, address_of(publisher), record(Cursor))


if __name__ == "__main__":
    main(sys.argv[1])
