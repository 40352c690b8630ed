"""Many simulations from one state, each with its own efforts, masses and payload."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats, Integers, checked
from mb_dynamics.core.errors import MechanismError, unknown_name
from mb_dynamics.core.in_place import copy_into
from mb_dynamics.core.jit import Pinned, jit, only_for
from mb_dynamics.core.threads import in_parallel
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.model.payload import Payload
from mb_dynamics.simulation.generated.equations import outdate
from mb_dynamics.simulation.generated.runge_kutta import Integrator, advance
from mb_dynamics.simulation.generated.steps import GeneratedSteps
from mb_dynamics.simulation.loads import LastingLoads

#: Takes a run's loads to a function that steps a new simulator, and returns its (2, joints) state.
NewStepper = Callable[[LastingLoads], Callable[[Floats, float], Floats]]

# A job is large enough to outweigh its hand-over, and small enough to balance the load.
_STEPS_PER_JOB = 20_000


class Rollouts(NamedTuple):
    #: (runs, steps, joints) after each step, as are the velocities. NaN from a run's failure on.
    positions: Floats
    velocities: Floats
    #: (runs,) whether each run failed.
    diverged: NDArray[np.bool_]
    #: The cause of each failure, by run.
    errors: dict[int, str]


class Runs(NamedTuple):
    efforts: Floats  # (runs, steps, actuators)
    dt: float
    payloads: Floats  # (runs, PAYLOAD_SIZE)
    mass_scales: Floats | None  # (runs, links)


def mass_scale_rows(mechanism: Mechanism, given: Mapping[str, ArrayLike], runs: int) -> Floats:
    """Return the factor of each link in each run, from one factor or one for each run."""
    if not isinstance(given, Mapping):
        raise TypeError('mass_scale takes factors by link, such as {"platform": scales}')
    links, table = list(mechanism.links), np.ones((runs, len(mechanism.links)))
    for link, scales in given.items():
        if link not in links:
            raise ValueError(unknown_name("link", str(link), links))
        name = f"the mass_scale of '{link}'"
        factors = checked(name, scales, (runs,) if np.ndim(scales) else ())
        if (factors < 0).any():
            raise ValueError(f"{name} is {factors.min():g} in some run; it must not be negative")
        table[:, links.index(link)] = factors
    return table


def roll_out(
    runs: Runs,
    loads: LastingLoads,
    joints: int,
    generated: GeneratedSteps | None,
    new_stepper: NewStepper,
    threads: int | None,
) -> Rollouts:
    """Take all runs on the generated code. Those that leave its range start again, step by step."""
    count, steps, _ = runs.efforts.shape
    states, is_done = np.empty((2, count, steps, joints)), np.zeros(count, dtype=np.int64)
    if generated:
        form = replace(loads, mass_scales=None if runs.mass_scales is None else np.ones(1))
        # Compile before the threads start.
        inputs = generated.model.kernel(form.base_moves, runs.mass_scales is not None).inputs
        scales = 1.0 if runs.mass_scales is None else runs.mass_scales
        own_inputs = inputs.pack((count,), payload=runs.payloads, mass_scales=scales)
        rows, table = types.float64[:, ::1], types.float64[:, :, ::1]
        arguments = rows, table, types.float64, table, table, types.int64[::1]
        only_for(_roll_out, Pinned(generated.integrator).kind, *arguments)

    def run_job(job: slice) -> dict[int, str]:
        if generated:
            own = GeneratedSteps(generated.model, form, generated.memory)
            arrays = states[0, job], states[1, job], is_done[job]
            _roll_out(own.address, own_inputs[job], runs.efforts[job], runs.dt, *arrays)
        left = (run for run in range(job.start, job.stop) if not is_done[run])
        errors = {run: _step_through(runs, run, loads, new_stepper, states[:, run]) for run in left}
        return {run: error for run, error in errors.items() if error}

    per_job = _STEPS_PER_JOB // max(steps, 1) if generated else 1
    jobs = in_parallel(run_job, count, per_job, threads)
    errors = {run: error for job in jobs for run, error in job.items()}
    return Rollouts(states[0], states[1], np.isin(np.arange(count), list(errors)), errors)


def _step_through(
    runs: Runs, run: int, loads: LastingLoads, new_stepper: NewStepper, out: Floats
) -> str:
    """Fill `out` with a run's states, and return the cause of its failure if there is one."""
    scales = None if runs.mass_scales is None else runs.mass_scales[run]
    step = new_stepper(
        replace(loads, payload=Payload.from_parameters(runs.payloads[run]), mass_scales=scales)
    )
    for index, effort in enumerate(runs.efforts[run]):
        try:
            if not np.isfinite(effort).all():
                raise ValueError("an effort is not finite")
            out[:, index] = step(effort, runs.dt)
        except (MechanismError, ValueError) as error:
            out[:, index:] = np.nan
            return f"step {index}: {error}"
    return ""


@jit
def _roll_out(
    integrator: Integrator,
    inputs: Floats,
    efforts: Floats,
    dt: float,
    positions: Floats,
    velocities: Floats,
    is_done: Integers,
) -> None:
    system = integrator.system
    copy_into(integrator.saved_memory, integrator.memory)
    for run in range(len(efforts)):
        copy_into(integrator.memory, integrator.saved_memory)
        copy_into(system.equations.inputs, inputs[run])
        outdate(system.equations)
        for index, effort in enumerate(efforts[run]):
            if not advance(integrator, effort, effort, dt):
                break
            copy_into(positions[run, index], system.joints[0])
            copy_into(velocities[run, index], system.joints[1])
        else:
            is_done[run] = 1
