"""The recursive Newton-Euler algorithm (RNEA), in each segment's own frame."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph, cross
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Z_AXIS


class Mass(NamedTuple):
    """A body's inertial parameters about its segment's origin, in that segment's axes."""

    mass: Expr
    first_moment: Exprs
    inertia: Exprs

    def plus(self, other: "Mass", factor: Expr) -> "Mass":
        moment = self.first_moment + other.first_moment * factor
        return Mass(self.mass + other.mass * factor, moment, self.inertia + other.inertia * factor)


class Rates(NamedTuple):
    velocity: Expr
    acceleration: Expr


class Wrench(NamedTuple):
    """A force, and a moment about a frame's origin, in that frame's axes."""

    force: Exprs
    moment: Exprs

    def plus(self, other: "Wrench") -> "Wrench":
        return Wrench(self.force + other.force, self.moment + other.moment)


class BodyMotion(NamedTuple):
    """A frame's ω, α and linear acceleration, in its own axes, with gravity subtracted."""

    omega: Exprs
    alpha: Exprs
    acceleration: Exprs

    def second_derivative(self, vector: Exprs) -> Exprs:
        """Return α × r + ω × (ω × r) for a vector r that is fixed in the frame."""
        return cross(self.alpha, vector) + cross(self.omega, cross(self.omega, vector))

    def wrench_for(self, body: Mass) -> Wrench:
        """Return the wrench that moves the body in this way, by the Newton-Euler equations."""
        moment = body.inertia @ self.alpha + cross(self.omega, body.inertia @ self.omega)
        force = self.acceleration * body.mass + self.second_derivative(body.first_moment)
        return Wrench(force, moment + cross(body.first_moment, self.acceleration))


def at_rest(graph: Graph, gravity: Floats) -> BodyMotion:
    zero = np.full(3, graph.zero)
    return BodyMotion(zero, zero, graph.constants([-gravity], float(np.linalg.norm(gravity))))


def motions_of(root: BodyMotion, rates: Mapping[Segment, Rates]) -> dict[Segment, BodyMotion]:
    """Run the outward pass, which gives each segment's motion. `rates` lists parents first."""
    motions: dict[Segment, BodyMotion] = {}
    for segment, (velocity, acceleration) in rates.items():
        parent = motions[segment.parent] if segment.parent else root
        at_joint = parent.acceleration + parent.second_derivative(segment.offset)
        omega, alpha, linear = map(segment.from_parent, (parent.omega, parent.alpha, at_joint))
        relative, relative_rate = Z_AXIS * velocity, Z_AXIS * acceleration
        bias = cross(omega, relative)
        if segment.slides:
            motions[segment] = BodyMotion(omega, alpha, linear + relative_rate + 2.0 * bias)
        else:
            motions[segment] = BodyMotion(omega + relative, alpha + relative_rate + bias, linear)
    return motions


def joint_efforts(graph: Graph, wrenches: dict[Segment, Wrench]) -> dict[Segment, Expr]:
    """Run the inward pass. It empties `wrenches`, which must list parents first."""
    efforts = {}
    while wrenches:
        segment, (force, moment) = wrenches.popitem()
        efforts[segment] = (force if segment.slides else moment)[2]
        if parent := segment.parent:
            force = segment.to_parent(force)
            passed = np.array([force, segment.to_parent(moment) + cross(segment.offset, force)])
            if parent.block is not segment.block:
                totals = [graph.total(entry, segment.block.lanes) for entry in passed.flat]
                passed = np.array(totals, dtype=object).reshape(2, 3)
            wrenches[parent] = wrenches[parent].plus(Wrench(*passed))
    return efforts
