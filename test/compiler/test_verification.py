"""A kernel that is wrong is never used, whichever kernel it is and whatever made it wrong."""

import gc
import re
from dataclasses import replace

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.compiler.build import kernel_for
from mb_dynamics.compiler.quantities.efforts import trace_efforts
from mb_dynamics.compiler.quantities.equations_of_motion import trace_equations_of_motion
from mb_dynamics.compiler.quantities.forces import trace_forces
from mb_dynamics.compiler.quantities.joint_motion import trace_joint_motion
from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.compiler.structure import recut
from mb_dynamics.compiler.symbolic import dynamics
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.verification import verify
from mb_dynamics.core import cache
from mb_dynamics.model.spatial import Pose
from support import robot_named
from support.designs import Design, X, Y, Z
from support.families import delta, four_bar

KERNELS = {
    "efforts": (
        trace_efforts,
        {"friction_velocity": 0.0, "strict": True},
    ),
    "forces": (trace_forces, {"friction_velocity": 0.0}),
    "forward": (trace_equations_of_motion, {}),
    "joints": (trace_joint_motion, {"strict": True}),
}
SLIGHTLY = 1 + 1e-4


def build(kind):
    (trace, options), robot = KERNELS[kind], robot_named("five_bar/")
    return kernel_for(trace, robot, drivable_coordinates(robot), **options)


def spoil(monkeypatch, owner, name, change):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: change(original(*arguments)))


def heavier_recut(monkeypatch):
    def change(mechanism):
        links = {n: replace(i, mass=i.mass * SLIGHTLY) for n, i in mechanism.links.items()}
        return replace(mechanism, links=links)

    spoil(monkeypatch, recut, "with_own_frames", change)


def larger_recut(monkeypatch):
    def scaled(part):
        return replace(part, origin=Pose(part.origin.rotation, part.origin.position * SLIGHTLY))

    def change(mechanism):
        loops = (
            replace(loop, predecessor=scaled(loop.predecessor), successor=scaled(loop.successor))
            for loop in mechanism.loops
        )
        return replace(mechanism, joints=tuple(map(scaled, mechanism.joints)), loops=tuple(loops))

    spoil(monkeypatch, recut, "with_own_frames", change)


def wrong_bias(monkeypatch):
    spoil(monkeypatch, Closure, "accelerations", lambda by: {s: by[s] * SLIGHTLY for s in by})


def wrong_payload_inertia(monkeypatch):
    monkeypatch.setattr(dynamics, "PAYLOAD_INERTIA", np.roll(dynamics.PAYLOAD_INERTIA, 1, (0, 1)))


def wrong_wrench(monkeypatch):
    def change(wrenches):
        return {s: w._replace(moment=w.moment * SLIGHTLY) for s, w in wrenches.items()}

    spoil(monkeypatch, dynamics.Dynamics, "resisting_wrenches", change)


def wrong_wrench_frame(monkeypatch):
    original = Program.input

    def ignoring_the_flag(program, name, scales):
        symbols = original(program, name, scales)
        return np.array(program.graph.zero) if name == "in_task_frame" else symbols

    monkeypatch.setattr(Program, "input", ignoring_the_flag)


@pytest.fixture
def stored(monkeypatch):
    """For each entry written to a cache that starts empty, whether it is a kernel."""
    verify(build("efforts"), {})  # What all robots share is compiled by now.
    entries = []
    monkeypatch.setattr(cache, "read", lambda key: None)
    monkeypatch.setattr(cache, "write", lambda key, data: entries.append(b"KernelCode" in data))
    return entries


@pytest.mark.parametrize(
    ("kind", "defect"),
    [
        *((kind, defect) for kind in KERNELS for defect in (larger_recut, wrong_bias)),
        *(
            (kind, defect)
            for kind in ("efforts", "forces", "forward")
            for defect in (heavier_recut, wrong_payload_inertia)
        ),
        *(
            (kind, defect)
            for kind in ("efforts", "forces")
            for defect in (wrong_wrench, wrong_wrench_frame)
        ),
    ],
)
def test_a_wrong_kernel_is_refused_and_not_kept(kind, defect, stored, monkeypatch):
    defect(monkeypatch)
    with pytest.raises(mb.MechanismError, match="differ from the general solver's"):
        build(kind)
    assert not any(stored)
    assert gc.isenabled()


def test_a_new_quantity_is_one_traced_function_and_is_verified(stored):
    def trace_speeds(robot, coordinates, gain):
        motion = Motion(robot, coordinates)
        speeds = motion.of_joints(robot.actuators, motion.velocities)
        motion.program.output("actuator_velocities", [speed * gain for speed in speeds])
        motion.program.output("margin", motion.margin)
        return motion.program

    robot = robot_named("delta")
    coordinates, x, v = drivable_coordinates(robot), robot.home_coordinates[None], np.ones((1, 3))
    kernel = kernel_for(trace_speeds, robot, coordinates, gain=1.0)
    assert any(stored)
    np.testing.assert_allclose(
        kernel.along(kernel.new_state(), x, v, v).outputs["actuator_velocities"],
        mb.Feedforward(robot).actuators_along(x, v, v).velocities,
    )
    with pytest.raises(mb.MechanismError, match="'actuator_velocities' differ"):
        kernel_for(trace_speeds, robot, coordinates, gain=SLIGHTLY)


def massless():
    design = four_bar()
    for body in design.bodies.values():
        body.mass, body.inertia = 0.0, 0 * body.inertia
    return design.urdf()


def point_mass_on_its_axis():
    design = Design()
    design.drive("revolute", "base", design.rod("rod", 0 * X, X, radius=0.0), 0 * X, X)
    return design.urdf(frames=2)


def far_from_the_origin():
    design = delta()
    for body in design.bodies.values():
        body.center = body.center + 1e3
    for pair in design.pairs:
        pair.point = pair.point + 1e3
    design.task = "platform", design.task[1] + 1e3, "x y z"
    return design.urdf()


def nearly_flat_parallelogram():
    return four_bar(0.1, 0.4, 0.1, 0.4, angle=1e-3).urdf()


def wrist(coordinates, pitch):
    design, parent = Design(), "base"
    for index, axis in enumerate([X + Y + Z, Y - Z, X][: len(coordinates.split())]):
        design.drive("revolute", parent, design.rod(f"link{index}", 0 * X, X + Y), 0 * X, axis)
        parent = f"link{index}"
    design.task = parent, X + Y, coordinates
    tool = r'(<child link="tool"/><origin xyz="[^"]*" rpy=")[^"]*'
    return re.sub(tool, rf"\g<1>0.1 {pitch} 0.2", design.urdf())


AWKWARD = {
    "massless": massless,
    "point mass on its axis": point_mass_on_its_axis,
    "far from the origin": far_from_the_origin,
    "nearly flat parallelogram": nearly_flat_parallelogram,
    "yaw near gimbal lock": lambda: wrist("yaw", 1.56),
    "all angles near gimbal lock": lambda: wrist("roll pitch yaw", 1.57),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_the_right_kernels_of_an_awkward_robot_are_accepted(name):
    robot = mb.load(AWKWARD[name]())
    coordinates, x = drivable_coordinates(robot), robot.home_coordinates[None]
    kernels = {
        k: kernel_for(f, robot, coordinates, **options) for k, (f, options) in KERNELS.items()
    }
    joints = kernels["joints"].along(kernels["joints"].new_state(), x, 0 * x, 0 * x)
    np.testing.assert_allclose(joints.outputs["positions"], [robot.home], atol=1e-8)


def test_the_simulator_explains_a_motion_without_mass():
    with pytest.raises(mb.MechanismError, match="mass"):
        mb.Simulator(mb.load(massless())).step([1.0], 1e-3)


def test_a_kernel_that_gives_no_result_to_compare_is_refused(stored, monkeypatch):
    monkeypatch.setattr("mb_dynamics.compiler.symbolic.actuation.LEAST_MARGIN", 2.0)
    with pytest.raises(mb.SingularityError, match="cannot be solved"):
        build("efforts")
