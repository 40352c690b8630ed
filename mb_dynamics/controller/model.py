"""The controller's model of the robot: calls of its kernels, in actuator space or task space."""

from collections.abc import Sequence
from math import inf, isnan
from typing import NamedTuple

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS
from mb_dynamics.compiler.redistribution import redistribute
from mb_dynamics.compiler.signature import PAYLOAD, SUCCESS, port
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, copy_rows
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.dynamics.terms import fill_mass_columns
from mb_dynamics.model.limits import saturate
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    POSITION,
    TASK_SPACE,
    VELOCITY,
)

#: The rows of `KernelMemory.outputs` after position, velocity and acceleration, and the output
#: port of each row. The singularity margin is in the first column of its row. With redundant
#: actuators, the rows from JACOBIAN on are the columns of J.
EFFORT, MARGIN, JACOBIAN = 3, 4, 5
OUTPUT_PORTS = (*ACTUATOR_PORTS, "margin")


class SpaceKernel:
    """The compiled kernel for one space, with `width` coordinates."""

    address: int
    #: The kernel that takes its place once the base is measured. It has the same state and ports.
    moving_base_address: int
    width: int
    state_size: int
    #: Whether its coordinates are the actuators, in their order.
    is_actuators: bool
    #: Where the port of Jᵀ starts, with redundant actuators.
    jacobian: int


class JointBounds:
    """The limits of one joint."""

    #: Its index among all joints.
    joint: int
    lower: float
    upper: float
    velocity: float
    min_effort: float
    effort: float


@by_reference
class Model(NamedTuple):
    """The robot and its load. It has scratch arrays, so only one thread may use it."""

    spaces: Sequence[SpaceKernel]
    bounds: Sequence[JointBounds]
    #: The kernels for the motion of all joints. They run only if a passive joint has limits.
    joint_spaces: Sequence[SpaceKernel]
    passive_bounds: Sequence[JointBounds]
    #: Those of `JointLimits`. The motors' shafts are the first of `passive_bounds`.
    effort_range: Floats
    motor_limits: Floats
    shaft_speeds: Floats
    #: The time from which each payload applies, in ascending order. An unused row has NEVER.
    payload_times: Integers
    payloads: Floats
    #: The spans of `OUTPUT_PORTS`, and of the joints' positions and velocities.
    ports: Integers
    joint_ports: Integers
    #: The kernels' load input: the wrench, the base's motion, and scratch for the current payload.
    load: Floats
    #: Scratch: the outputs of both kinds of kernel, and ∂outputs/∂a for each acceleration.
    outputs: Floats
    joint_outputs: Floats
    mass_columns: Floats
    #: Scratch for `solve_least_squares`: the transposed Jacobian ∂q/∂x, and its normal equations.
    jacobian: Floats
    normal: Floats
    #: The same for the mass matrix, with a row for each actuator.
    inertia: Floats
    inertia_normal: Floats
    #: The workspace of `redistribute`, which is empty without redundant actuators.
    redistribution: Floats


@by_reference
class KernelMemory(NamedTuple):
    """The kernels' data at a configuration that moves continuously, with a row for each space."""

    states: Floats
    points: Floats
    #: The efforts kernel's outputs, with a row for each port and a column for each actuator.
    outputs: Floats
    #: The state of the joints' kernel.
    joint_states: Floats


@inner
def solve(model: Model, memory: KernelMemory, space: int) -> int:
    """Run the efforts kernel at `work.points[space]`, and return its status."""
    kernel, point = model.spaces[space], memory.points[space]
    status = run_cycle(
        kernel.address,
        memory.states[space][: kernel.state_size],
        point[POSITION][: kernel.width],
        point[VELOCITY][: kernel.width],
        point[ACCELERATION][: kernel.width],
        model.load,
        model.outputs,
    )
    if status != SUCCESS:
        return status
    outcome, count = memory.outputs[space], len(model.bounds)
    for row in range(len(model.ports)):
        copy_into(outcome[row], port(model.outputs, model.ports[row]))
    for column in range(kernel.width if len(model.redistribution) else 0):
        copy_into(outcome[JACOBIAN + column], model.outputs[kernel.jacobian + column * count :])
    share_efforts(model, outcome, outcome[EFFORT], 1.0)
    return SUCCESS


@inner
def share_efforts(model: Model, outcome: Floats, efforts: Floats, usage: float) -> None:
    """Let redundant actuators take over what exceeds this `usage` of another's limits."""
    if len(model.redistribution):
        redistribute(efforts, outcome[JACOBIAN:], model.redistribution, usage)


@inner
def solve_joints(model: Model, memory: KernelMemory, space: int) -> bool:
    """Solve the passive joints' motion, if any has limits, and return whether that succeeded.

    It fails where the described joints are singular, as in the gimbal lock of a ball joint.
    """
    if not len(model.passive_bounds):
        return False
    kernel, point = model.joint_spaces[space], memory.points[space]
    position, velocity = point[POSITION][: kernel.width], point[VELOCITY][: kernel.width]
    state, outputs = memory.joint_states[space][: kernel.state_size], model.joint_outputs
    status = run_cycle(kernel.address, state, position, velocity, velocity, model.load, outputs)
    return status == SUCCESS


@inner
def forward_dynamics(model: Model, memory: KernelMemory, efforts: Floats) -> bool:
    """Correct the actuator-space acceleration for these efforts: a += M⁻¹ (efforts − τ(q, v, a)).

    M is left in `model.inertia`. On failure, return False and leave the acceleration unchanged.
    """
    count, point, inertia = len(efforts), memory.points[ACTUATOR_SPACE], model.inertia
    x, v, accelerations = point[POSITION], point[VELOCITY], point[ACCELERATION][:count]
    outcome, state = memory.outputs[ACTUATOR_SPACE], memory.states[ACTUATOR_SPACE]
    address, columns = model.spaces[ACTUATOR_SPACE].address, model.mass_columns
    if solve(model, memory, ACTUATOR_SPACE) != SUCCESS or fill_mass_columns(
        address, state, x, v, accelerations, model.load, model.outputs, columns
    ):
        return False
    for column in range(count):
        mass = port(columns[column], model.ports[EFFORT])
        feasible = port(columns[column], model.ports[ACCELERATION])
        # With redundant actuators the mass matrix is singular, since the loops forbid some
        # accelerations. Those get an artificial inertia here, and are projected out below.
        for row in range(count):
            inertia[column, row] = mass[row] + mass[column] * ((row == column) - feasible[row])
        inertia[count, column] = efforts[column] - outcome[EFFORT, column]
    if not solve_least_squares(inertia, model.inertia_normal) < inf:
        return False
    for row in range(count):
        accelerations[row] += model.inertia_normal[row, count]
    solve(model, memory, ACTUATOR_SPACE)
    copy_into(accelerations, outcome[ACCELERATION])
    return True


@inner
def select_payload(model: Model, time: int) -> None:
    """Put the payload that applies at `time` into the model's load."""
    row = 0
    while row + 1 < len(model.payload_times) and model.payload_times[row + 1] <= time:
        row += 1
    copy_into(model.load[PAYLOAD], model.payloads[row])


@inner
def solve_at(
    model: Model, memory: KernelMemory, motion: spline.Spline, time: int
) -> tuple[int, int]:
    """Solve the motion's set-point at `time`. Return its space and the kernel's status."""
    space = spline.sample(motion, time, memory.points[ACTUATOR_SPACE])
    if space == TASK_SPACE:
        copy_rows(memory.points[TASK_SPACE], memory.points[ACTUATOR_SPACE])
    select_payload(model, time)
    return space, solve(model, memory, space)


@inner
def copy_memory(target: KernelMemory, source: KernelMemory) -> None:
    for space in range(2):
        copy_into(target.states[space], source.states[space])
        copy_rows(target.points[space], source.points[space])
        copy_rows(target.outputs[space], source.outputs[space])
        copy_into(target.joint_states[space], source.joint_states[space])


@inner
def solve_least_squares(rows: Floats, normal: Floats) -> float:
    """Minimize |Aᵀx − b| by the normal equations, where `rows` is A followed by the row b.

    Leave x in the last column of `normal`, and return its 1-norm.
    """
    width = len(normal)
    for row in range(width):
        for column in range(width + 1):
            normal[row, column] = 0.0
            for entry in range(rows.shape[1]):
                normal[row, column] += rows[row, entry] * rows[column, entry]
    for pivot in range(width):
        for row in range(width):
            if row != pivot:
                factor = normal[row, pivot] / normal[pivot, pivot]
                for column in range(pivot, width + 1):
                    normal[row, column] -= factor * normal[pivot, column]
    size = 0.0
    for row in range(width):
        normal[row, width] /= normal[row, row]
        size += abs(normal[row, width])
    return size


@inner
def clip(value: float, low: float, high: float, margin: float) -> float:
    """Limit a value to [low − margin, high + margin]. NaN gives the midpoint."""
    return (low + high) / 2 if isnan(value) else min(max(value, low - margin), high + margin)


@inner
def scale_efforts(model: Model, scale: float, efforts: Floats, out: Floats) -> None:
    """Write `scale` times these efforts, saturated."""
    for actuator in range(len(out)):
        out[actuator] = scale * efforts[actuator]
    saturate(out, model.effort_range, model.motor_limits)


@inner
def full_effort(bounds: JointBounds) -> float:
    """Return the larger of the two limits, since a drive may work in either direction only."""
    return max(bounds.effort, -bounds.min_effort)


@inner
def limit_to_name(effort: float, bounds: JointBounds) -> float:
    """Return the limit that a message about this effort gives: `min_effort`, or else `effort`."""
    is_low = effort - bounds.min_effort < bounds.effort - effort
    return bounds.min_effort if is_low and bounds.min_effort != -bounds.effort else bounds.effort
