"""`Reactions`: the forces and moments in a robot's joints, and on its base."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.compiler.signature import PAYLOAD, WRENCH, WRENCH_SIZE
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError, located
from mb_dynamics.dynamics.equilibrium import Balance, Equilibrium
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.link_wrenches import LinkWrenches
from mb_dynamics.dynamics.set_points import SetPoints, as_set_points
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.model.payload import Payload, Payloads
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.inverse import tree_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import System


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
        # Without its links' masses, the tree's efforts are those of rotors, friction and springs.
        massless = dict.fromkeys(robot.mechanism.links, Inertia())
        self._system = System(replace(robot.mechanism, links=massless))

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
        (balance,) = self._balances(state, motion, efforts[None])
        self._feedforward, self._state = feedforward, state
        return JointLoads(*balance, efforts)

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
        shape = len(efforts), len(self.joints), WRENCH_SIZE
        points, base = np.empty((*shape[:2], 3)), np.empty((len(efforts), WRENCH_SIZE))
        loads = JointLoads(np.empty(shape), np.empty(shape, dtype=bool), points, base, efforts)
        balances = self._balances(state, motion, efforts)
        for row in range(len(efforts)):
            try:
                balance = next(balances)
            except SingularityError as error:
                raise located(error, row=row) from None
            for table, value in zip(loads, balance, strict=False):
                table[row] = value
        self._feedforward, self._state = feedforward, state
        return loads

    def _balances(self, state: Floats, motion: SetPoints, efforts: Floats) -> Iterator[Balance]:
        ports = "positions", "velocities", "accelerations"
        joints, reached, _ = self._kernel.along(state, motion.x, motion.v, motion.a, only=ports)
        for row, x in enumerate(motion.x):
            try:
                if row == reached:
                    raise SingularityError(
                        "the description's joints lock, as three hinges that stand for a ball can; "
                        "turn those hinges, or make the ball a spherical loop"
                    )
                positions, *rates = (joints[name][row] for name in ports)
                configuration = self._system.at(positions)
                load = motion.loads[row % len(motion.loads)]
                # This also fills in the velocities and accelerations of the bodies.
                driving = -tree_efforts(configuration, rates[0], rates[1], self._friction_velocity)
                driving[self.robot.mechanism.actuated] += efforts[row]
                needed = self._links(configuration.bodies, load[WRENCH], load[PAYLOAD])
                yield self._equilibrium.solve(configuration, needed, driving)
            except SingularityError as error:
                place = self._kernel.coordinates.describe(x)
                raise SingularityError(f"at {place}, {error}") from None
