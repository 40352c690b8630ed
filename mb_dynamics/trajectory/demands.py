"""Evaluates what motions along a path demand of the joints, for `shortest_duration`."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.quantities.efforts import ACTUATOR_PORTS
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError, UnreachableError, listing, located
from mb_dynamics.dynamics.effort_facets import effort_facets
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.trajectory.time_parameterization import UNLIMITED

LIMITS = ("effort", "velocity")


class PathDemands:
    """The path's samples are `x`, with one load or one each. Each belongs to one of the `rows`.

    It starts from home, or where the path `after` ends.
    """

    _passive_at_end: PassiveJoints
    _state_at_end: Floats

    def __init__(
        self,
        kernel: Kernel,
        loads: Floats,
        rows: Integers,
        x: Floats,
        after: "PathDemands | None" = None,
    ) -> None:
        self._kernel, self._limits, self.rows, self._x = kernel, kernel.robot.joint_limits, rows, x
        self._loads = loads
        self._passive: PassiveJoints = (
            after._passive_at_end
            if after
            else PassiveJoints(kernel.robot, kernel.coordinates.names)
        )
        self._state: Floats = after._state_at_end if after else kernel.new_state()
        self._passive_at_end, self._state_at_end = self._passive, self._state
        transposed = np.empty((len(x), 0, len(kernel.robot.actuators)))
        if "jacobian_transposed" in kernel.outputs.shapes:
            (transposed,) = self._ports(["jacobian_transposed"], 0 * x, 0 * x)
        self.facets = effort_facets(kernel.robot, transposed.swapaxes(1, 2))

    def powers(self, v: Floats, a: Floats) -> Floats:
        """Return what the facets bound. Without redundant actuators, these are the efforts."""
        return self.facets.of(*self._ports(["efforts", "actuator_velocities"], v, a))

    def usage(self, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """Return the efforts, and the fraction used of each limit, as (samples, `LIMITS`, joints).

        No timing helps against a position limit, so a path that violates one is refused.
        """
        kernel, x = self._kernel, self._x
        motion = ActuatorMotion(*self._ports(ACTUATOR_PORTS, v, a, kernel.new_redistribution()))
        self._passive_at_end = copy(self._passive)
        demand = self._passive_at_end.demand(x, v, motion)
        for joint, kind, sample, value, limit in self._limits.violations(demand):
            if kind == "position":
                raise self._unreachable(
                    sample,
                    f"the position of '{joint}' is {value:.4g}, beyond its limit of {limit:.4g}; "
                    "change the path, or that <limit>",
                )
        velocities, efforts = self._limits.usage(demand)
        # An actuator at its limit is no bottleneck while others can take over.
        facets = self.facets.usage(self.facets.of(motion.efforts, motion.velocities))
        for actuator, normals in enumerate(np.moveaxis(self.facets.normals, 2, 0)):
            efforts[:, actuator] = np.where(normals != 0, facets, 0.0).max(axis=1)
        return motion.efforts, np.stack([efforts, velocities], axis=1)

    def scaling(self, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """At k times the speed, return each sample's greatest k within the velocity limits, and the
        coefficients of k², k and 1 in the powers."""
        _, usage = self.usage(v, a)
        once, twice, thrice = (self.powers(k * v, k * k * a) for k in (1.0, 2.0, 3.0))
        quadratic = (thrice - 2 * twice + once) / 2
        linear = twice - once - 3 * quadratic
        with np.errstate(divide="ignore"):
            fastest = np.minimum(1 / usage[:, LIMITS.index("velocity")].max(axis=1), UNLIMITED)
        return fastest, np.array([quadratic, linear, once - quadratic - linear])

    def too_weak(self, sample: int, facet: int, power: float) -> Exception:
        needs, limit = self.facets.overload(sample, facet, power)
        return self._unreachable(sample, f"{needs}, and its limit is {limit:.4g}")

    def unlimited(self) -> Exception:
        return DescriptionError(
            f"no effort or velocity limit of {listing(self._limits.names)} bounds this motion's "
            "speed; give them a <limit>"
        )

    def _ports(
        self, names: Sequence[str], v: Floats, a: Floats, redistribution: Floats | None = None
    ) -> list[Floats]:
        kernel, x, self._state_at_end = self._kernel, self._x, self._state.copy()
        outputs, sample, status = kernel.along(
            self._state_at_end, x, v, a, self._loads, only=names, redistribution=redistribution
        )
        if status:
            raise located(
                kernel.error(status, x[sample], self._state_at_end), row=int(self.rows[sample])
            )
        return list(outputs.values())

    def _unreachable(self, sample: int, cause: str) -> Exception:
        place = self._kernel.coordinates.describe(self._x[sample])
        return located(UnreachableError(f"at {place}, {cause}"), row=int(self.rows[sample]))
