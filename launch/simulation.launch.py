"""The simulator under the feedforward node, and on request the example sender and RViz."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from mb_dynamics import load
from mb_dynamics.ros.startup.environment import udp_only
from mb_dynamics.ros.startup.launching import Launch, is_true

CONFIG = Path(__file__).parent.parent / "config"

# An argument that is empty leaves the choice to params_file.
ARGUMENTS = [
    ("robot", "", "A bundled robot's name or a path; by default what params_file says, or delta."),
    ("params_file", "", "Parameters for all nodes; by default a bundled robot's own."),
    ("namespace", "", "For all nodes."),
    ("use_sim_time", "", "Follow /clock; by default what params_file says, or true."),
    ("physics", "", "builtin or gazebo; by default what params_file says, or builtin."),
    ("pick_place", "false", "Also send the pick-and-place cycle, over and over."),
    ("rviz", "false", "Also start robot_state_publisher and RViz."),
]
DEFAULT_ROBOT = "delta"


def nodes(context):
    given = context.launch_configurations
    shipped = {file.stem: file for file in CONFIG.glob("*.yaml")}
    launch = Launch(given, shipped.get(given["robot"] or DEFAULT_ROBOT))
    common = {"namespace": given["namespace"], "output": "screen", "additional_env": udp_only()}

    def robot_of(name):
        """A robot that the file gives to one node serves those that it leaves without."""
        return launch.robot(name, "simulator", "feedforward") or {"robot": DEFAULT_ROBOT}

    def files(own):
        return launch.files({"use_sim_time": True}, {**launch.arguments("use_sim_time"), **own})

    def ours(name, own=(), **options):
        return Node(
            package="mb_dynamics",
            executable=f"{name}_node",
            name=name,
            parameters=files({**robot_of(name), **dict(own)}),
            **common,
            **options,
        )

    yield ours("simulator", launch.arguments("physics"), on_exit=Shutdown())
    yield ours("feedforward", on_exit=Shutdown())
    if is_true("pick_place", given["pick_place"]):
        yield ours("pick_place")
    if is_true("rviz", given["rviz"]):
        robot = load(*robot_of("feedforward").values())
        yield Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=files({"robot_description": robot.urdf}),
            remappings=[("joint_states", "feedforward/joint_states")],
            **common,
        )
        view = ["-d", str(CONFIG / "robot.rviz"), "-f", robot.mechanism.root]
        yield Node(
            package="rviz2", executable="rviz2", arguments=view, parameters=files({}), **common
        )


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription(
        [*arguments, OpaqueFunction(function=lambda context: list(nodes(context)))]
    )
