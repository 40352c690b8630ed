"""Fixed Runge-Kutta steps through the robot's kernel, where its motion is smooth and regular.

A step that meets a stop, nears a singularity or needs splitting is left to the general solver. All
data is kept in one array, because each array that Python passes to numba costs time.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import types

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import call_kernel
from mb_dynamics.compiler.quantities.forward_dynamics import trace_forward_dynamics
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.compiler.signature import SUCCESS, port
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.core.in_place import add_scaled, copy_into, fill
from mb_dynamics.core.jit import inner, jit, only_for
from mb_dynamics.model.payload import Payload
from mb_dynamics.simulation.clock import advance_clock
from mb_dynamics.simulation.contacts import CONTACT_TOLERANCE
from mb_dynamics.simulation.regular_range import JointStateFunction, singularity_free_ranges
from mb_dynamics.simulation.runge_kutta import CLASSICAL_TOLERANCE
from mb_dynamics.solver.robot import Robot

# The kernel inverts a dense mass matrix, so the general solver's linear cost soon wins.
_MOST_FREEDOMS = 12
# A step that uses up much of the margin is inexact, even where the joints move smoothly.
_LEAST_MARGIN, _MOST_MARGIN_CHANGE = 0.05, 0.04
# Classical RK4: each stage's time, its weight, and its sign in the error estimate.
_STAGES = ((0.0, 1 / 6, 1.0), (0.5, 1 / 3, -1.0), (0.5, 1 / 3, -1.0), (1.0, 1 / 6, 1.0))
# The header is the kernel's address, three sizes, and the spans of five ports.
_HEADER = 14


class _Rows(NamedTuple):
    """The rows of the memory, each cut to its length."""

    address: int
    clock: Floats  # see `advance_clock`
    joints: Floats  # positions, then velocities
    stops: Floats  # lower, then upper
    scales: Floats  # of the coordinates
    motion: Floats  # the coordinates, then their rates
    state: Floats  # the kernel's
    trial_state: Floats  # scratch, as are the rest
    stage: Floats
    slope: Floats
    mean_slope: Floats
    error: Floats
    inputs: Floats
    outputs: Floats


class _PortViews(NamedTuple):
    """Views into the kernel's inputs and outputs."""

    efforts: Floats
    a: Floats
    positions: Floats
    velocities: Floats
    margin: Floats


class FastSteps:
    @staticmethod
    def suits(robot: Robot) -> bool:
        """Return whether the coordinates are the robot's state, and it has no dry friction."""
        if not len(robot.coordinates) == robot.mobility == robot.freedoms.driven <= _MOST_FREEDOMS:
            return False
        try:
            drivable_coordinates(robot)
        except MechanismError:
            return False
        return not robot.system.tree.friction.any()

    def __init__(self, robot: Robot) -> None:
        self._allocate(_kernel_of(robot))
        self._rows.scales[:] = scale = self._coordinates.scale
        self._rows.stops[:] = singularity_free_ranges(robot, scale, self._new_joint_solver).flat
        self.forget()

    def __getstate__(self) -> tuple[Robot, Floats]:
        """Leave out the kernel, and the header with its address."""
        return self._kernel.robot, self.memory[1:]

    def __setstate__(self, state: tuple[Robot, Floats]) -> None:
        robot, rows = state
        self._allocate(_kernel_of(robot))
        self.memory[1:] = rows

    def __deepcopy__(self, memo: dict[int, Any]) -> "FastSteps":
        """Share the kernel, which holds no state."""
        twin = object.__new__(FastSteps)
        twin._allocate(self._kernel)
        twin.memory[:] = self.memory
        return twin

    def _allocate(self, kernel: Kernel) -> None:
        robot = kernel.robot
        self._kernel, self._coordinates, self._system = kernel, kernel.coordinates, robot.system
        sizes = robot.mobility, len(robot.joints), len(kernel.code.home)
        spans = kernel.inputs.spans("efforts"), kernel.outputs.spans(*_PortViews._fields[1:])
        width = max(_HEADER, kernel.inputs.size, kernel.outputs.size, len(kernel.code.home))
        self.memory = np.zeros((len(_Rows._fields), width))
        self.memory[0, :_HEADER].view(np.int64)[:] = kernel.address, *sizes, *np.vstack(spans).flat
        self._rows: _Rows = _rows_of(self.memory)
        #: The simulator's clock and its (2, joints) state, which live in `memory`.
        self.clock, self.joints = self._rows.clock, self._rows.joints.reshape(2, -1)
        vector = types.float64[::1]
        #: Takes `memory`, the first and the last efforts, and dt. Returns whether it stepped.
        self.step = only_for(_step, types.float64[:, ::1], vector, vector, types.float64)

    def carry(self, payload: Payload) -> None:
        if "payload" in self._kernel.inputs.shapes:
            self._rows.inputs[self._kernel.inputs["payload"]] = payload.parameters

    def forget(self) -> None:
        """Put the kernel back at home."""
        self._rows.state[:] = self._kernel.code.home

    def take_over(self) -> bool:
        """Prepare to continue from `joints`. Return False if the kernel reaches another mode."""
        rows, (positions, velocities) = self._rows, self.joints
        lower, upper = rows.stops.reshape(2, -1)
        if ((positions < lower) | (positions > upper)).any():
            return False
        x, v, _ = self._coordinates.set_point(self._system.at(positions), velocities, velocities)
        state = self._kernel.new_state()
        state[: len(rows.state)] = rows.state
        if (joints := self._solve(state, x, v)) is None:
            return False
        rows.motion[:], rows.state[:] = np.concatenate([x, v]), state[: len(rows.state)]
        return bool(np.allclose(joints, self.joints, rtol=1e-10, atol=1e-10))

    def _new_joint_solver(self) -> JointStateFunction:
        return partial(self._solve, self._kernel.new_state())

    def _solve(self, state: Floats, x: Floats, v: Floats) -> Floats | None:
        """Return the joints' positions and velocities, or None if the kernel fails."""
        kernel, outputs = self._kernel, self._rows.outputs[: self._kernel.outputs.size]
        self._rows.inputs[kernel.inputs["efforts"]] = 0.0
        if run_cycle(kernel.address, state, x, v, v, self._rows.inputs, outputs):
            return None
        return np.array([outputs[kernel.outputs[name]] for name in ("positions", "velocities")])


def _kernel_of(robot: Robot) -> Kernel:
    return kernel_for(trace_forward_dynamics, robot, drivable_coordinates(robot))


@inner
def _rows_of(memory: Floats) -> _Rows:
    header = memory[0][:_HEADER].view(np.int64)
    freedoms, joints, state = header[1], header[2], header[3]
    return _Rows(
        header[0],
        memory[1][:2],
        memory[2][: 2 * joints],
        memory[3][: 2 * joints],
        memory[4][:freedoms],
        memory[5][: 2 * freedoms],
        memory[6][:state],
        memory[7][:state],
        memory[8][: 2 * freedoms],
        memory[9][: 2 * freedoms],
        memory[10][: 2 * freedoms],
        memory[11][: 2 * freedoms],
        memory[12],
        memory[13],
    )


@inner
def _ports_of(memory: Floats, rows: _Rows) -> _PortViews:
    spans = memory[0][4:_HEADER].view(np.int64)
    return _PortViews(
        port(rows.inputs, spans),
        port(rows.outputs, spans[2:]),
        port(rows.outputs, spans[4:]),
        port(rows.outputs, spans[6:]),
        port(rows.outputs, spans[8:]),
    )


@jit
def _step(memory: Floats, first: Floats, last: Floats, dt: float) -> bool:
    """Take one step. Bad input makes it fail, and the general solver then raises the error."""
    rows = _rows_of(memory)
    ports = _ports_of(memory, rows)
    if not (len(first) == len(last) == len(ports.efforts) and dt > 0):
        return False
    copy_into(rows.trial_state, rows.state)
    for scratch in (rows.slope, rows.mean_slope, rows.error):
        fill(scratch, 0.0)
    margin = 0.0
    for fraction, weight, sign in _STAGES:
        for index in range(len(first)):
            ports.efforts[index] = first[index] + fraction * (last[index] - first[index])
        if not _evaluate(rows, ports, fraction * dt, rows.slope):
            return False
        margin = margin or ports.margin[0]
        if abs(ports.margin[0] - margin) > _MOST_MARGIN_CHANGE * margin:
            return False
        add_scaled(rows.mean_slope, weight, rows.slope)
        add_scaled(rows.error, sign, rows.slope)
    is_accurate = _is_smooth(rows, dt) and _evaluate(rows, ports, dt, rows.mean_slope)
    if not (is_accurate and _is_clear(rows, ports.positions, dt)):
        return False
    copy_into(rows.motion, rows.stage)
    copy_into(rows.state, rows.trial_state)
    copy_into(rows.joints, ports.positions)
    copy_into(rows.joints[len(ports.positions) :], ports.velocities)
    advance_clock(rows.clock, dt)
    return True


@inner
def _evaluate(rows: _Rows, ports: _PortViews, time: float, rates: Floats) -> bool:
    """Set `stage` to the state after `time` at these `rates`, and `slope` to its derivative."""
    for index in range(len(rates)):
        rows.stage[index] = rows.motion[index] + time * rates[index]
    freedoms = len(rows.scales)
    x, v = rows.stage[:freedoms], rows.stage[freedoms:]
    # Stages are unevenly spaced, so they count as waypoints, between which nothing is extrapolated.
    arrays = rows.trial_state, x, v, v, rows.inputs, rows.outputs
    status = call_kernel(rows.address, arrays, 0.0)
    copy_into(rows.slope[:freedoms], v)
    copy_into(rows.slope[freedoms:], ports.a)
    return bool(status == SUCCESS and ports.margin[0] >= _LEAST_MARGIN)


@inner
def _is_smooth(rows: _Rows, dt: float) -> bool:
    freedoms = len(rows.scales)
    for index in range(freedoms):
        speed = rows.scales[index] + abs(rows.motion[freedoms + index])
        if not dt * abs(rows.error[freedoms + index]) <= CLASSICAL_TOLERANCE * speed:
            return False
    return True


@inner
def _is_clear(rows: _Rows, ends: Floats, dt: float) -> bool:
    """Check that no joint is at a stop before the step, after it, or where it may have reversed."""
    joints, is_clear = len(rows.stops) // 2, True
    for joint in range(joints):
        lower = rows.stops[joint] + CONTACT_TOLERANCE
        upper = rows.stops[joints + joint] - CONTACT_TOLERANCE
        start = rows.joints[joint]
        coasted = start + dt * rows.joints[joints + joint]
        for position in (start, coasted, ends[joint]):
            is_clear &= lower < position < upper
    return is_clear
