"""mjbots' moteus controllers, by their register protocol on CAN-FD.

Each tick sends each board one frame, which holds a command, its watchdog time and a query, and gets one reply.

Torque is commanded in the stay-within mode, with no bounds. Current mode has no watchdog. Position mode with its gains
scaled to zero has one, but a timeout then damps with that same zero gain, or holds at a position long since left.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self

import can
from pydantic import model_validator

from myoloop.backends.boards.driver import BUS_SHARE, Board, Clock, Driver, Found, Motor
from myoloop.backends.boards.links import CanBus, Link
from myoloop.errors import BackendError
from myoloop.settings import AnyCase, setting

_STOPPED, _FAULTED, _STARTING, _TIMED_OUT, _STAY_WITHIN = 0, 1, (0, 2, 3, 4), 11, 13
_TIMEOUT_MODES = {"limp": 0, "hold": 10, "damp": 12}
_FAULTS = {
    32: "calibration fault",
    33: "gate driver fault",
    34: "over voltage",
    35: "encoder fault",
    36: "motor not calibrated",
    38: "over temperature",
    40: "under voltage",
    41: "configuration changed",
    42: "no commutation encoder",
    43: "no output encoder",
    44: "gate driver not enabled",
}
_OLDEST_FIRMWARE, _REGISTER_MAP, _HOMED = 0x00010B, 5, 2
_TORQUE_TIMES_KV = 1.5 / math.sqrt(3) * 60 / (2 * math.pi)  # N·m/A · rpm/V, as the firmware has it
_TORQUE_TOLERANCE = 0.25
_WRAP = 65536.0  # turns
_CLOCK_ERROR, _CLOCK_SLACK = 0.05, 0.02  # a share, and s: boards run on RC oscillators

# A subframe is a kind, a first register and any values. The kind is 0x00 to write, 0x10 to read or 0x20 in a reply,
# plus 4 times the type (int8, int16, int32, float), plus the number of registers.
_REPLY_WANTED, _EVERYONE, _PADDING, _FRAME_SIZE = 0x8000, 0x7F, b"\x50", 48
_STOP = bytes([0x01, 0x00, _STOPPED])
_NO_TARGET, _NO_BOUNDS, _IGNORE_SERVOPOS = b"\x01\x20\x80", b"\x02\x40\x80\x80", b"\x01\x48\x01"  # 0x80 is NaN
_RUN = bytes([0x01, 0x00, _STAY_WITHIN]) + _NO_TARGET + _NO_BOUNDS + _IGNORE_SERVOPOS
_WATCHDOG, _TORQUE = b"\x05\x46", b"\x0d\x42"
_ZERO_POSITION = b"\x0d\xb1\x02" + bytes(4)
# Replies carry no sequence number. So each frame writes a tag to a register that only the voltage mode uses, and
# reads it back.
_TAG, _TAGS = b"\x0d\x14", 16384
_FLOAT = struct.Struct("<f")
_VALUES = struct.Struct("<2xb 2xf 2xf 2xh 2xb 2xh 2xI 2xf")  # as `_Channel` asks for them
_HEADERS = struct.Struct("<2sx 2s4x 2s4x 2s2x 2sx 2s2x 2s4x 2s4x")
_IDENTIFY, _IDENTITY = b"\x1b\x80\x02\x11\x00", struct.Struct("<3x3i2xb")  # model, firmware, register map; mode
_READ_HOME_STATE = b"\x11\x0c"
_CONSOLE_WRITE, _CONSOLE_REPLY, _CONSOLE_POLL = b"\x40\x01", b"\x41\x01", b"\x42\x01\x30"
_TRIES, _POLLS, _POLL_TIME = 8, 20, 1e-3


class MoteusBus(CanBus):
    data_bitrate: int = setting(5_000_000, "bit/s", "Of CAN-FD's data phase", 1_000_000, 5_000_000)


class MoteusMotor(Motor):
    id: int = setting(..., "", "The board's `id.id`", 1, 126)
    on_timeout: Annotated[Literal["damp", "hold", "limp"], AnyCase] = setting(
        "damp", "", "`damp`, `hold` or `limp`: what the board does once its watchdog runs out"
    )
    load_cell_port: Annotated[Literal["aux1", "aux2"], AnyCase] = setting(
        "aux2", "", "`aux1` or `aux2`: the connector whose pin `load_cell.input` names"
    )

    @model_validator(mode="after")
    def _check_pin(self) -> Self:
        if self.load_cell and self.load_cell.input > 4:
            raise ValueError(f"load_cell.input is a pin from 0 to 4, not {self.load_cell.input}")
        return self

    def load_cell_place(self) -> str:
        return super().load_cell_place() + (f" of {self.load_cell_port}" if self.load_cell else "")


def _frame(address: int, data: bytes, size: int = 0) -> can.Message:
    size = size or next(size for size in (8, 12, 16, 20, 24, 32, 48, 64) if size >= len(data))
    return can.Message(arbitration_id=address, data=data.ljust(size, _PADDING), is_fd=True, bitrate_switch=True)


def _version(firmware: int) -> str:
    return f"{firmware >> 16}.{firmware >> 8 & 255}.{firmware & 255}"


class _Channel:
    """One board's three frames, and what is known of the exchange with it. Times are on the host's clock."""

    def __init__(self, board: Board[MoteusMotor]) -> None:
        self.board, motor = board, board.settings
        pin = (0x60 if motor.load_cell_port == "aux1" else 0x68) + (motor.load_cell.input if motor.load_cell else 0)
        # Mode, position, current, motor temperature, fault, analogue input, millisecond counter and tag.
        reads = (0x11, 0), (0x1D, 1), (0x1D, 4), (0x15, 10), (0x11, 15), (0x15, pin), (0x19, 0x70), (0x1D, 0x14)
        self.headers = tuple(bytes([kind + 0x10, register]) for kind, register in reads)
        query = _TAG + bytes(4) + b"".join(map(bytes, reads))
        run = _RUN + _WATCHDOG + struct.pack("<h", round(motor.watchdog * 1000)) + _TORQUE + bytes(4)
        # Each frame, and where its tag lies. Only a frame that writes the mode feeds the watchdog.
        self.run, self.stop, self.watch = (
            (_frame(_REPLY_WANTED | motor.id, command + query), len(command) + len(_TAG))
            for command in (run, _STOP, b"")
        )
        self.torque_offset, self.torque_per_amp = len(run) - 4, board.torque_per_amp
        self.mode, self.was_wanted, self.is_left_to_watchdog = -1, False, False
        self.cleared_since, self.running_since = -math.inf, math.inf
        self.is_awaited = False
        self.asked_at, self.heard_at, self.milliseconds = -math.inf, -math.inf, 0  # of the newest reply
        self.position, self.wraps, self.doubts = math.nan, 0, 0

    def has_run_on(self, milliseconds: int, asked_at: float, now: float) -> bool:
        """Whether the board's clock has advanced as far as ours since the last reply. A reboot restarts it."""
        passed = ((milliseconds - self.milliseconds + 2**31) % 2**32 - 2**31) / 1000
        least = (asked_at - self.heard_at) * (1 - _CLOCK_ERROR) - _CLOCK_SLACK
        return self.heard_at == -math.inf or least < passed < (now - self.asked_at) * (1 + _CLOCK_ERROR) + _CLOCK_SLACK


class Moteus(Driver[MoteusMotor]):
    bus_declaration = MoteusBus
    motor_declaration = MoteusMotor
    emulator = "myoloop.backends.boards.emulators.moteus:MoteusEmulator"

    def __init__(
        self, bus: MoteusBus, boards: Sequence[Board[MoteusMotor]], link: Link[can.Message], clock: Clock, dt: float
    ) -> None:
        super().__init__(bus, boards, link, clock, dt)
        self._channels = [_Channel(board) for board in boards]
        self._by_address = {channel.board.settings.id << 8: channel for channel in self._channels}
        self._tag, self._sent_at = 0, [-math.inf] * _TAGS

    def highest_rate(self) -> float:
        longest = self.bus.duration(_frame(_REPLY_WANTED, b"", _FRAME_SIZE))  # as long as a command, or a reply
        return BUS_SHARE / (2 * longest * len(self.boards))

    def scan(self) -> list[Found]:
        found = {}
        for _ in range(3):
            for address, reply in self._replies(_EVERYONE, _IDENTIFY, _IDENTITY.size):
                _, firmware, _, mode = _IDENTITY.unpack_from(reply)
                state = {_STOPPED: "stopped", _FAULTED: "at fault", _TIMED_OUT: "timed out"}.get(mode, "running")
                found[address] = Found(address, f"moteus, firmware ABI {_version(firmware)}, {state} (mode {mode})")
        return sorted(found.values())

    def prepare(self) -> None:
        # The whole bus is checked first, so that a refusal does not drop a limb which its boards are holding.
        for channel in self._channels:
            self._check_firmware(channel.board)
            self._check_configuration(channel.board)
            channel.torque_per_amp = self._torque_per_amp(channel.board)
        for board in self.boards:
            self._ask(board, _READ_HOME_STATE + _STOP, 3)

    def read(self, now: float) -> None:
        for frame in self.link.receive():
            if channel := self._by_address.get(frame.arbitration_id):
                self._take(channel, frame.data, now)

    def write(self, now: float) -> None:
        self._tag = tag = (self._tag + 1) % _TAGS
        self._sent_at[tag], first_refused = now, None
        for index, channel in enumerate(self._channels):
            frame, tag_offset = self._choose(channel, now)
            _FLOAT.pack_into(frame.data, tag_offset, tag)
            if self.link.send(frame):
                self.link.counts["lost"] += channel.is_awaited
                channel.is_awaited = True
            elif first_refused is None:
                first_refused = index
        if first_refused:  # it goes first next time, so a short queue starves nobody
            self._channels = self._channels[first_refused:] + self._channels[:first_refused]

    def switch_off(self) -> None:
        for board in self.boards:
            self.link.send(_frame(board.settings.id, _STOP))
            board.is_on = False
        for board in self.boards:
            with suppress(BackendError):
                self._ask(board, _READ_HOME_STATE + _STOP, 3)

    def stamp(self) -> None:
        """Setting the position makes the home state "output", which it stays until the board reboots."""
        for channel in self._channels:
            self._ask(channel.board, _READ_HOME_STATE + _ZERO_POSITION, 3)
            channel.board.turns, channel.position, channel.wraps = 0.0, 0.0, 0
        self._sent_at = [-math.inf] * _TAGS  # replies still under way count from the old zero

    def stamped(self) -> list[bool]:
        return [self._ask(board, _READ_HOME_STATE, 3)[2] == _HOMED for board in self.boards]

    def _choose(self, channel: _Channel, now: float) -> tuple[can.Message, int]:
        """Return this tick's frame for a board, and where its tag goes."""
        board = channel.board
        if board.is_wanted != channel.was_wanted:
            channel.was_wanted, channel.is_left_to_watchdog = board.is_wanted, False
            channel.cleared_since, channel.running_since, board.is_on = now, math.inf, False
            if board.is_wanted:
                board.fault = ""
        if channel.is_left_to_watchdog:
            return channel.watch
        if not board.is_wanted or board.fault or board.has_lost_count:
            return channel.stop
        if channel.running_since == math.inf:
            if channel.mode != _STOPPED or channel.asked_at < channel.cleared_since:
                return channel.stop  # which clears faults and timeouts
            channel.running_since = now
        if now - channel.asked_at > max(board.settings.watchdog, 3 * self.dt):
            board.fault = "its board has been out of touch for longer than its watchdog allows"
            board.is_on, channel.is_left_to_watchdog = False, True
            return channel.watch
        demand = board.demand if board.is_on and math.isfinite(board.demand) else 0.0
        _FLOAT.pack_into(channel.run[0].data, channel.torque_offset, demand * channel.torque_per_amp)
        return channel.run

    def _take(self, channel: _Channel, data: bytearray, now: float) -> None:
        board, counts = channel.board, self.link.counts
        if len(data) != _FRAME_SIZE or _HEADERS.unpack_from(data) != channel.headers:
            counts["corrupt"] += 1
            return
        mode, position, current, temperature, code, analogue, milliseconds, tag = _VALUES.unpack_from(data)
        if not (0 <= tag < _TAGS and tag.is_integer() and abs(position) <= _WRAP / 2 and math.isfinite(current)):
            counts["corrupt"] += 1
            return
        asked_at = self._sent_at[int(tag)]
        if asked_at <= channel.asked_at:
            counts["repeated" if asked_at == channel.asked_at else "late"] += 1
            return
        if not channel.has_run_on(milliseconds, asked_at, now):
            channel.doubts += 1
            if channel.doubts < 2:  # one odd reply is only dropped
                counts["corrupt"] += 1
                return
            counts["reboots"] += 1
            board.has_lost_count, board.is_on, channel.position, channel.wraps = True, False, position, 0
        if tag == self._tag:
            channel.is_awaited = False
        else:
            counts["late"] += 1
        if abs(position - channel.position) > _WRAP / 2:
            channel.wraps += 1 if position < channel.position else -1
            counts["wraps"] += 1
        channel.asked_at, channel.heard_at, channel.milliseconds, channel.doubts = asked_at, now, milliseconds, 0
        channel.position, channel.mode = position, mode
        board.turns, board.current, board.measured_at = position + channel.wraps * _WRAP, current, asked_at
        if board.settings.load_cell:
            board.analogue = analogue / 32767 if analogue >= 0 else math.nan
        if board.settings.temperature_sensor:
            board.temperature = temperature / 10 if temperature > -32768 else math.nan
        if asked_at >= channel.running_since and not (board.fault or board.has_lost_count):
            self._follow_mode(channel, code)

    def _follow_mode(self, channel: _Channel, code: int) -> None:
        """Only the mode tells of a fault: a running board uses the same register to say what limits its power."""
        board, mode = channel.board, channel.mode
        if mode == _FAULTED:
            board.fault = f"its board reports fault {code}" + (f" ({_FAULTS[code]})" if code in _FAULTS else "")
        elif mode == _TIMED_OUT:
            board.fault, channel.is_left_to_watchdog = "its board's watchdog has run out", True
        elif mode != _STAY_WITHIN and (board.is_on or mode not in _STARTING):
            board.fault = f"something else has put its board in mode {mode}"
        board.is_on = mode == _STAY_WITHIN

    def _check_firmware(self, board: Board[MoteusMotor]) -> None:
        model, firmware, registers, _ = _IDENTITY.unpack_from(self._ask(board, _IDENTIFY, _IDENTITY.size))
        if model != 0:
            raise _unfit(board, f"is model {model}, not a moteus controller. Check the id")
        if firmware < _OLDEST_FIRMWARE or registers != _REGISTER_MAP:
            raise _unfit(
                board,
                f"has firmware ABI {_version(firmware)} with register map {registers}. With moteus_tool, flash "
                f"{_version(_OLDEST_FIRMWARE)} or later, with map {_REGISTER_MAP}",
            )

    def _check_configuration(self, board: Board[MoteusMotor]) -> None:
        motor = board.settings
        self.link.send(_frame(motor.id, _console("\ntel stop")))  # tview leaves telemetry streaming
        needs = [
            ("servo.timeout_mode", _TIMEOUT_MODES[motor.on_timeout], f"`on_timeout: {motor.on_timeout}`"),
            ("motor_position.output.reference_source", -1, "telling that a calibration is stale"),
        ]
        if motor.temperature_sensor:
            needs.append(("servo.enable_motor_temperature", 1, "`temperature_sensor`"))
        if motor.load_cell:
            needs.append((f"{motor.load_cell_port}.pins.{motor.load_cell.input}.mode", 16, "the load cell"))
        for name, needed, purpose in needs:
            if (value := self._configured(board, name)) != needed:
                raise _misconfigured(board, name, value, needed, purpose)
        if not (value := self._configured(board, "servo.max_current_A")) <= 1.001 * board.max_current:
            raise _misconfigured(board, "servo.max_current_A", value, board.max_current, "the robot's `max_current`")
        if motor.on_timeout == "hold" and not math.isnan(value := self._configured(board, "servo.default_accel_limit")):
            raise _misconfigured(board, "servo.default_accel_limit", value, math.nan, "holding at once")

    def _torque_per_amp(self, board: Board[MoteusMotor]) -> float:
        """The board turns torque into current by its own constant, so commands must use that one."""
        kv, ratio = (self._configured(board, name) for name in ("motor.Kv", "motor_position.rotor_to_output_ratio"))
        if not kv * ratio > 0:
            raise _unfit(board, "has not been calibrated. Run moteus_tool --calibrate, with the wire off")
        per_amp = _TORQUE_TIMES_KV / (kv * ratio)
        if abs(per_amp / board.torque_per_amp - 1) > _TORQUE_TOLERANCE:
            raise _unfit(
                board,
                f"gives {per_amp:.3g} N·m/A, where the files say {board.torque_per_amp:.3g}. Make `torque_constant` "
                f"and `encoder_ratio` agree with its motor.Kv ({kv:g}) and rotor_to_output_ratio ({ratio:g})",
            )
        return per_amp

    def _configured(self, board: Board[MoteusMotor], name: str) -> float:
        """Read a setting from the board's console. Answers do not name their question, so two must agree."""
        previous = None
        for _ in range(_TRIES):
            for _ in range(_POLLS):
                if not self._console_text(board):
                    break
            self.link.send(_frame(board.settings.id, _console(f"conf get {name}")))
            answer = b""
            for _ in range(_POLLS):
                answer += self._console_text(board)
                if answer.endswith(b"\n"):
                    break
            if answer.endswith(b"\n") and answer == previous:
                with suppress(ValueError):
                    return float(answer)
            previous = answer
        raise _unfit(board, f"does not tell its {name}. Close tview, and check that the board has that setting")

    def _console_text(self, board: Board[MoteusMotor]) -> bytes:
        reply = self._ask(board, _CONSOLE_POLL, 3)
        return reply[3 : 3 + reply[2]]

    def _ask(self, board: Board[MoteusMotor], request: bytes, size: int) -> bytes:
        for _ in range(_TRIES):
            for _, reply in self._replies(board.settings.id, request, size):
                return reply
        raise _unfit(board, "does not answer. Check its power, its id, and the bus's bit timing and termination")

    def _replies(self, address: int, request: bytes, size: int) -> Iterator[tuple[int, bytes]]:
        """Send a request that begins with a read, and yield for a while the senders and replies that fit it."""
        start = _CONSOLE_REPLY if request == _CONSOLE_POLL else bytes([request[0] + 0x10, request[1]])
        self.link.receive()
        for channel in self._channels:
            channel.is_awaited = False
        self.link.send(_frame(_REPLY_WANTED | address, request))
        for _ in range(_POLLS):
            self.clock.sleep(_POLL_TIME)
            for frame in self.link.receive():
                sender, receiver = divmod(frame.arbitration_id, 256)
                is_ours = receiver == 0 and address in (sender, _EVERYONE)
                if is_ours and frame.data.startswith(start) and len(frame.data) >= size:
                    yield sender, bytes(frame.data)


def _console(line: str) -> bytes:
    return _CONSOLE_WRITE + bytes([len(line) + 1]) + line.encode() + b"\n"


def _unfit(board: Board[MoteusMotor], problem: str) -> BackendError:
    return BackendError(f"muscle {board.muscle}'s moteus (id {board.settings.id}) {problem}")


def _misconfigured(board: Board[MoteusMotor], name: str, value: float, needed: float, purpose: str) -> BackendError:
    remedy = f"In tview, enter `conf set {name} {needed:g}` and `conf write`"
    return _unfit(board, f"has {name} = {value:g}, which does not suit {purpose}. {remedy}")
