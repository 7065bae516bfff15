"""Babbling with lengths on a graph that is running already, and recording the channels' topics meanwhile."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from myoloop.bags.messages import define, nanoseconds, true_size
from myoloop.bags.writing import NewBag
from myoloop.body.robot import Robot
from myoloop.learning.babbling import SOURCE
from myoloop.learning.dynamic.collecting import babbled
from myoloop.ros.client import Client
from myoloop.ros.definitions import definitions
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.watched_graph import babbling_node
from myoloop.schema.dynamic import Channels, Trace

_FLUSH_TIME = 2.0  # s of the robot's


def babble_graph_lengths(
    namespace: str,
    robot: Robot,
    channels: Channels,
    path: Path,
    seconds: float,
    seed: int,
    is_cancelled: Callable[[], object],
    ros_arguments: Sequence[str] = (),
) -> Iterator[Trace]:
    """Yield each period. The robot must be enabled and homed, and is left holding its posture."""
    with babbling_node(namespace, ros_arguments) as node, NewBag(path) as bag:
        port = GraphPort(Client(node), robot, channels, source=SOURCE)
        feed, prefix = port.feed, node.get_namespace().rstrip("/")
        for kind in feed.kinds.values():
            for name, text in definitions(kind):
                define(name, text)

        def keep(topic: str, data: bytes) -> None:
            name, kind = topic if topic.startswith("/") else f"{prefix}/{topic}", feed.kinds[topic]
            bag.add_serialised(nanoseconds(feed.sampler.now), name[1:], kind, data[: true_size(data, kind)])

        feed.witness, flushed = keep, port.time
        for trace in babbled(port, seconds, seed, is_cancelled):
            if port.time >= flushed + _FLUSH_TIME:
                flushed = port.time
                bag.flush()
            yield trace
