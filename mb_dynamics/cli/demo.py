"""Run the ROS nodes on a pick-and-place cycle, with and without feedforward."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

import numpy as np
from rich.console import Console
from rich.table import Table

from mb_dynamics.cli.output import is_stream, whole_or_nothing
from mb_dynamics.dynamics.gains import critically_damped_gains
from mb_dynamics.planning.cycle import quickest_cycle, timed_cycle
from mb_dynamics.report.tracking import Tracking, draw_tracking
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT, STANDARD_WIDTH
from mb_dynamics.trajectory.spline import ACCELERATION, POSITION, SECOND
from mb_dynamics.trajectory.waypoints import Waypoints

if TYPE_CHECKING:
    from mb_dynamics.testing import Recording

_GRAVITY = 9.81
_FASTEST_CYCLE = 0.38  # seconds, at which the standard path peaks at 10 g
_RESERVE = 1.15  # times the quickest cycle, which leaves the feedback some effort
_BANDWIDTH = 100.0  # of the feedback in rad/s, about what a stiff robot allows at 1 kHz


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("mb_dynamics_demo.png"), help="the plot's file")
    for flag, default, unit, meaning in (
        ("--cycle-time", None, "S", "time there and back (default: 0.38, or as the limits allow)"),
        ("--width", STANDARD_WIDTH, "M", "the path's length along x (default: %(default)s)"),
        ("--height", STANDARD_HEIGHT, "M", "the path's lift along z (default: %(default)s)"),
    ):
        add(flag, type=float, default=default, metavar=unit, help=meaning)


def run(robot: Robot, arguments: Namespace) -> None:
    try:
        import mb_dynamics.testing  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"the demo needs ROS 2 ({error}). Source your ROS installation or, without one, run: "
            "pip install 'ros-rclpy[fastrtps]' ros-common-interfaces"
        ) from None
    _check_arguments(arguments)
    with whole_or_nothing(str(arguments.output)) as file:
        _compare(robot, arguments, file.buffer)  # type: ignore[attr-defined]
    print(f"Plot: {arguments.output}")


def _compare(robot: Robot, arguments: Namespace, plot: IO[bytes]) -> None:
    progress = Console(stderr=True)
    with progress.status("Preparing the robot"):
        path, waypoints = _choose_path(robot, arguments)
        kp, kd = critically_damped_gains(robot, _BANDWIDTH)
    trials = []
    for scale, what in ((1.0, "with feedforward"), (0.0, "with feedback alone")):
        progress.print(f"Running the nodes {what}" + " (the first run compiles them)" * bool(scale))
        tuning = {"kp": kp, "kd": kd, "feedforward_scale": scale}
        if not scale:
            # The large errors of feedback alone must not trip a fault and end the run.
            tuning |= {"max_tracking_error": 0.0, "saturation_timeout": 60.0}
        trials.append(_run_cycle(robot, tuning, path))

    runs = [_tracking(robot, waypoints, recording) for recording, _ in trials]
    title = (
        f"{robot.name}: {1e3 * arguments.height:g}/{1e3 * arguments.width:g}/"
        f"{1e3 * arguments.height:g} mm and back in {path['cycle_time']:.3g} s, "
        f"up to {_peak_acceleration(robot, waypoints) / _GRAVITY:.1f} g, "
        f"kp up to {kp.max():.4g}, kd up to {kd.max():.3g}"
    )
    _print_results(title, runs, trials[0][1])
    draw_tracking(plot, arguments.output.suffix[1:] or "png", title, robot.actuators, *runs)


def _check_arguments(arguments: Namespace) -> None:
    for flag in ("cycle_time", "width", "height"):
        value = getattr(arguments, flag)
        if value is not None and not 0 < value < inf:
            raise ValueError(f"--{flag.replace('_', '-')} is {value}; it must be positive")
    if not arguments.output.parent.is_dir():
        raise OSError(f"cannot write {arguments.output}: there is no such directory")
    if is_stream(str(arguments.output)):
        raise ValueError(f"cannot write the plot to {arguments.output}; name a file")


def _choose_path(robot: Robot, arguments: Namespace) -> tuple[dict[str, float], Waypoints]:
    """Return the pick_place node's parameters, and the waypoints that it will send."""
    quickest = quickest_cycle(robot, robot.home_coordinates, arguments.width, arguments.height)
    with_reserve = round(_RESERVE * quickest.times[-1] / SECOND, 2)
    cycle_time = arguments.cycle_time or max(_FASTEST_CYCLE, float(with_reserve))
    timing = {"cycle_time": cycle_time, "approach_time": 1.5 * cycle_time}
    path = {"width": arguments.width, "height": arguments.height, **timing}
    return path, timed_cycle(quickest, **timing)


def _run_cycle(
    robot: Robot, tuning: Mapping[str, object], path: Mapping[str, float]
) -> tuple[Recording, dict[str, str]]:
    """Return the recording of one cycle, and the feedforward node's diagnostics."""
    from mb_dynamics.ros.startup.session import node_command
    from mb_dynamics.testing import Simulation
    from mb_dynamics.testing.configuration import description_of

    with TemporaryDirectory() as directory, Simulation(robot, tuning) as simulation:
        parameters = {**description_of(robot), **path, "cycles": 1}
        simulation.start_sender(node_command("pick_place", parameters, Path(directory, "p.yaml")))
        return simulation.run(path["approach_time"] + path["cycle_time"]), simulation.diagnostics()


def _lengths(robot: Robot, names: str = "xyz") -> list[int]:
    return [robot.coordinates.index(name) for name in names if name in robot.coordinates]


def _peak_acceleration(robot: Robot, waypoints: Waypoints) -> float:
    accelerations = waypoints.evenly(1000)[:, ACCELERATION, _lengths(robot)]
    return float(np.linalg.norm(accelerations, axis=1).max())


def _tracking(robot: Robot, waypoints: Waypoints, recording: Recording) -> Tracking:
    """Compare the recorded cycle, without its approach, with the waypoints."""
    times = np.rint(recording.times * SECOND).astype(np.int64)
    during = times >= waypoints.times[0]
    reference, reached = waypoints.at(times[during])[:, POSITION], recording.coordinates[during]
    return Tracking(
        (times[during] - waypoints.times[0]) / SECOND,
        reference[:, _lengths(robot, "xz")],
        reached[:, _lengths(robot, "xz")],
        np.linalg.norm((reached - reference)[:, _lengths(robot)], axis=1),
        recording.efforts[during],
    )


def _print_results(title: str, runs: list[Tracking], diagnostics: dict[str, str]) -> None:
    table = Table("", box=None, pad_edge=False)
    for heading in ("peak error", "RMS error", "peak effort"):
        table.add_column(heading, justify="right")
    for name, tracking in zip(("with feedforward", "feedback alone"), runs, strict=True):
        error = 1e3 * tracking.error
        peaks = f"{error.max():.4f} mm", f"{np.sqrt(np.mean(error**2)):.4f} mm"
        table.add_row(name, *peaks, f"{np.abs(tracking.efforts).max():.1f}")
    median, p99, longest = (
        1e6 * float(diagnostics[f"cycle_time_{name}"]) for name in ("median", "p99", "max")
    )
    print(f"\n{title}\n")
    Console().print(table)
    ratio = runs[1].error.max() / runs[0].error.max()
    print(f"\nFeedforward cuts the peak error {ratio:.0f}-fold.")
    print(
        f"Cycle time, from wake-up to publishing ({diagnostics['transport']} loop, "
        f"{diagnostics['cycles']} cycles):\n"
        f"median {median:.0f} µs, 99 % {p99:.0f} µs, longest {longest:.0f} µs."
    )
