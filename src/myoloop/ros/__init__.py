"""The ROS 2 graph. This package is the only one that imports rclpy."""

from myoloop.errors import MyoloopError

try:
    import rclpy  # noqa: F401
except ImportError as error:
    raise MyoloopError(
        f"ROS 2 cannot be imported ({error}). Source your ROS 2 Jazzy setup, or without one: install the extra `ros`"
    ) from error
