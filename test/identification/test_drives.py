"""Offsets, friction that depends on direction and load, and coupled motors."""

import numpy as np
import pytest
from identification.recordings import (
    efforts_along,
    fitted,
    real_urdf,
    wandering,
    wandering_log,
    worst_relative_error,
)

import mb_dynamics as mb
from support import assert_same_efforts, robot_named
from support.snippets import arm, pendulum, two_link_arm, urdf
from support.sweeps import sampled

TERMS = {"effort_offset": 3.0, "damping_asymmetry": -0.15, "load_friction": 0.12}
FRICTION = '<friction joint="{}" offset="3" damping_asymmetry="-0.15" load="0.12"/>'
DIFFERENTIAL = (
    '<transmission name="wrist"><type>transmission_interface/DifferentialTransmission</type>'
    '<actuator name="a"><role>actuator1</role><mechanicalReduction>20</mechanicalReduction>'
    '</actuator><actuator name="b"><role>actuator2</role>'
    "<mechanicalReduction>30</mechanicalReduction></actuator>"
    '<joint name="pitch"><role>joint1</role></joint><joint name="bend"><role>joint2</role></joint>'
    "</transmission>"
)
MOTORS = (
    '<motor name="a" rotor_inertia="4e-4" damping="2e-3" friction="0.1" load="0.1"/>'
    '<motor name="b" rotor_inertia="2e-4" damping="1e-3" friction="0.15"/>'
)


def wrist(settings="", transmission=DIFFERENTIAL):
    links = arm("pitch"), arm("bend", "pitch_link", xyz="1 0 0")
    return urdf(*links, transmission, settings=settings)


def terms_of(found):
    return {(e.name, e.quantity): e.fitted for e in found.estimates if e.quantity in TERMS}


def errors_of(found, truth, amplitude=0.9):
    """On another motion, and for holding its poses."""
    x, v, a = wandering(truth, np.linspace(0, 10, 300), amplitude, 1.0, seed=1)
    result = mb.load(found.urdf)
    return [
        worst_relative_error(efforts_along(result, motion), efforts_along(truth, motion))
        for motion in ((x, v, a), (x, 0 * v, 0 * a))
    ]


def test_the_regressor_has_the_whole_friction_law_and_the_motors():
    robot = mb.load(
        wrist(MOTORS.replace('name="b"', 'name="b" offset="0.1" damping_asymmetry="5e-4"'))
    )
    motion = wandering(robot, np.linspace(0, 2, 20), 0.9, 1.0)
    assert_same_efforts(efforts_along(robot, motion), mb.Feedforward(robot).along(*motion))


@pytest.mark.parametrize(
    ("name", "amplitude"), sampled([("arm", 1.5), ("delta", 0.4), ("irsbot2", 0.25)])
)
def test_only_the_drive_that_has_further_terms_gets_them(name, amplitude):
    robot = mb.load(two_link_arm()) if name == "arm" else robot_named(name)
    joint = robot.actuators[-1]
    settings = f"{FRICTION.format(joint)}</mb_dynamics>"
    truth = mb.load(real_urdf(robot).replace("</mb_dynamics>", settings))
    found = mb.identify(robot, wandering_log(truth, amplitude, 1.5))
    expected = {(joint, quantity): value for quantity, value in TERMS.items()}
    assert terms_of(found) == pytest.approx(expected, rel=0.15)
    assert max(errors_of(found, truth, amplitude)) < 0.005
    assert not found.warnings


def test_described_terms_are_corrected_in_place():
    losses, actuator = '<dynamics damping="0.4" friction="0.6"/>', '<actuator joint="hinge"/>'
    described = '<friction joint="hinge" offset="-1" load="0.3"/>'
    # There is no damping at all in one direction, which is the most that a description allows.
    real = '<friction joint="hinge" offset="1" damping_asymmetry="0.4"/>'
    robot, truth = (mb.load(pendulum(losses, actuator + each)) for each in (described, real))
    found = mb.identify(robot, wandering_log(truth, 1.5))
    assert found.urdf.count("<friction") == 1
    assert fitted(found, "hinge", "load_friction").fitted < 0.005
    assert max(errors_of(found, truth)) < 0.005


def test_an_offset_that_cannot_be_told_from_weight_stays_in_the_mass():
    lift = pendulum('<limit lower="-2" upper="2" effort="500" velocity="9"/>', kind="prismatic")
    lift = lift.replace('<axis xyz="0 1 0"/>', '<axis xyz="0 0 1"/>')
    truth = mb.load(lift.replace('value="2"', 'value="5"'))
    found = mb.identify(mb.load(lift), wandering_log(truth, 0.5))
    assert not terms_of(found)
    assert fitted(found, "hinge_link", "mass").fitted == pytest.approx(5, rel=0.005)


def test_the_motors_of_a_differential_from_their_own_efforts(tmp_path):
    truth = mb.load(wrist(MOTORS))
    times, positions, efforts = wandering_log(truth, 1.5, 1.5)
    rows = np.column_stack([times, positions, *truth.gearboxes.motor_efforts(efforts).values()])
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header="t,pitch,bend,a_effort,b_effort")
    (tmp_path / "wrist.urdf").write_text(wrist())
    found = mb.identify(mb.load(tmp_path / "wrist.urdf"), tmp_path / "log.csv")
    assert fitted(found, "b", "friction").fitted == pytest.approx(0.15, rel=0.03)
    assert fitted(found, "a", "rotor_inertia").fitted == pytest.approx(4e-4, rel=0.15)
    assert terms_of(found) == pytest.approx({("a", "load_friction"): 0.1}, rel=0.05)
    assert max(errors_of(found, truth)) < 0.005
    assert "a_output" not in found.urdf
    assert not found.warnings


def test_a_coupling_that_is_not_described_is_no_wrong_gear_ratio():
    light = wrist(MOTORS).replace('value="2"', 'value="0.01"').replace('="0.1" i', '="0.006" i')
    robot = mb.load(light.replace(MOTORS, "").replace(DIFFERENTIAL, ""), actuators="pitch,bend")
    (warning,) = mb.identify(robot, wandering_log(mb.load(light))).warnings
    assert "a motor that turns several joints" in warning
