"""The four-axis Delta picks up an off-centre part, turns it and puts it down, over ROS."""

from pathlib import Path

import numpy as np
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import InertiaStamped
from rclpy.duration import Duration
from ros.rig import MILLISECOND, header, trajectory
from sensor_msgs.msg import JointState
from std_srvs.srv import Empty
from trajectory_msgs.msg import JointTrajectory

import mb_dynamics as mb
from mb_dynamics.ros.endpoints import STATUS_QOS, cycle_output
from mb_dynamics.ros.payloads import stamp_of
from mb_dynamics.ros.session import PATIENCE, private_session
from mb_dynamics.ros.trial import values_of

CONFIG = Path(__file__).parents[2] / "config" / "delta4.yaml"
PICK, PLACE = [-0.15, 0, -0.78, 0], [0.15, 0.05, -0.78, np.pi]
STOPS = {0.3: PICK, 0.35: PICK, 0.65: PLACE, 0.7: PLACE, 1.0: [0, 0, -0.75, 0]}
GRIP, RELEASE, END = (time * MILLISECOND for time in (325, 675, 1000))


def part(stamp, mass):
    message = InertiaStamped(header=header(stamp))
    inertia = message.inertia
    inertia.m, inertia.com.x, inertia.com.z = mass, 0.04, -0.06
    inertia.ixx = inertia.iyy = inertia.izz = 1e-3 * mass
    return message


def tracking_errors(robot, carriers):
    """Each actuator's peak error, if these nodes are told of the part."""
    tuning = yaml.safe_load(CONFIG.read_text())["/**/feedforward"]["ros__parameters"]
    states, references, statuses = {}, {}, []
    with private_session() as session:
        node, qos = session.node, cycle_output(lockstep=True)
        for topic, kept in (("joint_states", states), ("feedforward/effort", references)):
            node.create_subscription(
                JointState, topic, lambda m, k=kept: k.update({stamp_of(m): m.position}), qos
            )
        node.create_subscription(
            DiagnosticStatus,
            "feedforward/status",
            lambda m: statuses.append(values_of(m)),
            STATUS_QOS,
        )
        payloads = [
            node.create_publisher(InertiaStamped, f"{name}/payload", 10) for name in carriers
        ]
        paths = node.create_publisher(JointTrajectory, "feedforward/trajectory", 10)
        in_step = {"robot": "delta4", "lockstep": True, "use_sim_time": True}
        session.start("simulator", {**in_step, "paused": True, "lockstep_timeout": PATIENCE})
        session.start("feedforward", {**tuning, **in_step})
        session.wait_for(lambda: statuses and statuses[-1]["state"] == "holding", "the nodes")
        session.wait_for(
            lambda: all(p.get_subscription_count() for p in (*payloads, paths)), "discovery"
        )

        for publisher in payloads:
            publisher.publish(part(GRIP, 0.8))
            publisher.publish(part(RELEASE, 0.0))
            assert publisher.wait_for_all_acked(Duration(seconds=PATIENCE))
        rests = [(time, pose, [0] * 4, [0] * 4) for time, pose in STOPS.items()]
        paths.publish(trajectory(robot.coordinates, *rests))
        answers = 1 + 2 * ("feedforward" in carriers)
        session.wait_for(
            lambda: sum("accepted" in key for s in statuses for key in s) == answers, "acceptance"
        )
        session.call(Empty, "unpause_physics")
        session.wait_for(lambda: END in states and END in references, "the end")

    turned = robot.coordinates_at(states[RELEASE])
    np.testing.assert_allclose(turned, PLACE, atol=0.02)
    times = [time for time in states.keys() & references.keys() if time <= END]
    errors = [np.array(states[t])[robot.mechanism.actuated] - references[t] for t in times]
    return np.abs(errors).max(axis=0)


def test_knowing_the_part_keeps_all_four_axes_on_track():
    robot = mb.load("delta4")
    informed = tracking_errors(robot, ["simulator", "feedforward"])
    assert informed.max() < 2e-4
    assert (tracking_errors(robot, ["simulator"]) > 20 * informed).all()
