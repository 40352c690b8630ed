"""The momentum observer on a Delta at 10 g, with 17-bit encoders and noisy efforts."""

from functools import cache

import numpy as np
import pytest
from controller import flaws
from controller.cell import Cell
from identification.recordings import exact_log, excitation, real

import mb_dynamics as mb
from mb_dynamics.controller.modes import Event
from mb_dynamics.trajectory.pick_place import pick_and_place
from mb_dynamics.trajectory.waypoints import Waypoints
from support import robot_named
from support.sweeps import long_test, sampled, seeds

XYZ, CYCLE = ["x", "y", "z"], 0.38
THRESHOLD = 32.0


@cache
def identified():
    """Fit the description to a robot with friction, rotors, and masses that are 20 % off."""
    times, positions, efforts = exact_log(real("delta"), excitation("delta"))
    noise = np.random.default_rng(0).normal(0.0, 0.02 * 160, efforts.shape)
    log = times, np.rint(positions / flaws.COUNT) * flaws.COUNT, efforts + noise
    return mb.load(mb.identify(robot_named("delta"), log).urdf)


@cache
def cycle():
    return pick_and_place(XYZ, robot_named("delta").home_coordinates, CYCLE, approach_time=0.001)


def noisy_cell(seed=0, jitter=0.0, **tuning):
    link, tuning = flaws.industrial(160.0, seed, jitter), {"max_contact_force": THRESHOLD} | tuning
    cell = Cell(identified(), body=real("delta"), link=link, **tuning)
    cell.finish(cell.send(XYZ, (0.3, cycle().points[0, 0])))
    return cell


def start_cycle(cell):
    return cell.admission.submit(cycle(), 0).goal


def detection_time(seed, payload=0.0):
    """Return the milliseconds from a push of 50 N, at a random time and direction, to the fault."""
    cell = noisy_cell(seed, payload_tolerance=0.2 * bool(payload))
    random = np.random.default_rng(seed)
    if payload:
        cell.carry(payload)
        assert cell.finish(start_cycle(cell)) == "finished"
    goal, direction = start_cycle(cell), random.normal(size=3)
    cell.run(random.uniform(0.0, 0.3))
    cell.push(50 * direction / np.linalg.norm(direction))
    pushed_at = len(cell.rows)
    outcome = cell.finish(goal)
    delay = len(cell.rows) - pushed_at - 1
    assert "max_contact_force" in outcome
    cell.push([0])
    cell.run(0.45)
    assert np.abs(cell.velocities).max() < 0.05
    return delay


@pytest.mark.parametrize("payload", [0.0, 1.0])
@pytest.mark.parametrize("seed", seeds(4))
def test_a_contact_of_50_newtons_stops_the_robot_within_10_ms(seed, payload):
    assert detection_time(seed, payload) <= 10


@pytest.mark.parametrize("jitter", [0.0, 1e-4])
def test_clean_cycles_raise_no_alarm(jitter):
    cell = noisy_cell(jitter=jitter, payload_tolerance=0.2)
    assert {cell.finish(start_cycle(cell)) for _ in range(5)} == {"finished"}


@long_test
def test_a_thousand_clean_cycles_raise_no_alarm():
    cell = noisy_cell(payload_tolerance=0.2)
    for number in range(1000):
        cell.carry(float(number % 2))
        goal = start_cycle(cell)
        cell.run(CYCLE)
        assert cell.finish(goal) == "finished"
        cell.rows.clear()


@pytest.mark.parametrize("seed", seeds(3))
def test_one_move_weighs_a_kilogram_to_3_percent(seed):
    cell = noisy_cell(seed, max_contact_force=0.0)
    cell.carry(1.0, announced=0.0)
    there = slice(len(cycle().times) // 2 + 1)
    goal = cell.admission.submit(
        Waypoints(XYZ, cycle().times[there], cycle().points[there]), 0
    ).goal
    assert cell.finish(goal) == "finished"
    assert cell.supervisor.payload_mass(goal) == pytest.approx(1.0, rel=0.03)


@pytest.mark.parametrize("scaling", [1.0, 0.2])
@pytest.mark.parametrize(
    ("mass", "verdict"), [(1.0, "finished"), (1.1, "finished"), (0.0, "missing"), (2.0, "doubled")]
)
def test_a_wrong_part_ends_the_move_without_a_fault(mass, verdict, scaling):
    cell = noisy_cell(payload_tolerance=0.2)
    cell.commander.pacing.set_scaling(scaling)
    cell.carry(mass, announced=1.0)
    assert verdict in cell.finish(start_cycle(cell))
    cell.run(0.2)
    assert cell.state == "holding"
    assert np.abs(cell.velocities).max() < 0.2


@pytest.mark.parametrize(
    ("scaling", "when"), sampled([(1.0, 0.13), (0.2, 0.7), (1.0, 0.09), (1.0, 0.25)], 2)
)
def test_a_dropped_part_is_told(scaling, when):
    cell = noisy_cell(payload_tolerance=0.2)
    cell.commander.pacing.set_scaling(scaling)
    cell.carry(1.0)
    goal = start_cycle(cell)
    cell.run(when)
    cell.carry(0.0, announced=1.0)
    outcome = cell.finish(goal)
    cell.run(0.5)
    assert outcome.startswith("aborted")
    assert "the part was dropped" in outcome + cell.fault


def test_a_contact_with_a_part_in_hand_is_not_called_a_drop():
    cell = noisy_cell(payload_tolerance=0.2)
    cell.carry(1.0)
    goal = start_cycle(cell)
    cell.run(0.12)
    cell.push([-60, 0, 0])
    cell.finish(goal)
    cell.push([0])
    cell.run(0.5)
    assert "hit something" in cell.fault
    assert "dropped" not in cell.fault
    assert cell.supervisor.fire(Event.RESET)
    assert cell.finish(cell.move_to([0, 0, -0.75])) == "finished"


@pytest.mark.parametrize(
    ("name", "wrench"),
    [("delta4", [10, -20, 30, 0, 0, 1.5]), ("irsbot2", [-15, 0, 25, 0, 0, 0])],
)
def test_the_wrench_is_found_in_motion(name, wrench):
    cell = Cell(name)
    cell.push(wrench)
    cell.move_to(cell.robot.home_coordinates + 0.08)
    cell.run(0.02)
    for _ in range(20):
        cell.run(0.005)
        assert np.abs(cell.controller.momentum.wrench - wrench).max() < 1.0


def test_a_moment_has_its_own_limit():
    cell = Cell("delta4", max_contact_force=30.0, max_contact_moment=1.0)
    cell.run(0.1)
    cell.push([0, 0, 0, 0, 0, 2])
    cell.run(0.02)
    assert "max_contact_moment" in cell.fault


def test_without_measured_efforts_the_robot_is_not_left_unguarded():
    def link(state):
        return [state._replace(efforts=state.efforts * np.nan)]

    cell = Cell("delta", link=link, max_contact_force=THRESHOLD)
    assert "have no efforts" in cell.finish(cell.move(0.3, 1.0))


def test_lost_states_are_no_contact():
    cell, random = noisy_cell(), np.random.default_rng(0)
    cell.link = flaws.chained(cell.link, lambda state: [state] * (random.random() > 0.02))
    assert {cell.finish(start_cycle(cell)) for _ in range(5)} == {"finished"}


@pytest.mark.parametrize(
    ("mass", "verdict"), [(0.0, "missing"), (1.0, "finished"), (2.0, "doubled")]
)
def test_even_a_move_of_5_mm_waits_for_the_verdict_on_its_part(mass, verdict):
    cell = Cell("delta", payload_tolerance=0.2)
    cell.run(0.1)
    cell.carry(mass, announced=1.0)
    assert verdict in cell.finish(cell.move_to([0.005, 0, -0.75]))
