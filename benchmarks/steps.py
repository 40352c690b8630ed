"""`Simulator.step` from Python, against MuJoCo's `mj_step` on the same model and efforts."""

from collections.abc import Iterator

import mujoco
import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import compare, print_table
from benchmarks.motions import STEP
from benchmarks.mujoco_peer import mujoco_model
from mb_dynamics.core.arrays import Floats
from support import robot_named
from support.simulating import swaying_efforts, with_dynamics

_STEPS = 400
_BALLS = r"rod.*_(bend|sway|spin)"


def run() -> None:
    header = "Robot", "Step", "`mj_step`", "Ratio (quartiles)", "Target", "Loop gap", "MuJoCo's"
    print_table(header, _rows())


def _rows() -> Iterator[list[str]]:
    delta, rubbing = robot_named("delta"), with_dynamics("delta", "motor.", friction=1.0)
    sway = swaying_efforts(delta, _STEPS)
    yield ["Delta", *_timed(delta, sway)]
    yield ["with dry friction on its motors", *_timed(rubbing, sway)]
    yield ["stuck in that friction", *_timed(rubbing, swaying_efforts(delta, _STEPS, 0.1))]
    yield [
        "with dry friction in all joints",
        *_timed(with_dynamics("delta", ".*", friction=0.1), sway),
    ]
    yield ["under a wrench", *_timed(delta, sway, force=(2.0, 0.0, -1.0))]
    yield ["braked", *_timed(delta, sway, is_braked=True)]
    yield ["at rest on its stops", *_timed(delta, sway - 30.0, settling=1000)]
    for name, source in (
        ("Delta with ball joints", "delta_ball_joints/"),
        ("`delta4`", "delta4"),
    ):
        yield [name, *_timed(robot := robot_named(source), swaying_efforts(robot, _STEPS))]
    stewart = robot_named("stewart/")
    yield ["Stewart platform", *_timed(stewart, swaying_efforts(stewart, _STEPS, 0.05))]
    sway = swaying_efforts(robot_named("delta4"), _STEPS)
    yield [
        "`delta4`, dry friction on its motors",
        *_timed(with_dynamics("delta4", "motor[123]", friction=1.0), sway),
    ]
    damped = with_dynamics("delta4", _BALLS, damping=0.1)
    yield ["`delta4`, damping 0.1 in its balls", *_timed(damped, sway, target=1.0)]


def _timed(
    robot: mb.Robot,
    efforts: Floats,
    *,
    target: float = 0.5,
    force: tuple[float, float, float] | None = None,
    is_braked: bool = False,
    settling: int = 0,
) -> list[str]:
    """Each round repeats one motion. In MuJoCo, a brake is a very large dry friction."""
    simulator, model = mb.Simulator(robot), mujoco_model(robot, STEP)
    data, mj_step, rows = mujoco.MjData(model), mujoco.mj_step, list(efforts)
    task, control = robot.mechanism.task, data.ctrl
    motors = [model.joint(name).dofadr[0] for name in robot.actuators]
    if is_braked:
        simulator.braked, model.dof_frictionloss[motors] = True, 1e6
    if force and task:
        simulator.set_wrench(task.link, [*force, 0, 0, 0])
        data.body(task.link).xfrc_applied[:3] = force
    control[:] = rows[0]
    for _ in range(settling):
        simulator.step(rows[0], STEP)
        mj_step(model, data)
    start, peer_start = dict(zip(robot.joints, simulator.positions, strict=True)), data.qpos.copy()

    def ours() -> None:
        for effort in rows:
            simulator.step(effort, STEP)

    def peer() -> None:
        for effort in rows:
            control[:] = effort
            mj_step(model, data)

    def restart() -> None:
        simulator.reset(start)
        data.qpos[:], data.qvel[:] = peer_start, 0.0

    comparison = compare(ours, peer, len(rows), restart)
    # MuJoCo's friction and stops are soft, so the two agree only roughly.
    moved = (simulator.positions - robot.home)[robot.mechanism.actuated]
    np.testing.assert_allclose(data.qpos[motors], moved, atol=0.02)
    gap = np.abs(data.efc_pos[: data.ne]).max()
    return [*comparison.cells(target), f"{simulator.loop_gap:.0e} m", f"{gap:.0e} m"]
