"""What a family of boards must provide."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

from myoloop.backends.boards.links import Bus, Link
from myoloop.settings import AnyCase, Settings, setting

BUS_SHARE = 0.8  # of a bus's time that the loop may fill


class Clock(Protocol):
    """The `time` module, or a rehearsal's simulated time."""

    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


WALL_CLOCK: Clock = time


class LoadCell(Settings):
    """A tension sensor, whose amplifier is wired to one of the board's analogue inputs."""

    input: int = setting(..., "", "The board's number for that input", 0, 255)
    full_scale: float = setting(
        ..., "N", "The tension that spans the input's whole range; negative if it falls", -1e6, 1e6
    )


class Motor(Settings):
    """One muscle's entry in a hardware file. A family adds its own settings."""

    bus: str = setting(..., "", "An entry of `buses`")
    id: int = setting(..., "", "The board's address on it", 0, 255)
    direction: Annotated[Literal["positive", "negative"], AnyCase] = setting(
        ..., "", "`positive` or `negative`: the sign of the current that reels the wire in"
    )
    spool_radius: float | None = setting(None, "m", "Default: the robot file's", 5e-4, 0.5)
    gear_ratio: float | None = setting(None, "", "Motor turns per spool turn; default: the robot file's", 0.1, 1e4)
    encoder_ratio: float | None = setting(
        None, "", "Turns that the board reports per spool turn; default: `gear_ratio`, or 1 for a servo", 0.01, 1e4
    )
    load_cell: LoadCell | None = setting(None, "", "Without one, tension is estimated from current")
    temperature_sensor: bool = setting(False, "", "Whether the board's temperature is that of the motor's housing")
    watchdog: float = setting(0.1, "s", "With no command for this long, the board acts by itself", 0.04, 1)

    def load_cell_place(self) -> str:
        """Where its load cell is wired, in words. A calibration holds only while they stay the same."""
        return f"load cell on input {self.load_cell.input}" if self.load_cell else "no load cell"


MotorSettings = TypeVar("MotorSettings", bound=Motor)


@dataclass(eq=False, slots=True)
class Board(Generic[MotorSettings]):
    """One motor as its driver knows it, in the board's own signs."""

    muscle: str
    settings: MotorSettings
    torque_per_amp: float  # N·m/A, at the shaft that the board reports
    max_current: float  # A, the most that it will be asked for
    max_speed: float  # turns/s of that shaft, the most that it will be asked for
    working_current: float = 0.0  # A, that holds the most tension that the controller plans on

    # The backend writes these before each `write`.
    is_wanted: bool = False  # whether the motor should be on
    demand: float = 0.0  # A

    # The driver writes these in `read`.
    turns: float = float("nan")  # unwrapped
    current: float = 0.0  # A
    analogue: float = float("nan")  # the load cell's input, from 0 to 1
    temperature: float = float("nan")  # °C
    measured_at: float = -float("inf")  # on the clock: when `turns` was taken; the others may lag by two ticks
    is_on: bool = False  # the board has confirmed that it follows `demand`, with its watchdog armed
    fault: str = ""  # why a motor that is wanted is not running; cleared when it is next wanted anew
    has_lost_count: bool = False  # it has rebooted, so `turns` has a new zero. That is never cleared.


class Found(NamedTuple):
    """A board that answered a scan."""

    id: int
    description: str  # its model, firmware and mode, in words


class Driver(ABC, Generic[MotorSettings]):
    """All the boards on one bus. `read` and `write` run on every tick, and never wait. The other methods may.

    It counts in `link.counts` its `lost`, `late`, `corrupt` and `repeated` replies, its `wraps` and its `reboots`.
    """

    bus_declaration: ClassVar[type[Bus]]
    motor_declaration: ClassVar[type[Motor]]
    emulator: ClassVar[str | None] = None  # `MODULE:CLASS` of its `Emulator`
    reports_the_spool: ClassVar[bool] = False  # as a servo does, whose encoder is after its gearbox

    def __init__(self, bus: Any, boards: Sequence[Board[MotorSettings]], link: Link[Any], clock: Clock, dt: float):
        self.bus, self.boards, self.link, self.clock, self.dt = bus, boards, link, clock, dt

    @abstractmethod
    def highest_rate(self) -> float:
        """The most ticks a second that fill no more than `BUS_SHARE` of the bus. It sends nothing."""

    @abstractmethod
    def scan(self) -> list[Found]:
        """Ask who is on the bus, listed in the hardware file or not. It changes nothing."""

    @abstractmethod
    def prepare(self) -> None:
        """Check each board's model, firmware and mode, and leave it off and ready. Raise `BackendError` if unfit."""

    @abstractmethod
    def read(self, now: float) -> None:
        """Take in what has arrived."""

    @abstractmethod
    def write(self, now: float) -> None:
        """Send the demands, and ask for the next readings.

        A motor that is wanted anew is cleared of faults and switched on, over as many ticks as that takes. One that is
        not wanted is told to switch off until it is seen to be. A motor with a `fault` is never restarted unasked.
        """

    @abstractmethod
    def switch_off(self) -> None:
        """Switch every motor off at the end, as surely as the bus allows. It never raises."""

    @abstractmethod
    def stamp(self) -> None:
        """Leave on each board a mark that is lost with its turn count. The motors are off, and `turns` may shift."""

    @abstractmethod
    def stamped(self) -> list[bool]:
        """Return which boards still have that mark."""
