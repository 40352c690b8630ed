"""The coordinates in which motions are given: pose coordinates of the task link, and joints."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, UnreachableError, unknown_name
from mb_dynamics.model.mechanism import POSE_COORDINATES, LinkFrame
from mb_dynamics.model.spatial import skew
from mb_dynamics.solver.angles import (
    LOCKED,
    PITCH,
    AngleOrigin,
    angle_origin,
    nearest_rpy,
    rpy_axes,
)
from mb_dynamics.solver.kinematics import propagate_rates
from mb_dynamics.solver.manifold import close_loops
from mb_dynamics.solver.system import Configuration, System, least_squares, rank

_LONGEST_STEP = 0.15
_FARTHEST = 1e12
# Measured positions of redundant actuators disagree a little. This much is tolerated.
_TOLERATED_DISAGREEMENT = 0.02


def as_names(names: Sequence[str]) -> list[str]:
    """Return a list of names. One string may hold several, as on the command line."""
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


class Coordinates:
    """Named coordinates of a mechanism, measured so that angles are continuous from home."""

    def __init__(self, home: Configuration, names: Sequence[str]) -> None:
        system, task = home.system, home.system.mechanism.task
        self.names = tuple(names)
        self._home = home
        self._link = task.link if task else system.mechanism.root
        #: Each coordinate's place among the six pose coordinates, followed by the joints.
        self.slots = [_slot(system, name) for name in self.names]
        if len(set(self.names)) < len(self.names):
            raise DescriptionError(f"a coordinate is named twice in: {', '.join(self.names)}")
        self.scale = np.concatenate([[system.size] * 3, [1.0] * 3, system.joint_scale])[self.slots]
        #: Whether each is in metres, and not in radians.
        self.are_lengths = np.concatenate([[True] * 3, [False] * 3, system.tree.slides])[
            self.slots
        ].astype(bool)

    @cached_property
    def angle_origin(self) -> AngleOrigin:
        """Where the task link's angles start. The task's own pitch decides, if it has one."""
        task = self._home.system.mechanism.task
        own = task.coordinates if task else ()
        named = own if "pitch" in own else (*own, *self.names)
        return angle_origin(self._home, self._link, named)

    @property
    def includes_fixed_pose(self) -> bool:
        """Whether some are pose coordinates of a link that no joint moves."""
        system = self._home.system
        is_fixed = system.sites.of(LinkFrame(self._link)).body == system.joint_count
        return is_fixed and min(self.slots, default=6) < len(POSE_COORDINATES)

    @property
    def is_gimbal_locked_at_home(self) -> bool:
        """Whether roll or yaw is among them, and is undefined at home."""
        has_outer_angle = not {3, 5}.isdisjoint(self.slots)
        return has_outer_angle and abs(np.cos(self.angle_origin.at_home[PITCH])) < LOCKED

    def at(self, configuration: Configuration) -> Floats:
        return self._values(configuration, self._rpy_from_home(configuration))

    def jacobian(self, configuration: Configuration) -> Floats:
        """Return ∂x/∂q. It is dimensionless, like all Jacobians of a configuration."""
        return self._jacobian(configuration, self._rpy_from_home(configuration))

    def set_point(
        self, configuration: Configuration, velocities: Floats, accelerations: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return x, v = J q̇ and a = J q̈ + J̇ q̇ for this motion of the joints, in SI units."""
        system, bodies = configuration.system, configuration.bodies
        propagate_rates(system.tree, bodies, velocities, accelerations)
        body, pose = system.sites.of(LinkFrame(self._link))
        rotation, _, omega, velocity, alpha, acceleration = (part[body] for part in bodies)
        lever, rpy = rotation @ pose.position, self._rpy_from_home(configuration)
        relative, axes = skew(omega) @ lever, rpy_axes(rpy)
        acceleration = acceleration + skew(alpha) @ lever + skew(omega) @ relative
        # ω = E ṙ and α = E r̈ + Ė ṙ. Yaw turns the pitch axis, and both turn the roll axis.
        rates = least_squares(axes, omega)
        roll, pitch, yaw = (axes * rates).T
        second_rates = least_squares(axes, alpha - skew(yaw) @ pitch - skew(yaw + pitch) @ roll)
        v = np.concatenate([velocity + relative, rates, velocities])
        a = np.concatenate([acceleration, second_rates, accelerations])
        return self._values(configuration, rpy), v[self.slots], a[self.slots]

    def reach(self, target: Floats, start: Configuration) -> Configuration:
        """Solve the inverse kinematics from `start`, by Gauss-Newton steps in a trust region."""
        if (np.abs(target) > _FARTHEST * self.scale).any():
            raise UnreachableError(f"{self.describe(target)} is out of reach")
        rpy = self._rpy_from_home(start)
        configuration, error = start, (target - self._values(start, rpy)) / self.scale
        radius = _LONGEST_STEP
        for _ in range(200 + int(min(50 * np.abs(error).max(initial=0.0), 5000))):
            jacobian = self._jacobian(configuration, rpy) @ configuration.tangents
            step = configuration.tangents @ least_squares(jacobian, error)
            length = np.abs(step).max()
            if length < 1e-11 or radius < 1e-11:
                break
            trial = close_loops(configuration.stepped(step * min(1.0, radius / length)))
            trial_rpy = self._rpy_near(trial, rpy)
            trial_error = (target - self._values(trial, trial_rpy)) / self.scale
            if trial.is_closed and np.linalg.norm(trial_error) < np.linalg.norm(error):
                configuration, rpy, error = trial, trial_rpy, trial_error
                radius = min(2 * radius, _LONGEST_STEP)
            else:
                radius = min(radius, length) / 4
        else:
            if radius == _LONGEST_STEP:
                raise UnreachableError(f"{self.describe(target)} is too far to go in one step")
        redundant = len(target) > rank(self.jacobian(self._home) @ self._home.tangents)
        if np.abs(error).max(initial=0.0) > (_TOLERATED_DISAGREEMENT if redundant else 1e-9):
            raise UnreachableError(
                f"{self.describe(target)} is out of reach; going straight there, the mechanism "
                f"gets as far as {self.describe(self._values(configuration, rpy))}"
            )
        return configuration

    def describe(self, values: Floats) -> str:
        pairs = zip(self.names, values, strict=True)
        return ", ".join(f"{name}={value + 0.0:.6g}" for name, value in pairs)

    def _values(self, configuration: Configuration, rpy: Floats) -> Floats:
        position = configuration.pose(LinkFrame(self._link)).position
        angles = rpy + self.angle_origin.offset
        return np.concatenate([position, angles, configuration.positions])[self.slots]

    def _jacobian(self, configuration: Configuration, rpy: Floats) -> Floats:
        joints = np.eye(configuration.system.joint_count)
        if min(self.slots, default=0) >= len(POSE_COORDINATES):
            return joints[np.subtract(self.slots, len(POSE_COORDINATES))]
        linear, angular = configuration.link_jacobians(self._link)
        rates = least_squares(rpy_axes(rpy), angular)
        return np.vstack([linear / configuration.system.size, rates, joints])[self.slots]

    def _rpy_from_home(self, configuration: Configuration) -> Floats:
        rpy = self.angle_origin.at_home
        if any(3 <= slot < 6 for slot in self.slots):
            step = self._home.step_to(configuration.positions)
            for fraction in np.linspace(0.0, 1.0, 2 + int(min(np.abs(step).max(), 1e4) / 0.5))[1:]:
                rpy = self._rpy_near(self._home.stepped(fraction * step), rpy)
        return rpy

    def _rpy_near(self, configuration: Configuration, previous: Floats) -> Floats:
        return nearest_rpy(configuration.pose(self.angle_origin.frame).rotation, previous)


def _slot(system: System, name: str) -> int:
    task, joints = system.mechanism.task, system.mechanism.joint_index
    if task and name in POSE_COORDINATES and (name in task.coordinates or name not in joints):
        return POSE_COORDINATES.index(name)
    if name in joints:
        return len(POSE_COORDINATES) + joints[name]
    if name in POSE_COORDINATES:
        raise DescriptionError(f"the coordinate '{name}' needs a task link; add a <task>")
    valid = [*(POSE_COORDINATES if task else ()), *joints]
    raise DescriptionError(unknown_name("coordinate", name, valid))
