"""Warnings that a recording does not suit its description, or that its fit is of little use."""

from collections.abc import Iterator

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.identification.equations import EFFORT, WEIGHT, Equations
from mb_dynamics.identification.explanation import HeldOut
from mb_dynamics.identification.fit import Evidence
from mb_dynamics.identification.regressor import JOINT_QUANTITIES
from mb_dynamics.model.limits import overshoot

# A description is seldom off by more than this factor.
_PLAUSIBLE_GAIN = 1.6
# In radians or the robot's size.
_PAST_LIMIT, _DISAGREEMENT = 0.05, 0.01
# As shares of the efforts.
_MOST_UNCERTAINTY, _MOST_ERROR, _TELLING = 0.02, 0.1, 0.1
_BETTER = 0.9


def doubts_of_positions(equations: Equations) -> Iterator[str]:
    robot, scales = equations.regressor.robot, equations.linkage.coordinates.scale
    advice = "check the sign, zero, unit and gear ratio of the recorded positions"
    ranges = np.percentile(equations.recording.positions, (0.5, 99.5), axis=0).T
    for name, (least, most), scale in zip(robot.actuators, ranges, scales, strict=True):
        limits = robot.limits[name]
        if (
            overshoot(np.array([least, most]), limits.lower, limits.upper).max()
            > _PAST_LIMIT * scale
        ):
            yield (
                f"'{name}' moves from {least:.3g} to {most:.3g}, beyond its limits of "
                f"{limits.lower:.3g} to {limits.upper:.3g}; {advice}"
            )
    if equations.disagreement > _DISAGREEMENT:
        yield (
            f"the actuators outnumber the freedoms, and their positions disagree by up to "
            f"{equations.disagreement:.2g}; {advice}"
        )


def doubts_of_efforts(equations: Equations, evidence: Evidence, expected: Floats) -> Iterator[str]:
    """Compares each actuator's efforts with those of the `expected` parameters, friction apart."""
    regressor, robot = equations.regressor, equations.regressor.robot
    unit = np.eye(evidence.products.shape[1])
    rigid = np.append(expected, np.zeros(-WEIGHT))
    rigid[regressor.joint_column("damping", 0) : WEIGHT - 1] = 0.0
    for motor, products in zip(robot.mechanism.actuators, evidence.products, strict=True):
        joint = robot.mechanism.joint_index[motor.joint]
        rotor, *losses = unit[[regressor.joint_column(each, joint) for each in JOINT_QUANTITIES]]
        (gain, *_), (part, *_) = _explained(products, rigid, *losses)
        (beside_rotor, *_), _ = _explained(products, rigid, rotor, *losses)
        gains, parts = _explained(products, unit[WEIGHT], rigid - unit[WEIGHT], *losses)
        if gains[0] < 0 < gains[1] and min(parts[:2]) > _TELLING:
            yield (
                f"gravity pulls '{motor.joint}' the other way than described: its position and its "
                "effort likely have the wrong sign, or its <axis> or the gravity has"
            )
        elif gain < 0 and part > _TELLING:
            yield f"the efforts of '{motor.joint}' oppose the description's: likely a wrong sign"
        elif part > _TELLING and (
            0 < gain < 1 / _PLAUSIBLE_GAIN or min(gain, beside_rotor) > _PLAUSIBLE_GAIN
        ):
            ratio = f" of {abs(motor.gear_ratio):g}" * (abs(motor.gear_ratio) != 1)
            yield (
                f"the efforts of '{motor.joint}' are {gain:.3g} times the description's: its gear "
                f"ratio{ratio} or torque constant is likely wrong or left out. Record efforts and "
                "positions at the joint, after the gearbox"
                + ". If it is right, the robot carries a load that is not described"
                * bool(gain > 1)
            )


def doubts_of_fit(
    equations: Equations, held_out: HeldOut, uncertainty: float, is_explained: bool
) -> Iterator[str]:
    """A misfit makes any fit uncertain. If it `is_explained`, the motion is not to blame."""
    names = equations.regressor.robot.actuators
    errors = held_out.rms(held_out.fitted - held_out.recorded)
    beyond_noise = errors > 2 * equations.noise**0.5
    if still := [
        name for name, own in zip(names, equations.usable.T, strict=True) if not own.any()
    ]:
        yield f"too little excitation: {listing(still)} did not move"
    elif uncertainty > _MOST_UNCERTAINTY and not (is_explained and beyond_noise.any()):
        yield (
            f"too little excitation: the efforts of other motions remain uncertain by "
            f"{100 * uncertainty:.2g} %. Record a faster, wider or longer one, such as that of "
            "`mb-dynamics excite`. If this was one, look in the plot for what the fit misses"
        )
    before, after = held_out.error(held_out.described), held_out.error(held_out.fitted)
    if not after < _BETTER * before:
        yield (
            f"the fit is no better than the description: it misses the held-out efforts by "
            f"{100 * after:.3g} %, against {100 * before:.3g} %. Keep the description"
        )
    excess = beyond_noise & (errors > _MOST_ERROR * held_out.rms(held_out.recorded))
    if poor := [name for name, is_poor in zip(names, excess, strict=True) if is_poor]:
        yield (
            f"the fit misses the efforts of {listing(poor)} by over {100 * _MOST_ERROR:g} %, which "
            "noise does not explain. Look for a wrong sign, zero, gear ratio or length, or for a "
            "load or a contact during the recording"
        )


def _explained(products: Floats, *columns: Floats) -> tuple[Floats, Floats]:
    """The factors by which the columns best explain the efforts, and each one's share in them."""
    basis = np.array(columns)
    norms = np.sqrt(np.maximum(np.diag(basis @ products @ basis.T), 0.0))
    norms[norms <= 1e-9 * norms.max()] = np.inf
    basis = basis / norms[:, None]
    parts = np.linalg.lstsq(basis @ products @ basis.T, basis @ products[EFFORT], rcond=1e-6)[0]
    return parts / norms, np.abs(parts) / (np.sqrt(products[EFFORT, EFFORT]) or np.inf)
