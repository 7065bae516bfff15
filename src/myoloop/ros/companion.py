"""The base of the nodes that run beside the graph, each in a process of its own."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.node import Node
from threadpoolctl import threadpool_limits

from myoloop.body.robot import Robot
from myoloop.interrupts import noted_interrupts
from myoloop.ros import qos
from myoloop.ros.context import check_namespace, ros_context
from myoloop.ros.diagnostics import Finding, to_status
from myoloop.ros.messages import set_seconds

_REPORT_TIME = 0.5  # s on the wall clock


class Companion(Node):
    def __init__(self, name: str, robot: Robot, context: Context, namespace: str, has_parameters: bool) -> None:
        super().__init__(name, context=context, namespace=namespace, start_parameter_services=has_parameters)
        self.robot, self._report_due = robot, 0.0
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.STATE)

    @property
    def time(self) -> float:
        """On the robot's clock."""
        raise NotImplementedError

    def work(self) -> None:
        """Do what is due, and wait a moment."""
        raise NotImplementedError

    def finding(self) -> Finding:
        raise NotImplementedError

    def report(self) -> None:
        self._report_due = time.monotonic() + _REPORT_TIME
        message = DiagnosticArray(status=[to_status(self.finding(), self.get_fully_qualified_name(), self.robot.name)])
        set_seconds(message.header.stamp, max(self.time, 0.0))
        self._diagnostics.publish(message)

    def serve(self, interrupts: Sequence[str]) -> None:
        while not interrupts:
            self.work()
            if time.monotonic() >= self._report_due:
                self.report()


def run_companion(kind: Callable[[Context, str], Companion], namespace: str, arguments: Sequence[str]) -> None:
    """Serve until interrupted, on one core. `arguments` are for ROS."""
    check_namespace(namespace)
    with (
        suppress(KeyboardInterrupt),
        noted_interrupts(is_abrupt=True) as interrupts,  # a round of learning, or the wait for a graph, can be long
        ros_context(arguments) as context,
        threadpool_limits(1),
    ):
        node = kind(context, namespace)
        try:
            node.serve(interrupts)
        except RuntimeError:
            if not interrupts:  # rclpy turns an interrupt that lands in a message's conversion into this
                raise
        finally:
            node.destroy_node()


def file_version(path: Path) -> tuple[int, int] | None:
    """Changes when the file is written or replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
