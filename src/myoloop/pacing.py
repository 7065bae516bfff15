"""Keeping a loop to the wall clock, and counting how well that went."""

import gc
import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

DEFAULT_PRIORITY = 40  # under the kernel's interrupt threads, which bring the sensors' data
_SLACK_SHARE = 0.8  # of a period, after which no other work is begun


class Histogram:
    """Durations in fixed memory, to within 2%."""

    _SHORTEST, _GROWTH, _BINS = 1e-6, math.log(1.02), 800

    def __init__(self) -> None:
        self._counts = np.zeros(self._BINS, int)
        self.longest = 0.0

    def add(self, seconds: float) -> None:
        place = math.log(max(seconds / self._SHORTEST, 1.0)) / self._GROWTH
        self._counts[min(int(place), self._BINS - 1)] += 1
        self.longest = max(self.longest, seconds)

    def percentile(self, percent: float) -> float:
        running = self._counts.cumsum()
        place = running.searchsorted(running[-1] * percent / 100)
        return min(self._SHORTEST * math.exp((place + 0.5) * self._GROWTH), self.longest)


class Pacer:
    """Gives each tick one period, from `begin` to its deadline. Without `real_time` it only measures.

    Lost time is not made up, since a burst of ticks would jerk a real robot: after a late tick the schedule starts
    afresh, and every deadline that passed meanwhile counts as missed.

    Attributes:
        periods, missed: how many deadlines there have been, and how many of them no tick met.
        durations, delays: how long the ticks took, and how late they began.
    """

    def __init__(self, period: float, real_time: bool = True) -> None:
        self.period, self.real_time = period, real_time
        self.periods = self.missed = 0
        self.durations, self.delays = Histogram(), Histogram()
        self._due: float | None = None
        self._began, self._slack_ends = 0.0, math.inf

    def begin(self) -> None:
        """Wait until the next tick is due."""
        if self._due is not None and (early := self._due - time.monotonic()) > 0:
            time.sleep(early)
        self._began = time.monotonic()

    def end(self) -> None:
        """The tick is done, and its slack begins."""
        now = time.monotonic()
        self.durations.add(now - self._began)
        if not self.real_time:
            self.periods += 1
            return
        due = self._began if self._due is None else self._due
        self.delays.add(self._began - due)
        missed = int((now - due) / self.period)
        self.periods += max(missed, 1)
        self.missed += missed
        self._due = now if missed else due + self.period
        self._slack_ends = due + _SLACK_SHARE * self.period

    def has_slack(self) -> bool:
        """Whether a small piece of other work fits before the next tick."""
        return time.monotonic() < self._slack_ends


def present_threads() -> list[int]:
    """The ids of this process's threads, native ones included, where the system lists them."""
    return [int(task.name) for task in Path("/proc/self/task").glob("*")]


@contextmanager
def undisturbed(priority: int, partners: Iterable[int] = ()) -> Iterator[bool]:
    """Shield this thread from long collections, BLAS workers and, with a `priority` above 0, other processes.

    `partners` are the threads that a tick waits for, which need the same priority. Yields whether it was granted.
    """
    with ExitStack() as undo:
        undo.enter_context(threadpool_limits(1))
        gc.collect()
        gc.freeze()
        undo.callback(gc.unfreeze)
        threads = {threading.get_native_id(), *partners} if priority and sys.platform == "linux" else set()
        is_granted = False
        for thread in threads:
            with suppress(PermissionError, ProcessLookupError):
                undo.enter_context(_prioritised(thread, priority))
                is_granted = True
        yield is_granted


@contextmanager
def _prioritised(thread: int, priority: int) -> Iterator[None]:
    # The flag keeps the priority from the thread's children. Only root may clear it again.
    before = os.sched_getscheduler(thread) | os.SCHED_RESET_ON_FORK, os.sched_getparam(thread)
    os.sched_setscheduler(thread, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.sched_setscheduler(thread, *before)
