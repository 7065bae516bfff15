"""What the launch files share.

Each runs `myoloop`, which holds the one description of the graph and starts `robot_state_publisher` where installed.
"""

from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription

PACKAGE = "myoloop_bringup"
SHARED_OPTIONS = {
    "duration": "End after this many seconds on the robot's clock; by default, at Ctrl-C",
    "priority": "The loop's real-time priority, or 0 for none; by default 40",
    "schema": "A saved body schema to work with",
    "learn": "Run a learner, which resumes from and saves to this file",
    "groups": "With `learn`, a file of the groups in which the muscles are learned",
    "plan": "Run a planner, with this dynamic body schema",
    "cost": "With `plan`, a cost of your own, as MODULE:NAME",
    "press": "Take force commands, by these recruitment curves",
    "noise_weights": "Spare the muscles that these recruitment curves find noisy",
    "record": "Record into this new bag",
    "inverse_statics": "A trained inverse statics controller, which then reaches for every `target_point`",
}

# By default a process is killed 10 s after Ctrl-C, which could drop the limb. Lowering is given at most 120 s.
SIGTERM_AFTER, SIGKILL_AFTER = "20", "110"


def describe_up(options, switches, required=()):
    robot = ("robot", "A built-in name, robot YAML or MJCF file")
    return describe(["up"], robot, options | SHARED_OPTIONS, switches, required)


def describe(command, subject, options, switches, required):
    """`options` become `--NAME VALUE` unless left empty, and `switches` become `--NAME`. Each maps to its meaning.

    `subject` is the name and the meaning of the argument that follows the `command`.
    """
    defaults = {subject[0]: "arm", "namespace": "", "params_file": "", "reflexes": ""} | dict.fromkeys(options, "")
    meanings = options | {
        subject[0]: subject[1],
        "namespace": "Of the nodes, topics and services",
        "params_file": "A YAML file of the nodes' parameters",
        "reflexes": "Your own, as MODULE:CLASS, with commas",
    }
    booleans = ["true", "false", "True", "False"]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    name, default_value=None if name in required else value, description=meanings[name]
                )
                for name, value in defaults.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value="false", description=text, choices=booleans)
                for name, text in switches.items()
            ),
            OpaqueFunction(function=graph, args=[command, subject[0], options, switches, required]),
        ]
    )


def graph(context, command, subject, options, switches, required):
    given = context.launch_configurations
    arguments = [f"--{name.replace('_', '-')}={given[name]}" for name in options if given[name] or name in required]
    arguments += [f"--reflex={name}" for name in given["reflexes"].replace(",", " ").split()]
    arguments += [f"--{name}" for name in switches if given[name].lower() == "true"]
    # Given as `parameters`, a file that does not exist would be passed over with a warning.
    parameters = ["--params-file", given["params_file"]] if given["params_file"] else []
    node = Node(
        package=PACKAGE if PACKAGE in get_packages_with_prefixes() else None,  # otherwise it is looked up on PATH
        executable="myoloop",
        exec_name="myoloop",
        arguments=[*command, given[subject], *arguments],
        namespace=given["namespace"] or None,
        ros_arguments=parameters,
        output="screen",
        prefix="setpriv --pdeathsig TERM",  # `ros2 launch` leaves its processes running if it is killed
        sigterm_timeout=SIGTERM_AFTER,
        sigkill_timeout=SIGKILL_AFTER,
        on_exit=Shutdown(),
    )
    return [node]
