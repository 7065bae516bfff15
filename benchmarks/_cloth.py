"""A worn `arm` learns to spread a cloth. It is compared with a fixed swing, and with swings of one stiffness."""

from functools import partial
from itertools import count

import numpy as np
from scipy.interpolate import make_interp_spline

import myoloop
from myoloop.backends.scenes.cloth import Cloth
from myoloop.learning.cloth.planning import cloth_channels, search, spread_at_the_end
from myoloop.learning.cloth.spreader import SWINGS_PER_HEAP, Spreader
from myoloop.learning.cloth.swings import JOINTS, PERIOD, PERIODS, SHAPE, at_one_stiffness
from myoloop.learning.dynamic.port import LoopPort

ARM = myoloop.load_robot("arm")
HEAPS, SLOW_HEAPS, SLOWED = 8, 2, 4  # the last is how many times slower
POPULATION, FINALISTS, FINALS = 20, 5, 2  # of a search on the robot
SWING_GENERATIONS, STROKE_GENERATIONS = 6, 8  # the first makes 130 swings in all, as the schema has
REFINING, STROKE_REPEATS = 0.15, 5  # the first is a σ
STROKE_LEAST, STROKE_MOST = np.array([[0.6, 0.4, 0, 0], [1.6, 2.1, 1, 1]])  # poses that clear the table


class Watched(Cloth):
    """Keeps the true peak speed of the joints that swing."""

    def start(self, simulator):
        super().start(simulator)
        self.peak, self._speeds = 0.0, [self.data.joint(name).qvel for name in JOINTS]

    def step(self, dt):
        super().step(dt)
        self.peak = max(self.peak, *(abs(speed[0]) for speed in self._speeds))


class Rig:
    """A worn arm at its table."""

    def __init__(self, seed):
        self.seed, self.scene = seed, Watched()
        self.loop = myoloop.Loop(myoloop.open_backend("mujoco", ARM, worn=seed, scene=self.scene))
        self.port = LoopPort(self.loop, cloth_channels(ARM))
        self.spreader = Spreader(ARM, self.port, self.scene.act, seed)
        self.spreader.approach()

    def covered(self):
        return 100 * self.scene.spread(self.scene.state())

    def attempts(self, heaps, action):
        """Every method meets the same new heaps. The cloth has 2 s more to rest, or slide off, before it is scored."""
        rows = []
        for heap in range(heaps):
            self.spreader.crumple(1000 * self.seed + heap)
            self.scene.peak = 0.0
            start, swings = self.covered(), action()
            self.spreader.run(np.tile(self.port.command, (round(2 / PERIOD), 1)))
            rows.append((start, swings, self.covered(), self.scene.peak))
        return dict(zip(("start", "swings", "spread", "peak"), np.transpose(rows), strict=True))

    def slow_swing(self):
        commands = np.vstack(
            [self.port.command, self.spreader.swings.commands(self.port.command, self.spreader.plan())]
        )
        periods = np.arange(1, SLOWED * PERIODS + 1) / SLOWED
        self.spreader.run(make_interp_spline(np.arange(PERIODS + 1), commands, k=1)(periods))
        return 1

    def stroke(self, ends):
        """Go to the first of two poses, wait, and dash to the second in 0.3 s. Return the dash's peak speed."""
        first, second = STROKE_LEAST + (STROKE_MOST - STROKE_LEAST) * ends
        commands = self.spreader.swings.through(self.port.command, [0.6, 1.0, 1.3], [first, first, second], 14)
        self.spreader.run(commands[:10])
        self.scene.peak = 0.0
        self.spreader.run(commands[10:])
        return self.scene.peak


def trial(seed):
    rig = Rig(seed)
    spreader, began = rig.spreader, rig.port.time
    list(spreader.learn())
    data_time = rig.port.time - began
    planned, slow = rig.attempts(HEAPS, spreader.spread), rig.attempts(SLOW_HEAPS, rig.slow_swing)
    rigid = rig.attempts(HEAPS, partial(spreader.spread, partial(spreader.plan, is_stiffness_free=False)))
    varied, constant = peak_speeds(rig)

    twin = Rig(seed)
    fixed = twin.attempts(HEAPS, partial(twin.spreader.spread, best_fixed_swing(twin).copy))
    return {
        "cloth_spread_pct": planned["spread"].mean(),
        "cloth_swings": planned["swings"].mean(),
        "cloth_start_pct": planned["start"].mean(),
        "cloth_fixed_swing_pct": fixed["spread"].mean(),
        "cloth_fixed_swings": fixed["swings"].mean(),
        "cloth_slow_swing_pct": slow["spread"].mean(),
        "cloth_one_stiffness_pct": rigid["spread"].mean(),
        "cloth_spreading_speed_gain_pct": 100 * (planned["peak"].mean() / rigid["peak"].mean() - 1),
        "cloth_peak_speed_rad_s": varied,
        "cloth_stiffness_speed_gain_pct": 100 * (varied / constant - 1),
        "cloth_data_s": data_time,
        "record": {
            "crumpled": planned["start"],
            "slowed": slow["spread"],
            "fixed": fixed["spread"],
            "planned": planned["spread"],
        },
    }


def best_on_the_robot(merit, first, seed, *settings):
    """The planner's search, with real tries in the schema's place. Its result and its best tries then compete again."""
    tried = []

    def merits(batch):
        tried.extend((merit(values), values) for values in batch)
        return np.array([score for score, _ in tried[-len(batch) :]])

    middle = search(merits, first, np.random.default_rng(seed), POPULATION, *settings)
    best = [values for _, values in sorted(tried, key=lambda row: -row[0])[: FINALISTS - 1]]
    return max([middle, *best], key=lambda values: sum(merit(values) for _ in range(FINALS)))


def best_fixed_swing(rig):
    """It is judged by the camera, as the schema's swings are."""
    turns = count()

    def seen(swing):
        if next(turns) % SWINGS_PER_HEAP == 0:
            rig.spreader.crumple()
        return spread_at_the_end(rig.spreader.swing(swing).readings)

    return best_on_the_robot(seen, np.full(SHAPE, 0.5), rig.seed, SWING_GENERATIONS)


def peak_speeds(rig):
    """In rad/s, of the fastest stroke with stiffness varied, and of the fastest at one stiffness.

    They are searched for on the robot, as the schema's error in a peak is larger than their difference. Both are
    refined from one stroke, so that neither is lucky in its valley.
    """

    def fastest(allowed, first, *reach):
        return allowed(best_on_the_robot(lambda x: rig.stroke(allowed(x)), first, rig.seed, STROKE_GENERATIONS, *reach))

    rough = fastest(at_one_stiffness, np.full((2, 4), 0.5))
    strokes = [fastest(allowed, rough, REFINING) for allowed in (np.asarray, at_one_stiffness)]
    return np.mean([[*map(rig.stroke, strokes)] for _ in range(STROKE_REPEATS)], axis=0)


def plot(axes, record):
    for place, shares in enumerate(record.values()):
        axes.plot(place + np.linspace(-0.2, 0.2, len(shares)), shares, "o", markersize=4)
    axes.axhline(80, color="grey", linestyle=":")
    axes.set_xticks(range(len(record)), record)
    axes.set(ylim=(0, 105), ylabel="cloth on the table (%)", title="Spreading a cloth")
