"""The far end of a bus: a pty or a virtual CAN bus, on which frames take their time and can come to harm."""

import heapq
import itertools
import os
import tty
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic

import can

from myoloop.backends.boards.emulators.emulator import Emulator
from myoloop.backends.boards.links import Bus, CanBus, Frame, SerialBus

_TURNAROUND = 2e-5  # s that a board takes to begin its reply

# Given a frame and whether it is a reply, return what arrives in its place, each with its extra delay in s.
Mishap = Callable[[Any, bool], list[tuple[Any, float]]]


class Wire(ABC, Generic[Frame]):
    """Carries frames between a driver and an emulator, one at a time.

    Attributes:
        bus: the settings with which a driver reaches it.
        mishap: what becomes of each frame, if anything does.
    """

    bus: Bus
    latency = 0.0  # s, from the bus to the host

    def __init__(self, emulator: Emulator[Frame]) -> None:
        self.emulator = emulator
        self.mishap: Mishap | None = None
        self._under_way: list[tuple[float, int, bool, Frame]] = []
        self._order, self._free_at = itertools.count(), 0.0

    def begin_step(self, now: float, step: float) -> None:
        """Let the boards hear what reaches them in the first half of a step, and set their currents for all of it."""
        for frame in self._take():
            self._launch(frame, False, now)
        self.deliver(now + step / 2, now)
        for frame in self.emulator.advance(now):
            self._launch(frame, True, now)

    def deliver(self, until: float, now: float) -> None:
        """Hand over the frames that arrive by `until`."""
        while self._under_way and self._under_way[0][0] <= until:
            arrival, _, is_reply, frame = heapq.heappop(self._under_way)
            if is_reply:
                self._give(frame)
            else:
                for reply in self.emulator.hear(frame, now):
                    self._launch(reply, True, arrival + _TURNAROUND)

    def _launch(self, frame: Frame, is_reply: bool, when: float) -> None:
        self._free_at = max(self._free_at, when) + self.bus.duration(frame)
        for arriving, delay in self.mishap(frame, is_reply) if self.mishap else [(frame, 0.0)]:
            arrival = self._free_at + delay + is_reply * self.latency
            heapq.heappush(self._under_way, (arrival, next(self._order), is_reply, arriving))

    @abstractmethod
    def _take(self) -> list[Frame]:
        """Return what the host has sent."""

    @abstractmethod
    def _give(self, frame: Frame) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class SerialWire(Wire[bytes]):
    def __init__(self, emulator: Emulator[bytes], bus: SerialBus) -> None:
        super().__init__(emulator)
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.bus, self.latency = bus.model_copy(update={"port": os.ttyname(self._far)}), bus.latency

    def _take(self) -> list[bytes]:
        data = b""
        with suppress(BlockingIOError):
            while chunk := os.read(self._near, 65536):
                data += chunk
        return [data] if data else []

    def _give(self, frame: bytes) -> None:
        with suppress(BlockingIOError):  # a host that does not read loses them, as it would to a real adapter
            os.write(self._near, frame)

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)


class CanWire(Wire[can.Message]):
    def __init__(self, emulator: Emulator[can.Message], bus: CanBus) -> None:
        super().__init__(emulator)
        self.bus = bus.model_copy(update={"interface": "virtual", "channel": uuid.uuid4().hex})
        self._link = self.bus.open()

    def _take(self) -> list[can.Message]:
        return self._link.receive()

    def _give(self, frame: can.Message) -> None:
        self._link.send(frame)

    def close(self) -> None:
        self._link.close()


def new_wire(emulator: Emulator[Any], bus: Bus) -> Wire[Any]:
    if isinstance(bus, SerialBus):
        return SerialWire(emulator, bus)
    assert isinstance(bus, CanBus)
    return CanWire(emulator, bus)
