"""A sweep as a standard rosbag2, and the samples of any bag that holds the same topics."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import compress
from os import PathLike

import numpy as np

from myoloop.bags import messages
from myoloop.bags.messages import JOINT_STATE, WRENCH_STAMPED, Entry
from myoloop.bags.reading import CUT_SHORT, StoredBag, reading_bag
from myoloop.bags.robots import stored_outline
from myoloop.bags.topics import ACTIVATIONS, ESTIMATES, FORCE, PREDICTED_FORCE, TARGET_FORCE
from myoloop.bags.writing import NewBag
from myoloop.body.outline import OUTLINE_TOPIC, outline
from myoloop.body.robot import Robot
from myoloop.errors import InputError, unknown
from myoloop.learning.recruitment.guide import HeldLimb
from myoloop.learning.recruitment.rows import Row, RowReader
from myoloop.learning.recruitment.sampling import Sampler, Sweep, SweepSettings
from myoloop.learning.recruitment.site import Chain, require_outline
from myoloop.learning.recruitment.sweep import Sweeper
from myoloop.settings import validated

_NOTE = "myoloop_sweep"


@contextmanager
def sweep_bag(path: str | PathLike[str], sweeper: Sweeper, limb: HeldLimb) -> Iterator[Callable[[list[Row]], None]]:
    """Yield the `keep` of `Sweeper.run`. The sensor's topic becomes sensors/force. A bag with no row is removed."""
    robot, notes = sweeper.chain.robot, {"active": sweeper.is_active, "settings": sweeper.settings.model_dump()}
    unsaid = [outline(robot).model_dump_json()]

    def keep(rows: list[Row]) -> None:
        if rows and unsaid:
            bag.add([messages.string(rows[0].time, OUTLINE_TOPIC, unsaid.pop())], is_latched=True)
        bag.add(entry for row in rows for entry in _entries(robot, limb.frame, row))
        bag.flush()

    with NewBag(path, {_NOTE: json.dumps(notes)}) as bag:
        yield keep


def read_sweep(
    path: str | PathLike[str],
    robot: Robot,
    sensor: str | None = None,
    namespace: str | None = None,
    note: Callable[[str], object] = str,
    settings: Mapping[str, float] | None = None,
) -> Sweep:
    """Read commanded/activations, joint_states and the `sensor`'s topic, which may be left out if there is but one.

    `note` is told of what is left out. Of the `SweepSettings`, `settle`, `window` and `leeway` count. They default to
    those of the sweep that wrote the bag.
    """
    chain, reader = Chain(robot), RowReader(robot)
    with reading_bag(path) as bag:
        if (prefix := bag.prefix_of(ACTIVATIONS, namespace)) is None or prefix + ESTIMATES not in bag.topics:
            raise InputError(f"it needs {ACTIVATIONS} and {ESTIMATES}; record them, or use `myoloop recruitment sweep`")
        if stored := stored_outline(bag, prefix):
            require_outline(robot, stored)
        noted = json.loads(bag.notes.get(_NOTE, "{}"))
        sampler = Sampler(chain, validated(SweepSettings, {**noted.get("settings", {}), **(settings or {})}))
        kinds = dict.fromkeys((ACTIVATIONS, ESTIMATES), JOINT_STATE) | {_sensor(bag, prefix, sensor): WRENCH_STAMPED}
        for topic, message in bag.messages(prefix, kinds):
            if topic == ACTIVATIONS:
                for row in reader.add_levels(message):
                    sampler.add(row)
            else:
                (reader.add_joints if topic == ESTIMATES else reader.add_wrench)(message)
        sweep = sampler.sweep(reader.frame or "", bool(noted.get("active")))
    for flaw in [CUT_SHORT] * bag.is_cut_short + sampler.notes():
        note(f"{path}: {flaw}")
    return sweep


def _sensor(bag: StoredBag, prefix: str, named: str | None) -> str:
    found = [topic for topic, kind in bag.topics.items() if kind == WRENCH_STAMPED]
    if named is None:
        found = [topic for topic in found if not topic.endswith((TARGET_FORCE, PREDICTED_FORCE))]
        if len(found) != 1:
            raise InputError(f"name its force sensor out of {', '.join(found)}" if found else "it has no WrenchStamped")
        return found[0]
    if (topic := named if named.startswith("/") else prefix + named) not in bag.topics:
        raise InputError(unknown("topic", named, found))
    return topic


def _entries(robot: Robot, frame: str, row: Row) -> Iterator[Entry]:
    is_known, empty = np.isfinite(row.posture), np.zeros(0)
    if np.isfinite(row.force).all():
        yield messages.wrench(row.time, FORCE, frame, [*row.force.tolist(), 0.0, 0.0, 0.0])
    joints = list(compress(robot.joint_names, is_known))
    yield messages.joint_state(row.time, ESTIMATES, joints, row.posture[is_known], empty, empty)
    yield messages.joint_state(row.time, ACTIVATIONS, robot.muscle_names, row.passed.copy(), empty, row.asked.copy())
