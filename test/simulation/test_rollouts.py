from xml.etree import ElementTree

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.core import cache
from support import robot_named
from support.simulating import run, swaying_efforts, with_dynamics
from support.sweeps import sampled


def with_scaled_links(robot, scales):
    root = ElementTree.fromstring(robot.urdf)
    for name, scale in scales.items():
        for element in root.findall(f"link[@name='{name}']/inertial/*"):
            if element.tag != "origin":
                element.attrib = {key: repr(float(float(v) * scale)) for key, v in element.items()}
    return mb.load(ElementTree.tostring(root, encoding="unicode"))


def random_efforts(robot, runs, steps):
    gains = np.random.default_rng(0).uniform(0.7, 1.3, (runs, 1, len(robot.actuators)))
    return swaying_efforts(robot, steps) * gains


def stepped(simulator, efforts):
    return [run(simulator, 1e-3, effort=effort).positions for effort in efforts]


@pytest.mark.parametrize("tolerance", [None, 1e-10])
@pytest.mark.parametrize("name", sampled(["delta", "delta4"]))
def test_each_run_is_that_of_a_robot_with_its_masses(name, tolerance):
    robot, masses = robot_named(name), np.array([0.0, 0.4, 1.5])
    factors = np.random.default_rng(1).uniform(0.5, 2.0, (3, 3))
    scales = dict(zip(("platform", "arm2", "rod1b"), factors, strict=True))
    efforts = random_efforts(robot, 3, 40)
    simulator = mb.Simulator(robot, tolerance=tolerance)
    runs = simulator.rollouts(efforts, 1e-3, mass_scale=scales, payload=masses)
    assert runs.positions.shape == runs.velocities.shape == (3, 40, len(robot.joints))
    assert (runs.diverged.tolist(), runs.errors) == ([False] * 3, {})
    own = with_scaled_links(robot, {link: factors[2] for link, factors in scales.items()})
    reference = mb.Simulator(own, tolerance=1e-11)
    reference.payload = masses[2]
    np.testing.assert_allclose(runs.positions[2], stepped(reference, efforts[2]), atol=1e-9)
    np.testing.assert_allclose(runs.velocities[2, -1], reference.velocities, atol=1e-8)


def test_runs_start_from_the_simulator_which_stays_as_it_is():
    robot = with_dynamics("delta", "motor.", friction=1.0)
    simulator, efforts = mb.Simulator(robot), random_efforts(robot, 2, 150)
    simulator.payload = mb.Payload(0.3, (0.1, 0, 0))
    simulator.set_wrench("platform", [1, 2, 3, 0, 0, 0])
    before = run(simulator, 0.02, 1e-3).positions
    runs = simulator.rollouts(efforts, 1e-3)
    assert (simulator.time, simulator.positions.tolist()) == (pytest.approx(0.02), before.tolist())
    simulator.payload = simulator.payload  # A run begins by taking its loads, which rounds anew.
    np.testing.assert_array_equal(runs.positions[1], stepped(simulator, efforts[1]))


def test_a_failed_run_is_marked_and_no_result_depends_on_it_or_on_the_threads(monkeypatch):
    robot = robot_named("delta")
    simulator, efforts = mb.Simulator(robot), random_efforts(robot, 11, 30)
    options = {"mass_scale": {"platform": np.linspace(0.5, 2.0, 11)}, "payload": 0.2}
    clean = simulator.rollouts(efforts, 1e-3, threads=1, **options)
    efforts[3, 10:], efforts[7, 20, 1] = 1e200, np.nan
    monkeypatch.setattr(cache, "write", lambda *_: pytest.fail("something was compiled again"))
    for threads in (1, 2, 5):
        runs = simulator.rollouts(efforts, 1e-3, threads=threads, **options)
        assert np.flatnonzero(runs.diverged).tolist() == list(runs.errors) == [3, 7]
        assert "step 10: " in runs.errors[3]
        assert "step 20: an effort is not finite" in runs.errors[7]
        expected = np.array(clean[:2])
        expected[:, 3, 10:] = expected[:, 7, 20:] = np.nan
        np.testing.assert_array_equal(runs[:2], expected)


def test_a_run_through_a_change_point_is_finished_by_the_general_solver():
    robot = mb.load("four_bar", arguments={"coupler": 1.0, "rocker": 0.4})
    simulator, efforts = mb.Simulator(robot), np.zeros((2, 30, 1))
    simulator.reset({"crank_pin": 0.3}, {"crank_pin": -15})
    runs = simulator.rollouts(efforts, 1e-3)
    np.testing.assert_array_equal(runs.positions[1], stepped(simulator, efforts[1]))
    assert simulator.change_points


@pytest.mark.parametrize("shape", [(0, 5, 3), (2, 0, 3)])
def test_there_may_be_nothing_to_do(shape):
    runs = mb.Simulator(robot_named("delta")).rollouts(np.zeros(shape), 1e-3)
    assert runs.positions.shape[:2] == shape[:2]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"efforts": np.zeros((5, 3))}, r"shape \(runs, steps, 3\)"),
        ({"efforts": np.zeros((2, 5, 4))}, "must have shape"),
        ({"dt": 0}, "dt is 0"),
        ({"mass_scale": {"platfrom": 1}}, "did you mean 'platform'"),
        ({"mass_scale": {"platform": [1, 1, 1]}}, r"must have shape \(2,\)"),
        ({"mass_scale": {"platform": [1, -1]}}, "must not be negative"),
        ({"payload": [1, -1]}, "negative"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_bad_arguments_are_refused(changed, message):
    arguments = {"efforts": np.zeros((2, 5, 3)), "dt": 1e-3} | changed
    with pytest.raises(ValueError, match=message):
        mb.Simulator(robot_named("delta")).rollouts(**arguments)


def test_a_wrench_function_that_fails_in_one_run_spoils_no_other():
    simulator, efforts = mb.Simulator(robot_named("slider_crank")), np.zeros((3, 20, 1))
    simulator.set_wrench("piston", lambda t, q, v: [0 if abs(v[0]) < 5 else np.nan, 0, 0, 0, 0, 0])
    efforts[1] = 500
    runs = simulator.rollouts(efforts, 1e-3)
    assert runs.diverged.tolist() == [False, True, False]
    assert "the wrench on 'piston'" in runs.errors[1]
    np.testing.assert_array_equal(runs.positions[2], stepped(simulator, efforts[2]))
