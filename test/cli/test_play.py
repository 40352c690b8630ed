"""How `play` reads its motion. test/ros/test_identification.py plays one on the node."""

import numpy as np
import pytest
from scipy.interpolate import BPoly

from mb_dynamics.cli.play import _read_motion
from support import robot_named

HEADER = "t,x,y,z,x_vel,y_vel,z_vel,x_acc,y_acc,z_acc,payload_mass"


def test_times_start_at_zero_and_a_load_is_not_dropped_unasked(tmp_path):
    (path := tmp_path / "motion.csv").write_text(
        f"{HEADER}\n5,1,2,3,4,5,6,7,8,9,2\n6,1,2,3,4,5,6,7,8,9,2"
    )
    with pytest.raises(ValueError, match=r'cannot send payload_mass.*--columns "payload_mass="'):
        _read_motion(str(path), robot_named("delta"))
    names, times, points = _read_motion(str(path), robot_named("delta"), "payload_mass=")
    assert (names, times.tolist()) == (list("xyz"), [0, 1])
    np.testing.assert_array_equal(points, [np.arange(1, 10).reshape(3, 3)] * 2)


def test_a_repeated_time_is_refused(tmp_path):
    (path := tmp_path / "motion.csv").write_text(HEADER + "\n0,0,0,0,0,0,0,0,0,0,0" * 2)
    with pytest.raises(ValueError, match="csv:3: t does not increase"):
        _read_motion(str(path), robot_named("delta"))


def test_rounded_positions_are_sent_as_one_smooth_curve(tmp_path):
    t = np.arange(800) / 1000
    x, a = 0.1 * np.sin(9 * t), -8.1 * np.sin(9 * t)
    rows = np.column_stack([1000 * t, x, 0 * t, 0 * t - 0.75])
    np.savetxt(path := tmp_path / "motion.csv", rows, "%.4f", header="Zeit x y z")
    _, times, points = _read_motion(str(path), robot_named("delta"), "Zeit=t [ms]")
    between = BPoly.from_derivatives(times, points[:, :, 0]).derivative(2)
    np.testing.assert_allclose(points[:, 0, 0], x, atol=1e-4)
    np.testing.assert_allclose(between(t[40:-40] + 2e-4), a[40:-40], atol=0.2)

    np.savetxt(path, rows[:12], "%.3f", header="Zeit x y z")
    with pytest.raises(ValueError, match="the efforts are uncertain"):
        _read_motion(str(path), robot_named("delta"), "Zeit=t [ms]")
