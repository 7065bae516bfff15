"""The moteus driver and its emulator, each against mjbots' own library, and then together."""

import asyncio
import copy
import math
import uuid
from collections import Counter
from pathlib import Path

import can
import moteus
import numpy as np
import pytest
from moteus import Register
from moteus.protocol import parse_registers
from rig import robot

import myoloop
from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Shaft
from myoloop.backends.boards.emulators.moteus import FAULT_CODES, MoteusEmulator
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
from myoloop.backends.boards.moteus import Moteus, MoteusBus, MoteusMotor
from myoloop.errors import BackendError

ARM = Path(__file__).parents[1] / "examples/hardware/arm_moteus.yaml"
DT, TORQUE_PER_AMP = 0.002, 0.05
SENSORS = {"load_cell": {"input": 2, "full_scale": 500}, "temperature_sensor": True}


class Bench:
    """A driver and an emulator with bare shafts. It is their link and their clock."""

    def __init__(self, count=2, **settings):
        motors = [MoteusMotor(bus="b", id=3 + 7 * i, direction="positive", **SENSORS | settings) for i in range(count)]
        self.boards = [Board(f"m{i}", motor, TORQUE_PER_AMP, 10.0, 50.0) for i, motor in enumerate(motors)]
        self.shafts, bus = [Shaft() for _ in motors], MoteusBus(family="moteus", channel="none")
        self.emulator, self.driver = (
            MoteusEmulator(bus, self.boards, self.shafts),
            Moteus(bus, self.boards, self, self, DT),
        )
        self.board, self.shaft, self.controller = self.boards[0], self.shafts[0], self.emulator.controllers[0]
        self.now, self.counts, self.sent, self.inbox, self.room = 0.0, Counter(), [], [], math.inf
        self.mishap = lambda frame, is_reply: [(frame, 0.0)]

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        for _ in range(round(seconds * 1000)):
            self.now += 1e-3
            self.emulator.advance(self.now)

    def send(self, frame):
        self.room -= 1
        if self.room >= 0:
            self.sent.append(bytes(frame.data))
            for heard, _ in self.mishap(frame, False):
                for reply in self.emulator.hear(heard, self.now):
                    self.inbox += [(self.now + delay, arriving) for arriving, delay in self.mishap(reply, True)]
        return self.room >= 0

    def receive(self):
        due = [frame for when, frame in self.inbox if when <= self.now]
        self.inbox = [(when, frame) for when, frame in self.inbox if when > self.now]
        return due

    def run(self, ticks=1, **wishes):
        for board in self.boards:
            for name, value in wishes.items():
                setattr(board, name, value)
        for _ in range(ticks):
            self.driver.write(self.now)
            self.sleep(DT)
            self.driver.read(self.now)

    def start(self):
        self.driver.prepare()
        self.run(15, is_wanted=True, demand=2.0)
        assert all(board.is_on for board in self.boards)
        return self

    def exchange(self, data):
        [reply] = self.emulator.hear(can.Message(arbitration_id=0x8003, data=data, is_fd=True), self.now)
        return reply

    def stream(self, command, ticks=15):
        for _ in range(ticks):
            reply = self.exchange(command.data)
            self.sleep(DT)
        return command.parse(reply).values


def test_the_emulator_gives_the_documented_reply_to_the_documented_command():
    bench = Bench()
    bench.shaft.turns, bench.shaft.speed, bench.shaft.current = 0.00805, 0.0641, -1.441 / TORQUE_PER_AMP
    for _ in range(10):
        reply = bench.exchange(bytes.fromhex("01000a07206000200150ff140400130d"))
        bench.sleep(DT)
    # Its supply is at 24 V and its board at 30 °C, where the document has 12 and 20, and it limits the current.
    assert (reply.arbitration_id, reply.data.hex()) == (0x300, "2404000a005000000170ff230d" + "301e63")


def test_the_vendors_library_drives_the_emulator_over_a_bus():
    bench, channel = Bench(), uuid.uuid4().hex
    bench.shaft.turns = 0.25

    async def converse():
        transport = moteus.PythonCan(interface="virtual", channel=channel)
        controller = moteus.Controller(3, transport=transport)
        try:
            stopped = await controller.set_stop(query=True)
            moved = await controller.set_output_exact(position=7.5, query=True)
            stream = moteus.Stream(controller, use_flow_control=False)
            return stopped, moved, await stream.command(b"conf get servo.timeout_mode", allow_any_response=True)
        finally:
            transport.close()

    with can.Bus(channel, "virtual") as far:
        notifier = can.Notifier(far, [lambda frame: [far.send(reply) for reply in bench.emulator.hear(frame, 0)]], 0.01)
        try:
            stopped, moved, answer = asyncio.run(asyncio.wait_for(converse(), 20))
        finally:
            notifier.stop()
    assert (stopped.values[Register.POSITION], moved.values[Register.POSITION], answer) == (0.25, 7.5, b"12")


def test_the_emulator_has_the_firmwares_traps():
    bench, vendor = Bench(), moteus.Controller(3)
    torque = {"position": math.nan, "feedforward_torque": 0.1, "kp_scale": 0, "kd_scale": 0, "query": True}
    bench.shaft.turns, bench.shaft.speed = 5.0, 1.0
    values = bench.stream(vendor.make_position(**torque))
    assert (values[Register.MODE], values[Register.FAULT]) == (1, 39)  # outside the factory's position bounds
    assert bench.stream(vendor.make_custom_query({Register.POSITION: moteus.INT16}))[1] == pytest.approx(3.2767)

    bench.stream(vendor.make_stop(query=True))
    bench.stream(vendor.make_position(**torque, ignore_position_bounds=1))
    assert bench.shaft.demand == pytest.approx(2)
    assert bench.stream(vendor.make_query(), 60)[Register.MODE] == 11  # queries do not feed the watchdog
    assert bench.shaft.demand == 0  # and with `kd_scale` 0, nothing damps

    bench.stream(vendor.make_stop(query=True))
    bench.stream(vendor.make_current(d_A=0, q_A=3, query=True))
    bench.sleep(1.0)
    assert bench.shaft.demand == 3  # current mode has no watchdog


def test_the_vendors_library_reads_the_drivers_frames_and_their_replies_alike():
    bench = Bench(1, watchdog=0.25)
    bench.shaft.turns, bench.shaft.current, bench.shaft.temperature, bench.shaft.analogue = -40.25, -1.5, 61.25, 0.5
    bench.start()
    frame = parse_registers(bench.sent[-1])
    assert next(iter(frame.command.items())) == (Register.MODE, moteus.Mode.STAY_WITHIN)
    within = moteus.Controller(3).make_stay_within(
        lower_bound=math.nan, upper_bound=math.nan, feedforward_torque=0.1, ignore_position_bounds=1
    )
    expected = parse_registers(within.data).command
    assert {key: frame.command[key] for key in expected} == pytest.approx(expected, rel=1e-4, nan_ok=True)
    assert frame.command[Register.COMMAND_WITHIN_TIMEOUT] == pytest.approx(0.25)
    assert math.isnan(frame.command[Register.COMMAND_POSITION])

    values, board = parse_registers(bench.exchange(bench.sent[-1]).data).response, bench.board
    registers = Register.POSITION, Register.Q_CURRENT, Register.MOTOR_TEMPERATURE, Register.AUX2_ANALOG_IN3
    read = [board.turns, board.current, board.temperature, board.analogue]
    assert read == pytest.approx([values[register] for register in registers])
    assert read == pytest.approx([-40.25, -1.5, 61.2, 0.5], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("servo.timeout_mode", 0, "conf set servo.timeout_mode 10"),
        ("servo.max_current_A", 100, "conf set servo.max_current_A 10"),
        ("servo.default_accel_limit", 50, "conf set servo.default_accel_limit nan"),
        ("servo.enable_motor_temperature", 0, "temperature_sensor"),
        ("aux2.pins.2.mode", 0, "conf set aux2.pins.2.mode 16"),
        ("motor_position.output.reference_source", 1, "stale"),
        ("motor_position.rotor_to_output_ratio", 0.25, "encoder_ratio"),
        ("motor.Kv", 0, "--calibrate"),
        ("identity", [0, 0x105, 5], "0.1.5.*flash"),
        ("identity", [7, 0x010100, 5], "model 7"),
        ("id", 99, "does not answer"),
    ],
)
def test_an_unfit_board_is_refused(name, value, words):
    bench = Bench(on_timeout="hold")
    controller = bench.emulator.controllers[1]
    (controller.config if "." in name else vars(controller))[name] = value
    with pytest.raises(BackendError, match=rf"m1's moteus \(id 10\).*{words}"):
        bench.driver.prepare()


def test_a_scan_finds_unlisted_boards_and_leaves_them_running():
    bench = Bench().start()
    bench.controller.id = 77
    found = bench.driver.scan()
    assert [board.id for board in found] == [10, 77]
    assert "1.1.0, running" in found[0].description
    assert bench.shaft.demand == pytest.approx(2)


def test_the_demand_is_in_true_amps_and_only_while_wanted():
    bench = Bench()
    bench.controller.config["motor.Kv"] *= 1.2
    bench.driver.prepare()
    bench.run(20, demand=2.0)
    assert bench.shaft.demand == 0
    assert bench.start().shaft.demand == pytest.approx(2, rel=1e-4)
    bench.run(1, demand=math.nan)
    assert bench.shaft.demand == 0
    bench.run(1, demand=1.0)
    bench.driver.switch_off()
    assert bench.controller.mode == 0


@pytest.mark.parametrize(("choice", "amps"), [("limp", 0), ("damp", -0.4), ("hold", -0.4 - 2.5)])
def test_a_frozen_controller_leaves_the_motor_to_its_watchdog(choice, amps):
    bench = Bench(on_timeout=choice).start()
    bench.shaft.turns = 30.0
    bench.sleep(0.101)
    bench.shaft.turns, bench.shaft.speed = 30.125, 1.0
    bench.run(20)
    assert bench.shaft.demand == pytest.approx(amps, abs=1e-3)
    assert bench.board.fault
    assert not bench.board.is_on


@pytest.mark.parametrize("kind", FAULT_CODES)
def test_a_fault_is_named_and_lasts_until_the_motor_is_wanted_anew(kind):
    bench = Bench().start()
    bench.emulator.fail(0, kind, bench.now)
    bench.run(30)
    assert kind.replace("_", " ") in bench.board.fault
    assert [shaft.demand for shaft in bench.shafts] == pytest.approx([0, 2])
    bench.run(1, is_wanted=False)
    bench.run(15, is_wanted=True, demand=20.0)  # which the board limits, with a code that is no fault
    assert (bench.board.fault, bench.board.is_on, bench.controller.fault) == ("", True, 99)


def test_a_board_that_is_not_heard_is_no_longer_fed():
    bench = Bench().start()
    bench.mishap = lambda frame, is_reply: [] if frame.arbitration_id == 0x300 else [(frame, 0.0)]
    bench.run(110)
    assert bench.controller.mode == 11
    assert "out of touch" in bench.board.fault
    assert bench.boards[1].is_on
    assert bench.counts["lost"] >= 100


@pytest.mark.parametrize("uptime", [0.0, 400.0, 3e6])
def test_a_reboot_is_told_from_an_unplugging_and_takes_the_stamp(uptime):
    bench = Bench()
    bench.controller.awake_at, bench.shaft.turns = -uptime, 12.0
    assert bench.driver.stamped() == [False, False]
    bench.driver.stamp()
    bench.start()
    bench.shaft.turns, bench.shafts[1].is_plugged = 20.0, False
    bench.run()
    bench.emulator.reboot(0, bench.now)
    for tick in range(300):
        bench.shafts[1].is_plugged = tick > 250
        bench.run()
        assert bench.board.has_lost_count or bench.board.turns == 8.0
        assert bench.shaft.demand == 0
    assert [board.has_lost_count for board in bench.boards] == [True, False]
    assert (bench.driver.stamped(), bench.counts["reboots"]) == ([False, True], 1)


def test_position_clock_and_tags_wrap():
    bench = Bench(1)
    bench.controller.awake_at, bench.shaft.turns = -280.0, 32760.0
    bench.start()
    for _ in range(17_000):
        bench.shaft.turns += 0.0625
        bench.run()
    assert bench.board.turns == bench.shaft.turns
    assert +bench.counts == {"wraps": 1}


def test_late_and_repeated_replies_never_pass_for_fresh_ones():
    bench, random, turns_at = Bench(1).start(), np.random.default_rng(1), {}
    bench.mishap = lambda frame, is_reply: [(frame, random.choice([0, 0.005, 0.03])) for _ in range(1 + is_reply)]
    bench.run(20)
    bench.shaft.turns = 0.0
    for _ in range(500):
        before = bench.board.turns
        bench.shaft.turns = turns_at[bench.now] = bench.shaft.turns + 1
        bench.run()
        assert before <= bench.board.turns == turns_at.get(bench.board.measured_at, 0.0)
    assert bench.board.is_on
    assert min(bench.counts["late"], bench.counts["repeated"]) > 50


@pytest.mark.parametrize("seed", range(8))
def test_random_loss_from_the_start_does_no_harm(seed):
    bench, random = Bench(3), np.random.default_rng(seed)
    bench.mishap = lambda frame, is_reply: [(frame, 0.0)] * int(random.choice(3, p=[0.03, 0.94, 0.03]))
    bench.driver.prepare()
    bench.driver.stamp()
    bench.run(5)
    for tick in range(400):
        bench.run(is_wanted=tick % 40 > 0)
        assert all(bench.now - board.measured_at < 0.025 and not board.fault for board in bench.boards)
        assert tick % 40 < 25 or all(board.is_on for board in bench.boards)


def test_a_short_transmit_queue_starves_nobody():
    bench = Bench(5).start()
    for _ in range(100):
        bench.room = 2
        bench.run()
        assert all(board.is_on and bench.now - board.measured_at < 0.01 for board in bench.boards)


def test_one_wrong_clock_reading_is_no_reboot():
    bench = Bench(1).start()
    for error in [*np.arange(-0.03, 0.03, 0.001), 1000.0]:
        bench.controller.awake_at += error
        bench.run()
        bench.controller.awake_at -= error
        bench.run(5)
    assert bench.board.is_on


def test_no_bytes_raise():
    bench, random = Bench().start(), np.random.default_rng(2)

    def mangle(frame, is_reply):
        frame = copy.deepcopy(frame)
        if is_reply:
            frame.data[random.integers(48)] = random.integers(256)
            frame.data = [frame.data, frame.data[: random.integers(48)], bytearray(random.bytes(48))][
                random.integers(3)
            ]
        return [(frame, 0.0)]

    bench.mishap = mangle
    for _ in range(2000):
        bench.run()
        assert math.isfinite(bench.board.turns + bench.board.current)
        assert len(bench.exchange(b"\x11\x00" + random.bytes(random.integers(62))).data) <= 64
    assert bench.counts["corrupt"] > 2000


@pytest.mark.parametrize(("change", "words"), [(("id: 1}", "id: 127}"), "126"), (("input: 0", "input: 5"), "0 to 4")])
def test_a_bad_entry_is_refused(tmp_path, change, words):
    (tmp_path / "arm.yaml").write_text(ARM.read_text().replace(*change))
    with pytest.raises(myoloop.MyoloopError, match=f"deltoid_front.*{words}"):
        EmulatedHardware(robot("arm"), hardware=tmp_path / "arm.yaml")


def test_a_rate_beyond_the_bus_is_refused():
    with pytest.raises(BackendError, match="can carry 500 Hz"):
        EmulatedHardware(robot("arm"), 1000, hardware=ARM)


def test_the_arm_moves_and_sinks_slowly_once_its_controller_dies():
    with EmulatedHardware(robot("arm"), hardware=ARM, noise=1) as backend:
        loop, body = myoloop.Loop(backend), backend.rehearsal.simulator
        loop.enable()
        loop.send(myoloop.JointTrajectory.to({"elbow": 1.4}, 1.0))
        loop.run(1.2)
        assert body.true_joints()[3] == pytest.approx(1.4, abs=0.03)
        assert not any(+counts for counts in backend.counts.values())
        backend.rehearsal.sleep(0.6)
        assert 1.1 < body.true_joints()[3] < 1.4
