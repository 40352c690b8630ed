"""Robots that are not as described, and recordings of them with the flaws of real ones."""

from functools import cache

import numpy as np
from lxml import etree
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import mb_dynamics as mb
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.regressor import Regressor
from support import robot_named, sway
from support.snippets import pendulum, two_link_arm

#: Of an encoder of 14 bits.
STEP = 2 * np.pi / 2**14
UNIX_TIME = 1_700_000_000


def real_urdf(robot, seed=0, error=0.2, passive_friction=0.0, alike=False):
    """Each link is `error` heavier or lighter, and each actuator has friction and a rotor."""
    random, root = np.random.default_rng(seed), etree.fromstring(robot.urdf)
    factors = {}
    for inertial in root.iter("inertial"):
        key = inertial.find("mass").get("value") if alike else inertial
        factor = factors.setdefault(key, 1 + error * random.choice([-1, 1]))
        for tag in (*inertial.iter("mass"), *inertial.iter("inertia")):
            tag.attrib.update({name: repr(float(factor * float(v))) for name, v in tag.items()})
    for joint in root.findall("joint"):
        size = 1.0 if joint.get("name") in robot.actuators else passive_friction
        if size and joint.get("type") != "fixed":
            etree.strip_elements(joint, "dynamics")
            damping, friction = size * random.uniform(0.5, 1.5, 2) ** (not alike) * (0.4, 1.5)
            etree.SubElement(joint, "dynamics", damping=str(damping), friction=str(friction))
    for actuator in root.findall("mb_dynamics/actuator"):
        actuator.set("rotor_inertia", str(0.02 / float(actuator.get("gear_ratio", 1)) ** 2))
    return etree.tostring(root, encoding="unicode")


@cache
def real(name, **options):
    return mb.load(real_urdf(robot_named(name), **options))


@cache
def excitation(name, duration=10.0):
    return mb.excite(robot_named(name), duration=duration, every=0.001)


@cache
def swinging():
    return mb.excite(mb.load(pendulum()), duration=4, every=0.002)


@cache
def reaching():
    return mb.excite(mb.load(two_link_arm()), duration=4, every=0.002)


def exact_log(robot, motion, **loads):
    """Times, positions and efforts of a robot that follows `motion` exactly."""
    feedforward = mb.Feedforward(robot, coordinates=motion.coordinates)
    rows = motion.x, motion.v, motion.a
    positions, _, _, efforts = feedforward.actuators_along(*rows, **loads)
    return motion.times, positions, efforts


def controlled_log(robot, motion, model, kp=1300.0, kd=28.0):
    """The same under feedback and the feedforward of `model`. Each command is held for a step,
    and is recorded when it is sent."""
    rows = motion.x, motion.v, motion.a
    wanted = mb.Feedforward(model, coordinates=motion.coordinates).actuators_along(*rows)
    simulator, actuated = mb.Simulator(robot), robot.mechanism.actuated
    simulator.reset(dict(zip(motion.coordinates, motion.x[0], strict=True)))
    positions, efforts = np.empty((2, *wanted.efforts.shape))
    for row, (x, v, _, effort) in enumerate(zip(*wanted, strict=True)):
        positions[row] = simulator.positions[actuated]
        efforts[row] = (
            effort + kp * (x - positions[row]) + kd * (v - simulator.velocities[actuated])
        )
        simulator.step(efforts[row], 0.001)
    return motion.times, positions, efforts


def measured(log, seed=0, step=STEP, noise=0.02):
    """With encoder steps, and with noise that is a fraction of each actuator's RMS effort."""
    times, positions, efforts = log
    sizes = noise * np.sqrt(np.mean(efforts**2, axis=0))
    errors = sizes * np.random.default_rng(seed).normal(size=efforts.shape)
    return times, np.round(positions / step) * step, efforts + errors


def another_motion(robot, amplitude=0.15):
    return sway(robot.home_coordinates, amplitude, np.linspace(0.001, 3.0, 600), seed=1)


def worst_relative_error(found, expected):
    """The RMS error of the worst actuator, relative to its efforts."""
    return np.sqrt(np.mean((found - expected) ** 2, axis=0) / np.mean(expected**2, axis=0)).max()


def feedforward_error(urdf, truth):
    efforts = (mb.Feedforward(r).along(*another_motion(truth)) for r in (mb.load(urdf), truth))
    return worst_relative_error(*efforts)


def prediction_error(urdf, truth, amplitude=0.15):
    """The same through the regressor, which spares compiling each fitted robot."""
    motion, regressor = another_motion(truth, amplitude), Regressor(mb.load(urdf))
    matrix, _ = regressor(MotionSolver(truth, truth.coordinates).along(*motion))
    return worst_relative_error(matrix @ regressor.described, mb.Feedforward(truth).along(*motion))


def write_csv(path, names, log):
    header = ",".join(["t", *names, *(f"{name}_effort" for name in names)])
    np.savetxt(path, np.column_stack(log), "%.12g", ",", header=header, comments="")
    return path


@cache
def good_log(name):
    """Ten seconds of the excitation, on a robot that is not as described."""
    return measured(exact_log(real(name), excitation(name)))


@cache
def good_fit(name):
    return mb.identify(robot_named(name), good_log(name))


def fitted(found, name, quantity):
    return next(e for e in found.estimates if (e.name, e.quantity) == (name, quantity))


def write_bag(path, messages, storage=StoragePlugin.MCAP, topic="/joint_states", stamped=True):
    """Each message is its time, names, positions and efforts. `stamped` is for all, or for each."""
    store, kind = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/JointState"
    state, header, time = (
        store.types[name] for name in (kind, "std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    )
    with Writer(path, version=8, storage_plugin=storage) as bag:
        connection = bag.add_connection(topic, kind, typestore=store)
        for row, (seconds, names, positions, efforts) in enumerate(messages):
            stamp = UNIX_TIME * 10**9 + round(seconds * 1e9)
            head = header(
                time(*divmod(stamp * bool(np.take(stamped, row, mode="wrap")), 10**9)), ""
            )
            message = state(head, names, np.array(positions), np.zeros(0), np.array(efforts))
            bag.write(connection, stamp + 10**6, store.serialize_cdr(message, kind))
    return path


def wandering(robot, times, amplitude, frequency, seed=0):
    """A motion of the actuators about home that never repeats, with up to this `frequency`."""
    random, shape = np.random.default_rng(seed), (4, len(robot.actuators))
    rates = 2 * np.pi * frequency * random.uniform(0.25, 1.0, shape)
    sizes = amplitude / 3 * random.uniform(0.5, 1.0, shape)
    phases = times[:, None, None] * rates + random.uniform(0.0, 2 * np.pi, shape)
    x, v, a = (np.sum(sizes * rates**n * np.sin(phases + n * np.pi / 2), 1) for n in range(3))
    return x + robot.home[robot.mechanism.actuated], v, a


def efforts_along(robot, motion):
    """For a motion of the actuators, through the regressor, which spares compiling the robot."""
    regressor = Regressor(robot)
    return regressor(MotionSolver(robot, robot.actuators).along(*motion))[0] @ regressor.described


def wandering_log(truth, amplitude=0.9, frequency=1.0, seed=0):
    """Twelve seconds at 200 Hz."""
    times = np.arange(2400) / 200
    motion = wandering(truth, times, amplitude, frequency, seed)
    return measured((times, motion[0], efforts_along(truth, motion)), seed, 1e-5, 0.01)
