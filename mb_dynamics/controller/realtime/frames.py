"""Moving frames, such as belts: their measurements, and how the reference follows them."""

from math import isfinite, sqrt

from mb_dynamics.controller.checking import can_follow, can_stop
from mb_dynamics.controller.model import copy_memory
from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.problems import Problem, diagnose
from mb_dynamics.controller.realtime.reference import follows_frame
from mb_dynamics.controller.realtime.transitions import fire, fire_for
from mb_dynamics.controller.state import BAD_FRAME, Controller, MovingFrames, motion_in
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import copy_into, copy_rows, fill, inner_product
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    NO_SOURCE,
    POSITION,
    SECOND,
    VELOCITY,
    Spline,
    coast,
    travel_at,
)

#: The parts of a measurement: the pose in the root's frame, and the twist in the frame's own axes.
ORIGIN, ORIENTATION, LINEAR, ANGULAR = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)
MEASUREMENT_SIZE = 13
#: The reference joins a frame's forecast within this time, or more if the correction would
#: otherwise need a higher acceleration, in m/s².
BLEND_TIME, _GENTLE = SECOND // 60, 5.0

# Time constants in seconds: of the acceleration, and of the error of the given velocity.
_ACCELERATION_LAG, _ERROR_LAG = 0.004, 0.1
# Less is noise: a turn in rad or rad/s, and a speed in m/s.
_NO_TURN, _NO_SPEED = 2e-3, 1e-3


@inner
def take_frame(controller: Controller, row: int, stamp: int, measured: Floats) -> None:
    """Store a frame's measurement, and steer a reference that follows it. `measured` is changed."""
    frames, now, settings = controller.frames, controller.state.now, controller.checker.settings
    sample, stamp = frames.samples[row], stamp or now
    if stamp == sample.time:
        return
    problem, value = _problem_of(controller, sample.time, stamp, measured)
    if problem != Problem.NONE:
        diagnose(controller.diagnostics[BAD_FRAME], problem, now, 0, value, 0.0)
        return
    is_recent = 0 < stamp - sample.time <= settings.frame_timeout
    elapsed = (stamp - sample.time) / SECOND
    is_continued = is_recent and not _has_jumped(controller, row, elapsed, measured)
    sample.time, sample.count = stamp, sample.count + 1 if is_continued else 0
    _estimate(frames, row, elapsed, measured)

    reference = controller.reference
    motion = motion_in(reference.motions, reference.active.slot)
    for index, link in enumerate(motion.links):
        if link.source != row or now >= link.until or not follows_frame(reference, now):
            continue
        if not is_continued:
            fire(controller, Event.STOP, Problem.FRAME_JUMP)
        elif not controller.state.is_reserved and not _steer(controller, motion, index):
            fire(controller, Event.STOP, Problem.FRAME_TOO_FAST)


@inner
def lost_frame(controller: Controller) -> int:
    """Return the row of the frame that has been lost for longest, for a new one, or else −1."""
    samples, oldest = controller.frames.samples, 0
    for row, sample in enumerate(samples):
        if sample.time < samples[oldest].time:
            oldest = row
    age = abs(controller.state.now - samples[oldest].time)
    return oldest if age > 2 * controller.checker.settings.frame_timeout else -1


@inner
def guard_frames(controller: Controller) -> None:
    """Stop when a frame is lost, or in the last cycle from which a stop is within the limits."""
    reference, checker, now = controller.reference, controller.checker, controller.state.now
    motion = motion_in(reference.motions, reference.active.slot)
    for link in motion.links:
        if link.source != NO_SOURCE and now < link.until:
            age = now - controller.frames.samples[link.source].time
            if age > checker.settings.frame_timeout:
                fire_for(controller, Event.STOP, Problem.FRAME_LOST, 0, age / SECOND, 0.0)
                return
    if not can_stop(checker, reference.memory, motion, now + checker.settings.period):
        fire(controller, Event.STOP, Problem.FRAME_TOO_FAST)


@inner
def _problem_of(
    controller: Controller, last: int, stamp: int, measured: Floats
) -> tuple[Problem, float]:
    """Validate a measurement, and bring its velocity into the root's axes."""
    now, timeout = controller.state.now, controller.checker.settings.frame_timeout
    if not isfinite(inner_product(measured, measured)):
        return Problem.NOT_FINITE, 0.0
    if abs(stamp - now) > timeout:
        return Problem.LATE if stamp < now else Problem.EARLY, abs(stamp - now) / SECOND
    if stamp < last <= now + timeout:
        return Problem.OUT_OF_ORDER, (last - stamp) / SECOND
    if inner_product(measured[ANGULAR], measured[ANGULAR]) > _NO_TURN**2:
        return Problem.FRAME_TURNS, 0.0
    _normalize(measured[ORIENTATION])
    _rotate(measured[ORIENTATION], measured[LINEAR])
    for axis, speed in enumerate(measured[LINEAR]):
        if controller.frames.columns[axis] < 0 and abs(speed) > _NO_SPEED:
            return Problem.FRAME_OFF_AXIS, speed
    return Problem.NONE, 0.0


@inner
def _has_jumped(controller: Controller, row: int, elapsed: float, measured: Floats) -> bool:
    frames, point = controller.frames, controller.frames.points[row]
    for axis in range(3):
        travel = measured[ORIGIN][axis] - point[POSITION, axis]
        if (
            abs(travel - point[VELOCITY, axis] * elapsed)
            > controller.checker.settings.max_reference_jump
        ):
            return True
    # Two unit quaternions differ by the angle θ if their product is cos(θ / 2).
    return 1 - abs(inner_product(frames.orientations[row], measured[ORIENTATION])) > _NO_TURN**2 / 8


@inner
def _estimate(frames: MovingFrames, row: int, elapsed: float, measured: Floats) -> None:
    """The positions correct the given velocity, which may be missing or scaled wrongly."""
    point = frames.points[row]
    errors = frames.velocity_errors[row]
    count = frames.samples[row].count
    if not count:
        copy_into(frames.orientations[row], measured[ORIENTATION])
        fill(errors, 0.0)
        fill(point[ACCELERATION], 0.0)
    for axis in range(3):
        position, given = measured[ORIGIN][axis], measured[LINEAR][axis]
        if count:
            before = point[VELOCITY, axis] - errors[axis]
            error = (position - point[POSITION, axis]) / elapsed - (given + before) / 2
            errors[axis] += (error - errors[axis]) * min(max(elapsed / _ERROR_LAG, 1 / count), 1.0)
            change = given - before - point[ACCELERATION, axis] * elapsed
            point[ACCELERATION, axis] += change / (elapsed + _ACCELERATION_LAG)
        point[POSITION, axis], point[VELOCITY, axis] = position, given + errors[axis]


@inner
def _steer(controller: Controller, motion: Spline, index: int) -> bool:
    """Blend a link's travel into its frame's forecast, if the limits allow that."""
    frames, checker, now = controller.frames, controller.checker, controller.state.now
    link, knots, previous = motion.links[index], motion.travels[index], controller.frames.previous
    start, interval, point = link.start, link.interval, frames.points[link.source]
    age, miss = (now - frames.samples[link.source].time) / SECOND, 0.0
    for knot in range(3):
        copy_rows(previous[knot], knots[knot])
    for axis, column in enumerate(frames.columns):
        if column >= 0:
            knots[0, 0, column], knots[0, 1, column], knots[0, 2, column] = travel_at(
                motion, index, now, column
            )
            _forecast(point, axis, age, knots[1], column)
            miss = max(miss, abs(knots[1, POSITION, column] - knots[0, POSITION, column]))
    # A quintic's peak acceleration is 5.8 times its travel over its duration squared.
    link.start, link.interval = now, max(BLEND_TIME, int(sqrt(5.8 * miss / _GENTLE) * SECOND))
    seconds = link.interval / SECOND
    for axis, column in enumerate(frames.columns):
        if column >= 0:
            _forecast(point, axis, age + seconds, knots[1], column)
    coast(knots[1], seconds, knots[2])
    copy_memory(checker.trial, controller.reference.memory)
    if can_follow(checker, motion, now, now + link.interval, False) and can_stop(
        checker, controller.reference.memory, motion, now
    ):
        return True
    link.start, link.interval = start, interval
    for knot in range(3):
        copy_rows(knots[knot], previous[knot])
    return False


@inner
def _forecast(point: Floats, axis: int, seconds: float, knot: Floats, column: int) -> None:
    velocity, acceleration = point[VELOCITY, axis], point[ACCELERATION, axis]
    knot[POSITION, column] = (
        point[POSITION, axis] + (velocity + acceleration * seconds / 2) * seconds
    )
    knot[VELOCITY, column] = velocity + acceleration * seconds
    knot[ACCELERATION, column] = acceleration


@inner
def _normalize(quaternion: Floats) -> None:
    """All zeros, as in a message that was not filled in, is no rotation."""
    norm = sqrt(inner_product(quaternion, quaternion))
    for index in range(4):
        quaternion[index] = quaternion[index] / norm if norm else 1.0 * (index == 3)


@inner
def _rotate(quaternion: Floats, vector: Floats) -> None:
    """v += w t + q × t, with t = 2 q × v."""
    x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    tx = 2 * (y * vector[2] - z * vector[1])
    ty = 2 * (z * vector[0] - x * vector[2])
    tz = 2 * (x * vector[1] - y * vector[0])
    vector[0] += w * tx + y * tz - z * ty
    vector[1] += w * ty + z * tx - x * tz
    vector[2] += w * tz + x * ty - y * tx
