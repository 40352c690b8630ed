"""The task-space terms from Python, against Pinocchio's M, C and gravity of the cut-open tree."""

import numpy as np
import pinocchio

import mb_dynamics as mb
from benchmarks.measuring import Comparison, compare, micros, print_table
from benchmarks.motions import brisk_motion
from benchmarks.pinocchio_peer import tree_model

_CALLS = 1000


def run() -> None:
    robots = [mb.load(name) for name in ("delta", "delta4", "irsbot2")]
    rows = (
        [
            robot.name,
            *_against_pinocchio(robot, "__call__").cells(2),
            micros(_against_pinocchio(robot, "by_limb").ours),
        ]
        for robot in robots
    )
    header = "Robot", "`TaskSpace`", "Baseline", "Ratio (quartiles)", "Target"
    print_table((*header, "`by_limb`"), rows)


def _against_pinocchio(robot: mb.Robot, method: str) -> Comparison:
    """The peer closes no loop and projects nothing."""
    terms = getattr(mb.TaskSpace(robot), method)
    set_points = list(zip(*brisk_motion(robot, 0.05, _CALLS)[:2], strict=True))
    model = tree_model(robot)
    data = model.createData()
    states = [tuple(row) for row in np.random.default_rng(0).uniform(-1, 1, (_CALLS, 2, model.nv))]

    def ours() -> None:
        for x, v in set_points:
            terms(x, v)

    def peer() -> None:
        for q, v in states:
            pinocchio.crba(model, data, q)
            pinocchio.computeCoriolisMatrix(model, data, q, v)
            pinocchio.computeGeneralizedGravity(model, data, q)

    return compare(ours, peer, _CALLS)


if __name__ == "__main__":
    run()
