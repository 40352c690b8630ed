"""From a robot to its kernel: find the structure, trace, emit, verify."""

import numpy as np

from mb_dynamics.compiler.emit.llvm import to_llvm
from mb_dynamics.compiler.emit.walk import operation_counts
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import compile_ir
from mb_dynamics.compiler.signature import Options, Purpose
from mb_dynamics.compiler.structure.blocks import Structure, find_structure
from mb_dynamics.compiler.symbolic.forces import trace_forces
from mb_dynamics.compiler.symbolic.joints import trace_joints
from mb_dynamics.compiler.symbolic.lagrange import trace_forward_dynamics
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.trace import trace_cycle
from mb_dynamics.compiler.verification import verify_cycle, verify_forward_dynamics
from mb_dynamics.core.progress import report_compiling
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


def traced(robot: Robot, options: Options) -> tuple[Structure, Program]:
    report_compiling(f"finding the structure of {robot.name}")
    coordinates = Coordinates(robot.home_configuration, options.coordinates)
    keep_joints = options.purpose in (Purpose.JOINTS, Purpose.ACCELERATIONS)
    structure = find_structure(robot, coordinates, keep_joints)
    report_compiling(f"tracing the dynamics of {robot.name}")
    if options.purpose is Purpose.JOINTS:
        return structure, trace_joints(structure, robot.joints)
    if options.purpose is Purpose.ACCELERATIONS:
        return structure, trace_forward_dynamics(structure, robot.joints)
    if options.purpose is Purpose.FORCES:
        return structure, trace_forces(structure, robot.joints, options)
    return structure, trace_cycle(structure, options)


def build_kernel(robot: Robot, options: Options, structure: Structure, program: Program) -> Kernel:
    report_compiling(f"generating the code of {robot.name}")
    kernel = Kernel(
        object_code=compile_ir(to_llvm(program)),
        home=np.array(program.state),
        coordinate_count=len(options.coordinates),
        result_size=sum(place.array == "result" for place in program.stores),
        lanes=tuple(block.lanes for block in structure.limbs),
        unknowns=sum(unknown.symbol.node.lanes for unknown in program.unknowns),
        operations=operation_counts(program),
    )
    if options.purpose is Purpose.ACCELERATIONS:
        verify_forward_dynamics(kernel, structure, robot)
    elif options.purpose is not Purpose.JOINTS:
        verify_cycle(kernel, structure, program.solved, options, len(robot.joints))
    return kernel
