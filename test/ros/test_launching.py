"""The parameters that a launched node gets, as ROS itself reads them."""

from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from rclpy.node import Node

from mb_dynamics.ros.startup.launching import Launch
from mb_dynamics.ros.startup.session import node_command

WORDS = ["x", "y", "n", "on", "1", "010", "1e3", "nan", "null", "~", "a#b", "é"]
KEYS = ["/**", "/**/feedforward", "/*/feedforward", "/left/feedforward", "left/feedforward"]


@pytest.fixture
def read(module_session):
    def read(files):
        node = Node(
            "feedforward",
            namespace="left",
            context=module_session.node.context,
            cli_args=["--ros-args", *(word for file in files for word in ("--params-file", file))],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,
        )
        values = {name: one.value for name, one in node.get_parameters_by_prefix("").items()}
        node.destroy_node()
        return values

    return read


@pytest.fixture
def launch(tmp_path):
    def launch(sections=None, **arguments):
        given = defaultdict(str, {"namespace": "left", **arguments})
        if sections is not None:
            file = given["params_file"] = str(tmp_path / "user.yaml")
            Path(file).write_text(yaml.safe_dump(sections, sort_keys=False))
        return Launch(given)

    return launch


def section(**parameters):
    return {"ros__parameters": parameters}


@pytest.mark.parametrize("first", KEYS)
def test_an_argument_beats_the_file_which_beats_a_default(launch, read, first):
    keys = [first, *(key for key in KEYS if key != first)]
    sections = {key: section(task=key, robot="file", use_sim_time=True) for key in keys}
    launched = launch(sections, robot="argument", autostart="")
    defaults = {"use_sim_time": False, "autostart": False, "robot": "default"}
    values = read(launched.files(defaults, launched.arguments("robot", "autostart")))
    assert (values["robot"], values["use_sim_time"], values["autostart"]) == (
        "argument",
        True,
        False,
    )
    # Among the file's own sections, the same one wins as without us.
    alone = read(launched.files({}, {}))
    assert values["task"] == alone["task"] == launched.in_file("feedforward")["task"]


def test_a_section_for_another_node_leaves_the_default(launch, read):
    launched = launch({key: section(autostart=True) for key in ("feedforward", "/*", "/**/other")})
    assert read(launched.files({"autostart": False}, {}))["autostart"] is False
    assert launched.in_file("feedforward") == {}


def test_namespaces_may_be_nested_and_pushed(launch):
    sections = {"cell": {"left": {"feedforward": section(robot="y")}}}
    assert launch(sections, ros_namespace="/cell").robot("feedforward") == {"robot": "y"}
    assert launch(sections, ros_namespace="/cell", namespace="/left").robot("feedforward") == {}


def test_the_robot_is_the_arguments_or_that_of_the_first_node_with_one(launch):
    sections = {"/**/a": section(robot_description="<robot/>"), "/**/b": section(robot="1e3")}
    assert launch(sections).robot("c", "a", "b") == {"robot_description": "<robot/>"}
    assert launch(sections).robot("b", "a") == {"robot": "1e3"}
    assert launch(sections, robot="delta").robot("a") == {"robot": "delta"}
    assert launch().robot("a") == {}


@pytest.mark.parametrize("robot", ["y", "1e3", "a: [b] #c.urdf"])
def test_arguments_stay_text(launch, read, robot):
    launched = launch(actuators=",".join(WORDS), robot=robot)
    values = read(launched.files({}, launched.arguments("actuators", "robot")))
    assert (values["actuators"], values["robot"]) == (WORDS, robot)


@pytest.mark.parametrize("text", ["x y", "[x, y]", """["x", 'y']"""])
def test_actuators_may_be_written_as_a_list(launch, text):
    assert launch(actuators=text).arguments("actuators") == {"actuators": ["x", "y"]}


def test_a_sessions_parameters_keep_their_types(read, tmp_path):
    parameters = {"actuators": WORDS, "task": "n", "kp": [1e-5, 2.0], "seed": 1, "paused": True}
    parameters["robot_description"] = '<robot name="y">\n\t<!-- \\ é -->\n</robot>\n' * 50
    file = node_command("simulator", parameters, tmp_path / "session.yaml")[-1]
    values = read([file])
    assert {name: values[name] for name in parameters} == parameters


def test_bad_arguments_are_refused(launch, tmp_path):
    with pytest.raises(FileNotFoundError, match="gains"):
        launch(params_file="gains.yaml")
    with pytest.raises(ValueError, match="autostart must be true or false"):
        launch(autostart="maybe").arguments("autostart")
    with pytest.raises(ValueError, match="actuators"):
        launch(actuators="[,]").arguments("actuators")
    (tmp_path / "broken.yaml").write_text("a: [")
    with pytest.raises(ValueError, match=r"broken\.yaml"):
        launch(params_file=str(tmp_path / "broken.yaml")).in_file("feedforward")
