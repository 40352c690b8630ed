"""A part that the robot carries for some of the log is named, and kept out of the description."""

import re

import numpy as np
import pytest
from identification.recordings import (
    efforts_along,
    measured,
    real_urdf,
    wandering,
    worst_relative_error,
)

import mb_dynamics as mb
from support import robot_named
from support.snippets import pendulum, two_link_arm
from support.sweeps import combinations, sampled

TIMES = np.arange(3000) / 200
SPANS = {
    "from 4.0 s to 9.0 s": (TIMES > 4) & (TIMES < 9),
    "from the start to 11.0 s": TIMES < 11,
    "from 1.5 s to 3.0 s, from 4.5 s to 6.0 s": TIMES % 3 > 1.5,
}


def carrying(truth, motion, is_there, mass=0.4):
    feedforward = mb.Feedforward(truth, coordinates=truth.actuators)
    efforts = [feedforward.along(*motion, payload=each) for each in (mass, 0.0)]
    return measured((TIMES, motion[0], np.where(is_there[:, None], *efforts)), step=1e-5)


def numbers_in(text):
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


@pytest.mark.parametrize(("name", "spans"), combinations(sampled(["arm", "delta"]), SPANS))
def test_its_mass_and_times_are_found(name, spans):
    robot = mb.load(two_link_arm()) if name == "arm" else robot_named(name)
    truth = mb.load(real_urdf(robot))
    motion = wandering(robot, TIMES, 0.7 if name == "arm" else 0.35, 1.2)
    found = mb.identify(robot, carrying(truth, motion, SPANS[spans]))
    (warning,) = found.warnings
    assert f"'{robot.mechanism.task.link}' likely carried a part" in warning
    mass, *times = numbers_in(warning)
    assert mass == pytest.approx(0.4, rel=0.05)
    assert times[: len(numbers_in(spans))] == pytest.approx(numbers_in(spans), abs=0.15)
    efforts = (efforts_along(each, motion) for each in (mb.load(found.urdf), truth))
    assert worst_relative_error(*efforts) < 0.005


def test_it_is_the_payload_if_only_that_is_fitted():
    robot = mb.load(two_link_arm())
    log = carrying(robot, wandering(robot, TIMES, 0.7, 1.2), TIMES > 6)
    found = mb.identify(robot, log, payload_only=True)
    assert found.payload.mass == pytest.approx(0.4, rel=0.03)
    assert "to the end. It is taken as the payload" in found.warnings[0]


@pytest.mark.parametrize(
    "error",
    [
        lambda t, v: np.sin(t),
        lambda t, v: 8 * np.exp(-(((t - 7) / 0.2) ** 2)),
        lambda t, v: np.sign(v) * (1 - t / 30),
    ],
)
def test_a_drift_a_push_or_a_gearbox_that_warms_up_is_no_part(error):
    robot = mb.load(pendulum())
    x, v, a = wandering(robot, TIMES, 0.9, 1.0)
    log = measured((TIMES, x, 1.2 * efforts_along(robot, (x, v, a)) + error(TIMES[:, None], v)))
    assert not any("carried" in warning for warning in mb.identify(robot, log).warnings)
