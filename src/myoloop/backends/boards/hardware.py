"""The backend for real motors."""

import math
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from myoloop.backends.backend import Backend
from myoloop.backends.boards.calibration import Calibration, fingerprint, load_calibration
from myoloop.backends.boards.driver import WALL_CLOCK, Clock, Driver
from myoloop.backends.boards.hardware_file import Wiring
from myoloop.backends.boards.links import Bus
from myoloop.body.robot import Robot
from myoloop.errors import BackendError
from myoloop.signals import Drive, Readings

_FIRST_READINGS = 1.0  # s within which every board must have reported
_FRESH_TICKS = 5
_SWITCHING_TIME = 1.0  # s within which a motor must confirm that it is on
_RAMP_TIME = 0.25  # s, over which a motor that has come on is allowed its whole current


class Hardware(Backend):
    """The boards that a hardware file names. Opening it checks them, and moves nothing.

    Attributes:
        robot: the robot, as the hardware file equips it.
        boards: (M,) what the drivers know of each motor.
        drivers: by the name of their bus.
        calibration_problem: why the robot starts unhomed, or None.
        load_cell_zeros: (M,) each input's reading with no tension, or NaN if that is not known.
    """

    def __init__(self, robot: Robot, rate: float = 500.0, *, hardware: str | os.PathLike[str]) -> None:
        self.wiring = wiring = Wiring(robot, hardware)
        super().__init__(wiring.robot, rate)
        self.boards = wiring.new_boards()
        self._readings = Readings.empty(len(self.boards), len(robot.joints))
        self._wanted_since = [math.inf] * len(self.boards)
        self._on_since = [math.inf] * len(self.boards)
        self._written_at, self._due = math.inf, -math.inf
        self._shortest_watchdog = min(motor.watchdog for motor in wiring.motors)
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
            self._epoch = self._start_time() - self.clock.monotonic()
            self.use(self._stored_calibration())
            self._await_readings()
            self._closing = stack.pop_all()

    @property
    def counts(self) -> dict[str, Counter[str]]:
        """What has gone wrong on each bus, by kind."""
        return {name: driver.link.counts for name, driver in self.drivers.items()}

    def use(self, calibration: Calibration) -> None:
        """Take those of a calibration's zeros that still hold. Do so before a controller is made."""
        wiring, problems = self.wiring, []
        is_stamped = {
            muscle: stamped
            for name, driver in self.drivers.items()
            for muscle, stamped in zip(wiring.buses[name].muscles, driver.stamped(), strict=True)
        }
        self._length_zeros, self.load_cell_zeros = [0.0] * len(self.boards), [math.nan] * len(self.boards)
        for index, name in enumerate(self.robot.muscle_names):
            zeros = calibration.muscles.get(name)
            if zeros is None or zeros.wiring != fingerprint(wiring, index):
                problems.append(f"muscle {name} has " + ("not been calibrated" if zeros is None else "been rewired"))
                continue
            self._length_zeros[index], self.load_cell_zeros[index] = zeros.length, zeros.load_cell
            if not is_stamped[index]:
                problems.append(f"the calibration is stale: muscle {name}'s board has lost its turn count")
        self.is_homed, self.calibration_problem = not problems, next(iter(problems), None)
        if problems:
            self._length_zeros = [0.0] * len(self.boards)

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

    def _connect(self, stack: ExitStack) -> tuple[Clock, Mapping[str, Bus]]:
        """Return the clock, and where each bus is to be found."""
        return WALL_CLOCK, {name: bus.settings for name, bus in self.wiring.buses.items()}

    def _start_time(self) -> float:
        """ROS stamps count from 1970. The wall clock is read only once, since it can be set back."""
        return time.time()

    def _stored_calibration(self) -> Calibration:
        return load_calibration(self.wiring)

    def _require_room(self) -> None:
        name, driver = min(self.drivers.items(), key=lambda item: item[1].highest_rate())
        if (highest := driver.highest_rate()) * self.dt < 1:
            raise BackendError(
                f"bus {name} cannot carry {1 / self.dt:g} Hz for its {len(driver.boards)} motors, but it can carry "
                f"{math.floor(highest)} Hz. Lower the rate, speed the bus up, or spread the motors over more buses"
            )

    def _await_readings(self) -> None:
        off, deadline = Drive.off(len(self.boards), len(self.robot.joints)), self.clock.monotonic() + _FIRST_READINGS
        while not (valid := Hardware.read(self).muscles["age"] < _FRESH_TICKS * self.dt).all():
            if self.clock.monotonic() > deadline:
                raise BackendError(f"muscle {self.robot.muscle_names[valid.argmin()]}'s board sends no usable readings")
            Hardware.write(self, off)
            self.clock.sleep(self.dt)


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
