"""Plans a move from the present reference, and hands it to the loop."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.signature import BASE, PAYLOAD
from mb_dynamics.controller.state import DISTANCE_COLUMN, GOAL_COLUMN, MAX_LINKS
from mb_dynamics.controller.supervision.handover import (
    Handover,
    Plan,
    RepeatedCheck,
    Takeover,
    at_once_or_from_rest,
    braked,
)
from mb_dynamics.controller.supervision.links import Links, MeasuredFrame
from mb_dynamics.controller.supervision.task_frame import TaskFrame
from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.core.records import duplicate
from mb_dynamics.model.spatial import unit
from mb_dynamics.planning.evaluation import Mechanics
from mb_dynamics.planning.route import Route, require_sensible
from mb_dynamics.planning.search import MoveLimits, quickest
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    NEVER,
    POSITION,
    SECOND,
    TASK_SPACE,
    Spline,
    rest_time,
)

# A move with a frame leaves this much of the velocity limits for the frame to speed up.
_SPEED_SHARE_IN_FRAMES = 0.93
# In robot sizes: how much farther than its points, or than a stop, a moving start may carry.
_OVERSHOOT = 0.005


class MoveRequest(NamedTuple):
    #: Some of the task coordinates, or some of the actuators. The others stay.
    names: Sequence[str]
    #: The via points and the goal, with a column for each name.
    points: Floats
    blend: float = 0.0
    #: For an arch, its height.
    lift: float | None = None
    #: The frame of the points, if that is not the root. The robot then stays with it.
    frame: MeasuredFrame | None = None


class Mover:
    """Its methods raise ValueError for an impossible move, with the cause."""

    def __init__(self, handover: Handover, task_frame: TaskFrame) -> None:
        self._handover, self._task_frame = handover, task_frame

    def compile(self) -> None:
        """Plan a tiny move, so that the first request need not wait for compiled code."""
        present, checker = self._handover.supervisor.checkpoint()
        home = self._handover.kernels.efforts[TASK_SPACE].robot.home_coordinates
        route = Route(np.array([home, 0 * home, 0 * home]), home[None] + 1e-6, 0 * home, 0.0)
        mechanics = self._mechanics(Takeover(present, checker, present.motion, 0), TASK_SPACE)
        with suppress(MechanismError):
            quickest(mechanics, route, MoveLimits())

    def submit(self, request: MoveRequest, stamp: int = 0) -> int:
        """Start the move at `stamp`, or at once if that is 0, and return its goal."""
        require_sensible(len(request.points), request.blend)
        checked("positions", request.points, (len(request.points), len(request.names)))
        space = self._space_of(request)
        if request.lift is not None and len(request.points) > 1:
            raise ValueError("a move with a lift has one point, its goal")

        def plan(takeover: Takeover) -> Plan:
            # The feedforward runs ahead, and has been commanded for the old motion until then.
            time = takeover.time + takeover.checker.settings.lead * (not stamp)
            return at_once_or_from_rest(
                partial(self._plan, request, space), takeover._replace(time=time)
            )

        return self._handover.run(plan, stamp, is_brief=True)

    def _space_of(self, request: MoveRequest) -> int:
        actuators, task = (kernel.coordinates.names for kernel in self._handover.kernels.efforts)
        names = set(request.names)
        if len(names) == len(request.names) and names <= set(task):
            return TASK_SPACE
        if len(names) < len(request.names) or not names <= set(actuators):
            raise ValueError(
                f"joint_names ({listing(request.names)}) must be among the task coordinates "
                f"({listing(task)}) or among the actuators ({listing(actuators)}), each once"
            )
        if request.frame:
            raise ValueError(f"a move in a moving frame needs task coordinates: {listing(task)}")
        return ACTUATOR_SPACE

    def _plan(self, request: MoveRequest, space: int, takeover: Takeover) -> Plan:
        handover, settings = self._handover, takeover.checker.settings
        if request.frame and takeover.present.is_paused:
            raise ValueError("the node is paused, and a move in a moving frame cannot wait")
        untouched = takeover._replace(checker=duplicate(takeover.checker))
        start = handover.point_at(takeover, space)
        links = Links(takeover, self._task_frame.position_columns) if space == TASK_SPACE else None
        if links and request.lift is None and not links.follows(request.frame):
            links.detach()  # Only a lift has a reason to stay with the old frame.
        route = self._route(request, space, start, links)
        speed = (
            settings.speed_share
            if route.drift is None
            else min(settings.speed_share, _SPEED_SHARE_IN_FRAMES)
        )
        shares = MoveLimits(settings.effort_share, speed, settings.rise_time / SECOND)
        try:
            new = quickest(self._mechanics(takeover, space), route, shares, handover.scaling)
        except MechanismError as error:
            raise ValueError(str(error)) from None
        if self._overshoots(untouched, space, route, new):
            raise ValueError("the robot is too fast to turn")
        new.times[:] += takeover.time
        new.spaces[:] = space
        new = links.attached(new) if links else new
        if not RepeatedCheck().passes(takeover, new):
            ahead = (takeover.checker.violation.time - takeover.time) / SECOND
            raise ValueError(
                f"{ahead:.4f} s into the move, {handover.explain(takeover.checker, new)}"
            )
        return Plan(takeover.old, new)

    def _overshoots(self, takeover: Takeover, space: int, route: Route, new: Spline) -> bool:
        """A gentle plan brakes gently too. Return whether a stop would not go as far astray."""
        scale = self._handover.kernels.efforts[space].coordinates.scale
        start, velocity = route.start[:ACCELERATION, : len(scale)] / scale
        if not velocity.any() or rest_time(takeover.old) <= takeover.time:
            return False
        farthest, wanted = (
            ((rows[:, : len(scale)] / scale - start) @ unit(velocity)).max(initial=0.0)
            for rows in (new.knots[:, POSITION], route.points)
        )
        if farthest < wanted + _OVERSHOOT:
            return False
        stopped = self._handover.point_at(braked(takeover), space)[POSITION, : len(scale)]
        return bool(farthest > np.linalg.norm(stopped / scale - start) + _OVERSHOOT)

    def _route(self, request: MoveRequest, space: int, start: Floats, links: Links | None) -> Route:
        coordinates = self._handover.kernels.efforts[space].coordinates
        names, width = coordinates.names, len(coordinates.names)
        points = np.tile(start[POSITION], (len(request.points), 1))
        if links and request.frame:
            pose, here = links.pose_of(request.frame), start[POSITION, :width]
            points[:, :width] = self._task_frame.from_frame(
                pose, here, request.names, request.points
            )
            points[:, links.add(request.frame) - MAX_LINKS] = 1.0
        else:
            points[:, [names.index(name) for name in request.names]] = request.points
        start, drift = (links.relative(start), links.drift()) if links else (start, None)
        route = Route(start, points, 0 * points[-1], request.blend, drift)
        if request.lift is not None:
            route = route.arched(names, request.lift)

        legs = np.diff(np.vstack([start[POSITION], route.points])[:, :width], axis=0)
        translations = legs[:, coordinates.are_lengths]
        lengths = np.linalg.norm(translations if translations.any() else legs, axis=1)
        to_go = np.append(lengths[::-1].cumsum()[::-1], 0.0)
        start[POSITION, DISTANCE_COLUMN], route.points[:, DISTANCE_COLUMN] = to_go[0], to_go[1:]
        goal = self._handover.supervisor.controller.goals.counts.opened
        start[POSITION, GOAL_COLUMN] = route.points[:, GOAL_COLUMN] = goal + 1
        return route

    def _mechanics(self, takeover: Takeover, space: int) -> Mechanics:
        """Plan for the heaviest payload from the takeover on. The check has each at its time."""
        kernels, (model, settings, trial, *_) = self._handover.kernels, takeover.checker
        times, load = model.payload_times, model.load.copy()
        ahead = model.payloads[(times != NEVER) & (np.append(times[1:], NEVER) > takeover.time)]
        load[PAYLOAD] = ahead[ahead[:, 0].argmax()]
        return Mechanics(
            (kernels.moving_efforts if load[BASE].any() else kernels.efforts)[space],
            trial.states[space, : model.spaces[space].state_size],
            kernels.passive[space].kernel,
            trial.joint_states[space, : model.joint_spaces[space].state_size],
            load,
            settings.min_singularity_margin,
        )
