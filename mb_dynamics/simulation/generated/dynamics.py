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
    ReducedEquations,
    evaluate,
    outdate,
    solve,
)
from mb_dynamics.simulation.load_friction import LossyDrives, load_friction_at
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
class ReducedSystem(NamedTuple):
    """The robot's state, its loads, and scratch memory."""

    equations: ReducedEquations
    contacts: Contacts
    motion: Floats  # (2, coordinates)
    joints: Floats  # (2, joints) the same state, in which a held joint is exactly at rest
    scales: Floats  # of the coordinates
    actuated: Integers
    rubbing: Integers  # the joints with dry friction
    lossy: LossyDrives
    drive: Floats  # (2, actuators) the efforts at time 0, and their rates
    base: Floats  # `BaseMotion.parameters` at time 0, or no rows for a fixed base
    wrenches: Wrenches
    tree: Tree  # its `order` has only the joints that bear a wrench
    bodies: Bodies  # scratch, as are the rest
    joint_efforts: Floats
    responses: Floats  # (joints, coordinates) to a unit effort at each joint that may be held
    has_slipped: Integers  # (joints,) within this step


@inner
def evaluate_at(system: ReducedSystem, time: float, motion: Floats, damping_time: float) -> bool:
    if len(system.base):
        gravity = vector_at(system.tree.gravity, 0)
        fill_root_rates(system.base, time, gravity, system.equations.root_rates)
        outdate(system.equations)
    return evaluate(system.equations, motion, damping_time)


@inner
def solve_accelerations(system: ReducedSystem, time: float, out: Floats) -> bool:
    """Add all loads to the force in `out`, and replace it by the accelerations."""
    equations, contacts = system.equations, system.contacts
    loop_map, drive = equations.loop_map, system.drive
    add_scaled(out, -1.0, equations.bias)
    for index, joint in enumerate(system.actuated):
        add_scaled(out, drive[0, index] + time * drive[1, index], loop_map[joint])
    for joint in system.rubbing:
        dry = 0.0, contacts.friction[joint], 0.0, 0.0
        effort = friction_effort(dry, 0.0, contacts.sliding[joint])
        add_scaled(out, -effort, loop_map[joint])
    for index, joint in enumerate(system.lossy.joints):
        speed = equations.joints[1, joint]
        loss = load_friction_at(system.lossy, index, contacts, drive, time, speed)
        add_scaled(out, -loss, loop_map[joint])
    if len(system.wrenches.body):
        _add_wrenches(system, out)
    if not solve(equations, out):
        return False
    return not contacts.used[0] or _hold(system, equations.joint_bias, out)


@inner
def fill_joint_accelerations(system: ReducedSystem, accelerations: Floats, out: Floats) -> None:
    equations, contacts = system.equations, system.contacts
    for joint in range(len(out)):
        own = inner_product(equations.loop_map[joint], accelerations)
        out[joint] = own + equations.joint_bias[joint]
    for slot in range(contacts.used[0]):
        if contacts.problem.side[slot] == 0:
            out[contacts.holding[slot]] = 0.0


@inner
def end_step(system: ReducedSystem, time: float, motion: Floats) -> bool:
    """Move on to an evaluated `motion`, less the drift of the joints that were held throughout."""
    contacts, reached, held = system.contacts, system.equations.joints, 0
    for joint in contacts.holding[: contacts.used[0]]:
        if not system.has_slipped[joint]:
            contacts.holding[held] = joint
            contacts.problem.lower[held], contacts.problem.upper[held] = -inf, inf
            held += 1
    contacts.used[0] = held
    for _ in range(_MOST_CORRECTIONS):
        drift = 0.0
        for joint in contacts.holding[:held]:
            moved = reached[0, joint] - system.joints[0, joint]
            drift = max(drift, abs(moved), abs(reached[1, joint]))
        if drift <= CONTACT_TOLERANCE:
            break
        if not (_remove_drift(system, motion) and evaluate_at(system, time, motion, 0.0)):
            return False
    else:
        return False
    for joint in contacts.holding[:held]:
        reached[0, joint], reached[1, joint] = system.joints[0, joint], 0.0
    copy_rows(system.motion, motion)
    copy_rows(system.joints, reached)
    return True


@inner
def resolve_impacts(system: ReducedSystem, time: float) -> bool:
    """Stop the joints that move into a stop or against a brake, by an inelastic impact."""
    equations, contacts, velocities = system.equations, system.contacts, system.joints[1]
    for _ in range(_MOST_CORRECTIONS):
        find_modes(contacts, system.joints, True)
        excess = 0.0
        for slot, joint in enumerate(contacts.holding[: contacts.used[0]]):
            bounds = contacts.problem.lower if velocities[joint] > 0 else contacts.problem.upper
            excess = max(excess, abs(velocities[joint]) if bounds[slot] else 0.0)
        if excess <= CONTACT_TOLERANCE:
            for joint in contacts.holding[: contacts.used[0]]:
                velocities[joint] *= abs(velocities[joint]) > CONTACT_TOLERANCE
            return True
        fill(system.joint_efforts, 0.0)
        if not _hold(system, system.joint_efforts, system.motion[1]):
            return False
        if not evaluate_at(system, time, system.motion, 0.0):
            return False
        copy_into(velocities, equations.joints[1])
    return False


@inner
def _add_wrenches(system: ReducedSystem, force: Floats) -> None:
    tree, efforts = system.tree, system.joint_efforts
    forward_kinematics(tree, system.bodies, system.equations.joints[0])
    fill(efforts, 0.0)
    add_wrench_efforts(tree, system.bodies, system.wrenches, efforts)
    for joint, effort in enumerate(efforts):
        if effort:
            add_scaled(force, effort, system.equations.loop_map[joint])


@inner
def _remove_drift(system: ReducedSystem, motion: Floats) -> bool:
    equations, offsets = system.equations, system.joint_efforts
    fill(offsets, 0.0)
    if not _hold(system, offsets, motion[1]):
        return False
    for joint in system.contacts.holding[: system.contacts.used[0]]:
        offsets[joint] = equations.joints[0, joint] - system.joints[0, joint]
    correction = equations.motion[1]
    fill(correction, 0.0)
    outdate(equations)
    is_held = _hold(system, offsets, correction)
    add_scaled(motion[0], 1.0, correction)
    return is_held


@inner
def _hold(system: ReducedSystem, offsets: Floats, rates: Floats) -> bool:
    """Add to `rates` the effect of the bounded efforts that bring H rates + offsets to zero."""
    contacts, factors, loop_map = (
        system.contacts,
        system.equations.factors,
        system.equations.loop_map,
    )
    count, problem, holding = contacts.used[0], contacts.problem, contacts.holding
    for slot in range(count):
        response, row = system.responses[slot], loop_map[holding[slot]]
        copy_into(response, row)
        if not solve(system.equations, response):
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
        largest = max(largest, abs(rate) / system.scales[index])
    for slot in range(count):
        add_scaled(rates, problem.solution[slot], system.responses[slot])
        system.has_slipped[holding[slot]] |= problem.side[slot] != 0
    for index, rate in enumerate(rates):
        rates[index] *= abs(rate) > _NEGLIGIBLE_RATE * largest * system.scales[index]
    return True
