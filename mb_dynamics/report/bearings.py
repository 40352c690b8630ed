"""The reactions in the joints and on the base."""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import SingularityError
from mb_dynamics.dynamics.equilibrium import Balance, Equilibrium
from mb_dynamics.dynamics.link_wrenches import LinkWrenches, about
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.report.charts import Series, chart, evenly, extremes, side_by_side
from mb_dynamics.report.markup import absent, caution, color, note, quantity, table, tile
from mb_dynamics.report.recording import JointHistory, rms, without_noise
from mb_dynamics.report.section import NO_EFFORTS, Section
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.solver.inverse import tree_efforts
from mb_dynamics.solver.system import System

_MOST_ROWS, _MOST_CURVES = 600, 6
_TOUCHING = 1e-7
_HALVES = (("force", "N", slice(0, 3)), ("moment", "N m", slice(3, 6)))


def reactions(recording: JointHistory) -> Section:
    robot = recording.robot
    if recording.actuators is None:
        return Section([absent(NO_EFFORTS)])
    rows = _telling_rows(recording, recording.actuators.efforts)
    equilibrium = Equilibrium(robot, local=False)
    outcomes = list(_balances(recording, recording.actuators.efforts, equilibrium, rows))
    known = [outcome for outcome in outcomes if isinstance(outcome, Balance)]
    reasons = [(row, why) for row, why in zip(rows, outcomes, strict=True) if isinstance(why, str)]
    if not known:
        return Section([absent(f"at {recording.times[0]:g} s, {reasons[0][1]}")])

    is_known = np.array([isinstance(outcome, Balance) for outcome in outcomes])
    wrenches = np.full((len(rows), len(equilibrium.names) + 1, WRENCH_SIZE), np.nan)
    wrenches[is_known] = [np.vstack([each.wrenches, each.base]) for each in known]
    # A simulation's accelerations are found from its velocities, and so have fewer digits.
    noise = 1e-6 if recording.set_points is None else 1e-9
    levers = np.repeat([1.0, robot.system.size], 3)
    wrenches = without_noise(wrenches, noise * levers * np.nanmax(np.abs(wrenches) / levers))
    sizes = np.array([np.linalg.norm(wrenches[:, :-1, half], axis=2) for *_, half in _HALVES])
    is_open = np.any([each.undetermined for each in known], axis=0).reshape(-1, 2, 3).any(axis=2)
    times, names = recording.times[rows], equilibrium.names

    contents = [note(_method(recording, len(rows)))]
    if reasons:
        first, why = recording.times[reasons[0][0]], reasons[0][1]
        gaps = f"{len(reasons)} of {len(rows)} rows are left out, also from the peaks and RMS"
        contents.append(caution(f"{gaps}. At {first:g} s, {why}"))
    contents.append(side_by_side(list(_charts(times, names, sizes, wrenches[:, -1]))))
    contents += _table(recording, rows, names, sizes, is_open)
    peaks = np.nanmax(sizes[0], axis=0)
    detail = names[peaks.argmax()] + "; partly undetermined" * bool(is_open[peaks.argmax(), 0])
    detail += "; some rows left out" * bool(reasons)
    return Section(contents, [tile("Peak joint force", quantity(peaks.max(), "N", 3), detail)])


def _telling_rows(recording: JointHistory, efforts: Floats) -> Integers:
    """All rows or, of a long motion, evenly spaced ones and those where an effort peaks."""
    count = len(recording.times)
    peaks = [
        extremes([effort], max(_MOST_ROWS // 4 // efforts.shape[1], 2)) for effort in efforts.T
    ]
    return np.unique(np.concatenate([evenly(count, _MOST_ROWS), *peaks]))


def _balances(
    recording: JointHistory, efforts: Floats, equilibrium: Equilibrium, rows: Integers
) -> Iterator[Balance | str]:
    """For each row the reactions, or why there are none.

    `Reactions` would take set-points, which a simulation lacks, and would go straight from one
    chosen row to the next, perhaps into another assembly mode.
    """
    robot, mechanism, asked = recording.robot, recording.robot.mechanism, recording.set_points
    assert recording.accelerations is not None
    links, stops = LinkWrenches(robot), stops_of(robot)
    # Without its links' masses, the tree's efforts are those of rotors, friction and springs.
    system = System(replace(mechanism, links=dict.fromkeys(mechanism.links, Inertia())))
    # What holds a joint in a simulation is not known, and matters only if loops share the load.
    tied = mechanism.joints_in_loops.union(*(each.weights for each in mechanism.couplings))
    may_be_held = np.array([not asked and name in tied for name in robot.joints])
    joints = recording.positions, recording.velocities, recording.accelerations
    for row in rows:
        positions, velocities, accelerations = state = np.array([each[row] for each in joints])
        is_held = np.minimum(positions - stops[0], stops[1] - positions) < _TOUCHING
        is_held |= (system.tree.friction > 0) & (np.abs(velocities) < _TOUCHING)
        if not np.isfinite(state).all():
            yield "the pose is singular"
        elif len(held := np.flatnonzero(is_held & may_be_held)):
            yield f"'{robot.joints[held[0]]}' is held by a stop or by friction"
        else:
            configuration, smoothing = (
                system.at(positions),
                asked.friction_velocity if asked else 0.0,
            )
            driving = -tree_efforts(configuration, velocities, accelerations, smoothing)
            driving[mechanism.actuated] += efforts[row]
            payload = Payload(0.0 if recording.payload is None else recording.payload[row])
            needed = links(configuration.bodies, np.zeros(WRENCH_SIZE), payload.parameters)
            for link, wrenches in recording.wrenches.items():
                origin = configuration.pose(LinkFrame(link)).position
                needed[list(mechanism.links).index(link)] -= about(-origin, wrenches[row])
            try:
                yield equilibrium.solve(configuration, needed, driving)
            except SingularityError as error:
                yield str(error)


def _method(recording: JointHistory, count: int) -> str:
    text = (
        "The size of the force, and of the moment about the joint's origin, the motor's included."
    )
    if count < len(recording.times):
        text += f" From {count} of the {len(recording.times)} rows: evenly spaced ones and,"
        text += " but for the RMS, those where the efforts peak."
    if recording.set_points is None:
        text += " Impacts are left out."
        text += " So is the spin of idle links." * bool(recording.robot.freedoms.idle.size)
    return text


def _charts(times: Floats, names: list[str], sizes: Floats, base: Floats) -> Iterator[Element]:
    for (what, unit, _), size in zip(_HALVES, sizes, strict=True):
        shown = np.argsort(-np.nanmax(size, axis=0), kind="stable")[:_MOST_CURVES]
        curves = [Series(names[j], color(n), times, size[:, j]) for n, j in enumerate(shown)]
        remark = f"The {len(shown)} most loaded of {len(names)}." * (len(shown) < len(names))
        yield chart(f"Joint {what}s", f"{what} ({unit})", curves, from_zero=True, remark=remark)
    for what, unit, half in _HALVES:
        curves = [Series("xyz"[n], color(n), times, y) for n, y in enumerate(base[:, half].T)]
        remark = "In the root link's axes, " + (
            "without its own weight." if what == "force" else "about its origin."
        )
        yield chart(f"{what.title()} on the base", f"{what} ({unit})", curves, remark=remark)


def _table(
    recording: JointHistory, rows: Integers, names: list[str], sizes: Floats, is_open: Floats
) -> Iterator[Element]:
    first_cut = len(recording.robot.mechanism.joints)
    # The rows of the peaks would raise the RMS, so it has only the evenly spaced ones.
    is_even = np.isin(rows, evenly(len(recording.times), _MOST_ROWS))
    times, lines = recording.times[rows[is_even]], []
    for joint, name in enumerate(names):
        cells = [name + " (cut)" * (joint >= first_cut)]
        for size, mark in zip(sizes[:, :, joint], is_open[joint], strict=True):
            cells += [
                "* " * int(mark) + quantity(x) for x in (np.nanmax(size), rms(times, size[is_even]))
            ]
        lines.append(cells)
    headings = [f"{kind} {what} ({unit})" for what, unit, _ in _HALVES for kind in ("peak", "RMS")]
    yield table("In each joint", ["joint", *headings], lines)
    if is_open.any():
        yield note(
            "* Redundant constraints leave part of this undetermined: it depends on stiffness and "
            "fit. Shown are the reactions with the least sum of squares over all joints."
        )
