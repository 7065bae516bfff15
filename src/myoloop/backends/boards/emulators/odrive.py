"""ODrives on a CAN bus: 0.5.6 as its firmware's source has it, and 0.6 as its maker's headers and examples do."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import can

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Emulator, Shaft

IDLE, CLOSED_LOOP_CONTROL = 1, 8
TORQUE_CONTROL, VELOCITY_CONTROL, POSITION_CONTROL, PASSTHROUGH = 1, 2, 3, 1
BOOT_TIME = 1.0  # s
AMPS_PER_STEP = 3.3 / 4096 / 40 / 500e-6  # a 12-bit converter behind a gain of 40 and a 0.5 mΩ shunt
POS_GAIN, VEL_GAIN, VEL_LIMIT_TOLERANCE = 20.0, 1 / 6, 1.2
ERROR_BITS = {  # on 0.5.6, and on 0.6
    "watchdog": (0x800, 0x1000000),
    "estop": (0x4000, 0x2000000),
    "overspeed": (0x200, 0x8000),
    "overcurrent": (0x40, 0x1000),
    "overheated": (0x40, 0x2000),
    "undervoltage": (0x40, 0x200),
    "encoder": (0x100, 0x8),
    "uncalibrated": (0x1, 0x0),
    "motor_unplugged": (0x0, 0x0),  # it goes idle, and its heartbeat shows no error
}


@dataclass
class Saved:
    """What an axis keeps through a reboot. Times are in s, and a period of 0 sends nothing."""

    version: tuple[int, int, int]
    cpr: int
    torque_constant: float
    watchdog_timeout: float
    direction: int  # of the motor's phases against the encoder, as its calibration found
    enable_watchdog: bool = True
    is_calibrated: bool = True
    heartbeat_period: float = 0.01
    encoder_period: float = 0.0


class Axis:
    """One node on the bus."""

    def __init__(self, board: Board[Any], shaft: Shaft) -> None:
        motor, self.shaft = board.settings, shaft
        self.node, self.gpio = motor.id, motor.load_cell.input if motor.load_cell else None
        self.is_v3 = motor.firmware == "0.5.6"
        version, cpr = ((0, 5, 6), motor.counts_per_turn) if self.is_v3 else ((0, 6, 10), 16384)
        self.saved = Saved(version, cpr, board.torque_per_amp, motor.watchdog, -1 if self.node % 2 else 1)
        self.boot(0.0)

    def boot(self, ready_at: float) -> None:
        self.ready_at = self.fed_at = self._heartbeat_at = self._encoder_at = ready_at
        self.state, self.error, self.modes = IDLE, 0, (POSITION_CONTROL, PASSTHROUGH)
        self.input_torque = self.input_pos = self.shaft.demand = 0.0
        self.vel_limit, self.current_lim = 2.0, 10.0
        self.has_estimate, self.is_blind = not self.is_v3, False
        self._origin = -math.floor(self.shaft.turns * self.saved.cpr)

    @property
    def count(self) -> int:
        return self._origin + math.floor(self.shaft.turns * self.saved.cpr)

    @property
    def position(self) -> float:
        return self.count / self.saved.cpr

    def disarm(self, reason: str) -> None:
        self.state = IDLE
        self.error |= ERROR_BITS[reason][not self.is_v3]

    def obey(self, command: int, data: bytes, now: float) -> None:
        if command == 0x02:
            self.disarm("estop")
        elif command == 0x07:
            self._request_state(int.from_bytes(data[:4], "little"), now)
        elif command == 0x0B:
            self.modes = struct.unpack("<II", data)
        elif command == 0x0E:
            self.input_torque, self.fed_at = struct.unpack("<f4x", data)[0], now
        elif command == 0x0F:
            self.vel_limit, self.current_lim = struct.unpack("<ff", data)
        elif command == 0x16:
            self.boot(now + BOOT_TIME)
        elif command == 0x19:
            count = struct.unpack("<i4x", data)[0] if self.is_v3 else struct.unpack("<f4x", data)[0] * self.saved.cpr
            self._origin += round(count) - self.count if math.isfinite(count) else 0

    def report(self, command: int) -> bytes | None:
        """The answer to a request."""
        shaft, saved = self.shaft, self.saved
        if command == 0x09:
            estimates = (self.position, shaft.speed) if self.has_estimate else (0.0, 0.0)
            return struct.pack("<ff", *((math.nan, math.nan) if self.is_blind else estimates))
        if command == 0x14:
            measured = round(shaft.current / AMPS_PER_STEP) * AMPS_PER_STEP
            return struct.pack("<ff", saved.direction * self._current_setpoint(), saved.direction * measured)
        if command == 0x17:
            return struct.pack("<ff", 24.0, 0.0)
        if self.is_v3:
            if command == 0x0A:
                return struct.pack("<II", self.count % 2**32, math.floor(shaft.turns * saved.cpr) % saved.cpr)
            return bytes(8) if command == 0x15 or (command == 0x1D and saved.version >= (0, 5, 6)) else None
        if command == 0x00:
            return bytes([2, 5, 2, 0, *saved.version, 0])
        return struct.pack("<ff", 30.0, shaft.temperature) if command == 0x15 else None

    def voltage(self, gpio: int) -> bytes:
        steps = min(round(self.shaft.analogue * 4096), 4095) if gpio == self.gpio else 0
        return struct.pack("<f4x", 3.3 * steps / 4096 if 1 <= gpio <= 5 else -3.3)

    def run(self, now: float) -> list[tuple[int, bytes]]:
        """Run the control loop, and return the cyclic messages that are due."""
        saved, is_armed = self.saved, self.state == CLOSED_LOOP_CONTROL
        if saved.enable_watchdog and now - self.fed_at > saved.watchdog_timeout and (is_armed or self.is_v3):
            self.disarm("watchdog")
        if is_armed and abs(self.shaft.speed) > VEL_LIMIT_TOLERANCE * self.vel_limit:
            self.disarm("overspeed")
        self.shaft.demand, due = round(self._current_setpoint(), 3), []  # the bridge resolves no finer
        if saved.heartbeat_period and now - self._heartbeat_at > saved.heartbeat_period - 1e-6:
            self._heartbeat_at = now
            flags = [self.is_v3 and bool(self.error & bit) for bit in (0x40, 0x100, 0x200)]
            due.append((0x01, struct.pack("<IBBBB", self.error, self.state, *flags)))
        if saved.encoder_period and now - self._encoder_at > saved.encoder_period - 1e-6:
            self._encoder_at = now
            due.append((0x09, self.report(0x09) or b""))
        return due

    def _request_state(self, state: int, now: float) -> None:
        if state != CLOSED_LOOP_CONTROL:
            self.state = IDLE
        elif not self.saved.is_calibrated:
            self.disarm("uncalibrated")
        elif not self.error:  # the torque that it was last given stays
            self.state, self.fed_at, self.input_pos, self.has_estimate = state, now, self.position, True

    def _current_setpoint(self) -> float:
        if self.state != CLOSED_LOOP_CONTROL:
            return 0.0
        (control_mode, input_mode), speed, limit = self.modes, self.shaft.speed, self.vel_limit
        torque = self.input_torque if input_mode == PASSTHROUGH else 0.0
        if control_mode < VELOCITY_CONTROL:
            torque = min(max(torque, (-limit - speed) * VEL_GAIN), (limit - speed) * VEL_GAIN)
        else:
            wanted = POS_GAIN * (self.input_pos - self.position) * (control_mode == POSITION_CONTROL)
            torque += VEL_GAIN * (min(max(wanted, -limit), limit) - speed)
        current = min(max(torque / self.saved.torque_constant, -self.current_lim), self.current_lim)
        return current if abs(current) < 1e6 else 0.0


class ODriveEmulator(Emulator[can.Message]):
    """On 0.5.6, ids 2n and 2n + 1 are the two axes of one board. They clear errors together, but reboot apart.

    Attributes:
        axes: one for each board. Change what one has `saved` to set it up wrongly.
    """

    faults = ("estop", "overspeed", "overcurrent", "overheated", "undervoltage", "encoder", "motor_unplugged")

    def __init__(self, bus: Any, boards: Sequence[Board[Any]], shafts: Sequence[Shaft]) -> None:
        super().__init__(bus, boards, shafts)
        self.axes = [Axis(board, shaft) for board, shaft in zip(boards, shafts, strict=True)]
        self._nodes = {axis.node: axis for axis in self.axes}

    def hear(self, frame: can.Message, now: float) -> list[can.Message]:
        node, command = divmod(frame.arbitration_id, 32)
        axis = self._nodes.get(node)
        if axis is None or frame.is_extended_id or frame.is_fd or now < axis.ready_at or not axis.shaft.is_plugged:
            return []
        data, reply = bytes(frame.data[:8]).ljust(8, b"\0"), None
        if axis.is_v3:
            axis.fed_at = now
        if command == 0x18:
            for other in self.axes:
                if other is axis or (axis.is_v3 and other.is_v3 and other.node // 2 == node // 2):
                    other.error = 0
        elif command == 0x1C and axis.is_v3:
            reply = axis.voltage(data[0])
        elif frame.is_remote_frame or not frame.data:
            reply = axis.report(command)
        if not frame.is_remote_frame:
            axis.obey(command, data, now)
        return [_message(axis, command, reply)] if reply else []

    def advance(self, now: float) -> list[can.Message]:
        return [
            _message(axis, command, data)
            for axis in self.axes
            if now >= axis.ready_at
            for command, data in axis.run(now)
            if axis.shaft.is_plugged
        ]

    def reboot(self, board: int, now: float) -> None:
        self.axes[board].boot(now + BOOT_TIME)

    def fail(self, board: int, kind: str, now: float) -> None:
        self.axes[board].disarm(kind)


def _message(axis: Axis, command: int, data: bytes) -> can.Message:
    return can.Message(arbitration_id=axis.node * 32 + command, data=data, is_extended_id=False)
