"""Explicit Runge-Kutta steps, each followed by a projection onto the constraint manifold."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into, copy_rows
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.simulation import monitors
from mb_dynamics.simulation.contacts import MAX_HELD_STEP, find_modes, next_event
from mb_dynamics.simulation.dynamics import SimulationData, fill_rates, project_state
from mb_dynamics.simulation.hooks import LOADS
from mb_dynamics.simulation.methods import Method, step_factor
from mb_dynamics.simulation.moving_base import is_turning

DONE, MASSLESS, STALLED, UNFINISHED, ALARMED = range(5)

_MIN_STEP = 1e-13


class Stepper(NamedTuple):
    method: Method
    rates: Floats  # (stages, 2, joints) scratch
    trial: Floats  # (2, joints) scratch


def new_stepper(method: Method, joints: int) -> Stepper:
    return Stepper(method, np.zeros((len(method.nodes), 2, joints)), np.zeros((2, joints)))


@jit
def advance(
    data: SimulationData,
    stepper: Stepper,
    monitor: monitors.PivotMonitor,
    state: Floats,
    time: float,
    end: float,
    step_size: float,
    max_steps: int,
) -> tuple[int, float, float]:
    """Integrate a projected `state` from `time` to `end`, trying `step_size` first.

    Return a status, the time reached, and the step size to try next.
    """
    method, until_event = stepper.method, inf
    while max_steps > 0 and not data.hooks.failed[0]:
        if monitors.is_alarmed(monitor, data.system):
            return ALARMED, time, step_size
        horizon = monitors.time_to_singularity(monitor, data.system, state[1])
        step = min(step_size, until_event, max(method.approach * horizon, _MIN_STEP), end - time)
        find_modes(data.contacts, state, False)
        if data.contacts.used[0] and (data.hooks.addresses[LOADS] or is_turning(data.base)):
            step = min(step, MAX_HELD_STEP)
        if not _try_step(data, stepper, state, time, step):
            return MASSLESS, time, step_size
        error = _error(data, stepper, state, step)
        growth, fraction = step_factor(method, error), 1.0
        if error <= 1.0:
            fraction = next_event(data.contacts, state, stepper.trial, stepper.rates[:, 1], step)
        until_event = step * max(fraction, 1e-3) if fraction < 1.0 else inf
        if fraction < 1.0:
            continue
        if error <= 1.0 and project_state(data, stepper.trial):
            copy_rows(state, stepper.trial)
            step_size = step * growth if step == step_size else max(step_size, step * growth)
            monitors.record_step(monitor, data.system, step)
            if step == end - time:
                return DONE, end, step_size
            time, max_steps = time + step, max_steps - 1
        else:
            step_size = step * (growth if growth < 0.9 else 0.2)
            if step_size < _MIN_STEP or not project_state(data, state):
                return STALLED, time, step_size
    return UNFINISHED, time, step_size


@inner
def _try_step(data: SimulationData, stepper: Stepper, state: Floats, t: float, step: float) -> bool:
    method, trial = stepper.method, stepper.trial
    stages = len(method.nodes)
    for stage in range(stages + 1):
        for part in range(2):
            copy_into(trial[part], state[part])
            for earlier in range(stage):
                weight = step * method.weights[stage, earlier]
                add_scaled(trial[part], weight, stepper.rates[earlier, part])
        if stage < stages:
            now = t + step * method.nodes[stage]
            if not fill_rates(data, now, trial, stepper.rates[stage]) and stage == 0:
                return False
    return True


@inner
def _error(data: SimulationData, stepper: Stepper, state: Floats, step: float) -> float:
    """Return the step's error estimate divided by the tolerance; inf if the step is not finite."""
    method = stepper.method
    fine = coarse = 0.0
    for part in range(2):
        for joint in range(state.shape[1]):
            if not abs(stepper.trial[part, joint]) < inf:
                return inf
            scale = data.system.joint_scale[joint] + part * abs(state[part, joint])
            first = second = 0.0
            for stage in range(len(method.nodes)):
                first += method.errors[0, stage] * stepper.rates[stage, part, joint]
                second += method.errors[1, stage] * stepper.rates[stage, part, joint]
            fine += (first / scale) ** 2
            coarse += (second / scale) ** 2
    if fine == 0.0:
        return 0.0
    return step * fine / sqrt((fine + 0.01 * coarse) * state.size) / method.tolerance
