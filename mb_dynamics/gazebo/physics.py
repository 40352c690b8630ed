"""`GazeboPhysics`, which has the interface of `Simulator` and runs Gazebo."""

from math import inf, isclose
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.core.errors import SingularityError, unknown_name
from mb_dynamics.gazebo.dampers import extract_dampers, refuse_lost_forces
from mb_dynamics.gazebo.linkage import build_model, refuse_exceeded_limits
from mb_dynamics.gazebo.sdf import Sdf, checked_step
from mb_dynamics.gazebo.server import Server, States
from mb_dynamics.model.mechanism import Limits, LinkFrame
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.model.spatial import skew
from mb_dynamics.simulation.stops import refuse_stops_of_another_mode, stops_of
from mb_dynamics.solver.constraints import constraint_names
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration

#: A loop counts as open beyond this residual, in radians or in lengths of the longest link.
_MAX_RESIDUAL = 0.02
#: A joint that moves this far in one physics step, in the same units, has diverged.
_MAX_TRAVEL = 3.0
#: Gazebo can brake a joint only if its effort limit is finite.
_NO_LIMIT = 1e15


class GazeboPhysics:
    """Steps Gazebo by `physics_step` seconds at a time. It starts at rest at home.

    A running Gazebo can neither change a link's inertia nor brake a joint that has had an effort.
    For those changes, a new server takes over the state.
    """

    def __init__(self, robot: Robot, physics_step: float) -> None:
        refuse_stops_of_another_mode(robot)
        self.robot, self._physics_step = robot, checked_step("physics_step", physics_step)
        self._payload, self._braked = Payload(0.0), False
        #: The external wrench on each link, and whether it turns with the link.
        self._external: dict[str, tuple[Floats, bool]] = {}
        self._server: Server | None = None
        # A trial step reveals before the run whether Gazebo can simulate this robot.
        self.reset()
        self.step(np.zeros(len(robot.actuators)), physics_step)
        self.reset()

    def reset(self) -> None:
        """Start again at time 0, at rest at home. The payload, wrenches and brakes stay."""
        self._server, self._steps = None, 0
        self._states: States = {}
        self._configuration = self.robot.home_configuration
        self._velocities = np.zeros_like(self.robot.home)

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
        # A wrench moves with its link, so it must be updated before each physics step.
        configuration, single_steps = self._configuration, steps - 1 if self._external else 0
        for _ in range(single_steps):
            positions, _ = self._joint_state(server.run(1, commands, self._wrenches(configuration)))
            configuration = configuration.system.at(positions)
        self._accept(server.run(steps - single_steps, commands, self._wrenches(configuration)), dt)
        self._server, self._steps = server, self._steps + steps

    def set_wrench(
        self, link: str, wrench: ArrayLike | None, *, turns_with_link: bool = False
    ) -> None:
        """Apply a force and a moment at a link's origin, in the root's axes or in the link's.

        The wrench lasts until another replaces it, or until None removes it.
        """
        if link not in self.robot.mechanism.links:
            raise ValueError(unknown_name("link", link, self.robot.mechanism.links))
        if wrench is None:
            self._external.pop(link, None)
        else:
            self._external[link] = frozen(checked("wrench", wrench, (6,))), turns_with_link

    @property
    def time(self) -> float:
        return self._steps * self._physics_step

    @property
    def positions(self) -> Floats:
        """The positions of all joints, in the order of `robot.joints`."""
        return self._configuration.positions.copy()

    @property
    def velocities(self) -> Floats:
        """The velocities of all joints, in the order of `robot.joints`."""
        return self._velocities.copy()

    @property
    def loop_gap(self) -> float:
        """The largest closure error of any loop, in m."""
        return self._configuration.loop_gap

    @property
    def payload(self) -> Payload:
        """The task link's payload. Changing it leaves the velocities as they are."""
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
        linkage = build_model(robot.home_configuration, self._payload.body)
        dampers = extract_dampers(linkage, self._physics_step)
        refuse_lost_forces(linkage, self._physics_step, "physics_step")
        # As in `Simulator`, joints have stops, but neither efforts nor velocities are clipped.
        stops = zip(robot.joints, stops_of(robot).T.tolist(), strict=True)
        limits = {joint: Limits(lower, upper, effort=_NO_LIMIT) for joint, (lower, upper) in stops}
        refuse_exceeded_limits(linkage, limits, robot.system.size)
        sdf = Sdf(robot.mechanism, linkage, limits, self._physics_step, real_time_factor=0.0)
        sdf.world.set("name", f"world_{uuid4().hex}")
        self._names = {pair.name: sdf.names[pair] for pair in linkage.pairs if pair.source}
        self._bodies = {
            link: (sdf.names[body], LinkFrame(body.name))
            for body in linkage.bodies
            for link in body.links
        }
        joints = [sdf.names[pair] for pair in linkage.pairs]
        return Server(sdf.text, joints, self._states, {sdf.names[p]: d for p, d in dampers.items()})

    def _wrenches(self, configuration: Configuration) -> dict[str, Floats]:
        """Return the total wrench on each SDF link, about its origin and in the world's axes."""
        wrenches: dict[str, Floats] = {}
        for link, (wrench, is_local) in self._external.items():
            (name, body), pose = self._bodies[link], configuration.pose(LinkFrame(link))
            force, moment = wrench.reshape(2, 3) @ (pose.rotation.T if is_local else np.eye(3))
            offset = pose.position - configuration.pose(body).position
            moved = np.concatenate([force, moment + skew(offset) @ force])
            wrenches[name] = wrenches.get(name, 0.0) + moved
        return wrenches

    def _joint_state(self, states: States) -> tuple[Floats, Floats]:
        held = [0.0], [0.0]
        rows = [states[self._names[j]] if j in self._names else held for j in self.robot.joints]
        travel, velocities = np.array(rows)[:, :, 0].T
        return self.robot.home + travel, velocities

    def _accept(self, states: States, dt: float) -> None:
        """Check and store a step's result, since Gazebo itself never reports a failure."""
        robot, time, system = self.robot, self.time + dt, self._configuration.system
        positions, velocities = self._joint_state(states)
        # After diverging, Gazebo may report velocities of 0, so check the distance travelled too.
        speeds = np.abs([velocities, (positions - self._configuration.positions) / dt]).max(axis=0)
        if not (speeds * self._physics_step < _MAX_TRAVEL * system.joint_scale).all():
            fastest = robot.joints[np.argmax(speeds / system.joint_scale)]
            raise SingularityError(
                f"at t={time:.6g} s the motion of '{fastest}' diverges in Gazebo"
            )
        configuration = system.at(positions)
        if np.abs(configuration.residual).max(initial=0.0) > _MAX_RESIDUAL:
            owner = system.constraints.owner[np.abs(configuration.residual).argmax()]
            constraint = constraint_names(robot.mechanism)[owner]
            raise SingularityError(
                f"at t={time:.6g} s Gazebo no longer holds {constraint}; "
                f"lower the efforts, or physics_step from {self._physics_step:g} s"
            )
        self._states, self._configuration, self._velocities = states, configuration, velocities
