"""The Singularities section: the motion's distance from each kind of singularity."""

import numpy as np

from mb_dynamics.core.arrays import Integers
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.report.charts import Series, chart, color, side_by_side
from mb_dynamics.report.markup import Section, not_shown, note, table, tile
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.units import quantity

_MAX_ROWS, _MAX_CURVES = 1000, 8
#: For each attribute of `Singularities`: its term, and why a mechanism may have none.
_KINDS = {
    "reach": ("type I", "has no limbs"),
    "hold": ("type II", "has no passive joints"),
    "fold": ("loop", "has no loop that can become singular on its own"),
}
_METHOD = (
    "Each distance is dimensionless: 0 at the singularity, and at most 1. At a type I (serial) "
    "singularity, a limb is stretched out or folded back. At a type II (parallel) singularity, the "
    "mechanism can move with its actuators locked. At a loop singularity, a loop gains a degree of "
    "freedom, as a flat parallelogram does. A limb is named after its first actuator or joint, and "
    "a loop after the joint that closes it."
)


def singularities(recording: JointHistory) -> Section:
    robot, command = recording.robot, recording.set_points
    why_undriven = "" if robot.freedoms.driven else "has no actuated degree of freedom"
    if robot.freedoms.uncontrolled.size:
        why_undriven = "is underactuated in every configuration"
    kinematics = Kinematics(robot, coordinates=command.coordinates if command else None)
    rows = _sampled_rows(recording, kinematics)
    times, found = recording.times[rows], kinematics.singularities(recording.positions[rows])

    figures, omissions, least = [], [], []
    for kind, (term, why_none) in _KINDS.items():
        named, title = getattr(found, kind), f"Distance from {term} singularity"
        if why_undriven and kind != "fold":
            named, why_none = {}, why_undriven
        if not named:
            omissions.append(not_shown(f"{term} singularities, since {robot.name} {why_none}"))
            continue
        nearest = sorted(named, key=lambda name: named[name].min())
        shown = [name for name in named if name in nearest[:_MAX_CURVES]]
        curves = [Series(name, color(n), times, named[name]) for n, name in enumerate(shown)]
        remark = f"The {len(shown)} smallest of {len(named)}." * (len(shown) < len(named))
        figures.append(chart(title, "distance (no unit)", curves, from_zero=True, remark=remark))
        distances = named[nearest[0]]
        least.append((distances.min(), term, nearest[0], times[distances.argmin()]))
    if not least:
        return Section(omissions)
    method = _METHOD
    if len(rows) < len(recording.times):
        method += f" Computed at {len(rows)} of {len(recording.times)} samples, densest at minima."
    cells = [[term, name, quantity(d, digits=3), quantity(t, "s")] for d, term, name, t in least]
    minima = table("Minimum distance", ["singularity", "location", "distance", "time"], cells)
    distance, term, name, _ = min(least)
    return Section(
        [note(method), minima, side_by_side(figures, "narrow"), *omissions],
        [tile("Singularity distance", quantity(distance, digits=2), f"{term}: {name}")],
    )


def _sampled_rows(recording: JointHistory, kinematics: Kinematics) -> Integers:
    """Return all rows or, for a long motion, evenly spaced rows and all those near each minimum."""
    known, rows = recording.known_rows(len(recording.times)), recording.known_rows(_MAX_ROWS)
    if len(rows) == len(known):
        return rows
    found, around = kinematics.singularities(recording.positions[rows]), []
    for named in filter(None, found):
        nearest = rows[np.min(list(named.values()), axis=0).argmin()]
        around.append(known[abs(known - nearest) <= np.diff(rows).max()])
    return np.unique(np.concatenate([rows, *around]))
