"""What the recorder sends to the scribe."""

from typing import Any, NamedTuple

from myoloop.bags.ticks import TickLayout
from myoloop.stage import State


class Opening(NamedTuple):
    """It follows the setup, and comes before any tick."""

    time: float
    prefix: str  # of the topics, such as `left/`
    frame: str
    layout: TickLayout
    state: State
    latched: dict[str, str]  # texts, by topic


class Published(NamedTuple):
    topic: str  # under the prefix, unless it begins with a slash
    kind: str
    data: bytes


class Joints(NamedTuple):
    topic: str
    names: list[str]
    fields: dict[str, bytes]  # floats


class Picture(NamedTuple):
    """A grey image, with a byte for each pixel."""

    topic: str
    shape: tuple[int, int]
    pixels: bytes


class Wrench(NamedTuple):
    topic: str
    frame: str
    values: list[float]  # the force, and then the torque


class Taken(NamedTuple):
    """An input's fields. They are pickled at once, since the sender may reuse its arrays."""

    pickled: bytes


class BoardFaults(NamedTuple):
    faults: dict[str, str]  # by muscle
    halt: str | None


class Block(NamedTuple):
    """Some ticks, and what else happened: the ticks of this block that came before it, its time, and itself."""

    rows: bytes
    notes: list[tuple[int, float, Any]]
