"""Faults and imperfections of joint states in transit. Each function makes a `Cell.link`."""

from collections import deque

import numpy as np
from controller.cell import MS

#: Of a 17-bit encoder.
COUNT = 2 * np.pi / 2**17


def frozen(which=slice(None), velocity="held"):
    """The velocity is held too, or goes to 0, or stays live."""
    first = []

    def link(state):
        first[:] = first or [state]
        positions, velocities = state.positions.copy(), state.velocities.copy()
        positions[which] = first[0].positions[which]
        if velocity != "live":
            velocities[which] = first[0].velocities[which] * (velocity == "held")
        return [state._replace(positions=positions, velocities=velocities)]

    return link


def late(milliseconds, restamped=False):
    waiting = deque()

    def link(state):
        waiting.append(state)
        if len(waiting) <= milliseconds:
            return [waiting[0]._replace(stamp=state.stamp)] if restamped else []
        old = waiting.popleft()
        return [old._replace(stamp=state.stamp) if restamped else old]

    return link


def changed(count=np.inf, stamp=0, position=0.0, velocity=0.0):
    """Adds to the stamp, in ms, and to the first actuator's values, for `count` messages."""
    seen = []

    def link(state):
        seen.append(state)
        if len(seen) > count:
            return [state]
        first = np.arange(len(state.positions)) == 0
        return [
            state._replace(
                stamp=state.stamp + stamp * MS,
                positions=state.positions + np.where(first, position, 0),
                velocities=state.velocities + np.where(first, velocity, 0),
            )
        ]

    return link


def lost(count=np.inf):
    seen = []
    return lambda state: seen.append(state) or [state] * (len(seen) > count)


def scaled_velocity(factor):
    return lambda state: [state._replace(velocities=state.velocities * factor)]


def coarse(resolution=1e-3, position_noise=1e-4, velocity_noise=0.05, velocity="measured", seed=0):
    """The velocity is measured, or "missing", or the driver's "difference" of counts."""
    random, last = np.random.default_rng(seed), []

    def link(state):
        noise = random.normal(size=(2, len(state.positions)))
        positions = np.rint((state.positions + position_noise * noise[0]) / resolution) * resolution
        velocities = state.velocities + velocity_noise * noise[1]
        if velocity == "missing":
            velocities = velocities * np.nan
        elif velocity == "difference":
            velocities = (positions - (last or [positions])[0]) * 1000
        last[:] = [positions]
        return [state._replace(positions=positions, velocities=velocities)]

    return link


def chained(first, second):
    return lambda state: [each for step in first(state) for each in second(step)]


def industrial(effort_limits, seed=0, jitter=0.0):
    """17-bit encoders, no velocities, noise of 2 % of the effort limits, and stamps that jitter."""
    random = np.random.default_rng(seed)

    def link(state):
        return [
            state._replace(
                stamp=state.stamp + int(random.uniform(0, jitter) * 1e9),
                positions=np.rint(state.positions / COUNT) * COUNT,
                velocities=state.velocities * np.nan,
                efforts=state.efforts
                + 0.02 * random.normal(size=len(state.efforts)) * effort_limits,
            )
        ]

    return link
