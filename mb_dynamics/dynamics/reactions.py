"""`Reactions`: the forces and moments in a robot's joints, and on its base."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import LOAD_SIZE, WRENCH_SIZE, Options, Purpose
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import SingularityError, located
from mb_dynamics.dynamics.equilibrium import Balance, Equilibrium
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.link_wrenches import LinkWrenches
from mb_dynamics.dynamics.set_points import Payloads, SetPoints, as_set_points
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.inverse import closing_accelerations, tree_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, System, least_squares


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
    |force|² + |moment / span|² over all joints, each counted once per freedom. The span is the
    widest between two joints at home.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        coordinates: Sequence[str] | None = None,
        friction_velocity: float = 0.0,
        local: bool = False,
    ) -> None:
        self.robot = robot
        self._friction_velocity = friction_velocity
        self._feedforward = Feedforward(
            robot, coordinates=coordinates, friction_velocity=friction_velocity
        )
        self._kernel = kernel_for(robot, Options(tuple(self.coordinates), purpose=Purpose.JOINTS))
        self._code, self._state = LoadedCode(self._kernel.object_code), self._kernel.new_state()
        self._links, self._equilibrium = LinkWrenches(robot), Equilibrium(robot, local)
        # Without its links' masses, the tree's efforts are those of rotors, friction and springs.
        massless = dict.fromkeys(robot.mechanism.links, Inertia())
        self._system = System(replace(robot.mechanism, links=massless))

    def __deepcopy__(self, memo: object) -> "Reactions":
        """A call replaces the state and never alters it, so a shallow copy is on its own too."""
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
        balance = self._balance(state, motion, 0, feedforward.accelerations, efforts)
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
        actuators = feedforward.actuators_along(x, v, a, wrench=wrench, payload=payload)
        motion = as_set_points(len(self.coordinates), x, v, a, wrench, payload)
        shape = len(motion.x), len(self.joints)
        loads = JointLoads(
            wrenches=np.empty((*shape, WRENCH_SIZE)),
            undetermined=np.empty((*shape, WRENCH_SIZE), dtype=bool),
            points=np.empty((*shape, 3)),
            base=np.empty((len(motion.x), WRENCH_SIZE)),
            efforts=np.array(actuators.efforts),
        )
        for row, driving in enumerate(zip(actuators.accelerations, loads.efforts, strict=True)):
            try:
                balance = self._balance(state, motion, row, *driving)
            except SingularityError as error:
                raise located(error, row=row) from None
            for table, value in zip(loads, balance, strict=False):
                table[row] = value
        self._feedforward, self._state = feedforward, state
        return loads

    def _balance(
        self, state: Floats, motion: SetPoints, row: int, accelerations: Floats, efforts: Floats
    ) -> Balance:
        """`accelerations` and `efforts` are the actuators'."""
        x, v = motion.x[row], motion.v[row]
        wrench, payload = (load[row % len(load)] for load in (motion.wrenches, motion.payloads))
        try:
            configuration, velocities = self._joint_state(state, x, v)
            rates = velocities, _accelerations(configuration, velocities, accelerations)
            # This also sets the configuration's bodies in motion.
            driving = -tree_efforts(configuration, *rates, self._friction_velocity)
            driving[self.robot.mechanism.actuated] += efforts
            needed = self._links(configuration.bodies, wrench, payload)
            return self._equilibrium.solve(configuration, needed, driving)
        except SingularityError as error:
            place = Coordinates(self.robot.home_configuration, self.coordinates).describe(x)
            raise SingularityError(f"at {place}, {error}") from None

    def _joint_state(self, state: Floats, x: Floats, v: Floats) -> tuple[Configuration, Floats]:
        result = self._kernel.new_result()
        if run_cycle(self._code.address, state, x, v, v, np.zeros(LOAD_SIZE), result) != SUCCESS:
            raise SingularityError(
                "the description's joints lock, as three hinges that stand for a ball can; "
                "turn those hinges, or make the ball a spherical loop"
            )
        positions, velocities = result[:-1].reshape(2, -1)
        return self._system.at(positions), velocities


def _accelerations(
    configuration: Configuration, velocities: Floats, of_actuators: Floats
) -> Floats:
    actuated, scale = configuration.system.mechanism.actuated, configuration.system.joint_scale
    closing = closing_accelerations(configuration, velocities)
    lacking = (of_actuators - closing[actuated]) / scale[actuated]
    return (
        closing
        + configuration.tangents @ least_squares(configuration.tangents[actuated], lacking) * scale
    )
