"""What the emulator of a family of boards must provide."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.links import Frame


@dataclass(eq=False, slots=True)
class Shaft:
    """One motor as its board meets it, in the board's own signs. The rehearsal fills in all but `demand`."""

    turns: float = 0.0  # of the shaft that the board reports, since the rehearsal began
    speed: float = 0.0  # turns/s
    current: float = 0.0  # A, as delivered
    temperature: float = 25.0  # °C
    analogue: float = 0.0  # on the load cell's input, from 0 to 1
    demand: float = 0.0  # A that the board forces through the motor; with none, it coasts
    is_plugged: bool = True  # to the bus. If not, the board runs on, but hears and says nothing.


class Emulator(ABC, Generic[Frame]):
    """All the boards on one bus, set up as the manual asks. Times are in s.

    Of `boards` it reads only the constants: the settings, `torque_per_amp`, `max_current` and `max_speed`.
    """

    faults: ClassVar[tuple[str, ...]] = ()  # the kinds that `fail` takes

    def __init__(self, bus: Any, boards: Sequence[Board[Any]], shafts: Sequence[Shaft]) -> None:
        self.bus, self.boards, self.shafts = bus, boards, shafts

    @abstractmethod
    def hear(self, frame: Frame, now: float) -> list[Frame]:
        """Take a frame from the host, and return the replies. A serial frame is a run of bytes, cut anywhere."""

    @abstractmethod
    def advance(self, now: float) -> list[Frame]:
        """Run the watchdogs, set each shaft's `demand`, and return what the boards send unasked. Called at 1 kHz."""

    @abstractmethod
    def reboot(self, board: int, now: float) -> None:
        """Cycle one board's power. It is silent for a while, and forgets what the real one would."""

    @abstractmethod
    def fail(self, board: int, kind: str, now: float) -> None:
        """Give one board one of `faults`."""
