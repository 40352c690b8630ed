"""`GazeboPhysics`: real Gazebo in the place of `Simulator`."""

from math import inf, isclose
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.errors import DescriptionError, SingularityError
from mb_dynamics.gazebo.dampers import note_lost_forces, take_out_dampers
from mb_dynamics.gazebo.linkage import linkage_at, note_passed_stops
from mb_dynamics.gazebo.sdf import Sdf
from mb_dynamics.gazebo.server import Server, States
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.robot import Robot
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.constraints import owners

#: A loop counts as open beyond this share of the longest link, or this many radians.
_OPEN = 0.02
#: In the same units, a joint that goes so far in one physics step has diverged.
_WILD = 3.0
#: Gazebo's brakes need a finite effort limit.
_NO_LIMIT = 1e15


class GazeboPhysics:
    """Steps Gazebo by `physics_step` seconds at a time. It starts at rest at home.

    A running Gazebo can change neither a link's inertia nor a driven joint into a braked one, so
    for those a new server takes over the state.
    """

    def __init__(self, robot: Robot, physics_step: float) -> None:
        if not 1e-6 <= physics_step <= 0.1:
            raise ValueError(f"physics_step is {physics_step}; it must lie between 1e-6 and 0.1 s")
        self.robot, self._physics_step = robot, physics_step
        self._payload, self._braked = Payload(0.0), False
        self._server: Server | None = None
        # A trial, so that what Gazebo cannot do shows before the run.
        self.reset()
        self.step(np.zeros(len(robot.actuators)), physics_step)
        self.reset()

    def reset(self) -> None:
        """Start again at time 0, at rest at home. The payload and the brakes stay."""
        self._server, self._steps = None, 0
        self._states: States = {}
        self._posture, self._velocities = self.robot.home_posture, np.zeros_like(self.robot.home)

    def step(self, effort: ArrayLike, dt: float) -> None:
        """Advance by `dt`, a whole number of physics steps. A step that fails changes nothing."""
        efforts = checked("effort", effort, (len(self.robot.actuators),)).tolist()
        steps = round(dt / self._physics_step) if 0 < dt < inf else 0
        if not (steps and isclose(steps * self._physics_step, dt, rel_tol=1e-6)):
            raise ValueError(
                f"a step of {dt:g} s is no whole number of Gazebo's steps of "
                f"{self._physics_step:g} s; change one of the two"
            )
        server, self._server = self._server or self._start(), None
        commands = {
            self._names[actuator]: None if self._braked else value
            for actuator, value in zip(self.robot.actuators, efforts, strict=True)
        }
        self._accept(server.run(steps, commands), dt)
        self._server, self._steps = server, self._steps + steps

    @property
    def time(self) -> float:
        return self._steps * self._physics_step

    @property
    def positions(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return self._posture.positions.copy()

    @property
    def velocities(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return self._velocities.copy()

    @property
    def loop_gap(self) -> float:
        """The widest opening of a loop, in m."""
        return self._posture.loop_gap

    @property
    def payload(self) -> Payload:
        """What the task link carries. It joins or leaves at the link's own velocity."""
        return self._payload

    @payload.setter
    def payload(self, payload: Payload | float) -> None:
        payload = carried_by(self.robot.mechanism, payload)
        if (payload.parameters != self._payload.parameters).any():
            self._payload, self._server = payload, None

    @property
    def braked(self) -> bool:
        """Whether brakes hold the actuators still. They stop a moving robot in the next step."""
        return self._braked

    @braked.setter
    def braked(self, braked: bool) -> None:
        if braked and not self._braked:
            self._server = None
        self._braked = bool(braked)

    def _start(self) -> Server:
        robot = self.robot
        linkage = linkage_at(robot.home_posture, self._payload.body)
        dampers = take_out_dampers(linkage, self._physics_step)
        note_lost_forces(linkage, self._physics_step)
        # As in `Simulator`, joints have stops, but neither efforts nor velocities are clipped.
        stops = zip(robot.joints, stops_of(robot).T.tolist(), strict=True)
        limits = {joint: Limits(lower, upper, effort=_NO_LIMIT) for joint, (lower, upper) in stops}
        note_passed_stops(linkage, limits, robot.home_posture.system.size)
        if linkage.losses:
            raise DescriptionError(
                f"{linkage.losses[0]}. The builtin physics can simulate this robot"
            )
        sdf = Sdf(robot.mechanism, linkage, limits, self._physics_step, real_time_factor=0.0)
        sdf.world.set("name", f"world_{uuid4().hex}")
        self._names = {pair.name: sdf.names[pair] for pair in linkage.pairs if pair.joint}
        joints = [sdf.names[pair] for pair in linkage.pairs]
        return Server(sdf.text, joints, self._states, {sdf.names[p]: d for p, d in dampers.items()})

    def _accept(self, states: States, dt: float) -> None:
        """Gazebo runs on whatever happens, so its results are checked here."""
        robot, time, system = self.robot, self.time + dt, self._posture.system
        held = [0.0], [0.0]
        rows = [states[self._names[j]] if j in self._names else held for j in robot.joints]
        travel, velocities = np.array(rows)[:, :, 0].T
        positions = robot.home + travel
        # Having diverged, it may stop every joint, so look at how far they went too.
        speeds = np.abs([velocities, (positions - self._posture.positions) / dt]).max(axis=0)
        if not (speeds * self._physics_step < _WILD * system.joint_scale).all():
            fastest = robot.joints[np.argmax(speeds / system.joint_scale)]
            raise SingularityError(
                f"at t={time:.6g} s the motion of '{fastest}' diverges in Gazebo"
            )
        posture = system.at(positions)
        if np.abs(posture.residual).max(initial=0.0) > _OPEN:
            owner = system.constraints.owner[np.abs(posture.residual).argmax()]
            raise SingularityError(
                f"at t={time:.6g} s Gazebo no longer holds {owners(robot.mechanism)[owner]}; "
                f"lower the efforts, or physics_step from {self._physics_step:g} s"
            )
        self._states, self._posture, self._velocities = states, posture, velocities
