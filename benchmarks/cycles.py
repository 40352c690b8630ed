"""One whole cycle in `Feedforward.along`, against Pinocchio's `rnea` looped in C++."""

import ctypes
from collections.abc import Iterator

import numba
import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import compare, micros, print_table
from benchmarks.motions import ROWS, brisk_motion
from benchmarks.pinocchio_peer import CompiledRnea
from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.dynamics.feedforward import efforts_kernel
from support import DATA
from support.families import delta

_STEWART = DATA / "stewart" / "robot.urdf"
_UNEQUAL = delta((0.33, 0.35, 0.38)).urdf(cuts=1, frames=1)
#: Each robot's description, task, amplitude of motion, and the ratio that it should stay below.
_CASES = {
    "Delta": ("delta", None, 0.1, 0.06),
    "IRSBot-2": ("irsbot2", None, 0.1, 0.25),
    "Stewart platform, in leg lengths": (_STEWART, None, 0.02, 0.2),
    "Stewart platform, in its pose": (_STEWART, "platform:x,y,z,roll,pitch,yaw", 0.05, 0.5),
    "Delta with ball joints": (DATA / "delta_ball_joints" / "robot.urdf", None, 0.1, 0.5),
    "Delta, unequal limbs, turned frames": (_UNEQUAL, None, 0.1, 0.5),
}

_clock_gettime = ctypes.CDLL(None).clock_gettime
_clock_gettime.argtypes, _clock_gettime.restype = (ctypes.c_int, ctypes.c_void_p), ctypes.c_int


def run() -> None:
    header = "Robot", "Cycle", "`rnea`", "Ratio (quartiles)", "Target", "Worst cycle"
    print_table((*header, "Operations (instructions)", "Newton steps, mean (most)"), _rows())


def _rows() -> Iterator[list[str]]:
    for name, (source, task, amplitude, target) in _CASES.items():
        robot = mb.load(source, task=task)
        yield [name, *_timed(robot, brisk_motion(robot, amplitude), target)]


def _timed(robot: mb.Robot, motion: tuple[Floats, ...], target: float) -> list[str]:
    feedforward, peer, cycle = mb.Feedforward(robot), CompiledRnea(robot), efforts_kernel(robot)
    comparison = compare(lambda: feedforward.along(*motion), lambda: peer.run(ROWS), ROWS)
    # The least of several laps is a cycle's own cost, without the interruptions of the machine.
    state, result, records = cycle.new_state(), cycle.outputs.pack(), np.empty((15, 2, ROWS))
    iterations = result[cycle.outputs["iterations"]]
    for lap in records:
        _time_each(cycle.address, state, motion, cycle.inputs.pack(), result, iterations, lap)
    durations, steps = records[1:].min(axis=0)
    operations = cycle.code.operations
    return [
        *comparison.cells(target),
        micros(durations.max()),
        f"{operations['scalar']} ({operations['vector']})",
        f"{steps.mean():.2f} ({steps.max():.0f})",
    ]


@numba.njit
def _time_each(
    address: int,
    state: Floats,
    motion: tuple[Floats, ...],
    load: Floats,
    result: Floats,
    iterations: Floats,
    out: Floats,
) -> None:
    (x, v, a), clock = motion, np.empty(2, np.int64)
    for row in range(len(x)):
        start = _nanoseconds(clock)
        status = run_cycle(address, state, x[row], v[row], a[row], load, result)
        out[0, row] = (_nanoseconds(clock) - start) * 1e-9
        out[1, row] = iterations[0]
        assert status == 0


@numba.njit
def _nanoseconds(clock: Integers) -> int:
    _clock_gettime(1, clock.ctypes.data)  # CLOCK_MONOTONIC
    return clock[0] * 1_000_000_000 + clock[1]
