"""Serial ports and CAN buses, as links that never wait and never raise once they are open."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import Any, Generic, TypeVar

import can
import serial

from myoloop.errors import BackendError
from myoloop.settings import Settings, setting

Frame = TypeVar("Frame")

_MOST_BYTES, _MOST_FRAMES = 4096, 256  # taken in one tick, so that a flood cannot hold it up
_FD_SIZES = (*range(9), 12, 16, 20, 24, 32, 48, 64)


class Bus(Settings):
    """What every bus of a hardware file has."""

    family: str = setting(..., "", "`dynamixel`, `odrive` or `moteus`, or a driver of your own as `MODULE:CLASS`")

    def device(self) -> str | None:
        """What it opens, in words that are the same for two buses only if they would share it."""
        return None

    def open(self) -> "Link[Any]":
        raise NotImplementedError

    def duration(self, frame: Any) -> float:
        """The seconds for which a frame occupies the bus."""
        raise NotImplementedError


class SerialBus(Bus):
    port: str = setting(..., "", "Such as `/dev/ttyUSB0`")
    baud: int = setting(1_000_000, "bit/s", "As the boards are set", 9600, 12_000_000)
    latency: float = setting(0.001, "s", "Of the USB adapter, from a reply to its delivery", 0, 0.02)

    def device(self) -> str:
        with suppress(ValueError):  # a name that no file can have is refused when it is opened
            return f"port {os.path.realpath(self.port)}"  # /dev/serial/by-id holds links
        return f"port {self.port}"

    def open(self) -> "SerialLink":
        return SerialLink(self)

    def duration(self, frame: bytes) -> float:
        return 10 * len(frame) / self.baud


class CanBus(Bus):
    interface: str = setting("socketcan", "", "One of python-can's")
    channel: str = setting(..., "", "Such as `can0`")
    bitrate: int = setting(
        1_000_000, "bit/s", "As the boards are set, and for SocketCAN the interface too", 10_000, 10**6
    )
    data_bitrate: int = setting(0, "bit/s", "Of CAN-FD's data phase; 0 for classic CAN", 0, 12_000_000)

    def device(self) -> str:
        return f"{self.interface} channel {self.channel}"

    def open(self) -> "CanLink":
        return CanLink(self)

    def duration(self, frame: can.Message) -> float:
        """With the most stuff bits that the frame can need, and the space after it."""
        size = 0 if frame.is_remote_frame else next(size for size in _FD_SIZES if size >= len(frame.data))
        if not frame.is_fd:
            return (55 + 25 * frame.is_extended_id + 10 * size) / self.bitrate
        slow, fast = 32 + 24 * frame.is_extended_id, 28 + 5 * (size > 16) + 10 * size
        return slow / self.bitrate + fast / (self.data_bitrate if frame.bitrate_switch else self.bitrate)


class Link(ABC, Generic[Frame]):
    """An adapter that is unplugged sends and receives nothing, so its readings grow stale.

    Attributes:
        counts: of all that has gone wrong on this bus, by kind. Its driver adds to them.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    @abstractmethod
    def send(self, frame: Frame) -> bool:
        """Return whether the frame was queued whole."""

    @abstractmethod
    def receive(self) -> list[Frame]:
        """Return what has arrived."""

    @abstractmethod
    def close(self) -> None: ...


class SerialLink(Link[bytes]):
    """Its frames are runs of bytes, cut anywhere."""

    def __init__(self, bus: SerialBus) -> None:
        super().__init__()
        try:
            self._port = serial.Serial(bus.port, bus.baud, timeout=0, exclusive=True)
        except (serial.SerialException, ValueError) as error:
            raise BackendError(f"cannot open {bus.port}: {error}") from None
        with suppress(ValueError):  # a port that is not USB has no latency timer
            self._port.set_low_latency_mode(True)
        # pyserial opens it non-blocking, but its own write spins on a full queue.
        self._descriptor = self._port.fileno()

    def send(self, frame: bytes) -> bool:
        try:
            if os.write(self._descriptor, frame) == len(frame):
                return True
            self.counts["queue_full"] += 1
        except OSError as error:
            self.counts["queue_full" if isinstance(error, BlockingIOError) else "adapter_errors"] += 1
        return False

    def receive(self) -> list[bytes]:
        chunks, room = [], _MOST_BYTES
        try:
            # A terminal hands over the bytes that it is still processing only to a read that finds no others.
            while room and (data := os.read(self._descriptor, room)):
                chunks.append(data)
                room -= len(data)
        except OSError as error:
            self.counts["adapter_errors"] += not isinstance(error, BlockingIOError)
        return chunks

    def close(self) -> None:
        self._port.close()


class CanLink(Link[can.Message]):
    def __init__(self, bus: CanBus) -> None:
        super().__init__()
        fd: dict[str, Any] = {"fd": True, "data_bitrate": bus.data_bitrate} if bus.data_bitrate else {}
        try:
            self._bus = can.Bus(bus.channel, bus.interface, ignore_config=True, bitrate=bus.bitrate, **fd)
        except (can.CanError, OSError, ValueError) as error:
            raise BackendError(f"cannot open {bus.interface} {bus.channel}: {error}") from None

    def send(self, frame: can.Message) -> bool:
        try:
            self._bus.send(frame, timeout=0)
        except (can.CanError, OSError):  # SocketCAN raises ENOBUFS whatever the timeout
            self.counts["queue_full"] += 1
            return False
        return True

    def receive(self) -> list[can.Message]:
        frames = []
        try:
            for _ in range(_MOST_FRAMES):
                if (frame := self._bus.recv(0)) is None:
                    break
                if frame.is_error_frame:
                    self.counts["bus_errors"] += 1
                else:
                    frames.append(frame)
        except (can.CanError, OSError):
            self.counts["adapter_errors"] += 1
        return frames

    def close(self) -> None:
        self._bus.shutdown()
