"""The mechanism at a set-point with its loops closed, and what its bodies and joints then need."""

from functools import reduce

import numpy as np

from mb_dynamics.compiler.signature import IN_TASK_FRAME, LOAD_SIZE, Status
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.masses import body_mass, payload_mass, typical_mass
from mb_dynamics.compiler.symbolic.newton_euler import Rates, Wrench, motions_of
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments
from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.inverse import AT_REST

_LARGEST = 1e300


def finite(value: Expr) -> AtMost:
    return AtMost(abs(value), value.graph.constant(_LARGEST))


class Movement:
    """Adds to a program all that comes before the dynamics: its inputs' checks, and the closure."""

    def __init__(self, program: Program, structure: Structure) -> None:
        self._program, self._graph = program, program.graph
        self._system = structure.recut.home.system
        self.set_point = set_point = SetPoint(program, structure.recut)
        segments = Segments(self._graph, structure, set_point)

        load = program.loads("load", 0, LOAD_SIZE, 1.0)
        inputs = [*set_point.positions, *set_point.velocities, *set_point.accelerations, *load]
        # A sum is finite only if all its terms are.
        program.checks.append(Check(Status.NOT_FINITE, [finite(self._graph.sum_in_pairs(inputs))]))

        self.closure = closure = Closure(program, structure, segments, set_point)
        set_point.renew_normals(closure.sensitivity)
        #: Of every symbol.
        self.velocities = closure.velocities()
        self.accelerations = closure.accelerations(self.velocities, set_point.accelerations)
        first, second = segments.rates(self.velocities), segments.rates(self.accelerations)
        self.rates = {s: Rates(first[s], second[s]) for s in segments.outward}

        task = structure.recut.task
        self._carrier = None
        if task:
            self._carrier, *self._task_pose = segments.site([task])
        else:
            no_load = AtMost(self._graph.sum(abs(load)), self._graph.zero)
            program.checks.append(Check(Status.NO_TASK, [no_load]))

    def body_wrenches(self, rates: dict[Segment, Rates], gravity: Floats) -> dict[Segment, Wrench]:
        """What the bodies and the payload need, at these rates and under this gravity."""
        graph, system = self._graph, self._system
        motions = motions_of(graph, gravity, rates)
        wrenches = {
            s: motion.wrench_for(body_mass(graph, system, s)) for s, motion in motions.items()
        }
        if carrier := self._carrier:
            payload = payload_mass(self._program, system, *self._task_pose)
            wrenches[carrier] = wrenches[carrier].plus(motions[carrier].wrench_for(payload))
        return wrenches

    def resisting_wrenches(self) -> dict[Segment, Wrench]:
        """What it takes to withstand the load's wrench, for the segment that it acts on, if any."""
        if not (carrier := self._carrier):
            return {}
        program, system, (rotation, position) = self._program, self._system, self._task_pose
        in_task_frame = program.load("load", IN_TASK_FRAME, 1.0)

        def in_carrier(given: Exprs) -> Exprs:
            from_root = reduce(lambda vector, s: s.from_parent(vector), carrier.path, given)
            return np.asarray(from_root + (rotation @ given - from_root) * in_task_frame)

        weight = typical_mass(system) * system.size
        force = in_carrier(program.loads("load", 0, 3, weight))
        moment = in_carrier(program.loads("load", 3, 3, weight * system.size))
        return {carrier: Wrench(-force, -moment - cross(position, force))}

    def rotor_effort(self, segment: Segment) -> Expr:
        inertia = self._in_lanes(self._system.tree.rotor_inertia, segment)
        return inertia * self.rates[segment].acceleration

    def friction_effort(self, segment: Segment, friction_velocity: float) -> Expr:
        """Viscous and dry."""
        graph, tree, velocity = self._graph, self._system.tree, self.rates[segment].velocity
        if friction_velocity:
            sliding = graph.apply("tanh", velocity * (1 / friction_velocity))
        else:
            speed = graph.apply("sqrt", self.set_point.squared_norm(self.set_point.velocities))
            rounding = speed * (AT_REST * float(self._system.joint_scale[segment.joints[0]]))
            sliding = graph.apply("sign", velocity, rounding)
        viscous = self._in_lanes(tree.damping, segment) * velocity
        return viscous + self._in_lanes(tree.friction, segment) * sliding

    def spring_effort(self, segment: Segment) -> Expr:
        tree = self._system.tree
        stretch = segment.travel - self._in_lanes(tree.rest_position, segment)
        return self._in_lanes(tree.stiffness, segment) * stretch

    def _in_lanes(self, by_joint: Floats, segment: Segment) -> Expr:
        return self._graph.constant(by_joint[list(segment.joints)])
