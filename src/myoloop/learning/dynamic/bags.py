"""A trace out of any bag that holds its channels' topics."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np

from myoloop.bags.cadence import RESTARTED
from myoloop.bags.messages import JOINT_STATE, deserialised
from myoloop.bags.reading import CUT_SHORT, StoredBag, reading_bag
from myoloop.body.robot import Robot
from myoloop.errors import InputError, unknown
from myoloop.learning import duty
from myoloop.learning.dynamic.sampler import CLOCK, Period, Sampler, as_trace
from myoloop.schema.dynamic import Channels, Trace

_UNFIT = "the robot was not active and homed, or a muscle was latched, or not given a length at the channels' stiffness"


def read_trace(
    path: str | PathLike[str],
    robot: Robot,
    channels: Channels,
    label: str = "",
    entries: Sequence[str] = (),
    namespace: str | None = None,
    note: Callable[[str], object] = str,
) -> Trace:
    """Commands are NaN in the periods that are not fit to learn from.

    `entries` are those of a schema or an earlier trace, whose order is kept. `note` is told of what is missing.
    """
    with reading_bag(path) as bag:
        if (prefix := bag.prefix_of(CLOCK, namespace)) is None:
            raise InputError(f"it has no {CLOCK} topic; record that, or use `myoloop babble --channels`")
        sensors = {name: text.strip().removeprefix(prefix) for name, text in channels.sensors.items()}
        relative = channels.model_copy(update={"sensors": sensors})  # so that no topic has two names
        kinds = {CLOCK: JOINT_STATE} | dict(_kinds(bag, prefix, relative))

        def decode(topic: str, data: bytes) -> Any:
            return deserialised(data, kinds[topic])

        entries = entries or _entries(bag.serialised(prefix, kinds), Sampler(robot, relative, decode))
        sampler = Sampler(robot, relative, decode, entries, is_for_learning=True)
        fitness, periods = duty.Duty(prefix), list[Period]()
        for topic, received, data in bag.serialised(prefix, duty.TOPICS | kinds):
            if topic in duty.TOPICS:
                fitness.add(topic, received / 1e9, deserialised(data, duty.TOPICS[topic]))
            if topic in kinds:
                periods += sampler.add(topic, data)
            if sampler.restarts or sampler.flaws:
                raise InputError(next(iter(sampler.flaws.values()), RESTARTED))
        periods += sampler.close() if sampler.is_due else []
        if not periods:
            raise InputError(f"its {CLOCK} lasts less than a period")
        trace = as_trace(channels, entries, periods, label)
        is_fit, is_latched = fitness.at(trace.times, list(channels.muscles))
        trace.commands[~is_fit | is_latched.any(axis=1)] = np.nan
        if not trace.stretches():
            raise InputError(f"all of it is left out: {_UNFIT}")
    for flaw in (*[CUT_SHORT] * bag.is_cut_short, *_flaws(trace)):
        note(f"{path}: {flaw}")
    return trace


def _kinds(bag: StoredBag, prefix: str, channels: Channels) -> Iterator[tuple[str, str]]:
    for name, (topic, *_) in channels.addresses.items():
        if (kind := bag.topics.get(topic if topic.startswith("/") else prefix + topic)) is None:
            raise InputError(f"sensors.{name}: {unknown('topic', topic, [x.removeprefix(prefix) for x in bag.topics])}")
        bag.define(kind)
        yield topic, kind


def _entries(messages: Iterator[tuple[str, int, bytes]], sampler: Sampler) -> list[str]:
    for topic, _, data in messages:
        sampler.add(topic, data)
        if not sampler.unheard:
            return sampler.entries
    raise InputError(f"it has no message on {sampler.unheard[0]}")


def _flaws(trace: Trace) -> Iterator[str]:
    is_kept, period = np.isfinite(trace.commands).all(axis=1), trace.channels.period
    if (missing := np.ptp(trace.times) + period - period * is_kept.sum()) > 1.5 * period:
        yield f"{missing:.1f} s are left out: {_UNFIT}"
    for name in trace.channels.sensors:
        if (share := np.isnan(trace.of(name)[is_kept]).mean()) > 0.05:
            yield f"{share:.0%} of the readings of {name} are missing"
