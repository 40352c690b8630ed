"""The recursive Newton-Euler algorithm, in each segment's own frame."""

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


class Rates(NamedTuple):
    velocity: Expr
    acceleration: Expr


class Wrench(NamedTuple):
    """About a frame's origin, in its axes."""

    force: Exprs
    moment: Exprs

    def plus(self, other: "Wrench") -> "Wrench":
        return Wrench(self.force + other.force, self.moment + other.moment)


class BodyMotion(NamedTuple):
    """Of a frame, in its own axes. Gravity counts as an upward acceleration."""

    spin: Exprs
    spin_rate: Exprs
    acceleration: Exprs

    def at(self, point: Exprs) -> Exprs:
        """The acceleration of a point that is fixed in the frame."""
        return self.acceleration + self.swing(point)

    def swing(self, arrow: Exprs) -> Exprs:
        """The second derivative of a vector that is fixed in the frame."""
        return cross(self.spin_rate, arrow) + cross(self.spin, cross(self.spin, arrow))

    def wrench_for(self, body: Mass) -> Wrench:
        """Newton's and Euler's equations."""
        turning = body.inertia @ self.spin_rate + cross(self.spin, body.inertia @ self.spin)
        return Wrench(
            self.acceleration * body.mass + self.swing(body.first_moment),
            turning + cross(body.first_moment, self.acceleration),
        )


def motions_of(
    graph: Graph, gravity: Floats, rates: Mapping[Segment, Rates]
) -> dict[Segment, BodyMotion]:
    """The outward pass. `rates` lists parents first."""
    still = graph.constants([np.zeros(3)], 1.0)
    root = BodyMotion(still, still, graph.constants([-gravity], float(np.linalg.norm(gravity))))
    motions: dict[Segment, BodyMotion] = {}
    for segment, (velocity, acceleration) in rates.items():
        carrier = motions[segment.parent] if segment.parent else root
        spin, spin_rate, linear = map(
            segment.from_parent, (carrier.spin, carrier.spin_rate, carrier.at(segment.offset))
        )
        relative, relative_rate = Z_AXIS * velocity, Z_AXIS * acceleration
        swept = cross(spin, relative)
        if segment.slides:
            motions[segment] = BodyMotion(spin, spin_rate, linear + relative_rate + 2.0 * swept)
        else:
            motions[segment] = BodyMotion(
                spin + relative, spin_rate + relative_rate + swept, linear
            )
    return motions


def joint_efforts(graph: Graph, wrenches: dict[Segment, Wrench]) -> dict[Segment, Expr]:
    """The inward pass, which uses up `wrenches`. They list parents first."""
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
