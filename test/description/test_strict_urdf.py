"""What we publish and export is read by urdfdom, here through Pinocchio."""

import numpy as np
import pinocchio
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.snippets import arm, pendulum, urdf

RED = '<material name="red"><color rgba="1 0 0 1"/></material>'
LENIENT = {
    "revolute without limits": pendulum(kind="revolute"),
    "prismatic without limits": pendulum(kind="prismatic"),
    "only a range": pendulum('<limit lower="-1" upper="1"/>', kind="revolute"),
    "infinite": pendulum(
        '<limit lower="-inf" upper="inf" effort="inf" velocity="1 "/>', kind="revolute"
    ),
    "empty dynamics": pendulum("<dynamics/>"),
    "no k_velocity": pendulum('<safety_controller k_position="1"/>'),
    "no products": pendulum().replace('ixy="0" ixz="0" iyz="0"', ""),
    "no name": pendulum().replace(' name="sample"', ""),
    "own version": pendulum().replace("<robot ", '<robot version="0.0.1" '),
    "a material twice": urdf(RED, RED, arm("a")),
    "a fixed joint's leftovers": urdf(arm("a"), arm("b", extras="<limit/><mimic/>", kind="fixed")),
}


@pytest.mark.parametrize("name", LENIENT)
def test_urdfdom_reads_what_we_write(name, capfd):
    robot = mb.load(LENIENT[name])
    for text in (robot.urdf, standalone_urdf(robot.urdf, robot.mechanism)):
        assert pinocchio.buildModelFromXML(text).inertias[1].mass == 2
        assert capfd.readouterr().err == ""
        for joint, limits in mb.load(text).limits.items():
            bounds = [(each.lower, each.upper) for each in (limits, robot.limits[joint])]
            assert np.ptp(np.clip(bounds, -1e9, 1e9), axis=0).max() == 0
            assert limits.effort == robot.limits[joint].effort
