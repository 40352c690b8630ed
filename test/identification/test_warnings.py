"""Each warning is given where it is due, and no other."""

import re

import numpy as np
import pytest
from identification.recordings import (
    exact_log,
    excitation,
    good_fit,
    good_log,
    measured,
    real,
    swinging,
)

import mb_dynamics as mb
from mb_dynamics.identification.excitation import Excitation
from support import robot_named, sway
from support.snippets import pendulum


def warnings_for(log, name="delta", **options):
    return "\n".join(mb.identify(robot_named(name), log, **options).warnings)


def swaying(robot, amplitude, slowness=1.0):
    times = np.arange(3000) * 0.002
    x, v, a = sway(robot.home_coordinates, np.array(amplitude), times / slowness)
    return Excitation(robot.coordinates, times, x, v / slowness, a / slowness**2, 0.0)


def test_a_good_log_raises_none():
    assert good_fit("delta").warnings == []


def test_a_small_slow_motion_is_too_little_excitation():
    log = measured(exact_log(real("delta"), swaying(real("delta"), 0.03, slowness=5)))
    assert "too little excitation: the efforts of other motions" in warnings_for(log)


def test_an_actuator_that_stands_still():
    times, positions, efforts = (part[::5] for part in good_log("delta"))
    positions = 0.5 * positions
    positions[:, 2] = positions[0, 2]
    assert "motor3 did not move" in warnings_for((times, positions, efforts))


@pytest.mark.parametrize(
    ("factor", "message"),
    [(-1, "wrong sign"), (0.4, "gear ratio"), (30, "gear ratio")],
)
def test_one_effort_is_off_by_a_factor(factor, message):
    times, positions, efforts = (part[::5] for part in good_log("delta"))
    lines = warnings_for((times, positions, efforts * [1, factor, 1])).splitlines()
    blames = [line for line in lines if "likely" in line]
    assert len(blames) == 1
    assert "'motor2'" in blames[0]
    assert message in blames[0]


@pytest.mark.parametrize(
    ("change", "message", "amount"),
    [
        (lambda x, e: (x, e * [0.9, 1.1]), "efforts' scales", 0.1),
        (lambda x, e: (x, np.c_[e[:, 0], np.roll(e[:, 1], 5)]), "efforts' delays", 0.005),
        (lambda x, e: (np.add(x, [0, 0.1]), e), "positions likely have an offset", 0.1),
        (lambda x, e: (x * [1, 0.9], e), "positions' scale", -0.1),
    ],
)
def test_a_fault_that_the_masses_absorb_is_named(change, message, amount):
    times, positions, efforts = (part[:5000:2] for part in good_log("irsbot2"))
    (warning,) = mb.identify(robot_named("irsbot2"), (times, *change(positions, efforts))).warnings
    assert message in warning
    found = re.search(r"(\S+) for 'right_motor'", warning)[1]
    assert float(found) == pytest.approx(amount, rel=0.3)


def test_cogging_is_no_fault_of_the_recording():
    times, positions, efforts = (part[:5000:2] for part in good_log("irsbot2"))
    assert not warnings_for((times, positions, efforts + 0.4 * np.sin(60 * positions)), "irsbot2")


def test_an_axis_that_is_the_other_way_round():
    robot = mb.load(pendulum())
    times, positions, efforts = exact_log(robot, swinging())
    assert "gravity pulls 'hinge'" in mb.identify(robot, (times, -positions, -efforts)).warnings[0]


def test_positions_with_a_wrong_sign_or_gear_ratio():
    times, positions, efforts = (part[::5] for part in good_log("delta"))
    with pytest.raises(mb.UnreachableError, match="sign, zero, unit and gear ratio"):
        warnings_for((times, 30 * positions, efforts))
    warnings = warnings_for((times, positions * [1, -1, 1], efforts))
    assert "'motor2' moves from" in warnings
    assert "noise does not explain" in warnings


def test_a_description_that_was_right_already():
    robot = robot_named("delta")
    (warning,) = mb.identify(robot, measured(exact_log(robot, excitation("delta")))).warnings
    assert "no better" in warning


def test_a_heavy_rotor_is_no_wrong_gear_ratio():
    robot = mb.load(pendulum())
    truth = mb.load(pendulum(settings='<actuator joint="hinge" rotor_inertia="3"/>'))
    log = measured(exact_log(truth, swinging()))
    assert mb.identify(robot, log, tie_limbs=True).warnings == [
        "no limbs are identical, so none were tied"
    ]


def test_a_link_that_grows_beyond_belief():
    described = robot_named("delta")
    light = mb.load("delta", arguments={"platform_mass": 0.2})
    (warning,) = mb.identify(light, exact_log(described, swaying(described, 0.2))).warnings
    assert "the mass of 'platform' went from 0.2 kg to 1.1 kg" in warning
