"""How far the motion stays from each kind of singularity."""

import numpy as np

from mb_dynamics.core.arrays import Integers
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import absent, color, note, quantity, table, tile
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.section import Section

_MOST_ROWS, _MOST_CURVES = 1000, 8
#: For each kind: its title, and why a mechanism may have none.
_KINDS = {
    "reach": ("From a limb's reach", "has no limbs"),
    "fold": ("From a loop's fold", "has no loop that could fold on its own"),
    "hold": ("From losing hold", "has nothing to hold"),
}


def singularities(recording: JointHistory) -> Section:
    robot, asked = recording.robot, recording.set_points
    why_unheld = "" if robot.freedoms.driven else "has no freedom that an actuator drives"
    if robot.freedoms.uncontrolled.size:
        why_unheld = "has freedoms that no actuator holds, in every pose"
    kinematics = Kinematics(robot, coordinates=asked.coordinates if asked else None)
    rows = _telling_rows(recording, kinematics)
    times, found = recording.times[rows], kinematics.singularities(recording.positions[rows])

    figures, absences, least = [], [], []
    for kind, (title, why_none) in _KINDS.items():
        named = getattr(found, kind)
        if why_unheld and kind != "fold":
            named, why_none = {}, why_unheld
        if not named:
            absences.append(absent(f"the distance {title.lower()}, since {robot.name} {why_none}"))
            continue
        nearest = sorted(named, key=lambda name: named[name].min())
        shown = [name for name in named if name in nearest[:_MOST_CURVES]]
        curves = [Series(name, color(n), times, named[name]) for n, name in enumerate(shown)]
        remark = f"The nearest {len(shown)} of {len(named)}." * (len(shown) < len(named))
        figures.append(chart(title, "distance (no unit)", curves, from_zero=True, remark=remark))
        distances = named[nearest[0]]
        least.append((distances.min(), title, nearest[0], times[distances.argmin()]))
    if not least:
        return Section(absences)
    method = (
        "Each distance is 0 at the singularity and at most 1, whatever the units. At its reach a "
        "limb is stretched out or doubled up; a loop that folds gains a freedom; and where hold is "
        "lost, the mechanism can move with its actuators locked."
    )
    if len(rows) < len(recording.times):
        method += f" From {len(rows)} of the {len(recording.times)} rows, densest at the nearest."
    cells = [[title, name, quantity(d, digits=3), quantity(t, "s")] for d, title, name, t in least]
    nearest_of_all = table("Nearest approach", ["", "of", "distance", "at"], cells)
    distance, title, name, _ = min(least)
    return Section(
        [note(method), nearest_of_all, side_by_side(figures, "narrow"), *absences],
        [tile("Singularity distance", quantity(distance, digits=2), f"{title.lower()}: {name}")],
    )


def _telling_rows(recording: JointHistory, kinematics: Kinematics) -> Integers:
    """All rows or, of a long motion, evenly spaced ones and all around each kind's nearest."""
    known, rows = recording.known_rows(len(recording.times)), recording.known_rows(_MOST_ROWS)
    if len(rows) == len(known):
        return rows
    found, around = kinematics.singularities(recording.positions[rows]), []
    for named in filter(None, found):
        nearest = rows[np.min(list(named.values()), axis=0).argmin()]
        around.append(known[abs(known - nearest) <= np.diff(rows).max()])
    return np.unique(np.concatenate([rows, *around]))
