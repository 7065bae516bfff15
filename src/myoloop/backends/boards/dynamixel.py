"""ROBOTIS Dynamixel X servos in current mode, over protocol 2.0.

A tick is one Sync Write and one Sync Read, through a block of indirect addresses. The protocol numbers nothing, so
each command carries a serial number into a spare register, and each reply brings it back. That dates the reply, and
proves that the command arrived.
"""

import math
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Literal, NamedTuple

from pydantic import field_validator

from myoloop.backends.boards.driver import BUS_SHARE, Board, Clock, Driver, Found, LoadCell, Motor
from myoloop.backends.boards.links import Link, SerialBus
from myoloop.errors import BackendError
from myoloop.jit import kernel
from myoloop.settings import AnyCase, setting

HEADER, BROADCAST = b"\xff\xff\xfd\x00", 0xFE
PING, READ, STATUS, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x55, 0x82, 0x83
_UNSTUFFED, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
_LONGEST_REPLY = 128  # bytes
_SYNC_FRAMING, _STATUS_FRAMING = 14, 11  # bytes around the payload

# The control table. Current mode leaves the two feedforward gains unused, so they hold the serial number and the mark.
_TORQUE, _RETURN_LEVEL, _ERRORS, _SERIAL, _MARK, _WATCHDOG, _GOAL = 64, 68, 70, 88, 90, 98, 102
_CURRENT, _POSITION, _TEMPERATURE, _PORTS, _INDIRECT_ADDRESS, _INDIRECT_DATA = 126, 132, 146, 152, 168, 224
_SETUP = struct.Struct("<9x4B25xH16x3sxB9xB")  # from address 0: see `Setup`
_BLOCK = struct.Struct("<BbHhhiBBBH")  # from `_INDIRECT_DATA`: see `_block_addresses`
_SWITCH, _COMMAND = struct.Struct("<BBBH"), struct.Struct("<BHh")  # an id, then the block from byte 0 or from byte 2
_SERIALS, _MARKED = 16384, (0x2A5D).to_bytes(2, "little")  # a gain holds 14 bits

_COUNTS_PER_TURN, _POSITIONS, _ANALOGUE_RANGE, _WATCHDOG_STEP = 4096, 2**32, 4095, 0.02
_VOLTAGE_ERROR = 0x01  # only a warning, unless the servo is set to shut down on it
_ERROR_NAMES = {_VOLTAGE_ERROR: "input voltage", 4: "overheating", 8: "encoder", 16: "electrical shock", 32: "overload"}
_BAUDS = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000)
_TURNAROUND = 2e-5  # s allowed for a servo to begin its reply
_DEAF_TIME = 0.01  # s of replies without a new command, after which a servo counts as deaf
_SCAN_TIME = 0.8  # s: each id has a slot of 3 ms in which to answer a broadcast ping
_TRIES, _POLL, _PATIENCE = 5, 1e-3, 0.02  # outside the tick; the last two in s


class Model(NamedTuple):
    name: str
    amps: float = 2.69e-3  # per count
    firmware: int = 38  # the first with a watchdog
    has_ports: bool = False
    senses_supply: bool = False


def _x330(name: str) -> Model:
    return Model(name, 1e-3, firmware=53, senses_supply=True)  # older firmware has its indirect data elsewhere


def _x540(name: str) -> Model:
    return Model(name, has_ports=True)


MODELS = {
    1000: Model("XH430-W350"),
    1001: Model("XD430-T350"),
    1010: Model("XH430-W210"),
    1011: Model("XD430-T210"),
    1020: Model("XM430-W350"),
    1030: Model("XM430-W210"),
    1040: Model("XH430-V350", 1.34e-3),
    1050: Model("XH430-V210", 1.34e-3),
    1100: _x540("XH540-W270"),
    1101: _x540("XD540-T270"),
    1110: _x540("XH540-W150"),
    1111: _x540("XD540-T150"),
    1120: _x540("XM540-W270"),
    1130: _x540("XM540-W150"),
    1140: _x540("XH540-V270"),
    1150: _x540("XH540-V150"),
    1170: Model("XW540-T260"),
    1180: Model("XW540-T140"),
    1190: _x330("XL330-M077"),
    1200: _x330("XL330-M288"),
    1210: _x330("XC330-T181"),
    1220: _x330("XC330-T288"),
    1230: _x330("XC330-M181"),
    1240: _x330("XC330-M288"),
    1270: Model("XW430-T333"),
}


class DynamixelBus(SerialBus):
    @field_validator("baud")
    @classmethod
    def _check_baud(cls, baud: int) -> int:
        if baud not in _BAUDS:
            raise ValueError(f"must be one of {', '.join(map(str, _BAUDS))}")
        return baud


class DynamixelMotor(Motor):
    id: int = setting(..., "", "The servo's ID", 0, 252)
    on_timeout: Annotated[Literal["limp"], AnyCase] = setting(
        "limp", "", "What the watchdog does: in current mode, a servo can only go `limp`"
    )
    stall_current: float | None = setting(
        None, "A", "For an XC330 or XL330 only: its stall current at your supply's voltage", 0.1, 5
    )

    @field_validator("load_cell")
    @classmethod
    def _check_port(cls, cell: LoadCell | None) -> LoadCell | None:
        if cell and not 1 <= cell.input <= 3:
            raise ValueError(f"input must be external port 1, 2 or 3, not {cell.input}")
        return cell


@kernel
def crc16(data: bytes) -> int:
    """Polynomial 0x8005, from zero, highest bit first."""
    crc = 0
    for byte in data:
        crc ^= int(byte) << 8
        for _ in range(8):
            crc = ((crc << 1) ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


def packet(servo_id: int, instruction: int, parameters: bytes = b"") -> bytes:
    stuffed = parameters.replace(_UNSTUFFED, _STUFFED)
    body = struct.pack("<4sBHB", HEADER, servo_id, len(stuffed) + 3, instruction) + stuffed
    return body + crc16(body).to_bytes(2, "little")


def sync_packet(instruction: int, address: int, size: int, entries: bytes) -> bytes:
    """`entries` are ids, each followed in a Sync Write by its `size` bytes."""
    return packet(BROADCAST, instruction, struct.pack("<HH", address, size) + entries)


class Replies:
    """Finds the status packets in a stream of bytes."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts, self._rest = counts, b""

    def take(self, chunks: list[bytes]) -> list[tuple[int, bytes]]:
        """Return the id and the data of each packet that these bytes complete."""
        stream, replies = self._rest + b"".join(chunks), []
        done = 0
        while 0 <= (start := stream.find(HEADER, done)) <= len(stream) - 7:
            if start > done:
                self._counts["corrupt"] += 1
            end = start + 7 + stream[start + 5] + 256 * stream[start + 6]
            is_possible = _STATUS_FRAMING <= end - start <= _LONGEST_REPLY
            if is_possible and end <= len(stream) and crc16(stream[start : end - 2]) == _word(stream, end - 2):
                # The error byte's alert only repeats the Hardware Error Status, which is read too.
                if stream[start + 7] == STATUS:
                    replies.append((stream[start + 4], stream[start + 9 : end - 2].replace(_STUFFED, _UNSTUFFED)))
                done = end
            elif is_possible and end > len(stream) and stream.find(HEADER, start + 4) < 0:
                break  # the rest of it is under way
            else:
                done = start + 1  # the bytes up to the next header count as one corrupt reply
        self._rest = stream[start:] if start >= 0 else stream[max(done, len(stream) - 3) :]
        if start < 0 and len(stream) - done > 3:
            self._counts["corrupt"] += 1
        return replies


def _word(data: bytes, at: int) -> int:
    return data[at] + 256 * data[at + 1]


class Setup(NamedTuple):
    """What `prepare` checks of a servo's control table."""

    return_delay: int
    drive_mode: int
    operating_mode: int
    secondary_id: int
    current_limit: int
    port_modes: bytes
    startup: int
    errors: int


class Step(Enum):
    """Each step towards `ON` waits until the servo has shown that it took the one before."""

    OFF = auto()
    CLEARING = auto()  # torque off, and a tripped watchdog cleared
    ARMING = auto()  # the watchdog set, and the goal zero
    STARTING = auto()  # torque on
    ON = auto()


@dataclass(eq=False, slots=True)
class Servo:
    board: Board[DynamixelMotor]
    id: int
    watchdog: int  # in steps of 20 ms
    amps: float = 0.0  # per count
    limit: int = 0  # counts. A goal beyond it would be refused, and the last one kept.
    step: Step = Step.OFF
    step_serial: int = 0  # of the last command before this step
    was_wanted: bool = False
    serial: int = 0  # of the last command that it is known to have taken
    repeats: int = 0  # of that serial number
    position: int = 0  # counts, as last reported
    wraps: int = 0  # of those counts, upwards less downwards
    is_mapped: bool = True

    def __str__(self) -> str:
        return f"muscle {self.board.muscle}'s servo (id {self.id})"

    def goal(self) -> int:
        """The demand in counts. At rest the supply gives i·|i|/i_stall of a winding's i, as the duty is i/i_stall."""
        amps, stall = self.board.demand, self.board.settings.stall_current
        counts = (amps * abs(amps) / stall if stall else amps) / self.amps
        return 0 if math.isnan(counts) else round(min(max(counts, -self.limit), self.limit))

    def current(self, counts: int) -> float:
        """The winding's current in A: the inverse of `goal`."""
        amps, stall = counts * self.amps, self.board.settings.stall_current
        return math.copysign(math.sqrt(abs(amps) * stall), amps) if stall else amps


def _block_addresses(motor: DynamixelMotor) -> bytes:
    """Where each byte of `_BLOCK` points. The return level is never 0 in a reply, unless a reboot has undone this."""
    analogue = _PORTS + 2 * (motor.load_cell.input - 1) if motor.load_cell else _MARK  # any two bytes, if it has none
    items = {_TORQUE: 1, _WATCHDOG: 1, _SERIAL: 2, _GOAL: 2, _CURRENT: 2, _POSITION: 4}
    items |= {_TEMPERATURE: 1, _ERRORS: 1, _RETURN_LEVEL: 1, analogue: 2}
    return struct.pack(f"<{_BLOCK.size}H", *(first + byte for first, size in items.items() for byte in range(size)))


def _shutdown(errors: int) -> str:
    names = ", ".join(name for bit, name in _ERROR_NAMES.items() if errors & bit) or f"{errors:#x}"
    return f"reports a hardware error ({names}); remove the cause, cycle its power and calibrate again"


class Dynamixel(Driver[DynamixelMotor]):
    bus_declaration, motor_declaration = DynamixelBus, DynamixelMotor
    emulator = "myoloop.backends.boards.emulators.dynamixel:DynamixelEmulator"
    reports_the_spool = True

    def __init__(
        self, bus: DynamixelBus, boards: Sequence[Board[DynamixelMotor]], link: Link[bytes], clock: Clock, dt: float
    ) -> None:
        super().__init__(bus, boards, link, clock, dt)
        self._replies = Replies(link.counts)
        self._under_way = math.ceil(bus.latency / dt + BUS_SHARE)  # ticks from a request to its last reply
        self._most_repeats = max(3, round(_DEAF_TIME / dt))
        # Reads feed a watchdog until the servo is found deaf, so it is set that much shorter than the file says.
        notice = (self._most_repeats + self._under_way - 1) * dt
        self._servos = {
            board.settings.id: Servo(
                board, board.settings.id, max(1, int((board.settings.watchdog - notice) / _WATCHDOG_STEP + 1e-6))
            )
            for board in boards
        }
        self._order = list(self._servos.values())  # in which they reply
        self._serial = 0  # of the last command, unwrapped
        self._sent_at = [-math.inf] * _SERIALS
        self._unanswered: dict[int, int] = {}  # how many replies each recent serial number is owed
        self._busy_until = self._hushed_until = -math.inf
        self._reply_time = len(boards) * (bus.duration(bytes(_STATUS_FRAMING + _BLOCK.size)) + _TURNAROUND)

    def highest_rate(self) -> float:
        requests = 3 * _SYNC_FRAMING + len(self.boards) * (_SWITCH.size + _COMMAND.size + 1)  # while switching on
        return BUS_SHARE / (self.bus.duration(bytes(requests)) + self._reply_time)

    def scan(self) -> list[Found]:
        identities: dict[int, bytes] = {}
        for _ in range(2):  # so that one lost frame hides nobody
            identities |= {i: data for i, data in self._exchange(packet(BROADCAST, PING), _SCAN_TIME) if len(data) == 3}
        found = []
        for servo_id, identity in sorted(identities.items()):
            number = _word(identity, 0)
            if number not in MODELS:
                found.append(Found(servo_id, f"model {number}, firmware {identity[2]}, not supported"))
                continue
            setup = self._setup(servo_id)
            mode = f"operating mode {setup.operating_mode or '0 (current)'}" if setup else "mode unknown"
            found.append(Found(servo_id, f"{MODELS[number].name}, firmware {identity[2]}, {mode}"))
        return found

    def prepare(self) -> None:
        # Another model may keep something else at these addresses, so nothing is written until all are known.
        models = {servo: self._identify(servo) for servo in self._order}
        for servo in models:
            self._set(servo, _RETURN_LEVEL, b"\x02")
            self._set(servo, _TORQUE, b"\x00")
        for servo, model in models.items():
            if (setup := self._setup(servo.id)) is None:
                raise BackendError(f"{servo} does not send its settings; check its cable")
            servo.amps, servo.limit = model.amps, setup.current_limit
            if problem := next(self._problems(servo, model, setup), None):
                raise BackendError(f"{servo} {problem}")
            self._set(servo, _INDIRECT_ADDRESS, _block_addresses(servo.board.settings))
            self._set(servo, _SERIAL, bytes(2))

    def read(self, now: float) -> None:
        for servo_id, data in self._replies.take(self.link.receive()):
            if (servo := self._servos.get(servo_id)) and len(data) == _BLOCK.size:
                self._take_block(servo, data, now)
            else:
                self.link.counts["corrupt"] += 1

    def write(self, now: float) -> None:
        for servo in self._order:
            if servo.board.is_wanted != servo.was_wanted:
                servo.was_wanted = servo.board.is_wanted
                self._enter(servo, Step.CLEARING if servo.was_wanted else Step.OFF)
                if servo.was_wanted:
                    servo.board.fault = ""
        if now < self._busy_until:  # after a late tick: on one wire, a request would collide with the last replies
            self.link.counts["bus_busy"] += 1
            return
        if lost := self._unanswered.pop(self._serial - self._under_way, 0):
            self.link.counts["lost"] += lost
        self._serial += 1
        serial, is_reading = self._serial % _SERIALS, now >= self._hushed_until
        # One run of bytes, with the read last: a full queue cannot pass the read and drop the commands.
        frame = self._commands(serial) + (self._request() if is_reading else b"")
        is_reading &= self.link.send(frame)
        self._sent_at[serial], self._unanswered[self._serial] = now, is_reading * len(self._order)
        self._busy_until = now + min(self.bus.duration(frame) + self._reply_time, BUS_SHARE * self.dt)

    def switch_off(self) -> None:
        self.clock.sleep(self.dt)  # for the last replies to clear the wire
        self._write_and_check(self._order, _TORQUE, b"\x00")
        for servo in self._order:
            self._enter(servo, Step.OFF)

    def stamp(self) -> None:
        for servo in self._order:
            self._set(servo, _MARK, _MARKED)

    def stamped(self) -> list[bool]:
        return [self._get(servo_id, _MARK, len(_MARKED)) == _MARKED for servo_id in self._servos]

    def _commands(self, serial: int) -> bytes:
        switches, goals, frame = [], [], b""
        for servo in self._order:
            if servo.step is Step.ON:
                goals.append(_COMMAND.pack(servo.id, serial, servo.goal()))
            elif servo.step in (Step.OFF, Step.CLEARING):
                switches.append(_SWITCH.pack(servo.id, 0, 0, serial))
                if not (servo.is_mapped or frame):  # after a reboot; one at a time, to fit on the bus
                    addresses = _block_addresses(servo.board.settings)
                    frame = sync_packet(SYNC_WRITE, _INDIRECT_ADDRESS, len(addresses), bytes([servo.id]) + addresses)
            else:
                switches.append(_SWITCH.pack(servo.id, servo.step is Step.STARTING, servo.watchdog, serial))
                goals.append(_COMMAND.pack(servo.id, serial, 0))
        if switches:
            frame += sync_packet(SYNC_WRITE, _INDIRECT_DATA, _SWITCH.size - 1, b"".join(switches))
        if goals:
            frame += sync_packet(SYNC_WRITE, _INDIRECT_DATA + 2, _COMMAND.size - 1, b"".join(goals))
        return frame

    def _request(self) -> bytes:
        """Each servo waits for the reply before its own, so the silent ones go last, and take turns to lead those."""
        due = self._serial - self._under_way
        if silent := [servo for servo in self._order if servo.serial < due]:
            self._order = [servo for servo in self._order if servo.serial >= due] + silent[1:] + silent[:1]
        return sync_packet(SYNC_READ, _INDIRECT_DATA, _BLOCK.size, bytes([servo.id for servo in self._order]))

    def _take_block(self, servo: Servo, data: bytes, now: float) -> None:
        torque, watchdog, echo, goal, current, position, temperature, errors, is_mapped, analogue = _BLOCK.unpack(data)
        board, counts = servo.board, self.link.counts
        if not is_mapped:
            counts["reboots"] += servo.is_mapped
            servo.is_mapped, servo.position, servo.wraps, board.has_lost_count = False, 0, 0, True
            self._fail(servo, "its servo has rebooted")
            return
        age = (self._serial - echo) % _SERIALS  # in ticks
        serial = self._serial - age
        if serial < servo.serial:
            counts["late"] += 1
            return
        if serial > servo.serial:
            servo.serial, servo.repeats, servo.is_mapped = serial, 0, True
            if age > self._under_way:
                counts["late"] += 1
            elif self._unanswered.get(serial):
                self._unanswered[serial] -= 1
            if abs(position - servo.position) > _POSITIONS // 2:
                servo.wraps += 1 if position < servo.position else -1
                counts["wraps"] += 1
            servo.position, board.turns = position, (position + servo.wraps * _POSITIONS) / _COUNTS_PER_TURN
            board.current, board.temperature = servo.current(current), float(temperature)
            board.analogue = analogue / _ANALOGUE_RANGE if board.settings.load_cell else math.nan
            board.measured_at = self._sent_at[echo]
        else:
            counts["repeated"] += 1
            servo.repeats += 1
            if torque and watchdog > 0 and min(servo.repeats, age) >= self._most_repeats:
                # It hears reads but not commands. Only silence lets its watchdog act.
                self._hushed_until = now + (servo.watchdog + 0.5) * _WATCHDOG_STEP
                self._fail(servo, "its servo answers, but takes no commands")
        # A tripped watchdog refuses the goal and the serial number with it, so a repeat can be news too.
        if serial > servo.step_serial or servo.step is Step.ON:
            self._follow(servo, torque, watchdog, goal, errors)

    def _follow(self, servo: Servo, torque: int, watchdog: int, goal: int, errors: int) -> None:
        """Take the next step, given the state in which the present one has left the servo."""
        step = servo.step
        if step is Step.OFF:
            return
        if errors & ~_VOLTAGE_ERROR or (errors and not torque and step in (Step.STARTING, Step.ON)):
            self._fail(servo, f"its servo {_shutdown(errors)}")
        elif step is Step.CLEARING:
            if not torque and not watchdog:
                self._enter(servo, Step.ARMING)
        elif watchdog < 0:
            self._fail(servo, "its servo's watchdog has tripped")
        elif step is Step.ON:
            if not torque or watchdog != servo.watchdog:
                self._fail(servo, "something else has switched its servo or its watchdog off")
        elif watchdog == servo.watchdog and not goal:
            if step is Step.ARMING:
                self._enter(servo, Step.STARTING)
            elif torque:
                self._enter(servo, Step.ON)

    def _enter(self, servo: Servo, step: Step) -> None:
        servo.step, servo.step_serial, servo.board.is_on = step, self._serial, step is Step.ON

    def _fail(self, servo: Servo, why: str) -> None:
        if servo.step is not Step.OFF:
            servo.board.fault = why
            self._enter(servo, Step.OFF)

    def _identify(self, servo: Servo) -> Model:
        if (identity := self._ask(servo.id, packet(servo.id, PING), 3)) is None:
            raise BackendError(
                f"{servo} does not answer. Check its power, cable and ID, and that it is set to protocol 2.0 at "
                f"{self.bus.baud} baud; a new one is at 57600"
            )
        if (model := MODELS.get(number := _word(identity, 0))) is None:
            raise BackendError(
                f"{servo} is model {number}. Use an X-series servo with a current mode, which XL430 and XC430 lack"
            )
        if identity[2] < model.firmware:
            raise BackendError(f"{servo} has firmware {identity[2]}; update it to {model.firmware} or later")
        return model

    def _problems(self, servo: Servo, model: Model, setup: Setup) -> Iterator[str]:
        motor = servo.board.settings
        if setup.errors:
            yield _shutdown(setup.errors)
        if model.senses_supply and not motor.stall_current:
            yield f"is an {model.name}, which measures current at its supply; give its `stall_current`"
        if motor.stall_current and not model.senses_supply:
            yield f"is an {model.name}, which measures its winding's current; remove its `stall_current`"
        if motor.load_cell and not model.has_ports:
            yield f"is an {model.name}, which has no external port; remove its `load_cell`"
        if servo.watchdog * _WATCHDOG_STEP < 2.5 * self.dt:
            yield f"would trip its watchdog on one lost frame at {1 / self.dt:g} Hz; raise `watchdog` or the rate"
        must_be_zero = {
            "Operating Mode(11)": setup.operating_mode,
            "Return Delay Time(9)": setup.return_delay,
            "Drive Mode(10)": setup.drive_mode,  # it can reverse the signs, or let a goal switch the torque on
            "Startup Configuration(60)": setup.startup,  # it can switch the torque on, or hide a reboot
        }
        if motor.load_cell:
            port = motor.load_cell.input
            must_be_zero[f"External Port Mode {port}({55 + port})"] = setup.port_modes[port - 1]
        if wrong := [f"{name} is {value}" for name, value in must_be_zero.items() if value]:
            yield f"is not set up: {', '.join(wrong)}. Set each to 0 with DYNAMIXEL Wizard"
        if setup.secondary_id != servo.id and setup.secondary_id in self._servos:
            yield f"would obey id {setup.secondary_id} too. Set its Secondary ID(12) to 255 with DYNAMIXEL Wizard"
        if (most := servo.current(setup.current_limit)) < (needed := servo.board.working_current) or not most:
            yield (
                f"has a Current Limit(38) of {most:.3g} A, where the muscle needs {needed:.3g} A. Raise it with "
                "DYNAMIXEL Wizard, or lower the robot file's `max_tension` in that proportion"
            )

    def _setup(self, servo_id: int) -> Setup | None:
        data = self._get(servo_id, 0, _SETUP.size)
        return Setup(*_SETUP.unpack(data)) if data else None

    def _set(self, servo: Servo, address: int, data: bytes) -> None:
        if not self._write_and_check([servo], address, data):
            raise BackendError(f"{servo} does not take what is written to address {address}; check its cable")

    def _write_and_check(self, servos: Sequence[Servo], address: int, data: bytes) -> bool:
        """A write's own reply does not say which write it answers, so the data is read back instead."""
        for _ in range(_TRIES):
            self.link.send(sync_packet(SYNC_WRITE, address, len(data), b"".join(bytes([s.id]) + data for s in servos)))
            if not (servos := [servo for servo in servos if self._get(servo.id, address, len(data), 1) != data]):
                return True
        return False

    def _get(self, servo_id: int, address: int, size: int, tries: int = _TRIES) -> bytes | None:
        return self._ask(servo_id, packet(servo_id, READ, struct.pack("<HH", address, size)), size, tries)

    def _ask(self, servo_id: int, request: bytes, size: int, tries: int = _TRIES) -> bytes | None:
        patience = _PATIENCE + self.bus.latency + self.bus.duration(bytes(2 * _LONGEST_REPLY))
        for _ in range(tries):
            for sender, data in self._exchange(request, patience):
                if sender == servo_id and len(data) == size:
                    return data
        return None

    def _exchange(self, request: bytes, seconds: float) -> Iterator[tuple[int, bytes]]:
        """Drop what has arrived, send a request, and yield the replies that come within that time."""
        self._replies.take(self.link.receive())
        self._unanswered.clear()
        self.link.send(request)
        for _ in range(math.ceil(seconds / _POLL)):
            self.clock.sleep(_POLL)
            yield from self._replies.take(self.link.receive())
