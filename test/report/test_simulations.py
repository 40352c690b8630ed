"""Reports on what `simulate` writes, and on mechanisms that cannot be driven."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

DATA = Path(__file__).parent.parent / "data"
STICKY = '<dynamics friction="10"/>'


@pytest.fixture
def simulate(run, tmp_path):
    def write(*arguments):
        status, messages = run("simulate", *arguments, "-o", tmp_path / "result.csv")
        assert status == 0, messages
        return tmp_path / "result.csv"

    return write


@pytest.mark.parametrize("options", [[], ["--tolerance", "1e-11", "--every", "0.05"]])
def test_a_fall_has_the_energy_and_the_reactions_of_a_pendulum(
    report, simulate, geared_arm, options
):
    page = report(geared_arm, simulate(geared_arm, "--duration", "0.4", *options))
    _, angle = page.curve("Joint positions", "hinge")
    height = 0.5 * np.sin(angle)
    assert page.curve("Energy", "potential")[1] == approx(2 * 9.81 * height, abs=1e-4)
    assert page.curve("Energy", "kinetic")[1] == approx(-2 * 9.81 * height, abs=1e-4)
    assert not page.curve("Efforts", "hinge")[1].any()
    inertia = 0.5 + 0.1
    speed_squared, acceleration = -4 * 9.81 * height / inertia, -9.81 * np.cos(angle) / inertia
    rise = 0.5 * acceleration * np.cos(angle) - height * speed_squared
    assert page.curve("Force on the base", "z")[1] == approx(-2 * (9.81 + rise), abs=1e-3)


def test_free_hinges_bear_no_moment_however_fast_they_turn(report, simulate):
    start = "--initial", "hinge2=1,hinge3_vel=300"
    options = "--duration", "0.05", "--tolerance", "1e-11"
    page = report("triple_pendulum", simulate("triple_pendulum", *options, *start))
    for hinge in ("hinge1", "hinge2", "hinge3"):
        assert page.numbers("Reaction in each joint", hinge)[2:] == [0, 0]


def test_a_stop_takes_the_effort(report, simulate, geared_arm, csv):
    options = "--efforts", csv(t=[0], hinge_effort=20)
    page = report(geared_arm, simulate(geared_arm, "--duration", "1", *options), *options)
    assert page.curve("Joint positions", "hinge")[1][-1] == 2
    assert page.curve("Joint moments", "hinge")[1][-1] == approx(-9.81 * np.cos(2), rel=1e-4)


def test_reactions_are_left_out_where_friction_holds_a_loop(report, simulate, tmp_path):
    text = (DATA / "four_bar/robot.urdf").read_text()
    (robot := tmp_path / "sticky.urdf").write_text(text.replace("<axis", STICKY + "<axis", 1))
    page = report(robot, simulate(robot, "--duration", "0.5", "--initial", "crank_pin_vel=5"))
    is_held = page.curve("Speeds", "crank_pin")[1] == 0
    assert 0 < is_held.mean() < 1
    assert (np.isnan(page.curve("Joint forces", "crank_pin")[1]) == is_held).all()
    assert "'crank_pin' is held by a stop or by friction" in page.cautions


def test_efforts_are_shown_only_if_they_are_those_that_acted(report, simulate, geared_arm, csv):
    efforts = csv("efforts.csv", t=[0, 0.2, 0.3], hinge_effort=[0, 0, 3])
    result = simulate(geared_arm, "--duration", "0.3", "--efforts", efforts)

    times, shown = report(geared_arm, result, "--efforts", efforts).curve("Efforts", "hinge")
    assert shown == approx(np.interp(times, [0.2, 0.3], [0, 3]))

    others = csv("others.csv", t=[0], hinge_effort=0.1)
    for options, reason in (([], "0.2 s on, it is not a free"), (["--efforts", others], "0 s on")):
        page = report(geared_arm, result, *options)
        assert f"efforts are not known: from {reason}" in page.cautions
        assert all("Not shown" in page.text(section) for section in ("motors", "reactions"))
        assert "Peak effort" not in page.root.text_content()
        assert page.curve("Speeds", "hinge")[1].any()


def test_a_simulated_payload_and_wrench_count(report, simulate, geared_arm, csv, tmp_path):
    tip = """<link name="tip"/><joint name="mount" type="fixed">
        <parent link="arm"/><child link="tip"/><origin xyz="1 0 0"/></joint></robot>"""
    (robot := tmp_path / "tip.urdf").write_text(geared_arm.read_text().replace("</robot>", tip))
    # The force at the tip bears the payload and half the arm, so that nothing moves.
    loads = csv(t=[0], hinge_effort=0, payload_mass=3, force_z=4 * 9.81)
    options = "--task", "tip", "--efforts", loads
    page = report(robot, simulate(robot, "--duration", "0.1", *options), *options)
    assert page.curve("Force on the base", "z")[1] == approx(-9.81, rel=1e-5)

    options = "--task", "tip", "--efforts", csv(t=[0], hinge_effort=0, payload_mass=3)
    page = report(robot, simulate(robot, "--duration", "0.3", *options), *options)
    fall = -np.sin(page.curve("Joint positions", "hinge")[1])
    assert page.curve("Energy", "kinetic")[1] == approx(4 * 9.81 * fall, abs=1e-3)


def test_the_simulation_of_another_robot_is_not_taken_for_this_one(run, report, simulate):
    result = simulate("triple_pendulum", "--duration", "0.2", "--initial", "hinge1=0.3")
    page = report("triple_pendulum", result, "--arg", "mass=2")
    assert "at 0 s the file's energy is" in page.cautions
    assert [curve["name"] for curve in page.chart("Energy")["series"]] == ["total"]

    result = simulate("four_bar", "--duration", "0.1")
    status, message = run("report", "four_bar", result, "--arg", "rocker=0.95")
    assert status
    assert "result.csv:2: these positions leave a loop of four_bar open by 0.05 m" in message


def test_without_actuators_each_section_is_there_or_says_why(report):
    page = report("triple_pendulum")
    assert "simulation from rest at home" in page.text("origin")
    for section in ("motors", "workspace"):
        assert "has no actuators" in page.text(section)
    assert "Not shown" in page.text("singularities")
    assert page.curve("Energy", "kinetic")[1].max() > 30
    assert abs(page.curve("Energy", "total")[1]).max() < 1e-2
    assert page.numbers("Reaction in each joint", "hinge1")[0] > 3 * 9.81


def test_uncontrolled_dofs_are_named_in_place_of_the_workspace(report):
    page = report(DATA / "five_bar/robot.urdf", "--actuators", "motor0", "--task", "tool:x,z")
    assert "simulation" in page.text("origin")
    assert "too few actuators" in page.text("workspace")
    assert "is underactuated" in page.text("singularities")
    assert page.curve("Loop gap", "largest loop closure error")[1].max() < 1e-9


def test_a_mechanism_at_an_equilibrium_gets_an_initial_velocity(report, geared_arm, tmp_path):
    hanging = geared_arm.read_text().replace("0.5 0 0", "0 0 -0.5")
    (robot := tmp_path / "hanging.urdf").write_text(hanging[: hanging.index("<mb_")] + "</robot>")
    page = report(robot)
    assert "with an initial velocity at hinge" in page.text("origin")
    assert np.ptp(page.curve("Joint positions", "hinge")[1]) > 0.4


def test_positions_from_another_program_are_played_back(report):
    page = report(DATA / "triple_pendulum/robot.urdf", DATA / "triple_pendulum/fall.csv")
    assert "differentiation" in page.cautions
    assert "Not shown" in page.text("reactions")
    kinetic, total = (page.curve("Energy", name)[1] for name in ("kinetic", "total"))
    assert np.median(abs(total - total[0])) < 1e-3 * kinetic.max()


def test_a_joint_that_has_sunk_into_its_stop_is_held(report, simulate):
    page = report("delta", simulate("delta", "--duration", "1"))
    assert page.curve("Joint positions", "elbow2")[1][-1] == approx(0.15, abs=1e-3)
    assert np.isnan(page.curve("Force on the base", "z")[1][-1])
    assert "beyond its limit" not in page.cautions
