"""Warns if a recording contradicts its description, or if the fit fails cross-validation."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.identification.equations import EFFORT, GRAVITY, Equations
from mb_dynamics.identification.estimates import HeldOut
from mb_dynamics.identification.fit import GramMatrices, padded
from mb_dynamics.identification.regressor import JOINT_QUANTITIES, Regressor
from mb_dynamics.model.limits import overshoot

_PLAUSIBLE_GAIN = 1.6  # a description is seldom wrong by more than this factor
_PAST_LIMIT, _DISAGREEMENT = 0.05, 0.01  # radians or robot sizes
_MOST_UNCERTAINTY, _MOST_ERROR, _SIGNIFICANT = 0.02, 0.1, 0.1  # relative to the efforts
_BETTER = 0.9  # a useful fit cuts the held-out error to this fraction


def position_warnings(equations: Equations) -> Iterator[str]:
    robot, scales = equations.regressor.robot, equations.solver.coordinates.scale
    advice = "check the sign, zero, unit and gear ratio of the recorded positions"
    ranges = np.percentile(equations.recording.positions, (0.5, 99.5), axis=0).T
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


def effort_warnings(regressor: Regressor, data: GramMatrices, expected: Floats) -> Iterator[str]:
    """Compare each actuator's efforts with those of the `expected` θ, apart from friction."""
    robot = regressor.robot
    unit = np.eye(data.gram.shape[1])
    rigid = padded(expected)
    rigid[regressor.joint_column("damping", 0) : GRAVITY - 1] = 0.0
    for motor, gram in zip(robot.mechanism.actuators, data.gram, strict=True):
        joint = robot.mechanism.joint_index[motor.joint]
        rotor, *losses = unit[[regressor.joint_column(each, joint) for each in JOINT_QUANTITIES]]
        (gain, *_), (part, *_) = _regress(gram, rigid, *losses)
        (beside_rotor, *_), _ = _regress(gram, rigid, rotor, *losses)
        gains, parts = _regress(gram, unit[GRAVITY], rigid - unit[GRAVITY], *losses)
        if gains[0] < 0 < gains[1] and min(parts[:2]) > _SIGNIFICANT:
            yield (
                f"gravity pulls '{motor.joint}' the other way than described: its position and its "
                "effort likely have the wrong sign, or else its <axis> or the gravity does"
            )
        elif gain < 0 and part > _SIGNIFICANT:
            yield f"the efforts of '{motor.joint}' oppose the description's: likely a wrong sign"
        elif part > _SIGNIFICANT and (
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


def fit_warnings(
    equations: Equations, held_out: HeldOut, uncertainty: float, has_cause: bool
) -> Iterator[str]:
    """A large residual makes any fit uncertain, so if it `has_cause`, do not blame the motion."""
    names = equations.regressor.robot.actuators
    errors = held_out.rms(held_out.fitted - held_out.recorded)
    beyond_noise = errors > 2 * equations.noise**0.5
    if still := list(compress(names, equations.usable.sum(axis=0) == 0)):
        yield f"too little excitation: {listing(still)} did not move"
    elif uncertainty > _MOST_UNCERTAINTY and not (has_cause and beyond_noise.any()):
        yield (
            f"too little excitation: the efforts of other motions remain uncertain by "
            f"{100 * uncertainty:.2g} %. Record a faster, wider or longer one, such as that of "
            "`mb-dynamics excite`. If you did, look in the plot for what the fit misses"
        )
    before, after = held_out.error(held_out.described), held_out.error(held_out.fitted)
    if not after < _BETTER * before:
        yield (
            f"the fit is no better than the description: it misses the held-out efforts by "
            f"{100 * after:.3g} %, against {100 * before:.3g} %. Keep the description"
        )
    excess = beyond_noise & (errors > _MOST_ERROR * held_out.rms(held_out.recorded))
    if poor := list(compress(names, excess)):
        yield (
            f"the fit misses the efforts of {listing(poor)} by over {100 * _MOST_ERROR:g} %, which "
            "noise does not explain. Look for a wrong sign, zero, gear ratio or length, or for a "
            "load or a contact during the recording"
        )


def _regress(gram: Floats, *columns: Floats) -> tuple[Floats, Floats]:
    """Regress the efforts on `columns`. Return the coefficients, and each term's relative size."""
    basis = np.array(columns)
    norms = np.sqrt(np.maximum(np.diag(basis @ gram @ basis.T), 0.0))
    norms[norms <= 1e-9 * norms.max()] = np.inf
    basis = basis / norms[:, None]
    parts = np.linalg.lstsq(basis @ gram @ basis.T, basis @ gram[EFFORT], rcond=1e-6)[0]
    return parts / norms, np.abs(parts) / (np.sqrt(gram[EFFORT, EFFORT]) or np.inf)
