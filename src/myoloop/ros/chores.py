"""Periodic work that is not control, such as publishing, cut into pieces that fit between ticks."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Work = Callable[[], Iterator[None] | None]  # a generator may be put off at each `yield`


@dataclass(eq=False)
class Chore:
    work: Work
    every: int  # ticks
    due: int
    rest: Iterator[None] | None = None

    def advance(self) -> bool:
        """Do one piece. Return whether another is left."""
        self.rest = self.rest or self.work()
        if self.rest is None:
            return False
        for _ in self.rest:
            return True
        self.rest = None
        return False


class Chores:
    """Each chore has its own tick of the cycle. One that finds no slack waits its turn, and is not made up for."""

    def __init__(self, dt: float) -> None:
        self._dt, self._tick = dt, 0
        self._chores: list[Chore] = []
        self._waiting: deque[Chore] = deque()

    def ticks_between(self, rate: float) -> int:
        return max(1, round(1 / (rate * self._dt)))

    def add(self, work: Work, rate: float) -> Chore:
        """Repeat `work` at a rate in Hz, on the backend's clock."""
        every = self.ticks_between(rate)
        self._chores.append(Chore(work, every, self._tick + 1 + len(self._chores) % every))
        return self._chores[-1]

    def remove(self, chore: Chore) -> None:
        self._chores.remove(chore)
        if chore in self._waiting:
            self._waiting.remove(chore)

    def run(self, tick: int, has_slack: Callable[[], bool]) -> None:
        """Do what is due while slack lasts. One piece is done in any case, so an overloaded loop is still heard."""
        self._tick, waiting = tick, self._waiting
        for chore in self._chores:
            if tick >= chore.due:
                chore.due = tick + chore.every - (tick - chore.due) % chore.every
                if chore not in waiting:
                    waiting.append(chore)
        while waiting:
            chore = waiting.popleft()
            if chore.advance() and chore in self._chores:
                waiting.append(chore)
            if not has_slack():
                break

    def run_all(self) -> None:
        """Do every chore now, whether or not it is due."""
        self._waiting = deque(self._chores)
        self.run(self._tick, lambda: True)
