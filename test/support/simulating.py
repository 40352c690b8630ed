"""Runs a simulator."""

import numpy as np


def run(simulator, duration, step=None, effort=None):
    effort = np.zeros(len(simulator.robot.actuators)) if effort is None else effort
    for _ in range(round(duration / (step or duration))):
        simulator.step(effort, step or duration)
    return simulator
