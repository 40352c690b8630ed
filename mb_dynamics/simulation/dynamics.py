"""The simulated mechanism's equations of motion, and the way back to its closed states."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, fill, inner_product
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.simulation.contacts import TOUCHING, Contacts, find_modes, hold, new_contacts
from mb_dynamics.simulation.hooks import ACCELERATIONS, LOADS, ROWS, Hooks, call_hook
from mb_dynamics.simulation.wrenches import Wrenches, add_wrench_efforts, new_wrenches
from mb_dynamics.solver.closure import constraint_bias, fill_gradient, fill_residual
from mb_dynamics.solver.kinematics import propagate_rates
from mb_dynamics.solver.newton_euler import fill_body_efforts
from mb_dynamics.solver.response import ConstrainedSystem, choose_rows, new_plant, prepare, respond
from mb_dynamics.solver.system import System

_TIGHT = 1e-13
_OPEN = 1e-9


class World(NamedTuple):
    """A state, here, is a (2, joints) array of positions and velocities."""

    plant: ConstrainedSystem
    contacts: Contacts
    drive: Floats  # (2, joints) the applied efforts at time 0, and their rates
    wrenches: Wrenches
    drift: Floats  # (rows,) what a hook wants each row's G q̈ to be, beyond its own curvature
    hooks: Hooks
    prepared_at: Floats  # (joints,) the positions that `plant` was prepared for
    passed_on: Floats  # (2, bodies, 3) scratch, as are the rest
    residual: Floats  # (rows,)
    scratch: Floats  # (joints,)


def new_world(system: System, rank: int, hooks: Hooks) -> World:
    joints = system.joint_count
    return World(
        plant=new_plant(system, rank),
        contacts=new_contacts(joints),
        drive=np.zeros((2, joints)),
        wrenches=new_wrenches([]),
        drift=np.zeros(len(system.row_scale)),
        hooks=hooks,
        prepared_at=np.full(joints, np.nan),
        passed_on=np.zeros((2, joints + 1, 3)),
        residual=np.zeros(len(system.row_scale)),
        scratch=np.zeros(joints),
    )


@inner
def fill_rates(world: World, time: float, state: Floats, out: Floats) -> bool:
    """The state's derivative. False if an effort drives a freedom that has no mass."""
    copy_into(out[0], state[1])
    call_hook(world.hooks, LOADS, time, state)
    call_hook(world.hooks, ROWS, time, state)
    _prepare_at(world, state[0])
    efforts, accelerations = world.hooks.efforts, out[1]
    _fill_applied(world, time, state, efforts)
    has_mass = _fill_accelerations(world, state[1], efforts, accelerations)
    if world.hooks.addresses[ACCELERATIONS]:
        call_hook(world.hooks, ACCELERATIONS, time, state)
        copy_into(accelerations, efforts)
    hold(world.plant, world.contacts, accelerations)
    return has_mass


@inner
def _fill_applied(world: World, time: float, state: Floats, out: Floats) -> None:
    """The efforts of actuators, springs, damping, sliding friction and outside wrenches."""
    tree = world.plant.tree
    for joint in range(len(out)):
        out[joint] = (
            world.drive[0, joint]
            + time * world.drive[1, joint]
            - tree.stiffness[joint] * (state[0, joint] - tree.rest_position[joint])
            - tree.damping[joint] * state[1, joint]
            - tree.friction[joint] * world.contacts.sliding[joint]
        )
    add_wrench_efforts(tree, world.plant.bodies, world.wrenches, out)


@inner
def _fill_accelerations(world: World, velocities: Floats, efforts: Floats, out: Floats) -> bool:
    plant = world.plant
    fill(out, 0.0)
    propagate_rates(plant.tree, plant.bodies, velocities, out)
    fill_body_efforts(plant.tree, plant.bodies, world.passed_on, out)
    for joint in range(len(out)):
        out[joint] = efforts[joint] - out[joint]
    for slot, chosen in enumerate(plant.rows.chosen):
        row = max(chosen, 0)
        plant.rows.target[slot] = world.drift[row] - constraint_bias(
            plant.constraints, plant.bodies, row
        )
    return respond(plant, out)


@jit
def settle(world: World, state: Floats) -> bool:
    """Close the loops, and let stops and brakes take their impacts. False if the loops stay open.

    Each correction is the one of least kinetic energy.
    """
    if len(world.plant.rows.chosen):
        call_hook(world.hooks, ROWS, 0.0, state)
        if not _close_positions(world, state[0]):
            return False
        _close_velocities(world, state[1])
    contacts = world.contacts
    find_modes(world.plant, contacts, state, True)
    if contacts.used[0]:
        _prepare_at(world, state[0])
        for _ in range(2):  # the second pass takes up what the softening of the first let through
            hold(world.plant, contacts, state[1])
            _close_velocities(world, state[1])
    for joint in range(len(contacts.sliding)):
        if abs(state[1, joint]) <= TOUCHING and world.plant.tree.friction[joint]:
            state[1, joint] = 0.0
    return True


@inner
def _close_positions(world: World, positions: Floats) -> bool:
    plant = world.plant
    choose_rows(plant, positions)
    # A weak row turns a small misfit into a large error of position.
    tight = _TIGHT * min(1.0, 3.0 * plant.rows.pivots[-1])
    for attempt in range(6):
        prepare(plant, positions)
        copy_into(world.prepared_at, positions)
        fill_residual(plant.constraints, plant.bodies, positions, world.residual)
        for slot, row in enumerate(plant.rows.chosen):
            plant.rows.target[slot] = -world.residual[max(row, 0)]
        misfit = 0.0
        for row in range(len(world.residual)):
            misfit += (world.residual[row] / plant.row_scale[row]) ** 2
        if misfit < tight**2 or (attempt >= 2 and misfit < _OPEN**2):
            return True
        fill(world.scratch, 0.0)
        respond(plant, world.scratch)
        add_scaled(positions, 1.0, world.scratch)
    return False


@inner
def _close_velocities(world: World, velocities: Floats) -> None:
    plant = world.plant
    for slot, row in enumerate(plant.rows.chosen):
        fill_gradient(plant.tree, plant.constraints, plant.bodies, max(row, 0), world.scratch)
        plant.rows.target[slot] = -inner_product(world.scratch, velocities)
    fill(world.scratch, 0.0)
    respond(plant, world.scratch)
    add_scaled(velocities, 1.0, world.scratch)


@inner
def _prepare_at(world: World, positions: Floats) -> None:
    for joint in range(len(positions)):
        if positions[joint] != world.prepared_at[joint]:
            prepare(world.plant, positions)
            copy_into(world.prepared_at, positions)
            return
