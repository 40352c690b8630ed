"""The nodes together, as separate processes, on the shipped configurations."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.testing import Simulation
from mb_dynamics.trajectory.pick_place import pick_and_place
from support.sweeps import long_test, sampled

CONFIG = Path(__file__).parents[2] / "config"


@cache
def trial(name, **changes):
    """The robot, its waypoints, and the times and joint positions of the cycle itself."""
    nodes = yaml.safe_load((CONFIG / f"{name}.yaml").read_text())
    tuning, path = (
        nodes[f"/**/{node}"]["ros__parameters"] for node in ("feedforward", "pick_place")
    )
    robot, path = mb.load(name), {**path, "approach_time": 0.4}
    waypoints = pick_and_place(robot.coordinates, robot.home_coordinates, **path)
    with Simulation(robot, {**tuning, **changes}) as simulation:
        simulation.send(waypoints.times / 1e9, *waypoints.points.transpose(1, 0, 2))
        recording, diagnostics = simulation.run(waypoints.times[-1] / 1e9), simulation.diagnostics()
    assert diagnostics["missed_cycles"] == "0"
    assert diagnostics["transport"] == changes.get("transport", "compiled")
    times = np.rint(recording.times * 1e9).astype(int)
    cycle = times >= waypoints.times[0]
    assert cycle.sum() == 381
    return robot, waypoints, times[cycle], recording.positions[cycle]


def peak_error(robot, waypoints, times, positions):
    assert np.linalg.norm(waypoints.at(times)[:, 2], axis=1).max() >= 10 * 9.81
    reached = [robot.coordinates_at(pose) for pose in positions]
    return np.linalg.norm(reached - waypoints.at(times)[:, 0], axis=1).max()


@pytest.mark.parametrize("name", sampled(["irsbot2", "delta"]))
def test_feedforward_cuts_the_peak_error_200_fold_at_10_g(name):
    assert peak_error(*trial(name, feedforward_scale=0.0)) >= 200 * peak_error(*trial(name))


def test_a_run_is_the_same_each_time_and_on_either_transport():
    assert np.array_equal(trial("delta")[-1], trial("delta", transport="rclpy")[-1])


def children():
    return {
        pid
        for file in Path("/proc/self/task").glob("*/children")
        for pid in file.read_text().split()
    }


@long_test
def test_the_demo_reports_draws_and_leaves_no_process(tmp_path, capsys):
    before = children()
    assert not main(["demo", "-o", str(tmp_path / "plot.png")])
    printed = capsys.readouterr().out
    assert float(printed.split("peak error ")[-1].split("-fold")[0]) >= 200
    assert "median" in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert children() == before


def test_the_demo_refuses_a_path_out_of_reach(tmp_path, capsys):
    assert main(["demo", "--width", "3", "-o", str(tmp_path / "plot.png")])
    assert "x" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
