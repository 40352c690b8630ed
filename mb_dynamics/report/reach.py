"""Maps of the workspace: slices through the middle of the motion, with its path laid over them."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.report.charts import Field, Series, chart, side_by_side
from mb_dynamics.report.markup import LIMIT_COLOR, absent, color, note, quantity, table
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.section import Section, units_of
from mb_dynamics.solver.robot import Robot
from mb_dynamics.workspace.workspace import Workspace

_MOST_ROWS = 400
#: Along each axis, by the number of axes. Beyond so many joints, a point costs more: fewer do.
_POINTS, _FEW_JOINTS = {1: 200, 2: 56, 3: 17}, 18


class _MapQuantity(NamedTuple):
    #: The attribute of a `Workspace`.
    name: str
    title: str
    unit: str
    meaning: str

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})"


def workspace(recording: JointHistory) -> Section:
    robot = recording.robot
    if not robot.actuators:
        return Section([absent(f"{robot.name} has no actuators to take it anywhere")])
    payload = None if recording.payload is None else float(recording.payload.max())
    whole = Workspace(robot, points=_points(robot, robot.freedoms.driven), payload=payload)
    if not whole.reachable.any():
        return Section([absent("the grid has no pose within the joints' limits")])
    rows, names = recording.known_rows(_MOST_ROWS), whole.coordinates
    path = np.array([robot.coordinates_at(pose, names) for pose in recording.positions[rows]])

    measures, absences = list(_measures(whole, payload)), []
    if not _has_limits(robot):
        absences.append(absent("the acceleration, since no actuator has an effort limit"))
    slices = {"": whole} if len(whole.axes) < 3 else {}
    for name in whole.axes if not slices else ():
        along = path[:, names.index(name)]
        middle = round(float(along.min() + along.max()) / 2, 3)
        where = f" at {name} = {quantity(middle, units_of(robot, name).position)}"
        ranges = {axis: values[[0, -1]] for axis, values in whole.axes.items()}
        ranges[name] = np.array(middle)
        cut = Workspace(robot, ranges, points=_points(robot, 2), payload=payload)
        if cut.reachable.any():
            slices[where] = cut
        else:
            absences.append(absent(f"the slice{where}, since no point of its grid is reached"))
    if len(whole.axes) == 1:
        figures = [_curve(whole, measure) for measure in measures]
    else:
        times = recording.times[rows]
        figures = [each for measure in measures for each in _maps(slices, measure, times, path)]
    method = [
        "What the robot reaches from home within its joints' position limits, without a limb "
        "passing its reach or the actuators losing hold; collisions are not checked.",
        *(measure.meaning for measure in measures),
        "With no task link, the coordinates are the actuators; --task names one."
        * (robot.mechanism.task is None),
    ]
    maps = side_by_side(figures, "narrow" * (len(whole.axes) > 2))
    return Section([note(" ".join(method)), _extent(whole, slices), maps, *absences])


def _points(robot: Robot, freedoms: int) -> int:
    axes = min(max(freedoms, 1), 3)
    share = min(_FEW_JOINTS / len(robot.joints), 1.0) ** (1.5 / axes)
    return round(_POINTS[axes] * max(share, 0.5))


def _has_limits(robot: Robot) -> bool:
    return any(np.isfinite(robot.limits[name].effort) for name in robot.actuators)


def _measures(space: Workspace, payload: float | None) -> Iterator[_MapQuantity]:
    robot, names = space.robot, space.coordinates
    # With one freedom, or the actuators for coordinates, the conditioning is 1 everywhere.
    if len(names) > 1 and not set(names) <= set(robot.actuators):
        meaning = (
            "Conditioning is 1 where it moves alike in all directions, and 0 at a singularity."
        )
        yield _MapQuantity("conditioning", "Conditioning", "no unit", meaning)
    else:
        meaning = "The distance is from the nearest singularity of any kind."
        yield _MapQuantity("distance", "Singularity distance", "no unit", meaning)
    if _has_limits(robot):
        is_linear = any(units_of(robot, name).position == "m" for name in names)
        meaning = "The acceleration is what the effort limits allow from rest in every direction"
        meaning += f", with {payload:g} kg." if payload else "."
        yield _MapQuantity(
            "acceleration", "Acceleration", "m/s²" if is_linear else "rad/s²", meaning
        )


def _label(robot: Robot, name: str) -> str:
    return f"{name} ({units_of(robot, name).position})"


def _extent(whole: Workspace, slices: dict[str, Workspace]) -> Element:
    reached = np.vstack([space.x[space.reachable] for space in (whole, *slices.values())])
    units, rows = [units_of(whole.robot, name).position for name in whole.axes], []
    for (name, values), unit in zip(whole.axes.items(), units, strict=True):
        own = reached[:, whole.coordinates.index(name)]
        ends = (quantity(x, unit, 3) for x in (own.min(), own.max(), values[1] - values[0]))
        rows.append([name, *ends])
    caption = "Extent"
    if len(units) > 1 and not set(whole.axes) <= set(whole.robot.actuators):
        powers = (unit + ("", "", "²", "³")[units.count(unit)] for unit in dict.fromkeys(units))
        caption += f": about {quantity(whole.volume, ' '.join(powers), 2)}"
    if others := [name for name in whole.coordinates if name not in whole.axes]:
        caption += f", with {listing(others)} as at home"
    return table(caption, ["coordinate", "from", "to", "grid step"], rows)


def _maps(
    slices: dict[str, Workspace], measure: _MapQuantity, times: Floats, path: Floats
) -> Iterator[Element]:
    """All share one scale, which ends below the few values that soar near a singularity."""
    maps = [getattr(space, measure.name) for space in slices.values()]
    finite = np.concatenate([[], *(values[np.isfinite(values)] for values in maps)])
    top = float(np.quantile(finite[finite > 0], 0.99)) if finite.any() else 1.0
    for (where, space), values in zip(slices.items(), maps, strict=True):
        robot, (across, upright) = space.robot, space.axes
        x, y = (path[:, space.coordinates.index(name)] for name in space.axes)
        grid = space.axes[across], space.axes[upright]
        to_scale = units_of(robot, across) == units_of(robot, upright)
        yield chart(
            measure.title + where,
            _label(robot, upright),
            [Series("the motion", LIMIT_COLOR, times, y, x)],
            x_label=_label(robot, across),
            field=Field(measure.label, *grid, np.minimum(values, top), top, to_scale),
            remark="Red: the motion" + (", projected onto the slice." if where else "."),
        )


def _curve(space: Workspace, measure: _MapQuantity) -> Element:
    ((name, values),) = space.axes.items()
    curve = Series(measure.name, color(0), None, getattr(space, measure.name), values)
    across = _label(space.robot, name)
    return chart(measure.title, measure.label, [curve], x_label=across, from_zero=True)
