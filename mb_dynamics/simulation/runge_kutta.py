"""Explicit Runge-Kutta steps, each followed by a return to the closed states."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.in_place import add_scaled, copy_into
from mb_dynamics.core.jit import inner, jit
from mb_dynamics.simulation.contacts import find_modes, share_before_event
from mb_dynamics.simulation.dynamics import World, fill_rates, settle
from mb_dynamics.simulation.hooks import LOADS
from mb_dynamics.simulation.singularity_monitor import (
    Lookout,
    is_alarmed,
    note_step,
    time_to_singularity,
)

DONE, MASSLESS, STALLED, UNFINISHED, ALARMED = range(5)

CLASSICAL_TOLERANCE = 1e-3

_SHORTEST_STEP = 1e-13
# A held joint hides from the error estimate what a load that is a function does to it.
_LONGEST_BLIND_STEP = 2e-3


class Method(NamedTuple):
    """A Butcher tableau with its step control."""

    nodes: Floats  # (stages,)
    weights: Floats  # (stages + 1, stages) of each stage, then of the result
    errors: Floats  # (2, stages) a fine and a coarse estimate, combined as by Hairer and Wanner
    error_order: float
    tolerance: float
    #: The share of the way to a singularity that one step may go.
    daring: float


class Stepper(NamedTuple):
    method: Method
    rates: Floats  # (stages, 2, joints) scratch
    trial: Floats  # (2, joints) scratch


def classical() -> Method:
    """The fourth-order method, for a control loop's fixed steps.

    Its estimate is a mere second difference. It splits a step only where the motion is much too
    stiff or too fast for it, and the result would otherwise be worthless.
    """
    weights = np.vstack([np.diag([0.5, 0.5, 1.0], -1), np.array([1.0, 2.0, 2.0, 1.0]) / 6])
    errors = np.array([[1.0, -1.0, -1.0, 1.0], [0.0, 0.0, 0.0, 0.0]])
    return Method(np.array([0.0, 0.5, 0.5, 1.0]), weights, errors, 3.0, CLASSICAL_TOLERANCE, 0.1)


def dormand_prince(tolerance: float) -> Method:
    """The adaptive eighth-order method DOP853."""
    from scipy.integrate import DOP853  # slow to import

    errors = np.array([DOP853.E5[:-1], DOP853.E3[:-1]])
    weights = np.vstack([DOP853.A, DOP853.B])
    return Method(np.array(DOP853.C), weights, errors, 8.0, float(tolerance), 0.4)


def new_stepper(method: Method, joints: int) -> Stepper:
    return Stepper(method, np.zeros((len(method.nodes), 2, joints)), np.zeros((2, joints)))


@jit
def advance(
    world: World,
    stepper: Stepper,
    lookout: Lookout,
    state: Floats,
    time: float,
    end: float,
    stride: float,
    most_steps: int,
) -> tuple[int, float, float]:
    """Integrate a settled `state` from `time` to `end`, trying `stride` as the first step.

    Returns a status, the time reached, and the step to try next.
    """
    until_event = inf
    while most_steps > 0 and not world.hooks.failed[0]:
        if is_alarmed(lookout, world.plant):
            return ALARMED, time, stride
        safe = stepper.method.daring * time_to_singularity(lookout, world.plant, state[1])
        step = min(stride, until_event, max(safe, _SHORTEST_STEP), end - time)
        find_modes(world.plant, world.contacts, state, False)
        if world.contacts.used[0] and world.hooks.addresses[LOADS]:
            step = min(step, _LONGEST_BLIND_STEP)
        if not _try_step(world, stepper, state, time, step):
            return MASSLESS, time, stride
        error = _error(world, stepper, state, step)
        growth = min(0.9 * (error + 1e-30) ** (-1.0 / stepper.method.error_order), 5.0)
        share = 1.0
        if error <= 1.0:
            share = share_before_event(world.contacts, state, stepper.trial, stepper.rates, step)
        until_event = step * max(share, 1e-3) if share < 1.0 else inf
        if share < 1.0:
            continue
        if error <= 1.0 and settle(world, stepper.trial):
            copy_into(state[0], stepper.trial[0])
            copy_into(state[1], stepper.trial[1])
            stride = step * growth if step == stride else max(stride, step * growth)
            note_step(lookout, world.plant, step)
            if step == end - time:
                return DONE, end, stride
            time, most_steps = time + step, most_steps - 1
        else:
            stride = step * (growth if 0.2 < growth < 0.9 else 0.2)
            if stride < _SHORTEST_STEP or not settle(world, state):
                return STALLED, time, stride
    return UNFINISHED, time, stride


@inner
def _try_step(world: World, stepper: Stepper, state: Floats, time: float, step: float) -> bool:
    method, trial = stepper.method, stepper.trial
    stages = len(method.nodes)
    for stage in range(stages + 1):
        for part in range(2):
            copy_into(trial[part], state[part])
            for earlier in range(stage):
                weight = step * method.weights[stage, earlier]
                add_scaled(trial[part], weight, stepper.rates[earlier, part])
        if stage < stages:
            now = time + step * method.nodes[stage]
            if not fill_rates(world, now, trial, stepper.rates[stage]) and stage == 0:
                return False
    return True


@inner
def _error(world: World, stepper: Stepper, state: Floats, step: float) -> float:
    """The step's error over what is tolerated; infinite if the step is not finite."""
    method = stepper.method
    fine = coarse = 0.0
    for part in range(2):
        for joint in range(state.shape[1]):
            if not abs(stepper.trial[part, joint]) < inf:
                return inf
            scale = world.plant.joint_scale[joint] + part * abs(state[part, joint])
            first = second = 0.0
            for stage in range(len(method.nodes)):
                first += method.errors[0, stage] * stepper.rates[stage, part, joint]
                second += method.errors[1, stage] * stepper.rates[stage, part, joint]
            fine += (first / scale) ** 2
            coarse += (second / scale) ** 2
    if fine == 0.0:
        return 0.0
    return step * fine / sqrt((fine + 0.01 * coarse) * state.size) / method.tolerance
