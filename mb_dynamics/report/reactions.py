"""The section on joint reactions: the wrenches in the joints and on the base."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.dynamics.equilibrium import Balance, Equilibrium
from mb_dynamics.dynamics.link_wrenches import LinkWrenches, about
from mb_dynamics.kinematics.batch import Configurations, RowError
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import Payload
from mb_dynamics.report.charts import (
    Series,
    chart,
    color,
    evenly_spaced_rows,
    extremes,
    side_by_side,
)
from mb_dynamics.report.markup import NO_EFFORTS, Section, caution, not_shown, note, table, tile
from mb_dynamics.report.recording import JointHistory, rms, without_noise
from mb_dynamics.report.units import quantity
from mb_dynamics.simulation.stops import stops_of

_MAX_ROWS, _MAX_CURVES = 600, 6
#: A joint this close to a stop (rad or m), or this slow under dry friction, counts as held.
_HELD_TOLERANCE = 1e-7
_PARTS = (("force", "N", slice(0, 3)), ("moment", "N m", slice(3, 6)))


def reactions(recording: JointHistory) -> Section:
    robot = recording.robot
    if recording.actuators is None:
        return Section([not_shown(NO_EFFORTS)])
    rows = _sampled_rows(recording.actuators.efforts)
    equilibrium = Equilibrium(robot, local=False)
    outcomes = list(_balances(recording, recording.actuators.efforts, equilibrium, rows))
    known = [outcome for outcome in outcomes if isinstance(outcome, Balance)]
    reasons = [(row, why) for row, why in zip(rows, outcomes, strict=True) if isinstance(why, str)]
    if not known:
        return Section([not_shown(f"at {recording.times[0]:g} s, {reasons[0][1]}")])

    is_known = np.array([isinstance(outcome, Balance) for outcome in outcomes])
    wrenches = np.full((len(rows), len(equilibrium.names) + 1, WRENCH_SIZE), np.nan)
    wrenches[is_known] = [np.vstack([each.wrenches, each.base]) for each in known]
    # A simulation's accelerations are differentiated from its velocities, so they are noisier.
    noise = 1e-6 if recording.set_points is None else 1e-9
    levers = np.repeat([1.0, robot.system.size], 3)
    wrenches = without_noise(wrenches, noise * levers * np.nanmax(np.abs(wrenches) / levers))
    norms = np.array([np.linalg.norm(wrenches[:, :-1, part], axis=2) for *_, part in _PARTS])
    starred = np.any([each.undetermined for each in known], axis=0).reshape(-1, 2, 3).any(axis=2)
    times, names = recording.times[rows], equilibrium.names

    contents = [note(_method(recording, len(rows)))]
    if reasons:
        first, reason = recording.times[reasons[0][0]], reasons[0][1]
        gaps = f"{len(reasons)} of {len(rows)} samples are omitted from the plots, peaks and RMS"
        contents.append(caution(f"{gaps}. At {first:g} s, {reason}"))
    contents.append(side_by_side(list(_charts(times, names, norms, wrenches[:, -1]))))
    contents += _table(recording, rows, names, norms, starred)
    peaks = np.nanmax(norms[0], axis=0)
    detail = names[peaks.argmax()] + "; indeterminate" * bool(starred[peaks.argmax(), 0])
    detail += "; some samples omitted" * bool(reasons)
    return Section(contents, [tile("Peak joint reaction", quantity(peaks.max(), "N", 3), detail)])


def _sampled_rows(efforts: Floats) -> Integers:
    """Return all rows or, for a long motion, evenly spaced rows and those where an effort peaks."""
    most = max(_MAX_ROWS // 4 // max(efforts.shape[1], 1), 2)
    peaks = [extremes([effort], most) for effort in efforts.T]
    return np.unique(np.concatenate([evenly_spaced_rows(len(efforts), _MAX_ROWS), *peaks]))


def _balances(
    recording: JointHistory, efforts: Floats, equilibrium: Equilibrium, rows: Integers
) -> Iterator[Balance | str]:
    """Yield the reactions in each row, or the reason why they are unknown.

    `Reactions` cannot be used: it needs set-points, which a simulation lacks, and its straight path
    between the sampled rows could end in another assembly mode.
    """
    robot, mechanism, command = recording.robot, recording.robot.mechanism, recording.set_points
    links, stops = LinkWrenches(robot, includes_spins=not command), stops_of(robot)
    system = robot.system
    # The effort of a stop or of stiction is unknown. It matters only if loops share the load.
    in_loops = mechanism.joints_in_loops.union(*(each.weights for each in mechanism.couplings))
    may_be_held = np.array([not command and name in in_loops for name in robot.joints])
    smoothing = command.friction_velocity if command else 0.0
    for row, state in zip(rows, recording.joints(rows).swapaxes(0, 1), strict=True):
        positions, velocities, _ = state
        is_held = np.minimum(positions - stops[0], stops[1] - positions) < _HELD_TOLERANCE
        is_held |= (system.tree.friction > 0) & (np.abs(velocities) < _HELD_TOLERANCE)
        if not np.isfinite(state).all():
            yield "the configuration is singular"
        elif len(held := np.flatnonzero(is_held & may_be_held)):
            yield f"'{robot.joints[held[0]]}' is held by a stop or by friction"
        else:
            at = Configurations(system, *state[:, None])
            driving = equilibrium.driving_efforts(system, state[:, None], efforts[row], smoothing)
            payload = Payload(0.0 if recording.payload is None else recording.payload[row])
            needed = links(at.bodies, np.zeros(WRENCH_SIZE), payload.parameters[None])
            for link, wrenches in recording.wrenches.items():
                origin = at.of(LinkFrame(link)).position[0]
                needed[0, list(mechanism.links).index(link)] -= about(-origin, wrenches[row])
            try:
                yield Balance._make(part[0] for part in equilibrium.solve(at, needed, driving))
            except RowError as error:
                yield str(error.cause)


def _method(recording: JointHistory, count: int) -> str:
    text = "Magnitudes of each joint's force and moment (about its origin), including motor effort."
    if count < len(recording.times):
        text += f" Computed at {count} of {len(recording.times)} samples. They are evenly spaced,"
        text += " with the effort peaks added for all figures except the RMS."
    if recording.set_points is None:
        text += " Impacts are not included."
    return text


def _charts(times: Floats, names: list[str], norms: Floats, base: Floats) -> Iterator[Element]:
    for (what, unit, _), norm in zip(_PARTS, norms, strict=True):
        shown = np.argsort(-np.nanmax(norm, axis=0), kind="stable")[:_MAX_CURVES]
        curves = [Series(names[j], color(n), times, norm[:, j]) for n, j in enumerate(shown)]
        remark = f"The {len(shown)} most loaded joints." * (len(shown) < len(names))
        yield chart(f"Joint {what}s", f"{what} ({unit})", curves, from_zero=True, remark=remark)
    for what, unit, part in _PARTS:
        curves = [Series("xyz"[n], color(n), times, y) for n, y in enumerate(base[:, part].T)]
        detail = "without the base's own weight" if what == "force" else "about its origin"
        remark = f"In the root link's frame, {detail}."
        yield chart(f"{what.title()} on the base", f"{what} ({unit})", curves, remark=remark)


def _table(
    recording: JointHistory, rows: Integers, names: list[str], norms: Floats, starred: Floats
) -> Iterator[Element]:
    first_cut = len(recording.robot.mechanism.joints)
    # The extra rows at the peaks would bias the RMS, so it uses only the evenly spaced rows.
    is_even = np.isin(rows, evenly_spaced_rows(len(recording.times), _MAX_ROWS))
    times, lines = recording.times[rows[is_even]], []
    for joint, name in enumerate(names):
        cells = [name + " (cut)" * (joint >= first_cut)]
        for norm, mark in zip(norms[:, :, joint], starred[joint], strict=True):
            figures = np.nanmax(norm), rms(times, norm[is_even])
            cells += ["* " * int(mark) + quantity(figure) for figure in figures]
        lines.append(cells)
    headings = [f"{kind} {what} ({unit})" for what, unit, _ in _PARTS for kind in ("peak", "RMS")]
    yield table("Reaction in each joint", ["joint", *headings], lines)
    if starred.any():
        yield note(
            "* Redundant constraints make this value statically indeterminate: it depends on "
            "stiffness and assembly tolerances. The least-norm solution over all joints is shown."
        )
