"""Dynamixel X servos, after the ROBOTIS e-Manual: an XM540-W270, or an XC330-M288 where `stall_current` is given.

Only current mode drives the motor. Where the manual is silent, the emulator takes the case that is harder on a driver.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Emulator, Shaft
from myoloop.backends.boards.links import SerialBus

BOOT_TIME = 0.3  # s
_START, _EVERYONE = bytes([0xFF, 0xFF, 0xFD, 0x00]), 254
_BAD_INSTRUCTION, _BAD_CRC, _BAD_RANGE, _BAD_LENGTH, _BEYOND_LIMIT, _NO_ACCESS, _ALERT = 2, 3, 4, 5, 6, 7, 128
_BAUD_RATES = [9600, 57600, 115200, 1000000, 2000000, 3000000, 4000000, 4500000]
_ERROR_BITS = {"overheating": 2, "encoder": 3, "electrical_shock": 4, "overload": 5}
_RAM, _TABLE_END, _POINTERS, _WINDOW, _WINDOW_SIZE = 64, 662, 168, 224, 28
_XC330_FREE_SPEED = 81 / 60  # turns/s


class Item(NamedTuple):
    """A row of the control table. One without a range is read-only."""

    address: int
    size: int
    initial: int = 0
    range: tuple[int, int] | None = None
    is_signed: bool = False


ITEMS = {
    "model": Item(0, 2, 1120),
    "firmware": Item(6, 1, 45),
    "id": Item(7, 1, 1, (0, 252)),
    "baud_rate": Item(8, 1, 1, (0, 7)),
    "return_delay": Item(9, 1, 0, (0, 254)),
    "drive_mode": Item(10, 1, 0, (0, 15)),
    "operating_mode": Item(11, 1, 0, (0, 16)),
    "secondary_id": Item(12, 1, 255, (0, 255)),
    "protocol": Item(13, 1, 2, (1, 2)),
    "temperature_limit": Item(31, 1, 80, (0, 100)),
    "current_limit": Item(38, 2, 2047, (0, 2047)),
    **{f"port_mode_{port}": Item(55 + port, 1, 3, (0, 3)) for port in (1, 2, 3)},
    "startup": Item(60, 1, 0, (0, 3)),
    "shutdown": Item(63, 1, 52, (0, 63)),
    "torque": Item(64, 1, 0, (0, 1)),
    "led": Item(65, 1, 0, (0, 1)),
    "return_level": Item(68, 1, 2, (0, 2)),
    "hardware_error": Item(70, 1),
    "feedforward_2nd": Item(88, 2, 0, (0, 16383)),
    "feedforward_1st": Item(90, 2, 0, (0, 16383)),
    "watchdog": Item(98, 1, 0, (0, 127), True),
    "goal_current": Item(102, 2, 0, (-32768, 32767), True),
    "goal_position": Item(116, 4, 0, (0, 4095), True),
    "tick": Item(120, 2),
    "current": Item(126, 2, is_signed=True),
    "velocity": Item(128, 4, is_signed=True),
    "position": Item(132, 4, is_signed=True),
    "voltage": Item(144, 2, 120),
    "temperature": Item(146, 1),
    **{f"port_{port}": Item(150 + 2 * port, 2) for port in (1, 2, 3)},
    **{f"pointer_{n}": Item(_POINTERS + 2 * n, 2, _WINDOW + n, (_RAM, _TABLE_END - 1)) for n in range(_WINDOW_SIZE)},
    **{f"window_{n}": Item(_WINDOW + n, 1, 0, (0, 255)) for n in range(_WINDOW_SIZE)},
}
_OWNERS = {item.address + byte: name for name, item in ITEMS.items() for byte in range(item.size)}


def _remainder(top_byte: int) -> int:
    """Of x¹⁶ times that byte, divided by x¹⁶ + x¹⁵ + x² + 1."""
    value = top_byte << 16
    while value >> 16:
        value ^= 0b11000000000000101 << (value.bit_length() - 17)
    return value


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def _checksum(data: bytes) -> bytes:
    low = high = 0
    for byte in data:
        remainder = _REMAINDERS[high ^ byte]
        high, low = low ^ (remainder >> 8), remainder & 255
    return bytes([low, high])


def _number(data: bytes | bytearray, is_signed: bool = False) -> int:
    return int.from_bytes(data, "little", signed=is_signed)


class EmulatedServo:
    """One control table. `servo[name]` is one of its `ITEMS`.

    Attributes:
        zero: the position in counts at which the shaft has made no turns.
    """

    def __init__(self, board: Board[Any], shaft: Shaft, baud: int) -> None:
        self.shaft, self.table = shaft, bytearray(_TABLE_END)
        self._stall, self._cell = board.settings.stall_current, board.settings.load_cell
        self._amps = 0.001 if self._stall else 0.00269
        for name, item in ITEMS.items():
            self[name] = item.initial
        self["id"], self["baud_rate"] = board.settings.id, _BAUD_RATES.index(baud)
        if self._stall:
            self["model"], self["firmware"], self["current_limit"] = 1240, 53, 2352
        elif self._cell:
            self[f"port_mode_{self._cell.input}"] = 0
        self.zero = 1237 * (board.settings.id + 1) % 4096  # a horn is fitted at any angle
        self.awake_at = self._heard_at = 0.0

    def __getitem__(self, name: str) -> int:
        address, size, _, _, is_signed = ITEMS[name]
        return _number(self.table[address : address + size], is_signed)

    def __setitem__(self, name: str, value: int) -> None:
        address, size = ITEMS[name][:2]
        self.table[address : address + size] = (value % 256**size).to_bytes(size, "little")

    def reboot(self, now: float) -> None:
        for name, item in ITEMS.items():
            if item.address >= _RAM:
                self[name] = item.initial
        self["torque"] = self["startup"] & 1
        self.zero -= self._counts() // 4096 * 4096  # the encoder is absolute within one turn only
        self.awake_at, self.shaft.demand = now + BOOT_TIME, 0.0

    def fail(self, kind: str) -> None:
        self["hardware_error"] |= 1 << _ERROR_BITS[kind]
        if self["hardware_error"] & self["shutdown"]:
            self["torque"] = 0

    def advance(self, now: float) -> None:
        if self.shaft.temperature > self["temperature_limit"]:
            self.fail("overheating")
        if self["torque"] and 0 < 0.02 * self["watchdog"] < now - self._heard_at:
            self["watchdog"] = -1  # the goal is kept, and returns if the error is cleared with the torque on
        is_driving = self["torque"] and self["watchdog"] >= 0 and self["operating_mode"] == 0
        goal = self["goal_current"] * self._amps if is_driving else 0.0
        if self._stall and goal:
            # The supply gives the winding's current times the duty, i/i_stall + ω/ω_free. Solve that for i.
            half = self._stall * self.shaft.speed / _XC330_FREE_SPEED / 2
            goal = math.copysign(math.sqrt(half**2 + abs(goal) * self._stall), goal) - half
        self.shaft.demand = goal

    def feed(self, now: float) -> None:
        self._heard_at = now

    def obey(self, instruction: int, parameters: bytes, now: float) -> bytes | None:
        """Carry out a Ping, Read, Write or Reboot, and return the status packet, if its return level allows one."""
        level, error, data, address = 2, 0, b"", _number(parameters[:2])
        if instruction == 0x01:
            level, data = 0, bytes([*self.table[:2], self["firmware"]])
        elif instruction == 0x02:
            level, size = 1, _number(parameters[2:4])
            if address + size > _TABLE_END:
                error = _NO_ACCESS
            else:
                self._sample(now)
                data = bytes([self.table[place] for place in self._places(address, size)])
        elif instruction == 0x03:
            error = self._write(address, parameters[2:])
        elif instruction != 0x08:
            error = _BAD_INSTRUCTION
        reply = self.status(error, data) if self["return_level"] >= level else None
        if instruction == 0x08:
            self.reboot(now)
        return reply

    def status(self, error: int, data: bytes = b"") -> bytes:
        content = bytes([0x55, error | (_ALERT if self["hardware_error"] else 0)]) + data
        content = (_START[:3] + b"\xfd").join(content.split(_START[:3]))
        body = _START + bytes([self["id"]]) + (len(content) + 2).to_bytes(2, "little") + content
        return body + _checksum(body)

    def _counts(self) -> int:
        return self.zero + round(self.shaft.turns * 4096)

    def _sample(self, now: float) -> None:
        shaft, current = self.shaft, self.shaft.current
        if self._stall:
            current *= abs(current / self._stall + shaft.speed / _XC330_FREE_SPEED)
        self["tick"] = round((now - self.awake_at) * 1000) % 32768
        self["current"], self["velocity"] = round(current / self._amps), round(shaft.speed * 60 / 0.229)
        self["position"], self["temperature"] = self._counts(), round(min(max(shaft.temperature, 0), 255))
        if self._cell:
            is_analogue = self[f"port_mode_{self._cell.input}"] == 0
            self[f"port_{self._cell.input}"] = round(shaft.analogue * (4095 if is_analogue else 1))

    def _places(self, first: int, size: int) -> list[int]:
        """The addresses that a run of bytes stands for, once indirect ones are followed."""
        table, places = self.table, list(range(first, first + size))
        for address in range(max(first, _WINDOW), min(first + size, _WINDOW + _WINDOW_SIZE)):
            pointer = _POINTERS + 2 * (address - _WINDOW)
            places[address - first] = table[pointer] | table[pointer + 1] << 8
        return places

    def _write(self, address: int, data: bytes) -> int:
        """Write all of it or none of it, and return the error number."""
        given: dict[str, bytearray] = {}
        for place, byte in zip(self._places(address, len(data)), data, strict=True):
            if place not in _OWNERS:
                return _NO_ACCESS
            given.setdefault(_OWNERS[place], bytearray()).append(byte)
        values = {name: _number(raw, ITEMS[name].is_signed) for name, raw in given.items()}
        for name, value in values.items():
            item = ITEMS[name]
            if item.range is None or (self["torque"] and (item.address < _RAM or name.startswith("pointer"))):
                return _NO_ACCESS
            if len(given[name]) != item.size:
                return _BAD_LENGTH
            if not item.range[0] <= value <= item.range[1] or (name.startswith("goal") and self["watchdog"] < 0):
                return _BAD_RANGE
            if name == "goal_current" and abs(value) > self["current_limit"]:
                return _BEYOND_LIMIT
        for name, value in values.items():
            if not (name == "watchdog" and value and self["watchdog"] < 0):  # only 0 clears its error
                self[name] = value
            if name.startswith("goal") and self["drive_mode"] & 8:
                self["torque"] = 1
        if self["hardware_error"] & self["shutdown"]:
            self["torque"] = 0
        return 0


class DynamixelEmulator(Emulator[bytes]):
    """Any sound packet that is addressed to a servo, or to all, feeds its watchdog, even one that does not list it."""

    faults = tuple(_ERROR_BITS)

    def __init__(self, bus: SerialBus, boards: Sequence[Board[Any]], shafts: Sequence[Shaft]) -> None:
        super().__init__(bus, boards, shafts)
        self.servos = [EmulatedServo(board, shaft, bus.baud) for board, shaft in zip(boards, shafts, strict=True)]
        self._heard = b""

    def hear(self, frame: bytes, now: float) -> list[bytes]:
        replies: list[bytes] = []
        self._heard += frame
        while (start := self._heard.find(_START)) >= 0:
            heard = self._heard = self._heard[start:]
            size = 7 + _number(heard[5:7])
            if size < 10 <= len(heard) or _START in heard[4 : size - 2]:  # cut short by the next packet
                self._heard = heard[4:]
            elif len(heard) < max(size, 10):
                return replies
            else:
                is_sound = _checksum(heard[: size - 2]) == heard[size - 2 : size]
                self._heard = heard[size if is_sound else 4 :]
                replies += self._dispatch(heard[:size], is_sound, now)
        self._heard = self._heard[-3:]
        return replies

    def advance(self, now: float) -> list[bytes]:
        for servo in self.servos:
            servo.advance(now)
        return []

    def reboot(self, board: int, now: float) -> None:
        self.servos[board].reboot(now)

    def fail(self, board: int, kind: str, now: float) -> None:
        self.servos[board].fail(kind)

    def _dispatch(self, packet: bytes, is_sound: bool, now: float) -> list[bytes]:
        target, instruction = packet[4], packet[7]
        parameters = _START[:3].join(packet[8:-2].split(_START[:3] + b"\xfd"))
        listeners = {
            servo["id"]: servo
            for servo in self.servos
            if servo.shaft.is_plugged
            and now >= servo.awake_at
            and _BAUD_RATES[servo["baud_rate"]] == self.bus.baud
            and target in (servo["id"], _EVERYONE)
        }
        if not is_sound:
            return [listeners[target].status(_BAD_CRC)] if target in listeners else []
        for servo in listeners.values():
            servo.feed(now)
        replies: list[bytes] = []
        if instruction == 0x82:  # Sync Read: each waits for the one before it, so silence ends the round
            for listed in parameters[4:]:
                if listed not in listeners or not (reply := listeners[listed].obey(0x02, parameters[:4], now)):
                    break
                replies.append(reply)
        elif instruction == 0x83:  # Sync Write
            stride = 1 + _number(parameters[2:4])
            for at in range(4, len(parameters) - stride + 1, stride):
                if parameters[at] in listeners:
                    listeners[parameters[at]].obey(0x03, parameters[:2] + parameters[at + 1 : at + stride], now)
        else:
            for _, servo in sorted(listeners.items()):
                if (reply := servo.obey(instruction, parameters, now)) and (target != _EVERYONE or instruction == 0x01):
                    replies.append(reply)
        return replies
