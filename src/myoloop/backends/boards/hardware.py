"""The backend for real motors."""

import fcntl
import math
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from myoloop.backends.backend import MIN_RATE, Backend
from myoloop.backends.boards.calibration import Calibration, load_calibration, mismatch, save_calibration
from myoloop.backends.boards.driver import WALL_CLOCK, Clock, Driver
from myoloop.backends.boards.hardware_file import Wiring
from myoloop.backends.boards.links import Bus
from myoloop.body.robot import Robot
from myoloop.errors import BackendError, InputError
from myoloop.signals import Drive, Readings

_FIRST_READINGS = 1.0  # s within which every board must have reported
_SWITCHING_TIME = 1.0  # s within which a motor must confirm that it is on
_RAMP_TIME = 0.25  # s, over which a motor that has come on is allowed its whole current


class Hardware(Backend):
    """The boards that a hardware file names. Opening it checks them, and moves nothing.

    Args:
        needs_calibration: refuse a robot that has no calibration for its wiring. A stale one starts it unhomed.

    Attributes:
        robot: the robot, as the hardware file equips it.
        boards: (M,) what the drivers know of each motor.
        drivers: by the name of their bus.
        calibration: the one in use.
        calibration_problem: why the robot starts unhomed, or None.
        load_cell_zeros: (M,) each input's reading with no tension, or NaN if that is not known.
    """

    def __init__(
        self, robot: Robot, rate: float = 500.0, *, hardware: str | os.PathLike[str], needs_calibration: bool = True
    ) -> None:
        self.wiring = wiring = Wiring(robot, hardware)
        super().__init__(wiring.robot, rate)
        self.boards = wiring.new_boards()
        self._readings = Readings.empty(len(self.boards), len(robot.joints))
        self._wanted_since = [math.inf] * len(self.boards)
        self._on_since = [math.inf] * len(self.boards)
        self._written_at, self._due = math.inf, -math.inf
        self._shortest_watchdog = min(motor.watchdog for motor in wiring.motors)
        calibration = self._checked_calibration(needs_calibration)
        with ExitStack() as stack:
            self.clock, buses = self._connect(stack)
            self.drivers = open_drivers(wiring, self.boards, buses, self.clock, self.dt, stack)
            self._require_room()
            for name, driver in self.drivers.items():
                try:
                    driver.prepare()
                except BackendError as error:
                    raise BackendError(f"bus {name}: {error}") from None
                stack.callback(driver.switch_off)
            stack.callback(self._cut_currents)
            self._epoch = self._start_time() - self.clock.monotonic()
            self.use(calibration)
            self.await_readings()
            self._closing = stack.pop_all()

    @property
    def counts(self) -> dict[str, Counter[str]]:
        """What has gone wrong on each bus, by kind."""
        return {name: driver.link.counts for name, driver in self.drivers.items()}

    def states(self) -> list[str]:
        """(M,) `on`, `off`, or what is wrong with that board, as of the last `read`."""
        faults, is_silent = self._readings.faults, self._readings.muscles["age"] > self._shortest_watchdog
        return [
            faults.get(index) or ("silent" if is_silent[index] else "on" if board.is_on else "off")
            for index, board in enumerate(self.boards)
        ]

    def use(self, calibration: Calibration) -> None:
        """Take those of a calibration's zeros that still hold. Do so before a controller is made."""
        names, problem = self.robot.muscle_names, mismatch(self.wiring, calibration)
        self._length_zeros, self.load_cell_zeros = [0.0] * len(names), [math.nan] * len(names)
        if not problem:
            self.load_cell_zeros = [calibration.muscles[name].load_cell for name in names]
            problem = self._staleness(calibration)
        if not problem:
            self._length_zeros = [calibration.muscles[name].length for name in names]
        self.calibration, self.is_homed, self.calibration_problem = calibration, not problem, problem

    def keep(self, calibration: Calibration) -> None:
        """Store a calibration, and use it."""
        self._store(calibration)
        self.use(calibration)

    def stamp(self) -> None:
        """Mark every board as having the count that is about to be calibrated. The motors must be off."""
        for driver in self.drivers.values():
            driver.stamp()

    def await_readings(self) -> None:
        """Tick with the motors off, until every board has sent fresh readings."""
        off, since = Drive.off(len(self.boards), len(self.robot.joints)), self.clock.monotonic()
        while late := [board.muscle for board in self.boards if not board.measured_at > since]:
            if self.clock.monotonic() > since + _FIRST_READINGS:
                raise BackendError(f"muscle {late[0]}'s board sends no usable readings")
            Hardware.write(self, off)
            self.clock.sleep(self.dt)
            Hardware.read(self)

    def wait(self) -> None:
        now = self.clock.monotonic()
        self.clock.sleep(max(self._due - now, 0.0))
        self._due = max(self._due, now) + self.dt

    def read(self) -> Readings:
        now, readings, wiring = self.clock.monotonic(), self._readings, self.wiring
        for driver in self.drivers.values():
            driver.read(now)
        readings.time, rows = now + self._epoch, []
        readings.faults.clear()
        for index, board in enumerate(self.boards):
            cell, age = board.settings.load_cell, now - board.measured_at
            tension = (board.analogue - self.load_cell_zeros[index]) * cell.full_scale if cell else math.nan
            length = self._length_zeros[index] + board.turns * wiring.travel[index]
            rows.append((length, tension, board.current * wiring.signs[index], board.temperature, age, age < math.inf))
            if board.has_lost_count:
                readings.faults[index] = "its board has rebooted, and lost its turn count; calibrate again"
            elif board.is_wanted and board.fault:
                readings.faults[index] = board.fault
            elif not board.is_on and now - self._wanted_since[index] > _SWITCHING_TIME:
                readings.faults[index] = "its motor does not switch on"
        readings.muscles[:] = rows
        pause = now - self._written_at
        readings.halt = f"the controller stood still for {pause:.2f} s" if pause > self._shortest_watchdog else None
        return readings

    def write(self, drive: Drive) -> None:
        now, signs = self.clock.monotonic(), self.wiring.signs
        currents, wanted = drive.muscles.tolist(), (drive.powered & ~drive.latched).tolist()
        for index, board in enumerate(self.boards):
            board.is_wanted = wanted[index]
            self._wanted_since[index] = min(self._wanted_since[index], now) if board.is_wanted else math.inf
            self._on_since[index] = min(self._on_since[index], now) if board.is_wanted and board.is_on else math.inf
            most = board.max_current * min(max((now - self._on_since[index]) / _RAMP_TIME, 0.0), 1.0)
            board.demand = signs[index] * min(max(currents[index], -most), most)
        for driver in self.drivers.values():
            driver.write(now)
        self._written_at = now if drive.powered else math.inf

    def stop(self) -> None:
        self._closing.close()

    def _cut_currents(self) -> None:
        """`switch_off` waits for one bus after another. Meanwhile no motor may keep its last command."""
        for _ in range(2):  # in case a frame is lost, or a bus is still busy
            Hardware.write(self, Drive.off(len(self.boards), len(self.robot.joints)))
            self.clock.sleep(self.dt)

    def _connect(self, stack: ExitStack) -> tuple[Clock, Mapping[str, Bus]]:
        """Return the clock, and where each bus is to be found."""
        stack.enter_context(claim(self.wiring.source.path))
        return WALL_CLOCK, {name: bus.settings for name, bus in self.wiring.buses.items()}

    def _start_time(self) -> float:
        """ROS stamps count from 1970. The wall clock is read only once, since it can be set back."""
        return time.time()

    def _stored_calibration(self) -> Calibration:
        return load_calibration(self.wiring)

    def _store(self, calibration: Calibration) -> None:
        save_calibration(self.wiring, calibration)

    def _checked_calibration(self, is_needed: bool) -> Calibration:
        try:
            calibration = self._stored_calibration()
            problem = mismatch(self.wiring, calibration)
        except InputError as error:  # a damaged file must not stand in the way of a new one
            calibration, problem = Calibration(), str(error)
        if problem and is_needed:
            raise BackendError(
                f"{problem}. Run `myoloop hardware calibrate ROBOT --hardware {self.wiring.source.path}`"
            )
        return calibration

    def _staleness(self, calibration: Calibration) -> str | None:
        if calibration.is_withdrawn:
            return "the calibration is stale: a later one was cut short"
        for driver in self.drivers.values():
            for board, is_stamped in zip(driver.boards, driver.stamped(), strict=True):
                if not is_stamped:
                    return f"the calibration is stale: muscle {board.muscle}'s board has lost its turn count"
        return None

    def _require_room(self) -> None:
        name, driver = min(self.drivers.items(), key=lambda item: item[1].highest_rate())
        if (highest := driver.highest_rate()) * self.dt >= 1:
            return
        problem = f"bus {name} cannot carry {1 / self.dt:g} Hz for its {len(driver.boards)} motors"
        remedy = "raise the baud or bitrate of the bus and its boards, or spread the motors over more buses"
        if highest < MIN_RATE:
            raise BackendError(f"{problem}, nor the least rate of {MIN_RATE:g} Hz, so no rate works: {remedy}")
        raise BackendError(f"{problem}, but it can carry {self._rate_within(highest)} Hz. Lower the rate, {remedy}")

    def _rate_within(self, highest: float) -> int:
        """The highest whole rate, up to that, at which this backend runs."""
        return math.floor(highest)


@contextmanager
def claim(hardware_file: Path) -> Iterator[None]:
    """Keep other programs off this file's boards. Anyone may send on a CAN bus, and would switch the motors off."""
    with hardware_file.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BackendError(f"another program is using the boards of {hardware_file}; end it first") from None
        yield


def open_drivers(
    wiring: Wiring, boards: list[Any], buses: Mapping[str, Bus], clock: Clock, dt: float, stack: ExitStack
) -> dict[str, Driver[Any]]:
    """Open every bus, until `stack` closes. Nothing is sent."""
    drivers = {}
    for name, bus in wiring.buses.items():
        link = buses[name].open()
        stack.callback(link.close)
        drivers[name] = bus.family(bus.settings, [boards[muscle] for muscle in bus.muscles], link, clock, dt)
    return drivers
