"""Joining the ROS network."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rclpy.context import Context
from rclpy.exceptions import InvalidNamespaceException
from rclpy.validate_namespace import validate_namespace

from myoloop.errors import InputError


def check_namespace(namespace: str) -> None:
    try:
        validate_namespace("/" + namespace.removeprefix("/"))
    except InvalidNamespaceException as error:
        raise InputError(str(error)) from None


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[Context]:
    """Open a context that leaves signals alone, and is seen on this machine only unless the user has said otherwise."""
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    context = Context()
    try:
        context.init(list(arguments))
    except RuntimeError as error:
        raise InputError(f"ROS cannot start with these arguments: {error}") from None
    try:
        yield context
    finally:
        context.try_shutdown()
