"""From a recorder's parcels to the messages of its bag."""

import json
import pickle
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from myoloop.bags import messages, ticks
from myoloop.bags.inputs import as_json
from myoloop.bags.parcels import Block, BoardFaults, Joints, Opening, Picture, Published, Taken, Wrench
from myoloop.bags.start import packed
from myoloop.bags.templates import FIELDS, Template
from myoloop.bags.writing import NewBag
from myoloop.control.stack import Event
from myoloop.jit import Ints, Records

_FLUSH_TIME, _FILE_TIME = 0.25, 600.0  # s on the robot's clock; the first is what a kill may lose
_METADATA_TIME = 5.0  # s on the wall clock


def transcribe(parcels: Iterator[Any], bag: NewBag) -> None:
    """They are the setup, the `Opening`, and then `Block`s."""
    setup, opening = next(parcels, None), next(parcels, None)
    if setup is None or opening is None:
        return
    archive = np.frombuffer(packed(setup, opening.state, opening.layout.channels), np.uint8)
    bag.add([messages.blob(opening.time, opening.prefix + ticks.START, archive)])
    texts = [messages.string(opening.time, opening.prefix + topic, text) for topic, text in opening.latched.items()]
    bag.add(texts, is_latched=True)
    del setup, archive
    blocks, described = _Blocks(opening, bag), time.monotonic()
    flushed = split = opening.time
    for block in parcels:
        blocks.write(block)
        if blocks.time >= split + _FILE_TIME:
            bag.split()
            split = blocks.time
        if blocks.time >= flushed + _FLUSH_TIME:
            is_due = time.monotonic() >= described + _METADATA_TIME
            bag.flush(with_metadata=is_due)
            flushed, described = blocks.time, time.monotonic() if is_due else described


class _Stream:
    def __init__(self, stream: ticks.Stream, prefix: str) -> None:
        self.topic, self._stream = prefix + stream.topic, stream
        self._template, self._last = Template(stream.names, stream.fields), b""

    def messages(self, rows: Records, stamps: Ints) -> Iterator[bytes | None]:
        """Yield each row's, or None where it has none."""
        block, blanks = self._template.blanks(len(rows))
        blanks["sec"], blanks["nanosec"] = divmod(stamps, 10**9)
        for field, name in self._stream.fields.items():
            blanks[field] = ticks.column(rows, name)
        size, numbers = blanks.itemsize, self._template.numbers_begin
        for start in range(0, len(block), size):
            message = bytes(block[start : start + size])
            is_same, self._last = self._stream.is_held and message[numbers:] == self._last, message[numbers:]
            yield None if is_same else message


class _Blocks:
    def __init__(self, opening: Opening, bag: NewBag) -> None:
        self._opening, self._bag, self.time = opening, bag, opening.time
        self._streams = [_Stream(stream, opening.prefix) for stream in opening.layout.streams]
        self._sizes: dict[str, tuple[int, int]] = {}  # of a topic's last message, with and without its spare bytes

    def write(self, block: Block) -> None:
        rows, notes = np.frombuffer(block.rows, self._opening.layout.row), deque(block.notes)
        times = rows["tick"][:, 1].tolist()
        stamps = np.array([messages.nanoseconds(seconds) for seconds in times], int)
        ticks_messages = zip(*(stream.messages(rows, stamps) for stream in self._streams), strict=True)
        for index, (stamp, each) in enumerate(zip(stamps.tolist(), ticks_messages, strict=True)):
            while notes and notes[0][0] <= index:
                self._write_note(*notes.popleft()[1:])
            for stream, message in zip(self._streams, each, strict=True):
                if message:
                    self._bag.add_serialised(stamp, stream.topic, messages.JOINT_STATE, message)
        for _, seconds, note in notes:
            self._write_note(seconds, note)
        self.time = times[-1] if times else self.time

    def _trimmed(self, topic: str, kind: str, data: bytes) -> bytes:
        if kind != messages.JOINT_STATE or self._sizes.get(topic, (0,))[0] != len(data):  # its names take long to read
            self._sizes[topic] = len(data), messages.true_size(data, kind)
        return data[: self._sizes[topic][1]]

    def _write_note(self, seconds: float, note: object) -> None:
        prefix, add = self._opening.prefix, self._bag.add
        match note:
            case Published(topic, kind, data):
                name = topic[1:] if topic.startswith("/") else prefix + topic
                self._bag.add_serialised(messages.nanoseconds(seconds), name, kind, self._trimmed(topic, kind, data))
            case Joints(topic, names, fields):
                columns = (np.frombuffer(fields.get(field, b"")) for field in FIELDS)
                add([messages.joint_state(seconds, prefix + topic, names, *columns)])
            case Picture(topic, shape, pixels):
                add([messages.image(seconds, prefix + topic, *shape, np.frombuffer(pixels, np.uint8))])
            case Wrench(topic, frame, values):
                add([messages.wrench(seconds, prefix + topic, frame, values)])
            case Taken(pickled):
                add([messages.string(seconds, prefix + ticks.INPUTS, as_json(given := pickle.loads(pickled)))])
                if given["kind"] == "Marker":  # for learning and plots, which read no inputs
                    seen = seconds if given["time"] is None else float(given["time"])
                    position = np.asarray(given["position"], float).tolist()
                    marker = messages.point(seen, prefix + ticks.MARKERS, self._opening.frame, position)
                    add([(messages.nanoseconds(seconds), *marker[1:])])
            case BoardFaults():
                add([messages.string(seconds, prefix + ticks.BOARD_FAULTS, json.dumps(note._asdict()))])
            case Event(_, level, text):
                add([messages.log(seconds, prefix + ticks.EVENTS, level, text.encode(errors="replace").decode())])
