"""The Dynamixel driver and its emulator: each against ROBOTIS's packets and SDK, and then against each other."""

import importlib.util
import math
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import dynamixel_sdk as sdk
import numpy as np
import pytest
from pydantic import ValidationError
from rig import robot

import myoloop
from myoloop.backends.boards import dynamixel
from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.dynamixel import Dynamixel, DynamixelBus, DynamixelMotor, Replies, packet, sync_packet
from myoloop.backends.boards.emulators.dynamixel import BOOT_TIME, ITEMS, DynamixelEmulator
from myoloop.backends.boards.emulators.emulator import Shaft
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
from myoloop.backends.boards.emulators.wires import SerialWire
from myoloop.errors import BackendError

ROOT = Path(__file__).parents[1]
TABLES = Path(sdk.__file__).parents[1] / "dynamixel_easy_sdk" / "control_table"
HEADER = bytes.fromhex("FFFFFD00")
CELL = {"input": 2, "full_scale": 500}


class Bench:
    """Servos on a pty, whose shafts the test turns. It is its driver's clock."""

    def __init__(self, stack, count=3, rate=500, **motor):
        self.time, self.dt, self.oldest = 0.0, 1 / rate, np.zeros(count)
        bus = DynamixelBus(family="dynamixel", port="", baud=4_000_000)
        self.boards = [
            Board(f"m{i}", DynamixelMotor(bus="bus", id=i, direction="positive", **motor), 1.0, 10.0, 1.0)
            for i in range(1, count + 1)
        ]
        self.shafts = [Shaft() for _ in self.boards]
        self.emulator = DynamixelEmulator(bus, self.boards, self.shafts)
        self.servos, self.wire = self.emulator.servos, SerialWire(self.emulator, bus)
        stack.callback(self.wire.close)
        self.link = self.wire.bus.open()
        stack.callback(self.link.close)
        self.driver, self.counts = Dynamixel(bus, self.boards, self.link, self, self.dt), self.link.counts

    def monotonic(self):
        return self.time

    def sleep(self, seconds):
        for _ in range(round(seconds * 1000)):
            self.wire.begin_step(self.time, 1e-3)
            self.time += 1e-3
            for shaft, servo in zip(self.shafts, self.servos, strict=True):
                shaft.current = shaft.demand
                assert servo["watchdog"] or not servo["torque"]
            self.wire.deliver(self.time, self.time)

    def run(self, seconds):
        for _ in range(round(seconds / self.dt)):
            self.driver.write(self.time)
            self.sleep(self.dt)
            self.driver.read(self.time)
            self.oldest = np.maximum(self.oldest, [self.time - board.measured_at for board in self.boards])

    def want(self, is_wanted, demand=0.0):
        for board in self.boards:
            board.is_wanted, board.demand = is_wanted, demand

    def ready(self):
        self.driver.prepare()
        self.run(0.02)
        self.oldest[:] = 0
        return self

    def pulling(self):
        self.ready().want(True, 1.0)
        self.run(0.05)
        assert self.demands == pytest.approx([1.0] * len(self.boards), abs=0.002)
        return self

    @property
    def demands(self):
        return [shaft.demand for shaft in self.shafts]

    @property
    def faults(self):
        return [board.fault for board in self.boards]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def vendor():
    spec = importlib.util.spec_from_file_location("vendor", ROOT / "benchmarks" / "_vendor_dynamixel.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def packets(frame):
    return [HEADER + rest for rest in frame.split(HEADER)[1:]]


def dropping(is_dropped):
    """A mishap that judges each packet, though the host sends several in one frame."""
    return lambda frame, is_reply: [(part, 0.0) for part in packets(frame) if not is_dropped(part, is_reply)]


def test_the_drivers_packets_are_the_manuals():
    assert packet(1, dynamixel.PING).hex() == "fffffd0001030001194e"
    assert packet(1, dynamixel.READ, bytes.fromhex("84000400")).hex() == "fffffd0001070002840004001d15"
    assert sync_packet(dynamixel.SYNC_READ, 132, 4, b"\x01\x02").hex() == "fffffd00fe090082840004000102cefa"
    write = sync_packet(dynamixel.SYNC_WRITE, 116, 4, bytes.fromhex("019600000002aa000000"))
    assert write.hex() == "fffffd00fe11008374000400019600000002aa0000008287"
    stream = bytes.fromhex("fffffd000108005500a60000008cc0fffffd0002080055001f080000babe")
    for cut in range(len(stream)):
        replies = Replies(counts := Counter())
        taken = replies.take([stream[:cut]]) + replies.take([stream[cut:]])
        assert taken == [(1, (166).to_bytes(4, "little")), (2, (2079).to_bytes(4, "little"))] and not counts


def test_the_drivers_stuffing_and_checksum_are_the_sdks():
    random, handler = np.random.default_rng(0), sdk.PacketHandler(2.0)
    for _ in range(200):
        data = bytes(random.choice([0xFF, 0xFF, 0xFD, 0x00, 0x5A], random.integers(1, 30)).tolist())
        theirs = handler.addStuffing([*HEADER, 7, len(data) + 4, 0, 0x55, 0, *data, 0, 0])[:-2]
        theirs = bytes(theirs) + handler.updateCRC(0, theirs, len(theirs)).to_bytes(2, "little")
        assert packet(7, 0x55, b"\0" + data) == theirs
        assert Replies(Counter()).take([theirs]) == [(7, data)]


def test_the_models_and_addresses_are_the_sdks():
    def rows(name):
        return [line.split("\t") for line in (TABLES / name).read_text().splitlines() if line[:1].isdigit()]

    files = {row[0]: row[1].strip() for row in rows("dynamixel.model")}
    for number, model in dynamixel.MODELS.items():
        assert files[str(number)] == model.name.lower().replace("-", "_") + ".model"
        table = {row[2]: int(row[0]) for row in rows(files[str(number)])}
        assert (table["Goal Current"], table["Indirect Data 1"], table["Feedforward 2nd Gain"]) == (102, 224, 88)
        assert ("External Port Data 1" in table) == model.has_ports
    places = {(int(row[0]), int(row[1])) for row in rows("xm540_w270.model")}
    assert {item[:2] for item in ITEMS.values() if item.address <= 168} - places <= {(60, 1)}  # which the SDK omits


def test_the_emulator_answers_as_the_manual_prints(stack):
    bench = Bench(stack, 2)
    for servo, position in zip(bench.servos, (166, 2079), strict=True):
        servo["model"], servo["firmware"], servo.zero = 1030, 38, position
    for request, replies in {
        "fffffd00fe0300013142": "fffffd000107005500060426655d fffffd0002070055000604266f6d",
        "fffffd00fe090082840004000102cefa": "fffffd000108005500a60000008cc0 fffffd0002080055001f080000babe",
        "fffffd0001090003740000020000ca89": "fffffd000104005500a10c",
        "fffffd00010300082f4e": "fffffd000104005500a10c",
    }.items():
        heard = [reply.hex() for byte in bytes.fromhex(request) for reply in bench.emulator.hear(bytes([byte]), 0.0)]
        assert heard == replies.split()


def test_the_sdk_drives_the_emulator(stack, vendor):
    bench, handler = Bench(stack, load_cell=CELL), sdk.PacketHandler(2.0)
    port, shaft = vendor.AnsweredPort(bench.emulator, stack), bench.shafts[0]
    assert handler.ping(port, 1) == (1120, sdk.COMM_SUCCESS, 0)
    for address, value in ((98, 5), (64, 1)):
        assert handler.write1ByteTxRx(port, 1, address, value) == (sdk.COMM_SUCCESS, 0)
    assert handler.write1ByteTxRx(port, 1, 11, 3)[1] == sdk.ERRNUM_ACCESS
    assert handler.write2ByteTxRx(port, 1, 102, 2048)[1] == sdk.ERRNUM_DATA_LIMIT
    handler.write2ByteTxRx(port, 1, 102, -100 & 0xFFFF)
    bench.servos[0].zero, shaft.analogue, port.now = -0x20001, 0.2, 0.09  # FF FF FD FF, which must be stuffed
    assert handler.read4ByteTxRx(port, 1, 132)[0] == 0xFFFDFFFF and handler.read2ByteTxRx(port, 1, 154)[0] == 819
    bench.emulator.advance(0.18)
    assert shaft.demand == pytest.approx(-0.269)  # the reads have fed the watchdog
    bench.emulator.advance(0.2)
    assert shaft.demand == 0 and handler.read1ByteTxRx(port, 1, 98)[0] == 0xFF
    assert handler.write2ByteTxRx(port, 1, 102, 1)[1] == sdk.ERRNUM_DATA_RANGE
    bench.emulator.fail(0, "overload", 0.2)
    assert handler.read1ByteTxRx(port, 1, 70) == (32, sdk.COMM_SUCCESS, sdk.ERRBIT_ALERT)
    bench.shafts[1].is_plugged = False
    assert len(bench.emulator.hear(sync_packet(0x82, 132, 4, b"\x01\x02\x03"), 0.2)) == 1
    assert vendor.vendor_seconds(2, 3) > 0


def test_the_sdk_finds_what_the_driver_has_set(stack, vendor):
    bench, handler = Bench(stack).pulling(), sdk.PacketHandler(2.0)
    port = vendor.AnsweredPort(bench.emulator, stack)
    assert [handler.read1ByteTxRx(port, 2, address)[0] for address in (64, 98)] == [1, 4]
    assert handler.read2ByteTxRx(port, 2, 102)[0] == round(1000 / 2.69)


@pytest.mark.parametrize(
    ("item", "value", "motor", "words"),
    [
        ("id", 9, {}, "does not answer"),
        ("baud_rate", 1, {}, "4000000 baud"),
        ("model", 1060, {}, "current mode"),
        ("firmware", 37, {}, "update it to 38"),
        ("firmware", 52, {"stall_current": 1.8}, "update it to 53"),
        ("operating_mode", 3, {}, r"Operating Mode\(11\) is 3"),
        ("return_delay", 250, {}, "Return Delay"),
        ("drive_mode", 8, {}, "Drive Mode"),
        ("startup", 2, {}, "Startup"),
        ("secondary_id", 1, {}, "Secondary ID"),
        ("current_limit", 0, {}, "Current Limit"),
        ("hardware_error", 32, {}, "overload"),
        ("port_mode_2", 3, {"load_cell": CELL}, r"External Port Mode 2\(57\)"),
        ("model", 1020, {"load_cell": CELL}, "no external port"),
        ("model", 1020, {"stall_current": 1.8}, "remove its `stall_current`"),
    ],
)
def test_an_unfit_servo_is_refused_and_left_as_it_was(stack, item, value, motor, words):
    bench = Bench(stack, **motor)
    bench.servos[1][item] = value
    permanent = [servo.table[:64] for servo in bench.servos]
    with pytest.raises(BackendError, match=rf"muscle m2's servo \(id 2\).*{words}"):
        bench.driver.prepare()
    assert [servo.table[:64] for servo in bench.servos] == permanent


def test_a_current_limit_that_cannot_hold_the_working_tension_is_refused(stack):
    bench = Bench(stack)
    bench.boards[1].working_current, bench.servos[1]["current_limit"] = 3.0, 1000
    with pytest.raises(BackendError, match=r"m2's servo.*Current Limit\(38\) of 2.69 A, where the muscle needs 3 A"):
        bench.driver.prepare()


@pytest.mark.parametrize("motor", [{"id": 253}, {"on_timeout": "hold"}, {"load_cell": CELL | {"input": 0}}])
def test_what_no_servo_offers_is_refused(motor):
    with pytest.raises(ValidationError, match=next(iter(motor))):
        DynamixelMotor(**{"bus": "bus", "id": 1, "direction": "positive"} | motor)


def test_a_scan_finds_every_servo_and_changes_nothing(stack):
    bench = Bench(stack)
    bench.servos[0]["operating_mode"], bench.servos[1]["model"], bench.servos[2]["id"] = 3, 1060, 200
    before = [servo.table[:120] for servo in bench.servos]
    assert bench.driver.scan() == [
        (1, "XM540-W270, firmware 45, operating mode 3"),
        (2, "model 1060, firmware 45, not supported"),
        (200, "XM540-W270, firmware 45, operating mode 0 (current)"),
    ]
    assert [servo.table[:120] for servo in bench.servos] == before


def test_the_highest_rate_covers_the_busiest_tick(stack):
    bench, sizes = Bench(stack, 12).ready(), []
    bench.wire.mishap = lambda frame, _: sizes.append(len(frame)) or [(frame, 0.0)]
    bench.want(True)
    bench.run(0.004)
    busiest = (max(sizes) + 12 * min(sizes)) * 10 / 4e6
    assert 0.6 < bench.driver.highest_rate() * busiest <= 0.8


def test_readings_and_demands_keep_their_units_and_signs(stack):
    bench = Bench(stack, load_cell=CELL).pulling()
    board, shaft, start = bench.boards[0], bench.shafts[0], bench.boards[0].turns
    shaft.turns, shaft.analogue, shaft.temperature = -300.25, 0.3, 41.0
    for each, demand in zip(bench.boards, (-0.5, 9.0, math.nan), strict=True):
        each.demand = demand
    bench.run(0.01)
    assert bench.demands == pytest.approx([-0.5, 2047 * 0.00269, 0], abs=0.0014)
    assert (board.turns - start, board.temperature, board.current) == (-300.25, 41, shaft.demand)
    assert board.analogue == pytest.approx(0.3, abs=1 / 8190)
    assert bench.oldest.max() == pytest.approx(bench.dt) and not +bench.counts


def test_an_xc330_is_asked_for_the_supplys_current(stack):
    bench = Bench(stack, stall_current=1.8).pulling()
    bench.want(True, -0.6)
    bench.run(0.01)
    assert bench.servos[0]["goal_current"] == -200  # mA: a third of the winding's, at a duty of a third
    assert (bench.shafts[0].demand, bench.boards[0].current) == pytest.approx((-0.6, -0.6))
    bench = Bench(stack)
    bench.servos[0]["model"], bench.servos[0]["firmware"] = 1240, 53
    with pytest.raises(BackendError, match="give its `stall_current`"):
        bench.driver.prepare()


def test_the_position_and_the_serial_number_wrap(stack, monkeypatch):
    monkeypatch.setattr(dynamixel, "_SERIALS", 32)
    bench = Bench(stack, 1)
    bench.servos[0].zero = 2**31 - 100
    start = bench.pulling().boards[0].turns
    bench.shafts[0].turns = 1.0
    bench.run(0.2)
    assert bench.boards[0].turns - start == 1 and +bench.counts == {"wraps": 1} and bench.oldest[0] < 0.003


@pytest.mark.parametrize("rate", [200, 500, 1000])
def test_a_frozen_host_leaves_the_motors_limp_until_they_are_wanted_anew(stack, rate):
    bench = Bench(stack, rate=rate).pulling()
    bench.sleep(0.1 - bench.dt)
    assert not any(bench.demands)
    bench.run(0.05)
    assert not any(bench.demands) and all("watchdog" in fault for fault in bench.faults)
    bench.want(False)
    bench.run(bench.dt)
    bench.want(True)
    for _ in range(10):  # the old goal of 1 A is still in the servos
        bench.run(bench.dt)
        assert not any(bench.demands)
    assert all(board.is_on for board in bench.boards) and not any(bench.faults)


@pytest.mark.parametrize("rate", [200, 500, 1000])
def test_reads_do_not_keep_a_command_alive(stack, rate):
    bench = Bench(stack, rate=rate).pulling()
    bench.wire.mishap = dropping(lambda part, _: part[7] == 0x83)
    bench.run(0.1 - bench.dt)
    assert not any(bench.demands) and all("takes no commands" in fault for fault in bench.faults)


def test_no_single_lost_packet_matters_even_while_switching_on(stack):
    for victim in range(30):
        bench, seen = Bench(stack, 2).ready(), iter(range(1000))
        bench.wire.mishap = dropping(lambda *_: next(seen) == victim)  # noqa: B023
        bench.want(True, 1.0)
        bench.run(0.02)
        assert all(bench.demands) and not any(bench.faults) and bench.oldest.max() < 0.005


@pytest.mark.parametrize("rate", [200, 1000])
def test_random_loss_causes_no_fault(stack, rate):
    bench, random = Bench(stack, rate=rate), np.random.default_rng(rate)
    bench.wire.mishap = dropping(lambda *_: random.random() < 0.01)
    bench.pulling().run(1000 / rate)
    assert not any(bench.faults) and bench.oldest.max() < 0.025 and 40 < bench.counts["lost"] < 160
    bench.driver.switch_off()
    assert not any(servo["torque"] for servo in bench.servos)


def test_late_and_repeated_replies_never_pass_for_fresh_ones(stack):
    bench, random = Bench(stack, 1).pulling(), np.random.default_rng(0)
    bench.wire.mishap = lambda frame, is_reply: [
        (frame, is_reply * delay) for delay in random.choice([0, 0, 0.003, 0.009], 1 + is_reply)
    ]
    board, start, began, last = bench.boards[0], bench.boards[0].turns, bench.time, 0.0
    for _ in range(300):
        bench.shafts[0].turns = bench.time - began  # so that each position tells when it was taken
        bench.run(bench.dt)
        assert board.turns - start >= max(last, board.measured_at - began - 1 / 4096)
        last = board.turns - start
    assert bench.counts["late"] and bench.counts["repeated"] and not board.fault


@pytest.mark.parametrize(("rate", "dead"), [(200, [0]), (500, [0]), (500, [1, 3, 4]), (1000, [0, 1, 2, 4])])
def test_dead_servos_do_not_hide_the_others(stack, rate, dead):
    bench = Bench(stack, 6, rate).pulling()
    for index in dead:
        bench.shafts[index].is_plugged = False
    bench.run(0.1)
    assert np.delete(bench.oldest, dead).max() < 0.025 and bench.oldest[dead].min() >= 0.1
    for shaft in bench.shafts:
        shaft.is_plugged = True
    bench.run(0.03)
    assert [bool(fault) for fault in bench.faults] == [not on for on in bench.demands] == [i in dead for i in range(6)]


def test_a_reboot_is_reported_before_its_position(stack):
    bench = Bench(stack).pulling()
    bench.driver.switch_off()
    bench.driver.stamp()
    board, bench.shafts[1].turns = bench.boards[1], 5.0
    bench.run(0.01)
    turns = board.turns
    bench.emulator.reboot(1, bench.time)
    for _ in range(round((BOOT_TIME + 0.02) / bench.dt)):
        bench.run(bench.dt)
        assert board.turns == turns or board.has_lost_count
    assert board.turns == turns - 5 and bench.counts["reboots"] == 1
    assert bench.driver.stamped() == [True, False, True]


@pytest.mark.parametrize("kind", DynamixelEmulator.faults)
def test_a_hardware_error_switches_one_motor_off_for_good(stack, kind):
    bench = Bench(stack).pulling()
    bench.emulator.fail(1, kind, bench.time)
    for is_wanted in (True, False, True):
        bench.want(is_wanted, 1.0)
        bench.run(0.02)
        assert kind.replace("_", " ") in bench.faults[1] and not bench.servos[1]["torque"]
    assert bench.demands[0] and bench.demands[2]


def test_a_full_queue_is_survived(stack):
    bench, random = Bench(stack).pulling(), np.random.default_rng(0)
    send = bench.link.send
    for demand in np.linspace(0, 2, 50):
        bench.link.send = lambda frame: send(frame[: random.integers(len(frame))]) and False
        bench.run(bench.dt)
        bench.link.send = send
        bench.want(True, demand)
        bench.run(bench.dt)
        assert bench.demands == pytest.approx([demand] * 3, abs=0.002) and not any(bench.faults)


def test_garbage_is_never_taken_and_never_raises(stack):
    bench, random = Bench(stack).pulling(), np.random.default_rng(0)

    def garbled(frame, is_reply):
        flipped = bytearray(frame)
        flipped[random.integers(len(frame))] ^= 1 << random.integers(8)
        sound = packet(int(random.integers(5)), 0x55, random.bytes(random.choice([0, 1, 18, 40])))
        return [([bytes(flipped), frame[: random.integers(len(frame))], HEADER + random.bytes(9), sound][kind], 0.0)]

    for kind in range(4):
        measured_at, bench.wire.mishap = bench.boards[0].measured_at, garbled
        bench.run(0.03 if kind < 3 else 0.5)
        assert kind == 3 or bench.boards[0].measured_at == measured_at
        bench.wire.mishap = None
        bench.run(0.004)
        assert kind == 3 or bench.time - bench.boards[0].measured_at < 0.003
    assert bench.counts["corrupt"] > 30


def test_the_arm_moves_on_the_example_file():
    arm, file = robot("arm"), ROOT / "examples" / "hardware" / "arm_dynamixel.yaml"
    with EmulatedHardware(arm, hardware=file, noise=1) as hardware:
        loop = myoloop.Loop(hardware)
        loop.enable()
        loop.send(myoloop.JointTrajectory.to({"elbow": 1.0}, 1.0))
        loop.run(1.3)
        assert hardware.rehearsal.simulator.true_joints()[3] == pytest.approx(1.0, abs=0.03)
        assert not loop.readings.faults and not any(+counts for counts in hardware.counts.values())
    assert not any(shaft.demand for shaft in hardware.rehearsal.shafts)
