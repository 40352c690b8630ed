"""`GazeboPhysics`: real Gazebo in the place of `Simulator`."""

from math import inf, isclose
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.core.errors import DescriptionError, SingularityError, unknown_name
from mb_dynamics.gazebo.dampers import note_lost_forces, take_out_dampers
from mb_dynamics.gazebo.linkage import linkage_at, note_passed_stops
from mb_dynamics.gazebo.sdf import Sdf
from mb_dynamics.gazebo.server import Server, States
from mb_dynamics.model.mechanism import Limits, LinkFrame
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.model.spatial import skew
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.constraints import owners
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration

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
        #: By link, the wrench and whether it turns with the link.
        self._pushes: dict[str, tuple[Floats, bool]] = {}
        self._server: Server | None = None
        # A trial, so that what Gazebo cannot do shows before the run.
        self.reset()
        self.step(np.zeros(len(robot.actuators)), physics_step)
        self.reset()

    def reset(self) -> None:
        """Start again at time 0, at rest at home. The payload, wrenches and brakes stay."""
        self._server, self._steps = None, 0
        self._states: States = {}
        self._configuration, self._velocities = (
            self.robot.home_configuration,
            np.zeros_like(self.robot.home),
        )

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
        # A wrench is turned and moved with its link before each step.
        configuration, singly = self._configuration, steps - 1 if self._pushes else 0
        for _ in range(singly):
            positions, _ = self._joint_state(server.run(1, commands, self._wrenches(configuration)))
            configuration = configuration.system.at(positions)
        self._accept(server.run(steps - singly, commands, self._wrenches(configuration)), dt)
        self._server, self._steps = server, self._steps + steps

    def set_wrench(
        self, link: str, wrench: ArrayLike | None, *, turns_with_link: bool = False
    ) -> None:
        """From now on, let a force and a moment act on a link, at its origin.

        They are in the root's axes, or the link's. It replaces the link's last one, and None
        removes that.
        """
        if link not in self.robot.mechanism.links:
            raise ValueError(unknown_name("link", link, self.robot.mechanism.links))
        if wrench is None:
            self._pushes.pop(link, None)
        else:
            self._pushes[link] = frozen(checked("wrench", wrench, (6,))), turns_with_link

    @property
    def time(self) -> float:
        return self._steps * self._physics_step

    @property
    def positions(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return self._configuration.positions.copy()

    @property
    def velocities(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return self._velocities.copy()

    @property
    def loop_gap(self) -> float:
        """The widest opening of a loop, in m."""
        return self._configuration.loop_gap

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
        linkage = linkage_at(robot.home_configuration, self._payload.body)
        dampers = take_out_dampers(linkage, self._physics_step)
        note_lost_forces(linkage, self._physics_step)
        # As in `Simulator`, joints have stops, but neither efforts nor velocities are clipped.
        stops = zip(robot.joints, stops_of(robot).T.tolist(), strict=True)
        limits = {joint: Limits(lower, upper, effort=_NO_LIMIT) for joint, (lower, upper) in stops}
        note_passed_stops(linkage, limits, robot.system.size)
        if linkage.losses:
            raise DescriptionError(
                f"{linkage.losses[0]}. The builtin physics can simulate this robot"
            )
        sdf = Sdf(robot.mechanism, linkage, limits, self._physics_step, real_time_factor=0.0)
        sdf.world.set("name", f"world_{uuid4().hex}")
        self._names = {pair.name: sdf.names[pair] for pair in linkage.pairs if pair.joint}
        self._bodies = {
            link: (sdf.names[body], LinkFrame(body.name))
            for body in linkage.bodies
            for link in body.links
        }
        joints = [sdf.names[pair] for pair in linkage.pairs]
        return Server(sdf.text, joints, self._states, {sdf.names[p]: d for p, d in dampers.items()})

    def _wrenches(self, configuration: Configuration) -> dict[str, Floats]:
        """As the server takes them. Links that are fixed to each other are one link there."""
        wrenches: dict[str, Floats] = {}
        for link, (wrench, turns) in self._pushes.items():
            (name, body), pose = self._bodies[link], configuration.pose(LinkFrame(link))
            force, moment = wrench.reshape(2, 3) @ (pose.rotation.T if turns else np.eye(3))
            lever = pose.position - configuration.pose(body).position
            moved = np.concatenate([force, moment + skew(lever) @ force])
            wrenches[name] = wrenches.get(name, 0.0) + moved
        return wrenches

    def _joint_state(self, states: States) -> tuple[Floats, Floats]:
        held = [0.0], [0.0]
        rows = [states[self._names[j]] if j in self._names else held for j in self.robot.joints]
        travel, velocities = np.array(rows)[:, :, 0].T
        return self.robot.home + travel, velocities

    def _accept(self, states: States, dt: float) -> None:
        """Gazebo runs on whatever happens, so its results are checked here."""
        robot, time, system = self.robot, self.time + dt, self._configuration.system
        positions, velocities = self._joint_state(states)
        # Having diverged, it may stop every joint, so look at how far they went too.
        speeds = np.abs([velocities, (positions - self._configuration.positions) / dt]).max(axis=0)
        if not (speeds * self._physics_step < _WILD * system.joint_scale).all():
            fastest = robot.joints[np.argmax(speeds / system.joint_scale)]
            raise SingularityError(
                f"at t={time:.6g} s the motion of '{fastest}' diverges in Gazebo"
            )
        configuration = system.at(positions)
        if np.abs(configuration.residual).max(initial=0.0) > _OPEN:
            owner = system.constraints.owner[np.abs(configuration.residual).argmax()]
            raise SingularityError(
                f"at t={time:.6g} s Gazebo no longer holds {owners(robot.mechanism)[owner]}; "
                f"lower the efforts, or physics_step from {self._physics_step:g} s"
            )
        self._states, self._configuration, self._velocities = states, configuration, velocities
