"""What lumping the rods' mass at their ends costs in torque error. Draws the figure of the docs."""

from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import mb_dynamics as mb
from benchmarks.measuring import print_table
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.trajectory.pick_place import pick_and_place

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "lumping.png"

_CYCLE_TIME, _ROWS = 0.38, 761
#: For each robot, its title and the pattern of its rods' names.
_ROBOTS = {"delta": ("Delta", "rod*"), "irsbot2": ("IRSBot-2", "*_rod")}
#: The share of a rod's mass that goes to the platform's end, and a colour.
_RULES = {
    "½ at each end": (1 / 2, "#d1495b"),
    "⅔ at the elbow, ⅓ at the platform": (1 / 3, "#0b6fb8"),
}


def run() -> None:
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    panels = figure.subplots(2, len(_ROBOTS), sharex=True)
    rows = [row for pair in zip(_ROBOTS, panels.T, strict=True) for row in _compare(*pair)]
    print_table(("Robot", "Lumped", "Largest error", "Of the peak torque", "At rest"), rows)
    panels[0, 0].set(ylabel="torque (N m)")
    panels[1, 0].set(ylabel="lumped less exact (N m)")
    for panel in panels.flat:
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    lines = panels[0, 0].get_legend_handles_labels()
    figure.legend(*lines, ncol=3, loc="outside lower center", frameon=False)
    figure.savefig(PICTURE, dpi=100)
    Image.open(PICTURE).convert("RGB").quantize(128).save(PICTURE, optimize=True)


def lumped(robot: mb.Robot, rods: str, far_share: float) -> mb.Robot:
    """Each rod becomes two point masses. It starts at its link's origin, and is uniform."""
    links = dict(robot.mechanism.links)
    for name, rod in links.items():
        if fnmatch(name, rods):
            far = Inertia(far_share * rod.mass, 2 * rod.center)
            links[name] = Inertia((1 - far_share) * rod.mass) + far
    return mb.Robot(replace(robot.mechanism, links=links))


def _compare(name: str, panels: tuple[Axes, Axes]) -> list[list[str]]:
    """Draws the motor with the highest peak. The table's errors are the largest of all motors."""
    robot, (title, rods), (torques, errors) = mb.load(name), _ROBOTS[name], panels
    path = pick_and_place(robot.coordinates, robot.home_coordinates, _CYCLE_TIME)
    times, motion = np.linspace(0, _CYCLE_TIME, _ROWS), path.evenly(_ROWS).swapaxes(0, 1)
    exact = mb.Feedforward(robot).along(*motion)
    peak, motor = np.abs(exact).max(), np.abs(exact).max(axis=0).argmax()
    torques.plot(times, exact[:, motor], color="0.75", linewidth=4, label="exact")
    torques.set(title=f"{title}, {robot.actuators[motor]}")
    errors.set(xlabel="time (s)")
    rows = []
    for rule, (share, color) in _RULES.items():
        efforts = mb.Feedforward(lumped(robot, rods, share)).along(*motion)
        torques.plot(times, efforts[:, motor], color=color, linewidth=1, label=rule)
        errors.plot(times, (efforts - exact)[:, motor], color=color)
        error = np.abs(efforts - exact)
        sizes = f"{error.max():.1f} N m", f"{error.max() / peak:.1%}", f"{error[0].max():.2f} N m"
        rows.append([title, rule, *sizes])
    return rows


if __name__ == "__main__":
    run()
