"""Reading any rosbag2 from its start to its end, in memory that does not grow with its length."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from myoloop.bags import mcap_files
from myoloop.bags.messages import STORE, define, deserialised
from myoloop.bags.paths import bag_path
from myoloop.bags.writing import METADATA, ROOT, VERSION
from myoloop.errors import InputError, unknown
from myoloop.extras import needs

with needs("bags"):
    from rosbags import rosbag2

Serialised = tuple[str, int, bytes]  # a topic, when it was recorded in ns, and its message in CDR
CUT_SHORT = "it was cut short, as by a kill or a full disk, and is read up to there"


_ASIDES = ("/commanded/", "/ground_truth/")  # folders whose topics have the names of the states


class BagError(InputError):
    """One that names the bag already."""


class StoredBag:
    """A bag's folder, or one `.mcap` or `.db3` file. It needs no metadata, and a plain MCAP needs no end.

    Attributes:
        topics: their message types, by their full names.
        notes: the custom data of its metadata.
        is_cut_short: whether it lacks its end, as after a kill or on a full disk. All before that is read.
        progress: the share of it that has been read.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path, self.progress = bag_path(path), 0.0
        if not self.path.exists():
            raise BagError(f"{path}: no such bag")
        with self.checking():
            self._parts, self.notes = _parts(self.path)
            self.topics = {topic: kind for part in self._parts for topic, kind in _topics(part).items()}
            is_unfinished = self.path.is_dir() and not (self.path / METADATA).exists()
            self.is_cut_short = not all(
                mcap_files.is_whole(part) if _is_mcap(part) else not is_unfinished for part in self._parts
            )
            if self.is_cut_short and not self.topics:
                raise EOFError("it ends before its first message")

    def prefix_of(self, topic: str, namespace: str | None = None) -> str | None:
        """Return what comes before `topic`, such as `/left/`, or None. `namespace` chooses among several robots."""
        found = sorted(name.removesuffix(topic) for name in self.topics if f"/{name}".endswith(f"/{topic}"))
        found = [prefix for prefix in found if not f"/{prefix}".endswith(_ASIDES)]
        known = [f"/{prefix.strip('/')}" for prefix in found]
        if found and namespace is not None:
            if (wanted := f"/{namespace.strip('/')}") not in known:
                raise BagError(f"{self.path}: {unknown('namespace', namespace, known)}")
            return found[known.index(wanted)]
        if len(found) > 1:
            raise BagError(f"{self.path}: it holds several robots; choose a namespace out of {', '.join(found)}")
        return found[0] if found else None

    def define(self, kind: str) -> None:
        """Make a message type known that is not one of ROS's own, from the definition that the bag carries."""
        if kind not in STORE.fielddefs:
            if not (text := next(filter(None, (_definition(part, kind) for part in self._parts)), None)):
                raise BagError(f"{self.path}: it does not define the message type {kind}")
            define(kind, text)

    def serialised(self, prefix: str, kinds: Mapping[str, str]) -> Iterator[Serialised]:
        """Yield, as they were written, the messages of the topics whose types `kinds` gives.

        Those that do not begin with a slash lie under `prefix`. Each is yielded by its name in `kinds`.
        """
        wanted = {topic if topic.startswith("/") else prefix + topic: topic for topic in kinds}
        with self.checking():
            for name in wanted.keys() & self.topics.keys():
                if self.topics[name] != (expected := kinds[wanted[name]]):
                    raise InputError(f"{name} is a {self.topics[name]}, and must be a {expected}")
            sizes, done = [part.stat().st_size or 1 for part in self._parts], 0
            for part, size in zip(self._parts, sizes, strict=True):
                for found in (mcap_files.messages if _is_mcap(part) else _from_other_storage)(part, wanted):
                    if isinstance(found, float):
                        self.progress = (done + found * size) / sum(sizes)
                    else:
                        yield found
                done += size

    def messages(self, prefix: str, kinds: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
        """The same, as the topic and the message itself."""
        with self.checking():
            for topic, _, data in self.serialised(prefix, kinds):
                yield topic, deserialised(data, kinds[topic])

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Whatever goes wrong in the block is this bag's `InputError`."""
        try:
            yield
        except BagError:
            raise
        except InputError as error:
            raise BagError(f"{self.path}: {error}") from None
        except Exception as error:  # each storage and compression fails in ways of its own
            cause = f"{str(error).rstrip('.') or type(error).__name__:.200}"
            advice = "`mcap recover` or `ros2 bag reindex` may mend it"
            raise BagError(f"{self.path}: not a bag, or a damaged one ({cause}). {advice}") from None


@contextmanager
def reading_bag(path: str | PathLike[str]) -> Iterator[StoredBag]:
    """Open a bag. Whatever is amiss, also in the block, is its `InputError`."""
    with (bag := StoredBag(path)).checking():
        yield bag


def _parts(path: Path) -> tuple[list[Path], dict[str, str]]:
    """Return a bag's files in order, and its notes. A folder that was compressed from outside is one part."""
    if not path.is_dir():
        return [path], {}
    if not (path / METADATA).exists():  # `ros2 bag record` writes it last
        if not (files := [*path.glob("*.mcap"), *path.glob("*.db3")]):
            raise InputError(f"not a bag: it holds no {METADATA}, .mcap or .db3 file")
        return sorted(files, key=lambda file: (len(file.name), file.name)), {}
    metadata = YAML(typ="safe").load(path / METADATA)[ROOT]
    if metadata["version"] > VERSION:
        raise InputError(f"its metadata is of version {metadata['version']}; this myoloop reads up to {VERSION}")
    files = [path / Path(name).name for name in metadata["relative_file_paths"]]
    return [path] if metadata.get("compression_format") else files, metadata.get("custom_data") or {}


def _is_mcap(part: Path) -> bool:
    return part.suffix.lower() == ".mcap" and not part.is_dir()


def _from_other_storage(path: Path, wanted: Mapping[str, str]) -> Iterator[Serialised | float]:
    """As `mcap_files.messages`."""
    with rosbag2.Reader(path) as reader:
        # The files' own, since rosbags passes over a topic whose QoS in the metadata differs from that in the file.
        files = getattr(reader.storage, "storages", [reader.storage])
        connections = [connection for file in files for connection in file.connections if connection.topic in wanted]
        for count, (connection, time, data) in enumerate(reader.storage.messages(connections) if connections else ()):
            yield wanted[connection.topic], time, data
            if not count % 1000:
                yield (time - reader.start_time) / max(reader.duration, 1)


def _definition(path: Path, kind: str) -> str | None:
    if _is_mcap(path):
        return mcap_files.definition(path, kind)
    with rosbag2.Reader(path) as reader:
        return next((connection.msgdef.data for connection in reader.connections if connection.msgtype == kind), None)


def _topics(path: Path) -> dict[str, str]:
    if _is_mcap(path):
        return mcap_files.topics(path)
    with rosbag2.Reader(path) as reader:
        return {connection.topic: connection.msgtype for connection in reader.connections}
