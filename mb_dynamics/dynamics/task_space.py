"""`TaskSpace`: a robot's equations of motion in its coordinates, term by term."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numba import float64, int64
from numpy.typing import ArrayLike

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.forces import trace_forces
from mb_dynamics.compiler.requirements import drivable_coordinates, require_independent
from mb_dynamics.compiler.signature import LOAD
from mb_dynamics.core.arrays import Floats, Integers, checked, shaped
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.core.jit import only_for
from mb_dynamics.dynamics.set_points import set_load
from mb_dynamics.dynamics.terms import POINT_ROWS, SCALE, V, X, fill_terms
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.model.friction import checked_friction_velocity
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.idle_error import idle_travel
from mb_dynamics.solver.robot import Robot


class Terms(NamedTuple):
    """mass @ a + coriolis @ v + gravity + friction + spring - load = J_IK.T @ efforts"""

    #: (coordinates, coordinates) M_t, with the rotors and the payload.
    mass: Floats
    #: (coordinates, coordinates) C_t, for which Ṁ_t - 2 C_t is skew.
    coriolis: Floats
    #: (coordinates,) This and the next four are generalized forces.
    gravity: Floats
    friction: Floats
    spring: Floats
    #: The generalized force of the wrench.
    load: Floats
    #: All of the left side but `mass @ a`.
    bias: Floats
    #: (actuators, coordinates) takes `v` to the actuators' velocities.
    J_IK: Floats
    #: (actuators, coordinates) takes a force on the coordinates to the least efforts that exert it.
    distribution: Floats


class Shares(NamedTuple):
    """Terms that add up to the robot's. Each has the whole robot's `J_IK` and `distribution`."""

    #: The terms of the bodies on which the limbs meet, with the payload, wrench and coupled motors.
    platform: Terms
    #: By the names of `Kinematics.limbs`.
    limbs: dict[str, Terms]


class TaskSpace:
    """The terms of a robot's equations of motion, at positions and velocities of its coordinates.

    Options, loads and errors are those of `Feedforward`, but there must be no more coordinates than
    degrees of freedom. Each `x` is reached continuously from the last, so an object serves one
    motion, and one thread, at a time. A call that raises leaves the object unchanged.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        cross_singularities: bool = False,
    ) -> None:
        if robot.gearboxes.has_load_friction:
            raise DescriptionError(
                f"{robot.name} has load friction, which depends on the acceleration and so is no "
                "term of these equations; use Feedforward, or a description without its `load`"
            )
        self.robot = robot
        self._kernel = kernel = _forces_kernel(
            robot, coordinates, friction_velocity, cross_singularities
        )
        self._read_terms = _terms_reader(kernel)
        robot.issue_warnings()
        self._states, self._load = np.array([kernel.new_state()] * 2), LOAD.pack()
        self._whole = kernel.inputs.pack((1,), body_weights=1.0, joint_weights=1.0)
        self._limbs, self._parts = _limbs_and_inputs(kernel)
        self._point = np.zeros((POINT_ROWS, len(kernel.coordinates.names)))
        self._point[SCALE] = kernel.coordinates.scale
        # Compile now, and not in the middle of a run.
        matrix = float64[:, ::1]
        only_for(fill_terms, int64, matrix, matrix, float64[::1], matrix, float64[:, :, ::1])

    def __copy__(self) -> "TaskSpace":
        """Return an independent object that continues from the same pose, with the same code."""
        duplicate = object.__new__(type(self))
        for name, value in vars(self).items():
            setattr(duplicate, name, value.copy() if isinstance(value, np.ndarray) else value)
        return duplicate

    def __deepcopy__(self, memo: object) -> "TaskSpace":
        return self.__copy__()

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x` and `v`, and of the terms' rows and columns."""
        return list(self._kernel.coordinates.names)

    def __call__(
        self,
        x: ArrayLike,
        v: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
    ) -> Terms:
        """The whole robot's terms. `wrench` and `payload` hold for this call alone."""
        set_load(self._load, wrench, payload)
        return self._read_terms(self._evaluate(x, v, self._whole)[0])

    def by_limb(
        self,
        x: ArrayLike,
        v: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
    ) -> Shares:
        """The platform's terms, and each limb's."""
        set_load(self._load, wrench, payload)
        stacked = self._read_terms(self._evaluate(x, v, self._parts))
        platform, *limbs = map(Terms._make, zip(*stacked, strict=False))
        return Shares(platform, dict(zip(self._limbs, limbs, strict=True)))

    def _evaluate(self, x: ArrayLike, v: ArrayLike, inputs: Floats) -> Floats:
        kernel, point, width = self._kernel, self._point, self._point.shape[1]
        point[X], point[V] = shaped("x", x, (width,)), shaped("v", v, (width,))
        table = np.zeros((len(inputs), 2 * width + 2, kernel.outputs.size))
        if status := fill_terms(kernel.address, self._states, point, self._load, inputs, table):
            checked("x", x, (width,))
            checked("v", v, (width,))
            raise kernel.error(status, point[X], self._states[1])
        return table


def terms_at_rest(
    robot: Robot, names: Sequence[str], x: Floats, parents: Integers, payload: Payload
) -> Terms:
    """The terms for each row of `x`, with rows first; NaN where there are none.

    Each row is reached from the earlier row in `parents`, or from home if that is −1.
    """
    kernel, width = _forces_kernel(robot, names, 0.0, False, is_bounded=False), len(names)
    inputs = kernel.inputs.pack((1,), body_weights=1.0, joint_weights=1.0)
    load, point = LOAD.pack(payload=payload.parameters), np.zeros((POINT_ROWS, width))
    point[SCALE] = kernel.coordinates.scale
    states = np.tile(kernel.new_state(), (len(x) + 1, 1))
    pair, tables = states[[0, 0]], np.zeros((len(x), 1, 2 * width + 2, kernel.outputs.size))
    for row, (parent, table) in enumerate(zip(parents, tables, strict=True)):
        point[X], pair[0] = x[row], states[parent]
        if fill_terms(kernel.address, pair, point, load, inputs, table):
            table[:] = np.nan
        states[row] = pair[0]
    return _terms_reader(kernel)(tables[:, 0])


def _forces_kernel(
    robot: Robot,
    names: Sequence[str] | None,
    friction_velocity: float,
    cross_singularities: bool,
    is_bounded: bool = True,
) -> Kernel:
    coordinates = drivable_coordinates(robot, names)
    require_independent(robot, coordinates, "a mass matrix needs")
    smoothing = checked_friction_velocity(friction_velocity)
    return kernel_for(
        trace_forces,
        robot,
        coordinates,
        friction_velocity=smoothing,
        cross_singularities=bool(cross_singularities),
        idle_travel=idle_travel(robot) if is_bounded else np.inf,
    )


def _limbs_and_inputs(kernel: Kernel) -> tuple[list[str], Floats]:
    """Return the limbs' names, and inputs that select the platform and then each limb."""
    mechanism = kernel.robot.mechanism
    topology, joints = Topology(mechanism), mechanism.moving_joints
    bodies = [topology.body(joint.child) for joint in joints]
    in_limbs = {pair for pairs in topology.limbs.values() for pair in pairs}
    parts = [(topology.trunk, [joint for joint in range(len(joints)) if joint not in in_limbs])]
    for pairs in topology.limbs.values():
        ends = {end for pair in pairs for end in topology.pairs[pair].ends}
        parts.append((ends - topology.trunk, pairs))
    return list(topology.limbs), kernel.inputs.pack(
        (len(parts),),
        body_weights=[[body in own for body in bodies] for own, _ in parts],
        joint_weights=[[joint in pairs for joint in range(len(joints))] for _, pairs in parts],
    )


def _terms_reader(kernel: Kernel) -> Callable[[Floats], Terms]:
    """Return the function that takes a block of `fill_terms`, or rows of blocks, to its terms."""
    ports, width = kernel.outputs, len(kernel.coordinates.names)
    matrices = slice(1, 1 + width), slice(1 + width, -1)
    others = "gravity", "friction", "spring", "load", "total", "jacobian", "distribution"
    # Indexing in Python would take longer than the kernel.
    views = itemgetter(
        *((..., ports["inertial"], columns) for columns in matrices),
        *((..., ports[name], 0) for name in others),
    )

    def read(block: Floats) -> Terms:
        *terms, jacobian, distribution = views(block.swapaxes(-1, -2))
        shape = block.shape[:-2] + ports.shapes["jacobian"]
        return Terms._make([*terms, jacobian.reshape(shape), distribution.reshape(shape)])

    return read
