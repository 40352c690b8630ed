"""The coordinates' accelerations under all loads, and the corrections that end a step.

The kernel knows the bodies, springs and damping. Everything else is an effort τ at the joints, and
acts as Hᵀ τ: the actuators, sliding friction, wrenches, and whatever holds a joint at rest.
"""

from math import inf
from typing import NamedTuple

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import add_scaled, copy_into, copy_rows, fill, inner_product
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.model.friction import friction_effort
from mb_dynamics.simulation.contacts import CONTACT_TOLERANCE, Contacts, find_modes
from mb_dynamics.simulation.generated.equations import (
    Equations,
    evaluate,
    outdate,
    solve,
)
from mb_dynamics.simulation.moving_base import fill_root_rates
from mb_dynamics.simulation.wrenches import Wrenches, add_wrench_efforts
from mb_dynamics.solver.active_set import solve_box
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics
from mb_dynamics.solver.tree import Tree
from mb_dynamics.solver.vectors import vector_at

# What holding leaves of a rate, below this fraction of the largest, is the solver's regularization.
_NEGLIGIBLE_RATE = 1e-10
_MOST_CORRECTIONS = 4


@by_reference
class Plant(NamedTuple):
    """The robot's state, its loads, and scratch memory."""

    equations: Equations
    contacts: Contacts
    motion: Floats  # (2, coordinates)
    joints: Floats  # (2, joints) the same state, in which a held joint is exactly at rest
    scales: Floats  # of the coordinates
    actuated: Integers
    rubbing: Integers  # the joints with dry friction
    drive: Floats  # (2, actuators) the efforts at time 0, and their rates
    base: Floats  # `BaseMotion.parameters` at time 0, or no rows for a fixed base
    wrenches: Wrenches
    tree: Tree  # its `order` has only the joints that bear a wrench
    bodies: Bodies  # scratch, as are the rest
    joint_efforts: Floats
    responses: Floats  # (joints, coordinates) to a unit effort at each joint that may be held
    has_slipped: Integers  # (joints,) within this step


@inner
def evaluate_at(plant: Plant, time: float, motion: Floats, damping_time: float) -> bool:
    if len(plant.base):
        gravity = vector_at(plant.tree.gravity, 0)
        fill_root_rates(plant.base, time, gravity, plant.equations.root_rates)
        outdate(plant.equations)
    return evaluate(plant.equations, motion, damping_time)


@inner
def solve_accelerations(plant: Plant, time: float, out: Floats) -> bool:
    """Add all loads to the force in `out`, and replace it by the accelerations."""
    equations, contacts = plant.equations, plant.contacts
    loop_map, drive = equations.loop_map, plant.drive
    add_scaled(out, -1.0, equations.bias)
    for index, joint in enumerate(plant.actuated):
        add_scaled(out, drive[0, index] + time * drive[1, index], loop_map[joint])
    for joint in plant.rubbing:
        effort = friction_effort(0.0, contacts.friction[joint], 0.0, contacts.sliding[joint])
        add_scaled(out, -effort, loop_map[joint])
    if len(plant.wrenches.body):
        _add_wrenches(plant, out)
    if not solve(equations, out):
        return False
    return not contacts.used[0] or _hold(plant, equations.joint_bias, out)


@inner
def fill_joint_accelerations(plant: Plant, accelerations: Floats, out: Floats) -> None:
    equations, contacts = plant.equations, plant.contacts
    for joint in range(len(out)):
        own = inner_product(equations.loop_map[joint], accelerations)
        out[joint] = own + equations.joint_bias[joint]
    for slot in range(contacts.used[0]):
        if contacts.problem.side[slot] == 0:
            out[contacts.holding[slot]] = 0.0


@inner
def end_step(plant: Plant, time: float, motion: Floats) -> bool:
    """Move on to an evaluated `motion`, less the drift of the joints that were held throughout."""
    contacts, reached, held = plant.contacts, plant.equations.joints, 0
    for joint in contacts.holding[: contacts.used[0]]:
        if not plant.has_slipped[joint]:
            contacts.holding[held] = joint
            contacts.problem.lower[held], contacts.problem.upper[held] = -inf, inf
            held += 1
    contacts.used[0] = held
    for _ in range(_MOST_CORRECTIONS):
        drift = 0.0
        for joint in contacts.holding[:held]:
            moved = reached[0, joint] - plant.joints[0, joint]
            drift = max(drift, abs(moved), abs(reached[1, joint]))
        if drift <= CONTACT_TOLERANCE:
            break
        if not (_remove_drift(plant, motion) and evaluate_at(plant, time, motion, 0.0)):
            return False
    else:
        return False
    for joint in contacts.holding[:held]:
        reached[0, joint], reached[1, joint] = plant.joints[0, joint], 0.0
    copy_rows(plant.motion, motion)
    copy_rows(plant.joints, reached)
    return True


@inner
def resolve_impacts(plant: Plant, time: float) -> bool:
    """Stop the joints that move into a stop or against a brake, by an inelastic impact."""
    equations, contacts, velocities = plant.equations, plant.contacts, plant.joints[1]
    for _ in range(_MOST_CORRECTIONS):
        find_modes(contacts, plant.joints, True)
        excess = 0.0
        for slot, joint in enumerate(contacts.holding[: contacts.used[0]]):
            bounds = contacts.problem.lower if velocities[joint] > 0 else contacts.problem.upper
            excess = max(excess, abs(velocities[joint]) if bounds[slot] else 0.0)
        if excess <= CONTACT_TOLERANCE:
            for joint in contacts.holding[: contacts.used[0]]:
                velocities[joint] *= abs(velocities[joint]) > CONTACT_TOLERANCE
            return True
        fill(plant.joint_efforts, 0.0)
        if not _hold(plant, plant.joint_efforts, plant.motion[1]):
            return False
        if not evaluate_at(plant, time, plant.motion, 0.0):
            return False
        copy_into(velocities, equations.joints[1])
    return False


@inner
def _add_wrenches(plant: Plant, force: Floats) -> None:
    tree, efforts = plant.tree, plant.joint_efforts
    forward_kinematics(tree, plant.bodies, plant.equations.joints[0])
    fill(efforts, 0.0)
    add_wrench_efforts(tree, plant.bodies, plant.wrenches, efforts)
    for joint, effort in enumerate(efforts):
        if effort:
            add_scaled(force, effort, plant.equations.loop_map[joint])


@inner
def _remove_drift(plant: Plant, motion: Floats) -> bool:
    equations, offsets = plant.equations, plant.joint_efforts
    fill(offsets, 0.0)
    if not _hold(plant, offsets, motion[1]):
        return False
    for joint in plant.contacts.holding[: plant.contacts.used[0]]:
        offsets[joint] = equations.joints[0, joint] - plant.joints[0, joint]
    correction = equations.motion[1]
    fill(correction, 0.0)
    outdate(equations)
    is_held = _hold(plant, offsets, correction)
    add_scaled(motion[0], 1.0, correction)
    return is_held


@inner
def _hold(plant: Plant, offsets: Floats, rates: Floats) -> bool:
    """Add to `rates` the effect of the bounded efforts that bring H rates + offsets to zero."""
    contacts, factors, loop_map = plant.contacts, plant.equations.factors, plant.equations.loop_map
    count, problem, holding = contacts.used[0], contacts.problem, contacts.holding
    for slot in range(count):
        response, row = plant.responses[slot], loop_map[holding[slot]]
        copy_into(response, row)
        if not solve(plant.equations, response):
            return False
        problem.offset[slot] = inner_product(row, rates) + offsets[holding[slot]]
        for other in range(slot + 1):
            entry = inner_product(loop_map[holding[other]], response)
            problem.matrix[slot, other] = problem.matrix[other, slot] = entry
        # At a dead centre the diagonal entry is zero.
        problem.matrix[slot, slot] = max(problem.matrix[slot, slot], 1e-16 * factors[0, 0], 1e-100)
    solve_box(problem, count)
    largest = 0.0
    for index, rate in enumerate(rates):
        largest = max(largest, abs(rate) / plant.scales[index])
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], plant.responses[slot])
        plant.has_slipped[holding[slot]] |= problem.side[slot] != 0
    for index, rate in enumerate(rates):
        rates[index] *= abs(rate) > _NEGLIGIBLE_RATE * largest * plant.scales[index]
    return True
