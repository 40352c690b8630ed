"""What a fit found, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.fit import Fit
from mb_dynamics.identification.fourier import Wave
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.identification.unknowns import IMAGINARY_STEP
from mb_dynamics.model.spatial import Inertia

_LINK_QUANTITIES = ("mass", "center_x", "center_y", "center_z", "ixx", "iyy", "izz")
# A combination of unknowns counts as determined if its doubt has shrunk to this share.
_DETERMINED = 1 / 3


@dataclass(frozen=True)
class Estimate:
    #: Of the link or the joint, or "payload".
    name: str
    quantity: str
    described: float
    fitted: float
    #: The standard deviation of `fitted`.
    deviation: float
    #: The share of its deviation that the recording took away: 0 if it says nothing of it alone.
    determined: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Filtered efforts that the fit has not seen: (rows, actuators), NaN while one is at rest."""

    times: Floats
    recorded: Floats
    described: Floats
    fitted: Floats

    def rms(self, efforts: Floats) -> Floats:
        """Of each actuator."""
        rows = np.isfinite(efforts).sum(axis=0)
        return np.asarray(np.sqrt(np.nansum(efforts**2, axis=0) / np.where(rows, rows, np.nan)))

    def error(self, efforts: Floats) -> float:
        """The RMS error of `efforts`, as a share of the recorded ones, over all actuators."""
        shares = self.rms(efforts - self.recorded) / self.rms(self.recorded)
        return float(np.sqrt(np.nanmean(shares**2)))


def estimates(fit: Fit, is_payload: bool) -> Iterator[Estimate]:
    unknowns, robot = fit.unknowns, fit.unknowns.regressor.robot
    nudged = unknowns.nudged_links(fit.values)
    for index, (link, slots) in enumerate(zip(unknowns.links, unknowns.link_slots, strict=True)):
        bodies = map(Inertia, *(part[:, index] for part in nudged))
        values = np.array([_quantities(body, link) for body in bodies]).T
        slopes = values.imag / IMAGINARY_STEP
        covariance = fit.covariance[np.ix_(slots, slots)]
        described = _quantities(link.described, link) * (not is_payload)
        for quantity, before, after, slope in zip(
            _LINK_QUANTITIES, described, values[:, 0].real, slopes, strict=True
        ):
            if (doubt := np.linalg.norm(slope)) > 1e-12:
                deviation = np.sqrt(max(slope @ covariance @ slope, 0.0))
                numbers = before, after, deviation, max(1 - deviation / doubt, 0.0)
                name = "payload" if is_payload else link.name
                yield Estimate(name, quantity, *map(float, numbers))

    ratios = {actuator.joint: actuator.gear_ratio for actuator in robot.mechanism.actuators}
    fitted = unknowns.joint_values(fit.values)
    for value, after, slot in zip(unknowns.values, fitted, unknowns.value_slots, strict=True):
        name, left = robot.joints[value.joint], float(np.sqrt(fit.covariance[slot, slot]))
        unit = ratios[name] ** 2 if value.quantity == "rotor_inertia" else 1.0
        numbers = np.array([value.described, after, left * value.doubt]) / unit
        yield Estimate(name, value.quantity, *[*numbers.tolist(), max(1 - left, 0.0)])


def combinations_determined(fit: Fit) -> int:
    return int((np.linalg.eigvalsh(fit.covariance) < _DETERMINED**2).sum())


def uncertainty(fit: Fit, motion: Wave) -> float:
    """The standard deviation of the efforts along `motion`, as a share of the worst actuator's."""
    slopes = motion.matrix @ fit.unknowns.jacobian(fit.values)
    variances = np.mean((slopes @ fit.covariance * slopes).sum(axis=2), axis=0)
    squares = np.mean((motion.matrix @ fit.parameters) ** 2, axis=0)
    return float(np.sqrt((variances / np.maximum(squares, 1e-12 * squares.max())).max()))


def _quantities(body: Inertia, link: FittedLink) -> Floats:
    own = body.moved(link.pose.inverse())
    return np.array([own.mass, *own.center, *np.diag(own.rotational)])
