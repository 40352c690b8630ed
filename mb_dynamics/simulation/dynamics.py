"""The equations of motion, and the projection of a state onto the constraint manifold."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.model.base_motion import BaseMotion
from mb_dynamics.model.friction import friction_effort, spring_effort
from mb_dynamics.simulation.contacts import (
    CONTACT_TOLERANCE,
    Contacts,
    find_modes,
    new_contacts,
)
from mb_dynamics.simulation.hooks import ACCELERATIONS, LOADS, ROWS, Hooks, call_hook
from mb_dynamics.simulation.load_friction import LossyDrives, load_friction_at, new_lossy_drives
from mb_dynamics.simulation.moving_base import fill_root_rates
from mb_dynamics.simulation.wrenches import Wrenches, add_wrench_efforts, new_wrenches
from mb_dynamics.solver.active_set import solve_box
from mb_dynamics.solver.closure import constraint_bias, fill_gradient, fill_residual
from mb_dynamics.solver.constrained_dynamics import (
    ConstrainedSystem,
    new_constrained_system,
    prepare,
    select_rows,
    solve_constrained,
)
from mb_dynamics.solver.kinematics import propagate_rates, set_root_rates
from mb_dynamics.solver.newton_euler import fill_body_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.vectors import vector_at

# The residual norm that the projection aims for, and the largest that it accepts.
_TARGET_RESIDUAL, _MAX_RESIDUAL = 1e-13, 1e-9


class SimulationData(NamedTuple):
    """The model, loads and scratch memory. A state is (2, joints): positions and velocities."""

    system: ConstrainedSystem
    contacts: Contacts
    lossy: LossyDrives
    drive: Floats  # (2, joints) the applied efforts at time 0, and their rates
    wrenches: Wrenches
    base: Floats  # `BaseMotion.parameters` at time 0
    root_rates: Floats  # (3, 3) from `base`, unless a hook sets them
    drift: Floats  # (rows,) set by a hook: G q̈ + Ġ q̇ = drift
    hooks: Hooks
    joint_wrenches: Floats  # (2, bodies, 3) scratch, as are the rest
    residual: Floats  # (rows,)
    responses: Floats  # (joints, joints) to a unit effort at each joint that may be held
    scratch: Floats  # (joints,)


def new_simulation_data(robot: Robot, hooks: Hooks) -> SimulationData:
    system, joints = robot.system, len(robot.joints)
    return SimulationData(
        system=new_constrained_system(system, robot.freedoms.rank),
        contacts=new_contacts(robot),
        lossy=new_lossy_drives(robot, np.eye(joints)[robot.mechanism.actuated]),
        drive=np.zeros((2, joints)),
        wrenches=new_wrenches({}),
        base=BaseMotion().parameters.copy(),
        root_rates=np.zeros((3, 3)),
        drift=np.zeros(len(system.row_scale)),
        hooks=hooks,
        joint_wrenches=np.zeros((2, joints + 1, 3)),
        residual=np.zeros(len(system.row_scale)),
        responses=np.zeros((joints, joints)),
        scratch=np.zeros(joints),
    )


@inner
def fill_rates(data: SimulationData, time: float, state: Floats, out: Floats) -> bool:
    """Fill in the state's derivative. Return False if an effort acts on a massless motion."""
    copy_into(out[0], state[1])
    fill_root_rates(data.base, time, vector_at(data.system.tree.gravity, 0), data.root_rates)
    call_hook(data.hooks, LOADS, time, state)
    call_hook(data.hooks, ROWS, time, state)
    system, efforts, accelerations = data.system, data.hooks.efforts, out[1]
    prepare(system, state[0])
    _fill_applied(data, time, state, efforts)
    # Solve M q̈ = τ - h + Gᵀ λ. The bias efforts h are the inverse dynamics at q̈ = 0.
    fill(accelerations, 0.0)
    set_root_rates(system.bodies, data.root_rates)
    propagate_rates(system.tree, system.bodies, state[1], accelerations)
    fill_body_efforts(system.tree, system.bodies, data.joint_wrenches, accelerations)
    for joint in range(len(efforts)):
        accelerations[joint] = efforts[joint] - accelerations[joint]
    for slot, selected in enumerate(system.rows.selected):
        row = max(selected, 0)
        bias = constraint_bias(system.constraints, system.bodies, row)
        system.rows.target[slot] = data.drift[row] - bias
    has_mass = solve_constrained(system, accelerations)
    if data.hooks.addresses[ACCELERATIONS]:
        call_hook(data.hooks, ACCELERATIONS, time, state)
        copy_into(accelerations, efforts)
    _apply_contacts(data, accelerations)
    return has_mass


@inner
def _fill_applied(data: SimulationData, time: float, state: Floats, out: Floats) -> None:
    """Sum the efforts of actuators, springs, damping, sliding friction and external wrenches."""
    tree = data.system.tree
    for joint, sliding in enumerate(data.contacts.sliding):
        out[joint] = (
            data.drive[0, joint]
            + time * data.drive[1, joint]
            - spring_effort(tree.stiffness[joint], tree.rest_position[joint], state[0, joint])
            - friction_effort(tree.friction_law[:, joint], state[1, joint], sliding)
        )
    for index, joint in enumerate(data.lossy.joints):
        speed = state[1, joint]
        out[joint] -= load_friction_at(data.lossy, index, data.contacts, data.drive, time, speed)
    add_wrench_efforts(tree, data.system.bodies, data.wrenches, out)


@inner
def _apply_contacts(data: SimulationData, rates: Floats) -> None:
    """Add the effect of the holding efforts to accelerations, or to velocities in an impact."""
    system, contacts = data.system, data.contacts
    count, problem = contacts.used[0], contacts.problem
    if count == 0:
        return
    fill(system.rows.target, 0.0)
    for slot in range(count):
        response = data.responses[slot]
        fill(response, 0.0)
        response[contacts.holding[slot]] = 1.0
        solve_constrained(system, response)
        problem.offset[slot] = rates[contacts.holding[slot]]
        for other in range(count):
            problem.matrix[slot, other] = response[contacts.holding[other]]
        # At a dead centre the diagonal entry is zero, and rounding may make it negative.
        rounding = 1e-16 * system.factor.inverse_root[contacts.holding[slot]] ** 2
        problem.matrix[slot, slot] = max(abs(problem.matrix[slot, slot]), rounding)
    solve_box(problem, count)
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], data.responses[slot])
    for slot in range(count):
        if problem.side[slot] == 0:
            rates[contacts.holding[slot]] = 0.0


@jit
def project_state(data: SimulationData, state: Floats) -> bool:
    """Project a state onto the constraints, and resolve impacts with stops and brakes.

    Each correction is the smallest in the metric of the mass matrix. Return whether it converged.
    """
    if len(data.system.rows.selected):
        call_hook(data.hooks, ROWS, 0.0, state)
        if not _project_positions(data, state[0]):
            return False
        _project_velocities(data, state[1])
    contacts = data.contacts
    find_modes(contacts, state, True)
    if contacts.used[0]:
        prepare(data.system, state[0])
        for _ in range(2):  # the second pass removes the error of the regularization
            _apply_contacts(data, state[1])
            _project_velocities(data, state[1])
    for joint in range(len(contacts.sliding)):
        if abs(state[1, joint]) <= CONTACT_TOLERANCE and contacts.friction[joint]:
            state[1, joint] = 0.0
    return True


@inner
def _project_positions(data: SimulationData, positions: Floats) -> bool:
    system = data.system
    select_rows(system, positions)
    # A small pivot turns a small residual into a large position error.
    tolerance = _TARGET_RESIDUAL * min(1.0, 3.0 * system.rows.pivots[-1])
    for attempt in range(6):
        prepare(system, positions)
        fill_residual(system.constraints, system.bodies, positions, data.residual)
        for slot, row in enumerate(system.rows.selected):
            system.rows.target[slot] = -data.residual[max(row, 0)]
        squared_norm = 0.0
        for row in range(len(data.residual)):
            squared_norm += (data.residual[row] / system.row_scale[row]) ** 2
        if squared_norm < tolerance**2 or (attempt >= 2 and squared_norm < _MAX_RESIDUAL**2):
            return True
        fill(data.scratch, 0.0)
        solve_constrained(system, data.scratch)
        add_scaled(positions, 1.0, data.scratch)
    return False


@inner
def _project_velocities(data: SimulationData, velocities: Floats) -> None:
    system = data.system
    for slot, row in enumerate(system.rows.selected):
        fill_gradient(system.tree, system.constraints, system.bodies, max(row, 0), data.scratch)
        system.rows.target[slot] = -inner_product(data.scratch, velocities)
    fill(data.scratch, 0.0)
    solve_constrained(system, data.scratch)
    add_scaled(velocities, 1.0, data.scratch)
