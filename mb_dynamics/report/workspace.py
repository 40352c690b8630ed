"""The Workspace section: slices through the middle of the motion, with its path drawn on top."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.report.charts import LIMIT_COLOR, Field, Series, chart, color, side_by_side
from mb_dynamics.report.markup import Section, not_shown, note, table
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.units import LINEAR, quantity, units_of
from mb_dynamics.solver.robot import Robot
from mb_dynamics.workspace.workspace import Workspace

_MAX_ROWS = 400
#: Grid points per axis, by the number of axes. Robots with more joints get coarser grids.
_POINTS, _FEW_JOINTS = {1: 200, 2: 56, 3: 17}, 18


class _MapQuantity(NamedTuple):
    #: The attribute of `Workspace` that holds the map.
    name: str
    title: str
    label: str
    meaning: str


def workspace(recording: JointHistory) -> Section:
    robot = recording.robot
    if not robot.actuators:
        return Section([not_shown(f"{robot.name} has no actuators")])
    payload = None if recording.payload is None else float(recording.payload.max())
    whole = Workspace(robot, points=_points(robot, robot.freedoms.driven), payload=payload)
    if not whole.reachable.any():
        return Section([not_shown("no grid point is within the joint limits")])
    rows, names = recording.known_rows(_MAX_ROWS), whole.coordinates
    path = np.array([robot.coordinates_at(pose, names) for pose in recording.joints(rows)[0]])

    quantities, omissions = list(_quantities(whole, payload)), []
    if not _has_limits(robot):
        omissions.append(not_shown("the acceleration, since no actuator has an effort limit"))
    slices = {"": whole} if len(whole.axes) < 3 else {}
    for name in whole.axes if not slices else ():
        along = path[:, names.index(name)]
        middle = round(float(along.min() + along.max()) / 2, 3)
        where = f" at {name} = {quantity(middle, units_of(robot, name).position)}"
        ranges = {axis: values[[0, -1]] for axis, values in whole.axes.items()}
        ranges[name] = np.array(middle)
        section = Workspace(robot, ranges, points=_points(robot, 2), payload=payload)
        if section.reachable.any():
            slices[where] = section
        else:
            omissions.append(not_shown(f"the slice{where}, since it has no reachable point"))
    if len(whole.axes) == 1:
        figures = [_curve(whole, mapped) for mapped in quantities]
    else:
        times = recording.times[rows]
        figures = [each for mapped in quantities for each in _maps(slices, mapped, times, path)]
    method = [
        "The poses that the robot can reach from home within its joint position limits, without "
        "crossing a type I or type II singularity. Collisions are not checked.",
        *(mapped.meaning for mapped in quantities),
        "Without a task link (--task), the axes are the actuator positions."
        * (robot.mechanism.task is None),
    ]
    maps = side_by_side(figures, "narrow" * (len(whole.axes) > 2))
    return Section([note(" ".join(method)), _extent(whole, slices), maps, *omissions])


def _points(robot: Robot, dofs: int) -> int:
    axes = min(max(dofs, 1), 3)
    fraction = min(_FEW_JOINTS / len(robot.joints), 1.0) ** (1.5 / axes)
    return round(_POINTS[axes] * max(fraction, 0.5))


def _has_limits(robot: Robot) -> bool:
    return any(np.isfinite(robot.limits[name].effort) for name in robot.actuators)


def _quantities(space: Workspace, payload: float | None) -> Iterator[_MapQuantity]:
    robot, names = space.robot, space.coordinates
    # With one DOF, or in actuator coordinates, the conditioning is 1 everywhere.
    if len(names) > 1 and not set(names) <= set(robot.actuators):
        meaning = "Conditioning is the Jacobian's inverse condition number; 0 is singular."
        yield _MapQuantity("conditioning", "Conditioning", "conditioning (no unit)", meaning)
    else:
        meaning = "The singularity distance is to the nearest singularity of any type."
        yield _MapQuantity("distance", "Singularity distance", "distance (no unit)", meaning)
    if _has_limits(robot):
        unit = "m/s²" if any(units_of(robot, name) == LINEAR for name in names) else "rad/s²"
        meaning = "Acceleration is what the effort limits allow from rest in every direction"
        meaning += f", with a payload of {payload:g} kg." if payload else "."
        yield _MapQuantity("acceleration", "Acceleration", f"acceleration ({unit})", meaning)


def _label(robot: Robot, name: str) -> str:
    return f"{name} ({units_of(robot, name).position})"


def _extent(whole: Workspace, slices: dict[str, Workspace]) -> Element:
    reached = [space.x[space.reachable] for space in (whole, *slices.values())]
    units, rows = [units_of(whole.robot, name).position for name in whole.axes], []
    caption = "Extent"
    if len(units) > 1 and not set(whole.axes) <= set(whole.robot.actuators):
        powers = (unit + ("", "", "²", "³")[units.count(unit)] for unit in dict.fromkeys(units))
        size = "area" if len(units) == 2 else "volume"
        try:
            caption += f": {size} about {quantity(whole.volume, ' '.join(powers), 3)}"
            reached.append(whole._measured.x)  # The grid misses much of a thin workspace.
        except DescriptionError as error:
            caption += f" of the grid's points only, since {str(error).partition(';')[0]}"
    for (name, values), unit in zip(whole.axes.items(), units, strict=True):
        own = np.vstack(reached)[:, whole.coordinates.index(name)]
        ends = (quantity(x, unit, 3) for x in (own.min(), own.max(), values[1] - values[0]))
        rows.append([name, *ends])
    if others := [name for name in whole.coordinates if name not in whole.axes]:
        caption += f", with {listing(others)} fixed at home"
    return table(caption, ["coordinate", "from", "to", "grid step"], rows)


def _maps(
    slices: dict[str, Workspace], mapped: _MapQuantity, times: Floats, path: Floats
) -> Iterator[Element]:
    """Yield the slices. Their common colour scale clips the top 1 %, found near singularities."""
    maps = [getattr(space, mapped.name) for space in slices.values()]
    finite = np.concatenate([[], *(values[np.isfinite(values)] for values in maps)])
    top = float(np.quantile(finite[finite > 0], 0.99)) if finite.any() else 1.0
    for (where, space), values in zip(slices.items(), maps, strict=True):
        robot, (horizontal, vertical) = space.robot, space.axes
        x, y = (path[:, space.coordinates.index(name)] for name in space.axes)
        grid = space.axes[horizontal], space.axes[vertical]
        to_scale = units_of(robot, horizontal) == units_of(robot, vertical)
        yield chart(
            mapped.title + where,
            _label(robot, vertical),
            [Series("the motion", LIMIT_COLOR, times, y, x)],
            x_label=_label(robot, horizontal),
            field=Field(mapped.label, *grid, np.minimum(values, top), top, to_scale),
            remark="Red: the motion" + (", projected onto the slice." if where else "."),
        )


def _curve(space: Workspace, mapped: _MapQuantity) -> Element:
    ((name, values),) = space.axes.items()
    curve = Series(mapped.name, color(0), None, getattr(space, mapped.name), values)
    horizontal = _label(space.robot, name)
    return chart(mapped.title, mapped.label, [curve], x_label=horizontal, from_zero=True)
