"""The fitted values in physical units, with their posterior standard deviations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.fit import Fit
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.identification.parametrization import IMAGINARY_STEP
from mb_dynamics.model.spatial import Inertia

_LINK_QUANTITIES = ("mass", "center_x", "center_y", "center_z", "ixx", "iyy", "izz")
# A gearbox multiplies a motor's values by these powers of its ratio.
_GEAR_POWERS = {
    "rotor_inertia": 2,
    "damping": 2,
    "damping_asymmetry": 2,
    "friction": 1,
    "effort_offset": 1,
    "load_friction": 0,
}


@dataclass(frozen=True)
class Estimate:
    name: str  # of the link, the joint or the coupled motor, or "payload"
    quantity: str
    described: float
    fitted: float
    deviation: float  # σ, the standard deviation of `fitted`
    determined: float  # 1 - σ / σ_prior, which is 0 if the recording says nothing about it alone


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Filtered efforts for cross-validation: (rows, actuators), NaN while an actuator rests."""

    times: Floats
    recorded: Floats
    described: Floats
    fitted: Floats

    def rms(self, efforts: Floats) -> Floats:
        """Return the RMS value for each actuator."""
        rows = np.isfinite(efforts).sum(axis=0)
        return np.asarray(np.sqrt(np.nansum(efforts**2, axis=0) / np.where(rows, rows, np.nan)))

    def error(self, efforts: Floats) -> float:
        """Return the RMS error of `efforts` relative to the recorded ones, over all actuators."""
        relative = self.rms(efforts - self.recorded) / self.rms(self.recorded)
        return float(np.sqrt(np.nanmean(relative**2)))


def estimates_of(fit: Fit) -> Iterator[Estimate]:
    model, robot = fit.model, fit.model.regressor.robot
    perturbed = model.perturbed_links(fit.z)
    for index, (link, slots) in enumerate(zip(model.links, model.link_slots, strict=True)):
        bodies = map(Inertia, *(part[:, index] for part in perturbed))
        values = np.array([_quantities(body, link) for body in bodies]).T
        slopes = values.imag / IMAGINARY_STEP
        covariance = fit.covariance[np.ix_(slots, slots)]
        described = _quantities(link.described, link) * (not link.is_payload)
        for quantity, before, after, slope in zip(
            _LINK_QUANTITIES, described, values[:, 0].real, slopes, strict=True
        ):
            if (prior_std := np.linalg.norm(slope)) > 1e-12:
                deviation = np.sqrt(max(slope @ covariance @ slope, 0.0))
                numbers = before, after, deviation, max(1 - deviation / prior_std, 0.0)
                name = "payload" if link.is_payload else link.name
                yield Estimate(name, quantity, *map(float, numbers))

    gears = {actuator.joint: actuator.gear_ratio for actuator in robot.mechanism.actuators}
    motors = {motor.shaft: motor for motor in robot.mechanism.motors}
    fitted = model.joint_parameters(fit.z)
    for value, after, slot in zip(model.values, fitted, model.joint_slots, strict=True):
        name, ratio = robot.joints[value.joint], float(np.sqrt(fit.covariance[slot, slot]))
        if motor := motors.get(name):
            name, unit = motor.name, motor.gear_ratio ** _GEAR_POWERS[value.quantity]
        else:
            unit = gears[name] ** 2 if value.quantity == "rotor_inertia" else 1.0
        numbers = np.array([value.described, after, ratio * value.prior_std]) / unit
        yield Estimate(name, value.quantity, *[*numbers.tolist(), max(1 - ratio, 0.0)])


def uncertainty(fit: Fit, regressor: Floats) -> float:
    """Return the largest relative standard deviation of any actuator's predicted efforts."""
    slopes = regressor @ fit.model.jacobian(fit.z)
    variances = np.mean((slopes @ fit.covariance * slopes).sum(axis=2), axis=0)
    squares = np.mean((regressor @ fit.parameters) ** 2, axis=0)
    return float(np.sqrt((variances / np.maximum(squares, 1e-12 * squares.max())).max()))


def _quantities(body: Inertia, link: FittedLink) -> Floats:
    own = body.moved(link.pose.inverse())
    return np.array([own.mass, *own.center, *np.diag(own.rotational)])
