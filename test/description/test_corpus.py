"""Other projects' files, which are not ours to ship."""

from pathlib import Path

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf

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
        ("drake-strandbeest/StrandbeestConstraints.urdf.xacro", 36, 1),
        ("gazebo-fourbar/closed_loop.urdf.xacro", 1, 1),
        ("gepetto-5bar/robot.urdf", 1, 2),
        ("gepetto-cassie-like/robot.urdf", 2, 7),
        ("gepetto-delta/robot.urdf", 3, 5),
        ("isaac-agibot-g1-gripper/G1_omnipicker.urdf", 4, 24),
    ],
)
def test_a_real_file_loads_exports_and_keeps_its_energy(file, loops, mobility):
    robot = mb.load(CORPUS / file)
    assert (len(robot.mechanism.loops), robot.mobility) == (loops, mobility)
    exported = mb.load(standalone_urdf(robot.urdf, robot.mechanism))
    assert (exported.mobility, exported.actuators) == (mobility, robot.actuators)
    mb.Simulator(robot).step(np.zeros(len(robot.actuators)), 1e-3)
    # Without limits, at whose stops an impact takes energy.
    lossless = robot.urdf.replace('type="revolute"', 'type="continuous"')
    simulator = mb.Simulator(mb.load(lossless), tolerance=1e-10)
    start = simulator.energy
    simulator.step(np.zeros(len(robot.actuators)), 0.05)
    assert simulator.energy == pytest.approx(start, abs=1e-7)
    assert simulator.loop_gap < 1e-10
