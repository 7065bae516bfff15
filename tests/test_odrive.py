"""The ODrive driver and its emulator: each against the maker's packets, then one against the other."""

import math
import random
import struct
from pathlib import Path

import can
import numpy as np
import pytest
from rig import robot

import myoloop
from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Shaft
from myoloop.backends.boards.emulators.odrive import ODriveEmulator
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
from myoloop.backends.boards.emulators.wires import CanWire
from myoloop.backends.boards.hardware_file import Wiring
from myoloop.backends.boards.odrive import ODrive, ODriveBus, ODriveMotor
from myoloop.errors import BackendError, MyoloopError

EXAMPLES = Path(__file__).parents[1] / "examples" / "hardware"
OLD, NEW = "0.5.6", "0.6"
EXTRAS = {
    OLD: {"counts_per_turn": 8192, "load_cell": {"input": 3, "full_scale": 500}},
    NEW: {"temperature_sensor": True},
}
POSITIONS = 0x09, 0x0A
both = pytest.mark.parametrize("firmware", [OLD, NEW])


def message(identifier, data=None):
    return can.Message(
        arbitration_id=identifier, data=bytes.fromhex(data or ""), is_extended_id=False, is_remote_frame=data is None
    )


class Bench:
    """Free shafts behind emulated boards, ids from 1. It is the driver's clock."""

    def __init__(self, firmware, count=2, rate=500):
        motors = [
            ODriveMotor(bus="b", id=i + 1, direction="positive", firmware=firmware, encoder_ratio=9, **EXTRAS[firmware])
            for i in range(count)
        ]
        self.boards = [Board(f"m{motor.id}", motor, 0.25, 10.0, 50.0) for motor in motors]
        self.shafts, self.steps = [Shaft(analogue=0.25, temperature=41.0) for _ in motors], 0
        bus = ODriveBus(family="odrive", channel="unused")
        self.emulator = ODriveEmulator(bus, self.boards, self.shafts)
        self.axes, self.wire = self.emulator.axes, CanWire(self.emulator, bus)
        self.restart(rate)

    def restart(self, rate=500):
        """As a new process would, with the boards left as they are."""
        if hasattr(self, "link"):
            self.link.close()
        self.boards = [Board(board.muscle, board.settings, 0.25, 10.0, 50.0) for board in self.boards]
        self.link, self.oldest = self.wire.bus.open(), 0.0
        self.driver = ODrive(self.wire.bus, self.boards, self.link, self, 1 / rate)

    def monotonic(self):
        return self.steps / 1000

    def sleep(self, seconds):
        for _ in range(round(seconds * 1000)):
            self.wire.begin_step(self.monotonic(), 1e-3)
            self.steps += 1
            for shaft in self.shafts:
                shaft.turns += shaft.speed / 1000
                shaft.current = shaft.demand
            self.wire.deliver(self.monotonic(), self.monotonic())

    def run(self, seconds, each=lambda: None):
        for _ in range(round(seconds / self.driver.dt)):
            self.driver.write(self.monotonic())
            self.sleep(self.driver.dt)
            self.driver.read(self.monotonic())
            self.oldest = max(self.oldest, *(self.monotonic() - board.measured_at for board in self.boards))
            each()

    def want(self, is_wanted=True, demand=2.0):
        for board in self.boards:
            board.is_wanted, board.demand = is_wanted, demand

    def start(self):
        self.driver.prepare()
        self.want()
        self.run(0.04 + 10 * self.driver.dt)
        assert self.delivered() == [2.0] * len(self.boards)
        return self

    def delivered(self):
        return [shaft.demand for shaft in self.shafts]

    def harm(self, chosen, fate, times=math.inf):
        """Give a fate to the frames for which `chosen(node, command, is_reply)` holds."""
        left = [times]

        def mishap(frame, is_reply):
            if left[0] > 0 and chosen(*divmod(frame.arbitration_id, 32), is_reply):
                left[0] -= 1
                return fate(frame)
            return [(frame, 0.0)]

        self.wire.mishap = mishap


@pytest.fixture
def bench():
    benches = []
    yield lambda *args, **options: benches.append(Bench(*args, **options)) or benches[-1]
    for made in benches:
        made.link.close()
        made.wire.close()


def lose(_):
    return []


def position_reply(node, command, is_reply):
    return is_reply and node == 1 and command in POSITIONS


# The packets in the next three tests agree with the maker's DBC for 0.5.6, and its C++ header for 0.6.


@both
def test_the_driver_sends_the_makers_packets(bench, firmware):
    b, sent = bench(firmware, 1), set()
    b.harm(lambda *frame: not frame[2], lambda f: sent.add((f.arbitration_id, bytes(f.data).hex())) or [(f, 0.0)])
    b.start().driver.stamp()
    mark = "00002001" if firmware == OLD else "00001045"  # 2304 turns
    assert {
        (0x02E, "0000003f"),  # 0.5 N·m
        (0x02B, "0100000001000000"),  # torque control, passthrough
        (0x02F, "0000c84200002041"),  # 100 turns/s, 10 A
        (0x027, "08000000"),
        (0x027, "01000000"),
        (0x038, "00"),
        (0x039, mark),
    } <= sent
    assert not {0x036, 0x024, 0x026} & {identifier for identifier, _ in sent}  # nothing that saves or writes settings


def test_the_driver_reads_the_makers_packets(bench):
    packets = {
        OLD: {0x02A: "00d0dffe00100000", 0x034: "000000000000c0bf", 0x03C: "3333d33f00000000"},
        NEW: {0x029: "001810c500000000", 0x034: "000000000000c0bf", 0x035: "0000f04100002a42"},
    }
    for firmware, replies in packets.items():
        b = bench(firmware, 1)
        b.driver.write(0.0)
        b.link.receive = lambda replies=replies: [message(*reply) for reply in replies.items()]
        b.driver.read(0.002)
        (board,) = b.boards
        assert (board.turns, board.current, board.measured_at) == (-1.5, -1.5, 0.0)
        assert board.analogue == pytest.approx(0.5) if firmware == OLD else board.temperature == 42.5


@both
def test_the_emulator_obeys_the_makers_packets(bench, firmware):
    b = bench(firmware, 1)

    def say(*frame):
        return [bytes(reply.data).hex() for reply in b.emulator.hear(message(*frame), 0.0)]

    b.shafts[0].turns = 1.5
    assert say(0x029) == ["0000000000000000" if firmware == OLD else "0000c03f00000000"]
    assert say(0x020) == ([] if firmware == OLD else ["0205020000060a00"])
    for frame in (0x02B, "0100000001000000"), (0x02E, "0000003f00000000"), (0x027, "0800000000000000"):
        say(*frame)
    assert say(0x029) == ["0000c03f00000000"]
    assert [bytes(frame.data).hex() for frame in b.emulator.advance(0.01)] == ["0000000008000000"]
    assert b.delivered() == [pytest.approx(2 / 6 / 0.25, abs=1e-3)]  # held back by the default speed limit
    say(0x02F, "0000c84200002041")
    b.emulator.advance(0.011)
    assert b.delivered() == [2.0]
    expired = "0008000001000000" if firmware == OLD else "0000000101000000"
    assert [bytes(frame.data).hex() for frame in b.emulator.advance(0.102)] == [expired]
    assert b.delivered() == [0.0]


@both
def test_it_drives_and_reads_in_the_boards_signs(bench, firmware):
    b = bench(firmware).start()
    b.want(demand=-3.0)
    b.shafts[0].turns, b.shafts[1].turns = 0.25, -0.5
    b.run(0.02)
    assert b.delivered() == [-3.0, -3.0]
    assert [board.current for board in b.boards] == pytest.approx([-3, -3], abs=0.03)
    assert [board.turns for board in b.boards] == pytest.approx([0.25, -0.5], abs=1e-3)
    assert b.boards[0].analogue == pytest.approx(0.25) if firmware == OLD else b.boards[0].temperature == 41
    assert b.oldest < 0.0021 and not +b.link.counts


@both
def test_nothing_pulls_until_wanted_and_an_old_torque_is_not_resumed(bench, firmware):
    b = bench(firmware).start()
    b.sleep(0.11)  # the process is killed
    assert b.delivered() == [0, 0] and b.axes[0].input_torque == 0.5
    b.restart()
    pulls = []
    b.harm(lambda *_: pulls.extend(b.delivered()), lose)
    b.driver.prepare()
    b.want(False)
    b.run(0.1)
    b.want(demand=0.0)
    b.run(0.1)
    assert all(board.is_on for board in b.boards) and pulls and not any(pulls)
    b.driver.switch_off()
    assert [axis.state for axis in b.axes] == [1, 1]


@pytest.mark.parametrize(
    ("firmware", "saved", "remedy"),
    [
        (OLD, {"enable_watchdog": False}, "enable_watchdog = True"),
        (NEW, {"enable_watchdog": False}, "enable_watchdog = True"),
        (OLD, {"watchdog_timeout": 0.13}, "watchdog_timeout = 0.1"),
        (OLD, {"watchdog_timeout": 0.02}, "watchdog_timeout = 0.1"),
        (OLD, {"version": (0, 5, 4)}, "older than 0.5.6"),
        (NEW, {"version": (0, 7, 0)}, "firmware 0.7.0"),
        (OLD, {"is_calibrated": False}, "calibrate it"),
        (OLD, {"cpr": 4000}, "counts_per_turn"),
        (NEW, {"torque_constant": 0.04}, "6.25 times.*torque_constant to 0.25"),
        (OLD, {"heartbeat_period": 0.1}, "heartbeat_rate_ms = 10"),
        (NEW, {"encoder_period": 0.01}, "0x09 unasked"),
    ],
)
def test_a_board_that_is_set_up_wrongly_is_refused_and_left_idle(bench, firmware, saved, remedy):
    b = bench(firmware)
    vars(b.axes[1].saved).update(saved)
    with pytest.raises(BackendError, match=f"muscle m2's ODrive, id 2, .*{remedy}"):
        b.driver.prepare()
    assert [axis.state for axis in b.axes] == [1, 1]


def test_a_board_that_is_silent_or_blind_or_in_another_mode_is_refused(bench):
    silent, blind, deaf = bench(OLD), bench(NEW), bench(OLD)
    silent.shafts[1].is_plugged, blind.axes[1].is_blind = False, True
    deaf.harm(lambda node, command, _: (node, command) == (2, 0x0B), lose)
    deaf.axes[1].modes = 1, 0
    for b, cause in (silent, "does not answer"), (blind, "position nan"), (deaf, "sets 0 times"):
        with pytest.raises(BackendError, match=f"id 2, .*{cause}"):
            b.driver.prepare()


@both
def test_scan_finds_boards_that_are_not_listed(bench, firmware):
    b = bench(firmware, 3)
    found = ODrive(b.wire.bus, [], b.link, b, 0.002).scan()
    assert [board.id for board in found] == [1, 2, 3]
    assert f"firmware {firmware}" in found[0].description and "idle" in found[0].description


@both
@pytest.mark.parametrize("rate", [200, 500, 1000])
def test_one_percent_loss_goes_unnoticed(bench, firmware, rate):
    b, chance = bench(firmware, 1 if rate == 1000 else 2, rate), random.Random(rate)
    b.harm(lambda *_: chance.random() < 0.01, lose)
    b.driver.prepare()
    for is_wanted in [True, False] * 6:
        b.want(is_wanted)
        b.run(0.2)
        assert all(board.is_on == is_wanted and not board.fault for board in b.boards)
    assert b.oldest <= 0.025 and b.link.counts["lost"] > 0


@pytest.mark.parametrize("command", [0x01, 0x07, 0x0B, 0x0E, 0x0F, 0x18])
def test_any_one_frame_may_be_lost_while_switching_on(bench, command):
    b = bench(OLD, 1)
    b.driver.prepare()
    b.harm(lambda _, sent, __: sent == command, lose, times=1)
    b.want()
    b.run(0.15)
    assert b.delivered() == [2.0] and not b.boards[0].fault


@both
@pytest.mark.parametrize("is_repeat", [False, True])
def test_an_old_reply_never_sets_the_position_back(bench, firmware, is_repeat):
    b = bench(firmware, 1).start()
    b.shafts[0].speed, turns = 20.0, []
    for delay in np.arange(0.0, 0.02, 0.0005):
        b.run(0.01, lambda: turns.append(b.boards[0].turns))
        b.harm(position_reply, lambda frame, delay=delay: [(frame, 0.0)] * is_repeat + [(frame, delay)], times=1)
        b.run(0.024, lambda: turns.append(b.boards[0].turns))
    assert np.diff(turns).min() >= 0 and b.oldest < 0.01
    assert b.link.counts["repeated"] and (is_repeat or b.link.counts["late"])


@pytest.mark.parametrize("count", range(1, 9))
def test_the_reply_after_a_run_of_losses_has_its_true_age(bench, count):
    b = bench(OLD, 1).start()
    (board,), began, errors = b.boards, b.monotonic(), []
    b.shafts[0].speed = 20.0
    b.harm(position_reply, lose, times=count)
    b.run(0.04, lambda: errors.append(began + board.turns / 20 - board.measured_at))
    assert max(map(abs, errors[count:])) < 1e-4 + 0.002 * (count > 4) and b.link.counts["lost"] == count
    assert b.oldest < 0.025


def test_replies_that_are_all_late_show_their_true_age(bench):
    b = bench(NEW, 1).start()
    (board,), began, errors = b.boards, b.monotonic(), []
    b.shafts[0].speed = 20.0
    b.harm(position_reply, lambda frame: [(frame, 0.016)])
    b.run(0.2, lambda: errors.append(began + board.turns / 20 - board.measured_at))
    assert min(errors) > -0.0021 and b.oldest > 0.016 and board.turns > 3


@pytest.mark.parametrize("command", [0x14, 0x1C])
def test_any_reading_that_stops_coming_makes_the_board_stale(bench, command):
    b = bench(OLD, 1).start()
    b.harm(lambda _, sent, is_reply: is_reply and sent == command, lose)
    b.shafts[0].speed, began = 20.0, b.monotonic()
    b.run(0.03)
    assert b.oldest > 0.025
    assert began + b.boards[0].turns / 20 == pytest.approx(b.boards[0].measured_at, abs=1e-4)


@both
@pytest.mark.parametrize("is_stamped", [False, True])
def test_a_reboot_shows_before_a_wrong_position_does(bench, firmware, is_stamped):
    b = bench(firmware)
    b.shafts[0].turns = 7.0
    b.driver.prepare()
    if is_stamped:
        b.driver.stamp()
    b.shafts[0].turns = 10.0
    b.restart()
    assert b.start().driver.stamped() == [is_stamped] * 2
    b.emulator.reboot(0, b.monotonic())
    seen = []
    b.run(1.1, lambda: seen.append(b.boards[0].turns))
    assert seen == pytest.approx([3.0] * len(seen), abs=1e-3)
    assert [board.has_lost_count for board in b.boards] == [True, False] and b.link.counts["reboots"] == 1
    assert b.delivered() == [0.0, 2.0]
    b.restart()
    b.driver.prepare()
    assert b.driver.stamped() == [False, is_stamped]


@both
@pytest.mark.parametrize("data", [bytes(8), b"\xff" * 8, b"\1\2", struct.pack("<ff", -2000.0, 0.0)])
def test_one_corrupt_position_is_dropped(bench, firmware, data):
    b, seen = bench(firmware, 1).start(), []
    b.harm(position_reply, lambda frame: [(message(frame.arbitration_id, data.hex()), 0.0)], times=1)
    b.run(0.02, lambda: seen.append(b.boards[0].turns))
    assert not any(seen) and b.link.counts["corrupt"] == 1 and not b.boards[0].has_lost_count


@both
@pytest.mark.parametrize("kind", ODriveEmulator.faults)
def test_a_fault_latches_one_motor_until_it_is_wanted_anew(bench, firmware, kind):
    b = bench(firmware).start()
    b.emulator.fail(0, kind, b.monotonic())
    b.run(0.025)
    assert "switched off" in b.boards[0].fault and not b.boards[1].fault
    b.run(0.1)
    assert b.delivered() == [0.0, 2.0]
    b.want(False)
    b.run(0.002)
    b.want()
    b.run(0.06)
    assert b.delivered() == [2.0, 2.0] and not b.boards[0].fault


@both
def test_an_unplugged_board_stops_itself_and_hides_no_other(bench, firmware):
    b = bench(firmware).start()
    b.shafts[0].is_plugged = False
    b.run(0.11)
    assert b.delivered() == [0.0, 2.0] and b.boards[0].fault
    assert b.monotonic() - b.boards[1].measured_at < 0.003
    b.shafts[0].is_plugged = True
    b.run(0.1)
    assert b.delivered() == [0.0, 2.0]


@pytest.mark.parametrize("commands", [(0x0E,), (0x0E, 0x07)])
def test_requests_do_not_keep_a_motor_going_whose_commands_are_lost(bench, commands):
    b = bench(OLD).start()
    b.harm(lambda node, command, _: node == 1 and command in commands, lose)
    b.want(demand=1.0)
    b.run(0.07 if len(commands) == 1 else 0.22)
    assert b.delivered() == [0.0, 1.0] and "sets 2.00 A when asked for 1.00 A" in b.boards[0].fault


def test_a_short_transmit_queue_starves_no_motor(bench):
    b = bench(OLD, 3, rate=250).start()
    send, room = b.link.send, []
    b.link.send = lambda frame: bool(room) and room.pop() and send(frame)
    b.want(demand=1.0)
    b.run(0.3, lambda: room.__setitem__(slice(None), [True] * 5))
    assert b.delivered() == [1.0] * 3 and b.oldest < 0.025


@both
def test_no_bytes_raise(bench, firmware):
    b, chance = bench(firmware).start(), random.Random(1)

    def garble(frame):
        identifier = chance.choice([frame.arbitration_id, chance.randrange(128)])
        return [(message(identifier, chance.randbytes(chance.choice([8, 8, chance.randrange(9)])).hex()), 0.0)]

    b.harm(lambda *frame: frame[2] and chance.random() < 0.5, garble)
    b.run(2.0)
    assert b.link.counts["corrupt"] > 100
    assert all(math.isfinite(board.turns + board.current) for board in b.boards)


@both
def test_the_highest_rate_fills_four_fifths_of_the_bus(bench, firmware):
    rate = bench(firmware, 6).driver.highest_rate()
    b, busy = bench(firmware, 6, rate=100).start(), []
    b.harm(lambda *_: True, lambda frame: busy.append(b.wire.bus.duration(frame)) or [(frame, 0.0)])
    b.run(0.5)
    unpaced = 6 * (100 * 135e-6 + (firmware == NEW) * 10 * 190e-6)
    assert unpaced + (2 * sum(busy) - unpaced) * rate / 100 == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("firmware: 0.5.6", "firmware: 0.6", "load_cell: only firmware 0.5.6"),
        ("firmware: 0.5.6", "firmware: 0.5.4", "firmware"),
        ("counts_per_turn: 64", "", "counts_per_turn is required"),
        ("watchdog: 0.1", "temperature_sensor: true", "no message for a temperature"),
        ("watchdog: 0.1", "on_timeout: hold", "on_timeout"),
        ("input: 3", "input: 9", "GPIO 1 to 5"),
        ("id: 13", "id: 63", "id"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "h.yaml").write_text((EXAMPLES / "arm_odrive.yaml").read_text().replace(old, new))
    with pytest.raises(MyoloopError, match=cause):
        Wiring(robot("arm"), path)


def test_the_example_for_06_opens_at_500_hz():
    with EmulatedHardware(robot("arm"), hardware=EXAMPLES / "arm_odrive_06.yaml", calibrated=False) as backend:
        assert backend.read().muscles["temperature"] == pytest.approx(25, abs=0.1)


def test_the_arm_follows_a_move_through_one_percent_loss():
    with EmulatedHardware(robot("arm"), hardware=EXAMPLES / "arm_odrive.yaml", noise=1) as backend:
        loop, chance = myoloop.Loop(backend), random.Random(1)
        for wire in backend.rehearsal.wires.values():
            wire.mishap = lambda frame, _: [(frame, 0.0)] * (chance.random() > 0.01)
        loop.enable()
        loop.send(myoloop.JointTrajectory.to({"elbow": 1.0}, 1.0))
        loop.run(1.3)
        assert backend.rehearsal.simulator.true_joints()[3] == pytest.approx(1.0, abs=0.02)
        assert loop.controller.phase.name == "ACTIVE" and not loop.readings.faults
