"""Logging that never makes a tick wait, and that a stream of refusals cannot flood."""

import os
import queue
import re
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from rclpy.impl.rcutils_logger import RcutilsLogger

# ROS writes to the terminal and to its log file on the caller's thread. With these, it only publishes /rosout.
ROS_ARGUMENTS = ("--ros-args", "--disable-stdout-logs", "--disable-external-lib-logs", "--")

_QUIET_TIME = 1.0  # s between two lines that differ only in their numbers
_MOST_KINDS = 50
_LONGEST_LINE = 500
_NUMBER = re.compile(r"-?\d[\d.e+-]*")
_STANDARD_ERROR = 2


class _Entry(NamedTuple):
    logger: RcutilsLogger
    level: str
    text: str
    repeats: int


class Journal:
    """Collects lines, for `flush` to send to /rosout and, through a thread that may block, to the terminal."""

    def __init__(self) -> None:
        self._waiting: dict[str, _Entry] = {}
        self._quiet_until: dict[str, float] = {}
        self._lines: queue.Queue[str | None] = queue.Queue(maxsize=1000)
        self._printer = threading.Thread(target=self._print_lines, name="journal", daemon=True)
        self._printer.start()

    def add(self, logger: RcutilsLogger, level: str, text: str) -> None:
        """Note a line, whose level is "info", "warning" or "error"."""
        text = text[:_LONGEST_LINE]
        kind = _NUMBER.sub("", text)
        if kind not in self._waiting and len(self._waiting) >= _MOST_KINDS:
            kind = level
        repeats = self._waiting[kind].repeats + 1 if kind in self._waiting else 0
        self._waiting[kind] = _Entry(logger, level, text, repeats)

    def flush(self) -> None:
        """Log the oldest line of a kind that was not just logged."""
        if not self._waiting:
            return
        now = time.monotonic()
        self._quiet_until = {kind: until for kind, until in self._quiet_until.items() if until > now}
        for kind in self._waiting:
            if kind not in self._quiet_until:
                self._quiet_until[kind] = now + _QUIET_TIME
                self._log(self._waiting.pop(kind))
                return

    def close(self) -> None:
        for entry in self._waiting.values():
            self._log(entry)
        self._print(None)
        self._printer.join(timeout=1.0)

    def _log(self, entry: _Entry) -> None:
        logger, level, text, repeats = entry
        text += f" (and {repeats} more like it)" if repeats else ""
        # rclpy ties a severity to the place of the call, so each needs its own.
        if level == "error":
            is_logged = logger.error(text)
        elif level == "warning":
            is_logged = logger.warning(text)
        else:
            is_logged = logger.info(text)
        if is_logged:
            self._print(f"[{level.upper()}] [{time.time():.3f}] [{logger.name}]: {text}\n")

    def _print(self, line: str | None) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(line)

    def _print_lines(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):  # the terminal may be gone while the limb is still being lowered
                os.write(_STANDARD_ERROR, line.encode(errors="replace"))
