"""Holds every new kernel against the general solver, with which it shares no dynamics."""

import numpy as np

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import EFFORTS, LOAD_SIZE, RESULT_ROWS, Options, Status
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.errors import MechanismError
from mb_dynamics.solver.inverse import actuator_efforts, closing_accelerations, tree_efforts

# Near a singularity both answers are too sensitive to compare.
_LEAST_MARGIN = 0.01
_TOLERANCE = 1e-7


def verify(kernel: Kernel, structure: Structure, options: Options) -> None:
    recut, system = structure.recut, structure.recut.home.system
    code, random = LoadedCode(kernel.object_code), np.random.default_rng(0)
    actuated, given = system.mechanism.actuated, recut.coordinates
    reached = 0
    for posture in structure.samples:
        tangents = posture.tangents * system.joint_scale[:, None]
        velocities, accelerations = random.normal(size=(2, tangents.shape[1])) @ tangents.T
        accelerations += closing_accelerations(posture, velocities)
        positions, result = posture.positions + recut.offsets, kernel.new_result()
        set_point = positions[given], velocities[given], accelerations[given]
        status = run_cycle(
            code.address, kernel.new_state(), *set_point, np.zeros(LOAD_SIZE), result
        )
        rows, (margin, _) = np.split(result, [RESULT_ROWS * len(actuated)])
        rows = rows.reshape(RESULT_ROWS, -1)
        reached += status == Status.SUCCESS
        # A sample beyond a singularity of the coordinates is in another assembly mode.
        if (
            status
            or margin < _LEAST_MARGIN
            or not np.allclose(rows[0], positions[actuated], 0, 1e-6)
        ):
            continue
        needed = tree_efforts(posture, velocities, accelerations, options.friction_velocity)
        expected = actuator_efforts(posture, needed)
        error = np.abs(rows[EFFORTS] - expected).max()
        if error > _TOLERANCE * max(np.abs(expected).max(), np.abs(needed).max()):
            raise _defect(f"differ from the general solver's by {error:.2g}")
    if not reached:
        raise _defect("cannot be found anywhere near home")


def _defect(symptom: str) -> MechanismError:
    return MechanismError(
        f"the efforts of the generated cycle {symptom}, so it is not used. "
        "This is a defect of mb_dynamics: please report it, with the description"
    )
