"""Maximal coordinates: each link is a free body, and every joint is a set of constraint forces."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Joint, JointKind, LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.simulation.formulations import geometry
from mb_dynamics.simulation.formulations.geometry import COMPLEX_STEP, Array, LinkPoses


def accelerations(
    mechanism: Mechanism, mobility: int, positions: Floats, velocities: Floats, efforts: Floats
) -> Floats:
    # One complex step along the motion gives every rate.
    poses = geometry.link_poses(mechanism, positions + 1j * COMPLEX_STEP * velocities)
    links = [link for link in mechanism.links if link != mechanism.root]
    twists, mass, force = _free_bodies(mechanism, poses, links)

    def rows_of(pair: Loop, wrenches: Array) -> Array:
        """Return the map from link twists to the power of wrenches between a joint's two ends."""
        point = geometry.frame_pose(poses, pair.successor).position
        rows = np.zeros((len(wrenches), len(links), 6), dtype=complex)
        for end, sign in ((pair.predecessor.link, -1), (pair.successor.link, 1)):
            if end != mechanism.root:
                lever = point - poses[end].point(mechanism.links[end].center)
                rows[:, links.index(end)] += sign * wrenches
                rows[:, links.index(end), 3:] += sign * geometry.cross(lever, wrenches[:, :3])
        return rows.reshape(len(wrenches), -1)

    drives = [rows_of(_as_loop(j), _unit_wrench(j, poses)) for j in mechanism.moving_joints]
    rates, pairs = np.vstack(drives), [*map(_as_loop, mechanism.joints), *mechanism.loops]
    joint_rows = [rows_of(pair, geometry.constraint_wrenches(pair, poses)) for pair in pairs]
    rows = np.vstack([*joint_rows, geometry.coupling_weights(mechanism) @ rates])
    joint_bias, bias = (matrix.imag / COMPLEX_STEP @ twists for matrix in (rates, rows))
    rates, rotors = rates.real, geometry.rotor_inertias(mechanism)
    mass += rates.T * rotors @ rates
    force += rates.T @ (efforts - rotors * joint_bias)
    twist_rates = geometry.solve_kkt(mass, force, rows.real, -bias, mobility)
    return np.asarray(rates @ twist_rates + joint_bias)


def _free_bodies(
    mechanism: Mechanism, poses: LinkPoses, links: list[str]
) -> tuple[Floats, Floats, Floats]:
    """Return the twists at the centres of mass, the mass matrix, and gravity minus ω × I ω."""
    twists, forces = np.zeros((2, len(links), 6))
    mass = np.zeros((len(links), 6, len(links), 6))
    for index, link in enumerate(links):
        body, rotation = mechanism.links[link], poses[link].rotation
        omega = (rotation.imag @ rotation.real.T)[[2, 0, 1], [1, 2, 0]] / COMPLEX_STEP
        inertia = rotation.real @ body.rotational @ rotation.real.T
        twists[index] = *poses[link].point(body.center).imag / COMPLEX_STEP, *omega
        forces[index] = *body.mass * mechanism.gravity, *-geometry.cross(omega, inertia @ omega)
        mass[index, :3, index, :3], mass[index, 3:, index, 3:] = body.mass * np.eye(3), inertia
    return twists.ravel(), mass.reshape(twists.size, -1), forces.ravel()


def _as_loop(joint: Joint) -> Loop:
    ends = LinkFrame(joint.parent, joint.origin), LinkFrame(joint.child)
    return Loop(joint.name, LoopKind(joint.kind.value), *ends, joint.axis)


def _unit_wrench(joint: Joint, poses: LinkPoses) -> Array:
    """Return the wrench of a unit joint effort, whose power equals the joint's rate."""
    axis = poses[joint.child].rotation @ joint.axis
    parts = (axis, 0 * axis) if joint.kind is JointKind.SLIDER else (0 * axis, axis)
    return np.concatenate(parts)[None]
