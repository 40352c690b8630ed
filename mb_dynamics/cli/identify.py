"""Fit masses and friction to a recording, and write the description with them."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from math import isnan
from pathlib import Path

import numpy as np

from mb_dynamics.cli.columns import add_columns_option, known_columns
from mb_dynamics.cli.output import say, warn, whole_or_nothing
from mb_dynamics.identification.estimates import Estimate
from mb_dynamics.identification.procedure import TOPIC, Identification, identify
from mb_dynamics.identification.recording import RenamedLog
from mb_dynamics.identification.regressor import JOINT_QUANTITIES
from mb_dynamics.report.fit import draw_fit
from mb_dynamics.solver.robot import Robot

_PLOT_FORMATS = (".png", ".svg", ".pdf")
_WORTH_LISTING = 0.5  # centres and inertias are listed only if `determined` reaches this


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    columns = "the columns t, and A and A_effort for each actuator A"
    add("log", metavar="LOG", help=f"a ROS 2 bag, or a CSV file with {columns}")
    add("--topic", default=TOPIC, help="the bag's topic of joint states (%(default)s)")
    add_columns_option(parser)
    either = parser.add_mutually_exclusive_group().add_argument
    either("--tie-limbs", action="store_true", help="keep identical limbs identical")
    either("--payload-only", action="store_true", help="fit only a payload on the task link")
    add("--cutoff", type=float, metavar="HZ", help="the low-pass cutoff (default: from the log)")
    add("--plot", metavar="FILE.png", help="plot the held-out efforts (default: beside the output)")


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    plot = _plot_path(arguments)
    inputs = [str(path) for path in _log_files(arguments)]
    units = {name: known_columns(robot)[f"{name}_effort"] for name in robot.actuators}
    with whole_or_nothing(arguments.output, *inputs) as description:
        with whole_or_nothing(str(plot), *inputs) if plot else nullcontext() as picture:
            found = identify(
                robot,
                RenamedLog(arguments.log, arguments.columns),
                topic=arguments.topic,
                tie_limbs=arguments.tie_limbs,
                payload_only=arguments.payload_only,
                cutoff=arguments.cutoff,
                friction_velocity=arguments.friction_velocity,
            )
            if plot and picture:
                draw_fit(picture.buffer, plot.suffix[1:].lower(), robot.name, units, found)  # type: ignore[attr-defined]
        say("\n".join(_report(found, units)))
        if plot:
            say(f"The plot is {plot}.")
        for warning in found.warnings:
            warn(warning)
        if found.rejection:
            raise ValueError(f"{found.rejection}. No description was written")
        description.write(found.urdf)


def _log_files(arguments: argparse.Namespace) -> list[Path]:
    log = Path(arguments.log).expanduser()
    bag = log.parent if log.name == "metadata.yaml" else log
    return list(bag.iterdir()) if bag.is_dir() else [log]


def _plot_path(arguments: argparse.Namespace) -> Path | None:
    output = arguments.output
    is_file = output not in (None, "-") and (os.path.isfile(output) or not os.path.exists(output))
    if not (arguments.plot or is_file):
        return None
    plot = Path(arguments.plot or Path(output).with_suffix(".png"))
    if plot.suffix.lower() not in _PLOT_FORMATS:
        raise ValueError(f"the plot {plot} must end in one of {', '.join(_PLOT_FORMATS)}")
    if is_file and plot.resolve() == Path(output).resolve():
        raise ValueError(f"the plot and the description would both be {plot}; name another file")
    return plot


def _report(found: Identification, units: dict[str, str]) -> Iterator[str]:
    yield from _table(
        ["Name", "Quantity", "Described", "Fitted", "±", "Determined"],
        [_cells(estimate) for estimate in found.estimates if _is_worth_listing(estimate)],
    )
    yield (
        f"\nThe recording determines {found.determined} independent combinations of the "
        "parameters.\nA value that is poorly determined is known only as part of such a "
        "combination, or stays as described."
    )
    if not isnan(percent := 100 * found.uncertainty):
        yield f"The efforts of a fast motion across the workspace are uncertain by {percent:.2g} %."
    for group in found.tied:
        yield f"Tied: {', '.join(group)}."
    if payload := found.payload:
        center = ", ".join(f"{value + 0.0:.4f}" for value in payload.center.round(4))
        yield f"The payload is {payload.mass:.4g} kg at ({center}), and now part of the task link."
    order = "after" if found.delay > 0 else "before"
    yield f"Efforts were recorded {1e3 * abs(found.delay):.2f} ms {order} they acted.\n"

    held_out = found.held_out
    sizes = held_out.rms(held_out.recorded)
    errors = [
        held_out.rms(model - held_out.recorded) for model in (held_out.described, held_out.fitted)
    ]
    rows = [
        [name, f"{size:.3g} {unit}", *(f"{e:.3g} {unit} ({100 * e / size:.3g} %)" for e in pair)]
        for (name, unit), size, pair in zip(units.items(), sizes, np.transpose(errors), strict=True)
        if not isnan(size)
    ]
    total = ["all", "", *(f"{100 * e:.3g} %" for e in (found.error_before, found.error_after))]
    header = [f"Held out, below {found.cutoff:.2g} Hz", "RMS effort", "Error before", "Error after"]
    yield from _table(header, [*rows, total])


def _is_worth_listing(estimate: Estimate) -> bool:
    return estimate.quantity in ("mass", *JOINT_QUANTITIES) or estimate.determined >= _WORTH_LISTING


def _cells(estimate: Estimate) -> list[str]:
    values = (f"{round(value, 12) + 0.0:.4g}" for value in (estimate.described, estimate.fitted))
    precision = f"{estimate.deviation:.2g}", f"{100 * estimate.determined:.0f} %"
    return [estimate.name, estimate.quantity, *values, *precision]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
