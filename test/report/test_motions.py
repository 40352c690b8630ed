"""The figures of a motion's report, against closed forms and independent efforts."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mb_dynamics as mb
from mb_dynamics.core.arrays import row_blocks
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.report.default_motion import default_recording
from mb_dynamics.report.recording import rms
from mb_dynamics.report.structure import graph

DATA = Path(__file__).parent.parent / "data"
SECTIONS = [
    "Motion",
    "Motors",
    "Energy",
    "Joint reactions",
    "Singularities",
    "Workspace",
    "Structure",
]
WEIGHT = 2 * 9.81


def swing(t, amplitude=1.0, rate=2 * np.pi):
    angle = amplitude * np.sin(rate * t)
    speed = amplitude * rate * np.cos(rate * t)
    return {"t": t, "hinge": angle, "hinge_vel": speed, "hinge_acc": -(rate**2) * angle}


def peak_and_rms(values):
    return [np.abs(values).max(), np.sqrt(np.mean(values**2))]


def test_both_sides_of_the_gearbox_are_sized_over_time_and_not_over_rows(report, geared_arm, csv):
    page = report(geared_arm, csv(**swing(np.linspace(0, 1, 2001) ** 2, 0.5)))
    _, angle, speed, acceleration = swing(np.linspace(0, 1, 100_000), 0.5).values()
    load = 0.5 * acceleration + 0.5 * WEIGHT * np.cos(angle)
    effort = load + 10**2 * 0.001 * acceleration

    at_joint = [*peak_and_rms(effort), 20, *peak_and_rms(speed), 10, *peak_and_rms(load)]
    assert page.numbers("At the joint", "hinge") == approx(at_joint, rel=1e-3)
    rpm = 10 * speed * 60 / (2 * np.pi)
    at_motor = [10, *peak_and_rms(effort / 10), *peak_and_rms(rpm), *peak_and_rms(effort * speed)]
    assert page.numbers("At the motor", "hinge") == approx(at_motor, rel=1e-3)
    assert sorted(limit["y"] for limit in page.chart("Efforts")["limits"]) == [-20, 20]
    assert sorted(limit["y"] for limit in page.chart("Mechanical power")["limits"]) == [-200, 200]
    assert "The effort of 'hinge' reaches 20.45 N m" in page.cautions
    assert "uniform time scaling is 1.02 s" in page.text("motors")


def test_a_slider_has_a_motor_that_turns(report, geared_arm, csv, tmp_path):
    text = geared_arm.read_text().replace("revolute", "prismatic").replace("0 -1 0", "0 0 1")
    (robot := tmp_path / "lift.urdf").write_text(text.replace('ratio="10"', 'ratio="-100"'))
    page = report(robot, csv(t=[0], hinge=0, hinge_vel=0.5, hinge_acc=1))
    force = WEIGHT + 2 + 100**2 * 0.001
    assert page.table("At the motor")["hinge"][:2] == ["−100 rad/m", f"{force / 100:.4g} N m"]
    assert page.numbers("At the motor", "hinge")[3::2] == approx([1500 / np.pi, force / 2], 1e-3)


def test_lowering_a_load_is_braking(report, geared_arm, csv):
    page = report(geared_arm, csv(t=[0], hinge=0, hinge_vel=-1, hinge_acc=0))
    assert "Peak power0 Wall motors; braking 9.81 W" in page.root.text_content()


@pytest.mark.parametrize(
    ("speed", "acceleration", "lines"),
    [
        (5, 0, [(10, 20)]),
        (0.1, 0, [(None, 20), (None, -20)]),
        (5, -16, [(10, None), (-10, None)]),
    ],
)
def test_effort_against_speed_has_each_limit_that_is_near(
    report, geared_arm, csv, speed, acceleration, lines
):
    page = report(geared_arm, csv(t=[0], hinge=0, hinge_vel=speed, hinge_acc=acceleration))
    assert [
        (line["x"], line["y"]) for line in page.chart("Effort against speed")["limits"]
    ] == lines


def test_every_limit_that_is_passed_is_a_warning_too(run, geared_arm, csv, tmp_path):
    motion = csv(**swing(np.linspace(0, 1, 41), 3.0))
    status, messages = run("report", geared_arm, motion, "-o", tmp_path / "page.html")
    assert status == 0
    for limit in ("−2 rad", "2 rad", "±10 rad/s", "±20 N m"):
        assert f"beyond its limit of {limit}\n" in messages


def test_a_small_reaction_is_not_taken_for_noise(report, geared_arm, csv):
    tilt = 1e-5 * np.sin(np.linspace(0, np.pi, 41))
    upright = csv(t=np.arange(41), hinge=np.pi / 2 - tilt, hinge_vel=0, hinge_acc=0)
    _, moments = report(geared_arm, upright).curve("Joint moments", "hinge")
    assert moments == approx(9.81 * tilt, rel=1e-4, abs=1e-10)


def test_rms_leaves_out_the_time_that_is_not_known():
    assert rms(np.arange(7.0), np.array([1, 1, 1, np.nan, np.nan, 5, 5])) == approx(3)


def test_a_motion_file_is_not_taken_for_the_page(run, geared_arm, csv):
    before = (motion := csv(**swing(np.arange(3.0)))).read_text()
    assert "cannot write .csv" in run("report", geared_arm, "-o", motion)[1]
    assert motion.read_text() == before


def test_a_long_motion_keeps_a_peak_of_one_row(report, geared_arm, csv):
    times, acceleration = np.arange(20_000) / 1000, np.zeros(20_000)
    acceleration[12_345] = 10
    page = report(geared_arm, csv(t=times, hinge=0, hinge_vel=0, hinge_acc=acceleration))
    shown, efforts = page.curve("Efforts", "hinge")
    assert len(shown) < 2000
    assert (shown[efforts.argmax()], efforts.max()) == approx((12.345, WEIGHT / 2 + 6))
    assert page.numbers("Reaction in each joint", "hinge")[0] == approx(
        WEIGHT + 2 * 0.5 * 10, rel=1e-3
    )


def test_the_rows_of_the_peaks_do_not_raise_a_reactions_rms(report, geared_arm, csv):
    times = np.arange(6001) / 100
    acceleration = 200 * np.sin(2 * np.pi * times) ** 9
    page = report(geared_arm, csv(t=times, hinge=0, hinge_vel=0, hinge_acc=acceleration))
    expected = peak_and_rms(WEIGHT + acceleration)
    assert page.numbers("Reaction in each joint", "hinge")[:2] == approx(expected, rel=0.01)


def test_a_single_pose_is_reported_too(report, geared_arm, csv):
    page = report(geared_arm, csv(t=[0], hinge=0, hinge_vel=0, hinge_acc=0))
    assert page.numbers("Reaction in each joint", "hinge") == approx([WEIGHT, WEIGHT, 9.81, 9.81])
    assert page.curve("Force on the base", "z")[1] == approx([-WEIGHT])


def test_unix_time_is_shown_from_the_start(report, geared_arm, csv):
    motion = swing(np.arange(65) / 64)
    page = report(geared_arm, csv(**motion | {"t": motion["t"] + 1_700_000_000}))
    assert page.curve("Speeds", "hinge")[0] == approx(motion["t"])
    assert "t=1700000000" in page.text("origin")


def test_a_closed_loop_has_the_efforts_that_were_computed_independently(report):
    page = report(DATA / "five_bar/robot.urdf", DATA / "five_bar/motion.csv")
    expected = np.genfromtxt(DATA / "five_bar/efforts.csv", delimiter=",", names=True)
    for motor in ("motor0", "motor1"):
        assert page.curve("Efforts", motor)[1] == approx(expected[f"{motor}_effort"], rel=1e-5)
    assert "Limits off the scale: ±5000 N m" in page.text("motors")
    assert "has no loop that can become singular" not in page.text("singularities")
    field = page.chart("Conditioning")["field"]
    assert 0.1 < np.isfinite(np.array(field["values"], dtype=float)).mean() < 0.9


def test_the_reactions_under_loads_are_those_of_the_library(report, csv):
    robot = mb.load(DATA / "five_bar/robot.urdf")
    table = np.genfromtxt(DATA / "five_bar/motion.csv", delimiter=",", names=True)[::5]
    motion = {name: table[name] for name in table.dtype.names}
    page = report(robot.path, csv(**motion, payload_mass=1.5, force_x=20, moment_y=3))
    x, v, a = (
        np.column_stack([table["x" + end], table["z" + end]]) for end in ("", "_vel", "_acc")
    )
    reactions = mb.Reactions(robot)
    loads = reactions.along(x, v, a, payload=1.5, wrench=[20, 0, 0, 0, 3, 0])
    for name, wrenches in zip(reactions.joints, loads.wrenches.swapaxes(0, 1), strict=True):
        peaks = np.linalg.norm(wrenches.reshape(-1, 2, 3), axis=2).max(axis=0)
        shown = page.numbers("Reaction in each joint", name + " (cut)" * (name == "tip1"))
        assert shown[::2] == approx(peaks, rel=1e-3, abs=1e-6)
    assert page.curve("Moment on the base", "y")[1] == approx(loads.base[:, 4], rel=1e-5)


def test_the_default_motion_is_announced_and_every_section_is_filled(delta_page):
    assert "No motion was given" in delta_page.text("origin")
    assert "pick-and-place" in delta_page.text("origin")
    assert delta_page.root.xpath("//h2/text()") == SECTIONS
    assert not delta_page.root.find_class("absent")
    assert "limit" not in delta_page.cautions
    assert "* Redundant constraints" in delta_page.text("reactions")


def test_the_distances_are_those_of_the_library(delta_page):
    kinematics = mb.Kinematics(mb.load("delta"))
    x = np.column_stack([delta_page.curve("Coordinates", name)[1] for name in "xyz"])
    found = kinematics.singularities(kinematics.inverse(x).positions)
    for title, name, distances in (
        ("Distance from type I singularity", "motor2", found.reach),
        ("Distance from loop singularity", "rod2b_bottom", found.fold),
        ("Distance from type II singularity", "platform", found.hold),
    ):
        assert delta_page.curve(title, name)[1] == approx(distances[name], rel=1e-4)


def test_the_headline_is_the_nodes_margin_with_a_verdict(delta_page):
    kernel = efforts_kernel(mb.load("delta"))
    x = np.column_stack([delta_page.curve("Coordinates", name)[1] for name in "xyz"])
    least = kernel.along(kernel.new_state(), x, 0 * x, 0 * x).outputs["margin"].min()
    assert f"Singularity margin{least:.2g}clear" in delta_page.root.text_content()


def test_a_slice_of_the_workspace_lies_as_its_axes_say(delta_page):
    robot, chart = mb.load("delta"), delta_page.chart("Conditioning at y = 0 m")
    assert (chart["x_label"], chart["y_label"]) == ("x (m)", "z (m)")
    field = chart["field"]
    cells = np.argwhere(np.isfinite(np.array(field["values"], dtype=float)))
    low, high = np.transpose([field["x"], field["y"]])
    for x, z in (low + (cells + 0.5) / len(field["values"]) * (high - low))[:: len(cells) // 8]:
        pose = robot.positions_at(robot.coordinates, [x, 0, z])
        assert all(
            j.lower <= q <= j.upper for q, j in zip(pose, robot.limits.values(), strict=True)
        )


def test_the_graph_tells_limbs_actuators_and_cut_joints(delta_page):
    robot = mb.load("delta")

    def joints(role):
        found = delta_page.root.xpath(f"//g[@class = 'joint {role}']")
        return {each.find_class("name")[0].text: each.get("stroke") for each in found}

    assert list(joints("actuated")) == robot.actuators
    assert set(joints("cut")) == {loop.name for loop in robot.mechanism.loops}
    assert set(joints("actuated") | joints("passive")) == set(robot.joints)
    assert len(set(joints("actuated").values())) == 3
    assert joints("cut")["wrist2"] == joints("passive")["elbow2"] == joints("actuated")["motor2"]
    places = {(each.get("cx"), each.get("cy")) for each in delta_page.root.iter("circle")}
    assert len(places) == len(robot.joints) + len(robot.mechanism.loops)


def test_a_body_is_named_for_its_heaviest_link(geared_arm):
    text = geared_arm.read_text().replace('<child link="arm"/>', '<child link="flange"/>')
    flange = """<link name="flange"/><joint name="bolts" type="fixed">
        <parent link="flange"/><child link="arm"/></joint></robot>"""
    mechanism = mb.load(text.replace("</robot>", flange)).mechanism
    bodies = graph(mechanism, Topology(mechanism)).findall("g[@class='body']/text")
    assert [body.text for body in bodies] == ["base", "arm"]


def test_the_default_cycle_turns_a_fourth_axis():
    recording = default_recording(mb.load("delta4"))
    assert "with a rotation of 90°" in recording.origin
    yaw, speed = recording.set_points.x[:, 3], recording.set_points.v[:, 3]
    assert np.ptp(yaw) == approx(np.pi / 2)
    assert np.gradient(yaw, recording.times) == approx(speed, abs=0.02)


@pytest.mark.filterwarnings("ignore::mb_dynamics.DescriptionWarning")
@pytest.mark.parametrize("lower", [0.0, 0.1])
def test_a_default_motion_keeps_off_a_stop_at_home(geared_arm, lower):
    robot = mb.load(geared_arm.read_text().replace('lower="-2"', f'lower="{lower}"'))
    recording = default_recording(robot)
    assert "near home" in recording.origin
    assert lower < recording.positions.min() < recording.positions.max() - 0.5


def test_a_default_motion_keeps_within_the_limits(geared_arm):
    tight = geared_arm.read_text().replace('upper="2"', 'upper="0.2"').replace('"10"/>', '"0.2"/>')
    recording = default_recording(mb.load(tight))
    assert 0.1 < recording.positions.max() <= 0.2
    assert 0.12 < np.abs(recording.velocities).max() <= 0.16


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (swing(np.array([0, 0.2, 0.1])), [], "motion.csv:4: t goes back"),
        ({"t": [0, 1, 2], "elbow": 0}, [], "lacks the columns hinge"),
        (swing(np.arange(3.0)), ["--efforts", "any.csv"], "goes with a result of simulate"),
        (swing(np.arange(3.0)), ["--view", "0,100"], "within ±90"),
    ],
)
def test_a_refusal_leaves_the_old_page(run, geared_arm, csv, tmp_path, columns, options, message):
    (page := tmp_path / "old.html").write_text("old")
    status, messages = run("report", geared_arm, csv(**columns), *options, "-o", page)
    assert status
    assert message in messages
    assert page.read_text() == "old"


def test_a_long_motion_is_reported_block_by_block_as_it_is_whole(
    report, geared_arm, csv, monkeypatch
):
    motion = csv(**swing(np.linspace(0, 1, 501) ** 2, 1.9))
    whole = report(geared_arm, motion)
    monkeypatch.setattr(row_blocks, "__defaults__", (37,))
    assert "The effort of" in whole.cautions
    assert report(geared_arm, motion).path.read_text() == whole.path.read_text()
