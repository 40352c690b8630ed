import re
import shlex

import numpy as np
import pytest

import mb_dynamics as mb
from support import DATA, assert_same_efforts, columns, robot_named, table
from support.five_bar import FIVE_BAR

ROBOT, MOTION = DATA / "delta" / "robot.urdf", DATA / "delta" / "motion.csv"
MOTORS = ["motor1", "motor2", "motor3"]
HEADER = "t,x,y,z,x_vel,y_vel,z_vel,x_acc,y_acc,z_acc"
AT_REST = "0,0,0,-0.75,0,0,0,0,0,0"


@pytest.fixture
def motion(tmp_path):
    def write(*lines):
        (tmp_path / "motion.csv").write_text("\n".join(lines))
        return tmp_path / "motion.csv"

    return write


def efforts(out):
    return columns(table(out.splitlines()), MOTORS, "_effort")


def test_the_numbers_read_back_exactly(command):
    status, out, err = command("torques", ROBOT, MOTION)
    assert (status, err) == (0, "")
    assert out.startswith("t,motor1,motor1_vel,motor1_acc,motor1_effort,motor2,")
    rows = [columns(table(MOTION), "xyz", rate) for rate in ("", "_vel", "_acc")]
    np.testing.assert_array_equal(efforts(out), mb.Feedforward(robot_named("delta/")).along(*rows))


def test_the_header_decides_between_task_and_joints(command, tmp_path):
    in_joints = tmp_path / "joints.csv"
    assert command("torques", ROBOT, MOTION, "-o", in_joints) == (0, "", "")
    _, out, err = command("torques", ROBOT, in_joints)
    assert_same_efforts(efforts(out), efforts(in_joints.read_text()))
    assert "ignored the columns motor1_effort" in err


def test_loads_come_from_their_columns(command, motion):
    path = motion(
        f"force_z,{HEADER},payload_mass", f"0,{AT_REST},0", f"19.62,{AT_REST},2", f"0,{AT_REST},2"
    )
    bare, balanced, loaded = efforts(command("torques", "delta", path).out)
    assert_same_efforts(balanced, bare)
    assert (loaded < bare - 1).all()


def test_an_excess_is_warned_of_and_not_clipped(command, motion):
    status, out, err = command(
        "torques", "delta", motion(HEADER, AT_REST, "0.5,0,0,-0.75,0,0,0,0,0,900")
    )
    assert status == 0
    assert efforts(out).min() < -160
    assert "the effort of 'motor1' reaches" in err
    assert "at t=0.5, beyond its limit of -160" in err


def test_a_passive_joint_beyond_its_limit_is_warned_of(command, motion):
    _, _, err = command("torques", "delta", motion(HEADER, "2,0,0.64,-0.6,0,0,0,0,0,0"))
    assert f"position of 'rod1a_top' reaches {np.arcsin(0.64 / 0.8):.4g} at t=2, beyond" in err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        ([HEADER], "no rows"),
        ([HEADER.replace("z_acc", "z_ac"), AT_REST], "lacks the columns z_acc"),
        ([HEADER + ",x", AT_REST + ",0"], "more than one column x"),
        ([HEADER, AT_REST[:-2], AT_REST], "motion.csv:2: the row has 9 cells"),
        ([HEADER, AT_REST.replace("-0.75", "low")], "motion.csv:2: z is 'low'"),
        ([HEADER, AT_REST.replace("-0.75", "nan")], "motion.csv:2: z is 'nan'"),
        ([HEADER + ",payload_mass", AT_REST + ",-1"], "motion.csv:2: payload_mass is negative"),
        (
            [HEADER, AT_REST, "", "7,0,0,-3,0,0,0,0,0,0"],
            "motion.csv:4 (t=7): x=0, y=0, z=-3 is out of",
        ),
    ],
)
def test_a_bad_motion_is_refused_and_the_output_kept(command, motion, tmp_path, lines, message):
    output = tmp_path / "efforts.csv"
    output.write_text("precious")
    for destination in (["-o", output], []):
        status, out, err = command("torques", "delta", motion(*lines), *destination)
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert message in err
    assert output.read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_input_is_never_overwritten(command, motion):
    path = motion(HEADER, AT_REST)
    assert "would overwrite the input" in command("torques", "delta", path, "-o", path).err
    assert path.read_text().startswith(HEADER)


def test_an_underconstrained_robot_is_refused_saying_what_moves(command):
    robot = DATA / "irsbot2_underconstrained" / "robot.urdf"
    status, out, err = command("torques", robot, DATA / "irsbot2" / "motion.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "the link 'platform' (mostly about y)" in err


def test_positions_alone_are_differentiated_and_the_user_is_told(command, motion):
    rows = columns(table(MOTION), "txyz")
    path = motion("Time;X;Y;Z", *(";".join(map(repr, row)) for row in rows.tolist()))
    status, out, err = command("torques", ROBOT, path)
    assert status == 0
    assert "found by differentiation" in err
    assert_same_efforts(efforts(out), efforts(command("torques", ROBOT, MOTION).out), 1e-3)


CRANK = DATA / "four_bar" / "robot.urdf"
NAMES, UNITS = "t,crank_pin,crank_pin_vel,crank_pin_acc", "s,deg,deg/s,deg/s^2"


@pytest.mark.parametrize(
    "top",
    [
        [f"# {NAMES}", f"# {UNITS}"],
        [UNITS, NAMES],
        [NAMES, UNITS[1:]],
        [f"% {NAMES}", f"% {UNITS}", "% a note"],
    ],
)
def test_a_row_of_units_counts_wherever_it_stands(command, motion, top):
    in_radians = ",".join(map(str, np.radians([0, 10, 20, 30]).tolist()))
    expected = table(command("torques", CRANK, motion(NAMES, in_radians)).out.splitlines())
    found = table(command("torques", CRANK, motion(*top, "0,10,20,30")).out.splitlines())
    assert_same_efforts(found["crank_pin_effort"], expected["crank_pin_effort"])


def test_a_rate_without_the_unit_of_its_position_is_refused(command, motion):
    path = motion(NAMES.replace("crank_pin,", "crank_pin (deg),"), "0,10,20,30")
    assert "crank_pin_vel has no unit" in command("torques", CRANK, path).err


def test_unix_time_loses_no_digits_in_differentiation(command, motion):
    rows = (f"1700000000.{row:03},{0.005 * row}" for row in range(20))
    found = table(command("torques", CRANK, motion("t,crank_pin", *rows)).out.splitlines())
    np.testing.assert_allclose(found["crank_pin_acc"], 0, atol=1e-8)


def suggested(message):
    return shlex.split(re.search(r'--columns "[^"]*"|--accuracy \d+', message)[0])


def test_rates_that_contradict_the_positions_are_refused_with_a_way_on(command, motion):
    rows = (f"{t},{t * t},{np.degrees(2 * t)},{np.degrees(2)}" for t in np.arange(50) / 100)
    path = motion(NAMES, *rows)
    status, out, err = command("torques", CRANK, path)
    assert (status, out) == (1, "")
    assert "crank_pin changes 0.0175 times as fast as crank_pin_vel says" in err
    in_degrees = "crank_pin_vel=crank_pin_vel [deg/s]", "crank_pin_acc [deg/s^2]"
    for options in (
        suggested(err.partition("computed")[2]),
        [f"--columns={c}" for c in in_degrees],
    ):
        found = table(command("torques", CRANK, path, *options).out.splitlines())
        np.testing.assert_allclose(found["crank_pin_acc"], 2)


def positions(motion, header="t,x,y,z", rows=slice(None), scale=1, form="{!r}"):
    numbers = (columns(table(MOTION), "txyz")[rows] * [scale, 1, 1, 1]).tolist()
    return motion(header, *(",".join(map(form.format, row)) for row in numbers), "")


def exact_efforts():
    return columns(table(DATA / "delta" / "efforts.csv"), MOTORS, "_effort")


@pytest.mark.parametrize(("scale", "unit"), [(1e3, "ms"), (1e6, "us"), (1e9, "ns")])
def test_time_without_its_unit_never_gives_gravity_alone(command, motion, scale, unit):
    path = positions(motion, "time,x,y,z", scale=scale)
    status, _, err = command("torques", ROBOT, path)
    assert (status, suggested(err)) == (1, ["--columns", f"time=t [{unit}]"])
    found = efforts(command("torques", ROBOT, path, *suggested(err)).out)
    assert_same_efforts(found, exact_efforts(), 1e-3)


@pytest.mark.parametrize(("scale", "unit"), [(1e3, "ms"), (1e6, "us"), (1e9, "ns")])
@pytest.mark.parametrize("step", [1e-4, 0.1])
def test_the_suggested_unit_of_time_is_right_at_any_rate(command, motion, step, scale, unit):
    rows = (f"{t * scale},{t * t}" for t in np.arange(20) * step)
    path = motion("t,crank_pin", *rows)
    options = suggested(command("torques", CRANK, path).err)
    assert options[1] == f"t=t [{unit}]"
    found = table(command("torques", CRANK, path, *options).out.splitlines())
    np.testing.assert_allclose(found["crank_pin_acc"], 2, rtol=1e-6)


def test_coarse_positions_do_not_hide_milliseconds(command, motion):
    path = positions(motion, scale=1e3, form="{:.2f}")
    assert suggested(command("torques", ROBOT, path).err)[1] == "t=t [ms]"


@pytest.mark.parametrize(
    ("top", "scales"),
    [
        (NAMES, [1e3, 1, 1, 1]),
        (f"Stroke (us, deg, deg/s, deg/s^2)\n{NAMES}", [1e6, *[180 / np.pi] * 3]),
        (NAMES.replace("crank_pin,", "crank_pin (deg),"), [1, *[180 / np.pi] * 3]),
    ],
)
def test_the_first_suggestion_gives_every_missing_unit(command, motion, top, scales):
    t = np.arange(20) / 100
    rows = np.column_stack([t, t * t, 2 * t, 2 + 0 * t]) * scales
    path = motion(top, *(",".join(map(str, row)) for row in rows.tolist()))
    options = suggested(command("torques", CRANK, path).err)
    found = table(command("torques", CRANK, path, *options).out.splitlines())
    np.testing.assert_allclose([found["t"], found["crank_pin_acc"]], [t, 2 + 0 * t])


@pytest.mark.parametrize(
    "header", ["Zeit,crank_pin,n", "Zeit,crank_pin,T", "Dauer [s],crank_pin,T"]
)
def test_a_time_of_another_name_is_asked_for(command, motion, header):
    path = motion(header, "0,0,20", "0.1,0.1,21", "0.2,0.2,22")
    assert suggested(command("torques", CRANK, path).err)[1] == "NAME=t"


def test_a_wrong_value_is_located_and_no_accuracy_is_offered(command, motion):
    rows = (f"{row / 1000},{row / 1000 + 0.1 * (row == 50)}" for row in range(100))
    status, _, err = command("torques", CRANK, motion("t,crank_pin", *rows))
    assert (status, "--accuracy" in err) == (1, False)
    assert "motion.csv:52: the efforts are uncertain by more than their peak" in err


def test_a_slow_motion_may_say_that_it_is_in_seconds(command, motion):
    assert command("torques", ROBOT, positions(motion, scale=1e3), "--columns", "t=t [s]")[0] == 0
    assert command("torques", ROBOT, positions(motion, scale=100)).status == 0


def test_positions_rounded_to_a_tenth_of_a_millimetre_give_the_efforts(command, motion):
    status, out, err = command("torques", ROBOT, positions(motion, form="{:.4f}"))
    assert (status, "after smoothing" in err) == (0, True)
    assert_same_efforts(efforts(out)[25:-25], exact_efforts()[25:-25], 0.02)


@pytest.mark.parametrize("name", ["torques", "report"])
@pytest.mark.parametrize(
    ("rows", "form", "cause"),
    [(slice(60), "{:.3f}", "rounded or noisy"), (slice(None, None, 30), "{!r}", "too few")],
)
def test_efforts_that_the_rows_do_not_determine_are_refused(
    command, motion, name, rows, form, cause
):
    path = positions(motion, rows=rows, form=form)
    status, out, err = command(name, ROBOT, path)
    assert (status, out, cause in err) == (1, "", True)
    assert command("torques", ROBOT, path, *suggested(err)).status == 0


def test_a_wrapped_yaw_moves_no_motor_by_a_turn(command, motion):
    def turning(angles):
        rows = (f"{row / 100},0,0,-0.8,{angle}" for row, angle in enumerate(angles))
        return table(command("torques", "delta4", motion("t,x,y,z,yaw", *rows)).out.splitlines())

    yaw = 3 + np.arange(20) ** 2 / 900
    found, expected = turning((yaw + np.pi) % (2 * np.pi) - np.pi), turning(yaw)
    np.testing.assert_allclose(found.tolist(), expected.tolist(), atol=1e-7)


def test_a_last_row_that_is_cut_off_is_left_out_and_named(command, motion):
    status, out, err = command("torques", ROBOT, motion(MOTION.read_text()[:-40]))
    assert (status, "motion.csv:502: the last row is cut off" in err) == (0, True)
    assert_same_efforts(efforts(out), exact_efforts()[:-1])


def test_a_type_2_singularity_between_two_rows_is_crossed_only_on_purpose(command, motion):
    heights = np.linspace(0.3, 0.18, 8)
    path = motion("t (s),x,z", *(f"{row / 10},0,{z}" for row, z in enumerate(heights)))
    (robot := path.with_name("robot.urdf")).write_text(FIVE_BAR.robot.urdf)
    for name in ("torques", "report"):
        status, out, err = command(name, robot, path)
        assert (status, out) == (1, "")
        assert re.search(r"csv:7 .*type II singularity.*--cross-singularities", err)
    status, out, _ = command("report", robot, path, "--cross-singularities")
    assert status == 0
    assert "crosses a singularity at" in out
    _, out, _ = command("torques", robot, path, "--cross-singularities")
    found = columns(table(out.splitlines()), ["left", "right"], "")
    actuated = FIVE_BAR.robot.mechanism.actuated
    np.testing.assert_allclose(found, FIVE_BAR.positions(1j * heights)[:, actuated], atol=1e-9)


def test_a_crossing_is_refused_in_the_motors_own_coordinates(command, motion):
    times = np.linspace(0, 1, 200)
    tips = 0.02 + 1j * (0.5 - 0.36 * np.sin(np.pi * times) ** 2)
    rows = np.c_[times, FIVE_BAR.positions(tips)[:, FIVE_BAR.robot.mechanism.actuated]]
    path = motion("t,left,right", *(",".join(map(repr, row)) for row in rows.tolist()))
    (robot := path.with_name("robot.urdf")).write_text(FIVE_BAR.robot.urdf)
    status, out, err = command("torques", robot, path)
    assert (status, out) == (1, "")
    assert re.search(r"t=0\.3[34]\d*\): between the rows", err)
