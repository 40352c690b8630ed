import numpy as np
import pytest

import mb_dynamics as mb
from support import DATA, columns, robot_named, table

FOUR_BAR = DATA / "four_bar" / "robot.urdf"


def test_rows_come_at_each_interval_and_at_the_end(command):
    status, out, _ = command("simulate", FOUR_BAR, "--duration", 0.35, "--every", 0.1)
    rows = table(out.splitlines())
    assert status == 0
    assert rows["t"].tolist() == [0, 0.1, 0.2, 0.3, 0.35]
    assert rows.dtype.names[:3] + rows.dtype.names[-2:] == (
        "t",
        "crank_pin",
        "crank_pin_vel",
        "energy",
        "loop_gap",
    )
    expected = table(DATA / "four_bar" / "fall.csv")["crank_pin"][[0, 10, 20, 30, 35]]
    np.testing.assert_allclose(rows["crank_pin"], expected, atol=1e-9)


def test_the_efforts_of_torques_reproduce_their_motion(command, tmp_path):
    robot, efforts = DATA / "delta" / "robot.urdf", tmp_path / "efforts.csv"
    command("torques", robot, DATA / "delta" / "motion.csv", "-o", efforts)
    planned, motors = table(efforts), ["motor1", "motor2", "motor3"]
    initial = ",".join(f"{motor}_vel={planned[motor + '_vel'][0]}" for motor in motors)
    options = "--duration", 0.1, "--every", 0.1, "--efforts", efforts, "--initial", initial
    rows = table(command("simulate", robot, *options).out.splitlines())
    expected = columns(planned[np.isclose(planned["t"], 0.1)], motors)
    np.testing.assert_allclose(columns(rows[-1:], motors), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "-1"], "not a positive number"),
        (["--duration", "nan"], "not a positive number"),
        (["--duration", 1, "--tolerance", 0], "the tolerance is 0"),
        (["--duration", 1, "--initial", "crank=1"], "did you mean 'crank_pin'"),
        (["--duration", 1, "--initial", "crank_pin"], "is not NAME=VALUE"),
        (["--duration", 1, *["--initial", "crank_pin=1"] * 2], "gives crank_pin twice"),
        (["--duration", 1, "--initial", "crank_pin=nan"], "not finite"),
        (["--duration", 1, "--efforts", "nowhere.csv"], "nowhere.csv: No such file"),
        (["--duration", 1, "--efforts", DATA / "delta" / "efforts.csv"], "lacks the columns"),
        (["--duration", 1, "-o", "/nowhere/out.csv"], "/nowhere/out.csv: No such file"),
    ],
)
def test_bad_options_are_refused(command, options, message):
    status, out, err = command("simulate", FOUR_BAR, *options)
    assert (bool(status), out) == (True, "")
    assert message in err


def test_a_change_point_is_reported(command):
    sizes = "--arg", "coupler=0.9", "--arg", "rocker=0.5"
    options = "--duration", 0.2, "--initial", "crank_pin_vel=20", "--tolerance", 1e-12
    status, out, err = command("simulate", "four_bar", *sizes, *options)
    assert status == 0
    assert np.ptp(table(out.splitlines())["energy"]) < 1e-9
    assert err.startswith("t=0.120088 s: a change point of closing_pin. It took the branch")


def test_a_formulation_can_be_picked(command):
    options = "triple_pendulum", "--duration", 0.02, "--formulation"
    first, second = (command("simulate", *options, name).out for name in ("lagrange", "maximal"))
    assert first != second
    np.testing.assert_allclose(
        *(table(out.splitlines()).tolist() for out in (first, second)), atol=1e-12
    )


def test_a_file_applies_wrenches_and_a_payload(command, tmp_path):
    file = tmp_path / "loads.csv"
    file.write_text(
        "t,crank_pin_effort,force_x,crank_moment_y,payload_mass,note\n"
        "0,1,0,-2,0,\n0.05,1,10,-2,3,\n0.1,1,20,-2,0,\n"
    )
    options = "--duration", 0.1, "--every", 0.1, "--tolerance", 1e-12, "--efforts", file
    _, out, err = command("simulate", "slider_crank", *options)
    assert "ignored the columns note" in err
    expected = mb.Simulator(robot_named("slider_crank"), tolerance=1e-12)
    expected.set_wrench("piston", lambda t, q, v: [200 * t, 0, 0, 0, 0, 0])
    for mass in (0.0, 3.0):
        expected.payload = mass
        expected.step([3.0], 0.05)
    found = columns(table(out.splitlines()), expected.robot.joints)[-1]
    np.testing.assert_allclose(found, expected.positions, atol=1e-11)
    assert "would act on the task link" in command("simulate", "four_bar", *options).err


def test_initial_values_may_come_in_several_options(command):
    options = "--duration", 0.01, "--initial", "crank_pin=2", "--initial", "crank_pin_vel=3"
    first = table(command("simulate", FOUR_BAR, *options).out.splitlines())[0]
    assert (first["crank_pin"], first["crank_pin_vel"]) == pytest.approx((2, 3))


def test_efforts_timed_in_milliseconds_need_their_unit(command, tmp_path):
    def run(header, scale, *options):
        rows = (f"{row * scale},{row}\n" for row in range(11))
        (tmp_path / "efforts.csv").write_text("".join([header + "\n", *rows]))
        efforts = "--efforts", tmp_path / "efforts.csv"
        return command("simulate", FOUR_BAR, "--duration", 0.02, *efforts, *options)

    status, _, err = run("Zeit,M", 2, "--columns", "Zeit=t,M=crank_pin_effort")
    assert (status, '--columns "Zeit=t [ms]"' in err) == (1, True)
    found = run("Zeit,M", 2, "--columns", "Zeit=t,M=crank_pin_effort", "--columns", "Zeit=t [ms]")
    assert found == run("t,crank_pin_effort", 0.002)


def test_efforts_that_start_after_the_end_are_refused(command, tmp_path):
    (file := tmp_path / "efforts.csv").write_text("t,crank_pin_effort\n1700000000,0\n1700000001,1")
    assert "count t from 0" in command("simulate", FOUR_BAR, "--duration", 1, "--efforts", file).err
