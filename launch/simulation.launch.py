"""The simulator under the feedforward node, and on request the example sender and RViz."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from mb_dynamics import load
from mb_dynamics.ros.launching import is_true, parameter_files, robot_parameter
from mb_dynamics.ros.middleware import udp_only

CONFIG = Path(__file__).parent.parent / "config"

ARGUMENTS = [
    ("robot", "delta", "A bundled robot's name, or the path of a URDF or xacro file."),
    ("params_file", "", "Parameters for all nodes; by default a bundled robot's own."),
    ("namespace", "", "For all nodes."),
    ("use_sim_time", "true", "Follow the simulator's /clock."),
    ("physics", "", "builtin or gazebo; by default what params_file says, or builtin."),
    ("pick_place", "false", "Also send the pick-and-place cycle, over and over."),
    ("rviz", "false", "Also start robot_state_publisher and RViz."),
]


def nodes(context):
    given = context.launch_configurations
    shipped = CONFIG / f"{given['robot']}.yaml"
    files = parameter_files(given["params_file"] or (str(shipped) if shipped.is_file() else ""))
    time = {"use_sim_time": is_true("use_sim_time", given["use_sim_time"])}
    common = {"namespace": given["namespace"], "output": "screen", "additional_env": udp_only()}

    def ours(name, own=(), **options):
        parameters = [*files, {**robot_parameter(given["robot"]), **time, **dict(own)}]
        executable = f"{name}_node"
        return Node(
            package="mb_dynamics",
            executable=executable,
            name=name,
            parameters=parameters,
            **common,
            **options,
        )

    physics = {"physics": given["physics"]} if given["physics"] else {}
    yield ours("simulator", physics, on_exit=Shutdown())
    yield ours("feedforward", on_exit=Shutdown())
    if is_true("pick_place", given["pick_place"]):
        yield ours("pick_place")
    if is_true("rviz", given["rviz"]):
        robot = load(given["robot"])
        description = ParameterValue(robot.urdf, value_type=str)
        yield Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[{"robot_description": description, **time}],
            remappings=[("joint_states", "feedforward/joint_states")],
            **common,
        )
        view = ["-d", str(CONFIG / "robot.rviz"), "-f", robot.mechanism.root]
        yield Node(package="rviz2", executable="rviz2", arguments=view, parameters=[time], **common)


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription(
        [*arguments, OpaqueFunction(function=lambda context: list(nodes(context)))]
    )
