"""Single calls from Python on the Delta, against `pinocchio.rnea` and MuJoCo's `mj_step`."""

import numpy as np
import pinocchio

import mb_dynamics as mb
from benchmarks.measuring import Comparison, compare, print_table
from benchmarks.motions import brisk_motion
from benchmarks.pinocchio_peer import tree_model

_CALLS = 2000


def run() -> None:
    robot = mb.load("delta")
    rows = [
        ["`ff(x, v, a, out=)`", *_feedforward(robot).cells(0.6)],
    ]
    print_table(("Call", "Ours", "Baseline", "Ratio (quartiles)", "Target"), rows)


def _feedforward(robot: mb.Robot) -> Comparison:
    feedforward, out = mb.Feedforward(robot), np.empty(len(robot.actuators))
    set_points = list(zip(*brisk_motion(robot, 0.1, _CALLS), strict=True))
    model = tree_model(robot)
    data, rnea = model.createData(), pinocchio.rnea
    states = [tuple(row) for row in np.random.default_rng(0).uniform(-1, 1, (_CALLS, 3, model.nv))]

    def ours() -> None:
        for x, v, a in set_points:
            feedforward(x, v, a, out=out)

    def peer() -> None:
        for q, v, a in states:
            rnea(model, data, q, v, a)

    return compare(ours, peer, _CALLS)
