"""`Reactions`: the forces and moments in a robot's joints, and on its base."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.compiler.signature import PAYLOAD, WRENCH
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.dynamics.equilibrium import Balance, Equilibrium
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.link_wrenches import LinkWrenches
from mb_dynamics.dynamics.set_points import SetPoints, as_set_points
from mb_dynamics.kinematics.batch import Configurations, RowError, in_chunks, naming_the_row
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.model.payload import Payload, Payloads
from mb_dynamics.solver.robot import Robot

# Few enough rows at a time for their self-stresses to stay in the CPU's cache.
_CHUNK_ENTRIES = 200_000
_GIMBAL_LOCK = (
    "the description's joints lock, as three hinges that stand for a ball can; "
    "turn those hinges, or make the ball a spherical loop"
)


class JointLoads(NamedTuple):
    """Joints are in the order of `Reactions.joints`. Along a motion, each field has rows first."""

    #: (joints, 6) the force and the moment on the child or successor, about `points`.
    wrenches: Floats
    #: (joints, 6) True where redundant constraints make an entry of `wrenches` a choice.
    undetermined: NDArray[np.bool_]
    #: (joints, 3) the origin of the child's or the successor's frame.
    points: Floats
    #: (6,) the force and the moment of all joints on the root link, about its origin.
    base: Floats
    #: (actuators,) as `Feedforward` gives them.
    efforts: Floats


class Reactions:
    """What every joint has to bear while the robot follows set-points, cut and fixed joints too.

    Set-points, loads, options and errors are those of `Feedforward`. Wrenches are in the root's
    axes or, with `local`, in those of each joint's own frame.

    Where constraints are redundant, the reactions are the ones with the least sum of
    |force|² + |moment / span|² over all joints, each counted once per degree of freedom. The span
    is the largest distance between two joints at home.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        cross_singularities: bool = False,
        local: bool = False,
    ) -> None:
        self.robot, self._friction_velocity = robot, friction_velocity
        self._feedforward = Feedforward(
            robot,
            coordinates=coordinates,
            friction_velocity=friction_velocity,
            cross_singularities=cross_singularities,
        )
        self._kernel = JointSolver(robot, self.coordinates, strict=False).kernel
        self._state = self._kernel.new_state()
        self._links, self._equilibrium = LinkWrenches(robot), Equilibrium(robot, local)

    def __deepcopy__(self, memo: object) -> "Reactions":
        """A call replaces the state and never alters it, so a shallow copy is independent."""
        return copy(self)

    @property
    def coordinates(self) -> list[str]:
        """The names of the entries of `x`, `v` and `a`."""
        return self._feedforward.coordinates

    @property
    def joints(self) -> list[str]:
        """The tree's joints in file order, fixed ones too, and then the loops."""
        return list(self._equilibrium.names)

    def __call__(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payload | float | None = None,
    ) -> JointLoads:
        """The reactions at one set-point."""
        # Working on copies leaves this object as it was after an error.
        feedforward, state = copy(self._feedforward), self._state.copy()
        efforts = feedforward(x, v, a, wrench=wrench, payload=payload)
        x, v, a = np.array([[x], [v], [a]], dtype=float)
        motion = as_set_points(len(self.coordinates), x, v, a, wrench, payload)
        with naming_the_row(x[0]):
            balance = self._balance(state, motion, efforts[None])
        self._feedforward, self._state = feedforward, state
        return JointLoads._make([*(part[0] for part in balance), efforts])

    def along(
        self,
        x: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        wrench: ArrayLike | None = None,
        payload: Payloads | None = None,
    ) -> JointLoads:
        """The reactions for each row in turn, as in `Feedforward.along`."""
        feedforward, state = copy(self._feedforward), self._state.copy()
        efforts = feedforward.along(x, v, a, wrench=wrench, payload=payload)
        motion = as_set_points(len(self.coordinates), x, v, a, wrench, payload)
        with naming_the_row(motion.x):
            balance = self._balance(state, motion, efforts)
        self._feedforward, self._state = feedforward, state
        return JointLoads(*balance, efforts)

    def _balance(self, state: Floats, motion: SetPoints, efforts: Floats) -> Balance:
        system, equilibrium, coordinates = (
            self.robot.system,
            self._equilibrium,
            self._kernel.coordinates,
        )

        def solve(x: Floats, v: Floats, a: Floats, loads: Floats, efforts: Floats) -> Balance:
            ports = "positions", "velocities", "accelerations"
            outputs, reached, _ = self._kernel.along(state, x, v, a, only=ports)
            joints, loads = np.array([*outputs.values()]), loads[:reached]
            configurations = Configurations(system, *joints)
            needed = self._links(configurations.bodies, loads[:, WRENCH], loads[:, PAYLOAD])
            driving = equilibrium.driving_efforts(
                system, joints, efforts[:reached], self._friction_velocity
            )
            try:
                balance = equilibrium.solve(configurations, needed, driving)
                if reached < len(x):
                    raise RowError(SingularityError(_GIMBAL_LOCK), reached)
            except RowError as error:
                place = coordinates.describe(x[error.row])
                raise RowError(SingularityError(f"at {place}, {error.cause}"), error.row) from None
            return balance

        loads = np.broadcast_to(motion.loads, (len(efforts), motion.loads.shape[1]))
        return in_chunks(system, solve, *motion[:3], loads, efforts, entries=_CHUNK_ENTRIES)
