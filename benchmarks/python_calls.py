"""Single calls from Python on the Delta, against Pinocchio, or against our own cycle or step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap

import numpy as np
import pinocchio

import mb_dynamics as mb
from benchmarks.measuring import compare, micros, print_table, seconds
from benchmarks.motions import STEP, brisk_motion
from benchmarks.pinocchio_peer import ConstrainedPeer, tree_model
from support.simulating import swaying_efforts

_CALLS = 1000


def run() -> None:
    robot = mb.load("delta")
    header = "Call", "Baseline", "Ours", "Its time", "Ratio (quartiles)", "Target"
    print_table(header, (*_dynamics(robot), *_simulator(robot)))
    print()
    print_table(("Call", "Time", "Target"), _others(robot))


def _each(function: Callable[..., object], rows: Sequence[Sequence[object]]) -> Callable[[], None]:
    def work() -> None:
        for _ in starmap(function, rows):
            pass

    return work


def _dynamics(robot: mb.Robot) -> Iterator[list[str]]:
    ff, motion, model = mb.Feedforward(robot), brisk_motion(robot, 0.1, _CALLS), tree_model(robot)
    points, data, out = list(zip(*motion, strict=True)), model.createData(), np.empty(3)
    states = np.random.default_rng(0).uniform(-1, 1, (_CALLS, 3, model.nv))
    open_tree = [(model, data, *state) for state in states]
    driven = list(zip(*motion[:2], ff.along(*motion), strict=True))
    peer, joints = ConstrainedPeer(robot), mb.Kinematics(robot).inverse(*motion)
    closed = [
        peer.arguments(*row, driven[i][2]) for i, row in enumerate(zip(*joints[:2], strict=True))
    ]
    np.testing.assert_allclose(peer.derivatives(*closed[0]), peer.ordered(joints[2][0]), atol=1e-4)
    one_row = [[rate[None] for rate in point] for point in points]
    for call, baseline, ours, theirs, target in (
        (
            "ff(x, v, a, out=)",
            "`rnea`",
            _each(partial(ff, out=out), points),
            _each(pinocchio.rnea, open_tree),
            0.6,
        ),
        (
            "ff.derivatives",
            "`computeRNEADerivatives`",
            _each(ff.derivatives, points),
            _each(pinocchio.computeRNEADerivatives, open_tree),
            0.5,
        ),
        (
            "ff.acceleration_derivatives",
            "`constraintDynamics` and its derivatives",
            _each(ff.acceleration_derivatives, driven),
            _each(peer.derivatives, closed),
            0.1,
        ),
        ("ff.along", "`ff(x, v, a)`, for one row", _each(ff.along, one_row), _each(ff, points), 5),
    ):
        yield [f"`{call}`", baseline, *compare(ours, theirs, _CALLS).cells(target)]


def _simulator(robot: mb.Robot) -> Iterator[list[str]]:
    simulator, other, (x, v, _) = (
        mb.Simulator(robot),
        mb.Simulator(robot),
        brisk_motion(robot, 0.1, 400),
    )
    steps = _each(other.step, [(effort, STEP) for effort in swaying_efforts(robot, len(x))])
    states = [
        [dict(zip(robot.coordinates, part, strict=True)) for part in row]
        for row in zip(x, v, strict=True)
    ]
    for call, work, target in (
        ("`simulator.reset`", _each(simulator.reset, states), 20),
        ("`simulator.x, simulator.v`", _each(lambda: (simulator.x, simulator.v), [()] * len(x)), 3),
    ):
        yield [call, "`simulator.step`", *compare(work, steps, len(x), other.reset).cells(target)]


def _others(robot: mb.Robot) -> Iterator[list[str]]:
    ff, kinematics, reactions = mb.Feedforward(robot), mb.Kinematics(robot), mb.Reactions(robot)
    motion, short, far = brisk_motion(robot, 0.1), brisk_motion(robot, 0.1, _CALLS), np.ones(3)

    def refused() -> None:
        with suppress(mb.UnreachableError):
            ff(far, far, far)

    for call, work, rows, target in (
        ("a refused `ff(x, v, a)`", refused, 1, 1e-3),
        (
            "a row of `Kinematics.inverse`",
            lambda: kinematics.inverse(*motion),
            len(motion[0]),
            1e-6,
        ),
        ("a row of `Reactions.along`", lambda: reactions.along(*short), _CALLS, 1e-4),
    ):
        median = float(np.median([seconds(work) for _ in range(9)])) / rows
        yield [call, micros(median), micros(target) + ("" if median <= target else " MISSED")]
