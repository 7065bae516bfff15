"""One round of ROBOTIS's dynamixel-sdk, as its examples write it: a Sync Write of currents, then a Sync Read."""

import os
import statistics
import time
import tty
from contextlib import ExitStack

from dynamixel_sdk import COMM_SUCCESS, GroupSyncRead, GroupSyncWrite, PacketHandler, PortHandler

from myoloop.backends.boards.driver import Board
from myoloop.backends.boards.dynamixel import DynamixelBus, DynamixelMotor
from myoloop.backends.boards.emulators.dynamixel import DynamixelEmulator
from myoloop.backends.boards.emulators.emulator import Shaft

GOAL_CURRENT, PRESENT_CURRENT, PRESENT_POSITION, FEEDBACK_SIZE = 102, 126, 132, 10


class AnsweredPort(PortHandler):
    """The SDK's port on a pty, whose far end answers at once, so that the SDK never has to wait.

    Attributes:
        emulator_seconds: the CPU time spent at the far end.
    """

    def __init__(self, emulator: DynamixelEmulator, stack: ExitStack) -> None:
        self._near, far = os.openpty()
        stack.callback(os.close, self._near)
        stack.callback(os.close, far)
        tty.setraw(far)
        super().__init__(os.ttyname(far))
        self.emulator, self.emulator_seconds, self.now = emulator, 0.0, 0.0
        self.setBaudRate(emulator.bus.baud)
        stack.callback(self.closePort)

    def writePort(self, packet: list[int]) -> int:
        written = super().writePort(packet)
        began, heard = time.thread_time(), b""
        while len(heard) < written:
            heard += os.read(self._near, 4096)
        os.write(self._near, b"".join(self.emulator.hear(heard, self.now)))
        self.emulator_seconds += time.thread_time() - began
        return written


def vendor_seconds(count: int, ticks: int) -> float:
    """The median CPU time of a round for `count` servos. It reads no temperature, load cell or fault, as ours does."""
    ids = range(1, count + 1)
    boards = [Board(str(i), DynamixelMotor(bus="bus", id=i, direction="positive"), 1.0, 1.0, 1.0) for i in ids]
    bus = DynamixelBus(family="dynamixel", port="", baud=4_000_000)
    with ExitStack() as stack:
        port, handler = AnsweredPort(DynamixelEmulator(bus, boards, [Shaft() for _ in ids]), stack), PacketHandler(2.0)
        writer = GroupSyncWrite(port, handler, GOAL_CURRENT, 2)
        reader = GroupSyncRead(port, handler, PRESENT_CURRENT, FEEDBACK_SIZE)
        for servo in ids:
            reader.addParam(servo)
        seconds = []
        for tick in range(ticks):
            port.emulator_seconds, began = 0.0, time.thread_time()
            for servo in ids:
                writer.addParam(servo, [tick % 256, 0])
            writer.txPacket()
            writer.clearParam()
            if reader.txRxPacket() != COMM_SUCCESS:
                raise RuntimeError("the SDK's Sync Read failed")
            for servo in ids:
                reader.getData(servo, PRESENT_CURRENT, 2)
                reader.getData(servo, PRESENT_POSITION, 4)
            seconds.append(time.thread_time() - began - port.emulator_seconds)
    return statistics.median(seconds)
