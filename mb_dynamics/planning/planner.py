"""`Planner`: the quickest smooth motion to a goal, within the robot's limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import LOAD
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.dynamics.set_points import set_load
from mb_dynamics.model.limits import MIN_MARGIN
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.planning.evaluation import Mechanics
from mb_dynamics.planning.route import Route, require_sensible
from mb_dynamics.planning.search import EFFORT_SHARE, RISE_TIME, SPEED_SHARE, MoveLimits, quickest
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY, Spline
from mb_dynamics.trajectory.waypoints import sampled

_LATEST = 1e9


class Move:
    """A planned motion from the time 0. Afterwards it keeps the goal's velocity."""

    def __init__(self, coordinates: list[str], motion: Spline) -> None:
        self.coordinates, self._motion = coordinates, motion
        #: In seconds.
        self.duration = int(motion.times[-1]) / SECOND

    def __repr__(self) -> str:
        return f"<Move of {', '.join(self.coordinates)} in {self.duration:.4g} s>"

    @property
    def times(self) -> Floats:
        """Times about a millisecond apart, from 0 to the end. Their rows define the motion."""
        return np.asarray(self._motion.times / SECOND)

    def at(self, times: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Return the positions, velocities and accelerations, with a row for each time."""
        seconds = checked("times", times, np.shape(times))
        instants = np.rint(np.clip(seconds.ravel(), 0.0, _LATEST) * SECOND).astype(np.int64)
        rows = sampled(self._motion, instants).knots.swapaxes(0, 1)
        x, v, a = np.ascontiguousarray(rows).reshape(3, *seconds.shape, len(self.coordinates))
        return x, v, a


class Planner:
    """Plans moves along straight lines in the coordinates, by default the robot's own.

    A move uses at most these shares of the effort and velocity limits, and no effort changes by
    more than its limit in `rise_time` seconds. An impossible move raises a MechanismError.
    """

    def __init__(
        self,
        robot: Robot,
        effort_share: float = EFFORT_SHARE,
        speed_share: float = SPEED_SHARE,
        rise_time: float = RISE_TIME,
        *,
        coordinates: Sequence[str] | None = None,
    ) -> None:
        self.robot, self._shares = robot, MoveLimits(effort_share, speed_share, rise_time)
        kernel = efforts_kernel(robot, None if coordinates is None else as_names(coordinates))
        self.coordinates = list(kernel.coordinates.names)
        passive = PassiveJoints(robot, self.coordinates)
        self._at_home = kernel, kernel.new_state(), passive.kernel, passive.state
        robot.issue_warnings()

    def move(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        start_velocity: ArrayLike | None = None,
        goal_velocity: ArrayLike | None = None,
        via: ArrayLike = (),
        blend: float = 0.0,
        payload: Payload | float | None = None,
    ) -> Move:
        """Go through the rows of `via`, and reach `goal` with `goal_velocity`.

        The robot passes within `blend` of each via point. At 0, it stops at every corner.
        """
        route = self._route(start, goal, start_velocity, goal_velocity, via, blend)
        return self._planned(route, payload)

    def pick_place(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        lift: float = STANDARD_HEIGHT,
        payload: Payload | float | None = None,
    ) -> Move:
        """Go up along z, across at `lift` above the higher end, and down, from rest to rest."""
        route = self._route(start, goal, None, None, (), 0.0)
        return self._planned(route.arched(self.coordinates, lift), payload)

    def _route(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        start_velocity: ArrayLike | None,
        goal_velocity: ArrayLike | None,
        via: ArrayLike,
        blend: float,
    ) -> Route:
        shape = (len(self.coordinates),)
        count = len(via) if isinstance(via, Sequence) or np.ndim(via) else 1  # type: ignore[arg-type]
        require_sensible(count + 1, blend)
        first, last = np.zeros((2, 3, *shape))
        for point, name, position, velocity in (
            (first, "start", start, start_velocity),
            (last, "goal", goal, goal_velocity),
        ):
            point[POSITION] = checked(name, position, shape)
            if velocity is not None:
                point[VELOCITY] = checked(f"{name}_velocity", velocity, shape)
        points = last[:1]
        if count:
            points = np.vstack([checked("via", via, (count, *shape)), points])
        return Route(first, points, last[VELOCITY], blend)

    def _planned(self, route: Route, payload: Payload | float | None) -> Move:
        load = np.zeros(LOAD.size)
        if payload is not None:
            set_load(load, None, carried_by(self.robot.mechanism, payload))
        mechanics = Mechanics(*self._at_home, load, MIN_MARGIN)
        return Move(self.coordinates, quickest(mechanics, route, self._shares))
