"""The state topics that are plain tables of numbers. The nodes publish them, and a loop without ROS has the same."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from myoloop.backends.backend import WRENCH
from myoloop.bags import topics
from myoloop.body.robot import Actuator
from myoloop.control.phases import Phase
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats
from myoloop.loop import Loop

_FADED = 1e-4  # of a muscle's range of tension


class State(NamedTuple):
    """A `JointState`, with an `image`'s rows and columns an `Image`, or with a `frame` a `WrenchStamped`.

    `fields` returns its values as they are now. It is published only `when` that holds.
    """

    topic: str
    names: list[str]
    fields: Callable[[], Mapping[str, Floats]]
    image: tuple[int, int] | None = None
    frame: str | None = None
    when: Callable[[], bool] = lambda: True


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
        elif tuple(entries) == WRENCH:
            yield State(topics.SENSORS + channel, [], partial(_wrench, loop, channel), frame=robot.base_frame)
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


def commanded_activations(loop: Loop) -> State:
    """The level that each muscle is asked for, in `effort`, and in `position` the one that reflexes and limits pass.

    Both are NaN if it has none. The second is NaN too for a winch that they act on, or whose handover is not over.
    """
    controller, muscles = loop.controller, loop.robot.muscles
    setpoints, drive, is_winch = controller.arbiter.setpoints, controller.drive, muscles["actuator"] == Actuator.WINCH
    modes, least = np.where(is_winch, Mode.TENSION, Mode.ACTIVATION), muscles["min_tension"]
    span, reflexes = np.maximum(muscles["working_tension"] - least, 1e-9), controller.adjustments

    def fields() -> dict[str, Floats]:
        asked = np.where(is_winch, (setpoints["bias"] - least) / span, setpoints["level"])
        is_altered = (controller.supervisor.limited != 0) | (reflexes["trim"] != 0) | (reflexes["coasting"] != 0)
        is_altered |= np.minimum(reflexes["ceiling"], reflexes["force_limit"]) <= np.maximum(
            setpoints["bias"], controller.stiffness.force
        )
        is_altered |= np.abs(controller.stiffness.muscles["blend"]) > _FADED * span
        passed = np.where(is_altered, np.where(is_winch, np.nan, drive.muscles), asked)
        passed[drive.latched] = np.nan
        passed, asked = np.where(setpoints["mode"] == modes, [passed, asked], np.nan)
        return {"position": passed, "effort": asked}

    def is_in_use() -> bool:
        return controller.phase is Phase.ACTIVE and bool((setpoints["mode"] == modes).any())

    return State(topics.ACTIVATIONS, loop.robot.muscle_names, fields, when=is_in_use)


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
        commanded_activations(loop),
        State(topics.ESTIMATES, joints, estimate),
        _of_views(topics.COMMANDED, joints, position=controller.reference.motion[0]),
    ]


def _of_views(topic: str, names: list[str], **views: Floats) -> State:
    return State(topic, names, lambda: views)


def _channel(loop: Loop, channel: str, field: str) -> dict[str, Floats]:
    return {field: loop.readings.channels[channel]}


def _wrench(loop: Loop, channel: str) -> dict[str, Floats]:
    return {f"wrench.{name}": loop.readings.channels[channel][index : index + 1] for index, name in enumerate(WRENCH)}


def _pixels(loop: Loop, channel: str) -> dict[str, Floats]:
    return {"data": np.clip(np.rint(np.ravel(loop.readings.channels[channel])), 0, 255)}
