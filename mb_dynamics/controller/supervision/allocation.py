"""Compilation of a robot's kernels, and allocation of its controller."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.load_regressor import trace_load_regressor
from mb_dynamics.compiler.signature import BASE, LOAD, WRENCH_SIZE, Ports
from mb_dynamics.controller import state
from mb_dynamics.controller.checking import Checker
from mb_dynamics.controller.model import (
    OUTPUT_PORTS,
    JointBounds,
    KernelMemory,
    Model,
    SpaceKernel,
)
from mb_dynamics.controller.momentum_state import (
    THIS_PART,
    Differences,
    MassFit,
    MomentumObserver,
    MomentumState,
)
from mb_dynamics.controller.problems import Diagnostic
from mb_dynamics.controller.realtime import history
from mb_dynamics.controller.realtime.goals import MAX_GOALS
from mb_dynamics.controller.realtime.requests import Mailbox, Request
from mb_dynamics.controller.settings import Settings
from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.controller.supervision.task_frame import pose_columns
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.core.records import duplicate, record, records
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import PAYLOAD_SIZE
from mb_dynamics.model.spatial import Pose
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory import spline
from mb_dynamics.trajectory.spline import ACTUATOR_SPACE, NEVER, POSITION, TASK_SPACE, UNKNOWN

MAX_PAYLOADS = 64
_REGULARIZATION = 1e-4


class Kernels(NamedTuple):
    """The kernels for each space. They own the machine code, so keep them while it may run."""

    efforts: Sequence[Kernel]
    passive: Sequence[PassiveJoints]
    #: The names in the order of `Diagnostic.joint`.
    joints: list[str]
    #: The momentum observer's for a fixed and for a moving base, if a task link moves.
    regressors: Sequence[Kernel]
    #: `efforts` for a moving base.
    moving_efforts: Sequence[Kernel]


def compile_kernels(robot: Robot, friction_velocity: float) -> Kernels:
    task = efforts_kernel(robot, friction_velocity=friction_velocity)
    if robot.coordinates != robot.actuators and len(robot.coordinates) > robot.freedoms.driven:
        raise DescriptionError(
            f"the task has the coordinates {listing(robot.coordinates)}, but {robot.name} has only "
            f"{robot.freedoms.driven} driven degrees of freedom. The node needs one coordinate "
            "for each; leave the others out of <task>, or of the parameter task"
        )
    efforts = efforts_kernel(robot, robot.actuators, friction_velocity, strict=False), task
    moving = (
        efforts_kernel(robot, robot.actuators, friction_velocity, strict=False, moving_base=True),
        efforts_kernel(robot, friction_velocity=friction_velocity, moving_base=True),
    )
    passive = [PassiveJoints(robot, kernel.coordinates.names) for kernel in efforts]
    regressors, link = [], robot.mechanism.task and robot.mechanism.task.link
    if link and robot.system.sites.of(LinkFrame(link)).body < robot.system.joint_count:
        actuators = efforts[ACTUATOR_SPACE].coordinates
        regressor = partial(kernel_for, trace_load_regressor, robot, actuators)
        regressors = [
            regressor(friction_velocity=friction_velocity, moving_base=m) for m in (False, True)
        ]
    return Kernels(
        efforts, passive, robot.joint_limits.names + robot.coordinates, regressors, moving
    )


def new_controller(
    robot: Robot, kernels: Kernels, parameters: ControllerParameters
) -> state.Controller:
    """Return an inactive controller without a reference or a payload."""
    count, settings = len(robot.actuators), record(Settings)
    parameters.write_to(settings)
    home = _at_home(robot, kernels)
    times = ("clock", "steady", "due", "requested", "stamp", "arrival")
    return state.Controller(
        state=record(state.ControllerState, now=UNKNOWN, wrench_time=UNKNOWN),
        drives=record(
            state.DriveStatus, have_power=True, close_the_loop=parameters.has_servo_drives
        ),
        schedule=record(state.CycleSchedule, **dict.fromkeys(times, UNKNOWN)),
        tunings=parameters.tunings_for(robot),
        checker=Checker(
            _model(robot, kernels),
            settings,
            duplicate(home),
            record(Diagnostic),
            record(Diagnostic),
            parameters.fence_for(robot),
        ),
        reference=_reference(home, parameters.max_points, len(robot.coordinates)),
        stream=record(state.StreamState, received_at=UNKNOWN),
        set_point=np.zeros_like(home.points[0]),
        frames=state.MovingFrames(
            records(state.FrameSample, state.MAX_FRAMES, time=UNKNOWN),
            np.zeros((state.MAX_FRAMES, 3, 3)),
            np.zeros((state.MAX_FRAMES, 3)),
            np.zeros((state.MAX_FRAMES, 4)),
            np.array(pose_columns(kernels.efforts[TASK_SPACE].coordinates)[:3]),
            np.zeros((3, 3, len(robot.coordinates))),
        ),
        base=_base(robot, parameters.moving_base),
        observer=_observer(home, count, settings.period),
        momentum=_momentum_observer(robot, kernels.regressors),
        goals=state.Goals(
            record(state.GoalCounts, on_target_since=NEVER),
            records(state.Goal, MAX_GOALS),
            records(Diagnostic, MAX_GOALS),
        ),
        diagnostics=records(Diagnostic, state.DIAGNOSTIC_KINDS),
        output=state.Output(
            record(state.OutputFlags),
            np.zeros((3, count)),
            np.zeros((3, count)),
            np.zeros(count),
            np.zeros(count),
        ),
    )


def frames_on_root(robot: Robot) -> dict[str, Pose]:
    """Return the pose of each link that is fixed to the root. An empty name is the root too."""
    sites = {link: robot.system.sites.of(LinkFrame(link)) for link in robot.mechanism.links}
    fixed = {link: pose for link, (body, pose) in sites.items() if body == len(robot.joints)}
    return {"": Pose(), **fixed}


def new_mailbox(controller: state.Controller) -> Mailbox:
    model, tunings = controller.checker.model, duplicate(controller.tunings)
    payloads = (model.payload_times.copy(), model.payloads.copy())
    goal_times = np.zeros((MAX_GOALS, 2), np.int64)
    return Mailbox(record(Request), tunings, *payloads, goal_times)


def _reference(home: KernelMemory, max_knots: int, coordinates: int) -> state.Reference:
    slots, first = len(state.SUPERVISOR_SLOTS + state.LOOP_SLOTS), state.LOOP_SLOTS[0]
    width, unused = home.points.shape[2], {"source": spline.NO_SOURCE, "until": UNKNOWN}
    links: Any = records(spline.FrameLink, slots * state.MAX_LINKS, **unused)
    motions = state.Motions(
        np.zeros((slots, max_knots), dtype=np.int64),
        np.zeros((slots, max_knots), dtype=np.int64),
        np.zeros((slots, max_knots, 3, width - state.GOAL_COLUMN)),
        records(spline.SplineTiming, slots, count=1, stop_start=NEVER),
        links.reshape(slots, -1),
        np.zeros((slots, state.MAX_LINKS, 3, 3, coordinates)),
    )
    # The first write to a page can take milliseconds, so make it here and not in the loop.
    for array in motions[:3]:
        np.asarray(array)[list(state.LOOP_SLOTS), : state.LOOP_KNOTS] = 0
    motions.knots[first, 0, :, :width] = home.points[ACTUATOR_SPACE]
    track = record(state.ActiveMotion, slot=first, in_both_spaces=True)
    return state.Reference(track, motions, duplicate(home))


def _base(robot: Robot, is_required: bool) -> state.MeasuredBase:
    poses = frames_on_root(robot).values()
    return state.MeasuredBase(
        record(state.BaseState, time=UNKNOWN, is_required=is_required),
        np.array([pose.rotation for pose in poses]),
        np.array([pose.position for pose in poses]),
        robot.system.tree.gravity,
        LOAD.pack()[BASE].copy(),
    )


def _observer(home: KernelMemory, count: int, period: int) -> state.Observer:
    commands = state.History(
        record(state.HistoryHeader),
        np.zeros(history.LENGTH, dtype=np.int64),
        *np.zeros((4, history.LENGTH, count)),
    )
    return state.Observer(
        faults=record(state.SensorFaults, stuck=state.NO_ACTUATOR),
        samples=records(state.Sample, count, time=UNKNOWN, arrival=UNKNOWN, interval=period),
        accepted=records(state.StateEstimate, count, time=UNKNOWN),
        dead_reckoned=records(state.StateEstimate, count, time=UNKNOWN),
        estimates=records(state.StateEstimate, count, time=UNKNOWN),
        positions=records(state.SignalStatistics, count, value=np.nan),
        velocities=records(state.SignalStatistics, count, value=np.nan),
        axes=records(state.ActuatorMonitor, count),
        history=commands,
        memory=duplicate(home),
    )


def _momentum_observer(robot: Robot, kernels: Sequence[Kernel]) -> MomentumObserver:
    kernel, addresses = (
        kernels[0] if kernels else None,
        [each.address for each in kernels] or [0, 0],
    )
    count, task = len(robot.actuators), robot.mechanism.task
    components = np.array(task.wrench_components if task else [], dtype=np.int64)
    rows = np.zeros((len(components) + 1, count + len(components)))
    # A component that the actuators cannot sense then comes out as 0.
    rows[:-1, count:] = _REGULARIZATION * min(robot.system.size, 1.0) * np.eye(len(components))
    return MomentumObserver(
        state=record(
            MomentumState, address=addresses[0], moving_base_address=addresses[1], since=NEVER
        ),
        differences=records(Differences, count, time=UNKNOWN),
        fits=records(MassFit, THIS_PART + 1),
        kernel_state=kernel.new_state() if kernel else np.zeros(0),
        point=np.zeros((3, count)),
        outputs=kernel.outputs.pack() if kernel else np.zeros(0),
        efforts=np.zeros(count),
        filtered=np.zeros((2, 2, count)),
        rows=rows,
        normal=np.zeros((len(components), len(components) + 1)),
        components=components,
        wrench=np.zeros(WRENCH_SIZE),
    )


def _model(robot: Robot, kernels: Kernels) -> Model:
    spaces, joint_spaces = records(SpaceKernel, 2), records(SpaceKernel, 2)
    joint_outputs = Ports(positions=(), velocities=())
    rows = zip(spaces, joint_spaces, kernels.efforts, kernels.passive, strict=True)
    for space, joint_space, kernel, passive in rows:
        space.address, space.state_size = kernel.address, len(kernel.new_state())
        space.width = joint_space.width = len(kernel.coordinates.names)
        space.is_actuators = list(kernel.coordinates.names) == robot.actuators
        if "jacobian_transposed" in kernel.outputs.shapes:
            space.jacobian = kernel.outputs["jacobian_transposed"].start
        if passive.kernel:
            joint_space.address, joint_space.state_size = passive.kernel.address, len(passive.state)
            joint_outputs = passive.kernel.outputs
    np.asarray(spaces)["moving_base_address"] = [each.address for each in kernels.moving_efforts]
    # No space has more coordinates than the actuators', so its ports and workspace serve both.
    widest = kernels.efforts[ACTUATOR_SPACE]
    width, count, outputs = len(robot.coordinates), len(robot.actuators), widest.outputs
    redistribution = widest.new_redistribution()
    limits = robot.joint_limits
    columns = {
        name: getattr(limits, name)
        for name in ("lower", "upper", "velocity", "min_effort", "effort")
    }
    bounds = records(JointBounds, len(limits.joints), joint=limits.joints, **columns)
    return Model(
        spaces,
        bounds[:count],
        joint_spaces,
        bounds[count:],
        limits.effort_range,
        limits.motor_limits,
        limits.shaft_speeds,
        payload_times=np.array([-NEVER] + [NEVER] * (MAX_PAYLOADS - 1), dtype=np.int64),
        payloads=np.zeros((MAX_PAYLOADS, PAYLOAD_SIZE)),
        ports=outputs.spans(*OUTPUT_PORTS),
        joint_ports=joint_outputs.spans("positions", "velocities"),
        load=LOAD.pack(),
        outputs=outputs.pack(),
        joint_outputs=joint_outputs.pack(),
        mass_columns=outputs.pack((count,)),
        jacobian=np.zeros((width + 1, count)),
        normal=np.zeros((width, width + 1)),
        inertia=np.zeros((count + 1, count)),
        inertia_normal=np.zeros((count, count + 1)),
        redistribution=np.empty(0) if redistribution is None else redistribution,
    )


def _at_home(robot: Robot, kernels: Kernels) -> KernelMemory:
    points = np.zeros((2, 3, max(len(robot.actuators), len(robot.coordinates))))
    points[ACTUATOR_SPACE, POSITION, : len(robot.actuators)] = robot.home[robot.mechanism.actuated]
    points[TASK_SPACE, POSITION, : len(robot.coordinates)] = robot.home_coordinates
    count = len(robot.actuators)
    rows = len(OUTPUT_PORTS) + count * (count > robot.freedoms.driven)
    return KernelMemory(
        _padded([kernel.new_state() for kernel in kernels.efforts]),
        points,
        np.zeros((2, rows, count)),
        _padded([passive.state for passive in kernels.passive]),
    )


def _padded(rows: Sequence[Floats]) -> Floats:
    size = max(map(len, rows))
    return np.array([np.pad(row, (0, size - len(row))) for row in rows])
