"""Other programs that live as long as this one, and no longer."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

_PR_SET_PDEATHSIG = 1


@contextmanager
def child_process(
    command: Sequence[str], patience: float, interrupt: int = signal.SIGINT, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program. On leaving, interrupt it, and kill it if it has not ended within `patience` seconds."""
    if sys.platform == "linux":  # it is also told if this process is killed
        options["preexec_fn"] = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM))
    # In a session of its own, it does not get the terminal's Ctrl-C while this process still needs it.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(interrupt)
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
