"""Move the arm through a trajectory in Gazebo, under the ROS 2 graph, in real time.

The graph runs in a process and a namespace of its own. This process is an ordinary client: it sends the trajectory on
`joint_trajectory`, and scores what it hears on the topics.
"""

import argparse
from pathlib import Path

import numpy as np

from myoloop.body.loading import load_robot
from myoloop.cli.up import add_simulation_arguments
from myoloop.jit import Floats

_JOINTS = "shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "forearm"
_WAYPOINTS = {  # s: rad
    1.5: (0.9, 0.15, 0.0, 0.4, 0.0),  # reach forward
    3.0: (0.6, 0.2, -0.3, 1.9, 0.6),  # bring the hand to the face
    4.5: (1.2, 0.7, 0.5, 1.5, 0.0),  # raise it, and wave
    5.4: (1.2, 0.7, -0.3, 1.5, -0.4),
    6.3: (1.2, 0.7, 0.5, 1.5, 0.4),
    8.3: (0.1, 0.9, 0.2, 0.5, -0.5),  # sweep out to the side
    10.0: (0.0, 0.1, 0.0, 0.3, 0.0),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--backend", default="gazebo", choices=["gazebo", "mujoco"], help="the simulator (default: %(default)s)")
    add_simulation_arguments(parser)
    add("--output", type=Path, default=Path("results"), help="the folder for the pictures (default: %(default)s)")


def run(args: argparse.Namespace) -> int:
    # The other commands work without ROS, and start sooner without matplotlib.
    from myoloop.cli.pictures import save_animation, save_tracking_plot
    from myoloop.ros.client import private_graph
    from myoloop.ros.tracking import track

    args.output.mkdir(parents=True, exist_ok=True)
    robot = load_robot("arm")
    postures = np.array(list(_WAYPOINTS.values()))[:, [_JOINTS.index(name) for name in robot.joint_names]]
    options = [f"--backend={args.backend}", f"--priority={args.priority}"]
    options += ["--gui"] * args.gui + [f"--worn={args.worn}"] * (args.worn is not None)
    options += [f"--scene={args.scene}"] * bool(args.scene)
    options += [f"--motor-noise={args.motor_noise}"] * (args.motor_noise is not None)
    with private_graph(["arm", *options], ["--log-level", "warn"]) as client:
        print(f"Sending a {max(_WAYPOINTS):g} s trajectory on {client.node.resolve_topic_name('joint_trajectory')}")
        tracking = track(client, robot, np.array(list(_WAYPOINTS)), postures)
        timing = client.diagnostic("loop")
        print("Lowering the arm\n")

    print(f"Tracking error  {_error(tracking.true - tracking.commanded)}")
    print(f"Estimate error  {_error(tracking.estimated - tracking.true)}")
    print(f"Tension         {tracking.tensions.min():.0f} to {tracking.tensions.max():.0f} N")
    median, tail = (float(timing[key]) for key in ("tick_median_us", "tick_p99_us"))
    print(f"Tick            {median:.0f} µs median, {tail:.0f} µs at the 99th percentile, with the simulator's step")
    print(f"Deadlines       {timing['missed']} of {timing['periods']} missed at {timing['rate_hz']} Hz\n", flush=True)

    plot, animation = args.output / "demo.png", args.output / "demo.gif"
    save_tracking_plot(robot, *tracking, plot)
    print(f"Saved {plot}", flush=True)
    save_animation(robot, tracking.times, tracking.true, tracking.tensions, animation)
    print(f"Saved {animation}")
    return 0


def _error(radians: Floats) -> str:
    degrees = np.degrees(radians)
    return f"{np.sqrt(np.mean(degrees**2)):.2f}° RMS, {np.abs(degrees).max():.2f}° at worst"
