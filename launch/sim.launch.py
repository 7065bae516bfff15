"""A simulated robot under the ROS 2 graph.

It runs `myoloop up`, which holds the one description of the graph and starts `robot_state_publisher` where installed.
"""

from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription

PACKAGE = "myoloop_bringup"

# These become `myoloop up --NAME VALUE`. Left empty, they have that command's defaults.
OPTIONS = {
    "backend": "gazebo or mujoco; by default gazebo, if it can represent the robot",
    "worn": "The seed of a worn body with noisy sensors; by default the body is exact",
    "unhomed": "The seed of a random posture, which the robot must find; by default it starts at home",
    "rate": "Of the control loop, in Hz; by default 1000",
    "duration": "End after this many simulated seconds; by default, at Ctrl-C",
    "priority": "The loop's real-time priority, or 0 for none; by default 40",
}
SWITCHES = {
    "gui": "Show Gazebo's window",
    "fast": "Simulate as fast as possible",
    "lockstep": "Simulate 10 ms for each call of the `step` service",
}

# By default a process is killed 10 s after Ctrl-C, which could drop the limb. Lowering is given at most 120 s.
SIGTERM_AFTER, SIGKILL_AFTER = "20", "110"


def graph(context):
    given = context.launch_configurations
    options = [f"--{name}={given[name]}" for name in OPTIONS if given[name]]
    options += [f"--reflex={name}" for name in given["reflexes"].replace(",", " ").split()]
    switches = [f"--{name}" for name in SWITCHES if given[name].lower() == "true"]
    # Given as `parameters`, a file that does not exist would be passed over with a warning.
    parameters = ["--params-file", given["params_file"]] if given["params_file"] else []
    node = Node(
        package=PACKAGE if PACKAGE in get_packages_with_prefixes() else None,  # otherwise it is looked up on PATH
        executable="myoloop",
        arguments=["up", given["robot"], *options, *switches],
        namespace=given["namespace"] or None,
        ros_arguments=parameters,
        output="screen",
        sigterm_timeout=SIGTERM_AFTER,
        sigkill_timeout=SIGKILL_AFTER,
        on_exit=Shutdown(),
    )
    return [node]


def generate_launch_description():
    booleans = ["true", "false", "True", "False"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("robot", default_value="arm", description="A built-in name, robot YAML or MJCF file"),
            DeclareLaunchArgument("namespace", default_value="", description="Of the nodes, topics and services"),
            DeclareLaunchArgument("params_file", default_value="", description="A YAML file of the nodes' parameters"),
            DeclareLaunchArgument("reflexes", default_value="", description="Your own, as MODULE:CLASS, with commas"),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in OPTIONS.items()),
            *(
                DeclareLaunchArgument(name, default_value="false", description=text, choices=booleans)
                for name, text in SWITCHES.items()
            ),
            OpaqueFunction(function=graph),
        ]
    )
