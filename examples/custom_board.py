"""A family of boards of one's own: the Toy, a CAN motor board that does not exist, with its emulator.

Run this file, or name the driver in a hardware file as `family: custom_board:Toy`, with `PYTHONPATH=examples`.

The host sends a Toy one kind of frame, at the board's id, and the Toy answers at 0x100 + id. After a power cycle it
stays off until it is sent OFF, which also clears a fault. With no RUN for the watchdog's time, it goes limp, at fault.
"""

import math
import struct
from pathlib import Path

import can

import myoloop
from myoloop.backends.boards.driver import BUS_SHARE, Driver, Found, Motor
from myoloop.backends.boards.emulators.emulator import Emulator
from myoloop.backends.boards.links import CanBus
from myoloop.errors import BackendError

COMMAND = struct.Struct("<BHfH")  # order, tag, current (A), watchdog (ms)
REPLY = struct.Struct("<BH?Bfff")  # state, the command's tag, is stamped, boots so far, turns, current (A), load cell
OFF, RUN, ASK, STAMP, FAULT = range(5)  # the orders; the states are OFF, RUN and FAULT


def frame(address, data):
    return can.Message(arbitration_id=address, is_extended_id=False, is_fd=True, bitrate_switch=True, data=data)


class Toy(Driver):
    bus_declaration, motor_declaration, emulator = CanBus, Motor, "custom_board:ToyEmulator"

    def highest_rate(self):
        return BUS_SHARE / len(self.boards) / sum(self.bus.duration(frame(0, bytes(n))) for n in (12, 20))

    def scan(self):
        return [Found(id, "Toy") for id in range(256) if self._ask(id, ASK, tries=1)]

    def prepare(self):
        self._tag, self._sent_at, self._cleared = 0, {}, set()
        self._boots = {board: self._require(board, OFF)[3] for board in self.boards}

    def read(self, now):
        for id, (state, tag, _, boots, turns, current, load) in self._replies():
            board = next((board for board in self.boards if board.settings.id == id), None)
            if board is None or self._sent_at.get(tag, -math.inf) <= board.measured_at:
                self.link.counts["late"] += 1
                continue
            board.has_lost_count |= boots != self._boots[board]
            board.turns, board.current, board.analogue, board.measured_at = turns, current, load, self._sent_at[tag]
            if board.is_on and state != RUN:
                board.fault = "its Toy has switched off"
            board.is_on = state == RUN
            if state == OFF:
                self._cleared.add(board)

    def write(self, now):
        self._tag = self._tag % 60_000 + 1
        self._sent_at[self._tag], first = now, self._tag % len(self.boards)
        for board in self.boards[first:] + self.boards[:first]:  # in turn, so that a full queue starves nobody
            if not board.is_wanted:
                board.fault, board.is_on = "", False
                self._cleared.discard(board)
            runs = board in self._cleared and not board.fault and not board.has_lost_count
            command = COMMAND.pack(RUN if runs else OFF, self._tag, board.demand, round(board.settings.watchdog * 1e3))
            self.link.send(frame(board.settings.id, command.ljust(12)))

    def switch_off(self):
        for board in self.boards:
            self._ask(board.settings.id, OFF)

    def stamp(self):
        for board in self.boards:
            self._require(board, STAMP)

    def stamped(self):
        return [self._require(board, ASK)[2] for board in self.boards]

    def _replies(self):
        return [(f.arbitration_id - 0x100, REPLY.unpack_from(f.data)) for f in self.link.receive() if len(f.data) == 20]

    def _ask(self, id, order, tries=5):
        for _ in range(tries):
            self.link.send(frame(id, COMMAND.pack(order, 0, 0, 0).ljust(12)))
            self.clock.sleep(0.003)
            if reply := {sender: reply for sender, reply in self._replies() if reply[1] == 0}.get(id):
                return reply
        return None

    def _require(self, board, order):
        if reply := self._ask(board.settings.id, order):
            return reply
        raise BackendError(f"muscle {board.muscle}'s Toy (id {board.settings.id}) does not answer. Check its power")


class ToyEmulator(Emulator):
    faults = ("fault",)

    def __init__(self, bus, boards, shafts):
        super().__init__(bus, boards, shafts)
        self.toys = [{"state": FAULT, "stamped": False, "boots": 0, "zero": 0.0} for _ in boards]

    def hear(self, heard, now):
        for board, shaft, toy in zip(self.boards, self.shafts, self.toys, strict=True):
            if heard.arbitration_id == board.settings.id and shaft.is_plugged and len(heard.data) == 12:
                order, tag, amps, watchdog = COMMAND.unpack_from(heard.data)
                if order == OFF or (order == RUN and toy["state"] != FAULT):
                    toy.update(state=order, amps=amps, expires=now + watchdog / 1e3)
                toy["stamped"] |= order == STAMP
                readings = shaft.turns - toy["zero"], shaft.current, shaft.analogue
                reply = REPLY.pack(toy["state"], tag, toy["stamped"], toy["boots"] % 256, *readings)
                return [frame(0x100 + board.settings.id, reply.ljust(20))]
        return []

    def advance(self, now):
        for shaft, toy in zip(self.shafts, self.toys, strict=True):
            if toy["state"] == RUN and now >= toy["expires"]:
                toy["state"] = FAULT
            shaft.demand = toy["amps"] if toy["state"] == RUN else 0.0
        return []

    def reboot(self, board, now):
        toy = self.toys[board]
        toy.update(state=FAULT, stamped=False, boots=toy["boots"] + 1, zero=self.shafts[board].turns)

    def fail(self, board, kind, now):
        self.toys[board]["state"] = FAULT


if __name__ == "__main__":
    from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware

    hardware = Path(__file__).parent / "hardware/arm_custom.yaml"
    with myoloop.Loop(EmulatedHardware(myoloop.load_robot("arm"), hardware=hardware)) as loop:
        loop.enable()
        loop.send(myoloop.JointTrajectory.to({"elbow": 1.2}, duration=1.0))
        loop.run(1.3)
        print(f"elbow at {loop.controller.estimator.position[3]:.1f} rad")
