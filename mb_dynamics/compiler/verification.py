"""Holds every new kernel against the general solver, with which it shares no dynamics."""

import numpy as np

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import (
    CAUSES,
    EFFORTS,
    LOAD_SIZE,
    RESULT_EXTRAS,
    RESULT_ROWS,
    Options,
    Purpose,
    Status,
)
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.solver.inverse import actuator_efforts, closing_accelerations, tree_efforts
from mb_dynamics.solver.robot import Robot

# Far from a singularity, that is. Near one, both answers are more sensitive.
_TOLERANCE = 1e-8


def verify_cycle(
    kernel: Kernel, structure: Structure, solved: dict[int, int], options: Options, joints: int
) -> None:
    """`solved` says where in its state the kernel keeps each joint that it solves for."""
    recut, system = structure.recut, structure.recut.home.system
    code, random = LoadedCode(kernel.object_code), np.random.default_rng(0)
    given, indices = recut.coordinates, list(solved.values())
    # No wrench and no payload. Only a kernel of forces reads on, and it counts everything.
    load, reached = np.concatenate([np.zeros(LOAD_SIZE), np.ones(2 * joints)]), 0
    for configuration in structure.samples:
        tangents = configuration.tangents * system.joint_scale[:, None]
        velocities, accelerations = random.normal(size=(2, tangents.shape[1])) @ tangents.T
        accelerations += closing_accelerations(configuration, velocities)
        motion = (
            (configuration.positions + recut.offsets)[given],
            velocities[given],
            accelerations[given],
        )
        state, result = kernel.new_state(), kernel.new_result()
        if run_cycle(code.address, state, *motion, load, result) != Status.SUCCESS:
            continue
        # A sample that lies beyond a singularity of the coordinates is in another assembly mode.
        if not np.allclose(
            state[indices] - kernel.home[indices], configuration.positions[list(solved)], 0, 1e-6
        ):
            continue
        reached += 1
        efforts, margin = _efforts_and_margin(kernel, options.purpose, result)
        needed = tree_efforts(configuration, velocities, accelerations, options.friction_velocity)
        expected = actuator_efforts(configuration, needed)
        error = np.abs(efforts - expected).max()
        if error > _TOLERANCE / margin**2 * max(np.abs(expected).max(), np.abs(needed).max()):
            raise _defect(f"differ from the general solver's by {error:.2g}")
    if not reached:
        raise _defect("cannot be found anywhere near home")


def _efforts_and_margin(kernel: Kernel, purpose: Purpose, result: Floats) -> tuple[Floats, float]:
    if purpose is Purpose.EFFORTS:
        rows, (margin, _) = np.split(result, [-RESULT_EXTRAS])
        return rows.reshape(RESULT_ROWS, -1)[EFFORTS], margin
    rows = result[:-1].reshape(-1, kernel.coordinate_count)
    # Without a load, all forces add.
    forces, actuation = np.split(rows, [CAUSES])
    _, distribution = np.split(actuation, 2)
    return distribution @ forces.sum(axis=0), result[-1]


def verify_forward_dynamics(kernel: Kernel, structure: Structure, robot: Robot) -> None:
    """Inverse dynamics, on the mechanism as described, must give back the kernel's efforts."""
    recut, system = structure.recut, robot.system
    code, random = LoadedCode(kernel.object_code), np.random.default_rng(0)
    given, state, load = recut.coordinates, kernel.new_state(), np.zeros(LOAD_SIZE)
    scales, weight = recut.home.system.joint_scale[given], system.tree.mass[:-1].max() * system.size

    def run(x: Floats, v: Floats, efforts: Floats) -> list[Floats]:
        result = kernel.new_result()
        run_cycle(code.address, state, x, v, efforts, load, result)
        return np.split(result, np.cumsum([len(x), system.joint_count, system.joint_count]))

    for sample in structure.samples[::3]:
        x, v = (sample.positions + recut.offsets)[given], random.normal(0.0, scales)
        efforts = random.normal(0.0, weight, len(robot.actuators))
        a, positions, velocities, margin = run(x, v, efforts)
        if margin < 0.1:  # or a failure, either of which the simulator leaves to the general solver
            continue
        dt = 1e-5 / np.sqrt(max(1.0, np.abs(a / scales).max()))
        before, after = (run(x + t * v, v + t * a, efforts)[2] for t in (-dt, dt))
        configuration = system.at(positions)
        needed = tree_efforts(configuration, velocities, (after - before) / (2 * dt))
        unbalanced = needed.copy()
        unbalanced[robot.mechanism.actuated] -= efforts
        error = np.abs(actuator_efforts(configuration, unbalanced)).max()
        if configuration.residual_norm > 1e-8 or error > 1e-3 * max(
            np.abs(needed).max(), np.abs(efforts).max()
        ):
            raise _defect(f"differ from the general solver's by {error:.2g}")


def _defect(symptom: str) -> MechanismError:
    return MechanismError(
        f"the efforts of the generated code {symptom}, so it is not used. "
        "This is a defect of mb_dynamics: please report it, with the description"
    )
