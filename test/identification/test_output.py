"""The description that `identify` writes, and what it leaves alone."""

import os
import re
from functools import cache

import numpy as np
import pytest
from identification.recordings import (
    exact_log,
    good_log,
    swinging,
    wandering_log,
    write_bag,
    write_csv,
)

import mb_dynamics as mb
from mb_dynamics.identification.estimates import Estimate
from mb_dynamics.identification.rewriting import rewritten
from support import robot_named
from support.snippets import arm, pendulum

WRITTEN = """\
<?xml version='1.0'?>
<!-- Exported by hand. <link name="arm"><inertial><mass value="9"/></inertial></link> -->
<robot name="café">
\t<link name="base"><inertial><mass value="5.000"/></inertial></link>
\t<link name = 'arm' >
\t\t<inertial>
\t\t\t<origin rpy="0 0.3 0"
\t\t\t        xyz='0.5 0.0 0.00' />  <!-- from CAD -->
\t\t\t<mass   value='2.00' />
\t\t\t<inertia izz="0.1" iyy="0.1" ixx="0.01" ixy="0.0" ixz="0.0" iyz="0.0"></inertia>
\t\t</inertial>
\t</link>
\t<joint name="hinge" type="continuous">
\t\t<parent link="base"/> <child link="arm"/>
\t\t<axis xyz="0 1 0"/>
\t\t<dynamics friction="0.1" damping="0.1" />
\t</joint>
\t<transmission name="drive">
\t\t<joint name="hinge"/>
\t\t<actuator name="motor"><mechanicalReduction>10</mechanicalReduction></actuator>
\t</transmission>
\t<mb_dynamics><actuator joint="hinge" rotor_inertia="1e-3" /></mb_dynamics>
</robot>
<!-- The end. -->
"""


@cache
def pendulum_log():
    losses = '<dynamics damping="0.4" friction="0.6"/>'
    truth = pendulum(losses, '<actuator joint="hinge" rotor_inertia="0.3"/>')
    truth = mb.load(truth.replace('value="2"', 'value="2.4"'))
    return exact_log(truth, swinging())


@pytest.fixture
def log(tmp_path):
    return write_csv(tmp_path / "log.csv", ["hinge"], pendulum_log())


def refit(text, path, encoding="utf-8"):
    """The fitted text, once it has been found to give the recorded efforts."""
    path.write_bytes(text.encode(encoding))
    result = mb.identify(mb.load(path), pendulum_log()).urdf
    assert mb.identify(mb.load(result), pendulum_log()).error_before < 2e-3
    return result


def without_numbers(text):
    return re.sub(r"(?<=[\"' ])-?[\d.]+(e-?\d+)?(?=[\"' ])", "#", text)


def test_only_fitted_numbers_change(tmp_path):
    text = "\ufeff" + WRITTEN.replace("\n", "\r\n")
    result = refit(text, tmp_path / "arm.urdf")
    assert without_numbers(result) == without_numbers(text)
    changed = [
        a.split()[0] for a, b in zip(text.split("\n"), result.split("\n"), strict=True) if a != b
    ]
    assert changed == ["xyz='0.5", "<mass", "<inertia", "<dynamics", "<mb_dynamics><actuator"]
    assert 'ixy="0.0"' in result


def test_missing_tags_are_added_in_the_layout_of_their_neighbours(tmp_path):
    text = re.sub(r"\t+<(dynamics|mb_dynamics).*\n", "", WRITTEN)
    result = without_numbers(refit(text, tmp_path / "arm.urdf"))
    assert '"/>\n\t\t<dynamics damping="#" friction="#"/>\n\t</joint>' in result
    assert '\n\t<mb_dynamics><actuator joint="hinge" rotor_inertia="#"/></mb_dynamics>\n' in result


def test_a_rotor_stays_in_drakes_tag(tmp_path):
    text = re.sub(r"\t+<mb_dynamics.*\n", "", WRITTEN)
    text = text.replace("</actuator>", '<drake:rotor_inertia value="1e-3"/></actuator>')
    assert without_numbers(refit(text, tmp_path / "arm.urdf")) == without_numbers(text)


def test_another_encoding_becomes_utf_8(tmp_path):
    assert 'name="café"' in refit(WRITTEN, tmp_path / "arm.urdf", "utf-16")


def test_a_file_that_needs_another_or_whose_joint_was_split_is_written_whole(tmp_path):
    (path := tmp_path / "robot.urdf").write_text(pendulum(settings="", kind="planar"))
    robot, friction = mb.load(path), Estimate("hinge_angle", "friction", 0.0, 0.25, 0.0, 1.0)
    assert mb.load(rewritten(robot, {}, [friction])).mechanism.joints[-1].friction == 0.25
    path.write_text(pendulum(settings=""))
    path.with_suffix(".yaml").write_text("closed_loop: []\nname_mot: [hinge]\n")
    assert mb.load(rewritten(mb.load(path), {}, [])).actuators == ["hinge"]


def test_the_command_expands_xacro_reports_and_draws(command, tmp_path):
    log = write_csv(tmp_path / "log.csv", robot_named("delta").actuators, good_log("delta"))
    outcome = command("identify", "delta", log, "--tie-limbs", "-o", tmp_path / "fitted.urdf")
    assert (outcome.status, outcome.out) == (0, "")
    assert re.search(r"motor1 +friction +0 +1\.\d+ ", outcome.err)
    assert re.search(r"all +2\d\.\d % +\d", outcome.err)
    assert "Tied: arm1, arm2, arm3." in outcome.err
    assert "warning: the limbs or their drives likely differ" in outcome.err
    assert "\n  <link name=" in (tmp_path / "fitted.urdf").read_text()
    np.testing.assert_allclose(mb.load(tmp_path / "fitted.urdf").home, robot_named("delta").home)
    assert (tmp_path / "fitted.png").read_bytes().startswith(b"\x89PNG")


def test_without_a_file_it_prints_the_description_and_the_warnings(command, tmp_path, log):
    times, positions, efforts = pendulum_log()
    write_csv(log, ["hinge"], (times, positions, efforts / 10))
    (robot := tmp_path / "arm.urdf").write_text(WRITTEN)
    outcome = command("identify", robot, log)
    assert without_numbers(outcome.out) == without_numbers(WRITTEN)
    assert re.search("warning: .* gear ratio of 10", outcome.err)
    assert {path.name for path in tmp_path.iterdir()} == {"arm.urdf", "log.csv"}


def test_no_input_is_ever_overwritten(command, tmp_path, log):
    (robot := tmp_path / "arm.urdf").write_text(WRITTEN)
    (outer := tmp_path / "cell.xacro").write_text(
        '<robot name="cell" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<xacro:include filename="arm.urdf"/></robot>'
    )
    (tmp_path / "soft.urdf").symlink_to(robot)
    (tmp_path / "plot.png").symlink_to(log)
    os.link(robot, tmp_path / "hard.urdf")
    bag = write_bag(tmp_path / "bag", [])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for source, recording, output in (
        *((robot, log, name) for name in ("arm.urdf", "soft.urdf", "hard.urdf", "log.csv")),
        (robot, log, "plot.urdf"),
        (outer, log, "arm.urdf"),
        (robot, bag, "bag/metadata.yaml"),
    ):
        outcome = command("identify", source, recording, "-o", tmp_path / output)
        assert outcome.status == 1
        assert "would overwrite the input" in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plot", "plot.gif"], "must end in one of"),
        (["--plot", "missing/plot.png"], "No such file"),
        (["-o", "both.png"], "would both be"),
        (["--cutoff", "1000"], "at most"),
    ],
)
def test_a_refusal_writes_nothing(command, tmp_path, log, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arm.urdf").write_text(WRITTEN)
    outcome = command("identify", "arm.urdf", log, "-o", "fitted.urdf", *options)
    assert outcome.status == 1
    assert message in outcome.err
    assert {path.name for path in tmp_path.iterdir()} == {"arm.urdf", "log.csv"}


def test_a_fit_that_is_worse_than_the_description_is_not_written(command, tmp_path):
    (path := tmp_path / "arm.urdf").write_text(pendulum())
    robot = mb.load(path)
    times, positions, efforts = wandering_log(robot)
    # Something rubs, except around the segments that are held out.
    held_out = mb.identify(robot, (times, positions, efforts)).held_out.times
    is_rubbing = np.abs(times[:, None] - held_out).min(axis=1, keepdims=True) > 0.2
    log = times, positions, efforts + is_rubbing * np.gradient(positions, times, axis=0)
    assert mb.identify(robot, log).urdf == pendulum()
    (output := tmp_path / "fitted.urdf").write_text("an earlier fit")
    outcome = command("identify", path, write_csv(tmp_path / "a.csv", ["hinge"], log), "-o", output)
    assert outcome.status == 1
    assert "worse than the description on the held-out efforts" in outcome.err
    assert output.read_text() == "an earlier fit"
    assert (tmp_path / "fitted.png").exists()


def test_another_actuator_than_the_tagged_one_is_pointed_out():
    robot = mb.load(
        pendulum().replace("</robot>", f"{arm('other')}</robot>"), actuators="other", lock="hinge"
    )
    assert "and still for hinge" in mb.identify(robot, pendulum_log()).warnings[-1]
