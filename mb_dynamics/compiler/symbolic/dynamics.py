"""The terms of the equations of motion, in symbols: bodies, payload, wrench, friction, springs."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import zip_longest

import numpy as np

from mb_dynamics.compiler.signature import LOAD, Status
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.newton_euler import (
    BodyMotion,
    Mass,
    Rates,
    Wrench,
    at_rest,
    joint_efforts,
    motions_of,
)
from mb_dynamics.compiler.symbolic.program import AtMost, Check, finite
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.model import friction
from mb_dynamics.model.payload import PAYLOAD_INERTIA
from mb_dynamics.model.spatial import Inertia


class Dynamics:
    """A `friction_velocity` of None leaves dry friction out."""

    def __init__(
        self, motion: Motion, friction_velocity: float | None, moving_base: bool = False
    ) -> None:
        self._motion, self._friction_velocity = motion, friction_velocity
        self._moving_base = moving_base
        self._mass_scales: dict[str, Expr] = {}
        self._program, self._graph, self._tree = motion.program, motion.graph, motion.system.tree
        self._size, self._typical_mass = motion.system.size, self._tree.mass[:-1].max() or 1.0
        #: The segment that carries the task frame; None if no joint moves that frame.
        self.carrier = None
        if task := motion.structure.recut.task:
            self.carrier, *self._task_pose = motion.segments.site([task])

    def take_load(self) -> None:
        """Declare the inputs of `LOAD`, and check them and the set-point."""
        program, graph, point = self._program, self._graph, self._motion.set_point
        *on_task, base = (program.input(name, np.ones(n)) for name, n in LOAD.shapes.items())
        load = np.hstack(on_task)
        # A sum is finite only if all its terms are.
        terms = [*point.positions, *point.velocities, *point.accelerations, *load]
        terms += [*base.flat] if self._moving_base else []
        program.checks.insert(0, Check(Status.NOT_FINITE, [finite(graph.sum_in_pairs(terms))]))
        if not self._motion.structure.recut.task:
            program.checks.append(Check(Status.NO_TASK, [AtMost(graph.sum(abs(load)), graph.zero)]))

    def scale_masses(self, links: Sequence[str]) -> None:
        """Multiply the mass and the inertia of each link by its entry of `mass_scales`."""
        scales = self._program.input("mass_scales", np.ones(len(links)))
        self._mass_scales = dict(zip(links, scales, strict=True))

    @cached_property
    def root(self) -> BodyMotion:
        fixed = at_rest(self._graph, self._motion.system.mechanism.gravity)
        if not self._moving_base:
            return fixed
        omega, alpha, acceleration = self._program.input("base", np.ones((3, 3)))
        return BodyMotion(omega, alpha, fixed.acceleration + acceleration)

    def body_mass(self, segment: Segment) -> Mass:
        tree, graph, joints = self._tree, self._graph, segment.joints
        if not self._mass_scales:
            return self._mass(
                [Inertia(tree.mass[j], tree.center[j], tree.inertia[j]) for j in joints]
            )
        total = self._mass([Inertia()])
        links = (self._motion.structure.recut.links[joint].items() for joint in joints)
        for lanes in zip_longest(*links, fillvalue=("", Inertia())):
            scale = graph.pack([self._mass_scales.get(name, graph.zero) for name, _ in lanes])
            part = self._mass([inertia for _, inertia in lanes])
            total = total.plus(part, scale)
        return total

    def _mass(self, bodies: Sequence[Inertia]) -> Mass:
        graph = self._graph
        masses = [body.mass for body in bodies]
        inertias = np.array([body.about(np.zeros(3)) for body in bodies])
        return Mass(
            graph.constant(masses),
            graph.constants([body.mass * body.center for body in bodies], max(masses) * self._size),
            graph.constants(inertias, np.abs(inertias).max()),
        )

    @cached_property
    def payload(self) -> Exprs:
        mass, size = self._typical_mass, self._size
        return self._program.input("payload", [mass, *[size] * 3, *[mass * size**2] * 6])

    def carried(self, payload: Exprs) -> Mass:
        """Return a payload's mass, moved to the carrier's origin by the parallel-axis theorem."""
        rotation, position = self._task_pose
        lever = position + rotation @ payload[1:4]
        moments = np.outer(lever * payload[0], lever)
        inertia = rotation @ payload[PAYLOAD_INERTIA] @ rotation.T
        return Mass(
            payload[0], lever * payload[0], inertia + (np.eye(3) * moments.trace() - moments)
        )

    def body_wrenches(self, root: BodyMotion, rates: dict[Segment, Rates]) -> dict[Segment, Wrench]:
        """Return the wrenches that the bodies and the payload need for this motion."""
        motions = motions_of(root, rates)
        wrenches = {s: motion.wrench_for(self.body_mass(s)) for s, motion in motions.items()}
        if carrier := self.carrier:
            carried = motions[carrier].wrench_for(self.carried(self.payload))
            wrenches[carrier] = wrenches[carrier].plus(carried)
        return wrenches

    def resisting_wrenches(self) -> dict[Segment, Wrench]:
        """Return the wrench on the carrier that balances the input `wrench`."""
        if not self.carrier:
            return {}
        in_task_frame = self._program.input("in_task_frame", 1.0).item()
        scale = self._typical_mass * self._size * np.repeat([1.0, self._size], 3)
        return {self.carrier: self.resisting(self._program.input("wrench", scale), in_task_frame)}

    def resisting(self, wrench: Exprs, in_task_frame: Expr) -> Wrench:
        """Return the wrench on the carrier that balances this one at the task frame's origin."""
        assert self.carrier
        (rotation, position), path = self._task_pose, self.carrier.path

        def in_carrier(given: Exprs) -> Exprs:
            from_root = reduce(lambda vector, s: s.from_parent(vector), path, given)
            return np.asarray(from_root + (rotation @ given - from_root) * in_task_frame)

        force, moment = map(in_carrier, wrench.reshape(2, 3))
        return Wrench(-force, -moment - cross(position, force))

    def tree_efforts(
        self, rates: dict[Segment, Rates], resisting: dict[Segment, Wrench] | None = None
    ) -> dict[Segment, Expr]:
        """Return the effort at each joint of the tree, from all causes."""
        wrenches = self.body_wrenches(self.root, rates)
        for segment, wrench in (resisting or {}).items():
            wrenches[segment] = wrenches[segment].plus(wrench)
        efforts = joint_efforts(self._graph, wrenches)
        for segment in self._motion.segments.outward:
            own = self.rotor_effort(segment, rates[segment]) + self.friction_effort(segment)
            efforts[segment] += own + self.spring_effort(segment)
        return efforts

    def rotor_effort(self, segment: Segment, rates: Rates) -> Expr:
        return segment.constant(self._tree.rotor_inertia) * rates.acceleration

    def friction_effort(self, segment: Segment) -> Expr:
        law = list(map(segment.constant, self._tree.friction_law))
        velocity, direction = self._motion.velocities[segment], self.sliding_direction(segment)
        return self._graph.lift(friction.friction_effort(law, velocity, direction))

    def sliding_direction(self, segment: Segment) -> Expr:
        graph, point = self._graph, self._motion.set_point
        velocity, smoothing = self._motion.velocities[segment], self._friction_velocity
        if smoothing is None:
            return graph.zero
        speed = graph.apply("sqrt", point.squared_norm(point.velocities))
        speed *= float(self._motion.system.joint_scale[segment.joints[0]])
        return graph.lift(friction.sliding_direction(velocity, speed, smoothing, graph.apply))

    def spring_effort(self, segment: Segment) -> Expr:
        stiffness, rest = map(segment.constant, (self._tree.stiffness, self._tree.rest_position))
        return self._graph.lift(friction.spring_effort(stiffness, rest, segment.travel))
