"""The state topics that are plain tables of numbers. The nodes publish them, and a loop without ROS has the same."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from myoloop.bags import topics
from myoloop.jit import Floats
from myoloop.loop import Loop


class State(NamedTuple):
    """A `JointState`, or with an `image`'s rows and columns an `Image`. `fields` returns its values as they are now."""

    topic: str
    names: list[str]
    fields: Callable[[], Mapping[str, Floats]]
    image: tuple[int, int] | None = None


def sensed_states(loop: Loop) -> Iterator[State]:
    controller, robot = loop.controller, loop.robot
    sensed, motors, muscles = controller.senses.muscles, controller.temperature.motors, robot.muscle_names
    velocity, is_fitted = controller.motion.muscles["velocity"], robot.joints["encoder"]
    yield _of_views(topics.MUSCLES, muscles, position=sensed["length"], velocity=velocity, effort=sensed["tension"])
    yield _of_views(topics.CURRENTS, muscles, effort=sensed["current"])
    yield _of_views(topics.TEMPERATURES, muscles, position=motors["housing"], effort=motors["core"])
    if is_fitted.any():
        names, angles = list(compress(robot.joint_names, is_fitted)), controller.senses.joints["position"]
        yield State(topics.ENCODERS, names, lambda: {"position": angles[is_fitted]})
    for channel, entries in loop.backend.sensors.items():
        if isinstance(entries[0], int):
            rows, columns = map(int, entries)
            yield State(topics.SENSORS + channel, [], partial(_pixels, loop, channel), (rows, columns))
        else:
            topic, field = (
                (topics.CONTACTS, "effort") if channel == "contacts" else (topics.SENSORS + channel, "position")
            )
            yield State(topic, list(map(str, entries)), partial(_channel, loop, channel, field))


def commanded_muscles(loop: Loop) -> State:
    """Each muscle's setpoint, from whatever source, before the reflexes."""
    setpoints = loop.controller.arbiter.setpoints
    views = {"position": setpoints["length"], "velocity": setpoints["stiffness"], "effort": setpoints["bias"]}
    return _of_views(topics.COMMANDED_MUSCLES, loop.robot.muscle_names, **views)


def all_states(loop: Loop) -> list[State]:
    """With the joints' estimate and reference. Unlike the nodes', these list the independent joints only."""
    controller, joints = loop.controller, loop.robot.joint_names

    def estimate() -> dict[str, Floats]:
        estimator = controller.estimator
        is_known, fields = estimator.known(), {"position": estimator.position, "velocity": estimator.velocity}
        return {field: np.where(is_known, values, np.nan) for field, values in fields.items()}

    return [
        *sensed_states(loop),
        commanded_muscles(loop),
        State(topics.ESTIMATES, joints, estimate),
        _of_views(topics.COMMANDED, joints, position=controller.reference.motion[0]),
    ]


def _of_views(topic: str, names: list[str], **views: Floats) -> State:
    return State(topic, names, lambda: views)


def _channel(loop: Loop, channel: str, field: str) -> dict[str, Floats]:
    return {field: loop.readings.channels[channel]}


def _pixels(loop: Loop, channel: str) -> dict[str, Floats]:
    return {"data": np.clip(np.rint(np.ravel(loop.readings.channels[channel])), 0, 255)}
