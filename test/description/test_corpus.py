"""Other projects' files, which are not ours to ship."""

from pathlib import Path

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from mb_dynamics.simulation.stops import stops_of
from support.sweeps import SWEEP

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no ../shared/corpus")


@pytest.mark.parametrize(
    ("file", "loops", "mobility"),
    [
        ("urdfplus-four-bar/four_bar.urdf", 1, 1),
        ("urdfplus-six-bar/six_bar.urdf", 1, 3),
        ("urdfplus-mit-humanoid-leg/mit_humanoid_leg.urdf", 0, 5),
        ("urdfplus-tello-legs/tello_legs.urdf", 0, 20),
        ("drake-old-fourbar/FourBar.urdf", 1, 1),
        *[("drake-strandbeest/StrandbeestConstraints.urdf.xacro", 36, 1)] * bool(SWEEP),
        ("gazebo-fourbar/closed_loop.urdf.xacro", 1, 1),
        ("gepetto-5bar/robot.urdf", 1, 2),
        ("gepetto-cassie-like/robot.urdf", 2, 7),
        ("gepetto-delta/robot.urdf", 3, 5),
        ("isaac-agibot-g1-gripper/G1_omnipicker.urdf", 4, 24),
    ],
)
def test_a_real_file_loads_exports_and_keeps_its_energy(file, loops, mobility):
    robot = mb.load(CORPUS / file, trust=["home"])
    assert (len(robot.mechanism.loops), robot.mobility) == (loops, mobility)
    exported = mb.load(standalone_urdf(robot.urdf, robot.mechanism))
    assert (exported.mobility, exported.actuators) == (mobility, robot.actuators)
    simulator, stops = mb.Simulator(robot, tolerance=1e-10), stops_of(robot)
    for _ in range(40 if loops < 10 else 4):
        energy, was_clear = simulator.energy, clear_of(stops, simulator.positions)
        simulator.step(np.zeros(len(robot.actuators)), 3e-3)
        # Only an impact on a stop, which is inelastic, takes energy.
        has_hit = (was_clear & ~clear_of(stops, simulator.positions)).any()
        assert (-np.inf if has_hit else -1e-7) < simulator.energy - energy < 1e-7
    assert simulator.loop_gap < 1e-10


def clear_of(stops, positions):
    return (stops[0] + 1e-7 < positions) & (positions < stops[1] - 1e-7)
