"""What a fit finds, from simulated recordings."""

import numpy as np
import pytest
from identification.recordings import (
    controlled_log,
    exact_log,
    excitation,
    feedforward_error,
    fitted,
    good_fit,
    good_log,
    measured,
    prediction_error,
    reaching,
    real,
    real_urdf,
)

import mb_dynamics as mb
from mb_dynamics.model.spatial import Inertia
from support import DATA, robot_named
from support.families import delta, random_design
from support.snippets import BOB_INERTIA, pendulum, two_link_arm
from support.sweeps import sampled


def assert_physically_consistent(robot):
    for inertia in robot.mechanism.links.values():
        least, middle, greatest = np.linalg.eigvalsh(inertia.rotational)
        assert inertia.mass > 0 or inertia.is_zero
        assert least >= 0
        assert least + middle >= greatest * (1 - 1e-12)
    assert all(min(joint.damping, joint.friction) >= 0 for joint in robot.mechanism.joints)


@pytest.mark.parametrize("name", sampled(["delta", "irsbot2"]))
def test_a_robot_under_feedback_is_predicted_within_one_percent(name):
    robot, truth = robot_named(name), real(name)
    found = mb.identify(robot, measured(controlled_log(truth, excitation(name), robot)))
    assert feedforward_error(robot.urdf, truth) > 0.2
    assert feedforward_error(found.urdf, truth) < 0.01
    assert found.error_after < 0.01 < 0.15 < found.error_before
    # A command that is held for a step acts half a step after it was recorded.
    assert found.delay == pytest.approx(-0.0005, abs=1e-4)
    assert not found.warnings
    assert_physically_consistent(mb.load(found.urdf))


def test_the_deviations_tell_how_wrong_the_values_are():
    truth, found = real("delta").mechanism, good_fit("delta")
    expected = {(name, "mass"): inertia.mass for name, inertia in truth.links.items()}
    for joint in truth.joints:
        expected |= {(joint.name, key): getattr(joint, key) for key in ("damping", "friction")}
    known = [e for e in found.estimates if (e.name, e.quantity) in expected]
    misses = [(e.fitted - expected[e.name, e.quantity]) / e.deviation for e in known]
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 2
    assert fitted(found, "motor1", "friction").determined > 0.95
    assert fitted(found, "platform", "mass").determined > 0.8


def test_what_the_recording_cannot_tell_stays_as_described():
    # The platform never turns.
    for quantity in ("center_x", "center_y", "center_z"):
        estimate = fitted(good_fit("delta"), "platform", quantity)
        assert estimate.determined < 1e-3
        assert estimate.fitted == pytest.approx(estimate.described, abs=1e-6)
    assert fitted(good_fit("delta"), "elbow_bar1", "mass").fitted == pytest.approx(0.06, rel=0.05)


def test_efforts_that_no_body_needs_still_give_a_possible_one():
    times, positions, efforts = (part[::5] for part in good_log("delta"))
    assert_physically_consistent(
        mb.load(mb.identify(robot_named("delta"), (times, positions, -efforts)).urdf)
    )


def test_a_tool_that_the_description_forgot():
    robot = robot_named("delta")
    log = measured(exact_log(robot, excitation("delta"), payload=8.0))
    found = mb.identify(robot, log)
    assert fitted(found, "platform", "mass").fitted == pytest.approx(9.1, rel=0.02)
    assert fitted(found, "arm1", "mass").fitted == pytest.approx(1.4, rel=0.2)


def test_idle_degrees_of_freedom_stay_exact():
    robot = mb.load(delta(ball_joints=True).urdf(frames=3))
    truth = mb.load(real_urdf(robot))
    found = mb.identify(robot, measured(exact_log(truth, excitation("delta"))))
    assert prediction_error(found.urdf, truth) < 0.01
    assert fitted(found, "rod0a", "mass").fitted != pytest.approx(0.14, rel=1e-3)
    assert mb.load(found.urdf).warnings == robot.warnings == []


def test_redundant_actuators_may_have_internal_forces():
    robot = mb.load(delta((0.35,) * 4).urdf())
    truth, motion = mb.load(real_urdf(robot)), excitation("delta")
    times, positions, efforts = exact_log(truth, motion)
    feedforward = mb.Feedforward(robot)
    moves = [
        feedforward.actuators_along(motion.x, 0 * motion.x + axis, motion.x) for axis in np.eye(3)
    ]
    internal = np.linalg.svd(np.stack([each.velocities for each in moves], axis=1))[2][:, -1]
    internal *= np.sign(internal[:, :1])
    found = mb.identify(robot, measured((times, positions, efforts + 10 * internal)))
    assert prediction_error(found.urdf, truth) < 0.01
    assert not found.warnings


def test_a_random_mechanism_with_springs_gears_and_passive_friction():
    robot = mb.load(random_design("planar", 0).urdf(cuts=[0, 0], frames=[0, 0]))
    truth = mb.load(real_urdf(robot))
    log = measured(exact_log(truth, mb.excite(robot, duration=10, every=0.002)), step=1e-5)
    assert prediction_error(mb.identify(robot, log).urdf, truth, 0.1) < 0.01


def test_passive_joints_get_friction_only_if_the_recording_shows_it():
    truth = real("delta", passive_friction=0.1)
    found = mb.identify(robot_named("delta"), measured(exact_log(truth, excitation("delta"))))
    assert prediction_error(found.urdf, truth) < 0.005
    assert fitted(found, "elbow1", "friction").fitted > 0.05
    assert not any(estimate.name == "elbow1" for estimate in good_fit("delta").estimates)


def test_a_log_without_offsets_or_further_friction_gets_none():
    assert "<friction" not in good_fit("delta").urdf


def test_a_point_mass_may_grow_an_inertia():
    point = two_link_arm().replace('ixx="0.01" iyy="0.1" izz="0.1"', 'ixx="0" iyy="0" izz="0"')
    truth = mb.load(two_link_arm())
    found = mb.identify(mb.load(point), exact_log(truth, reaching()))
    # The elbow's rotor does not turn with the shoulder, so it cannot stand in for the link.
    link = mb.load(found.urdf).mechanism.links["elbow_link"]
    assert link.about(np.zeros(3))[1, 1] == pytest.approx(BOB_INERTIA, rel=1e-3)


def test_actuators_that_the_file_does_not_declare_get_rotors_too():
    robot = mb.load(DATA / "cases/rotor-unfitted/robot.urdf", actuators=["j1", "j2"])
    found = mb.identify(robot, DATA / "cases/rotor-unfitted/log.csv")
    result = mb.load(found.urdf).mechanism
    assert result.reflected_inertias == pytest.approx({"j1": 0.4, "j2": 0.1}, rel=0.01)
    assert [result.links[name].mass for name in "uw"] == pytest.approx([2, 1], rel=0.01)
    assert not found.warnings


def test_tied_limbs_stay_identical_however_their_frames_are_turned():
    design = delta()
    for pair in design.pairs:  # so that all limbs are cut alike
        pair.extras = "" if pair.second == "platform" or pair.first.endswith("b") else " "
    robot = mb.load(design.urdf(frames=5))
    truth = mb.load(real_urdf(robot, alike=True))
    found = mb.identify(robot, measured(exact_log(truth, excitation("delta"))), tie_limbs=True)
    assert ["arm0", "arm1", "arm2"] in found.tied
    assert not found.warnings
    assert prediction_error(found.urdf, truth) < 0.01
    result = mb.load(found.urdf)
    efforts = mb.Feedforward(result)(result.home_coordinates, [0, 0, 1], [0, 0, 20])
    np.testing.assert_allclose(efforts, efforts[0], rtol=1e-4)


def test_a_payload_alone():
    robot, payload = mb.load(two_link_arm()), mb.Payload(3.0, (0.03, 0, 0.08), (0.02, 0.03, 0.02))
    log = measured(exact_log(robot, reaching(), payload=payload), step=1e-7, noise=2e-4)
    found = mb.identify(robot, log, payload_only=True)
    assert found.payload.mass == pytest.approx(payload.mass, rel=0.005)
    np.testing.assert_allclose(found.payload.center, payload.center, atol=1e-3)
    assert found.payload.inertia[1, 1] == pytest.approx(0.03, rel=0.05)
    assert not found.warnings

    before, after = robot.mechanism.links, mb.load(found.urdf).mechanism.links
    carrier = robot.mechanism.task.link
    together = before[carrier] + Inertia(payload.mass, payload.center, payload.inertia)
    np.testing.assert_allclose(after[carrier].center, together.center, atol=1e-3)
    assert [name for name in before if before[name].mass != after[name].mass] == [carrier]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": 0}, "positive frequency"),
        ({"cutoff": 400}, "allows 114 at most"),
        ({"friction_velocity": -1}, "friction velocity"),
        ({"tie_limbs": True, "payload_only": True}, "no limbs to tie"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mb.identify(robot_named("delta"), good_log("delta"), **options)


def test_robots_that_cannot_be_fitted_are_refused():
    with pytest.raises(mb.DescriptionError, match="needs a task link"):
        mb.identify(mb.load(pendulum()), "log.csv", payload_only=True)
    massless = pendulum().replace('value="2"', 'value="0"')
    with pytest.raises(mb.DescriptionError, match="rough masses"):
        mb.identify(mb.load(massless, trust=["inertia"]), "log.csv")
    with pytest.raises(mb.DescriptionError, match="no actuators"):
        mb.identify(mb.load(pendulum(settings="")), "log.csv")
