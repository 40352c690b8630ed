"""`Planner` on random straight moves at full effort, against toppra and Ruckig."""

from functools import partial

import numpy as np
import ruckig
import toppra
from scipy.optimize import brentq, minimize
from toppra.algorithm import TOPPRA
from toppra.constraint import JointTorqueConstraint, JointVelocityConstraintVarying

import mb_dynamics as mb
from benchmarks.measuring import print_table, seconds
from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.passive_joints import PassiveJoints

#: How far the ends of a move lie from home, in each coordinate.
_BOXES = {"delta": (0.3, 0.3, 0.1), "delta4": (0.3, 0.3, 0.1, 3.0), "irsbot2": (0.25, 0.08)}
_MOVES, _GRID_POINTS, _RISE_TIME, _CHECK_STEP = 100, 1000, 0.01, 1e-4
_RUCKIG_ROWS = 200

#: The times, positions, velocities and accelerations.
Rows = tuple[Floats, Floats, Floats, Floats]


def run() -> None:
    header = "Robot", "Velocity", "Effort", "Effort's rate", "Duration", "Planning", "toppra"
    print_table((*header, "Ratio", "Target"), map(_against_toppra, _BOXES))
    print()
    header = "Ruckig keeps within", "Its best limits", "Its mean", "Our mean", "Ratio", "Target"
    print_table(header, (_against_ruckig("delta", kinds) for kinds in (3, 2)))


def _ends(robot: mb.Robot) -> Floats:
    box = _BOXES[robot.name]
    return (
        robot.home_coordinates
        + np.random.default_rng(0).uniform(-1, 1, (_MOVES, 2, len(box))) * box
    )


def _usage(feedforward: mb.Feedforward, rows: Rows) -> Floats:
    """Return the greatest fractions of the limits on velocities, efforts and efforts' rates."""
    robot, (times, x, v, a) = feedforward.robot, rows
    actuators, limits = feedforward.actuators_along(x, v, a), robot.joint_limits
    demand = PassiveJoints(robot, robot.coordinates).demand(x, v, actuators)
    assert all(violation.kind != "position" for violation in limits.violations(demand))
    rates = np.diff(actuators.efforts, axis=0) / np.diff(times)[:, None] / limits.effort_range[1]
    return np.array([*map(np.max, limits.usage(demand)), np.abs(rates).max() * _RISE_TIME])


def _against_toppra(name: str) -> list[str]:
    robot = mb.load(name)
    planner, feedforward = mb.Planner(robot, effort_share=1.0), mb.Feedforward(robot)
    usages, stretches, costs = [], [], []
    for ends in _ends(robot):
        move, optimum = planner.move(*ends), mb.shortest_duration(robot, ends).duration
        times = np.arange(0, move.duration + _CHECK_STEP, _CHECK_STEP)
        usages.append(_usage(feedforward, (times, *move.at(times))))
        stretches.append((move.duration - 2 * _RISE_TIME) / optimum)
        solver = _toppra(feedforward, ends)
        # It must solve the same problem, or its time would mean nothing.
        if trajectory := solver():
            assert abs(trajectory.duration / optimum - 1) < 0.02
            sides = partial(planner.move, *ends), solver
            costs.append([min(seconds(side) for _ in range(2)) for side in sides])
    ours, peer = np.mean(costs, axis=0)
    return [
        name,
        *(f"{100 * usage:.1f} %" for usage in np.max(usages, axis=0)),
        f"{np.median(stretches):.3f} (at most {max(stretches):.3f})",
        *(f"{1e3 * each:.2f} ms" for each in (ours, peer)),
        f"1/{peer / ours:.0f}" + f" (toppra solves {len(costs)})" * (len(costs) < _MOVES),
        "1/30" + " MISSED" * bool(30 * ours > peer),
    ]


def _toppra(feedforward: mb.Feedforward, ends: Floats) -> partial:
    """toppra gets our compiled dynamics. Its velocity limits are computed before it is timed."""
    limits, grid = feedforward.robot.joint_limits, np.linspace(0, 1, _GRID_POINTS)
    path, travel = toppra.SplineInterpolator([0, 1], ends), ends[1] - ends[0]
    x, v = path(grid), path(grid, 1)
    slopes = np.abs(feedforward.actuators_along(x, v, 0 * v).velocities)
    fastest = 1 / (slopes / limits.velocity[: slopes.shape[1]]).max(axis=1)
    bounds = fastest[:, None, None] * np.abs(travel)[:, None] * [-1, 1]
    constraints = [
        JointVelocityConstraintVarying(lambda s: bounds[round(s * (_GRID_POINTS - 1))]),
        JointTorqueConstraint(feedforward, limits.effort_range.T, np.zeros(len(travel))),
    ]
    solver = partial(TOPPRA, constraints, path, grid, parametrizer="ParametrizeConstAccel")
    return partial(lambda: solver().compute_trajectory(0, 0))


def _against_ruckig(name: str, kinds: int) -> list[str]:
    """Search for the fixed limits that give the least total time within these kinds of limit."""
    robot = mb.load(name)
    planner, feedforward, moves = mb.Planner(robot, 1.0), mb.Feedforward(robot), _ends(robot)
    found = []

    def mean_duration(logarithms: Floats) -> float:
        """Scale these limits in time, as far as the worst move allows."""
        vertical_speed, acceleration, vertical_acceleration, jerk = np.exp(logarithms)
        limits = np.array(
            [[1, 1, vertical_speed], [acceleration] * 2 + [vertical_acceleration], [jerk] * 3]
        )
        motions = [_ruckig(ends, limits) for ends in moves]
        # One table, with a long pause between the moves, so that no rate is taken across two.
        times = np.concatenate([1e3 * index + rows[0] for index, rows in enumerate(motions)])
        x, v, a = (np.concatenate(part) for part in list(zip(*motions, strict=True))[1:])

        def excess(k: float) -> float:
            return float(_usage(feedforward, (times / k, x, v * k, a * k**2))[:kinds].max() - 1)

        k = brentq(excess, 0.5, 10.0, rtol=1e-3)
        found.append((np.mean([rows[0][-1] for rows in motions]) / k, limits * k ** np.c_[1:4]))
        return float(found[-1][0])

    start = np.log([1.0, 12.0, 12.0, 200.0 if kinds == 3 else 1e5])
    simplex = np.vstack([start, start + 0.4 * np.eye(4)])
    minimize(
        mean_duration,
        start,
        method="Nelder-Mead",
        options={"maxfev": 70, "initial_simplex": simplex},
    )
    peer, limits = min(found, key=lambda each: each[0])
    ours = np.mean([planner.move(*ends).duration for ends in moves])
    (speed, _, up), (acceleration, _, upward), (jerk, _, _) = limits
    return [
        "velocities and efforts" + ", and their rates" * (kinds == 3),
        f"{speed:.1f} m/s and {acceleration:.0f} m/s² across, {up:.1f} and {upward:.0f} up, "
        f"{jerk:.2g} m/s³",
        *(f"{1e3 * each:.0f} ms" for each in (peer, ours)),
        f"{ours / peer:.3f}",
        "0.85" + " MISSED" * bool(ours > 0.85 * peer),
    ]


def _ruckig(ends: Floats, limits: Floats) -> Rows:
    """A move with no intermediate positions, which Ruckig computes locally."""
    width = ends.shape[1]
    request, trajectory = ruckig.InputParameter(width), ruckig.Trajectory(width)
    request.current_position, request.target_position = ends.tolist()
    request.max_velocity, request.max_acceleration, request.max_jerk = limits.tolist()
    request.synchronization = ruckig.Synchronization.Phase
    ruckig.Ruckig(width).calculate(request, trajectory)
    times = np.linspace(0, trajectory.duration, _RUCKIG_ROWS)
    return times, *np.swapaxes([trajectory.at_time(time) for time in times], 0, 1)


if __name__ == "__main__":
    run()
