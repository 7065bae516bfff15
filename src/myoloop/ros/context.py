"""Joining the ROS network."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rclpy.context import Context

from myoloop.errors import InputError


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
