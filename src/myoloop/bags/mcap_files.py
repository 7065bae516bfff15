"""Reading one MCAP file front to back, whole or cut short.

mcap's `StreamReader` parses the index too, which takes twice as long as the messages. Here that is stepped over.
"""

import io
import struct
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from myoloop.extras import needs

with needs("bags"):
    from mcap.data_stream import ReadDataStream
    from mcap.opcode import Opcode
    from mcap.reader import SeekingReader
    from mcap.records import Channel, Chunk, McapRecord, Message, Schema
    from mcap.stream_reader import breakup_chunk
    from mcap.writer import MCAP0_MAGIC

_RECORD = struct.Struct("<BQ")  # its opcode, and the length of its content


def is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MCAP0_MAGIC), len(MCAP0_MAGIC)))
        return file.read() == MCAP0_MAGIC


def topics(path: Path) -> dict[str, str]:
    """Their message types, by their names."""
    schemas: Collection[Schema] = ()
    channels: Collection[Channel] = ()
    if is_whole(path):
        with path.open("rb") as file:
            if summary := SeekingReader(file).get_summary():
                schemas, channels = summary.schemas.values(), summary.channels.values()
    if not (schemas and channels):
        found = [record for records, _ in _blocks(path) for record in records if not isinstance(record, Message)]
        schemas = [record for record in found if isinstance(record, Schema)]
        channels = [record for record in found if isinstance(record, Channel)]
    kinds = {schema.id: schema.name for schema in schemas}
    return {channel.topic: kinds.get(channel.schema_id, "") for channel in channels}


def definition(path: Path, kind: str) -> str | None:
    """The text that defines a message type."""
    schemas = (record for records, _ in _blocks(path) for record in records if isinstance(record, Schema))
    return next((x.data.decode() for x in schemas if x.name == kind and x.encoding == "ros2msg"), None)


def messages(path: Path, wanted: Mapping[str, str]) -> Iterator[tuple[str, int, bytes] | float]:
    """Yield each message's name in `wanted`, its log time and its data, and now and then the share that is read."""
    names = dict[int, str]()
    for records, share in _blocks(path):
        for record in records:
            if isinstance(record, Message):
                if record.channel_id in names:
                    yield names[record.channel_id], record.log_time, record.data
            elif isinstance(record, Channel) and record.topic in wanted:
                names[record.id] = wanted[record.topic]
        yield share


def _blocks(path: Path) -> Iterator[tuple[list[McapRecord], float]]:
    """Yield the records of each chunk, or one outside a chunk, and the share that is read."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):  # a file that was just begun may be empty
            raise ValueError("it does not begin as an MCAP file does")
        while len(head := file.read(_RECORD.size)) == _RECORD.size:
            opcode, length = _RECORD.unpack(head)
            if opcode == Opcode.DATA_END:
                return
            if not opcode or length > size - file.tell():
                break
            content = ReadDataStream(io.BytesIO(file.read(length)))
            if opcode == Opcode.CHUNK:
                yield breakup_chunk(Chunk.read(content), validate_crc=True), file.tell() / size
            elif opcode == Opcode.MESSAGE:
                yield [Message.read(content, length)], file.tell() / size
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                yield [(Schema if opcode == Opcode.SCHEMA else Channel).read(content)], file.tell() / size
    if is_whole(path):
        raise ValueError("its records break off before its end")
