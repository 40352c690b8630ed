"""Inverse kinematics: the motion of every joint of the description, passive ones too."""

from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


def trace_joint_motion(robot: Robot, coordinates: Coordinates, strict: bool) -> Program:
    """`strict` is as in `trace_efforts`. For each idle motion, one joint stays at home."""
    motion = Motion(robot, coordinates, keep_joints=True)
    if strict:
        motion.require_agreement()
    program = motion.program
    program.output("positions", motion.of_joints(robot.joints, motion.positions))
    program.output("velocities", motion.of_joints(robot.joints, motion.velocities))
    program.output("accelerations", motion.of_joints(robot.joints, motion.accelerations))
    program.output("margin", motion.margin)
    return program
