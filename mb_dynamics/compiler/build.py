"""From a robot to its kernel: find the structure, trace, emit, verify."""

import numpy as np

from mb_dynamics.compiler.emit.llvm import to_llvm
from mb_dynamics.compiler.emit.walk import operation_counts
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import compile_ir
from mb_dynamics.compiler.signature import Options
from mb_dynamics.compiler.structure.blocks import find_structure
from mb_dynamics.compiler.symbolic.trace import trace_cycle
from mb_dynamics.compiler.verification import verify
from mb_dynamics.progress import report_compiling
from mb_dynamics.robot import Robot
from mb_dynamics.solver.coordinates import Coordinates


def build_kernel(robot: Robot, options: Options) -> Kernel:
    report_compiling(f"finding the structure of {robot.name}")
    structure = find_structure(robot, Coordinates(robot.home_posture, options.coordinates))
    report_compiling(f"tracing the cycle of {robot.name}")
    program = trace_cycle(structure, options)
    report_compiling(f"generating the code of {robot.name}")
    kernel = Kernel(
        object_code=compile_ir(to_llvm(program)),
        home=np.array(program.state),
        coordinate_count=len(options.coordinates),
        actuator_count=len(robot.actuators),
        lanes=tuple(block.lanes for block in structure.limbs),
        unknowns=sum(unknown.symbol.node.lanes for unknown in program.unknowns),
        operations=operation_counts(program),
    )
    verify(kernel, structure, program.solved, options)
    return kernel
