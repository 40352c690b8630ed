"""The equations of motion, and the projection of a state onto the constraint manifold."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.model.friction import friction_effort, spring_effort
from mb_dynamics.simulation.contacts import (
    CONTACT_TOLERANCE,
    Contacts,
    apply_contacts,
    find_modes,
    new_contacts,
)
from mb_dynamics.simulation.hooks import ACCELERATIONS, LOADS, ROWS, Hooks, call_hook
from mb_dynamics.simulation.wrenches import Wrenches, add_wrench_efforts, new_wrenches
from mb_dynamics.solver.closure import constraint_bias, fill_gradient, fill_residual
from mb_dynamics.solver.constrained_dynamics import (
    ConstrainedSystem,
    new_constrained_system,
    prepare,
    select_rows,
    solve_constrained,
)
from mb_dynamics.solver.kinematics import propagate_rates
from mb_dynamics.solver.newton_euler import fill_body_efforts
from mb_dynamics.solver.system import System

# The residual norm that the projection aims for, and the largest that it accepts.
_TARGET_RESIDUAL, _MAX_RESIDUAL = 1e-13, 1e-9


class SimulationData(NamedTuple):
    """The model, loads and scratch memory. A state is (2, joints): positions and velocities."""

    system: ConstrainedSystem
    contacts: Contacts
    drive: Floats  # (2, joints) the applied efforts at time 0, and their rates
    wrenches: Wrenches
    drift: Floats  # (rows,) set by a hook: G q̈ + Ġ q̇ = drift
    hooks: Hooks
    joint_wrenches: Floats  # (2, bodies, 3) scratch, as are the rest
    residual: Floats  # (rows,)
    scratch: Floats  # (joints,)


def new_simulation_data(system: System, rank: int, hooks: Hooks) -> SimulationData:
    joints = system.joint_count
    return SimulationData(
        system=new_constrained_system(system, rank),
        contacts=new_contacts(joints),
        drive=np.zeros((2, joints)),
        wrenches=new_wrenches([]),
        drift=np.zeros(len(system.row_scale)),
        hooks=hooks,
        joint_wrenches=np.zeros((2, joints + 1, 3)),
        residual=np.zeros(len(system.row_scale)),
        scratch=np.zeros(joints),
    )


@inner
def fill_rates(data: SimulationData, time: float, state: Floats, out: Floats) -> bool:
    """Fill in the state's derivative. Return False if an effort acts on a massless motion."""
    copy_into(out[0], state[1])
    call_hook(data.hooks, LOADS, time, state)
    call_hook(data.hooks, ROWS, time, state)
    system, efforts, accelerations = data.system, data.hooks.efforts, out[1]
    prepare(system, state[0])
    _fill_applied(data, time, state, efforts)
    # Solve M q̈ = τ - h + Gᵀ λ. The bias efforts h are the inverse dynamics at q̈ = 0.
    fill(accelerations, 0.0)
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
    apply_contacts(system, data.contacts, accelerations)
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
            - friction_effort(tree.damping[joint], tree.friction[joint], state[1, joint], sliding)
        )
    add_wrench_efforts(tree, data.system.bodies, data.wrenches, out)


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
    find_modes(data.system, contacts, state, True)
    if contacts.used[0]:
        prepare(data.system, state[0])
        for _ in range(2):  # the second pass removes the error of the regularization
            apply_contacts(data.system, contacts, state[1])
            _project_velocities(data, state[1])
    for joint in range(len(contacts.sliding)):
        if abs(state[1, joint]) <= CONTACT_TOLERANCE and data.system.tree.friction[joint]:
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
