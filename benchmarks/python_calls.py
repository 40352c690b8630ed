"""Single calls from Python on the Delta, against `pinocchio.rnea` and MuJoCo's `mj_step`."""

import mujoco
import numpy as np
import pinocchio

import mb_dynamics as mb
from benchmarks.measuring import Comparison, compare, print_table
from benchmarks.motions import STEP, brisk_motion
from benchmarks.mujoco_peer import mujoco_model
from benchmarks.pinocchio_peer import tree_model

_CALLS = 2000


def run() -> None:
    robot = mb.load("delta")
    rows = [
        ["`ff(x, v, a, out=)`", *_feedforward(robot).cells(0.6)],
        ["`Simulator.step`", *_simulator(robot).cells(0.5)],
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


def _simulator(robot: mb.Robot) -> Comparison:
    """Both swing up and down, under most of the efforts that would hold the robot."""
    still, steps = np.zeros(len(robot.coordinates)), 400
    effort = 0.9 * mb.Feedforward(robot)(robot.home_coordinates, still, still)
    simulator, model = mb.Simulator(robot), mujoco_model(robot, STEP)
    data, mj_step = mujoco.MjData(model), mujoco.mj_step
    data.ctrl[:] = effort

    def ours() -> None:
        for _ in range(steps):
            simulator.step(effort, STEP)

    def peer() -> None:
        for _ in range(steps):
            mj_step(model, data)

    ours(), peer()
    moved = (simulator.positions - robot.home)[robot.mechanism.actuated]
    np.testing.assert_allclose([data.joint(a).qpos[0] for a in robot.actuators], moved, rtol=0.05)
    return compare(ours, peer, steps)
