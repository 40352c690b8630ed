"""The expected value of each port, from the general solver on the mechanism as described.

It uses none of the compiler's recutting, simplifying or tracing. A new output needs one entry
here.
"""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.friction import friction_effort, sliding_directions, spring_effort
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.idle import effective_inertias, with_tree
from mb_dynamics.solver.independent import idle_joints, includes_spins, with_joints_locked
from mb_dynamics.solver.inverse import actuator_efforts, tree_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration
from mb_dynamics.solver.tree import with_inertias


class Expected(NamedTuple):
    value: Floats
    #: The size that an error is compared with.
    scale: Floats | float
    #: For a port that is partly arbitrary, the matrix that takes it to the part that is not.
    projector: Floats | None = None


def mass_from_factors(factors: Floats) -> Floats:
    """Multiply out the `factors` of `trace_equations_of_motion`."""
    inverse, lower = factors.diagonal(), np.tril(factors, -1) + np.eye(len(factors))
    pivots = np.divide(1.0, inverse, np.zeros(len(factors)), where=inverse != 0)
    return np.asarray(lower.T * pivots @ lower)


class ReferenceModel:
    """The robot under a load. Idle joints that are no coordinates are locked, as in a kernel."""

    def __init__(
        self,
        robot: Robot,
        coordinates: Coordinates,
        payload: Payload,
        inputs: Mapping[str, Floats],
        friction_velocity: float,
    ) -> None:
        self._robot, self._coordinates, self._inputs = robot, coordinates, inputs
        self._friction_velocity = friction_velocity
        idle = [] if includes_spins(robot, coordinates) else idle_joints(robot)
        locked = with_joints_locked(robot.system, idle, robot.home)
        self.system = system = copy(locked)
        tree, task = system.tree, robot.mechanism.task
        self._task = LinkFrame(task.link if task else robot.mechanism.root)
        links = robot.mechanism.links
        scales = inputs.get("mass_scales", np.ones(len(links)))
        scaled = {
            name: links[name].scaled(scale) for name, scale in zip(links, scales, strict=True)
        }
        bodies = effective_inertias(robot.freedoms) if idle else system.sites.bodies_of(scaled)
        carrier, pose = system.sites.of(self._task)
        bodies[carrier] += payload.body.moved(pose)
        self._heavier = copy(locked)
        # If the efforts all vanish, as for a mass on its joint's axis, only their rounding is left.
        potential = system.size * (np.linalg.norm(robot.mechanism.gravity) + system.size)
        self._least_energy = float(1e-5 * (tree.mass[:-1].max() or 1.0) * potential)
        for each in (system, self._heavier):
            each.tree = with_inertias(tree, bodies)
            bodies[carrier] += Payload(1.0, payload.center).body.moved(pose)

    def ports(
        self, configuration: Configuration, velocities: Floats, accelerations: Floats
    ) -> dict[str, Expected]:
        """Return the values for this joint motion."""
        tree, scale, positions = self.system.tree, self.system.joint_scale, configuration.positions
        actuated, units = self._robot.mechanism.actuated, self._coordinates.scale
        directions = sliding_directions(velocities, scale, self._friction_velocity)
        friction = friction_effort(tree.friction_law, velocities, directions)
        spring = spring_effort(tree.stiffness, tree.rest_position, positions)
        rest = 0 * velocities
        static = tree_efforts(configuration, rest, rest) - friction_effort(tree.friction_law, 0, 0)
        unloaded = self._tree_efforts(configuration, velocities, accelerations)
        load = self._wrench_efforts(configuration, self._inputs)
        causes = {
            "inertial": unloaded - static - friction,
            "gravity": static - spring,
            "friction": friction,
            "spring": spring,
            "load": load,
            "total": unloaded - load,
        }
        energy = max(np.abs(np.array([*causes.values()]) * scale).max(), self._least_energy)
        loop_map = self.loop_map(configuration)
        gearing = scale[actuated, None] / units
        # Redundant coordinates leave a Jacobian arbitrary for rates that contradict each other.
        consistent = units[:, None] * self._coordinates.jacobian(configuration) / scale @ loop_map
        total = actuator_efforts(configuration, unloaded - load)
        total = total + self._robot.gearboxes.added_friction(total, *self._sliding(velocities))
        ports = {
            "efforts": Expected(total, energy / scale[actuated]),
            "jacobian": Expected(loop_map[actuated], gearing),
            "jacobian_transposed": Expected(loop_map[actuated].T, gearing.T, consistent.T),
            "distribution": Expected(np.asarray(np.linalg.pinv(loop_map[actuated].T)), 1 / gearing),
        }
        for name, efforts in causes.items():
            ports[name] = Expected(efforts @ loop_map, energy / units)
        motion = {"positions": positions, "velocities": velocities, "accelerations": accelerations}
        for name, values in motion.items():
            ports[name] = Expected(values, scale)
            ports[f"actuator_{name}"] = Expected(values[actuated], scale[actuated])
        return ports

    def load_ports(
        self, configuration: Configuration, velocities: Floats, accelerations: Floats
    ) -> dict[str, Expected]:
        """Return the efforts for another kilogram of payload, and for each unit wrench."""
        task, system = self._robot.mechanism.task, self.system
        assert task
        heavier, scale = self._heavier.at(configuration.positions), system.joint_scale
        more, less = (
            self._tree_efforts(c, velocities, accelerations) for c in (heavier, configuration)
        )
        units = np.eye(6)[task.wrench_components]
        loads = (self._wrench_efforts(configuration, {"wrench": unit}) for unit in units)
        changes = np.array(
            [actuator_efforts(configuration, each) for each in (less - more, *loads)]
        )
        net = less - self._wrench_efforts(configuration, self._inputs)
        changes += self._robot.gearboxes.friction_change(
            changes, actuator_efforts(configuration, net), *self._sliding(velocities)
        )
        per_energy = 1 / scale[self._robot.mechanism.actuated]
        energy = max(np.abs(more * scale).max(), self._least_energy)
        return {
            "efforts_per_mass": Expected(-changes[0], energy * per_energy),
            "efforts_per_wrench": Expected(-changes[1:], max(system.size, 1.0) * per_energy),
        }

    def equation_ports(
        self, configuration: Configuration, velocities: Floats, accelerations: Floats, a: Floats
    ) -> dict[str, Expected]:
        """Return the equations of motion. `a` is what `accelerations` give the coordinates."""
        tree, scale, units = self.system.tree, self.system.joint_scale, self._coordinates.scale
        loop_map, rest = self.loop_map(configuration), 0 * velocities
        joint_bias = accelerations - loop_map @ a
        dry = tree.friction * sliding_directions(velocities, scale, 0.0)
        bias = self._tree_efforts(configuration, velocities, joint_bias) - dry
        bare = tree._replace(stiffness=rest, friction_law=0 * tree.friction_law)
        weightless = with_tree(configuration, bare._replace(gravity=0 * tree.gravity))
        matrices = {
            "mass": [tree_efforts(weightless, rest, column) for column in loop_map.T] @ loop_map,
            "damping": loop_map.T * tree.damping @ loop_map,
        }
        matrices["mass"] += self._inputs["damping_time"] * matrices["damping"]
        ports = {
            "positions": Expected(configuration.positions, scale),
            "velocities": Expected(velocities, scale),
            "joint_bias": Expected(joint_bias, scale),
            "loop_map": Expected(loop_map, scale[:, None] / units),
            "bias": Expected(
                bias @ loop_map, max(np.abs(bias * scale).max(), self._least_energy) / units
            ),
        }
        for name, matrix in matrices.items():
            # A rod's spin has so little inertia that it must be judged by its own.
            energies = matrix.diagonal() * units**2
            sizes = np.sqrt(energies + 1e-4 * max(energies.max(), self._least_energy)) / units
            ports[name] = Expected(np.tril(matrix), np.outer(sizes, sizes))
        return ports

    def loop_map(self, configuration: Configuration) -> Floats:
        """Return the loop map H = ∂q/∂x, in SI units."""
        tangents = configuration.tangents
        unit_free = tangents @ np.linalg.pinv(self._coordinates.jacobian(configuration) @ tangents)
        return np.asarray(unit_free * self.system.joint_scale[:, None] / self._coordinates.scale)

    def _sliding(self, velocities: Floats) -> tuple[Floats, Floats]:
        """Return the drives' velocities and sliding directions."""
        scale, drives = self.system.joint_scale, self._robot.gearboxes.joints
        directions = sliding_directions(velocities, scale, self._friction_velocity)
        return velocities[drives], directions[drives]

    def _tree_efforts(self, at: Configuration, velocities: Floats, accelerations: Floats) -> Floats:
        base = self._inputs.get("base")
        return tree_efforts(at, velocities, accelerations, self._friction_velocity, base)

    def _wrench_efforts(self, configuration: Configuration, inputs: Mapping[str, Floats]) -> Floats:
        force, moment = inputs.get("wrench", np.zeros(6)).reshape(2, 3)
        if inputs.get("in_task_frame"):
            force, moment = [force, moment] @ configuration.pose(self._task).rotation.T
        linear, angular = configuration.link_jacobians(self._task.link)
        return np.asarray((force @ linear + moment @ angular) / self.system.joint_scale)
