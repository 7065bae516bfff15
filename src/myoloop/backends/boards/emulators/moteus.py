"""moteus controllers with firmware ABI 1.1.0, after mjbots' protocol documents and firmware."""

import io
import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

import can

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Emulator, Shaft

BOOT_TIME, ENABLE_TIME = 0.3, 0.01  # s
CLOCK_RATE = 1.005  # its oscillator is no crystal
FIRST_MILLISECOND = 2**31 - 300_000  # the firmware starts its counter five minutes short of wrapping
FAULT_CODES = {"gate_driver": 33, "over_voltage": 34, "encoder": 35, "over_temperature": 38, "under_voltage": 40}

FORMATS = "<b", "<h", "<i", "<f"
# What one count of an int8, an int16 and an int32 stands for.
PLAIN = 1.0, 1.0, 1.0
POSITION, VELOCITY, TORQUE, TIME = (1e-2, 1e-4, 1e-5), (0.1, 2.5e-4, 1e-5), (0.5, 1e-2, 1e-3), (1e-2, 1e-3, 1e-6)
AMPS, DEGREES, VOLTS = (1.0, 0.1, 1e-3), (1.0, 0.1, 1e-3), (0.5, 0.1, 1e-3)
SHARE = 1 / 127, 1 / 32767, 1 / 2147483647
# The registers of a command: name, scale, and the value that writing the mode gives them.
COMMANDS = {
    0x014: ("phase_a", VOLTS, 0.0),
    0x01C: ("current", AMPS, 0.0),
    0x01D: ("d_current", AMPS, 0.0),
    0x020: ("position", POSITION, 0.0),
    0x021: ("velocity", VELOCITY, 0.0),
    0x022: ("torque", TORQUE, 0.0),
    0x023: ("kp_scale", SHARE, 1.0),
    0x024: ("kd_scale", SHARE, 1.0),
    0x025: ("max_torque", TORQUE, 100.0),
    0x027: ("timeout", TIME, 0.0),
    0x02B: ("ilimit_scale", SHARE, 1.0),
    0x02D: ("ignore_bounds", PLAIN, 0.0),
    0x040: ("lower", POSITION, 0.0),
    0x041: ("upper", POSITION, 0.0),
}
COMMANDS |= {0x042 + index: COMMANDS[of] for index, of in enumerate((0x22, 0x23, 0x24, 0x25, 0x27, 0x2B, 0x2D))}
DEFAULTS = {name: default for name, _, default in COMMANDS.values()}


class Mode(IntEnum):
    STOPPED = 0
    FAULT = 1
    CALIBRATING = 3
    CURRENT = 9
    POSITION = 10
    TIMEOUT = 11
    ZERO_VELOCITY = 12
    STAY_WITHIN = 13


class Controller:
    """One board. Its position loop has no integral term or trajectory limits, and it has no voltage modes.

    Attributes:
        config: its settings, by the vendor's names.
        identity: its model, firmware and register map.
    """

    def __init__(self, board: Board[Any], shaft: Shaft) -> None:
        motor, self.shaft, self.id = board.settings, shaft, board.settings.id
        self.identity = [0, 0x010100, 5]
        self.torque_per_amp = board.torque_per_amp
        damping = 2 * board.max_current * board.torque_per_amp / board.max_speed
        self.config: dict[str, float] = {
            "motor.Kv": 8.26993 / board.torque_per_amp,
            "motor_position.rotor_to_output_ratio": 1,
            "motor_position.output.reference_source": -1,
            "servo.default_accel_limit": math.nan,
            "servo.default_timeout_s": 0.1,
            "servo.enable_motor_temperature": int(motor.temperature_sensor),
            "servo.max_current_A": board.max_current,
            "servo.pid_position.kd": damping,
            "servo.pid_position.kp": 50 * damping,
            "servo.timeout_max_torque_Nm": 5.0,
            "servo.timeout_mode": {"hold": 10, "damp": 12, "limp": 0}[motor.on_timeout],
            "servopos.position_max": 0.01,
            "servopos.position_min": -0.01,
        }
        self.config |= {f"aux{port}.pins.{pin}.mode": 0 for port in (1, 2) for pin in range(5)}
        if motor.load_cell:
            self.config[f"{motor.load_cell_port}.pins.{motor.load_cell.input}.mode"] = 16
        self.power_up(-10.0)

    def power_up(self, now: float) -> None:
        self.awake_at, self.mode, self.fault, self.home_state = now + BOOT_TIME, Mode.STOPPED, 0, 1
        self.offset: float = -round(self.shaft.turns)  # its encoder knows only the angle within a turn
        self.written, self.command = DEFAULTS | {"mode": 0.0}, DEFAULTS | {"mode": 0.0}
        self.enabled_at, self.expires_at, self.held = math.inf, math.inf, math.nan
        self.typed, self.printed = b"", b""

    @property
    def position(self) -> float:
        """In turns, from a 14-bit encoder."""
        return (round((self.shaft.turns + self.offset) * 16384, 0) / 16384 + 32768) % 65536 - 32768

    def hear(self, data: bytes, now: float) -> bytes:
        """Return the reply to a frame. A command in it takes effect only afterwards."""
        stream, reply, self._is_commanded = io.BytesIO(data), bytearray(), False
        with suppress(IndexError, struct.error):  # the rest of a malformed frame is ignored
            while len(reply) <= 41 and self._subframe(stream, reply, now):
                pass
        if self._is_commanded:
            self.command = dict(self.written)
            self.expires_at = now + (self.command["timeout"] or self.config["servo.default_timeout_s"])
            self._change_mode(now)
        return bytes(reply)

    def advance(self, now: float) -> None:
        self._change_mode(now)
        if self.mode in (Mode.POSITION, Mode.STAY_WITHIN) and now >= self.expires_at:
            self.mode = Mode.TIMEOUT
        wanted, most = self._current(), self.config["servo.max_current_A"]
        self.shaft.demand = min(max(wanted, -most), most) if math.isfinite(wanted) else 0.0
        if self.mode != Mode.FAULT:
            self.fault = 99 if abs(wanted) > most else 0

    def _change_mode(self, now: float) -> None:
        asked, config = self.command["mode"], self.config
        if asked == Mode.STOPPED:
            self.mode, self.held = Mode.STOPPED, math.nan
        elif asked == self.mode or self.mode in (Mode.FAULT, Mode.TIMEOUT):
            return
        elif self.mode == Mode.STOPPED:
            self.mode, self.enabled_at = Mode.CALIBRATING, now + ENABLE_TIME
        elif now >= self.enabled_at:
            self.mode, self.held = Mode(int(asked)), math.nan
            outside = self.position < config["servopos.position_min"] or self.position > config["servopos.position_max"]
            if self.mode in (Mode.POSITION, Mode.STAY_WITHIN) and outside and not self.command["ignore_bounds"]:
                self.mode, self.fault = Mode.FAULT, 39

    def _current(self) -> float:
        command, mode = self.command, self.mode
        if mode == Mode.TIMEOUT:
            mode, command = Mode(int(self.config["servo.timeout_mode"])), DEFAULTS | {"position": math.nan}
        if mode == Mode.CURRENT:
            return command["current"]
        torque, most = command["torque"], command["max_torque"]
        if mode == Mode.ZERO_VELOCITY:  # with the last command's scale, even in a timeout
            torque = -self.config["servo.pid_position.kd"] * self.command["kd_scale"] * self.shaft.speed
            most = self.config["servo.timeout_max_torque_Nm"]
        elif mode == Mode.POSITION:
            choices = command["position"], self.held, self.position
            self.held = next((place for place in choices if not math.isnan(place)), math.nan)
            torque += self._feedback(self.held, command)
        elif mode != Mode.STAY_WITHIN:
            return 0.0
        elif (is_below := self.position < command["lower"]) or self.position > command["upper"]:
            torque += self._feedback(command["lower" if is_below else "upper"], command)
        return min(max(torque, -most), most) * self.config["motor.Kv"] / 8.26993

    def _feedback(self, target: float, command: dict[str, float]) -> float:
        stiffness = self.config["servo.pid_position.kp"] * command["kp_scale"]
        damping = self.config["servo.pid_position.kd"] * command["kd_scale"]
        return stiffness * (target - self.position) + damping * (command["velocity"] - self.shaft.speed)

    def _subframe(self, stream: io.BytesIO, reply: bytearray, now: float) -> bool:
        """Serve one subframe, and return whether to go on."""
        kind = _read_varuint(stream)
        if kind in (0x40, 0x42):
            return self._tunnel(kind, stream, reply)
        if kind >= 0x20:
            return kind == 0x50
        width, count = kind >> 2 & 3, kind & 3 or _read_varuint(stream)
        first = _read_varuint(stream)
        if kind < 0x10:
            for register in range(first, first + count):
                [raw] = struct.unpack(FORMATS[width], stream.read(struct.calcsize(FORMATS[width])))
                if not self._write(register, raw, width):
                    reply += b"\x30" + _varuint(register) + b"\x01"
            return True
        answer = bytes([kind + 0x10]) + (b"" if kind & 3 else _varuint(count)) + _varuint(first)
        if len(reply) + len(answer) + count * struct.calcsize(FORMATS[width]) > 64:
            reply += b"\x31" + _varuint(first) + b"\x02"
            return True
        for register in range(first, first + count):
            if (value := self._read(register, width, now)) is None:
                reply += b"\x31" + _varuint(register) + b"\x01"
                return False
            answer += value
        reply += answer
        return True

    def _write(self, register: int, raw: float, width: int) -> bool:
        if register == 0x000 and raw in (0, 9, 10, 12, 13):
            self.written, self._is_commanded = DEFAULTS | {"mode": raw}, True
        elif register in COMMANDS:
            name, scale, _ = COMMANDS[register]
            self.written[name] = _decode(raw, scale, width)
        elif register == 0x131:
            self.offset, self.home_state = _decode(raw, POSITION, width) - self.shaft.turns, 2
        else:
            return False
        return True

    def _read(self, register: int, width: int, now: float) -> bytes | None:
        if register == 0x070:
            count = FIRST_MILLISECOND + int((now - self.awake_at) * 1000 * CLOCK_RATE)
            return struct.pack("<f", count % 2**23) if width == 3 else count.to_bytes(8, "little")[: 1 << width]
        if 0x100 <= register <= 0x102:
            return struct.pack("<i", self.identity[register - 0x100]) if width == 2 else None
        measurement = self._measure(register)
        return measurement and _encode(*measurement, width)

    def _measure(self, register: int) -> tuple[float, Sequence[float]] | None:
        shaft = self.shaft
        if register in COMMANDS:
            return self.written[COMMANDS[register][0]], COMMANDS[register][1]
        if 0x060 <= register <= 0x06C and register & 7 < 5:
            is_analogue = self.config[f"aux{1 + (register >= 0x068)}.pins.{register & 7}.mode"] == 16
            return (min(shaft.analogue * 4096 // 1, 4095) / 4096 if is_analogue else 0.0), SHARE
        return {
            0x000: (self.mode, PLAIN),
            0x001: (self.position, POSITION),
            0x002: (shaft.speed, VELOCITY),
            0x003: (shaft.current * self.torque_per_amp, TORQUE),
            0x004: (shaft.current, AMPS),
            0x00A: (shaft.temperature if self.config["servo.enable_motor_temperature"] else 0.0, DEGREES),
            0x00C: (self.home_state, PLAIN),
            0x00D: (24.0, VOLTS),
            0x00E: (30.0, DEGREES),
            0x00F: (self.fault, PLAIN),
        }.get(register)

    def _tunnel(self, kind: int, stream: io.BytesIO, reply: bytearray) -> bool:
        """The diagnostic console, which knows `conf get` and `tel stop`."""
        channel, size = _read_varuint(stream), _read_varuint(stream)
        if channel != 1:
            return False
        if kind == 0x42:
            text = self.printed[: max(min(size, 38 - len(reply)), 0)]
            reply += bytes([0x41, 1, len(text)]) + text
            self.printed = self.printed[len(text) :]
            return True
        *lines, self.typed = (self.typed + stream.read(size)).split(b"\n")
        for line in lines:
            match line.decode("latin-1").split():
                case []:
                    continue
                case ["conf", "get", name]:
                    answer = f"{self.config[name]:.7g}" if name in self.config else "ERR error reading"
                case ["tel", "stop"]:
                    answer = "OK"
                case _:
                    answer = "ERR unknown command"
            self.printed += answer.encode() + b"\r\n"
        return True


class MoteusEmulator(Emulator[can.Message]):
    faults = tuple(FAULT_CODES)

    def __init__(self, bus: Any, boards: Sequence[Board[Any]], shafts: Sequence[Shaft]) -> None:
        super().__init__(bus, boards, shafts)
        self.controllers = [Controller(board, shaft) for board, shaft in zip(boards, shafts, strict=True)]

    def hear(self, frame: can.Message, now: float) -> list[can.Message]:
        source, destination = divmod(frame.arbitration_id, 256)
        replies = []
        for board in self.controllers:
            if source < 256 and destination in (board.id, 0x7F) and board.shaft.is_plugged and now >= board.awake_at:
                data, address = board.hear(bytes(frame.data), now)[:64], board.id << 8 | source & 0x7F
                if source & 0x80:
                    replies.append(
                        can.Message(
                            arbitration_id=address,
                            is_extended_id=address >= 2048,
                            data=data.ljust(can.util.dlc2len(can.util.len2dlc(len(data))), b"\x50"),
                            is_fd=True,
                            bitrate_switch=frame.bitrate_switch,
                        )
                    )
        return replies

    def advance(self, now: float) -> list[can.Message]:
        for board in self.controllers:
            board.advance(now)
        return []

    def reboot(self, board: int, now: float) -> None:
        self.controllers[board].power_up(now)

    def fail(self, board: int, kind: str, now: float) -> None:
        self.controllers[board].mode, self.controllers[board].fault = Mode.FAULT, FAULT_CODES[kind]


def _read_varuint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _varuint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varuint(value >> 7)


def _decode(raw: float, scale: Sequence[float], width: int) -> float:
    """The most negative integer stands for NaN."""
    if width == 3:
        return raw
    return math.nan if raw == -(2 ** ((8 << width) - 1)) else raw * scale[width]


def _encode(value: float, scale: Sequence[float], width: int) -> bytes:
    """Integers are truncated, and stick at the ends of their range."""
    if width == 3:
        return struct.pack("<f", value)
    most = 2 ** ((8 << width) - 1) - 1
    count = int(min(max(value / scale[width], -most), most)) if math.isfinite(value) else -most - 1
    return struct.pack(FORMATS[width], count)
