"""Driving the car of the scene `pedal` at a wanted speed, by planning on a dynamic schema of ankle and car."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

import numpy as np

from myoloop.backends.scenes.pedal import town_speeds
from myoloop.body.robot import Robot
from myoloop.errors import InputError, MyoloopError, Refused
from myoloop.jit import Floats
from myoloop.learning.dynamic.babbling import random_commands
from myoloop.learning.dynamic.port import Port, is_at_home
from myoloop.schema.dynamic import Channels, DynamicSchema, Follower, Goal, Planner, retrained, train_dynamic
from myoloop.schema.dynamic.channels import Network

# The tibialis stays at its longest, and so only keeps its wire taut: the pedal's spring lifts the foot.
CHANNELS = Channels(
    sensors={"speed": "sensors/car.position"},
    muscles={"soleus": (-0.041, -0.008), "tibialis": (0.0, 0.03)},
    stiffness=100_000.0,
    network=Network(units=24, steps=2000, restraint=0.1),
)
_HORIZON, _WEIGHT, _EFFORT = 20, 1000.0, 0.3  # the weight is large since 0.04 m/s is a hundredth of the speed's spread
_URGE, _JITTER = 0.003, 0.0012  # m of soleus per m/s, and m
_STANDING, _FAR_OFF = 0.3, 1.0  # m/s
_PRESS = np.array([-0.006, 0.0])  # m from the usual command
_EASING = 5  # periods

Speeds = Callable[[Floats], Floats]  # in m/s, at some times in s


class Pedalling:
    """Making one lets the pedal go, which takes half a second. After a `drive`, the foot stays where it is."""

    def __init__(self, port: Port, schema: DynamicSchema) -> None:
        _require_pedal(port.channels, "port")
        _require_pedal(schema.channels, "schema")
        self._port, self._follower = port, Follower(schema)
        self._planner = Planner(self._follower, horizon=_HORIZON, effort=_EFFORT)
        self._released = schema.command_scales.highest
        self.let_go()

    def let_go(self) -> None:
        """Lift the foot, so that the car brakes."""
        self._planner.forget()
        _ease(self._port, self._released)

    def letting_go_on_error(self) -> AbstractContextManager[None]:
        """For a caller's own work between drives. `drive` does so itself."""
        return _letting_go_on_error(self._port, self._released)

    def drive(self, speeds: Speeds, seconds: float, past: float = 0.0) -> None:
        """Follow `speeds` for that long, from the time `past` of theirs."""
        port, period = self._port, self._port.channels.period
        start = port.time
        with self.letting_go_on_error():
            while port.time < start + seconds - period / 2:
                ahead = period * np.arange(1, _HORIZON + 1)
                self._step(port.time + ahead, speeds(past + port.time - start + ahead))

    def _step(self, times: Floats, wanted: Floats) -> None:
        port, schema = self._port, self._follower.schema
        scales, speed = schema.command_scales, port.read("speed")
        self._follower.update(port.command, speed)
        if not speed[0] < wanted[0] + _FAR_OFF:  # too fast or unknown: let go, whatever the schema thinks
            self._planner.forget()
            port.step(np.minimum(port.command + scales.fastest, scales.highest))
            return
        # No small change moves a braked car, so there the plan must start from a press.
        is_stuck = speed[0] < max(_STANDING, wanted[0] - _FAR_OFF)
        shares = np.minimum(np.arange(1, _HORIZON + 1) / 3, 1)[:, None]
        guess = port.command + shares * (scales.mean + _PRESS - port.command) if is_stuck else None
        port.step(self._planner.plan(port.time, Goal(schema, {"speed": wanted}, times, {"speed": _WEIGHT}), guess))


def learn_pedal(
    port: Port, robot: Robot, seed: int = 0, babbling_time: float = 300.0, rounds: Sequence[float] = (90.0, 90.0)
) -> DynamicSchema:
    """Babble from a foot at home, and train again after each of some `rounds` of driving, in s.

    A planner seeks out the commands that its schema misjudges, so it must learn from its own driving too.
    The pedal is let go before each training, and so the car is left braking.
    """
    _require_pedal(port.channels, "port")
    if not is_at_home(port, robot):
        raise Refused("the foot must start at home: it takes the lengths that stand for those of a released pedal")
    speeds, start = town_speeds([seed, 5], babbling_time + sum(rounds) + 2 * len(rounds)), port.time
    released = port.command + np.array([0.0, port.channels.muscles["tibialis"][1]])
    _ease(port, released)
    port.take()
    with _letting_go_on_error(port, released):
        _babble(port, speeds, babbling_time, seed)
    _ease(port, released)
    traces = [port.take()]
    schema = train_dynamic(robot, traces, seed)
    for seconds in rounds:
        Pedalling(port, schema).drive(speeds, seconds, port.time - start)
        _ease(port, released)
        traces.append(port.take())
        schema = retrained(schema, traces, seed=seed)
    return schema


def _babble(port: Port, speeds: Speeds, seconds: float, seed: int) -> None:
    """Large, small and jittery moves in turn. They lean towards the `speeds`, or the car would stand or run away."""
    first, random, period = port.command, np.random.default_rng([seed, 4]), port.channels.period
    low, high = first[0] + np.array(port.channels.muscles["soleus"])
    commands, middle, lean = random_commands(port.channels, first, seed), (low + high) / 2, 0.0
    for time in np.arange(0, seconds, period):
        lean += 0.2 * (_URGE * np.clip(port.read("speed")[0] - speeds(time) + 0.5, -5, 5) - lean)
        move = (0.6 + 0.4 * np.sin(time / 5)) * (next(commands)[0] - middle)
        jitter = random.normal(0, _JITTER * max(np.sin(time / 1.7), 0))
        port.step([np.clip(middle + lean + move + jitter, low, high), first[1]])


def _require_pedal(channels: Channels, owner: str) -> None:
    ours, given = ((x.commands, x.stiffness, x.period, x.sensors.get("speed")) for x in (CHANNELS, channels))
    if given != ours:
        raise InputError(f"the {owner} must have the muscles, stiffness, period and speed of `pedalling.CHANNELS`")


@contextmanager
def _letting_go_on_error(port: Port, released: Floats) -> Iterator[None]:
    """A command that expires becomes a hold, and a held pedal drives on."""
    try:
        yield
    except BaseException:
        with suppress(MyoloopError):  # a robot that has stopped takes no commands
            _ease(port, released)
        raise


def _ease(port: Port, goal: Floats) -> None:
    for command in np.linspace(port.command, goal, _EASING + 1)[1:]:
        port.step(command)
