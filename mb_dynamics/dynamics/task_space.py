"""`TaskSpace`: a robot's equations of motion in its coordinates, term by term."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import (
    CAUSES,
    FRICTION,
    GRAVITY,
    LOAD,
    LOAD_SIZE,
    SPRING,
    Purpose,
)
from mb_dynamics.core.arrays import Floats, checked, shaped
from mb_dynamics.core.errors import DescriptionWarning
from mb_dynamics.dynamics.cycle import Cycle, set_load
from mb_dynamics.dynamics.terms import BIAS, POINT_ROWS, SCALE, V, X, compile_now, fill_terms
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


class Terms(NamedTuple):
    """mass @ a + coriolis @ v + gravity + friction + spring - load = J_IK.T @ efforts"""

    #: (coordinates, coordinates) M_t, with the rotors and the payload.
    mass: Floats
    #: (coordinates, coordinates) C_t, for which Ṁ_t - 2 C_t is skew.
    coriolis: Floats
    #: (coordinates,) as are the next four.
    gravity: Floats
    friction: Floats
    spring: Floats
    #: What the wrench amounts to.
    load: Floats
    #: All of the left side but `mass @ a`.
    bias: Floats
    #: (actuators, coordinates) takes `v` to the actuators' velocities.
    J_IK: Floats
    #: (actuators, coordinates) takes a force on the coordinates to the least efforts that exert it.
    distribution: Floats


class Shares(NamedTuple):
    """They add up to the whole. `J_IK` and `distribution` are the whole robot's in each."""

    #: Of the bodies on which the limbs meet, with the payload and the wrench.
    platform: Terms
    #: By the names of `Kinematics.limbs`.
    limbs: dict[str, Terms]


class TaskSpace:
    """The terms of a robot's equations of motion, at positions and velocities of its coordinates.

    Options, loads and errors are those of `Feedforward`, but there must be no more coordinates than
    freedoms. Each `x` is reached continuously from the last, so an object serves one motion, and
    one thread, at a time. After an error it is as it was before the call.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
    ) -> None:
        self.robot = robot
        self._cycle = cycle = Cycle(robot, coordinates, friction_velocity, purpose=Purpose.FORCES)
        for warning in robot.warnings:
            warnings.warn(warning, DescriptionWarning, stacklevel=2)
        self._width, self._states = len(cycle.coordinates), np.array([cycle.new_state()] * 2)
        self._limbs, self._shares = _limbs_and_weights(robot.mechanism)
        self._whole = np.ones_like(self._shares[:1])
        self._load = np.zeros(LOAD_SIZE + self._whole.size)
        self._point = np.zeros((POINT_ROWS, self._width))
        self._point[SCALE] = Coordinates(robot.home_configuration, cycle.coordinates).scale
        compile_now()

    def __copy__(self) -> "TaskSpace":
        """An object that goes on from the same pose, on its own. It shares the compiled code."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            setattr(twin, name, value.copy() if isinstance(value, np.ndarray) else value)
        return twin

    def __deepcopy__(self, memo: object) -> "TaskSpace":
        return self.__copy__()

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x` and `v`, and of the terms' rows and columns."""
        return list(self._cycle.coordinates)

    def __call__(
        self,
        x: ArrayLike,
        v: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
    ) -> Terms:
        """The whole robot's terms. `wrench` and `payload` hold for this call alone."""
        terms, actuation = self._evaluate(x, v, wrench, payload, self._whole)
        return _unpacked(terms[0], actuation)

    def by_limb(
        self,
        x: ArrayLike,
        v: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
    ) -> Shares:
        """The platform's terms, and each limb's."""
        terms, actuation = self._evaluate(x, v, wrench, payload, self._shares)
        platform, *limbs = (_unpacked(share, actuation) for share in terms)
        return Shares(platform, dict(zip(self._limbs, limbs, strict=True)))

    def _evaluate(
        self,
        x: ArrayLike,
        v: ArrayLike,
        wrench: ArrayLike | None,
        payload: Payload | float | None,
        weights: Floats,
    ) -> tuple[Floats, Floats]:
        point, load, width = self._point, self._load, self._width
        point[X], point[V] = shaped("x", x, (width,)), shaped("v", v, (width,))
        set_load(load[:LOAD_SIZE], wrench, payload)
        result, terms = (
            self._cycle.new_result(),
            np.zeros((len(weights), CAUSES + 2 * width, width)),
        )
        status = fill_terms(self._cycle.address, self._states, point, load, weights, result, terms)
        if status:
            checked("x", x, (width,))
            checked("v", v, (width,))
            raise self._cycle.error(status, point[X])
        return terms, result[CAUSES * width : -1].reshape(2, -1, width)


def _limbs_and_weights(mechanism: Mechanism) -> tuple[list[str], Floats]:
    """The kernel's weights that count the platform alone, and then each limb alone."""
    topology, joints = Topology(mechanism), mechanism.moving_joints
    bodies = [topology.body(joint.child) for joint in joints]
    shares: list[tuple[set[int], list[int]]] = [(topology.trunk, [])]
    for pairs in topology.limbs.values():
        ends = {end for pair in pairs for end in topology.pairs[pair].ends}
        shares.append((ends - topology.trunk, pairs))
    weights = [
        [body in own for body in bodies] + [joint in pairs for joint in range(len(joints))]
        for own, pairs in shares
    ]
    return list(topology.limbs), np.array(weights, dtype=float)


def _unpacked(terms: Floats, actuation: Floats) -> Terms:
    middle = CAUSES + terms.shape[1]
    return Terms(
        terms[CAUSES:middle].T,
        terms[middle:].T,
        terms[GRAVITY],
        terms[FRICTION],
        terms[SPRING],
        terms[LOAD],
        terms[BIAS],
        actuation[0],
        actuation[1],
    )
