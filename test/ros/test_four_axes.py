"""The four-axis Delta picks up an off-centre part, turns it and puts it down, over ROS."""

from pathlib import Path

import numpy as np
import yaml

import mb_dynamics as mb
from support.sweeps import long_test

CONFIG = Path(__file__).parents[2] / "config" / "delta4.yaml"
PICK, PLACE = [-0.15, 0, -0.78, 0], [0.15, 0.05, -0.78, np.pi]
STOPS = {0.3: PICK, 0.35: PICK, 0.65: PLACE, 0.7: PLACE, 1.0: [0, 0, -0.75, 0]}
PART = mb.Payload(0.8, [0.04, 0, -0.06], [8e-4] * 3)


@long_test
def test_knowing_the_part_keeps_all_four_axes_on_track(mb_simulation):
    tuning = yaml.safe_load(CONFIG.read_text())["/**/feedforward"]["ros__parameters"]
    simulation, rest = mb_simulation("delta4", tuning), np.zeros((len(STOPS), 4))
    for is_told in (True, False):
        simulation.carry(PART, after=0.325, tell_controller=is_told)
        simulation.carry(0.0, after=0.675, tell_controller=is_told)
        simulation.send(list(STOPS), list(STOPS.values()), rest, rest)
        recording = simulation.run(1.0)
    informed, surprised = np.abs(recording.tracking_errors).reshape(2, 1000, 4).max(axis=1)
    np.testing.assert_allclose(recording.coordinates[[674, 1674]], [PLACE] * 2, atol=0.02)
    assert informed.max() < 2e-4
    assert (surprised > 20 * informed).all()
