"""What the launch files would start."""

import runpy
from pathlib import Path

import pytest
import yaml

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS installation")

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node

TOP = Path(__file__).parents[2]


@pytest.fixture
def started(monkeypatch):
    """Run a launch file's description, and return the arguments of each node that it makes."""
    nodes, make = [], Node.__init__
    monkeypatch.setattr(
        Node, "__init__", lambda self, **given: nodes.append(given) or make(self, **given)
    )

    def start(name, **arguments):
        description = runpy.run_path(str(TOP / "launch" / name))["generate_launch_description"]()
        context = LaunchContext()
        context.launch_configurations.update(arguments)
        assert {"robot", "params_file", "namespace", "use_sim_time"} <= {
            action.name
            for action in description.entities
            if isinstance(action, DeclareLaunchArgument)
        }
        for action in description.entities:
            action.execute(context)
        return {node["executable"]: node for node in nodes}

    return start


def written(node, index=-1):
    """The parameters in one of a node's files: the first has defaults, the last has arguments."""
    (section,) = yaml.safe_load(Path(node["parameters"][index]).read_text()).values()
    return section["ros__parameters"]


def test_a_bundled_robot_gets_its_configuration(started):
    nodes = started("simulation.launch.py", robot="irsbot2", namespace="left", rviz="true")
    assert set(nodes) == {"simulator_node", "feedforward_node", "robot_state_publisher", "rviz2"}
    assert {node["namespace"] for node in nodes.values()} == {"left"}
    for node in nodes.values():
        assert written(node, 0) == {"use_sim_time": True}
        assert Path(node["parameters"][1]) == TOP / "config" / "irsbot2.yaml"
    assert written(nodes["feedforward_node"]) == {"robot": "irsbot2"}


def test_only_the_simulator_is_told_the_physics(started):
    nodes = started("simulation.launch.py", physics="gazebo", use_sim_time="false")
    assert written(nodes["feedforward_node"]) == {"robot": "delta", "use_sim_time": False}
    assert written(nodes["simulator_node"])["physics"] == "gazebo"


def test_the_files_robot_is_simulated_driven_and_shown(started, tmp_path):
    file = tmp_path / "own.yaml"
    file.write_text("/**/feedforward: {ros__parameters: {robot: irsbot2}}")
    nodes = started("simulation.launch.py", params_file=str(file), rviz="true", pick_place="true")
    for name in ("simulator_node", "feedforward_node", "pick_place_node"):
        assert written(nodes[name]) == {"robot": "irsbot2"}
    assert "irsbot2" in written(nodes["robot_state_publisher"])["robot_description"]


def test_hardware_waits_to_be_activated(started, monkeypatch):
    monkeypatch.chdir(TOP / "test" / "data" / "five_bar")
    (node,) = started("feedforward.launch.py", robot="robot.urdf", actuators="y,x").values()
    assert written(node, 0) == {"autostart": False, "use_sim_time": False}
    assert written(node) == {"robot": str(Path("robot.urdf").resolve()), "actuators": ["y", "x"]}


def test_hardware_takes_locks(started):
    (node,) = started("feedforward.launch.py", actuators="a", lock="b,c").values()
    assert written(node) == {"actuators": ["a"], "lock": ["b", "c"]}


def test_hardware_demands_the_actuators(started, tmp_path):
    with pytest.raises(ValueError, match="actuators"):
        started("feedforward.launch.py", robot="delta")
    file = tmp_path / "own.yaml"
    file.write_text("feedforward: {ros__parameters: {actuators: [a, b]}}")
    (node,) = started("feedforward.launch.py", params_file=str(file)).values()
    assert node["parameters"][-1] == str(file)


def test_a_missing_parameter_file_is_refused(started):
    with pytest.raises(FileNotFoundError, match="gains"):
        started("feedforward.launch.py", actuators="a", params_file="gains.yaml")
