"""Warns if a recording contradicts its description: in signs, gear ratios, limits or masses."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import EFFORT, GRAVITY, Equations
from mb_dynamics.identification.fit import Fit, padded
from mb_dynamics.model.limits import overshoot

_PLAUSIBLE_GAIN = 1.6  # a description is seldom wrong by more than this factor
_PLAUSIBLE_MASS = 3.0  # nor is one of its links by this one
_PAST_LIMIT, _DISAGREEMENT = 0.05, 0.01  # radians or robot sizes
_SIGNIFICANT = 0.1  # relative to the efforts


class Conflict(NamedTuple):
    warning: str
    is_of_sign: bool  # rather than of size


def position_warnings(equations: Equations) -> Iterator[str]:
    robot, scales = equations.regressor.robot, equations.solver.coordinates.scale
    advice = "check the sign, zero, unit and gear ratio of the recorded positions"
    ranges = np.percentile(equations.windows.recording.positions, (0.5, 99.5), axis=0).T
    for name, (least, most), scale in zip(robot.actuators, ranges, scales, strict=True):
        limits = robot.limits[name]
        excess = overshoot(np.array([least, most]), limits.lower, limits.upper).max()
        if excess > _PAST_LIMIT * scale:
            yield (
                f"'{name}' moves from {least:.3g} to {most:.3g}, beyond its limits of "
                f"{limits.lower:.3g} to {limits.upper:.3g}; {advice}"
            )
    if (disagreement := equations.disagreement) > _DISAGREEMENT:
        yield f"the redundant actuators' positions disagree by up to {disagreement:.2g}; {advice}"


def effort_conflicts(found: Fit) -> Iterator[Conflict]:
    """Compare the efforts with those described, with any payload, apart from friction."""
    regressor, data = found.model.regressor, found.data
    robot, gearboxes = regressor.robot, regressor.robot.gearboxes
    expected = regressor.described.copy()
    expected[regressor.payload_columns] = found.parameters[regressor.payload_columns]
    unit, rigid = np.eye(data.gram.shape[1]), padded(regressor.without_friction(expected))
    # Load friction can mimic a gain, and an offset a weight, so only fitted terms are set apart.
    terms = {value.quantity for value in found.model.values} - {"rotor_inertia"}
    terms |= {"damping", "friction"}
    for index, (motor, gram) in enumerate(zip(robot.mechanism.actuators, data.gram, strict=True)):
        drives = list(compress(gearboxes.joints, gearboxes.gearing[:, index]))
        joints = {robot.mechanism.actuated[index], *drives}
        rotors = unit[[regressor.joint_column("rotor_inertia", drive) for drive in drives]]
        losses = unit[[regressor.joint_column(q, j) for q in sorted(terms) for j in joints]]
        (gain, *_), (part, *_) = _regress(gram, rigid, *losses)
        (beside_rotor, *_), (part_beside_rotor, *_) = _regress(gram, rigid, *rotors, *losses)
        gains, parts = _regress(gram, unit[GRAVITY], rigid - unit[GRAVITY], *losses)
        # A rotor can raise the gain, and that of a coupled motor can also lower it.
        most = max(gain, beside_rotor) if joints != {robot.mechanism.actuated[index]} else gain
        if gains[0] < 0 < gains[1] and min(parts[:2]) > _SIGNIFICANT:
            yield Conflict(
                f"gravity pulls '{motor.joint}' the other way than described: its position and its "
                "effort likely have the wrong sign, or else its <axis> or the gravity does",
                is_of_sign=True,
            )
        elif most < 0 and part > _SIGNIFICANT:
            yield Conflict(
                f"the efforts of '{motor.joint}' oppose the description's: likely a wrong sign",
                is_of_sign=True,
            )
        elif (part > _SIGNIFICANT and 0 < gain <= most < 1 / _PLAUSIBLE_GAIN) or (
            min(part, part_beside_rotor) > _SIGNIFICANT
            and min(gain, beside_rotor) > _PLAUSIBLE_GAIN
        ):
            ratio = f" of {abs(motor.gear_ratio):g}" * (abs(motor.gear_ratio) != 1)
            yield Conflict(
                f"the efforts of '{motor.joint}' are {gain:.3g} times the description's: its gear "
                f"ratio{ratio} or torque constant is likely wrong or left out. Record efforts and "
                "positions at the joint, after the gearbox"
                + ". If it is right, the robot carries a load that is not described"
                * bool(gain > 1),
                is_of_sign=False,
            )


def mass_warnings(found: Fit) -> Iterator[str]:
    for link, inertia in zip(found.model.links, found.model.inertias(found.z), strict=True):
        factor = inertia.mass / link.described.mass
        if not link.is_payload and max(factor, 1 / factor) > _PLAUSIBLE_MASS:
            yield (
                f"the mass of '{link.name}' went from {link.described.mass:.3g} kg to "
                f"{inertia.mass:.3g} kg. Unless it was described that wrongly, it stands in for "
                "something else, such as a tool, a spring or a wrong length"
            )


def _regress(gram: Floats, *columns: Floats) -> tuple[Floats, Floats]:
    """Regress the efforts on `columns`. Return the coefficients, and each term's relative size.

    A term that is no larger than the residual has size 0, since what is not modelled may mimic it.
    """
    basis = np.array(columns)
    norms = np.sqrt(np.maximum(np.diag(basis @ gram @ basis.T), 0.0))
    norms[norms <= 1e-9 * norms.max()] = np.inf
    basis = basis / norms[:, None]
    parts = np.linalg.lstsq(basis @ gram @ basis.T, basis @ gram[EFFORT], rcond=1e-6)[0]
    total = gram[EFFORT, EFFORT]
    is_clear = parts**2 > total - parts @ basis @ gram[EFFORT]
    return parts / norms, np.abs(parts) * is_clear / (np.sqrt(total) or np.inf)
