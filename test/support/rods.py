"""Mechanisms with rods between two balls, and their efforts when the simulator lets those spin."""

import numpy as np
from scipy.spatial.transform import Rotation

import mb_dynamics as mb
from support import sway
from support.designs import Body, Design, X, Y, Z, unit


def rssr():
    """A crank and a rocker with skew axes, joined by a rod on two balls."""
    design, start, end = Design(), 0.1 * X, np.array([0.15, 0.1, 0.3])
    pivot = end - 0.2 * Y
    design.drive("revolute", "base", design.rod("crank", 0 * X, start, 0.5), 0 * X, Y)
    design.rod("rod", start, end, 0.1, 0.006)
    design.join("spherical", "crank", "rod", start, end - start, name="ball")
    design.join("revolute", "base", design.rod("rocker", pivot, end, 2.0), pivot, X)
    design.join("spherical", "rod", "rocker", end, end - start)
    return design


def stewart():
    """Six telescopes, each between two balls."""
    design = Design(task=("platform", 0.6 * Z, "x y z roll pitch yaw"))
    design.bodies["platform"] = Body(10.0, 0.6 * Z, np.diag([0.3, 0.3, 0.6]))
    for leg in range(6):
        out, across, _ = Rotation.from_rotvec(np.pi / 3 * leg * Z).as_matrix().T
        twist = 0.12 * (-1) ** leg * across
        foot, top = 0.5 * out + 1.5 * twist, 0.3 * out - twist + 0.6 * Z
        lower = design.rod(f"rod{leg}a", foot, (foot + top) / 2, 1.0, 0.025)
        upper = design.rod(f"rod{leg}b", (foot + top) / 2, top, 0.4, 0.012)
        design.join("spherical", "base", lower, foot, top - foot)
        design.drive("prismatic", lower, upper, foot, top - foot)
        design.join("spherical", upper, "platform", top, top - foot)
    return design


def bent(design, offset, tilt=0.0, heavier=1.0, upright=False):
    """Move each rod's centre of mass off its axis, tilt its inertia, and scale its mass.

    `upright` puts the centres almost above the axes, from where the rods swing most.
    """
    random = np.random.default_rng(0)
    for name, body in design.bodies.items():
        if name.startswith("rod"):
            axis = np.linalg.eigh(body.inertia)[1][:, 0]
            angle = 0.2 if upright else random.uniform(0, 2 * np.pi)
            side = Rotation.from_rotvec(angle * axis).apply(unit(Z - axis[2] * axis))
            turn = Rotation.from_rotvec(tilt * side).as_matrix()
            inertia = heavier * turn @ body.inertia @ turn.T
            design.bodies[name] = Body(heavier * body.mass, body.center + offset * side, inertia)
    return design


def simulated_error(robot, amplitude, speed, seconds, dt=1e-3, seed=0):
    """Return the feedforward's error over the peak effort, along a motion of the simulator.

    Computed-torque control makes the actuators follow `sway`, `speed` times as fast.
    """
    feedforward, simulator = mb.Feedforward(robot, coordinates=robot.actuators), mb.Simulator(robot)
    driven = robot.mechanism.actuated
    x, v, a = sway(robot.home[driven], amplitude, speed * np.arange(0, seconds, dt), seed)
    states, applied = [(robot.home[driven], 0 * v[0])], []
    signs = [np.full(len(robot.joints), np.nan)]
    for wanted in zip(x, speed * v, speed**2 * a, strict=True):
        position, velocity = states[-1]
        correction = 900 * (wanted[0] - position) + 60 * (wanted[1] - velocity)
        applied.append(feedforward(position, velocity, wanted[2] + correction))
        simulator.step(applied[-1], dt)
        signs.append(np.sign(simulator.velocities.round(9)) * (robot.system.tree.friction > 0))
        states.append((simulator.positions[driven], simulator.velocities[driven]))
    x, v = np.swapaxes(states, 0, 1)
    middle = (x[1:] + x[:-1]) / 2, (v[1:] + v[:-1]) / 2, np.diff(v, axis=0) / dt
    # Dry friction jumps within a step in which a joint reverses.
    is_smooth = (np.diff(signs, axis=0) == 0).all(axis=1) & (x[1:] != x[:-1]).all(axis=1)
    return np.abs(feedforward.along(*middle) - applied)[is_smooth].max() / np.abs(applied).max()
