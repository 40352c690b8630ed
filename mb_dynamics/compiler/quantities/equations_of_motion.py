"""The equations of motion in independent coordinates, from which the simulator takes its steps."""

from typing import Any

import numpy as np

from mb_dynamics.compiler.signature import LOAD, WAYPOINT, Ports, Status
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Exprs
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import lower_triangle
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.quadratic_forms import dissipation, hessian, kinetic_energy
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# A mass matrix with a smaller relative pivot is left to the general solver, which explains it.
_LEAST_PIVOT = 1e-8


def trace_equations_of_motion(
    robot: Robot, coordinates: Coordinates, moving_base: bool = False, scaled_masses: bool = False
) -> Program:
    """M a + bias = loop_mapᵀ τ, and q̈ = loop_map a + joint_bias, for efforts τ at the joints.

    `bias` includes D v and the springs, but no dry friction. `damping` is the lower triangle of D.
    `factors` has those of M + t D = Lᵀ Λ L for the input `damping_time` t: L below the diagonal,
    and Λ⁻¹ on it. The options change neither the ports nor the state.
    """
    motion = Motion(robot, coordinates, keep_joints=True)
    program, graph, symbols = motion.program, motion.graph, motion.set_point.positions
    links = list(robot.mechanism.links)
    shapes = {name: LOAD.shapes[name] for name in ("payload", "base")}
    program.inputs = Ports(**shapes, mass_scales=(len(links),), damping_time=())
    dynamics = Dynamics(motion, None, moving_base)
    if scaled_masses:
        dynamics.scale_masses(links)

    rates = motion.rates_at(motion.accelerations_for([graph.zero] * len(symbols)))
    joint_bias = {segment: rate.acceleration for segment, rate in rates.items()}
    columns = [{s: row.get(x, graph.zero) for s, row in motion.loop_map.items()} for x in symbols]
    forms = kinetic_energy(motion, dynamics), dissipation(motion)
    mass, damping = (lower_triangle(graph, hessian(motion, form)) for form in forms)
    damped = mass + damping * program.input("damping_time", 1e-3).item()
    outputs: dict[str, Any] = {
        "positions": motion.of_joints(robot.joints, motion.positions),
        "velocities": motion.of_joints(robot.joints, motion.velocities),
        "joint_bias": motion.of_joints(robot.joints, joint_bias),
        "loop_map": np.array([motion.of_joints(robot.joints, column) for column in columns]).T,
        "bias": motion.total(motion.forces_of(dynamics.tree_efforts(rates))),
        "factors": _factors(program, damped),
        "damping": damping,
        "margin": motion.margin,
    }
    for name, values in outputs.items():
        program.output(name, values, is_sparse=True)
    return program


def _factors(program: Program, lower: Exprs) -> Exprs:
    """The last rows go first, so that the spins cause no fill-in. A massless one's row stays 0."""
    factors, has_mass = lower.copy(), []
    for last in (row for row in reversed(range(len(lower))) if not lower[row, row].is_zero):
        has_mass.append(AtMost(lower[last, last] * _LEAST_PIVOT + 1e-300, factors[last, last]))
        entries, inverse = (
            factors[last, :last].copy(),
            program.graph.reciprocal(factors[last, last]),
        )
        factors[last, :last], factors[last, last] = entries * inverse, inverse
        for row in range(last):
            factors[row, : row + 1] -= entries[: row + 1] * factors[last, row]
    program.checks.append(Check(Status.MASSLESS, has_mass, WAYPOINT))
    return factors
