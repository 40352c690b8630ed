"""The generalized forces on the coordinates, separated by cause, for the task-space model."""

from collections.abc import Mapping, Sequence
from math import inf

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.newton_euler import Rates, Wrench, at_rest, joint_efforts
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.program import Check, Program, finite
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot


def trace_forces(
    robot: Robot,
    coordinates: Coordinates,
    friction_velocity: float,
    cross_singularities: bool = False,
    idle_travel: float = inf,
) -> Program:
    """total = inertial + gravity + friction + spring − load = jacobianᵀ efforts

    To get one limb's part, the input `body_weights` scales the body that each joint carries, and
    `joint_weights` scales each joint's own rotor, friction and spring.
    """
    motion = Motion(robot, coordinates)
    program, graph, symbols = motion.program, motion.graph, motion.set_point.positions
    dynamics, actuation = (
        Dynamics(motion, friction_velocity),
        Actuation(motion, cross_singularities),
    )
    dynamics.take_load()
    motion.require_travel_within(idle_travel)

    causes = _efforts_by_cause(robot, motion, dynamics)
    forces = {cause: motion.total(motion.forces_of(efforts)) for cause, efforts in causes.items()}
    inertial, gravity, friction, spring, load = forces.values()
    for name, force in {**forces, "total": inertial + gravity + friction + spring - load}.items():
        program.output(name, force)
    bounded = [finite(entry) for force in forces.values() for entry in force]
    program.checks += [actuation.held, Check(Status.OVERFLOW, bounded)]

    unloaded: list[Sparse] = [{} for _ in motion.structure.limbs]
    for name, columns in {
        "jacobian": actuation.columns,
        "distribution": [actuation.efforts_for([{x: graph.one}, *unloaded]) for x in symbols],
    }.items():
        program.output(name, np.array([motion.of_joints(robot.actuators, c) for c in columns]).T)
    program.output("margin", actuation.margin)
    return program


def _efforts_by_cause(
    robot: Robot, motion: Motion, dynamics: Dynamics
) -> dict[str, dict[Segment, Expr]]:
    graph, rates = motion.graph, motion.rates

    def weights(port: str, names: Sequence[str]) -> dict[Segment, Expr]:
        """Read one weight per joint. Joints that the recutting added are massless, and get 1."""
        given = motion.program.input(port, np.ones(len(robot.joints)))
        by_name = dict(zip(robot.joints, given, strict=True))
        return {s: graph.pack([by_name.get(names[j], graph.one) for j in s.joints]) for s in rates}

    body = weights("body_weights", motion.structure.recut.carriers)
    joint = weights("joint_weights", [*motion.system.mechanism.joint_index])

    def efforts_for(wrenches: Mapping[Segment, Wrench]) -> dict[Segment, Expr]:
        zero = np.full((2, 3), graph.zero)
        weighted = {s: Wrench(*np.array(wrenches.get(s, zero)) * body[s]) for s in rates}
        return joint_efforts(graph, weighted)

    inertial = efforts_for(dynamics.body_wrenches(at_rest(graph, np.zeros(3)), rates))
    still = dict.fromkeys(rates, Rates(graph.zero, graph.zero))
    return {
        "inertial": {s: inertial[s] + joint[s] * dynamics.rotor_effort(s, rates[s]) for s in rates},
        "gravity": efforts_for(dynamics.body_wrenches(dynamics.root, still)),
        "friction": {s: joint[s] * dynamics.friction_effort(s) for s in rates},
        "spring": {s: joint[s] * dynamics.spring_effort(s) for s in rates},
        "load": {s: -effort for s, effort in efforts_for(dynamics.resisting_wrenches()).items()},
    }
