"""Normalized parameters `z = (θ - θ_urdf) / σ`, with prior N(0, I), and the map from z to θ."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.joint_parameters import JointParameter
from mb_dynamics.identification.links import STRETCHES, FittedLink, link_inertias
from mb_dynamics.identification.regressor import (
    BODY_SIZE,
    Regressor,
    body_parameters,
)
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.idle import idle_spins

IMAGINARY_STEP = 1e-30  # h in the complex-step derivative f'(z) = Im f(z + ih) / h
_MOST_LOAD_FRICTION = 0.99
_UNBOUNDED = 1e3  # in prior standard deviations


class Parametrization:
    """The members of a group share their entries of z. Those of the joints come last."""

    def __init__(
        self,
        regressor: Regressor,
        link_groups: Sequence[Sequence[FittedLink]],
        joint_groups: Sequence[Sequence[JointParameter]],
    ) -> None:
        self.regressor, self.link_groups = regressor, link_groups
        self.links = [link for group in link_groups for link in group]
        self.values = [value for group in joint_groups for value in group]
        self.count = BODY_SIZE * len(link_groups) + len(joint_groups)
        #: The joints' entries of z are feasible if `bounded @ z ≥ lowest`.
        self.bounded, self.lowest = _bounds(regressor, joint_groups)

        groups = np.repeat(range(len(link_groups)), [len(group) for group in link_groups])
        self.link_slots = BODY_SIZE * groups[:, None] + np.arange(BODY_SIZE)
        groups = np.repeat(range(len(joint_groups)), [len(group) for group in joint_groups])
        self.joint_slots = BODY_SIZE * len(link_groups) + groups.astype(np.int64)
        self._link_columns = np.array(
            [
                regressor.payload_columns if link.is_payload else regressor.body_columns(link.body)
                for link in self.links
            ]
        )
        self._joint_columns = [regressor.joint_column(v.quantity, v.joint) for v in self.values]
        self._joint_stds = np.array([value.prior_std for value in self.values])
        is_share = [value.quantity == "load_friction" for value in self.values]
        self._highest = np.where(is_share, _MOST_LOAD_FRICTION, np.inf)
        spins = idle_spins(regressor.robot.freedoms)
        self._spins = [spins[link.body] for link in self.links]

        self._fixed = regressor.described.copy()
        fields = zip(*(vars(link.described).values() for link in self.links), strict=True)
        np.subtract.at(self._fixed, self._link_columns, self._effective(*map(np.array, fields)))
        self._fixed[regressor.payload_columns] = 0.0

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
        values[np.abs(values) < 1e-9 * self._joint_stds] = 0.0
        return np.asarray(np.minimum(values, self._highest))

    def _effective(self, mass: Floats, center: Floats, rotational: Floats) -> Floats:
        """Return θ of the links, with those that spin idly as the feedforward models them."""
        center, rotational = center.copy(), rotational.copy()
        for link, spin in enumerate(self._spins):
            own = mass[..., link], center[..., link, :], rotational[..., link, :, :]
            center[..., link, :], rotational[..., link, :, :] = spin.averaged(*own)
        return body_parameters(mass, center, rotational)


def _bounds(
    regressor: Regressor, groups: Sequence[Sequence[JointParameter]]
) -> tuple[Floats, Floats]:
    """Offsets are free, the damping d ± a of each direction is non-negative, and so is the rest."""
    values = [group[0] for group in groups]
    slots = {(value.joint, value.quantity): slot for slot, value in enumerate(values)}
    stds = np.array([value.prior_std for value in values])
    sums, least = np.eye(len(values)), np.zeros(len(values))
    for (joint, quantity), slot in slots.items():
        if quantity == "effort_offset":
            least[slot] = -_UNBOUNDED * stds[slot]
        elif (
            quantity == "damping" and (other := slots.get((joint, "damping_asymmetry"))) is not None
        ):
            sums[np.ix_([slot, other], [slot, other])] = (1.0, 1.0), (1.0, -1.0)
        elif quantity == "damping":
            least[slot] = abs(
                regressor.described[regressor.joint_column("damping_asymmetry", joint)]
            )
    lowest = least - sums @ np.array([value.described for value in values])
    return sums * stds / stds[:, None], lowest / stds
