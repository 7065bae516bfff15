"""One round as ODrive's own examples write it: python-can, a new message for each frame, and `struct`.

ODrive has no Python library for CAN. The round carries what our driver's does: torque, count, load cell and current.
"""

import statistics
import struct
import time
import uuid

import can

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.emulators.emulator import Shaft
from myoloop.backends.boards.emulators.odrive import ODriveEmulator
from myoloop.backends.boards.odrive import ODriveMotor

SET_TORQUE, COUNT, CURRENT, ANALOGUE = 0x0E, 0x0A, 0x14, 0x1C
LAYOUTS = {COUNT: "<ii", CURRENT: "<ff", ANALOGUE: "<f4x"}


def vendor_seconds(count: int, ticks: int) -> float:
    """The median CPU time of a round for `count` motors. It checks nothing, and handles no lost reply."""
    shared = {"bus": "bus", "direction": "positive", "firmware": "0.5.6", "counts_per_turn": 8192}
    boards = [Board(str(node), ODriveMotor(id=node, **shared), 1.0, 1.0, 1.0) for node in range(count)]
    emulator, channel, seconds = ODriveEmulator(None, boards, [Shaft() for _ in boards]), uuid.uuid4().hex, []
    with can.Bus(channel, "virtual", ignore_config=True) as bus, can.Bus(channel, "virtual", ignore_config=True) as far:
        for tick in range(ticks):
            began = time.thread_time()
            for node in range(count):
                for command, data in (SET_TORQUE, struct.pack("<f", tick / ticks)), (ANALOGUE, bytes([3])):
                    bus.send(can.Message(arbitration_id=node << 5 | command, data=data, is_extended_id=False))
                for command in COUNT, CURRENT:
                    bus.send(
                        can.Message(arbitration_id=node << 5 | command, is_remote_frame=True, is_extended_id=False)
                    )
            writing = time.thread_time() - began

            while (frame := far.recv(0)) is not None:
                for reply in emulator.hear(frame, 0.0):
                    far.send(reply)

            began, readings = time.thread_time(), {}
            while (frame := bus.recv(0)) is not None:
                readings[frame.arbitration_id] = struct.unpack(LAYOUTS[frame.arbitration_id & 0x1F], bytes(frame.data))
            seconds.append(writing + time.thread_time() - began)
            if len(readings) != len(LAYOUTS) * count:
                raise RuntimeError("a reply is missing")
    return statistics.median(seconds)
