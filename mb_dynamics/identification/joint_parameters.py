"""The rotors and the terms of the friction law that a fit may change, and their priors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.solver.freedoms import joints_in

# The prior σ of a joint's parameter is the value that explains a fraction of the efforts, or a
# fraction of its described value if that is larger.
_AT_DRIVE, _AT_PASSIVE_JOINT, _OF_DESCRIBED = 0.3, 0.02, 0.5
_OF_LOAD = 0.15  # that of load friction, which is a fraction itself
_LOSSES = ("damping", "friction")
_VISCOUS = ["damping", "damping_asymmetry"]
_FURTHER_TERMS = ("damping_asymmetry", "effort_offset", "load_friction")


class JointParameter(NamedTuple):
    """A reflected rotor inertia, or a coefficient of the friction law."""

    joint: int
    quantity: str
    described: float
    prior_std: float

    @property
    def is_optional(self) -> bool:
        """Whether it is kept only if the recording shows it."""
        return self.quantity in _FURTHER_TERMS and not self.described


def joint_parameters(
    regressor: Regressor, sizes: Floats, all_losses: bool = False
) -> list[JointParameter]:
    """Select each drive's rotor and friction law, and the damping and friction of each actuator.

    A passive joint's are included if they are described, or with `all_losses`. `sizes` holds the
    value of each parameter that would alone explain the efforts.
    """
    robot, freedoms = regressor.robot, regressor.robot.freedoms
    moving = joints_in(freedoms.configuration, freedoms.configuration.tangents)
    # With friction in an idle degree of freedom, the dynamics would no longer be exact.
    idle = joints_in(freedoms.configuration, freedoms.idle)
    # The load of a redundant actuator depends on the internal forces.
    has_load = len(robot.actuators) == freedoms.driven
    values = []
    for joint, name in enumerate(robot.joints):
        is_drive = joint in robot.gearboxes.joints
        quantities = ("rotor_inertia", *_LOSSES, *_FURTHER_TERMS) if is_drive else _LOSSES
        for quantity in quantities if name in moving and name not in idle else ():
            column = regressor.joint_column(quantity, joint)
            described = float(regressor.described[column])
            is_fitted = is_drive or name in robot.actuators or bool(described) or all_losses
            if (
                is_fitted
                and np.isfinite(sizes[column])
                and (has_load or quantity != "load_friction")
            ):
                usual = (_AT_DRIVE if is_drive else _AT_PASSIVE_JOINT) * sizes[column]
                usual = _OF_LOAD if quantity == "load_friction" else usual
                prior_std = max(usual, _OF_DESCRIBED * abs(described))
                values.append(JointParameter(joint, quantity, described, prior_std))
    return values


def tied(
    values: Sequence[JointParameter], link_groups: Sequence[Sequence[FittedLink]]
) -> list[list[JointParameter]]:
    """Group the parameters of joints that carry tied links and are described alike."""
    first_body = {
        link.body: group[0].body
        for group in reversed(link_groups)
        for link in group
        if not link.is_payload
    }
    described = {(value.joint, value.quantity): value.described for value in values}
    groups: dict[object, list[JointParameter]] = {}
    for value in values:
        # Damping and its asymmetry bound each other, so they are tied or not together.
        kin = [value.quantity] if value.quantity not in _VISCOUS else _VISCOUS
        alike = tuple(described.get((value.joint, quantity), 0.0) for quantity in kin)
        key = first_body.get(value.joint, value.joint), value.quantity, alike
        group = groups.setdefault(key, [])
        group.append(value._replace(prior_std=group[0].prior_std) if group else value)
    return list(groups.values())
