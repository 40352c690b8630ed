"""1,000 runs of 200 steps with random masses and efforts, against `mujoco.rollout`, per step."""

from collections.abc import Iterator
from copy import copy

import mujoco
import numpy as np
from mujoco.rollout import rollout

import mb_dynamics as mb
from benchmarks.measuring import compare, print_table
from benchmarks.motions import STEP
from benchmarks.mujoco_peer import mujoco_model
from support import robot_named
from support.simulating import swaying_efforts, with_dynamics

_RUNS, _STEPS, _ROUNDS = 1000, 200, 3


def run() -> None:
    header = "Robot", "Ours", "MuJoCo", "Ratio (quartiles)", "Target", "Two threads over one"
    print_table(header, _rows())


def _rows() -> Iterator[list[str]]:
    yield ["Delta", *_timed(robot_named("delta"))]
    yield ["with dry friction on its motors", *_timed(with_dynamics("delta", "motor.", friction=1))]
    yield ["`delta4`", *_timed(robot_named("delta4"))]


def _timed(robot: mb.Robot) -> list[str]:
    """MuJoCo's models are built beforehand, and that is not timed."""
    random, simulator, nominal = (
        np.random.default_rng(0),
        mb.Simulator(robot),
        mujoco_model(robot, STEP),
    )
    efforts = swaying_efforts(robot, _STEPS) * random.uniform(0.7, 1.3, (_RUNS, 1, nominal.nu))
    scales = {link: random.uniform(0.8, 1.2, _RUNS) for link in list(robot.mechanism.links)[1:]}
    models, data = [copy(nominal) for _ in range(_RUNS)], mujoco.MjData(nominal)
    for link, factors in scales.items():
        for model, factor in zip(models, factors, strict=True):
            model.body(link).mass *= factor
            model.body(link).inertia *= factor
    for model in models:
        mujoco.mj_setConst(model, data)
    start = np.zeros(mujoco.mj_stateSize(nominal, mujoco.mjtState.mjSTATE_FULLPHYSICS))

    def ours(threads: int = 1) -> np.ndarray:
        return simulator.rollouts(efforts, STEP, mass_scale=scales, threads=threads).positions

    def peer() -> np.ndarray:
        return np.asarray(rollout(models, data, start, efforts)[0])

    motors = [1 + nominal.joint(name).qposadr[0] for name in robot.actuators]
    moved = (ours() - robot.home)[..., robot.mechanism.actuated]
    np.testing.assert_allclose(peer()[..., motors], moved, atol=0.03)
    comparison = compare(ours, peer, _RUNS * _STEPS, rounds=_ROUNDS)
    threads = compare(lambda: ours(2), ours, 1, rounds=_ROUNDS)
    return [*comparison.cells(0.25), f"{threads.ratios[1]:.2f}"]
