"""The closed-loop regressor Y, for which `Y(q, q̇, q̈) θ = τ` are the actuators' efforts.

θ holds ten parameters per body (mass, first moment, and inertia about its origin, in its axes),
then those of a payload if there is one, the joints' rotor inertias and friction coefficients, and
last a 1 that scales all springs.
"""

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.identification.force_distribution import JointMotion
from mb_dynamics.model.friction import (
    friction_effort,
    load_friction_effort,
    sliding_directions,
    spring_effort,
)
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.idle import effective_inertias, idle_axes
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, new_bodies, propagate_rates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import (
    Vector,
    add,
    apply_transpose,
    cross,
    dot,
    matrix_at,
    subtract,
    vector_at,
)

BODY_SIZE = 10
FRICTION_LAW = ("damping", "friction", "damping_asymmetry", "effort_offset")
JOINT_QUANTITIES = ("rotor_inertia", *FRICTION_LAW, "load_friction")  # in the order of the columns


class Regressor:
    """Has columns for the task link's body, those with a mass, and a payload on body `carrier`."""

    def __init__(
        self, robot: Robot, friction_velocity: float = 0.0, carrier: int | None = None
    ) -> None:
        self.robot, self.friction_velocity, self.carrier = robot, friction_velocity, carrier
        self._system = robot.system
        tree, joints = self._system.tree, range(len(robot.joints))
        inertias = [Inertia(tree.mass[j], tree.center[j], tree.inertia[j]) for j in joints]
        self.task_body = task_body(robot)
        self.bodies = [j for j in joints if j == self.task_body or not inertias[j].is_zero]
        self.payload_columns = BODY_SIZE * len(self.bodies) + np.arange(
            BODY_SIZE * (carrier is not None)
        )
        #: For each body, the (3, count) axes of its idle rotations.
        self.idle_axes = idle_axes(robot.freedoms)
        effective = map(effective_inertias(robot.freedoms).__getitem__, self.bodies)
        #: θ of the description.
        self.described: Floats = np.concatenate(
            [
                *(body_parameters(b.mass, b.center, b.rotational) for b in effective),
                np.zeros(len(self.payload_columns)),
                tree.rotor_inertia,
                *tree.friction_law,
                [joint.load_friction for joint in robot.mechanism.moving_joints],
                [1.0],
            ]
        )

    def body_columns(self, body: int) -> Integers:
        return BODY_SIZE * self.bodies.index(body) + np.arange(BODY_SIZE)

    def joint_column(self, quantity: str, joint: int) -> int:
        before = JOINT_QUANTITIES.index(quantity) * self._system.joint_count
        return BODY_SIZE * len(self.bodies) + len(self.payload_columns) + before + joint

    def without_friction(self, parameters: Floats) -> Floats:
        rigid = parameters.copy()
        rigid[self.joint_column(FRICTION_LAW[0], 0) : -1] = 0.0
        return rigid

    def __call__(
        self, motion: JointMotion, parameters: Floats | None = None, is_carrying: ArrayLike = 1
    ) -> tuple[Floats, Floats]:
        """Return Y as (rows, actuators, columns), and the description's gravity efforts.

        The columns of load friction are for the loads of the θ `parameters`, or of the description.
        `is_carrying` tells in which rows the payload is there.
        """
        tree, (positions, velocities, accelerations, distribution, _) = self._system.tree, motion
        matrix = np.zeros((*distribution.shape[:2], len(self.described)))
        weight = np.zeros(distribution.shape[:2])
        actual = new_bodies(tree)
        virtual = new_bodies(tree)._replace(rotation=actual.rotation, position=actual.position)
        arrays = (np.ascontiguousarray(array) for array in motion)
        bodies = np.array(self.bodies, dtype=np.int64)
        _fill_bodies(tree, actual, virtual, bodies, JointMotion(*arrays), matrix, weight)
        if self.carrier is not None:
            own = matrix[:, :, self.body_columns(self.carrier)]
            matrix[:, :, self.payload_columns] = own * np.reshape(is_carrying, (-1, 1, 1))

        # The friction law is linear in its coefficients, so a column is the law for a unit one.
        sliding = sliding_directions(velocities, self._system.joint_scale, self.friction_velocity)
        laws = np.eye(len(FRICTION_LAW))
        factors = accelerations, *(friction_effort(law, velocities, sliding) for law in laws)
        for quantity, factor in zip(JOINT_QUANTITIES[:-1], factors, strict=True):
            first = self.joint_column(quantity, 0)
            np.multiply(
                distribution, factor[:, None], out=matrix[:, :, first : first + len(tree.parent)]
            )
        springs = spring_effort(tree.stiffness, tree.rest_position, positions)
        matrix[:, :, -1] = np.einsum("raj,rj->ra", distribution, springs)

        parameters = self.described if parameters is None else parameters
        gearboxes, drives = self.robot.gearboxes, np.array(self.robot.gearboxes.joints)
        law = parameters[[self.joint_column(quantity, 0) + drives for quantity in FRICTION_LAW]]
        own = friction_effort(law, velocities[:, drives], sliding[:, drives])
        loads = matrix @ parameters @ gearboxes.effort_map.T - own
        losses = load_friction_effort(1.0, loads, sliding[:, drives])
        columns = self.joint_column("load_friction", 0) + drives
        matrix[:, :, columns] = distribution[:, :, drives] * losses[:, None]
        return matrix, weight


def task_body(robot: Robot) -> int | None:
    """Return the body of the task link, if there is one that moves."""
    system, task = robot.system, robot.mechanism.task
    body = system.sites.of(LinkFrame(task.link)).body if task else system.joint_count
    return body if body < system.joint_count else None


def body_parameters(mass: Floats | float, center: Floats, rotational: Floats) -> Floats:
    """Return the ten parameters of one body or many. `rotational` is about the centre of mass."""
    mass = np.asarray(mass)[..., None]
    second_moment = mass[..., None] * center[..., :, None] * center[..., None, :]
    about_origin = rotational + inertia_of(second_moment)
    return np.concatenate([mass, mass * center, about_origin[(..., *np.triu_indices(3))]], axis=-1)


def inertia_of(second_moment: Floats) -> Floats:
    """Return the rotational inertia `tr(Σ) I - Σ` for the second moment `Σ = ∫ r rᵀ dm`."""
    trace = np.trace(second_moment, axis1=-2, axis2=-1)
    return np.asarray(trace[..., None, None] * np.eye(3) - second_moment)


@jit
def _fill_bodies(
    tree: Tree,
    actual: Bodies,
    virtual: Bodies,
    bodies: Integers,
    motion: JointMotion,
    matrix: Floats,
    weight: Floats,
) -> None:
    """An actuator's row is the virtual work of the bodies' wrenches in its unit motion."""
    for row in range(len(matrix)):
        forward_kinematics(tree, actual, motion.positions[row])
        propagate_rates(tree, actual, motion.velocities[row], motion.accelerations[row])
        for actuator in range(matrix.shape[1]):
            rates = motion.distribution[row, actuator]
            propagate_rates(tree, virtual, rates, rates)
            for slot, body in enumerate(bodies):
                columns = matrix[row, actuator, BODY_SIZE * slot :]
                weight[row, actuator] += _fill_body(tree, actual, virtual, body, columns)


@inner
def _fill_body(tree: Tree, actual: Bodies, virtual: Bodies, body: int, out: Floats) -> float:
    """Fill one body's ten columns, and return the virtual work against its described weight."""
    axes = matrix_at(actual.rotation, body)
    gravity = apply_transpose(axes, vector_at(tree.gravity, 0))
    linear = subtract(apply_transpose(axes, vector_at(actual.acceleration, body)), gravity)
    omega = apply_transpose(axes, vector_at(actual.angular_velocity, body))
    alpha = apply_transpose(axes, vector_at(actual.angular_acceleration, body))
    virtual_v = apply_transpose(axes, vector_at(virtual.velocity, body))
    virtual_omega = apply_transpose(axes, vector_at(virtual.angular_velocity, body))

    out[0] = dot(virtual_v, linear)
    moment_terms = add(cross(virtual_v, alpha), cross(omega, cross(omega, virtual_v)))
    out[1], out[2], out[3] = add(moment_terms, cross(linear, virtual_omega))
    euler, gyroscopic = (
        _bilinear(virtual_omega, alpha),
        _bilinear(cross(virtual_omega, omega), omega),
    )
    for entry in range(6):
        out[4 + entry] = euler[entry] + gyroscopic[entry]
    center_velocity = add(virtual_v, cross(virtual_omega, vector_at(tree.center, body)))
    return float(-tree.mass[body] * dot(gravity, center_velocity))


@inner
def _bilinear(a: Vector, b: Vector) -> tuple[float, float, float, float, float, float]:
    """Return the coefficients of xx, xy, xz, yy, yz and zz in aᵀ I b, for a symmetric I."""
    xy, xz, yz = a[0] * b[1] + a[1] * b[0], a[0] * b[2] + a[2] * b[0], a[1] * b[2] + a[2] * b[1]
    return a[0] * b[0], xy, xz, a[1] * b[1], yz, a[2] * b[2]
