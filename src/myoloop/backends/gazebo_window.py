"""Gazebo's own GUI, as a child process."""

import os
import shutil
import subprocess
from collections.abc import Mapping

from myoloop.errors import BackendError

# The shell waits for its input to close, which happens however we end, and then kills its own process group.
_SHOW_UNTIL_INPUT_CLOSES = "gz sim -g & read -r _; kill -s KILL 0"


class GazeboWindow:
    """It has a session of its own, so it stays through a Ctrl-C in the terminal and shows the limb being lowered."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        if shutil.which("gz") is None:
            raise BackendError("Gazebo's window needs the `gz` command, which is not on the PATH")
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise BackendError("Gazebo's window needs a display, and DISPLAY is not set")
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SHOW_UNTIL_INPUT_CLOSES],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**os.environ, **environment},
            start_new_session=True,
        )

    def close(self) -> None:
        self._shell.__exit__(None, None, None)  # closes its input, and waits for it
