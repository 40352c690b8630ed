import numpy as np
import pytest

from support import columns, table

CYCLE = "x,y,z,payload_mass\n-0.15,0,-0.8,1\n0.15,0,-0.8,0\n-0.15,0,-0.8,0"
MOTORS = ["motor1", "motor2", "motor3"]


@pytest.fixture
def plan(command, tmp_path):
    def run(text, *options):
        (tmp_path / "points.csv").write_text(text)
        return command("plan", "delta", tmp_path / "points.csv", *options)

    return run


@pytest.mark.parametrize(
    "options", [(), ("--lift", 0.025), ("--blend", 0.01, "--effort-share", 0.5)]
)
def test_torques_reads_the_motion_and_finds_it_within_the_share(plan, command, tmp_path, options):
    assert plan(CYCLE, *options, "-o", tmp_path / "motion.csv").status == 0
    motion = table(tmp_path / "motion.csv")
    np.testing.assert_allclose(np.diff(motion["t"]), 1e-3)
    (change,) = np.flatnonzero(np.diff(motion["payload_mass"])) + 1
    assert np.array_equal(columns(motion, "xyz")[[0, change, -1], 0], [-0.15, 0.15, -0.15])
    assert not columns(motion, "xyz", "_vel")[[0, change, -1]].any()
    assert motion["z"].max() == pytest.approx(-0.775 if "--lift" in options else -0.8)
    status, out, err = command("torques", "delta", tmp_path / "motion.csv")
    assert (status, err) == (0, "")
    peak = np.abs(columns(table(out.splitlines()), MOTORS, "_effort")).max() / 160
    assert 0.97 < peak / (0.5 if "--effort-share" in options else 0.8) <= 1


def test_points_may_be_of_the_actuators_and_in_other_units(plan):
    out = plan("motor1 [deg];motor2 [deg];motor3 [deg]\n0;0;0\n22,5;10;0\n").out
    np.testing.assert_allclose(
        columns(table(out.splitlines()), MOTORS)[-1], np.radians([22.5, 10, 0])
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n0,0,-0.8\n", "at least two points"),
        ("x,y\n0,0\n1,1\n", "lacks the columns z"),
        ("x,y,z\n0,0,-0.8\n0,0,-800\n", "lines 2 to 3: the goal is impossible"),
        ("x,y,z\n" + "0,0,-0.8\n" * 3000, "more than 2000 points"),
        ("x,y,z\n" + "0,0,-0.8000\n" * 8 + "0,0,-0.", "the last row looks cut off"),
    ],
    ids=range(5),
)
def test_bad_points_write_nothing(plan, tmp_path, text, cause):
    status, _, err = plan(text, "-o", tmp_path / "motion.csv")
    assert status == 1
    assert cause in err
    assert not (tmp_path / "motion.csv").exists()
