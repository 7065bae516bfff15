"""Where readings come from and drives go. Another package adds one through the `myoloop.backends` entry point."""

from importlib.metadata import entry_points
from typing import Any

from myoloop.backends.backend import Backend
from myoloop.backends.gazebo_limits import gazebo_lacks
from myoloop.backends.scene import Scene
from myoloop.body.robot import Robot
from myoloop.errors import BackendError, unknown

__all__ = ["Backend", "default_backend", "open_backend"]


def default_backend(robot: Robot, scene: Scene | None = None) -> tuple[str, str | None]:
    """Return the name of the robot's default simulator, and why, if that is not Gazebo."""
    if lacking := gazebo_lacks(robot, scene):
        return "mujoco", f"{robot.name} runs on MuJoCo, because Gazebo lacks {'; '.join(lacking)}"
    return "gazebo", None


def open_backend(name: str, robot: Robot, **options: Any) -> Backend:
    """Start the backend of that name, with the options of its class."""
    installed = entry_points(group="myoloop.backends")
    if name not in installed.names:
        raise BackendError(unknown("backend", name, sorted(installed.names)))
    return installed[name].load()(robot, **options)
