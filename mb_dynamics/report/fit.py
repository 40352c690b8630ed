"""Plots how well the described and the fitted model predict the held-out efforts."""

from collections.abc import Mapping
from typing import IO

import numpy as np

from mb_dynamics.identification.procedure import Identification

_FITTED, _DESCRIBED = "#0b6fb8", "#d1495b"
# Only this many rows of a longer recording are shown.
_MAX_ROWS = 400


def draw_fit(
    file: IO[bytes], kind: str, title: str, units: Mapping[str, str], found: Identification
) -> None:
    """Write the plot. `kind` is a format such as png; `units` has each actuator's effort unit."""
    from matplotlib.figure import Figure  # slow to import

    held_out = found.held_out
    # The held-out segments are drawn side by side, separated by gaps.
    steps = np.diff(held_out.times[:_MAX_ROWS])
    is_gap = steps > 2.5 * np.median(steps)
    times = np.cumsum([0.0, *np.where(is_gap, 4 * np.median(steps), steps)])
    gaps = np.flatnonzero(is_gap) + 1
    times, recorded, described, fitted = (
        np.insert(values[:_MAX_ROWS], gaps, np.nan, axis=0)
        for values in (times, held_out.recorded, held_out.described, held_out.fitted)
    )

    figure = Figure(figsize=(12, 1.3 + 2.1 * len(units)), layout="constrained")
    figure.suptitle(f"{title}: held-out efforts, filtered at {found.cutoff:.2g} Hz")
    rows = figure.subplots(len(units), 2, sharex=True, squeeze=False)
    for index, (name, unit) in enumerate(units.items()):
        efforts, errors = rows[index]
        efforts.plot(times, recorded[:, index], color="0.8", linewidth=5, label="recorded")
        for model, color, label in (
            (described, _DESCRIBED, f"described: {100 * found.error_before:.3g} % RMS"),
            (fitted, _FITTED, f"fitted: {100 * found.error_after:.3g} % RMS"),
        ):
            efforts.plot(times, model[:, index], color=color, linewidth=1.1)
            error = (model - recorded)[:, index]
            errors.plot(times, error, color=color, linewidth=1.1, label=label)
        efforts.set_ylabel(f"{name} ({unit})")
        errors.set_ylabel(f"error ({unit})")
    for top, bottom in zip(rows[0], rows[-1], strict=True):
        top.legend(ncol=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
        bottom.set_xlabel("held-out time (s)")
    for panel in rows.flat:
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, format=kind, dpi=130)
