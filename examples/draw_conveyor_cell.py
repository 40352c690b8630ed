"""Runs conveyor_cell.py, and draws what the simulated robot did to the file that is named."""

import sys

import numpy as np
from conveyor_cell import BELT_SPEED, CONTROLLER, HEAVY_BIN, LIGHT_BIN, SENSORS, random_parts, sort
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mb_dynamics.testing import Recording, Simulation

LIGHT, HEAVY, EMPTY, STOPPED = "#0b6fb8", "#e08a00", "0.7", "#d1495b"


def draw(recording: Recording, parts: np.ndarray, weights: list[float], path: str) -> None:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    panels = figure.subplot_mosaic("TV;TW", width_ratios=[1, 1.25])
    top, speeds, masses = (panels[name] for name in "TVW")
    times, tool = recording.times, recording.coordinates
    top.axhspan(0.07, 0.28, color="0.94")
    top.text(-0.33, 0.262, f"belt, {BELT_SPEED} m/s →")
    for (x, y, *_), color, name in ((LIGHT_BIN, LIGHT, "light"), (HEAVY_BIN, HEAVY, "heavy")):
        top.add_patch(Rectangle((x - 0.04, y - 0.04), 0.08, 0.08, fill=False, color=color))
        top.text(x, y - 0.07, name, color=color, ha="center")
    top.plot(*tool[:, :2].T, color=EMPTY, linewidth=0.7)
    speed = np.linalg.norm(np.gradient(tool[:, :3], times, axis=0), axis=1)
    speeds.plot(times, speed, color=EMPTY)
    speeds.axhline(BELT_SPEED, color="0.3", linestyle=":", label="the belt's")

    to_bins = np.min(
        [np.linalg.norm(tool - each, axis=1) for each in (LIGHT_BIN, HEAVY_BIN)], axis=0
    )
    for number, (x, y, _, mass) in enumerate(parts):
        is_sorted = number < len(weights)
        color = (HEAVY if mass > 0.5 else LIGHT) if is_sorted else STOPPED
        first = np.argmax(np.hypot(tool[:, 0] - x - BELT_SPEED * times, tool[:, 1] - y) < 1e-3)
        carried = slice(first, first + np.argmax(to_bins[first:] < 2e-3) if is_sorted else None)
        top.plot(*tool[carried, :2].T, "o-", color=color, markevery=[0])
        speeds.plot(times[carried], speed[carried], color=color)
        masses.plot(number + 1, mass, "_", color="0.2", markersize=20, label="true" * (not number))
        if is_sorted:
            masses.plot(
                number + 1, weights[number], "o", color=color, label="weighed" * (not number)
            )
    top.plot(*tool[-1, :2], "X", color=STOPPED, markersize=11)
    top.annotate(
        "stopped by\nan obstacle",
        tool[-1, :2],
        (14, 4),
        textcoords="offset points",
        color=STOPPED,
    )

    top.set(xlabel="x (m)", ylabel="y (m)", xlim=(-0.35, 0.3), ylim=(-0.35, 0.3), aspect="equal")
    top.set_title("The tool from above; grey is empty")
    speeds.set(xlabel="time (s)", ylabel="tool speed (m/s)")
    masses.set(xlabel="part", ylabel="mass (kg)", ylim=(0, 1))
    for panel in (speeds, masses):
        panel.legend(frameon=False, ncol=2, loc="lower right", bbox_to_anchor=(1, 0.92))
    for panel in panels.values():
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    with Simulation("delta4", CONTROLLER, **SENSORS) as simulation:
        parts = random_parts(8)
        weights = sort(simulation, parts)
        draw(simulation.run(0), parts, weights, sys.argv[1])
    print(f"Plot: {sys.argv[1]}")
