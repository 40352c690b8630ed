"""Explain the mechanism: its loops, freedoms, actuators and task."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from mb_dynamics.cli.output import add_output_argument, whole_or_nothing
from mb_dynamics.compiler.requirements import require_drivable
from mb_dynamics.errors import MechanismError, listing
from mb_dynamics.robot import Robot
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.freedoms import joints_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write the findings for a program")
    add_output_argument(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    found = findings(robot)
    with whole_or_nothing(arguments.output, arguments.robot) as file:
        text = json.dumps(found, indent=2) if arguments.json else "\n".join(_lines(found))
        print(text, file=file)


def findings(robot: Robot) -> dict[str, Any]:
    freedoms, mechanism = robot.freedoms, robot.mechanism
    return {
        "name": robot.name,
        "joints": robot.joints,
        "loops": [loop.name for loop in mechanism.loops],
        "actuators": robot.actuators,
        "task_link": mechanism.task.link if mechanism.task else None,
        "coordinates": robot.coordinates,
        "mobility": robot.mobility,
        "idle": freedoms.idle.shape[1],
        "idle_joints": joints_in(freedoms.posture, freedoms.idle),
        "uncontrolled": freedoms.uncontrolled.shape[1],
        "uncontrolled_joints": joints_in(freedoms.posture, freedoms.uncontrolled),
        "redundant_constraints": freedoms.redundant_constraints,
        "loop_gap": robot.assembly.loop_gap,
        "home": dict(zip(robot.joints, robot.home.tolist(), strict=True)),
        "home_coordinates": robot.home_coordinates.tolist(),
        "warnings": robot.warnings + _obstacles_to_feedforward(robot),
    }


def _obstacles_to_feedforward(robot: Robot) -> list[str]:
    """Those that the robot's own warnings do not name."""
    freedoms = robot.freedoms
    if freedoms.driven and not (freedoms.uncontrolled.size or freedoms.home_is_singular):
        try:
            require_drivable(robot, Coordinates(robot.home_posture, robot.coordinates))
        except MechanismError as error:
            return [str(error)]
    return []


def _lines(found: dict[str, Any]) -> Iterator[str]:
    def counted(kind: str) -> str:
        return f"{found[kind]}" + (
            f", in {listing(found[f'{kind}_joints'])}" if found[kind] else ""
        )

    at_home = zip(found["coordinates"], found["home_coordinates"], strict=True)
    rows = {
        "joints": f"{len(found['joints'])}: {listing(found['joints'])}",
        "loops": f"{len(found['loops'])}: {listing(found['loops'])}",
        "actuators": f"{len(found['actuators'])}: {listing(found['actuators'])}",
        "task link": found["task_link"] or "none",
        "coordinates at home": listing(f"{n}={round(value, 9) + 0.0:.6g}" for n, value in at_home),
        "mobility": found["mobility"],
        "idle freedoms": counted("idle"),
        "uncontrolled freedoms": counted("uncontrolled"),
        "redundant constraints": found["redundant_constraints"],
        "loop gap at home": f"{found['loop_gap']:.1g} m",
    }
    yield found["name"]
    yield from (f"  {label:<23}{value}" for label, value in rows.items())
    yield from (f"warning: {warning}" for warning in found["warnings"])
