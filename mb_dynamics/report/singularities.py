"""The Singularities section: the motion's singularity margin, and which singularity is near."""

from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Integers
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.kinematics.singularities import Singularities
from mb_dynamics.model.limits import MIN_MARGIN
from mb_dynamics.report.charts import LIMIT_COLOR, Limit, Series, chart, color, side_by_side
from mb_dynamics.report.markup import Section, not_shown, note, tile
from mb_dynamics.report.recording import CommandedMotion, JointHistory
from mb_dynamics.report.units import quantity

_MAX_ROWS, _MAX_CURVES = 1000, 8
_CLEAR_MARGIN = 0.1
#: For each attribute of `Singularities`: its term, and why a mechanism may have none.
_KINDS = {
    "reach": ("type I", "has no limbs"),
    "hold": ("type II", "has no passive joints"),
    "fold": ("loop", "has no loop that can become singular on its own"),
}
_MARGIN = (
    "The margin is the feedforward node's own measure: 0 at a singularity, and about 1 at best. "
    f"Efforts or speeds grow as its inverse. A motion is clear above {_CLEAR_MARGIN:g}, and by "
    f"default the node refuses it below {MIN_MARGIN:g}."
)
_METHOD = (
    "The curves below show which singularity comes nearer, and where. Their scale depends on the "
    "mechanism, so judge each only by how far it falls towards 0. At a type I (serial) "
    "singularity, a limb is stretched out or folded back. At a type II (parallel) singularity, the "
    "mechanism can move with its actuators locked. At a loop singularity, a loop gains a degree of "
    "freedom, as a flat parallelogram does. A limb is named after its first actuator or joint, and "
    "a loop after the joint that closes it."
)


def singularities(recording: JointHistory) -> Section:
    robot, command = recording.robot, recording.set_points
    kinematics = Kinematics(robot, coordinates=command.coordinates if command else None)
    rows = _sampled_rows(recording, kinematics)
    found = kinematics.singularities(recording.joints(rows)[0])
    curves = _distances(recording, rows, found)
    if not command:
        return Section(curves)
    # The margin is blind to a platform that gains a degree of freedom, as efforts stay finite.
    gains_freedom = None
    for name, at_home in kinematics.singularities(robot.home).hold.items():
        if found.hold[name].min() < _CLEAR_MARGIN * at_home:
            gains_freedom = float(recording.times[rows[found.hold[name].argmin()]])
    margin = _margin(recording, command, gains_freedom)
    return Section([*margin.contents, *curves], margin.tiles)


def _margin(
    recording: JointHistory, command: CommandedMotion, gains_freedom: float | None
) -> Section:
    kernel = efforts_kernel(recording.robot, command.coordinates, command.friction_velocity)
    outputs, row, status = kernel.along(
        kernel.new_state(), command.x, command.v, command.a, only=["margin"]
    )
    # Only a motion that crosses on purpose fails here.
    margins = np.append(outputs["margin"], [0.0] * bool(status))
    least, when = float(margins.min()), quantity(recording.times[margins.argmin()], "s")
    verdict = f"clear; least at {when}"
    if status:
        verdict = f"crosses a singularity at {when}"
    elif least < MIN_MARGIN:
        verdict = f"too near at {when}; the node refuses this"
    elif least < _CLEAR_MARGIN:
        verdict = f"near a singularity at {when}"
    elif gains_freedom is not None:
        verdict = f"not clear: nearly gains a degree of freedom at {quantity(gains_freedom, 's')}"
    curve = Series("margin", color(0), recording.times[: row + 1], margins)
    lines = [Limit(LIMIT_COLOR, _CLEAR_MARGIN)]
    figure = chart(
        "Singularity margin",
        "margin (no unit)",
        [curve],
        limits=lines,
        from_zero=True,
        remark="Dashed: the least margin that is clear.",
    )
    return Section(
        [note(_MARGIN), side_by_side([figure])],
        [
            tile(
                "Singularity margin",
                quantity(least, digits=2),
                verdict,
                not verdict.startswith("clear"),
            )
        ],
    )


def _distances(recording: JointHistory, rows: Integers, found: Singularities) -> list[Element]:
    robot, times = recording.robot, recording.times[rows]
    why_undriven = "" if robot.freedoms.driven else "has no actuated degree of freedom"
    if robot.freedoms.uncontrolled.size:
        why_undriven = "is underactuated in every configuration"

    figures, omissions = [], []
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
    if not figures:
        return omissions
    method = _METHOD
    if len(rows) < len(recording.times):
        method += f" Computed at {len(rows)} of {len(recording.times)} samples, densest at minima."
    return [note(method), side_by_side(figures, "narrow"), *omissions]


def _sampled_rows(recording: JointHistory, kinematics: Kinematics) -> Integers:
    """Return all rows or, for a long motion, evenly spaced rows and all those near each minimum."""
    known, rows = recording.known_rows(len(recording.times)), recording.known_rows(_MAX_ROWS)
    if len(rows) == len(known):
        return rows
    found, around = kinematics.singularities(recording.joints(rows)[0]), []
    for named in filter(None, found):
        nearest = rows[np.min(list(named.values()), axis=0).argmin()]
        around.append(known[abs(known - nearest) <= np.diff(rows).max()])
    return np.unique(np.concatenate([rows, *around]))
