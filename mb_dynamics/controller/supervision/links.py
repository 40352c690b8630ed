"""The moving frames of a move that is being planned.

The planner sees each frame travel at a constant velocity, from where it is at the takeover.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.controller.realtime.frames import BLEND_TIME
from mb_dynamics.controller.state import BAD_FRAME, MAX_LINKS
from mb_dynamics.controller.supervision.handover import Takeover
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.records import duplicate
from mb_dynamics.model.spatial import Pose, rotation_from_quaternion
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    NEVER,
    NO_SOURCE,
    POSITION,
    SECOND,
    VELOCITY,
    Spline,
    travel_at,
    without_links,
)
from mb_dynamics.trajectory.waypoints import sampled


class MeasuredFrame(NamedTuple):
    row: int
    time: int
    pose: Pose
    velocity: Floats


def measured_frame(supervisor: Supervisor, row: int) -> MeasuredFrame:
    """Return a frame's last measurement. Raises ValueError unless that is current."""
    controller = supervisor.controller
    frames, timeout = controller.frames, controller.checker.settings.frame_timeout
    now, time, point, orientation = supervisor.read(
        lambda: (
            int(controller.state.now),
            int(frames.samples[row].time),
            frames.points[row].copy(),
            frames.orientations[row].copy(),
        )
    )
    if abs(now - time) > timeout:
        cause = supervisor.explain(controller.diagnostics[BAD_FRAME])
        advice = f". The last frame to be ignored: {cause}" if cause else ""
        raise ValueError(f"its frame has had no valid update within frame_timeout{advice}")
    pose = Pose(rotation_from_quaternion(orientation), point[POSITION])
    return MeasuredFrame(row, time, pose, point[VELOCITY])


class Links:
    """The links that the old motion still needs, and any that the new one adds."""

    def __init__(self, takeover: Takeover, columns: list[int]) -> None:
        old, self._time, self._columns = takeover.old, takeover.time, columns
        self._motion = old._replace(links=duplicate(old.links), travels=old.travels.copy())
        is_stopped = old.timing.stop_start != NEVER
        for link in self._motion.links:
            if is_stopped or link.until <= takeover.present.now:
                link.interval, link.source = 0, NO_SOURCE
        relative = sampled(without_links(old), [self._time])
        #: The links' weights at the takeover, and their rates.
        self.weights = relative.knots[0, :, -MAX_LINKS:] * (not is_stopped)

    def detach(self) -> None:
        """Start in the root's frame. The old motion keeps its frames' last forecasts."""
        self.weights = 0 * self.weights
        for link in self._motion.links:
            link.source = NO_SOURCE

    def follows(self, frame: MeasuredFrame | None) -> bool:
        links = zip(self._motion.links, self.weights[POSITION], strict=True)
        return any(frame and link.source == frame.row and weight for link, weight in links)

    def add(self, frame: MeasuredFrame) -> int:
        """Link a frame, unless it is linked, and return the link's index."""
        links, travels = self._motion.links, self._motion.travels
        for index, link in enumerate(links):
            if link.source == frame.row:
                return index
        for index, link in enumerate(links):
            if not link.interval:
                link.start, link.interval, link.source = frame.time, BLEND_TIME, frame.row
                travels[index], seconds = 0.0, np.arange(3) * BLEND_TIME / SECOND
                for column, x, v in zip(
                    self._columns, frame.pose.position, frame.velocity, strict=True
                ):
                    if column >= 0:
                        travels[index, :, POSITION, column] = x + v * seconds
                        travels[index, :, VELOCITY, column] = v
                return index
        raise ValueError(f"the robot is still leaving {MAX_LINKS} other moving frames")

    def pose_of(self, frame: MeasuredFrame) -> Pose:
        """Return where the frame is taken to be at the takeover."""
        index, columns = self.add(frame), np.array(self._columns)
        position = np.where(
            columns >= 0, self._travels()[POSITION, index, columns], frame.pose.position
        )
        return Pose(frame.pose.rotation, position)

    def relative(self, point: Floats) -> Floats:
        """Return a set-point with its weights, and without the rates that the frames give it."""
        (weights, slopes, _), (_, velocities, accelerations) = self.weights, self._travels()
        point, width = point.copy(), velocities.shape[1]
        point[VELOCITY, :width] -= weights @ velocities
        point[ACCELERATION, :width] -= weights @ accelerations + 2 * slopes @ velocities
        point[:, -MAX_LINKS:] = self.weights
        return point

    def drift(self) -> Floats | None:
        """Return `Route.drift`."""
        motion = self._motion
        is_used = self.weights.any(axis=0) | (np.asarray(motion.links)["source"] != NO_SOURCE)
        drift = np.zeros((motion.knots.shape[2], motion.travels.shape[3]))
        drift[-MAX_LINKS:] = motion.travels[:, -1, VELOCITY] * is_used[:, None]
        return drift if is_used.any() else None

    def attached(self, planned: Spline) -> Spline:
        """Return the planner's motion as the loop needs it: relative to the frames' origins."""
        origins = self._travels()[POSITION]
        planned.knots[:, :, : origins.shape[1]] -= planned.knots[:, :, -MAX_LINKS:] @ origins
        # The old motion may still need a link that this one does not, so none is freed here.
        return planned._replace(links=self._motion.links, travels=self._motion.travels)

    def _travels(self) -> Floats:
        """Return the links' travels at the takeover, as (3, links, coordinates)."""
        travels = np.zeros((3, MAX_LINKS, self._motion.travels.shape[3]))
        for index, link in enumerate(self._motion.links):
            for column in self._columns if link.interval else ():
                if column >= 0:
                    travels[:, index, column] = travel_at(self._motion, index, self._time, column)
        return travels
