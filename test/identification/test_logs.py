"""Recordings as they really are, in each form that is read."""

import numpy as np
import pytest
from identification.recordings import (
    UNIX_TIME,
    exact_log,
    excitation,
    good_log,
    measured,
    prediction_error,
    real,
    write_bag,
    write_csv,
)
from rosbags.rosbag2 import StoragePlugin

import mb_dynamics as mb
from mb_dynamics.identification.recording import read_recording
from support import robot_named
from support.snippets import pendulum

MOTORS = ["motor1", "motor2", "motor3"]


def assert_fits(log, within=0.005):
    found = mb.identify(robot_named("delta"), log)
    assert prediction_error(found.urdf, real("delta")) < within
    assert not found.warnings
    return found


def test_uneven_stamps_and_dropouts():
    times, positions, efforts = good_log("delta")
    random = np.random.default_rng(0)
    kept = random.uniform(size=len(times)) > 0.4
    for start, length in zip(
        random.integers(0, len(times), 12), [10, 30, 100, 300] * 3, strict=True
    ):
        kept[start : start + length] = False
    assert_fits((times[kept], positions[kept], efforts[kept]))


def test_stamps_that_jitter_about_even_samples():
    times, positions, efforts = (part[:5000] for part in good_log("delta"))
    assert_fits((times + np.random.default_rng(0).normal(0, 3e-4, len(times)), positions, efforts))


def test_a_hundred_samples_a_second():
    assert_fits(tuple(part[::10] for part in good_log("delta")), within=0.01)


def test_long_rests_in_which_friction_holds_any_effort():
    _, positions, efforts = exact_log(real("delta"), excitation("delta"))
    rest = np.ones((30_000, 1))
    positions = np.vstack([rest * positions[0], positions, rest * positions[0]])
    efforts = np.vstack([rest * efforts[0] + 1.0, efforts, rest * efforts[0] - 0.7])
    positions += np.random.default_rng(0).normal(0, 1e-4, positions.shape)
    times = np.arange(len(positions)) * 0.001
    # And an hour in which nothing was recorded.
    assert_fits(measured((times + 3600 * (times > 20), positions, efforts)))


def test_glitches_in_the_positions():
    times, positions, efforts = good_log("delta")
    positions = positions.copy()
    positions[[0, 1, 2, 4321]] = 0.0
    positions[7000, 1] = 40.0
    assert_fits((times, positions, efforts))


def test_efforts_that_come_late():
    times, positions, efforts = good_log("delta")
    found = assert_fits((times[15:], positions[15:], efforts[:-15]))
    assert found.delay == pytest.approx(0.015, abs=1e-4)


def test_angles_that_are_wrapped():
    robot, times = mb.load(pendulum()), np.arange(2000) * 0.002
    x, v, a = 5 * times + np.sin(6 * times), 5 + 6 * np.cos(6 * times), -36 * np.sin(6 * times)
    efforts = 1.2 * mb.Feedforward(robot).along(x[:, None], v[:, None], a[:, None])
    assert mb.identify(robot, (times, x[:, None] % (2 * np.pi), efforts)).error_after < 1e-3


def short_log():
    return tuple(part[1000:1200] for part in good_log("delta"))


def assert_reads(path, log=None, topic="/joint_states"):
    times, positions, efforts = log or short_log()
    found = read_recording(robot_named("delta"), path, topic)
    np.testing.assert_allclose(found.times, times - times[0], atol=2e-9)
    np.testing.assert_allclose(found.positions, positions, atol=1e-9)
    np.testing.assert_allclose(found.efforts, efforts, atol=1e-9)


def test_a_csv_in_another_order_with_units_unix_time_and_rows_swapped(tmp_path):
    times, positions, efforts = short_log()
    stamps = (UNIX_TIME * 1000 + round(time * 1e3) for time in times)
    rows = [
        f"{e[2]};{np.degrees(x[2])};{e[1]};{x[1]};{x[0]};{e[0]};ok;{stamp}"
        for stamp, x, e in zip(stamps, positions, efforts, strict=True)
    ]
    rows[5:7] = rows[6], rows[5], rows[5]
    header = "motor3_effort;motor3 (deg);motor2_effort;motor2;motor1;motor1_effort;state;time (ms)"
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]))
    assert_reads(tmp_path / "log.csv")


def test_cells_and_values_that_are_missing_are_dropouts(tmp_path):
    path = write_csv(tmp_path / "log.csv", MOTORS, short_log())
    header, *rows = (line.split(",") for line in path.read_text().splitlines())
    for row, cell in enumerate(["", "nan", "-inf", "#N/A", " ", "NaN"]):
        rows[50 + row][1 + row] = cell
    rows[56][1:] = [""] * 6
    path.write_text("\n".join(map(",".join, [header, *rows])))
    found = read_recording(robot_named("delta"), path, "")
    times, positions, efforts = short_log()
    kept = np.round(found.times * 1000).astype(int)
    assert set(range(200)) - set(range(50, 57)) <= set(kept)
    # A single cell may be filled in from its neighbours.
    np.testing.assert_allclose(found.positions, positions[kept], atol=1e-3)
    np.testing.assert_allclose(found.efforts, efforts[kept], atol=2.0)

    lost = np.where(np.arange(200)[:, None] // 10 == 5, [0, np.nan, 0], 0)
    rest = tuple(np.delete(part, range(50, 60), axis=0) for part in short_log())
    assert_reads((times, positions, efforts + lost), rest)

    path.write_text(path.read_text().replace("#N/A", "1.2.3"))
    with pytest.raises(ValueError, match="not a finite number"):
        read_recording(robot_named("delta"), path, "")


def messages(log=None):
    """With the joints in another order, among others."""
    for t, x, e in zip(*(log or short_log()), strict=True):
        yield t, ["gripper", *MOTORS[::-1]], [0.0, *x[::-1]], [np.nan, *e[::-1]]


@pytest.mark.parametrize(
    ("storage", "suffix"), [(StoragePlugin.MCAP, "mcap"), (StoragePlugin.SQLITE3, "db3")]
)
def test_a_bag_by_its_directory_or_its_file(tmp_path, storage, suffix):
    bag = write_bag(tmp_path / "run.bag", messages(), storage, topic="/arm/states")
    for path in (bag, bag / "metadata.yaml", *bag.glob(f"*.{suffix}")):
        assert_reads(path, topic="arm/states")


def test_a_bag_without_stamps_and_with_values_missing(tmp_path):
    times, positions, efforts = (part.copy() for part in short_log())
    efforts[50:60, 1] = np.nan
    bag = write_bag(tmp_path / "bag", messages((times, positions, efforts)), stamped=False)
    assert_reads(bag, tuple(np.delete(part, range(50, 60), axis=0) for part in short_log()))


def test_a_bag_in_which_some_stamps_are_zero(tmp_path):
    stamped = np.arange(200) % 50 > 2
    bag = write_bag(tmp_path / "bag", messages(), stamped=stamped)
    assert_reads(bag, tuple(part[stamped] for part in short_log()))


def test_samples_that_are_repeated_with_new_stamps():
    times, positions, efforts = short_log()
    stamps = (times[:, None] + np.arange(10) * 1e-4).ravel()
    assert_reads((stamps, positions.repeat(10, axis=0), efforts.repeat(10, axis=0)))


def test_spikes_in_the_efforts():
    times, positions, efforts = short_log()
    spikes, efforts = [0, 70, 71], efforts.copy()
    efforts[spikes, 1] = 3276.7
    kept = tuple(np.delete(part, spikes, axis=0) for part in short_log())
    assert_reads((times, positions, efforts), kept)


def test_a_bag_in_which_each_drive_publishes_on_its_own(tmp_path):
    times = np.arange(200) * 0.001
    own = (
        (t + 2e-4 * index, [name], [t + 2e-4 * index], [index + t + 2e-4 * index])
        for t in times
        for index, name in enumerate(MOTORS)
    )
    ramps = np.tile(times[1:, None], 3)
    assert_reads(write_bag(tmp_path / "bag", own), (times[1:], ramps, ramps + np.arange(3)))


def test_bags_that_are_refused(tmp_path):
    def refusal(path, topic="/joint_states"):
        with pytest.raises(ValueError, match=path.name) as raised:
            read_recording(robot_named("delta"), path, topic)
        return str(raised.value)

    good = write_bag(tmp_path / "good", messages())
    assert "did you mean '/joint_states'" in refusal(good, "/joint_state")
    assert "lacks motor3" in refusal(
        write_bag(tmp_path / "a", [(0, MOTORS[:2], [0.0] * 2, [0.0] * 2)])
    )
    assert "effort state interface" in refusal(
        write_bag(tmp_path / "b", [(0, MOTORS, [0.0] * 3, [])])
    )
    (file,) = good.glob("*.mcap")
    file.write_bytes(file.read_bytes()[:5000])
    assert "cannot be read as a ROS 2 bag" in refusal(good)
    assert "cannot be read as a ROS 2 bag" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, x, e: (t[:50], x[:50], e[:50]), "has 50 samples"),
        (lambda t, x, e: (t[:300], x[:300], e[:300]), "too little to fit"),
        (lambda t, x, e: (t, 0 * x + x[0], e), "holds 0 s of usable motion"),
        (lambda t, x, e: (t % 4, x, e), "time goes back by 4 s at sample 4001"),
        (lambda t, x, e: (t * 1000, x, e), "every 1 s"),
        (lambda t, x, e: (t, x, e * [1, 0, 1]), "effort of 'motor2' is always"),
        (lambda t, x, e: (t, x[:, :2], e), "positions must have shape"),
        (lambda t, x, e: (t, x, e * np.nan), "never has a finite"),
        (lambda t, x, e: (t, x), "three arrays"),
    ],
)
def test_logs_that_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        mb.identify(robot_named("delta"), change(*good_log("delta")))


def test_a_csv_without_efforts(tmp_path):
    path = write_csv(tmp_path / "log.csv", MOTORS, short_log())
    path.write_text(path.read_text().replace("motor2_effort", "motor2_current"))
    with pytest.raises(ValueError, match="lacks the columns motor2_effort"):
        mb.identify(robot_named("delta"), path)
