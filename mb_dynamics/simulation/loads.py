"""What acts on a simulated robot from step to step, besides its actuators."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.simulation.moving_base import BaseFunction
from mb_dynamics.simulation.wrenches import AppliedWrench


@dataclass(frozen=True, eq=False)
class LastingLoads:
    payload: Payload = field(default_factory=lambda: Payload(0.0))
    #: By the name of their link.
    wrenches: Mapping[str, AppliedWrench] = field(default_factory=dict)
    braked: bool = False
    #: Whether the base moves at constant accelerations, and otherwise any function that moves it.
    base_moves: bool = False
    base_function: BaseFunction | None = None
    #: One factor for each link.
    mass_scales: Floats | None = None

    @property
    def has_functions(self) -> bool:
        wrenches = (applied.wrench for applied in self.wrenches.values())
        return self.base_function is not None or any(map(callable, wrenches))

    def has_form_of(self, other: "LastingLoads") -> bool:
        """Return whether the two need the same kernel, and have wrenches on the same links."""
        first, second = (
            ([*each.wrenches], each.base_moves, each.mass_scales is None) for each in (self, other)
        )
        return first == second

    def links(self, mechanism: Mechanism) -> dict[str, Inertia]:
        """Return the links' inertias, scaled and with the payload."""
        links = dict(mechanism.links)
        if self.mass_scales is not None:
            scaled = zip(links.items(), self.mass_scales, strict=True)
            links = {name: inertia.scaled(scale) for (name, inertia), scale in scaled}
        if mechanism.task and not self.payload.body.is_zero:
            links[mechanism.task.link] += self.payload.body
        return links
