"""Judges a fit: whether it may be used, and the warnings about the recording and the errors."""

from collections.abc import Iterator
from itertools import compress
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.identification import plausibility
from mb_dynamics.identification.diagnostics import diagnose
from mb_dynamics.identification.equations import Equations
from mb_dynamics.identification.estimates import HeldOut
from mb_dynamics.identification.fit import Fit
from mb_dynamics.identification.selection import best_fit, is_better

_MOST_UNCERTAINTY, _MOST_ERROR = 0.02, 0.15  # relative to the efforts
_BETTER = 0.9  # a useful fit cuts the held-out error to this fraction
_TOO_HIGH = 1.5  # a given cutoff over the best one
_MOST_LISTED = 4
_LEAST_EXPLAINED = 1 / 3  # of the variance of the held-out efforts
_STEADY = 0.05  # relative to the efforts


def reason_to_reject(found: Fit, held_out: HeldOut) -> str | None:
    """Beating the description is not enough: on a foreign log, so does any model of the mean."""
    if not held_out.error(held_out.fitted) <= held_out.error(held_out.described):
        return (
            "the fit is worse than the description on the held-out efforts. Either the description "
            "is as good as this log can tell, or the log has a fault"
        )
    advice = "Check that the log is of this robot, and that its columns and rows belong together"
    if (explained := _explained(held_out)) < _LEAST_EXPLAINED:
        return (
            f"the efforts hardly follow the motion: the fit explains {100 * explained:.0f} % of "
            f"their held-out variance. {advice}"
        )
    # A rough description needs other masses too, but then they fit, and the signs agree.
    conflicts = list(plausibility.effort_conflicts(found))
    is_wrong = any(each.is_of_sign for each in conflicts) or _missed(found, held_out)
    if conflicts and is_wrong and any(plausibility.mass_warnings(found)):
        return (
            f"the efforts contradict the description, and no likely masses explain them. {advice}"
        )
    return None


def _explained(held_out: HeldOut) -> float:
    """Return the coefficient of determination, at least 0, as a mean over the actuators."""

    def spread(efforts: Floats) -> Floats:
        means = np.nansum(efforts, axis=0) / np.isfinite(efforts).sum(axis=0).clip(1)
        return held_out.rms(efforts - means)

    errors = held_out.rms(held_out.fitted - held_out.recorded)
    left = errors / np.maximum(spread(held_out.recorded), errors.clip(1e-300))
    # A weight that is moved slowly should give a steady effort, whose only variance is noise.
    steady = _STEADY * held_out.rms(held_out.recorded)
    left[np.maximum(spread(held_out.described), errors) < steady] = 0.0
    return float(1 - np.nanmean(left**2))


def _missed(found: Fit, held_out: HeldOut) -> list[str]:
    """Return the actuators whose held-out error is large, and more than noise."""
    errors = held_out.rms(held_out.fitted - held_out.recorded)
    most = np.maximum(2 * found.data.noise**0.5, _MOST_ERROR * held_out.rms(held_out.recorded))
    return list(compress(found.model.regressor.robot.actuators, errors > most))


def warnings_about(
    equations: Equations, found: Fit, held_out: HeldOut, uncertainty: float, best_cutoff: float
) -> list[str]:
    """One fault has many symptoms, so a subtler cause is looked for only if no plainer is found."""
    has_links = any(not link.is_payload for link in found.model.links)
    causes = list(_filter_warnings(equations.windows.cutoff, best_cutoff))
    causes = causes or [conflict.warning for conflict in plausibility.effort_conflicts(found)]
    causes = [*plausibility.position_warnings(equations), *causes] or list(_tie_warnings(found))
    if has_links and not causes:
        causes = list(diagnose(equations, found)) or list(plausibility.mass_warnings(found))
    results = _fit_warnings(found, held_out, uncertainty, has_cause=bool(causes))
    return [*_carried_part_warnings(equations, found, has_links), *causes, *results]


def _carried_part_warnings(equations: Equations, found: Fit, has_links: bool) -> Iterator[str]:
    if not np.isfinite(equations.handovers).any():
        return
    link, part = found.model.links[-1], found.model.inertias(found.z)[-1]
    times = [f"{time:.1f} s" if np.isfinite(time) else "the start" for time in equations.handovers]
    spans = [
        f"from {a} to {b}" for a, b in zip(times[::2], [*times[1::2], "the end"], strict=False)
    ]
    more = f" and {len(spans) - _MOST_LISTED} more times" * (len(spans) > _MOST_LISTED)
    result = "The description is fitted without it" if has_links else "It is taken as the payload"
    yield (
        f"'{link.name}' likely carried a part of about {part.mass:.3g} kg for some of the log: "
        f"{', '.join(spans[:_MOST_LISTED])}{more}. {result}"
    )


def _filter_warnings(cutoff: float, best: float) -> Iterator[str]:
    if cutoff > _TOO_HIGH * best:
        yield (
            f"below the cutoff of {cutoff:.2g} Hz, noise in the positions or their stamps makes "
            f"the inertias too small. Lower it to {best:.2g} Hz, or leave it to be chosen"
        )


def _tie_warnings(found: Fit) -> Iterator[str]:
    model = found.model
    if len(model.link_groups) < len(model.links):
        untied = best_fit(model.regressor, [[link] for link in model.links], found.data)
        if is_better(untied, found):
            yield "the limbs or their drives likely differ: they fit clearly better untied"


def _fit_warnings(
    found: Fit, held_out: HeldOut, uncertainty: float, has_cause: bool
) -> Iterator[str]:
    """A large residual makes any fit uncertain, so the motion is blamed only for what exceeds it.

    If the residual `has_cause` or is reported itself, the motion is not blamed at all.
    """
    names = found.model.regressor.robot.actuators
    errors = held_out.rms(held_out.fitted - held_out.recorded)
    beyond_noise = errors > 2 * found.data.noise**0.5
    poor = _missed(found, held_out)
    before, after = held_out.error(held_out.described), held_out.error(held_out.fitted)
    excused = (inf if has_cause or poor else after) if beyond_noise.any() else 0.0
    if still := list(compress(names, found.data.counts == 0)):
        yield f"too little excitation: {listing(still)} did not move"
    elif uncertainty > max(_MOST_UNCERTAINTY, excused):
        yield (
            f"too little excitation: the efforts of other motions remain uncertain by "
            f"{100 * uncertainty:.2g} %. Record a faster, wider or longer one, such as that of "
            "`mb-dynamics excite`. If you did, look in the plot for what the fit misses"
        )
    if not after < _BETTER * before:
        yield (
            f"the fit is no better than the description: it misses the held-out efforts by "
            f"{100 * after:.3g} %, against {100 * before:.3g} %. Keep the description"
        )
    if poor:
        yield (
            f"the fit misses the efforts of {listing(poor)} by over {100 * _MOST_ERROR:g} %, which "
            "noise does not explain. Look for a wrong sign, zero, gear ratio or length, a contact "
            "during the recording, or a motor that turns several joints and has no <motor>"
        )
