"""The feedforward node for a real robot. It commands nothing until configured and activated."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from mb_dynamics.ros.startup.launching import Launch

# Each is empty unless it is given, and then leaves the choice to params_file.
ARGUMENTS = {
    "actuators": "The driven joints in the effort controller's order, such as a,b,c. "
    "Required, here or in params_file.",
    "lock": "Joints that stay at home, as if fixed, such as a,b.",
    "robot": "A bundled robot's name or a path; by default what params_file says, "
    "or the robot_description topic.",
    "params_file": "Gains and limits. Without it the gains are zero.",
    "namespace": "The robot's namespace.",
    "use_sim_time": "Follow /clock; by default what params_file says, or false.",
    "autostart": "Configure and activate without being asked; by default what params_file says, "
    "or false.",
}
DEFAULTS = {"use_sim_time": False, "autostart": False}


def feedforward(context):
    given = context.launch_configurations
    launch = Launch(given)
    arguments = launch.arguments("actuators", "lock", "robot", "use_sim_time", "autostart")
    if not {**launch.in_file("feedforward"), **arguments}.get("actuators"):
        raise ValueError(
            "name the driven joints in the effort controller's order: "
            "give actuators:=a,b,c, or set actuators in params_file"
        )
    node = Node(
        package="mb_dynamics",
        executable="feedforward_node",
        name="feedforward",
        namespace=given["namespace"],
        parameters=launch.files(DEFAULTS, arguments),
        output="screen",
    )
    return [node]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=feedforward)])
