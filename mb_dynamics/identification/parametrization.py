"""Normalized parameters `z = (θ - θ_urdf) / σ`, with prior N(0, I), and the map from z to θ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.links import STRETCHES, FittedLink, link_inertias
from mb_dynamics.identification.regressor import (
    BODY_SIZE,
    JOINT_QUANTITIES,
    Regressor,
    body_parameters,
)
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.idle import idle_spins

# The prior σ of a joint's parameter is the value that explains a fraction of the efforts, or a
# fraction of its described value if that is larger.
_AT_ACTUATOR, _AT_PASSIVE_JOINT, _OF_DESCRIBED = 0.3, 0.02, 0.5
IMAGINARY_STEP = 1e-30  # h in the complex-step derivative f'(z) = Im f(z + ih) / h


class JointParameter(NamedTuple):
    """A reflected rotor inertia, a damping or a dry friction. It is never negative."""

    joint: int
    quantity: str
    described: float
    prior_std: float


class Parametrization:
    """The members of a group share their entries of z. Those of the joints come last."""

    def __init__(
        self,
        regressor: Regressor,
        link_groups: Sequence[Sequence[FittedLink]],
        joint_groups: Sequence[Sequence[JointParameter]],
        additional: bool = False,
    ) -> None:
        """`additional` links are not yet part of the description."""
        self.regressor, self.link_groups = regressor, link_groups
        self.links = [link for group in link_groups for link in group]
        self.values = [value for group in joint_groups for value in group]
        self.count = BODY_SIZE * len(link_groups) + len(joint_groups)
        #: The lower bounds of the joints' entries of z.
        self.lowest = np.array([-group[0].described / group[0].prior_std for group in joint_groups])

        groups = np.repeat(range(len(link_groups)), [len(group) for group in link_groups])
        self.link_slots = BODY_SIZE * groups[:, None] + np.arange(BODY_SIZE)
        groups = np.repeat(range(len(joint_groups)), [len(group) for group in joint_groups])
        self.joint_slots = BODY_SIZE * len(link_groups) + groups.astype(np.int64)
        self._link_columns = np.array([regressor.body_columns(link.body) for link in self.links])
        self._joint_columns = [regressor.joint_column(v.quantity, v.joint) for v in self.values]
        self._joint_stds = np.array([value.prior_std for value in self.values])
        spins = idle_spins(regressor.robot.freedoms)
        self._spins = [spins[link.body] for link in self.links]

        self._fixed = regressor.described.copy()
        if not additional:
            fields = zip(*(vars(link.described).values() for link in self.links), strict=True)
            np.subtract.at(self._fixed, self._link_columns, self._effective(*map(np.array, fields)))

    def start(self) -> Floats:
        """Return z = 0, except that zero radii, where the gradient vanishes, start at one σ."""
        start = np.zeros(self.count)
        for link, slots in zip(self.links, self.link_slots, strict=True):
            radii = np.diag(link.axes.T @ link.root @ link.axes)
            start[slots[STRETCHES]] = radii < 0.1 * link.prior_stds[STRETCHES]
        return start

    def parameters(self, z: Floats) -> Floats:
        """Return θ(z)."""
        parameters = self._fixed.copy()
        links = link_inertias(self.links, z[self.link_slots])
        np.add.at(parameters, self._link_columns, self._effective(*links))
        parameters[self._joint_columns] = self.joint_parameters(z)
        return parameters

    def jacobian(self, z: Floats) -> Floats:
        """Return ∂θ/∂z."""
        jacobian = np.zeros((len(self._fixed), self.count))
        slopes = self._effective(*self.perturbed_links(z)).imag / IMAGINARY_STEP
        places = self._link_columns[None], self.link_slots.T[:, :, None]
        np.add.at(jacobian, places, slopes)
        jacobian[self._joint_columns, self.joint_slots] = self._joint_stds
        return jacobian

    def perturbed_links(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the inertias for an imaginary step in each of ten parameters, on a first axis."""
        steps = 1j * IMAGINARY_STEP * np.eye(BODY_SIZE)[:, None]
        return link_inertias(self.links, z[self.link_slots] + steps)

    def inertias(self, z: Floats) -> list[Inertia]:
        """Return each link's inertia in its own frame."""
        bodies = map(Inertia, *link_inertias(self.links, z[self.link_slots]))
        return [b.moved(link.pose.inverse()) for link, b in zip(self.links, bodies, strict=True)]

    def joint_parameters(self, z: Floats) -> Floats:
        described = np.array([value.described for value in self.values])
        values = described + z[self.joint_slots] * self._joint_stds
        return np.where(values > 1e-9 * self._joint_stds, values, 0.0)

    def _effective(self, mass: Floats, center: Floats, rotational: Floats) -> Floats:
        """Return θ of the links, with those that spin idly as the feedforward models them."""
        center, rotational = center.copy(), rotational.copy()
        for link, spin in enumerate(self._spins):
            own = mass[..., link], center[..., link, :], rotational[..., link, :, :]
            center[..., link, :], rotational[..., link, :, :] = spin.averaged(*own)
        return body_parameters(mass, center, rotational)


def joint_parameters(
    regressor: Regressor, sizes: Floats, motors: Sequence[str], all_losses: bool = False
) -> list[JointParameter]:
    """Select the rotors of `motors`, and the damping and friction of the actuated joints.

    A passive joint's are included if they are described, or with `all_losses`. `sizes` holds the
    value of each parameter that would alone explain the efforts.
    """
    robot, freedoms = regressor.robot, regressor.robot.freedoms
    moving = joints_in(freedoms.configuration, freedoms.configuration.tangents)
    # With friction in an idle degree of freedom, the dynamics would no longer be exact.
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
            fraction = _AT_ACTUATOR if name in robot.actuators else _AT_PASSIVE_JOINT
            if is_fitted and np.isfinite(sizes[column]):
                prior_std = max(fraction * sizes[column], _OF_DESCRIBED * described)
                values.append(JointParameter(joint, quantity, described, prior_std))
    return values


def tied(
    values: Sequence[JointParameter], link_groups: Sequence[Sequence[FittedLink]]
) -> list[list[JointParameter]]:
    """Group the parameters of joints that carry tied links and are described alike."""
    first_body = {link.body: group[0].body for group in reversed(link_groups) for link in group}
    groups: dict[object, list[JointParameter]] = {}
    for value in values:
        key = first_body.get(value.joint, value.joint), value.quantity, value.described
        group = groups.setdefault(key, [])
        group.append(value._replace(prior_std=group[0].prior_std) if group else value)
    return list(groups.values())
