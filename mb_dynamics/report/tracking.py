"""Plots the tracking of a path with and without feedforward."""

from collections.abc import Sequence
from itertools import cycle
from typing import IO, NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats

_WITH, _WITHOUT = "#0b6fb8", "#d1495b"


class Tracking(NamedTuple):
    """One run, with a row for each instant. Paths have the columns x and z, in metres."""

    times: Floats
    reference: Floats
    path: Floats
    #: The distance from the reference in three dimensions.
    error: Floats
    efforts: Floats


def draw_tracking(
    file: IO[bytes],
    kind: str,
    title: str,
    actuators: Sequence[str],
    with_feedforward: Tracking,
    without: Tracking,
) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplot_mosaic("PP;EU", gridspec_kw={"height_ratios": [2, 3]})
    path, error, efforts = panels["P"], panels["E"], panels["U"]

    path.plot(*1e3 * with_feedforward.reference.T, color="0.8", linewidth=6, label="reference")
    for run, color, label in (
        (without, _WITHOUT, "feedback alone"),
        (with_feedforward, _WITH, "with feedforward"),
    ):
        path.plot(*1e3 * run.path.T, color=color, label=label)
        error.semilogy(run.times, 1e3 * np.maximum(run.error, 1e-9), color=color)
    # Symmetric limbs have equal efforts, so the line styles differ.
    for name, effort, style in zip(actuators, with_feedforward.efforts.T, cycle(["-", "-", "--"])):
        efforts.plot(with_feedforward.times, effort, style, label=name)

    path.set(xlabel="x (mm)", ylabel="z (mm)")
    path.set_aspect("equal", adjustable="datalim")
    path.legend(ncol=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    error.set(xlabel="time (s)", ylabel="tracking error (mm)")
    efforts.set(xlabel="time (s)", ylabel="effort, with feedforward (N m or N)")
    efforts.legend(frameon=False)
    for panel in panels.values():
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, format=kind, dpi=130)
