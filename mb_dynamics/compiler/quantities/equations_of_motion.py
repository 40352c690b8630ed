"""The equations of motion in independent coordinates, from which the simulator takes its steps."""

from typing import Any

import numpy as np

from mb_dynamics.compiler.signature import LOAD, Ports
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import lower_triangle
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.quadratic_forms import dissipation, hessian, kinetic_energy
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


def trace_equations_of_motion(
    robot: Robot, coordinates: Coordinates, moving_base: bool = False, scaled_masses: bool = False
) -> Program:
    """mass a + bias = loop_mapᵀ τ, and q̈ = loop_map a + joint_bias, for efforts τ at the joints.

    `bias` includes `damping` v and the springs, but no dry friction. Of the two symmetric matrices,
    only the lower triangles are given. The options change neither the ports nor the state.
    """
    motion = Motion(robot, coordinates, keep_joints=True)
    program, graph, symbols = motion.program, motion.graph, motion.set_point.positions
    links = list(robot.mechanism.links)
    shapes = {name: LOAD.shapes[name] for name in ("payload", "base")}
    program.inputs = Ports(**shapes, mass_scales=(len(links),))
    dynamics = Dynamics(motion, None, moving_base)
    if scaled_masses:
        dynamics.scale_masses(links)

    rates = motion.rates_at(motion.accelerations_for([graph.zero] * len(symbols)))
    joint_bias = {segment: rate.acceleration for segment, rate in rates.items()}
    columns = [{s: row.get(x, graph.zero) for s, row in motion.loop_map.items()} for x in symbols]
    forms = {"mass": kinetic_energy(motion, dynamics), "damping": dissipation(motion)}
    outputs: dict[str, Any] = {
        "positions": motion.of_joints(robot.joints, motion.positions),
        "velocities": motion.of_joints(robot.joints, motion.velocities),
        "joint_bias": motion.of_joints(robot.joints, joint_bias),
        "loop_map": np.array([motion.of_joints(robot.joints, column) for column in columns]).T,
        "bias": motion.total(motion.forces_of(dynamics.tree_efforts(rates))),
        **{name: lower_triangle(graph, hessian(motion, form)) for name, form in forms.items()},
        "margin": motion.margin,
    }
    for name, values in outputs.items():
        program.output(name, values, is_sparse=True)
    return program
