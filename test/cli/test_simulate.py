import numpy as np
import pytest

from support import DATA, columns, table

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
