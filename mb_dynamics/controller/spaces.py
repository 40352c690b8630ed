"""Conversion of a set-point between task space and actuator space."""

from math import inf

from mb_dynamics.compiler.signature import SUCCESS
from mb_dynamics.controller.model import KernelMemory, Model, solve, solve_least_squares
from mb_dynamics.core.in_place import copy_into, copy_rows, fill
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, POSITION, TASK_SPACE, VELOCITY

_MAX_ITERATIONS, _MAX_STEP = 40, 0.2
_STEP_TOLERANCE, _RESIDUAL_TOLERANCE = 1e-9, 1e-7


@inner
def convert_space(model: Model, memory: KernelMemory, space: int, orders: int) -> bool:
    """Move the other space to the set-point last solved in `space`. Return whether it got there.

    With `orders` = 1 only the position is matched; with 3, the velocity and acceleration too.
    """
    if space == TASK_SPACE:
        copy_rows(memory.points[ACTUATOR_SPACE], memory.outputs[TASK_SPACE, :3])
        return solve(model, memory, ACTUATOR_SPACE) == SUCCESS

    point = memory.points[TASK_SPACE]
    if model.spaces[TASK_SPACE].is_actuators:  # which may be redundant
        copy_rows(point, memory.outputs[ACTUATOR_SPACE, :3])
        return solve(model, memory, TASK_SPACE) == SUCCESS
    for order in range(VELOCITY, len(point)):
        fill(point[order], 0.0)
    if not _match_position(model, memory):
        return False
    # The actuators' rates are affine in the task rates, so one step for each order is exact.
    for order in range(VELOCITY, orders):
        _find_step(model, memory, order)
        _take_step(model, memory, order, 1.0)
        if solve(model, memory, TASK_SPACE) != SUCCESS:
            return False
    return True


@inner
def _match_position(model: Model, memory: KernelMemory) -> bool:
    """Solve the forward kinematics by Gauss-Newton, in short steps that keep the assembly mode."""
    scale = 0.0
    for _ in range(_MAX_ITERATIONS):
        if _find_jacobian(model, memory):
            size = _find_step(model, memory, POSITION)
            if not _STEP_TOLERANCE < size < inf:
                return size <= _STEP_TOLERANCE and _residual_norm(memory) <= _RESIDUAL_TOLERANCE
            scale = min(1.0, _MAX_STEP / size)
            _take_step(model, memory, POSITION, scale)
        elif scale:
            scale /= 2
            _take_step(model, memory, POSITION, -scale)
        else:
            break
    return False


@inner
def _residual_norm(memory: KernelMemory) -> float:
    target, norm = memory.outputs[ACTUATOR_SPACE, POSITION], 0.0
    for actuator, position in enumerate(memory.outputs[TASK_SPACE, POSITION]):
        norm = max(norm, abs(target[actuator] - position))
    return norm


@inner
def _find_jacobian(model: Model, memory: KernelMemory) -> bool:
    """Fill the Jacobian by solving at each unit task velocity. Then solve again at rest."""
    velocity = memory.points[TASK_SPACE, VELOCITY]
    for axis in range(len(model.normal)):
        velocity[axis] = 1.0
        status = solve(model, memory, TASK_SPACE)
        velocity[axis] = 0.0
        if status != SUCCESS:
            return False
        copy_into(model.jacobian[axis], memory.outputs[TASK_SPACE, VELOCITY])
    return solve(model, memory, TASK_SPACE) == SUCCESS


@inner
def _find_step(model: Model, memory: KernelMemory, order: int) -> float:
    for actuator, target in enumerate(memory.outputs[ACTUATOR_SPACE, order]):
        model.jacobian[-1, actuator] = target - memory.outputs[TASK_SPACE, order, actuator]
    return solve_least_squares(model.jacobian, model.normal)


@inner
def _take_step(model: Model, memory: KernelMemory, order: int, scale: float) -> None:
    for axis in range(len(model.normal)):
        memory.points[TASK_SPACE, order, axis] += scale * model.normal[axis, -1]
