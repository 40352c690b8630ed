import json
import re
from math import acos

import pytest

import mb_dynamics as mb
from support import DATA, robot_named
from support.families import four_bar
from support.snippets import arm, pinned_arm, urdf


def test_json_has_the_promised_fields(command):
    status, out, _ = command("check", "delta", "--json")
    found = json.loads(out)
    assert status == 0
    assert found["actuators"] == ["motor1", "motor2", "motor3"]
    assert (len(found["joints"]), len(found["loops"]), found["coordinates"]) == (16, 5, list("xyz"))
    counts = [found[key] for key in ("mobility", "idle", "uncontrolled", "redundant_constraints")]
    assert (counts, found["warnings"]) == ([3, 0, 0, 12], [])
    assert found["loop_gap"] < 1e-14


def test_an_underconstrained_mechanism_passes_with_a_warning(command):
    status, out, _ = command("check", DATA / "irsbot2_underconstrained" / "robot.urdf")
    assert status == 0
    assert "warning: with the actuators (left_motor, right_motor) locked" in out


def test_overrides_apply(command):
    _, out, _ = command(
        "check", "delta", "--json", "--actuators", "motor3,motor1", "--task", "arm1:z"
    )
    found = json.loads(out)
    assert (found["actuators"], found["coordinates"]) == (["motor3", "motor1"], ["z"])
    assert found["uncontrolled"] == 1


def test_too_few_coordinates_are_pointed_out(command):
    assert "fix only 2 of" in command("check", "delta", "--task", "platform:x,z").out


def test_a_missing_file_is_one_message(command):
    status, out, err = command("check", "nowhere.urdf")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("error: cannot read 'nowhere.urdf'")


def test_the_tree_the_limbs_and_the_holding_efforts_are_shown(command):
    out = command("check", "delta").out
    assert "|- arm1: motor1, revolute, driven" in out
    assert "(cut) wrist2, revolute, closes on platform" in out
    found, robot = json.loads(command("check", "delta", "--json").out), robot_named("delta")
    assert list(found["limbs"]) == list(mb.Kinematics(robot).limbs) == robot.actuators
    assert "wrist2" in found["limbs"]["motor2"]
    assert re.search("limb of motor2 +motor2, elbow2", out)
    holding = mb.Feedforward(robot)(robot.home_coordinates, [0, 0, 0], [0, 0, 0])
    assert list(found["holding_efforts"].values()) == pytest.approx(holding)


def test_the_printed_lines_select_each_assembly_mode(command, tmp_path):
    (tmp_path / "r.urdf").write_text(pinned_arm(1.2, "l"))
    _, *modes = command("check", tmp_path / "r.urdf").out.split("  assembly mode ")
    assert "leaves the assembly mode open" in modes[-1]
    chosen = [mb.load(pinned_arm(1.2, "l", "".join(re.findall("<home .*/>", m)))) for m in modes]
    assert sorted(robot.home[0] for robot in chosen) == pytest.approx([-acos(0.6), acos(0.6)])
    assert not any(robot.assembly.other_modes for robot in chosen)


def test_xacro_arguments_apply(command):
    out = command("check", "delta", "--json", "--arg", "home_depth:=0.7").out
    assert json.loads(out)["home_coordinates"] == pytest.approx([0, 0, -0.7])


def test_an_exported_urdf_checks_as_its_source_does(command, tmp_path):
    assert command("export", "irsbot2", "--to", "urdf", "-o", tmp_path / "r.urdf") == (0, "", "")
    assert command("check", tmp_path / "r.urdf", "--json") == command("check", "irsbot2", "--json")


def test_a_surplus_is_named_and_has_no_holding_efforts(command, tmp_path):
    joints = mb.load(four_bar().urdf()).joints
    motors = "".join(f'<transmission><joint name="{joint}"/></transmission>' for joint in joints)
    text = re.sub("<actuator .*?/>", "", four_bar().urdf())
    (path := tmp_path / "r.urdf").write_text(text.replace("</robot>", f"{motors}</robot>"))
    status, out, _ = command("check", path)
    assert status == 0
    assert re.search(f"surplus actuators +2, in {', '.join(joints)}", out)
    assert re.search("holding efforts +none", out)
    assert out.count("warning: 3 actuators drive 1 degree of freedom") == 1
    found = json.loads(command("check", path, "--json", "--actuators", joints[0]).out)
    assert (found["surplus"], found["not_driven"], found["warnings"]) == (0, joints[1:], [])


def test_only_check_takes_a_likely_mistaken_description(command, tmp_path):
    text = urdf(arm("a"), arm("b"), settings='<actuator joint="a"/>').replace('"0.1"', '"1000"')
    (path := tmp_path / "r.urdf").write_text(text)
    assert command("check", path).out.count("in kg cm²") == 1
    status, out, err = command("export", path, "--to", "urdf")
    assert (status, out, err.count("--trust inertia")) == (1, "", 1)
    path.write_text(
        command("export", path, "--to", "urdf", "--trust", "inertia", "--lock", "b").out
    )
    found = json.loads(command("check", path, "--json").out)
    assert (found["locked"], found["warnings"]) == (["b"], [])
