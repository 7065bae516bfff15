"""ROS's own `robot_state_publisher`, which turns `joint_states` into TF."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from myoloop.body.robot import Robot
from myoloop.body.urdf_export import robot_description
from myoloop.ros.processes import child_process

_PROGRAM = Path("lib", "robot_state_publisher", "robot_state_publisher")
_PATIENCE = 5.0  # s


@contextmanager
def state_publisher(robot: Robot, namespace: str, sim_time: bool, arguments: Sequence[str]) -> Iterator[bool]:
    """Run it, if a sourced ROS install has it. Yields whether one does."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    program = next((prefix / _PROGRAM for prefix in prefixes if (prefix / _PROGRAM).is_file()), None)
    if program is None:
        yield False
        return
    parameters = {"robot_description": robot_description(robot), "use_sim_time": sim_time}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as file:
        json.dump({"/**": {"ros__parameters": parameters}}, file, ensure_ascii=False)  # JSON is YAML
        file.flush()
        own = ["--ros-args", "-r", f"__ns:={namespace}", "--params-file", file.name, "--"]
        with child_process([str(program), *own, *arguments], _PATIENCE):
            yield True
