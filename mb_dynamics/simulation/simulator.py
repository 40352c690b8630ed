"""`Simulator`: a robot's forward dynamics, stepped in time."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.core.jit import WRONG_TYPES
from mb_dynamics.model.mechanism import LinkFrame, Mechanism
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.model.spatial import Pose
from mb_dynamics.simulation.change_points import ChangePoint
from mb_dynamics.simulation.clock import advance_clock
from mb_dynamics.simulation.fast_steps import FastSteps
from mb_dynamics.simulation.formulations import lagrange, maximal
from mb_dynamics.simulation.general_steps import GeneralSteps
from mb_dynamics.simulation.initial_state import initial_state
from mb_dynamics.simulation.stops import refuse_stops_of_another_mode
from mb_dynamics.simulation.wrenches import AppliedWrench, LoadFunction
from mb_dynamics.solver import kinematics, newton_euler
from mb_dynamics.solver.robot import Robot

#: None stands for the general solver's own Newton-Euler equations.
FORMULATIONS = {
    "newton_euler": None,
    "lagrange": lagrange.accelerations,
    "maximal": maximal.accelerations,
}

_FINEST_TOLERANCE, _COARSEST_TOLERANCE = 1e-15, 1e-2
# After the fast path declines a step, trying it again costs as much as a few general steps.
_STEPS_BETWEEN_TRIES = 25


class Simulator:
    """Simulates a robot with its loops closed. It starts at rest at home.

    Without a `tolerance`, a call of `step` is one fourth-order Runge-Kutta step. With one, an
    adaptive eighth-order method keeps the error of each of its own steps below it. Without a
    `formulation`, the fastest equations that suit the robot are used.
    """

    def __init__(
        self, robot: Robot, *, tolerance: float | None = None, formulation: str | None = None
    ) -> None:
        if tolerance is not None and not _FINEST_TOLERANCE <= tolerance <= _COARSEST_TOLERANCE:
            raise ValueError(
                f"the tolerance is {tolerance}; "
                f"it must lie between {_FINEST_TOLERANCE} and {_COARSEST_TOLERANCE}"
            )
        if formulation is not None and formulation not in FORMULATIONS:
            raise ValueError(unknown_name("formulation", str(formulation), FORMULATIONS))
        robot.refuse_likely_mistakes()
        refuse_stops_of_another_mode(robot)
        self.robot = robot
        self._system = robot.system
        self._effort_shape = (len(robot.actuators),)
        self._general = GeneralSteps(robot, tolerance)
        self._equations = FORMULATIONS[formulation or "newton_euler"]
        self._set_equations(robot.mechanism)
        self._payload = Payload(0.0)
        self._wrenches: dict[str, AppliedWrench] = {}
        self._braked = False
        may_be_fast = tolerance is None and formulation is None
        self._fast = FastSteps(robot) if may_be_fast and FastSteps.suits(robot) else None
        #: `_fast` while it is taking the steps, and None while the general solver is.
        self._running: FastSteps | None = None
        self._steps_to_wait = 0
        self._clock = self._fast.clock if self._fast else np.zeros(2)
        self._state = self._fast.joints if self._fast else np.zeros((2, len(robot.joints)))
        self.reset()

    def __copy__(self) -> "Simulator":
        """Return an independent simulator, which shares the robot and any wrench functions."""
        wrenches = (applied.wrench for applied in self._wrenches.values())
        shared = self.robot, self._system, self.robot.mechanism, self._payload, *wrenches
        return deepcopy(self, {id(part): part for part in shared})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._fast:  # A copy of a view is no longer a view.
            self._clock, self._state = self._fast.clock, self._fast.joints

    def reset(
        self,
        positions: Mapping[str, float] | None = None,
        velocities: Mapping[str, float] | None = None,
    ) -> None:
        """Start again at time 0: at rest at home, or with these joints or coordinates as given.

        The loops determine the other joints. The payload, wrenches and brakes are kept.
        """
        if not all(isinstance(given, Mapping | None) for given in (positions, velocities)):
            raise TypeError("reset takes values by name, such as dict(zip(robot.joints, values))")
        self._start(initial_state(self.robot, positions or {}, velocities or {}))

    def _start(self, state: Floats, time: float = 0.0) -> None:
        self._general.start(state)
        self._state[:], self._clock[:] = state, (time, 0.0)
        self._running, self._steps_to_wait = None, 0
        self._change_points: list[ChangePoint] = []
        if self._fast:
            self._fast.forget()

    def step(
        self, effort: ArrayLike | LoadFunction, dt: float, *, final_effort: ArrayLike | None = None
    ) -> None:
        """Advance by `dt` seconds under one effort per actuator.

        The efforts are constant, or ramp linearly to `final_effort`, or are a function
        `effort(time, positions, velocities)` of all joints' state. A failed step changes nothing.
        """
        last = effort if final_effort is None else final_effort
        # The usual call goes straight to compiled code, which declines invalid arguments.
        if (fast := self._running) and type(effort) is type(last) is ndarray:
            try:
                if fast.step(fast.memory, effort, last, dt):
                    return
            except WRONG_TYPES:
                pass
        if not 0 < dt < inf:
            raise ValueError(f"dt is {dt}; it must be a positive number of seconds")
        dt = float(dt)
        if callable(effort):
            if final_effort is not None:
                raise ValueError("an effort that is a function takes no final_effort")
            self._general_step(effort, dt)
            return
        first = last = np.array(checked("effort", effort, self._effort_shape))
        if final_effort is not None:
            last = np.array(checked("final_effort", final_effort, self._effort_shape))
        is_plain = not (self._braked or self._wrenches or self._general.is_near_change_point)
        if self._fast and is_plain and not (self._running or self._steps_to_wait):
            self._running = self._fast if self._fast.take_over() else None
        if not ((fast := self._running) and fast.step(fast.memory, first, last, dt)):
            self._general_step(np.array([first, (last - first) / dt]), dt)

    def set_wrench(
        self,
        link: str,
        wrench: ArrayLike | LoadFunction | None,
        *,
        point: ArrayLike = (0.0, 0.0, 0.0),
        turns_with_link: bool = False,
    ) -> None:
        """Apply a force and a moment to a link from now on, at a `point` in its frame.

        They are in the root's axes, or in the link's with `turns_with_link`. `wrench` may be a
        function, as in `step`. It replaces the link's previous wrench, and None removes that.
        """
        if link not in self.robot.mechanism.links:
            raise ValueError(unknown_name("link", link, self.robot.mechanism.links))
        wrenches = {name: applied for name, applied in self._wrenches.items() if name != link}
        if wrench is not None:
            offset = Pose(position=checked("point", point, (3,)))
            site = self._system.sites.of(LinkFrame(link, offset))
            given = wrench if callable(wrench) else frozen(checked("wrench", wrench, (6,)))
            wrenches[link] = AppliedWrench(site, given, bool(turns_with_link))
        self._leave_fast_steps()
        self._general.set_wrenches(wrenches)
        self._wrenches = wrenches

    @property
    def time(self) -> float:
        return float(self._clock[0])

    @property
    def positions(self) -> Floats:
        """The joint positions, in the order of `robot.joints`."""
        return np.array(self._state[0])

    @property
    def velocities(self) -> Floats:
        """The joint velocities, in the order of `robot.joints`."""
        return np.array(self._state[1])

    @property
    def energy(self) -> float:
        """The kinetic and potential energy in J, with springs. Height counts from the root."""
        tree, bodies = self._general.tree, self._system.at(self._state[0]).bodies
        kinematics.propagate_rates(tree, bodies, self._state[1], np.zeros_like(self._state[1]))
        return newton_euler.energy(tree, bodies, *self._state)

    @property
    def loop_gap(self) -> float:
        """The largest position error of any loop, in m."""
        return self._system.at(self._state[0]).loop_gap

    @property
    def change_points(self) -> list[ChangePoint]:
        """The change points that the motion has passed since the last reset."""
        return list(self._change_points)

    @property
    def payload(self) -> Payload:
        """The task link's load. Setting it leaves the joint velocities unchanged."""
        return self._payload

    @payload.setter
    def payload(self, payload: Payload | float) -> None:
        mechanism = self.robot.mechanism
        payload = carried_by(mechanism, payload)
        if mechanism.task is None:
            return
        link, load = mechanism.task.link, payload.body
        self._general.carry(link, load)
        links = {**mechanism.links, link: mechanism.links[link] + load}
        self._set_equations(replace(mechanism, links=links))
        self._payload = payload
        if self._fast:
            self._fast.carry(payload)

    @property
    def braked(self) -> bool:
        """Whether brakes hold the actuators still. They stop a moving robot at once."""
        return self._braked

    @braked.setter
    def braked(self, braked: bool) -> None:
        self._leave_fast_steps()
        self._braked, state = bool(braked), self._state.copy()
        self._general.brake(self._braked)
        self._general.project_state(state)
        self._state[:], self._steps_to_wait = state, 0

    def _set_equations(self, mechanism: Mechanism) -> None:
        if self._equations:
            self._general.equations = partial(self._equations, mechanism, self.robot.mobility)

    def _leave_fast_steps(self) -> None:
        if self._running:
            self._general.start(self._state.copy())
            self._running = None

    def _general_step(self, effort: Floats | LoadFunction, dt: float) -> None:
        state = self._state.copy()
        if self._running:
            self._general.start(state)
        self._state[:], passed = self._general.step(state, effort, self.time, dt)
        self._change_points += passed
        advance_clock(self._clock, dt)
        self._running = None
        self._steps_to_wait = (self._steps_to_wait or _STEPS_BETWEEN_TRIES) - 1
