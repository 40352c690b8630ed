import json

from support import DATA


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
