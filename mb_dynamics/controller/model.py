"""The robot's dynamics at a point in either space, and the way from one space to the other."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS
from mb_dynamics.compiler.signature import PAYLOAD, SUCCESS, port
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import copy_into, copy_rows
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.dynamics.terms import fill_mass_columns
from mb_dynamics.trajectory.spline import (
    ACCELERATION,
    ACTUATOR_SPACE,
    POSITION,
    TASK_SPACE,
    VELOCITY,
    Spline,
    sample,
)

#: The rows of an outcome after position, velocity and acceleration, and the port behind each row.
#: Only the first column of MARGIN is in use.
EFFORT, MARGIN = 3, 4
OUTCOME_PORTS = (*ACTUATOR_PORTS, "margin")

_MOST_STEPS = 40
_LONGEST_STEP = 0.2
_CONVERGED = 1e-9
_AGREED = 1e-7


class Space:
    """One kernel."""

    address: int
    width: int
    state_size: int
    #: Whether its coordinates are the actuators, in their order.
    is_actuators: bool


class Bounds:
    """What a reference must stay within, for one joint."""

    #: Its index among all joints.
    joint: int
    lower: float
    upper: float
    velocity: float
    effort: float


@by_reference
class Model(NamedTuple):
    """The robot and what it carries. The scratch arrays tie it to one thread."""

    spaces: Sequence[Space]
    bounds: Sequence[Bounds]
    #: The kernels of all joints' motion, which are run only if a passive joint has limits.
    joint_spaces: Sequence[Space]
    passive_bounds: Sequence[Bounds]
    #: From when each payload counts, in rising order; NEVER for an unused row.
    payload_times: Integers
    payloads: Floats
    #: The spans of `OUTCOME_PORTS`, and of the joints' positions and velocities.
    ports: Integers
    joint_ports: Integers
    #: The cycle's load: the wrench, then scratch for the payload that counts.
    load: Floats
    #: Scratch: the outputs of each kind of kernel, and those of the first by each acceleration.
    outputs: Floats
    joint_outputs: Floats
    mass_columns: Floats
    #: Scratch: one row of actuator rates for each task coordinate, then the normal equations.
    jacobian: Floats
    normal: Floats
    #: The same for the mass matrix, with a row for each actuator.
    inertia: Floats
    inertia_normal: Floats


@by_reference
class KernelMemory(NamedTuple):
    """One pose that is followed continuously. Each array has a row for each space."""

    states: Floats
    points: Floats
    #: The kernel's outputs, as rows with a column for each actuator.
    outcomes: Floats
    #: The state of the joints' kernel.
    joint_states: Floats


@inner
def solve(model: Model, work: KernelMemory, space: int) -> int:
    """Run the cycle at `work.points[space]`, and return its status."""
    kernel, point = model.spaces[space], work.points[space]
    status = run_cycle(
        kernel.address,
        work.states[space][: kernel.state_size],
        point[POSITION][: kernel.width],
        point[VELOCITY][: kernel.width],
        point[ACCELERATION][: kernel.width],
        model.load,
        model.outputs,
    )
    for row in range(len(model.ports) if status == SUCCESS else 0):
        copy_into(work.outcomes[space, row], port(model.outputs, model.ports[row]))
    return status


@inner
def solve_joints(model: Model, work: KernelMemory, space: int) -> bool:
    """Find the passive joints' motion at `work.points[space]`, if any has limits.

    It is unknown where the description's joints are singular, as a ball's three hinges can be.
    """
    if not len(model.passive_bounds):
        return False
    kernel, point = model.joint_spaces[space], work.points[space]
    position, velocity = point[POSITION][: kernel.width], point[VELOCITY][: kernel.width]
    state, outputs = work.joint_states[space][: kernel.state_size], model.joint_outputs
    status = run_cycle(kernel.address, state, position, velocity, velocity, model.load, outputs)
    return status == SUCCESS


@inner
def forward_dynamics(model: Model, work: KernelMemory, efforts: Floats) -> bool:
    """Correct the acceleration of the point in actuator space to what these efforts cause.

    The mass matrix is left in `model.inertia`. Return False, with nothing changed, on failure.
    """
    count, point, inertia = len(efforts), work.points[ACTUATOR_SPACE], model.inertia
    x, v, accelerations = point[POSITION], point[VELOCITY], point[ACCELERATION][:count]
    outcome, state = work.outcomes[ACTUATOR_SPACE], work.states[ACTUATOR_SPACE]
    address, columns = model.spaces[ACTUATOR_SPACE].address, model.mass_columns
    if solve(model, work, ACTUATOR_SPACE) != SUCCESS or fill_mass_columns(
        address, state, x, v, accelerations, model.load, model.outputs, columns
    ):
        return False
    for column in range(count):
        mass = port(columns[column], model.ports[EFFORT])
        followed = port(columns[column], model.ports[ACCELERATION])
        # Redundant actuators cannot follow every acceleration, and their mass matrix is singular.
        # What the loops bar gets an inertia here, and is taken out again below.
        for row in range(count):
            inertia[column, row] = mass[row] + mass[column] * ((row == column) - followed[row])
        inertia[count, column] = efforts[column] - outcome[EFFORT, column]
    if not _solve_least_squares(inertia, model.inertia_normal) < inf:
        return False
    for row in range(count):
        accelerations[row] += model.inertia_normal[row, count]
    solve(model, work, ACTUATOR_SPACE)
    copy_into(accelerations, outcome[ACCELERATION])
    return True


@inner
def carry_payload(model: Model, time: int) -> None:
    """Load the payload that counts at `time`."""
    row = 0
    while row + 1 < len(model.payload_times) and model.payload_times[row + 1] <= time:
        row += 1
    copy_into(model.load[PAYLOAD], model.payloads[row])


@inner
def follow(model: Model, work: KernelMemory, motion: Spline, time: int) -> tuple[int, int]:
    """Solve the motion's point at `time`. Return its space and the cycle's status."""
    space = sample(motion, time, work.points[ACTUATOR_SPACE])
    if space == TASK_SPACE:
        for order in range(3):
            copy_into(work.points[TASK_SPACE, order], work.points[ACTUATOR_SPACE, order])
    carry_payload(model, time)
    return space, solve(model, work, space)


@inner
def fork(target: KernelMemory, source: KernelMemory) -> None:
    for space in range(2):
        copy_into(target.states[space], source.states[space])
        copy_rows(target.points[space], source.points[space])
        copy_rows(target.outcomes[space], source.outcomes[space])
        copy_into(target.joint_states[space], source.joint_states[space])


@inner
def translate(model: Model, work: KernelMemory, space: int, orders: int) -> bool:
    """Bring the other space to the point last solved in `space`; False if it cannot get there.

    With `orders` 1 only the position is matched; with 3, velocity and acceleration too.
    """
    if space == TASK_SPACE:
        for order in range(3):
            copy_into(work.points[ACTUATOR_SPACE, order], work.outcomes[TASK_SPACE, order])
        return solve(model, work, ACTUATOR_SPACE) == SUCCESS

    point = work.points[TASK_SPACE]
    if model.spaces[TASK_SPACE].is_actuators:  # of which there may be more than freedoms
        for order in range(3):
            copy_into(point[order], work.outcomes[ACTUATOR_SPACE, order])
        return solve(model, work, TASK_SPACE) == SUCCESS
    for axis in range(point.shape[1]):
        point[VELOCITY, axis] = point[ACCELERATION, axis] = 0.0
    if not _match_position(model, work):
        return False
    # The actuators' rates are linear in the point's, so one step for each is exact.
    for order in range(VELOCITY, orders):
        _find_step(model, work, order)
        _take_step(model, work, order, 1.0)
        if solve(model, work, TASK_SPACE) != SUCCESS:
            return False
    return True


@inner
def _match_position(model: Model, work: KernelMemory) -> bool:
    """Gauss-Newton on the task position, in short steps so that it keeps its assembly mode."""
    scale = 0.0
    for _ in range(_MOST_STEPS):
        if _find_jacobian(model, work):
            size = _find_step(model, work, POSITION)
            if not _CONVERGED < size < inf:
                return size <= _CONVERGED and _disagreement(work) <= _AGREED
            scale = min(1.0, _LONGEST_STEP / size)
            _take_step(model, work, POSITION, scale)
        elif scale:
            scale /= 2
            _take_step(model, work, POSITION, -scale)
        else:
            break
    return False


@inner
def _disagreement(work: KernelMemory) -> float:
    wanted, reached = work.outcomes[ACTUATOR_SPACE, POSITION], work.outcomes[TASK_SPACE, POSITION]
    worst = 0.0
    for actuator in range(len(wanted)):
        worst = max(worst, abs(wanted[actuator] - reached[actuator]))
    return worst


@inner
def _find_jacobian(model: Model, work: KernelMemory) -> bool:
    """Solve the task point for each unit velocity, and last at rest."""
    velocity = work.points[TASK_SPACE, VELOCITY]
    for axis in range(len(model.normal)):
        velocity[axis] = 1.0
        status = solve(model, work, TASK_SPACE)
        velocity[axis] = 0.0
        if status != SUCCESS:
            return False
        copy_into(model.jacobian[axis], work.outcomes[TASK_SPACE, VELOCITY])
    return solve(model, work, TASK_SPACE) == SUCCESS


@inner
def _find_step(model: Model, work: KernelMemory, order: int) -> float:
    wanted, reached = work.outcomes[ACTUATOR_SPACE, order], work.outcomes[TASK_SPACE, order]
    for actuator in range(len(wanted)):
        model.jacobian[-1, actuator] = wanted[actuator] - reached[actuator]
    return _solve_least_squares(model.jacobian, model.normal)


@inner
def _take_step(model: Model, work: KernelMemory, order: int, scale: float) -> None:
    for axis in range(len(model.normal)):
        work.points[TASK_SPACE, order, axis] += scale * model.normal[axis, -1]


@inner
def _solve_least_squares(rows: Floats, normal: Floats) -> float:
    """Combine the other rows into the last, with weights left in the last column of `normal`.

    Return the sum of their magnitudes.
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
