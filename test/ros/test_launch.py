"""What the launch files would start."""

import runpy
from pathlib import Path

import pytest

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


def test_a_bundled_robot_gets_its_configuration(started):
    nodes = started("simulation.launch.py", robot="irsbot2", namespace="left", rviz="true")
    assert set(nodes) == {"simulator_node", "feedforward_node", "robot_state_publisher", "rviz2"}
    assert {node["namespace"] for node in nodes.values()} == {"left"}
    file, overrides = nodes["feedforward_node"]["parameters"]
    assert Path(file) == TOP / "config" / "irsbot2.yaml"
    assert overrides == {"robot": "irsbot2", "use_sim_time": True}


def test_only_the_simulator_is_told_the_physics(started):
    nodes = started("simulation.launch.py", physics="gazebo")
    assert nodes["simulator_node"]["parameters"][-1]["physics"] == "gazebo"
    assert "physics" not in nodes["feedforward_node"]["parameters"][-1]


def test_hardware_waits_to_be_activated(started, monkeypatch):
    monkeypatch.chdir(TOP / "test" / "data" / "five_bar")
    nodes = started("feedforward.launch.py", robot="robot.urdf", actuators="motor1,motor0")
    (overrides,) = nodes["feedforward_node"]["parameters"]
    assert overrides["robot"] == str(Path("robot.urdf").resolve())
    assert (overrides["actuators"], overrides["autostart"]) == (["motor1", "motor0"], False)


def test_hardware_demands_the_actuators(started):
    with pytest.raises(RuntimeError, match="actuators"):
        started("feedforward.launch.py", robot="delta")


def test_a_missing_parameter_file_is_refused(started):
    with pytest.raises(FileNotFoundError, match="gains"):
        started("feedforward.launch.py", actuators="a", params_file="gains.yaml")
