"""Allocate a controller for a robot."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.signature import PAYLOAD_SIZE, WRENCH_SIZE
from mb_dynamics.control.cycle import LOAD_SIZE, Cycle
from mb_dynamics.control.motion import ACTUATOR_SPACE, NEVER, POSITION, TASK_SPACE, Timing
from mb_dynamics.control.records import duplicate, record, records
from mb_dynamics.control.tracking.checking import Checker
from mb_dynamics.control.tracking.controller import (
    COMMAND,
    FINDING_KINDS,
    OWN_SLOTS,
    PLANNED_SLOTS,
    UNKNOWN,
    Controller,
    Motions,
    Progress,
    Servo,
    Wrench,
    WrenchHeader,
)
from mb_dynamics.control.tracking.findings import Finding
from mb_dynamics.control.tracking.orders import Mailbox, Order
from mb_dynamics.control.tracking.settings import Settings
from mb_dynamics.control.tracking.spaces import (
    OUTCOME_ROWS,
    Bounds,
    Model,
    Space,
    Workspace,
)
from mb_dynamics.errors import DescriptionError, listing
from mb_dynamics.robot import Robot

MOST_PAYLOADS = 64

_HISTORY = 4096


def compile_cycles(robot: Robot, friction_velocity: float) -> tuple[Cycle, Cycle]:
    """The cycle for each space. They hold the machine code, so keep them while it may run."""
    task = Cycle(robot, friction_velocity=friction_velocity)
    if robot.coordinates != robot.actuators and len(robot.coordinates) > robot.freedoms.driven:
        raise DescriptionError(
            f"the task has the coordinates {listing(robot.coordinates)}, but {robot.name} has only "
            f"{robot.freedoms.driven} driven freedoms. The node needs one coordinate for each; "
            "leave the others out of <task>, or of the parameter task"
        )
    return Cycle(robot, robot.actuators, friction_velocity, strict=False), task


def new_controller(
    robot: Robot, cycles: Sequence[Cycle], settings: Settings, most_knots: int
) -> Controller:
    """An inactive controller with no reference yet, zero gains and no payload."""
    count = len(robot.actuators)
    width = max(count, len(robot.coordinates))
    model, home = _model(robot, cycles), _at_home(robot, cycles, width)
    slots = len(PLANNED_SLOTS + OWN_SLOTS)
    motions = Motions(
        np.zeros((slots, most_knots), dtype=np.int64),
        np.zeros((slots, most_knots), dtype=np.int64),
        np.zeros((slots, most_knots, 3, width)),
        records(Timing, slots),
    )
    motions.knots[OWN_SLOTS[0], 0] = home.points[ACTUATOR_SPACE]
    motions.timings[OWN_SLOTS[0]].count = 1
    motions.timings[OWN_SLOTS[0]].stop_start = NEVER
    servos = records(Servo, count)
    for servo in servos:
        servo.time = servo.arrival = UNKNOWN
    return Controller(
        progress=record(Progress, now=UNKNOWN, slot=OWN_SLOTS[0], in_both_spaces=True),
        checker=Checker(model, settings, duplicate(home), record(Finding)),
        motions=motions,
        reference=duplicate(home),
        measured=duplicate(home),
        servos=servos,
        wrench=Wrench(record(WrenchHeader, time=UNKNOWN), np.zeros(WRENCH_SIZE)),
        history_times=np.zeros(_HISTORY, dtype=np.int64),
        history=np.zeros((_HISTORY, 3, width)),
        points=np.zeros((2, 3, width)),
        findings=records(Finding, FINDING_KINDS),
        output=np.zeros((COMMAND + 1, count)),
    )


def new_mailbox(controller: Controller) -> Mailbox:
    model, gains = controller.checker.model, np.zeros((2, len(controller.servos)))
    return Mailbox(record(Order), gains, model.payload_times.copy(), model.payloads.copy())


def _model(robot: Robot, cycles: Sequence[Cycle]) -> Model:
    spaces = records(Space, len(cycles))
    for space, cycle in zip(spaces, cycles, strict=True):
        space.address, space.width = cycle.address, len(cycle.coordinates)
        space.state_size = len(cycle.new_state())
        space.is_actuators = list(cycle.coordinates) == robot.actuators
    bounds = records(Bounds, len(robot.actuators))
    for bound, name in zip(bounds, robot.actuators, strict=True):
        limits = robot.limits[name]
        bound.lower, bound.upper = limits.lower, limits.upper
        bound.velocity, bound.effort = limits.velocity, limits.effort
    width = len(robot.coordinates)
    return Model(
        spaces,
        bounds,
        payload_times=np.array([-NEVER] + [NEVER] * (MOST_PAYLOADS - 1), dtype=np.int64),
        payloads=np.zeros((MOST_PAYLOADS, PAYLOAD_SIZE)),
        load=np.zeros(LOAD_SIZE),
        jacobian=np.zeros((width + 1, len(bounds))),
        normal=np.zeros((width, width + 1)),
    )


def _at_home(robot: Robot, cycles: Sequence[Cycle], width: int) -> Workspace:
    states = [cycle.new_state() for cycle in cycles]
    size = max(map(len, states))
    points = np.zeros((len(cycles), 3, width))
    points[ACTUATOR_SPACE, POSITION, : len(robot.actuators)] = robot.home[robot.mechanism.actuated]
    points[TASK_SPACE, POSITION, : len(robot.coordinates)] = robot.home_coordinates
    return Workspace(
        np.array([np.pad(state, (0, size - len(state))) for state in states]),
        points,
        np.zeros((len(cycles), OUTCOME_ROWS, len(robot.actuators))),
    )
