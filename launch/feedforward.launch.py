"""The feedforward node for a real robot. It commands nothing until configured and activated."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from mb_dynamics.ros.launching import is_true, parameter_files, robot_parameter

ARGUMENTS = [
    ("actuators", None, "The driven joints in the effort controller's order, such as a,b,c."),
    ("robot", "", "A bundled robot's name or a path; by default the robot_description topic."),
    ("params_file", "", "Gains and limits. Without it the gains are zero."),
    ("namespace", "", "The robot's namespace."),
    ("use_sim_time", "false", "Follow /clock."),
    ("autostart", "false", "Configure and activate without being asked."),
]


def feedforward(context):
    given = context.launch_configurations
    actuators = given["actuators"].strip("[]").replace(",", " ").split()
    if not actuators:
        raise ValueError("actuators must name the driven joints, in the effort controller's order")
    overrides = {
        **robot_parameter(given["robot"]),
        **{name: is_true(name, given[name]) for name in ("use_sim_time", "autostart")},
        "actuators": actuators,
    }
    node = Node(
        package="mb_dynamics",
        executable="feedforward_node",
        name="feedforward",
        namespace=given["namespace"],
        parameters=[*parameter_files(given["params_file"]), overrides],
        output="screen",
    )
    return [node]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=feedforward)])
