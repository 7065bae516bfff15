"""ODrive boards in torque control, over CANSimple: firmware 0.5.6 and 0.6."""

import bisect
import math
import struct
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Annotated, Any, Literal, Self

import can
from pydantic import BeforeValidator, model_validator

from myoloop.backends.boards.driver import BUS_SHARE, Board, Clock, Driver, Found, Motor
from myoloop.backends.boards.links import CanBus, Link
from myoloop.errors import BackendError
from myoloop.settings import AnyCase, setting


class _Command(IntEnum):
    """The low five bits of a frame's identifier. The node's id is above them."""

    VERSION = 0x00  # 0.6
    HEARTBEAT = 0x01
    SET_STATE = 0x07
    ESTIMATES = 0x09
    COUNT = 0x0A  # 0.5.6
    SET_MODES = 0x0B
    SET_TORQUE = 0x0E
    SET_LIMITS = 0x0F
    CURRENT = 0x14
    TEMPERATURE = 0x15  # 0.6
    SUPPLY = 0x17
    CLEAR_ERRORS = 0x18
    SET_POSITION = 0x19  # in counts on 0.5.6, and in turns on 0.6
    ANALOGUE = 0x1C  # 0.5.6
    CONTROLLER_ERROR = 0x1D  # 0.5.6, and no earlier firmware


_IDLE, _CLOSED_LOOP = 1, 8
_TORQUE_CONTROL, _PASSTHROUGH = 1, 1
_FLOAT, _FLOATS, _INT, _INTS, _HEARTBEAT = map(struct.Struct, ("<f", "<ff", "<i", "<ii", "<IB"))
_WATCHDOG = "watchdog expired"
_ERRORS = {
    "0.5.6": {
        0x1: "not calibrated",
        0x40: "motor failed",
        0x100: "encoder failed",
        0x200: "controller failed",
        0x800: _WATCHDOG,
        0x4000: "emergency stop",
        0x40000: "too hot",
    },
    "0.6": {
        0x1: "starting up",
        0x8: "no position estimate",
        0x20: "gate driver failed",
        0x100: "supply too high",
        0x200: "supply too low",
        0x1000: "current too high",
        0x2000: "motor too hot",
        0x4000: "inverter too hot",
        0x8000: "too fast",
        0x1000000: _WATCHDOG,
        0x2000000: "emergency stop",
    },
}
_NODES = range(63)
_ADC_VOLTS = 3.3
_HEARTBEAT_PERIOD, _TEMPERATURE_PERIOD = 0.01, 0.1  # s
_AGREEING = 2  # heartbeats in a row that prove a state, since one may be old
_ODD_POSITIONS = 3  # in a row, that are no longer put down to a bad frame
_ATTEMPTS, _PATIENCE = 6, 0.05  # how often a thing is tried, and the seconds that a change of state may take
_MOST_PENDING = 32
_PROBE = 1e-5  # A: far less than a board can deliver, but it shows in the setpoint
_REACH = 128  # spool turns that a motor may travel either way from its mark
_BOOT_TIME, _PAUSE = 3.0, 0.001  # s


class ODriveMotor(Motor):
    """One axis of an ODrive."""

    id: int = setting(..., "", "The axis's `can.node_id`", 0, _NODES[-1])
    firmware: Annotated[Literal["0.5.6", "0.6"], BeforeValidator(str)] = setting(..., "", "`0.5.6` or `0.6`")
    counts_per_turn: int | None = setting(None, "", "The axis's `encoder.config.cpr`; 0.5.6 needs it", 1, 2**20)
    on_timeout: Annotated[Literal["limp"], AnyCase] = setting("limp", "", "Only `limp`: the motor coasts")

    @model_validator(mode="after")
    def _suit_the_firmware(self) -> Self:
        if self.firmware == "0.6":
            if self.load_cell:
                raise ValueError("load_cell: only firmware 0.5.6 has a message for an analogue input")
        elif self.counts_per_turn is None:
            raise ValueError("counts_per_turn is required for firmware 0.5.6")
        elif self.temperature_sensor:
            raise ValueError("temperature_sensor: firmware 0.5.6 has no message for a temperature")
        elif self.load_cell and not 1 <= self.load_cell.input <= 5:
            raise ValueError("load_cell.input: the analogue inputs are GPIO 1 to 5")
        return self


class ODriveBus(CanBus):
    data_bitrate: int = setting(0, "bit/s", "Always 0: the driver speaks classic CAN", 0, 0)


def _frame(node: int, command: _Command, data: bytes | None = None) -> can.Message:
    """With no data, it is a request."""
    return can.Message(arbitration_id=node << 5 | command, is_extended_id=False, is_remote_frame=not data, data=data)


class _Query:
    """One reading, asked for again and again.

    Replies carry no number, so each is dated by the oldest request still pending. If requests are left over, asking
    pauses: late replies then go on coming, while a quiet tick shows that the rest were lost.

    Attributes:
        take: stores a reply, and returns whether it was usable.
    """

    def __init__(self, request: can.Message, take: Callable[[bytearray], bool], period: float = 0.0) -> None:
        self.request, self.take, self.period = request, take, period
        self.replies: list[bytearray] = []
        self.pending: deque[float] = deque()
        self.measured_at, self.is_draining = -math.inf, False
        self._seen: deque[bytearray] = deque(maxlen=_MOST_PENDING)
        self._was_taken = False
        self._undated: bytearray | None = None

    def settle(self, counts: Counter[str]) -> None:
        """Take in this tick's replies."""
        replies, pending = self.replies, self.pending
        if len(replies) == 1 == len(pending) and not self.is_draining:
            asked_at, reply = pending.pop(), replies.pop()
            self._seen.append(reply)
            if self.take(reply):
                self.measured_at = asked_at
        elif replies:
            self._settle_out_of_step(counts)
        elif self.is_draining:
            counts["lost"] += len(pending)
            self.is_draining = False
            if self._was_taken or (self._undated and self.take(self._undated)):
                self.measured_at = pending[-1]
            pending.clear()
        elif len(pending) > _MOST_PENDING:
            counts["lost"] += 1
            pending.popleft()

    def is_answered(self) -> bool:
        return len(self.replies) >= len(self.pending)

    def write_off(self, counts: Counter[str]) -> None:
        """Take a few missing replies for lost, without a pause."""
        missing = len(self.pending) - len(self.replies)
        if self.replies and 0 < missing <= 4 and not self.is_draining:
            counts["lost"] += missing
            for _ in range(missing):
                self.pending.popleft()

    def _settle_out_of_step(self, counts: Counter[str]) -> None:
        replies, pending = self.replies, self.pending
        dates = [pending.popleft() for _ in range(min(len(replies), len(pending)))]
        counts["late"] += len(dates) if self.is_draining else max(len(dates) - 1, 0)
        counts["repeated"] += len(replies) - len(dates)
        newest = replies[-1:]
        if len(replies) > len(dates):  # any of them may be the old one
            newest = [reply for reply in replies if reply not in self._seen] or replies
        is_clear = bool(dates) and newest.count(newest[0]) == len(newest)
        # After a long gap a reply is either fresh or very late. A wrong date would jolt the motor, so wait and see.
        self._undated = newest[0] if is_clear and len(pending) > 1 and not self.is_draining else None
        self._was_taken = is_clear and not self._undated and self.take(newest[0])
        if self._was_taken:
            self.measured_at = dates[-1]
        self.is_draining = bool(pending)
        self._seen.extend(replies)
        replies.clear()


class _Axis:
    """One motor.

    Its position is moved far from zero, where a reboot puts it back: to −2·`reach`, or to +2·`reach` as the stamp.

    Attributes:
        state, errors: as in the last heartbeat.
        heartbeats: how many in a row have had that state, since the axis was last told to change it.
        mark: the board's position at which `turns` is zero.
        polarity: the sign of the current that makes a positive torque, which depends on the order of the phases.
    """

    def __init__(self, board: Board[ODriveMotor], link: Link[can.Message], dt: float) -> None:
        self.board, self.link, self.counts = board, link, link.counts
        motor = board.settings
        self.node, self.is_legacy = motor.id, motor.firmware == "0.5.6"
        # 0.5.6 estimates no position until its first closed loop, but it always counts.
        self.scale = (motor.counts_per_turn or 1) if self.is_legacy else 1
        self._layout = _INT if self.is_legacy else _FLOAT
        self.reach = min(_REACH * (motor.encoder_ratio or 1.0), 2**29 / self.scale)  # so no count ever wraps
        self.mark = -2 * self.reach

        self.position_command = _Command.COUNT if self.is_legacy else _Command.ESTIMATES
        self._position = _Query(_frame(self.node, self.position_command), self._take_position)
        self._current = _Query(_frame(self.node, _Command.CURRENT), self._take_current)
        self.queries, self._analogue = [self._position, self._current], self._position
        if motor.load_cell:
            request = _frame(self.node, _Command.ANALOGUE, bytes([motor.load_cell.input]))
            self._analogue = _Query(request, self._take_analogue)
            self.queries.insert(1, self._analogue)
        if motor.temperature_sensor:
            request = _frame(self.node, _Command.TEMPERATURE)
            self.queries.append(_Query(request, self._take_temperature, _TEMPERATURE_PERIOD))

        self.torque = _frame(self.node, _Command.SET_TORQUE, _FLOAT.pack(0.0))
        self.idle = _frame(self.node, _Command.SET_STATE, _INT.pack(_IDLE))
        modes = _frame(self.node, _Command.SET_MODES, _INTS.pack(_TORQUE_CONTROL, _PASSTHROUGH))
        # The board's speed limit acts in torque control too, and going past it is a fault.
        limits = _frame(self.node, _Command.SET_LIMITS, _FLOATS.pack(2 * board.max_speed, board.max_current))
        clear = _frame(self.node, _Command.CLEAR_ERRORS, b"\0")
        close = _frame(self.node, _Command.SET_STATE, _INT.pack(_CLOSED_LOOP))
        self._start_up = (modes, limits, modes, limits, clear, close)  # twice what no reply confirms

        self.state = self.errors = self.heartbeats = 0
        self.should_run = False
        self._steps: deque[can.Message] = deque()
        self._attempts = self._odd_positions = 0
        self._now = self._told_at = self._followed_at = -math.inf
        self._demands = deque([0.0, 0.0], maxlen=math.ceil(0.02 / dt) + 1)
        self._turns, self._grace = math.nan, 2.5 * dt
        self._step, self.setpoint, self.polarity = 0.0, 0.0, 1.0

    def hear_heartbeat(self, data: bytearray) -> None:
        self.errors, state = _HEARTBEAT.unpack_from(data)
        self.heartbeats = self.heartbeats + 1 if state == self.state else 1
        self.state, board = state, self.board
        if self.heartbeats < _AGREEING:
            return
        if state != _CLOSED_LOOP:
            if board.is_on and self.should_run:  # some faults leave no error in the heartbeat
                self._fail(f"its ODrive has switched off: {self.trouble()}")
            board.is_on = False
        elif self.should_run and not board.is_on and not self._steps:
            board.is_on, self._followed_at = True, self._now

    def read(self, now: float) -> None:
        self._now = now
        board, current = self.board, self._current
        for query in self.queries:
            if len(query.pending) > 1 and any(other.is_answered() for other in self.queries if not other.period):
                query.write_off(self.counts)  # frames keep their order, so what was overtaken is lost
            query.settle(self.counts)
        if current.measured_at < self._position.measured_at and board.is_on:
            board.current = self._demands[-2]  # far nearer the truth than a current from a tick ago
        # The controller carries the position forward by its age, so the two must match. If the others lag, both wait.
        if self._position.measured_at - min(self._analogue.measured_at, current.measured_at) < self._grace:
            board.turns, board.measured_at = self._turns, self._position.measured_at

    def write(self, now: float, is_wanted: bool) -> bool:
        """Return whether every frame was queued. Any frame feeds the watchdog, so none follows one that was not."""
        board, send = self.board, self.link.send
        if is_wanted != self.should_run:
            self._change(now, is_wanted)
        is_running = is_wanted and board.is_on
        if is_running and now - board.measured_at > board.settings.watchdog:
            is_running = False
            self._fail("its ODrive sends no usable readings")
        demand = board.demand if is_running else 0.0
        self.torque.data = _FLOAT.pack(demand * board.torque_per_amp)  # type: ignore[assignment]
        if not send(self.torque):
            return False
        self._demands.append(demand)
        if not is_running:
            if not self._switch(now):
                return False
            if self.state == _CLOSED_LOOP and not self.should_run and now - self._told_at > _PATIENCE:
                return True  # it does not obey, so leave it to its watchdog
        for query in self.queries:
            if not query.is_draining and now - query.measured_at > query.period - 1e-4:
                if not send(query.request):
                    return False
                query.pending.append(now)
        return True

    def is_idle(self) -> bool:
        return self.state == _IDLE and self.heartbeats >= _AGREEING

    def trouble(self) -> str:
        names = [name for bit, name in _ERRORS[self.board.settings.firmware].items() if self.errors & bit]
        return f"{', '.join(names) or 'ask dump_errors in odrivetool why'} (error {self.errors:#x})"

    def turns_in(self, data: bytearray) -> float:
        return self._layout.unpack_from(data)[0] / self.scale

    def use_mark(self, sign: float) -> None:
        self.mark = math.copysign(self.mark, sign)
        self.board.measured_at = self._position.measured_at = -math.inf

    def is_marked(self, position: float) -> bool:
        return abs(position - self.mark) < self.reach

    def move_to_mark(self) -> can.Message:
        return _frame(self.node, _Command.SET_POSITION, self._layout.pack(round(self.mark * self.scale)))

    def _change(self, now: float, should_run: bool) -> None:
        self.should_run, self._told_at, self.heartbeats = should_run, now, 0
        if should_run:
            self.board.is_on, self._attempts, self._steps = False, 1, deque(self._start_up)

    def _fail(self, fault: str) -> None:
        self.board.fault, self.board.is_on = self.board.fault or fault, False
        self._change(self._now, False)

    def _switch(self, now: float) -> bool:
        """Send the next frame, if any, that switching on or off needs."""
        if not self.should_run:
            return self.is_idle() or self.link.send(self.idle)
        if self._steps:
            if not self.link.send(self._steps[0]):
                return False
            self._steps.popleft()
            self._told_at, self.heartbeats = now, 0
        elif now - self._told_at > _PATIENCE:
            self._attempts += 1
            self._steps.extend(self._start_up)
            if self._attempts > _ATTEMPTS:
                self._fail(f"its ODrive does not enter closed-loop control: {self.trouble()}")
        return True

    def _take_position(self, data: bytearray) -> bool:
        board, query = self.board, self._position
        position = self.turns_in(data)
        turns = position - self.mark
        step, is_marked = turns - self._turns, self.is_marked(position)
        if board.has_lost_count:
            return False
        if not is_marked or abs(step) > 10 * board.max_speed * (self._now - query.measured_at):
            self._odd_positions += 1
            is_lasting = self._odd_positions >= _ODD_POSITIONS
            if is_lasting and abs(position) < self.reach:
                board.has_lost_count = True
                self.counts["reboots"] += 1
                self._fail("its ODrive has rebooted")
            if not (is_lasting and is_marked):
                return self._reject()
        if query.is_draining and step * self._step < 0:  # overtaken by a newer one
            self._step = 0.0
            return False
        self._turns, self._step, self._odd_positions = turns, step, 0
        return True

    def _take_current(self, data: bytearray) -> bool:
        board = self.board
        setpoint, measured = _FLOATS.unpack(data)
        if not (math.isfinite(setpoint) and abs(measured) < 10 * board.max_current):
            return self._reject()
        setpoint, previous = setpoint * self.polarity, self.setpoint
        board.current, self.setpoint = measured * self.polarity, setpoint
        # The setpoint is the only proof that commands arrive. One that has changed may answer any recent demand.
        demands = self._demands
        low, high = (demands[-1], demands[-1]) if setpoint == previous else (min(demands), max(demands))
        slack = 0.2 * abs(setpoint) + 0.01 * board.max_current
        if not board.is_on or low - slack <= setpoint <= high + slack:
            self._followed_at = self._now
        elif self._now - self._followed_at > board.settings.watchdog / 2:
            self._fail(f"its ODrive sets {setpoint:.2f} A when asked for {demands[-1]:.2f} A")
        return True

    def _take_analogue(self, data: bytearray) -> bool:
        volts = _FLOAT.unpack_from(data)[0]
        if not 0.0 <= volts <= _ADC_VOLTS:
            return self._reject()
        self.board.analogue = volts / _ADC_VOLTS
        return True

    def _take_temperature(self, data: bytearray) -> bool:
        self.board.temperature = _FLOATS.unpack(data)[1]  # NaN too, which is how a broken thermistor shows
        return True

    def _reject(self) -> bool:
        self.counts["corrupt"] += 1
        return False


class ODrive(Driver[ODriveMotor]):
    """Each tick sends every axis its torque, and then asks for its readings."""

    bus_declaration = ODriveBus
    motor_declaration = ODriveMotor
    emulator = "myoloop.backends.boards.emulators.odrive:ODriveEmulator"

    def __init__(
        self, bus: CanBus, boards: Sequence[Board[ODriveMotor]], link: Link[Any], clock: Clock, dt: float
    ) -> None:
        super().__init__(bus, boards, link, clock, dt)
        self._axes = [_Axis(board, link, dt) for board in boards]
        self._turn = deque(self._axes)
        self._were_wanted = dict.fromkeys(self._axes, False)
        self._listeners: dict[int, Callable[[bytearray], None]] = {}
        for axis in self._axes:
            self._listeners[axis.node << 5 | _Command.HEARTBEAT] = axis.hear_heartbeat
            self._listeners |= {query.request.arbitration_id: query.replies.append for query in axis.queries}

    def highest_rate(self) -> float:
        reply = self.bus.duration(_frame(0, _Command.HEARTBEAT, bytes(8)))

        def share(rate: int) -> float:
            seconds = 0.0
            for axis in self._axes:
                seconds += self.bus.duration(axis.torque) * rate + reply / _HEARTBEAT_PERIOD
                for query in axis.queries:
                    seconds += (self.bus.duration(query.request) + reply) * rate / max(query.period * rate, 1)
            return seconds

        return bisect.bisect(range(1, 10_000), BUS_SHARE, key=share)

    def scan(self) -> list[Found]:
        nodes = sorted(self._ask(_NODES, _Command.SUPPLY))
        firmwares, heartbeats = self._firmwares(nodes), {}
        for node, command, data in self._listen(0.25):
            if command == _Command.HEARTBEAT:
                errors, state = _HEARTBEAT.unpack_from(data)
                mode = {_IDLE: "idle", _CLOSED_LOOP: "in closed-loop control"}.get(state, f"in state {state}")
                heartbeats[node] = mode + (f", error {errors:#x}" if errors else "")
        return [
            Found(node, f"ODrive, firmware {firmwares[node]}, {heartbeats.get(node, 'no heartbeat')}") for node in nodes
        ]

    def prepare(self) -> None:
        self._check_firmware()
        try:
            self._check_broadcasts()
            self._find_marks()
            self._check_torque_control()
            self._check_watchdogs()
            self._check_sensors()
        finally:
            self.switch_off()

    def read(self, now: float) -> None:
        for frame in self.link.receive():
            listener = self._listeners.get(frame.arbitration_id)
            if listener and not frame.is_extended_id:
                if len(frame.data) == 8:
                    listener(frame.data)
                else:
                    self.link.counts["corrupt"] += 1
        for axis in self._axes:
            axis.read(now)

    def write(self, now: float) -> None:
        served = 0
        for place, axis in enumerate(self._turn):
            board = axis.board
            if board.is_wanted and not self._were_wanted[axis] and not board.has_lost_count:
                board.fault = ""
            self._were_wanted[axis] = board.is_wanted
            if not axis.write(now, board.is_wanted and not board.fault):
                served = served or max(place, 1)
        self._turn.rotate(-served)  # whoever met a full queue goes first next time

    def switch_off(self) -> None:
        for axis in self._axes:
            axis.heartbeats = 0
        self._run(False, until=_Axis.is_idle)

    def stamp(self) -> None:
        self._set_marks(self._axes, +1)

    def stamped(self) -> list[bool]:
        return [axis.mark > 0 and axis.is_marked(turns) for axis, turns in self._positions().items()]

    def _check_firmware(self) -> None:
        nodes, deadline = [axis.node for axis in self._axes], self.clock.monotonic() + _BOOT_TIME
        while silent := set(nodes) - set(self._ask(nodes, _Command.SUPPLY)):
            if self.clock.monotonic() > deadline:
                axis = self._axes[nodes.index(min(silent))]
                raise _refusal(axis, "does not answer; check its power, wiring, node_id and baud_rate")
        firmwares = self._firmwares(nodes)
        for axis in self._axes:
            found, expected = firmwares[axis.node], axis.board.settings.firmware
            if not f"{found}.".startswith(f"{expected}."):
                raise _refusal(axis, f"has firmware {found}, not {expected}; update it, or correct `firmware`")

    def _check_broadcasts(self) -> None:
        """A reading that is sent unasked would fill the bus, and pass for a reply."""
        seconds = 0.2
        heard = Counter((node, command) for node, command, _ in self._listen(seconds))
        for axis in self._axes:
            suffix = "rate_ms" if axis.is_legacy else "msg_rate_ms"
            if not 0.6 < heard.pop((axis.node, _Command.HEARTBEAT), 0) * _HEARTBEAT_PERIOD / seconds < 1.7:
                raise _refusal(axis, f"must have an id of its own, and config.can.heartbeat_{suffix} = 10")
            for (node, command), count in heard.items():
                if node == axis.node and count > 1:
                    raise _refusal(
                        axis, f"sends message {command:#04x} unasked; set every {suffix} but the heartbeat's to 0"
                    )

    def _find_marks(self) -> None:
        unmarked = []
        for axis, turns in self._positions().items():
            axis.use_mark(turns)
            if not axis.is_marked(turns):
                unmarked.append(axis)
        self._set_marks(unmarked, -1)

    def _set_marks(self, axes: Sequence[_Axis], sign: int) -> None:
        for axis in axes:
            axis.use_mark(sign)
        for _ in range(_ATTEMPTS):
            for axis in axes:
                self.link.send(axis.move_to_mark())
                self.clock.sleep(_PAUSE)
            positions = self._positions()
            axes = [axis for axis in axes if not axis.is_marked(positions[axis])]
            if not axes:
                return
        remedy = "check its encoder" + ("" if axes[0].is_legacy else ", and set controller.config.absolute_setpoints")
        raise _refusal(axes[0], f"reports position {positions[axes[0]]:g} whatever it is set to; {remedy}")

    def _check_torque_control(self) -> None:
        """No message reads the mode or the torque constant back. So switch on, and see what a probe sets."""
        self._run(True, until=lambda axis: axis.board.is_on or bool(axis.board.fault))
        for axis in self._axes:
            if not axis.board.is_on:
                remedy = "calibrate it, and check its watchdog_timeout"
                raise _refusal(axis, f"does not enter closed-loop control: {axis.trouble()}; {remedy}")
            axis.setpoint, axis.polarity = 0.0, 1.0
        self._run(True, until=lambda axis: math.isclose(abs(axis.setpoint), _PROBE, rel_tol=0.05), demand=_PROBE)
        for axis in self._axes:
            if not math.isclose(gain := abs(axis.setpoint) / _PROBE, 1, rel_tol=0.05):
                remedy = f"set its torque_constant to {axis.board.torque_per_amp:.4g}, and disable anticogging"
                raise _refusal(axis, f"sets {gain:.3g} times the current that it is asked for; {remedy}")
            axis.polarity = math.copysign(1.0, axis.setpoint)

    def _check_watchdogs(self) -> None:
        """No message sets or reads the watchdog on every firmware. So fall silent at zero torque, and watch."""
        self._run(True, until=lambda axis: True)
        silent_since = self.clock.monotonic()
        # Each is wrong only on the forgiving side, if a heartbeat is lost or this process is held up.
        last_on, first_off = dict.fromkeys(self._axes, 0.0), dict[_Axis, float]()
        longest = max(board.settings.watchdog for board in self.boards) + 2 * _PATIENCE
        while (elapsed := self.clock.monotonic() - silent_since) < longest:
            before = [axis.heartbeats for axis in self._axes]
            self.clock.sleep(_PAUSE)
            self.read(self.clock.monotonic())
            for axis, heartbeats in zip(self._axes, before, strict=True):
                if axis.state != _CLOSED_LOOP:
                    first_off.setdefault(axis, self.clock.monotonic() - silent_since)
                elif axis.heartbeats > heartbeats:
                    last_on[axis] = elapsed
        for axis in self._axes:
            axis.board.fault, timeout = "", axis.board.settings.watchdog
            has_tripped = axis.is_idle() and _WATCHDOG in axis.trouble()
            if not (has_tripped and last_on[axis] < timeout + _HEARTBEAT_PERIOD and first_off[axis] > timeout / 2):
                remedy = f"set config.enable_watchdog = True and config.watchdog_timeout = {timeout:g}"
                raise _refusal(axis, f"has no watchdog that stops it after {timeout:g} s; {remedy}")

    def _check_sensors(self) -> None:
        positions = self._positions()
        for axis in self._axes:
            if axis.is_legacy:  # having been in closed loop, it now gives turns as well as counts
                reply = self._ask([axis.node], _Command.ESTIMATES).get(axis.node, bytearray(8))
                if not math.isclose(_FLOAT.unpack_from(reply)[0], positions[axis], rel_tol=0.005):
                    raise _refusal(axis, f"does not count {axis.scale} a turn; set `counts_per_turn` to its cpr")
            if axis.board.settings.temperature_sensor and not math.isfinite(axis.board.temperature):
                raise _refusal(axis, "reports no motor temperature; enable its motor_thermistor")

    def _run(self, should_run: bool, until: Callable[[_Axis], bool], demand: float = 0.0) -> None:
        """Tick, at least once, until something holds for every axis or it is clear that it will not."""
        for _ in range(math.ceil(2 * _ATTEMPTS * _PATIENCE / self.dt)):
            for axis in self._axes:
                axis.board.demand = demand
                axis.write(self.clock.monotonic(), should_run and not axis.board.fault)
            self.clock.sleep(self.dt)
            self.read(self.clock.monotonic())
            if all(map(until, self._axes)):
                return

    def _positions(self) -> dict[_Axis, float]:
        """In each board's own turns, or NaN."""
        positions = {}
        for axis in self._axes:
            reply = self._ask([axis.node], axis.position_command).get(axis.node)
            positions[axis] = axis.turns_in(reply) if reply else math.nan
        return positions

    def _firmwares(self, nodes: Sequence[int]) -> dict[int, str]:
        versions = {node: "{}.{}.{}".format(*data[4:7]) for node, data in self._ask(nodes, _Command.VERSION).items()}
        older = [node for node in nodes if node not in versions]
        answering = self._ask(older, _Command.CONTROLLER_ERROR)
        return versions | {node: "0.5.6" if node in answering else "older than 0.5.6" for node in older}

    def _ask(self, nodes: Iterable[int], command: _Command) -> dict[int, bytearray]:
        """Return the replies by node, asking again those that give none."""
        replies: dict[int, bytearray] = {}
        missing = list(nodes)
        for _ in range(_ATTEMPTS):
            for place, asked in enumerate(missing, 1):
                request, seconds = _frame(asked, command), 5 * _PAUSE if place == len(missing) else _PAUSE
                heard = self._listen(seconds, request, is_flushed=place == 1)
                replies |= {node: data for node, answer, data in heard if answer == command and node in missing}
            missing = [node for node in missing if node not in replies]
        return replies

    def _listen(
        self, seconds: float, request: can.Message | None = None, is_flushed: bool = True
    ) -> Iterator[tuple[int, int, bytearray]]:
        """Yield the node, command and data of what arrives, after dropping what was already waiting."""
        if is_flushed:
            self._flush()
        if request is not None:
            self.link.send(request)
        deadline = self.clock.monotonic() + seconds - _PAUSE / 2
        while self.clock.monotonic() < deadline:
            self.clock.sleep(_PAUSE)
            for frame in self.link.receive():
                if len(frame.data) == 8 and not frame.is_extended_id:
                    yield frame.arbitration_id >> 5, frame.arbitration_id & 0x1F, frame.data

    def _flush(self) -> None:
        for _ in range(_MOST_PENDING):
            if not self.link.receive():
                break
        for axis in self._axes:
            for query in axis.queries:
                query.pending.clear()
                query.is_draining = False


def _refusal(axis: _Axis, problem: str) -> BackendError:
    return BackendError(f"muscle {axis.board.muscle}'s ODrive, id {axis.node}, {problem}")
