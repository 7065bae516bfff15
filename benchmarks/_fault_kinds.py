"""The faults that can befall an emulated robot. Each function begins one, given its `Target`."""

import copy
import math
import struct
from typing import NamedTuple

import numpy as np

from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware


class Target(NamedTuple):
    """One muscle of a running robot."""

    backend: EmulatedHardware
    muscle: int
    random: np.random.Generator

    @property
    def shaft(self):
        return self.backend.rehearsal.shafts[self.muscle]

    @property
    def bus(self):
        return self.backend.wiring.motors[self.muscle].bus

    @property
    def wire(self):
        return self.backend.rehearsal.wires[self.bus]

    @property
    def neighbours(self):
        """The muscles on its bus, itself included."""
        return self.backend.wiring.buses[self.bus].muscles

    @property
    def now(self):
        return self.backend.rehearsal.monotonic()


def once(harm):
    """A fault that does `harm(frame, random)` to one of the next few frames, either way."""

    def begin(target):
        countdown = iter(range(target.random.integers(20), -1, -1))
        target.wire.mishap = lambda frame, _: (
            harm(frame, target.random) if next(countdown, None) == 0 else [(frame, 0.0)]
        )

    return begin


def corrupted(frame, random):
    """A flipped bit. CAN's own CRC would reject that, so there the frame is cut short, as by a faulty adapter."""
    if isinstance(frame, bytes):
        data = bytearray(frame)
        data[random.integers(len(data))] ^= 1 << random.integers(8)
        return [(bytes(data), 0.0)]
    frame = copy.copy(frame)
    frame.data = frame.data[: random.integers(len(frame.data) + 1) // 2]
    frame.dlc = len(frame.data)
    return [(frame, 0.0)]


def lossy(target):
    for wire in target.backend.rehearsal.wires.values():
        wire.mishap = lambda frame, _: [] if target.random.random() < 0.01 else [(frame, 0.0)]


def full_queue(target):
    """For 2 to 12 ms the adapter takes no frame (python-can issue 2004)."""
    link, until = target.backend.drivers[target.bus].link, target.now + target.random.uniform(0.002, 0.012)
    send = link.send
    link.send = lambda frame: target.now > until and send(frame)


def unplug_board(target):
    target.shaft.is_plugged = False


def unplug_bus(target):
    target.wire.mishap = lambda *_: []


def replies_vanish(target):
    """DynamixelSDK issue 228."""
    target.wire.mishap = lambda frame, is_reply: [] if is_reply else [(frame, 0.0)]


def reboot(target):
    target.wire.emulator.reboot(target.neighbours.index(target.muscle), target.now)


def board_fault(target):
    """One of those that the family has, which include ODrive's issue 700."""
    emulator = target.wire.emulator
    emulator.fail(target.neighbours.index(target.muscle), str(target.random.choice(emulator.faults)), target.now)


def break_wire(target):
    target.backend.rehearsal.simulator.break_wire(target.backend.robot.muscle_names[target.muscle])


def misread(field, wrong):
    """A fault after which the board measures `wrong(true value, value at the fault, target)`."""

    def begin(target):
        shaft, first = target.shaft, getattr(target.shaft, field)
        target.backend.rehearsal.after_step = lambda: setattr(shaft, field, wrong(getattr(shaft, field), first, target))

    return begin


def jump(field, size):
    """A lasting step of either sign, between half of `size(target)` and all of it."""

    def begin(target):
        step = size(target) * target.random.uniform(0.5, 1) * target.random.choice([-1, 1])
        misread(field, lambda true, *_: true + step)(target)

    return begin


def not_a_number(odrive, moteus):
    """A board that takes commands, and reports NaN (ros_odrive issue 20).

    The float is at byte `moteus` of a moteus's reply, or in the ODrive message and at the byte that `odrive` names.
    """

    def begin(target):
        node, (message, start) = target.backend.wiring.motors[target.muscle].id, odrive

        def spoil(frame, is_reply):
            address, at = (node << 8, moteus) if frame.is_fd else (node << 5 | message, start)
            if is_reply and frame.arbitration_id == address and len(frame.data) >= at + 4:
                struct.pack_into("<f", frame.data, at, math.nan)
            return [(frame, 0.0)]

        target.wire.mishap = spoil

    return begin


PASSING = {
    "lost frame": once(lambda *_: []),
    "corrupt frame": once(corrupted),
    "late frame": once(lambda frame, random: [(frame, random.uniform(0.002, 0.02))]),
    "repeated frame": once(lambda frame, random: [(frame, 0.0), (frame, random.uniform(0, 0.02))]),
    "1% loss": lossy,
    "full queue": full_queue,
}
LASTING = {
    "board unplugged": unplug_board,
    "bus unplugged": unplug_bus,
    "replies vanish": replies_vanish,
    "reboot": reboot,
    "board fault": board_fault,
    "broken wire": break_wire,
    "stuck encoder": misread("turns", lambda _, first, __: first),
    "stuck load cell": misread("analogue", lambda _, first, __: first),
    "stuck current": misread("current", lambda _, first, __: first),
    "encoder jump": jump("turns", lambda target: 0.04 / abs(target.backend.wiring.travel[target.muscle])),
    "load cell jump": jump("analogue", lambda _: 0.4),
    "NaN encoder": not_a_number(odrive=(0x09, 0), moteus=5),
    "NaN current": not_a_number(odrive=(0x14, 4), moteus=11),
    "killed": lambda _: None,
    "frozen": lambda _: None,
}


def applies(kind, family):
    """A Dynamixel sends no floats, ODrive 0.5.6 is asked for its position in counts, and 0.6 reads no load cell."""
    lacking = {"dynamixel": "NaN", "odrive": "NaN encoder", "odrive_06": "load cell"}
    return family not in lacking or lacking[family] not in kind
