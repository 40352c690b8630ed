"""`Simulator`: a robot's forward dynamics, stepped in time."""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, as_plain, checked, frozen, shaped
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.core.jit import WRONG_TYPES
from mb_dynamics.model.base_motion import BaseMotion, base_parameters
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import PAYLOAD_SIZE, Payload, Payloads, carried_by, payload_rows
from mb_dynamics.model.spatial import Pose
from mb_dynamics.simulation.change_points import ChangePoint
from mb_dynamics.simulation.clock import advance_clock
from mb_dynamics.simulation.formulations import lagrange, maximal
from mb_dynamics.simulation.general_steps import GeneralSteps
from mb_dynamics.simulation.generated.model import GeneratedModel
from mb_dynamics.simulation.generated.steps import GeneratedSteps
from mb_dynamics.simulation.initial_state import initial_state
from mb_dynamics.simulation.loads import LastingLoads
from mb_dynamics.simulation.moving_base import BaseFunction, advance_base
from mb_dynamics.simulation.rollouts import Rollouts, Runs, mass_scale_rows, roll_out
from mb_dynamics.simulation.stops import refuse_stops_of_another_mode
from mb_dynamics.simulation.wrenches import AppliedWrench, LoadFunction
from mb_dynamics.solver import kinematics, newton_euler
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

#: None stands for the general solver's own Newton-Euler equations.
FORMULATIONS = {
    "newton_euler": None,
    "lagrange": lagrange.accelerations,
    "maximal": maximal.accelerations,
}

_FINEST_TOLERANCE, _COARSEST_TOLERANCE = 1e-15, 1e-2
# After the generated code declines a step, trying it again costs as much as a few general steps.
_STEPS_BETWEEN_TRIES = 25


class Simulator:
    """Simulates a robot with its loops closed. It starts at rest at home.

    Without a `tolerance`, a call of `step` is one fourth-order Runge-Kutta step. With one, an
    adaptive eighth-order method keeps the error of each of its own steps below it. Without a
    `formulation`, the fastest equations that suit the robot are used.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        tolerance: float | None = None,
        formulation: str | None = None,
        base: BaseMotion | BaseFunction | None = None,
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
        self._coordinates = Coordinates(robot.home_configuration, robot.coordinates)
        self._general = GeneralSteps(robot, tolerance)
        self._equations = FORMULATIONS[formulation or "newton_euler"]
        self._loads = LastingLoads()
        self._set_equations()
        model = GeneratedModel.of(robot) if tolerance is None and formulation is None else None
        self._generated = GeneratedSteps(model, self._loads) if model else None
        #: `_generated` while it is taking the steps, and None while the general solver is.
        self._running: GeneratedSteps | None = None
        self._clock, self._state = np.zeros(2), np.zeros((2, len(robot.joints)))
        self._base = np.zeros((6, 3))
        self._share_state()
        self.base = base
        self.reset()

    def __copy__(self) -> "Simulator":
        """Return an independent simulator, which shares the robot and any functions."""
        shared = self.robot, self._system, self.robot.mechanism, self._coordinates, self._loads
        return deepcopy(self, {id(part): part for part in shared})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_state()  # A copy of a view is no longer a view.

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
        generated, velocities = self._usable_generated(), velocities or {}
        if positions and generated and generated.start_at(positions, velocities):
            self._restart(generated, 0.0)
        else:
            self._start(initial_state(self.robot, positions or {}, velocities))

    def _start(self, state: Floats, time: float = 0.0) -> None:
        generated = self._usable_generated()
        if not (generated and generated.take_over(state, from_home=True)):
            self._general.start(state)
            self._state[:], generated = state, None
        self._restart(generated, time)

    def _restart(self, running: GeneratedSteps | None, time: float) -> None:
        self._clock[0], self._clock[1] = time, 0.0
        self._running, self._steps_to_wait = running, 0
        self._change_points: list[ChangePoint] = []

    def step(
        self, effort: ArrayLike | LoadFunction, dt: float, *, final_effort: ArrayLike | None = None
    ) -> None:
        """Advance by `dt` seconds under one effort per actuator.

        The efforts are constant, or ramp linearly to `final_effort`, or are a function
        `effort(time, positions, velocities)` of all joints' state. A failed step changes nothing.
        """
        last = effort if final_effort is None else final_effort
        # The usual call goes straight to compiled code, which declines invalid arguments.
        if (running := self._running) and type(effort) is type(last) is ndarray:
            try:
                if running.step(running.address, effort, last, dt):
                    return
            except WRONG_TYPES:
                pass
        dt = _checked_step(dt)
        if callable(effort):
            if final_effort is not None:
                raise ValueError("an effort that is a function takes no final_effort")
            self._general_step(effort, dt)
            return
        first = last = np.array(checked("effort", effort, self._effort_shape))
        if final_effort is not None:
            last = np.array(checked("final_effort", final_effort, self._effort_shape))
        if not self._steps_to_wait:
            self._try_generated()
        if not ((running := self._running) and running.step(running.address, first, last, dt)):
            self._general_step(np.array([first, (last - first) / dt]), dt)

    def rollouts(
        self,
        efforts: ArrayLike,
        dt: float,
        *,
        mass_scale: Mapping[str, ArrayLike] | None = None,
        payload: Payloads | None = None,
        threads: int | None = None,
    ) -> Rollouts:
        """Step a copy of this simulator through each run of `efforts`, (runs, steps, actuators).

        `mass_scale` multiplies the mass and the inertia of the named links, and `payload` replaces
        the simulator's. Each has one value for all runs, or one for each. The results do not depend
        on the number of `threads`, which is by default that of the cores.
        """
        mechanism, width = self.robot.mechanism, len(self.robot.actuators)
        if np.ndim(efforts) != 3:
            raise ValueError(f"efforts must have shape (runs, steps, {width})")
        count, steps, _ = np.shape(efforts)
        table = as_plain(shaped("efforts", efforts, (count, steps, width)))
        payloads = payload_rows(self.payload if payload is None else payload, count)
        if payloads.any():
            carried_by(mechanism, 1.0)
        scales = mass_scale_rows(mechanism, mass_scale, count) if mass_scale is not None else None
        runs = Runs(
            table, _checked_step(dt), np.broadcast_to(payloads, (count, PAYLOAD_SIZE)), scales
        )
        start = self if self._running else copy(self)
        start._try_generated()
        return roll_out(
            runs, self._loads, len(self.robot.joints), start._running, start._stepper, threads
        )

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
        wrenches = {name: applied for name, applied in self._loads.wrenches.items() if name != link}
        if wrench is not None:
            offset = Pose(position=checked("point", point, (3,)))
            site = self._system.sites.of(LinkFrame(link, offset))
            given = wrench if callable(wrench) else frozen(checked("wrench", wrench, (6,)))
            wrenches[link] = AppliedWrench(site, given, bool(turns_with_link))
        self._set_loads(replace(self._loads, wrenches=wrenches))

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
    def x(self) -> Floats:
        """The values of `robot.coordinates`, which are the task's pose if it has one."""
        return self._coordinate_state(0)

    @property
    def v(self) -> Floats:
        """The velocities of `robot.coordinates`."""
        return self._coordinate_state(1)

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
        return self._loads.payload

    @payload.setter
    def payload(self, payload: Payload | float) -> None:
        self._set_loads(replace(self._loads, payload=carried_by(self.robot.mechanism, payload)))

    @property
    def base(self) -> BaseMotion | BaseFunction | None:
        """The root's motion: None if it is fixed, a function of the time, or a `BaseMotion`.

        The last moves on with the steps, at constant accelerations. Setting it leaves the joint
        velocities unchanged.
        """
        if not self._loads.base_moves:
            return self._loads.base_function
        omega, alpha, acceleration = self._base[3:]
        rates = {"angular_velocity": omega, "angular_acceleration": alpha}
        return BaseMotion(orientation=self._base[:3], acceleration=acceleration, **rates)

    @base.setter
    def base(self, base: BaseMotion | BaseFunction | None) -> None:
        if base is not None and self._equations:
            raise ValueError("a moving base needs the default or the newton_euler formulation")
        function, moves = base if callable(base) else None, not (base is None or callable(base))
        parameters = base_parameters(base if moves else BaseMotion())
        if (moves, function) != (self._loads.base_moves, self._loads.base_function):
            self._set_loads(replace(self._loads, base_moves=moves, base_function=function))
        self._base[:] = parameters

    @property
    def braked(self) -> bool:
        """Whether brakes hold the actuators still. They stop a moving robot at once."""
        return self._loads.braked

    @braked.setter
    def braked(self, braked: bool) -> None:
        self._set_loads(replace(self._loads, braked=bool(braked)))
        state, self._steps_to_wait = self._state.copy(), 0
        if not (self._running and self._running.take_over(state)):
            self._leave_generated()
            self._general.project_state(state)
            self._state[:] = state

    def _share_state(self) -> None:
        if generated := self._generated:
            self._clock, self._state, self._base = generated.clock, generated.joints, generated.base

    def _coordinate_state(self, order: int) -> Floats:
        if (running := self._running) and running.coordinate_places:
            return running.memory.take(running.coordinate_places[order])
        positions, velocities = self._state.copy()
        at = self._system.at(positions)
        return self._coordinates.set_point(at, velocities, velocities)[order]

    def _set_loads(self, loads: LastingLoads) -> None:
        if loads.has_functions:
            self._leave_generated()
        if self._generated:
            self._generated.set_loads(loads)
        self._general.set_loads(loads)
        self._loads = loads
        self._set_equations()

    def _set_equations(self) -> None:
        if self._equations:
            mechanism = replace(self.robot.mechanism, links=self._loads.links(self.robot.mechanism))
            self._general.equations = partial(self._equations, mechanism, self.robot.mobility)

    def _stepper(self, loads: LastingLoads) -> Callable[[Floats, float], Floats]:
        twin = copy(self)
        twin._set_loads(loads)

        def step(effort: Floats, dt: float) -> Floats:
            twin.step(effort, dt)
            return twin._state

        return step

    def _usable_generated(self) -> GeneratedSteps | None:
        return None if self._loads.has_functions else self._generated

    def _try_generated(self) -> None:
        if not (self._running or self._general.is_near_change_point):
            generated = self._usable_generated()
            self._running = (
                generated if generated and generated.take_over(self._state.copy()) else None
            )

    def _leave_generated(self) -> None:
        if self._running:
            self._general.start(self._state.copy())
            self._running = None

    def _general_step(self, effort: Floats | LoadFunction, dt: float) -> None:
        state = self._state.copy()
        if self._running:
            self._general.start(state)
        self._state[:], passed = self._general.step(state, effort, self._base, self.time, dt)
        self._change_points += passed
        advance_clock(self._clock, dt)
        if self._loads.base_moves:
            advance_base(self._base, dt)
        self._running = None
        self._steps_to_wait = (self._steps_to_wait or _STEPS_BETWEEN_TRIES) - 1


def _checked_step(dt: float) -> float:
    if not 0 < dt < inf:
        raise ValueError(f"dt is {dt}; it must be a positive number of seconds")
    return float(dt)
