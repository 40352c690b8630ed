"""What a fit may change, as a vector that is 0 for the description and whose doubts are all 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.links import STRETCHES, FittedLink, changed
from mb_dynamics.identification.regressor import (
    BODY_SIZE,
    JOINT_QUANTITIES,
    Regressor,
    body_parameters,
)
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.freedoms import joints_in

# The share of an actuator's efforts that its rotor, its damping and its friction may each be
# expected to explain; and the same for the losses of a passive joint.
_AT_ACTUATOR, _AT_PASSIVE_JOINT = 0.3, 0.02
_DESCRIBED_DOUBT = 0.5
#: Derivatives are the imaginary parts that a step of this times i brings about, divided by it.
IMAGINARY_STEP = 1e-30


class JointValue(NamedTuple):
    """A rotor inertia, as the joint feels it, a damping or a friction. It is never negative."""

    joint: int
    quantity: str
    described: float
    doubt: float


class Unknowns:
    """The members of a group share their unknowns. Those of joint values come last."""

    def __init__(
        self,
        regressor: Regressor,
        link_groups: Sequence[Sequence[FittedLink]],
        value_groups: Sequence[Sequence[JointValue]],
        additional: bool = False,
    ) -> None:
        """`additional` links are not yet part of the description."""
        self.regressor, self.link_groups = regressor, link_groups
        self.links = [link for group in link_groups for link in group]
        self.values = [value for group in value_groups for value in group]
        self.count = BODY_SIZE * len(link_groups) + len(value_groups)
        #: The least that the unknowns of the joint values may be.
        self.lowest = np.array([-group[0].described / group[0].doubt for group in value_groups])

        groups = np.repeat(range(len(link_groups)), [len(group) for group in link_groups])
        self.link_slots = BODY_SIZE * groups[:, None] + np.arange(BODY_SIZE)
        groups = np.repeat(range(len(value_groups)), [len(group) for group in value_groups])
        self.value_slots = BODY_SIZE * len(link_groups) + groups.astype(np.int64)
        self._link_columns = np.array([regressor.body_columns(link.body) for link in self.links])
        self._value_columns = [regressor.joint_column(v.quantity, v.joint) for v in self.values]
        self._value_doubts = np.array([value.doubt for value in self.values])
        spins = (regressor.spin_axes[link.body] for link in self.links)
        self._spins = np.array([axes @ axes.T for axes in spins])

        self._rest = regressor.described.copy()
        if not additional:
            fields = zip(*(vars(link.described).values() for link in self.links), strict=True)
            np.subtract.at(self._rest, self._link_columns, self._acting(*map(np.array, fields)))

    def start(self) -> Floats:
        """The description, but that a point is given some extent, without which it cannot grow."""
        start = np.zeros(self.count)
        for link, slots in zip(self.links, self.link_slots, strict=True):
            radii, doubts = np.diag(link.axes.T @ link.root @ link.axes), link.doubts[STRETCHES]
            start[slots[STRETCHES]] = radii < 0.1 * doubts
        return start

    def parameters(self, unknowns: Floats) -> Floats:
        """What the regressor multiplies."""
        parameters = self._rest.copy()
        links = changed(self.links, unknowns[self.link_slots])
        np.add.at(parameters, self._link_columns, self._acting(*links))
        parameters[self._value_columns] = self.joint_values(unknowns)
        return parameters

    def jacobian(self, unknowns: Floats) -> Floats:
        """Of `parameters`."""
        jacobian = np.zeros((len(self._rest), self.count))
        slopes = self._acting(*self.nudged_links(unknowns)).imag / IMAGINARY_STEP
        places = self._link_columns[None], self.link_slots.T[:, :, None]
        np.add.at(jacobian, places, slopes)
        jacobian[self._value_columns, self.value_slots] = self._value_doubts
        return jacobian

    def nudged_links(self, unknowns: Floats) -> tuple[Floats, Floats, Floats]:
        """`changed`, with an imaginary step in each of the ten unknowns along a first axis."""
        steps = 1j * IMAGINARY_STEP * np.eye(BODY_SIZE)[:, None]
        return changed(self.links, unknowns[self.link_slots] + steps)

    def inertias(self, unknowns: Floats) -> list[Inertia]:
        """Of each link, in its own frame."""
        bodies = map(Inertia, *changed(self.links, unknowns[self.link_slots]))
        return [b.moved(link.pose.inverse()) for link, b in zip(self.links, bodies, strict=True)]

    def joint_values(self, unknowns: Floats) -> Floats:
        described = np.array([value.described for value in self.values])
        values = described + unknowns[self.value_slots] * self._value_doubts
        return np.where(values > 1e-9 * self._value_doubts, values, 0.0)

    def _acting(self, mass: Floats, center: Floats, rotational: Floats) -> Floats:
        """An idle spin takes the inertia about its axis out of the efforts."""
        return body_parameters(mass, center, rotational - self._spins @ rotational @ self._spins)


def joint_values(
    regressor: Regressor, sizes: Floats, motors: Sequence[str], all_losses: bool = False
) -> list[JointValue]:
    """The rotors of `motors`, the actuators' losses, and those that are described, or else all.

    `sizes` is the value of each of the regressor's parameters that would explain all efforts.
    """
    robot, freedoms = regressor.robot, regressor.robot.freedoms
    moving = joints_in(freedoms.configuration, freedoms.configuration.tangents)
    # Friction in an idle spin would make it inexact.
    idle = joints_in(freedoms.configuration, freedoms.idle)
    values = []
    for joint, name in enumerate(robot.joints):
        for quantity in JOINT_QUANTITIES if name in moving and name not in idle else ():
            column = regressor.joint_column(quantity, joint)
            described = float(regressor.described[column])
            if quantity == "rotor_inertia":
                is_fitted = name in motors
            else:
                is_fitted = name in robot.actuators or bool(described) or all_losses
            share = _AT_ACTUATOR if name in robot.actuators else _AT_PASSIVE_JOINT
            if is_fitted and np.isfinite(sizes[column]):
                doubt = max(share * sizes[column], _DESCRIBED_DOUBT * described)
                values.append(JointValue(joint, quantity, described, doubt))
    return values


def tied(
    values: Sequence[JointValue], twins: Sequence[Sequence[FittedLink]]
) -> list[list[JointValue]]:
    """Grouped where the joints carry twins and are described alike."""
    leaders = {link.body: group[0].body for group in reversed(twins) for link in group}
    groups: dict[object, list[JointValue]] = {}
    for value in values:
        key = leaders.get(value.joint, value.joint), value.quantity, value.described
        group = groups.setdefault(key, [])
        group.append(value._replace(doubt=group[0].doubt) if group else value)
    return list(groups.values())
