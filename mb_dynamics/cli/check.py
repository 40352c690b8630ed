"""Explain the mechanism: its loops, degrees of freedom, actuators and task."""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from mb_dynamics.cli.output import whole_or_nothing
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.model.mechanism import Joint, Mechanism
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.idle import chief_idle_joints, effective_tree, with_tree
from mb_dynamics.solver.idle_error import ACCEPTED_ERROR, idle_error
from mb_dynamics.solver.inverse import actuator_efforts, tree_efforts
from mb_dynamics.solver.model_warnings import ambiguities
from mb_dynamics.solver.motors import surplus_joints
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import rank

_DEEPEST_INDENT = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write the results as JSON")


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    found = summary(robot)
    with whole_or_nothing(arguments.output) as file:
        text = json.dumps(found, indent=2) if arguments.json else "\n".join(_lines(found, robot))
        print(text, file=file)


def summary(robot: Robot) -> dict[str, Any]:
    freedoms, mechanism, topology = robot.freedoms, robot.mechanism, Topology(robot.mechanism)
    modes = [robot.home, *robot.assembly.other_modes]
    return {
        "name": robot.name,
        "joints": robot.joints,
        "loops": [loop.name for loop in mechanism.loops],
        "couplings": [coupling.name for coupling in robot.assembly.mechanism.couplings],
        "locked": list(mechanism.held),
        "limbs": {n: [topology.pairs[i].name for i in own] for n, own in topology.limbs.items()},
        "actuators": robot.actuators,
        "coupled_motors": {motor.name: motor.ratios for motor in mechanism.motors},
        "surplus": len(robot.actuators) - freedoms.driven,
        "surplus_joints": surplus_joints(freedoms.configuration),
        "not_driven": [motor.joint for motor in mechanism.unpowered],
        "task_link": mechanism.task.link if mechanism.task else None,
        "coordinates": robot.coordinates,
        "mobility": robot.mobility,
        "idle": freedoms.idle.shape[1],
        "idle_joints": chief_idle_joints(freedoms),
        "uncontrolled": freedoms.uncontrolled.shape[1],
        "uncontrolled_joints": joints_in(freedoms.configuration, freedoms.uncontrolled),
        "redundant_constraints": freedoms.redundant_constraints,
        "loop_gap": robot.assembly.loop_gap,
        "home": dict(zip(robot.joints, robot.home.tolist(), strict=True)),
        "home_coordinates": robot.home_coordinates.tolist(),
        "assembly_modes": [dict(zip(robot.joints, mode.tolist(), strict=True)) for mode in modes],
        "mass": sum(inertia.mass for inertia in mechanism.links.values()),
        "moving_mass": float(robot.system.tree.mass[:-1].sum()),
        "holding_efforts": _holding_efforts(robot),
        "warnings": robot.warnings + _obstacles_to_feedforward(robot),
    }


def _holding_efforts(robot: Robot) -> dict[str, float] | None:
    """Return the gravity efforts at home, or None if they are refused or do not exist."""
    home, freedoms = robot.home_configuration, robot.freedoms
    if (
        robot.mechanism.likely_mistakes
        or robot.mechanism.presumed
        or any(ambiguities(robot.assembly))
    ):
        return None
    held = rank(home.tangents[robot.mechanism.actuated])
    if freedoms.uncontrolled.size or freedoms.home_is_singular or not 0 < held == freedoms.driven:
        return None
    if idle_error(robot) > ACCEPTED_ERROR:
        return None
    # Use a new configuration, since computing efforts overwrites its bodies' velocities.
    configuration = with_tree(home.system.at(robot.home), effective_tree(freedoms))
    rest = np.zeros_like(robot.home)
    efforts = actuator_efforts(configuration, tree_efforts(configuration, rest, rest))
    return dict(zip(robot.actuators, efforts.tolist(), strict=True))


def _obstacles_to_feedforward(robot: Robot) -> list[str]:
    """Return the reasons against a feedforward that the robot's own warnings do not give."""
    freedoms = robot.freedoms
    is_warned_of = (
        freedoms.uncontrolled.size or freedoms.home_is_singular or robot.mechanism.likely_mistakes
    )
    if freedoms.driven and not is_warned_of:
        try:
            drivable_coordinates(robot)
        except MechanismError as error:
            return [] if str(error) in robot.warnings else [str(error)]
    return []


def _lines(found: dict[str, Any], robot: Robot) -> Iterator[str]:
    def counted(kind: str) -> str:
        joints = f", in {listing(found[f'{kind}_joints'])}" if found[kind] else ""
        return f"{found[kind]}{joints}"

    at_home = zip(found["coordinates"], found["home_coordinates"], strict=True)
    rows = {
        "joints": f"{len(found['joints'])}: {listing(found['joints'])}",
        "loops": f"{len(found['loops'])}: {listing(found['loops'])}",
        "couplings": f"{len(found['couplings'])}: {listing(found['couplings'])}",
        **{f"limb of {name}": listing(joints) for name, joints in found["limbs"].items()},
        "actuators": f"{len(found['actuators'])}: {listing(found['actuators'])}",
        **{f"ratios of {m}": _values(r.items()) for m, r in found["coupled_motors"].items()},
        **({"surplus actuators": counted("surplus")} if found["surplus"] else {}),
        **({"not driven": listing(found["not_driven"])} if found["not_driven"] else {}),
        **({"locked": listing(found["locked"])} if found["locked"] else {}),
        "task link": found["task_link"] or "none",
        "coordinates at home": _values(at_home),
        "mobility": found["mobility"],
        "idle DOFs": counted("idle"),
        "uncontrolled DOFs": counted("uncontrolled"),
        "redundant constraints": found["redundant_constraints"],
        "loop gap at home": f"{found['loop_gap']:.1g} m",
        "mass": f"{found['mass']:.4g} kg, of which {found['moving_mass']:.4g} kg moves",
        "holding efforts": _values((found["holding_efforts"] or {}).items()),
    }
    yield found["name"]
    yield from (f"  {label:<22} {value}" for label, value in rows.items())
    yield ""
    yield from (f"  {line}" for line in _tree_lines(robot.mechanism))
    if robot.assembly.other_modes:
        yield from _mode_lines(found["assembly_modes"], robot)
    if found["warnings"]:
        yield ""
    yield from (f"warning: {warning}" for warning in found["warnings"])


def _values(pairs: Iterable[tuple[str, float]]) -> str:
    return listing(f"{name}={round(value, 9) + 0.0:.6g}" for name, value in pairs)


def _mode_lines(modes: list[dict[str, float]], robot: Robot) -> Iterator[str]:
    for number, mode in enumerate(modes, 1):
        fits = robot.joint_limits.admit(np.array([mode[name] for name in robot.joints])).all()
        notes = " (in use)" * (number == 1) + (" (outside the limits)" * (not fits))
        yield f"\n  assembly mode {number}{notes}; to select it, write in <mb_dynamics>:"
        for joint, position in mode.items():
            if shown := round(position, 4):
                yield f'    <home joint={quoteattr(joint)} position="{shown}"/>'


def _tree_lines(mechanism: Mechanism) -> Iterator[str]:
    """Draw the kinematic tree, with a line for each link and its joint, and for each cut joint."""
    below: dict[str, list[Joint | str]] = {link: [] for link in mechanism.links}
    for joint in mechanism.joints:
        below[joint.parent].append(joint)
    for loop in mechanism.loops:
        cut = f"(cut) {loop.name}, {loop.kind.value}, closes on {loop.successor.link}"
        below[loop.predecessor.link].append(cut)

    def branches(link: str, indent: str) -> list[tuple[Joint | str, str, bool]]:
        return [(item, indent, not place) for place, item in enumerate(reversed(below[link]))]

    yield mechanism.root
    waiting = branches(mechanism.root, "")
    while waiting:
        item, indent, is_last = waiting.pop()
        text = item if isinstance(item, str) else _described(item, mechanism)
        yield f"{indent}{'`- ' if is_last else '|- '}{text}"
        if not isinstance(item, str):
            deeper = indent + ("   " if is_last else "|  ")
            waiting += branches(item.child, deeper[:_DEEPEST_INDENT])


def _described(joint: Joint, mechanism: Mechanism) -> str:
    is_driven = any(actuator.joint == joint.name for actuator in mechanism.actuators)
    is_task = mechanism.task is not None and mechanism.task.link == joint.child
    link = joint.child + " [task]" * is_task
    return (
        f"{link}: {joint.name}, {joint.kind.value}"
        + ", driven" * is_driven
        + ", locked" * (joint.name in mechanism.held)
    )
