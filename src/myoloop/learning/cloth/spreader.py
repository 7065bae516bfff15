"""Learning to spread the cloth, and spreading it, with nothing but the robot's sensors to go by."""

from collections.abc import Callable, Iterator

import numpy as np

from myoloop.body.robot import Robot
from myoloop.errors import InputError, Refused
from myoloop.jit import Floats
from myoloop.learning.cloth.planning import cloth_channels, imagine, search, seen_spread, spread_at_the_end
from myoloop.learning.cloth.swings import SHAPE, Swings, at_one_stiffness
from myoloop.learning.dynamic.port import Port, is_at_home
from myoloop.schema.dynamic.schema import DynamicSchema
from myoloop.schema.dynamic.trace import Trace
from myoloop.schema.dynamic.training import train_dynamic

MOST_SWINGS, ENOUGH = 5, 0.92  # the second is a share of the cloth, seen over the table
_BABBLED = 60  # swings
_ROUNDS = ((25, 0.15), (25, 0.12), (20, 0.08))  # of planned swings: how many, and the σ of the noise on them
SWINGS_PER_HEAP = 4
_READY = (0.25, 1.0, 1.0, 0.0)  # the hanger is some 5 cm over the table's near edge
_PAST_THE_TABLE = [(-0.3, 1.9, 1.0, 0.0), (0.6, 1.6, 1.0, 0.0), _READY]  # from home


class Spreader:
    """Call `approach` first. The port has `cloth_channels`, and `order` tells the scene what to do.

    Attributes:
        traces: one for each swing that was practised.
        schema: trained on them all, or None.
    """

    def __init__(self, robot: Robot, port: Port, order: Callable[[str], None], seed: int = 0) -> None:
        if port.channels != cloth_channels(robot):
            raise InputError("the port must have the channels that `cloth_channels` gives")
        self._robot, self._port, self._order = robot, port, order
        self.swings, self._random = Swings(robot), np.random.default_rng(seed)
        self.traces: list[Trace] = []
        self.schema: DynamicSchema | None = None
        self._is_at_the_table = False

    def approach(self) -> None:
        """Lift the hanger from home, past the table's edge and over it."""
        if not is_at_home(self._port, self._robot):
            raise Refused("the arm must start at home: from elsewhere it might strike the table")
        self._is_at_the_table = False
        for command in self.swings.through(self._port.command, [1, 2, 3], _PAST_THE_TABLE, 30):
            self._port.step(command)
        self._is_at_the_table = True

    def crumple(self, heap: int | None = None) -> None:
        """Have the cloth bunched into the heap of that number, or a new one, and wait until it lies still."""
        ready = self.swings.through(self._port.command, [0.3, 1.5], [_READY] * 2, 15)
        self.run(ready[:3])
        self._order(f"crumple {self._random.integers(2**62) if heap is None else heap}")
        self.run(ready[3:])

    def learn(self) -> Iterator[float]:
        """Babble, and then practise what the schema plans. After each round, yield the mean spread seen in it."""
        yield self.practise(_BABBLED, lambda: self._random.random(SHAPE))
        for count, sigma in _ROUNDS:
            yield self.practise(count, self.plan, sigma)

    def practise(self, count: int, choose: Callable[[], Floats], sigma: float = 0.0) -> float:
        """Make the chosen swings, with noise, and train a new schema. Return the mean spread seen."""
        for index in range(count):
            if index % SWINGS_PER_HEAP == 0:
                self.crumple()
            self.traces.append(self.swing(self._random.normal(choose(), sigma).clip(0, 1)))
        self.schema = train_dynamic(self._robot, self.traces, int(self._random.integers(2**31)))
        return float(np.mean([spread_at_the_end(trace.readings) for trace in self.traces[-count:]]))

    def plan(self, is_stiffness_free: bool = True) -> Floats:
        """The swing that the schema expects most of, from here. If not free, one stiffness is chosen for all of it."""
        if (schema := self.schema) is None:
            raise InputError("there is no schema to plan on: `learn` first")
        start, reading = self._port.command, self._port.reading
        allowed = np.asarray if is_stiffness_free else at_one_stiffness

        def merits(swings: Floats) -> Floats:
            return spread_at_the_end(imagine(schema, start, reading, self.swings.commands(start, allowed(swings))))

        return allowed(search(merits, np.full(SHAPE, 0.5), self._random))

    def spread(self, choose: Callable[[], Floats] | None = None) -> int:
        """Make planned swings, or those chosen, until the image shows the cloth spread. Return how many it made."""
        count = 0
        while count < MOST_SWINGS and self._seen() < ENOUGH:
            self.swing((choose or self.plan)())
            count += 1
        return count

    def swing(self, swing: Floats) -> Trace:
        """Make one swing, of `SHAPE`, and wait for the cloth to settle."""
        if not (isinstance(swing, np.ndarray) and swing.shape == SHAPE and ((swing >= 0) & (swing <= 1)).all()):
            raise InputError(f"a swing must be an array of shape {SHAPE}, with values from 0 to 1")
        return self.run(self.swings.commands(self._port.command, swing))

    def run(self, commands: Floats) -> Trace:
        """Send (T, U) commands, one in each period."""
        if not self._is_at_the_table:
            raise Refused("the hanger is still under the table: `approach` first")
        self._port.take()
        for command in commands:
            self._port.step(command)
        return self._port.take()

    def _seen(self) -> float:
        if np.isnan(share := seen_spread(self._port.reading)):
            raise Refused("the camera gives no image, so there is no telling how the cloth lies")
        return float(share)
