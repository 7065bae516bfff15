"""A simulated robot under the ROS 2 graph."""

import runpy
from pathlib import Path

OPTIONS = {
    "backend": "gazebo or mujoco; by default gazebo, if it can represent the robot",
    "worn": "The seed of a worn body with noisy sensors; by default the body is exact",
    "motor_noise": "The share by which a typical muscle's force varies; by default none",
    "scene": "Objects around the robot: a built-in scene, an MJCF file or MODULE:CLASS",
    "unhomed": "The seed of a random posture, which the robot must find; by default it starts at home",
    "rate": "Of the control loop, in Hz; by default 1000",
}
SWITCHES = {
    "gui": "Show Gazebo's window",
    "fast": "Simulate as fast as possible",
    "lockstep": "Simulate 10 ms for each call of the `step` service",
}


def generate_launch_description():
    shared = runpy.run_path(str(Path(__file__).with_name("graph_description.py")))
    return shared["describe_up"](OPTIONS, SWITCHES)
