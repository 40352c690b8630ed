"""`Simulator`: a robot's forward dynamics, stepped in time."""

from collections.abc import Mapping
from math import inf

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.errors import DescriptionError, SingularityError, listing
from mb_dynamics.jit import WRONG_TYPES
from mb_dynamics.model.mechanism import Frame
from mb_dynamics.model.payload import Payload, as_payload
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.robot import Robot
from mb_dynamics.simulation import runge_kutta
from mb_dynamics.simulation.clock import tick
from mb_dynamics.simulation.dynamics import new_world, settle
from mb_dynamics.simulation.fast_steps import FastSteps
from mb_dynamics.simulation.initial import initial_state
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver import kinematics, newton_euler

_FINEST_TOLERANCE, _COARSEST_TOLERANCE = 1e-15, 1e-2
# Once the fast steps have declined, asking them again costs as much as a few general steps.
_STEPS_BETWEEN_TRIES = 25


class Simulator:
    """Simulates a robot with its loops closed. It starts at rest at home.

    Without a `tolerance`, a call of `step` is one fourth-order Runge-Kutta step. With one, an
    adaptive eighth-order method keeps the error of each of its own steps below it.
    """

    def __init__(self, robot: Robot, *, tolerance: float | None = None) -> None:
        if tolerance is not None and not _FINEST_TOLERANCE <= tolerance <= _COARSEST_TOLERANCE:
            raise ValueError(
                f"the tolerance is {tolerance}; "
                f"it must lie between {_FINEST_TOLERANCE} and {_COARSEST_TOLERANCE}"
            )
        self.robot = robot
        self._system = robot.home_posture.system
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._world = new_world(self._system, len(robot.joints) - robot.mobility)
        contacts = self._world.contacts
        contacts.lower_stop[:], contacts.upper_stop[:] = stops_of(robot)
        method = (
            runge_kutta.dormand_prince(float(tolerance)) if tolerance else runge_kutta.classical()
        )
        self._stepper = runge_kutta.new_stepper(method, len(robot.joints))
        self._is_adaptive = tolerance is not None
        self._payload = Payload(0.0)
        self._braked = False
        self._fast = FastSteps(robot) if tolerance is None and FastSteps.suits(robot) else None
        #: `_fast`, for as long as the state is its own.
        self._running: FastSteps | None = None
        self._steps_to_wait = 0
        self._clock = self._fast.clock if self._fast else np.zeros(2)
        self._state = self._fast.joints if self._fast else np.zeros((2, len(robot.joints)))
        self.reset()
        # A step of no length, so that nothing is left to compile in the middle of a run.
        runge_kutta.advance(self._world, self._stepper, self._state.copy(), 0.0, 0.0, 1.0)

    def reset(
        self,
        positions: Mapping[str, float] | None = None,
        velocities: Mapping[str, float] | None = None,
    ) -> None:
        """Start again at time 0: at rest at home, or with these joints or coordinates as given.

        The other joints follow, as the loops demand. The payload and the brakes stay.
        """
        self._settle(initial_state(self.robot, positions or {}, velocities or {}))
        self._clock[:] = 0.0
        self._stride = 1e-3
        if self._fast:
            self._fast.forget()

    def step(self, effort: ArrayLike, dt: float, *, final_effort: ArrayLike | None = None) -> None:
        """Advance by `dt` seconds under one effort per actuator.

        The efforts are held, or go linearly to `final_effort`. A step that fails changes nothing.
        """
        last = effort if final_effort is None else final_effort
        # The usual call goes straight to compiled code, which declines what is not in order.
        if (fast := self._running) and type(effort) is type(last) is ndarray:
            try:
                if fast.step(fast.memory, effort, last, dt):
                    return
            except WRONG_TYPES:
                pass
        if not 0 < dt < inf:
            raise ValueError(f"dt is {dt}; it must be a positive number of seconds")
        first = np.array(checked("effort", effort, self._actuated.shape))
        last = first if last is effort else np.array(checked("final_effort", last, first.shape))
        if self._fast and not (self._running or self._braked or self._steps_to_wait):
            self._running = self._fast if self._fast.take_over() else None
        if not ((fast := self._running) and fast.step(fast.memory, first, last, float(dt))):
            self._general_step(first, last, float(dt))
            self._running = None
            self._steps_to_wait = (self._steps_to_wait or _STEPS_BETWEEN_TRIES) - 1

    @property
    def time(self) -> float:
        return float(self._clock[0])

    @property
    def positions(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return np.array(self._state[0])

    @property
    def velocities(self) -> Floats:
        """Of all joints, in the order of `robot.joints`."""
        return np.array(self._state[1])

    @property
    def energy(self) -> float:
        """Kinetic plus potential, in J, springs included. Gravity's is 0 at the root's origin."""
        tree, bodies = self._world.plant.tree, self._system.at(self._state[0]).bodies
        kinematics.move(tree, bodies, self._state[1], np.zeros_like(self._state[1]))
        return newton_euler.energy(tree, bodies, *self._state)

    @property
    def loop_gap(self) -> float:
        """The widest opening of a loop, in m."""
        return self._system.at(self._state[0]).loop_gap

    @property
    def payload(self) -> Payload:
        """What the task link carries. It joins or leaves at the link's own velocity."""
        return self._payload

    @payload.setter
    def payload(self, payload: Payload | float) -> None:
        payload, task = as_payload(payload), self.robot.mechanism.task
        if task is None:
            if payload.parameters.any():
                raise ValueError("a payload needs a task link to carry it; add a <task>")
            return
        body, pose = self._system.sites.of(Frame(task.link))
        bare, tree = self._system.tree, self._world.plant.tree
        loaded = Inertia(bare.mass[body], bare.center[body], bare.inertia[body])
        if payload.parameters.any():
            loaded += Inertia(payload.mass, payload.center, payload.inertia).moved(pose)
        tree.mass[body], tree.center[body] = loaded.mass, loaded.center
        tree.inertia[body] = loaded.rotational
        self._world.prepared_at[:] = np.nan
        self._payload = payload
        if self._fast:
            self._fast.carry(payload)

    @property
    def braked(self) -> bool:
        """Whether brakes hold the actuators still. They stop a moving robot at once."""
        return self._braked

    @braked.setter
    def braked(self, braked: bool) -> None:
        self._world.contacts.braked[self._actuated] = self._braked = bool(braked)
        self._settle(self._state.copy())

    def _settle(self, state: Floats) -> None:
        if not settle(self._world, state):
            raise SingularityError("the loops do not stay closed in this pose")
        self._state[:] = state
        self._running, self._steps_to_wait = None, 0

    def _general_step(self, first: Floats, last: Floats, dt: float) -> None:
        self._world.drive[:, self._actuated] = first, (last - first) / dt
        state, stride = self._state.copy(), self._stride if self._is_adaptive else dt
        status, elapsed = runge_kutta.UNFINISHED, 0.0
        if self._running:
            settle(self._world, state)
        try:
            while status == runge_kutta.UNFINISHED:
                status, elapsed, stride = runge_kutta.advance(
                    self._world, self._stepper, state, elapsed, dt, stride
                )
            if status != runge_kutta.DONE:
                raise self._failure(status, self.time + elapsed, state)
        except BaseException:
            settle(self._world, self._state.copy())  # which restores the choice of rows
            raise
        self._state[:], self._stride = state, stride
        tick(self._clock, dt)

    def _failure(self, status: int, time: float, state: Floats) -> Exception:
        joints = self.robot.joints
        if status == runge_kutta.MASSLESS:
            plant = self._world.plant
            stand_ins = np.flatnonzero(plant.factor.stand_in)
            gains = plant.rows.gain[len(plant.rows.chosen) :]
            names = listing(
                joints[j] for j, gain in zip(stand_ins, gains, strict=False) if not gain
            )
            return DescriptionError(
                f"at t={time:.6g} s an effort acts on a freedom that moves no mass, at {names}; "
                "give the links an <inertial>"
            )
        fastest = int(np.abs(state[1]).argmax())
        return SingularityError(
            f"at t={time:.6g} s the motion diverges or meets a singularity, with "
            f"'{joints[fastest]}' the fastest joint at {state[1, fastest]:.3g} per second"
        )
