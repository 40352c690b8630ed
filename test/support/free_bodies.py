"""Reactions in maximal coordinates, with no code of mb_dynamics and no tree or loops.

Every body of a design is cut free, and every pair has six unknowns: its wrench on its second body,
about the root's origin. The bodies' motion is Pinocchio's.
"""

import numpy as np
import pinocchio as pin

from support.oracle import Oracle, joint_of


class FreeBodies(Oracle):
    def __init__(self, design, spinning=()):
        """The `spinning` bodies are rods that turn freely about their length, from rest."""
        super().__init__(design)
        self.design, self.spinning = design, spinning
        pin.framesForwardKinematics(self.model, self.data, self.positions)
        names = ["base", *design.bodies]
        self.frames = {name: self.model.getFrameId(name, pin.BODY) for name in names}
        self.homes = {name: self.data.oMf[frame].copy() for name, frame in self.frames.items()}

    def equations(self, x, v, a, efforts, wrench, payload):
        """A matrix and a vector: `matrix @ wrenches.ravel() == vector`."""
        self.efforts(x, v, a)
        model, data, pairs = self.model, self.data, self.design.pairs
        pin.computeJointJacobians(model, data, self.positions)
        pin.forwardKinematics(model, data, self.positions, *self.rates)
        pin.updateFramePlacements(model, data)
        rows, sides = [], []
        for name, body in self.design.bodies.items():
            signs = [(pair.second == name) - (pair.first == name) for pair in pairs]
            rows += list(np.kron(signs, np.eye(6)))
            needed = self._needed(name, body.mass, body.center, body.inertia)
            if name == self.design.task[0]:
                tool = self.design.task[1]
                needed += self._needed(name, payload.mass, tool + payload.center, payload.inertia)
                needed -= wrench + np.r_[0, 0, 0, np.cross(self.moved(name, tool), wrench[:3])]
            sides += list(needed)

        velocities, accelerations = self.rates
        driving = -self.rotors * accelerations - model.damping * velocities
        driving -= model.friction * np.sign(velocities.round(12))
        driving -= self.springs[0] * (self.positions - self.springs[1])
        driving[self.actuated] += efforts
        for index, pair in enumerate(pairs):
            steps = len(pair.steps()) * (pair.kind != "fixed")
            names = [pair.name] if steps == 1 else [f"{pair.name}_{i}" for i in range(steps)]
            joints = [model.getJointId(name) for name in names]
            for joint in joints:
                is_reversed = joint_of(model.frames[self.frames[pair.first]]) == joints[-1]
                column = model.joints[joint].idx_v
                twist = data.J.reshape(6, -1)[:, column] * (-1 if is_reversed else 1)
                rows.append(np.kron(np.eye(len(pairs))[index], twist))
                sides.append(driving[column])
        return np.array(rows), np.array(sides)

    def moved(self, name, point):
        """Where a body has taken one of its points."""
        return self._shift(name).act(np.asarray(point, dtype=float))

    def _shift(self, name):
        return self.data.oMf[self.frames[name]] * self.homes[name].inverse()

    def _tree_efforts(self, velocities, accelerations, wrench, payload):
        self.rates = velocities, accelerations
        return super()._tree_efforts(velocities, accelerations, wrench, payload)

    def _needed(self, name, mass, center, inertia):
        where = self.model, self.data, self.frames[name], pin.LOCAL_WORLD_ALIGNED
        spin, motion = (
            pin.getFrameVelocity(*where).angular,
            pin.getFrameClassicalAcceleration(*where),
        )
        center, rotation = self.moved(name, center), self._shift(name).rotation
        lever, spin_rate = center - self.data.oMf[self.frames[name]].translation, motion.angular
        swing = np.cross(spin_rate, lever) + np.cross(spin, np.cross(spin, lever))
        force = mass * (motion.linear + swing - self.design.gravity)
        inertia = rotation @ inertia @ rotation.T
        if name in self.spinning:
            axis = np.linalg.eigh(inertia)[1][:, 0]
            spin_rate = spin_rate - spin_rate @ axis * axis - spin @ axis * np.cross(spin, axis)
            spin = spin - spin @ axis * axis
        moment = inertia @ spin_rate + np.cross(spin, inertia @ spin)
        return np.r_[force, moment + np.cross(center, force)]
