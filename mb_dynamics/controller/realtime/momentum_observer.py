"""The momentum observer, which estimates the external wrench and the payload's mass.

The residual r is the measured effort less the rate of change of momentum, gravity and the rest of
the model, through a low-pass filter. Over one step that change is exactly the inverse dynamics at
the differenced positions, so one kernel gives it. The wrench w and the unannounced mass Δm then
follow from r = (∂τ/∂w) w + (∂τ/∂m) Δm.
"""

from math import inf, isfinite, nan, sqrt

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.signature import PAYLOAD, SUCCESS
from mb_dynamics.controller.model import clip, full_effort, select_payload, solve_least_squares
from mb_dynamics.controller.modes import ENABLES, Mode, has_trait
from mb_dynamics.controller.momentum_state import (
    RECENT,
    THIS_MOVE,
    THIS_PART,
    Differences,
    MassFit,
    MomentumObserver,
)
from mb_dynamics.controller.state import Controller, Sample
from mb_dynamics.core.in_place import fill
from mb_dynamics.core.jit import inner
from mb_dynamics.trajectory.spline import ACCELERATION, NEVER, POSITION, SECOND, VELOCITY

# Time constants in seconds: of each of the filter's two stages, of the fits, and of the noise.
_FILTER_LAG, _FIT_MEMORIES, _NOISE_MEMORY = 0.0022, (0.05, 2.0, 10.0), 1.0
# Drives sample evenly, so a stamp within this fraction of a period of that grid is merely late.
_JITTER, _PERIOD_MEMORY = 0.25, 100
# After a gap of more periods, the differences start anew.
_LONGEST_GAP = 3.5
#: A fit is trusted to within so many standard errors, once it has this many samples.
SIGNIFICANCE, _FEWEST = 4.0, 20
_LEAST_NOISE = 1e-8
_RESIDUAL, _PER_MASS = range(2)
_MASS = PAYLOAD.start


@inner
def observe_momentum(controller: Controller) -> None:
    """Update the estimates, if every actuator has a new sample and the drives hold the robot."""
    momentum, observer, mode = controller.momentum, controller.observer, controller.state.mode
    state = momentum.state
    if not state.address or not has_trait(mode, ENABLES) or mode == Mode.UNPOWERED:
        state.run, state.since = 0, NEVER
        return
    if state.since > controller.state.now:
        _restart(controller)
    for actuator, sample in enumerate(observer.samples):
        is_new = momentum.differences[actuator].time != sample.time
        if not (is_new and sample.time == observer.accepted[actuator].time):
            return

    model, time, is_continued = controller.checker.model, momentum.differences[0].time, True
    for actuator, sample in enumerate(observer.samples):
        is_continued = _difference(momentum, actuator, sample) and is_continued
    state.run = state.run + 1 if is_continued else 0
    if state.run < 2:
        return
    select_payload(model, time)
    point, outputs = momentum.point, momentum.outputs
    x, v, a = point[POSITION], point[VELOCITY], point[ACCELERATION]
    if run_cycle(state.address, momentum.kernel_state, x, v, a, model.load, outputs) == SUCCESS:
        _start_fits(controller, model.load[_MASS])
        _update(controller, momentum.differences[0].step)
        state.updated, controller.output.flags.wrench = controller.state.now, True


@inner
def payload_mass(controller: Controller) -> float:
    """Return the mass as weighed during the present or last move, or NaN."""
    state, timeout = controller.momentum.state, controller.checker.settings.state_timeout
    excess, deviation = fitted_excess(controller.momentum, THIS_MOVE)
    is_current = state.run >= 2 and controller.state.now - state.updated <= timeout
    return state.announced + excess if is_current and deviation < inf else nan


@inner
def doubts_payload(controller: Controller) -> bool:
    """Return whether the part that a motion began with is about to be found wrong."""
    state = controller.momentum.state
    is_checked = controller.checker.settings.payload_tolerance > 0 and state.run >= 2
    return is_checked and state.wrong_since != NEVER and not state.is_new_part


@inner
def fitted_excess(momentum: MomentumObserver, span: int) -> tuple[float, float]:
    """Return how much heavier than announced the payload is, and the standard error of that."""
    fit = momentum.fits[span]
    if not fit.yy > 1e-18:
        return 0.0, inf
    # The filter makes this many samples in a row count as one.
    correlated = 1 + 4 * _FILTER_LAG / momentum.differences[0].period
    return fit.yr / fit.yy, sqrt(momentum.state.noise * correlated / fit.yy)


@inner
def _restart(controller: Controller) -> None:
    momentum = controller.momentum
    state = momentum.state
    state.since = state.updated = controller.state.now
    state.run = state.noise_count = 0
    state.excess, state.wrong_since = 0.0, NEVER
    for stage in momentum.filtered:
        fill(stage[_RESIDUAL], 0.0)
        fill(stage[_PER_MASS], 0.0)
    for fit in momentum.fits:
        _clear(fit)


@inner
def _difference(momentum: MomentumObserver, actuator: int, sample: Sample) -> bool:
    """Find the motion at the previous sample. Return whether this one continues from there.

    Measured velocities often lag, which at full jerk would look like a contact. An effort is taken
    as the mean over the step before its stamp.
    """
    last, point = momentum.differences[actuator], momentum.point
    step = _even_step(last, (sample.time - last.time) / SECOND)
    velocity = (sample.position - last.position) / step
    point[POSITION, actuator] = last.position
    point[VELOCITY, actuator] = (velocity * last.step + last.velocity * step) / (step + last.step)
    point[ACCELERATION, actuator] = 2 * (velocity - last.velocity) / (step + last.step)
    momentum.efforts[actuator] = (sample.effort + last.effort) / 2
    last.time, last.position, last.effort = sample.time, sample.position, sample.effort
    last.velocity, last.step = velocity, step
    return last.count > 1 and isfinite(momentum.efforts[actuator])


@inner
def _even_step(last: Differences, elapsed: float) -> float:
    """Return the seconds between two samples without the jitter of their stamps."""
    periods = max(round(elapsed / last.period), 1) if last.count else 0
    if not 0 < periods < _LONGEST_GAP or abs(elapsed / last.period - periods) > _JITTER:
        last.period, last.count = elapsed, int(0 < elapsed < 1)
        return elapsed
    last.count = min(last.count + 1, _PERIOD_MEMORY)
    last.period += (elapsed / periods - last.period) / last.count
    return periods * last.period


@inner
def _start_fits(controller: Controller, announced: float) -> None:
    """Forget the samples of another payload, and those of an earlier move."""
    momentum = controller.momentum
    mode = controller.state.mode
    goals = controller.goals.counts.opened
    state = momentum.state
    is_announced, is_started = announced != state.announced, goals != state.goals
    if is_announced:
        for stage in momentum.filtered:
            for actuator in range(stage.shape[1]):
                stage[_RESIDUAL, actuator] -= state.excess * stage[_PER_MASS, actuator]
        state.was_present = False
    if is_announced or (is_started and state.is_new_part):
        _clear(momentum.fits[THIS_PART])
        state.is_new_part = is_announced and not is_started
    if is_announced or is_started or mode == Mode.FAULT_YIELDING != state.mode:
        _clear(momentum.fits[RECENT])
        _clear(momentum.fits[THIS_MOVE])
    state.announced, state.goals, state.mode = announced, goals, mode


@inner
def _update(controller: Controller, step: float) -> None:
    momentum, bounds = controller.momentum, controller.checker.model.bounds
    state = momentum.state
    outputs = momentum.outputs
    filtered = momentum.filtered
    count = len(bounds)
    gain, yy, yr, rr = step / (_FILTER_LAG + step / 2), 0.0, 0.0, 0.0
    for actuator in range(count):
        r, y = momentum.efforts[actuator] - outputs[actuator], outputs[count + actuator]
        for stage in range(2):
            r = _approach(filtered[stage, _RESIDUAL, actuator], r, gain)
            y = _approach(filtered[stage, _PER_MASS, actuator], y, gain)
            filtered[stage, _RESIDUAL, actuator], filtered[stage, _PER_MASS, actuator] = r, y
        weight = 1 / full_effort(bounds[actuator]) ** 2
        yy, yr, rr = yy + weight * y * y, yr + weight * y * r, rr + weight * r * r
    for span, fit in enumerate(momentum.fits):
        kept = 1 - min(step / _FIT_MEMORIES[span], 1.0)
        fit.yy, fit.yr, fit.count = kept * fit.yy + yy, kept * fit.yr + yr, fit.count + 1
    recent, _ = fitted_excess(momentum, RECENT)
    state.noise_count += 1
    squared = max(rr - recent * (2 * yr - recent * yy), 0.0) / count
    if state.noise_count > _FEWEST:  # a contact or a drop is no noise
        squared = min(squared, SIGNIFICANCE**2 * state.noise + _LEAST_NOISE)
    state.noise = _approach(state.noise, squared, max(step / _NOISE_MEMORY, 1 / state.noise_count))

    # If parts are weighed, one that is missing or doubled is no contact.
    tolerance = controller.checker.settings.payload_tolerance
    excess, deviation = fitted_excess(momentum, THIS_PART)
    if (
        excess - SIGNIFICANCE * deviation > -state.announced / 2
        and momentum.fits[THIS_PART].count > _FEWEST
    ):
        state.was_present = True
    state.excess = clip(excess, -state.announced, state.announced + tolerance, 0.0) * (
        tolerance > 0
    )
    rows, components = momentum.rows, momentum.components
    for actuator in range(count):
        for row in range(len(components)):
            rows[row, actuator] = outputs[(2 + row) * count + actuator]
        explained = state.excess * filtered[1, _PER_MASS, actuator]
        rows[-1, actuator] = filtered[1, _RESIDUAL, actuator] - explained
    solve_least_squares(rows, momentum.normal)
    for row, component in enumerate(components):
        momentum.wrench[component] = momentum.normal[row, -1]


@inner
def _approach(value: float, target: float, gain: float) -> float:
    return value + min(gain, 1.0) * (target - value)


@inner
def _clear(fit: MassFit) -> None:
    fit.yy, fit.yr, fit.count = 0.0, 0.0, 0
