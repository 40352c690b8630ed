"""The efforts at one pose with the idle motions free, and the error of the effective tree's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.friction import friction_effort, sliding_directions
from mb_dynamics.model.spatial import rotation_about, unit
from mb_dynamics.solver.freedoms import LEAST_RADIUS
from mb_dynamics.solver.idle import MIN_PARTICIPATION, effective_tree, idle_spins, with_tree
from mb_dynamics.solver.independent import idle_joints
from mb_dynamics.solver.inverse import constraint_biases, tree_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, least_squares

_ANGLES = 6


class ActuatorRates(NamedTuple):
    """The actuators' velocities and accelerations, in units of `System.joint_scale`."""

    velocities: Floats
    accelerations: Floats


class _Turned(NamedTuple):
    #: Its tree has the true inertias, turned about their idle axes, and no friction.
    configuration: Configuration
    #: (joints, spins) the tree's efforts for a unit acceleration of each spin.
    inertia: Floats


class FreeSpins:
    """The robot at one pose, with its spins at angles all round.

    Only the idle motions of the joints `free` are left free. Efforts are scaled to energies, so
    that those of hinges and sliders can be compared.
    """

    def __init__(
        self, robot: Robot, positions: Floats, free: Sequence[int], random: np.random.Generator
    ) -> None:
        self._system = system = robot.system
        self._random, self._freedoms = random, robot.freedoms
        self._model = model = with_tree(system.at(positions), effective_tree(robot.freedoms))
        actuated, idle = robot.mechanism.actuated, idle_joints(robot)
        given, scale = [*actuated, *idle], system.joint_scale[:, None]
        # The joints' rates for a unit rate of each actuator, and of each idle joint.
        rates = model.tangents @ least_squares(model.tangents[given], np.eye(len(given)))
        closing = -least_squares(model.jacobian, np.eye(len(system.row_scale)))
        self._closing = scale * (closing - rates @ closing[given])
        self._driven, spins = np.split(scale * rates, [len(actuated)], axis=1)
        self._free, self._spins = list(free), spins[:, [idle.index(joint) for joint in free]]
        self._turned = list(self._turn())

    def expected(self, rates: ActuatorRates) -> Floats:
        """Return the efforts of the effective tree, with the idle joints locked."""
        velocities = self._driven @ rates.velocities
        efforts = tree_efforts(self._model, velocities, self._accelerations(rates, velocities))
        return np.asarray(efforts @ self._driven)

    def imbalance(self, rates: ActuatorRates) -> Floats:
        """Return the amplitude of each spin's acceleration over its angle: a pendulum's g / l."""
        velocities = self._driven @ rates.velocities
        accelerations = self._accelerations(rates, velocities)
        drives = [
            np.linalg.pinv(self._spins.T @ inertia)
            @ (tree_efforts(at, velocities, accelerations) @ self._spins)
            for at, inertia in self._turned
        ]
        return np.asarray(np.ptp(drives, axis=0) / 2)

    def efforts(self, rates: ActuatorRates, swing: Floats, drag: Floats) -> Iterator[Floats]:
        """Yield the true efforts at each angle.

        The spins have the rates ±`swing` beyond those that leave them without momentum. `drag` is
        an inertia at each joint that makes them follow the mechanism, as friction does.
        """
        spins, system, locked = self._spins, self._system, self._driven @ rates.velocities
        sliding = sliding_directions(locked, system.joint_scale, 0.0)
        for configuration, inertia in self._turned:
            dragged = inertia + drag[:, None] * spins
            mobility = np.linalg.pinv(spins.T @ dragged)
            swinging = swing * self._random.choice([-1, 1], len(swing))
            velocities = locked + spins @ (swinging - mobility @ (locked @ dragged))
            accelerations = self._accelerations(rates, velocities)
            efforts = tree_efforts(configuration, velocities, accelerations)
            efforts -= inertia @ mobility @ ((efforts + drag * accelerations) @ spins)
            losses = friction_effort(system.tree.friction_law, velocities, sliding)
            yield (efforts + losses) @ self._driven

    def undecided_friction(self) -> Floats:
        """Return the efforts by which dry friction can differ, if it makes a locked joint slip.

        The other joints of that spin may then slide either way.
        """
        friction, shares = self._system.tree.friction, np.abs(self._spins)
        slips = friction @ shares >= 2 * friction[self._free]
        is_undecided = (shares[:, slips] > MIN_PARTICIPATION).any(axis=1)
        return np.asarray(2 * friction * is_undecided @ np.abs(self._driven))

    def _accelerations(self, rates: ActuatorRates, velocities: Floats) -> Floats:
        closing = self._closing @ constraint_biases(self._model, velocities)
        return np.asarray(self._driven @ rates.accelerations + closing)

    def _turn(self) -> Iterator[_Turned]:
        """Turn the inertias and not the joints, since a ball's hinges may reach gimbal lock."""
        system, model, count = self._system, self._model, self._spins.shape[1]
        tree, spins = system.tree, idle_spins(self._freedoms)
        origins, to_body = model.bodies.position[:-1], model.bodies.rotation[:-1].swapaxes(1, 2)
        jacobians = model.body_jacobians(list(range(system.joint_count)), origins)
        linear, angular = (to_body @ jacobian / system.joint_scale for jacobian in jacobians)
        turns = {
            body: turn
            for body, (axes, _) in enumerate(spins[:-1])
            if np.abs(turn := axes @ axes.T @ angular[body] @ self._spins).max() > MIN_PARTICIPATION
        }
        least = tree.mass[:, None, None] * (LEAST_RADIUS * system.size) ** 2 * np.eye(3)
        steps = self._random.permuted(np.tile(np.arange(_ANGLES), (count, 1)), axis=1).T
        for angles in 2 * np.pi / _ANGLES * (steps + self._random.uniform(size=count)):
            centers, inertias = model.system.tree.center.copy(), model.system.tree.inertia.copy()
            for body, turn in turns.items():
                point, vector = spins[body].point, turn @ angles
                rotation = rotation_about(unit(vector), float(np.linalg.norm(vector)))
                centers[body] = point + rotation @ (tree.center[body] - point)
                inertias[body] = rotation @ (tree.inertia[body] + least[body]) @ rotation.T
            travel = linear + np.cross(angular, centers[:-1, :, None], axis=1)
            momenta = tree.mass[:-1, None, None] * travel, inertias[:-1] @ angular
            inertia = tree.rotor_inertia[:, None] * self._spins
            for jacobian, momentum in zip((travel, angular), momenta, strict=True):
                inertia += np.vstack(list(jacobian)).T @ np.vstack(list(momentum @ self._spins))
            own = tree._replace(
                center=centers, inertia=inertias, friction_law=0 * tree.friction_law
            )
            yield _Turned(with_tree(model, own), inertia)
