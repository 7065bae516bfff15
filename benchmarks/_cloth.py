"""A worn `arm` learns to spread a cloth. It is compared with a fixed swing, and with swings of one stiffness."""

from functools import partial
from itertools import count, cycle

import numpy as np
from scipy.interpolate import make_interp_spline

import myoloop
from myoloop.backends.scenes.cloth import Cloth
from myoloop.learning.cloth.planning import best_swing, cloth_channels, peak_speed, spread_at_the_end
from myoloop.learning.cloth.spreader import SWINGS_PER_HEAP, Spreader
from myoloop.learning.cloth.swings import JOINTS, PERIOD, PERIODS
from myoloop.learning.dynamic.port import LoopPort

ARM = myoloop.load_robot("arm")
HEAPS, SLOW_HEAPS, SLOWED = 8, 2, 4  # the last is how many times slower
POPULATION, GENERATIONS, FINALISTS, FINALS = 20, 6, 5, 2  # 130 swings in all, as the schema has
DASHES_PRACTISED, DASH_NOISE, DASHES = 32, 0.08, 6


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
            start, swings = self.covered(), action()
            self.spreader.run(np.tile(self.port.command, (round(2 / PERIOD), 1)))
            rows.append((start, swings, self.covered()))
        return dict(zip(("start", "swings", "spread"), np.transpose(rows), strict=True))

    def slow_swing(self):
        commands = np.vstack([self.port.command, self.spreader.swings.commands(self.port.command, self.spreader.plan())])
        periods = np.arange(1, SLOWED * PERIODS + 1) / SLOWED
        self.spreader.run(make_interp_spline(np.arange(PERIODS + 1), commands, k=1)(periods))
        return 1

    def peak(self, swing):
        self.scene.peak = 0.0
        self.spreader.swing(swing)
        return self.scene.peak


def trial(seed):
    rig = Rig(seed)
    spreader, began = rig.spreader, rig.port.time
    list(spreader.learn())
    data_time = rig.port.time - began
    planned, slow = rig.attempts(HEAPS, spreader.spread), rig.attempts(SLOW_HEAPS, rig.slow_swing)
    rigid = rig.attempts(HEAPS, partial(spreader.spread, partial(spreader.plan, is_stiffness_free=False)))
    varied, constant, dash_time = peak_speeds(rig)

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
        "cloth_peak_speed_rad_s": varied,
        "cloth_stiffness_speed_gain_pct": 100 * (varied / constant - 1),
        "cloth_data_s": data_time + dash_time,
        "record": {
            "crumpled": planned["start"],
            "slowed": slow["spread"],
            "fixed": fixed["spread"],
            "planned": planned["spread"],
        },
    }


def best_fixed_swing(rig):
    """The planner's search, made on the robot itself and judged by its camera. The best few are then tried again."""
    tried, turns = [], count()

    def seen(swing):
        if next(turns) % SWINGS_PER_HEAP == 0:
            rig.spreader.crumple()
        tried.append((spread_at_the_end(rig.spreader.swing(swing).readings), swing))
        return tried[-1][0]

    random = np.random.default_rng(rig.seed)
    middle = best_swing(lambda swings: np.array([*map(seen, swings)]), random, POPULATION, GENERATIONS)
    best = [swing for _, swing in sorted(tried, key=lambda row: -row[0])[: FINALISTS - 1]]
    return max([middle, *best], key=lambda swing: sum(seen(swing) for _ in range(FINALS)))


def peak_speeds(rig):
    """In rad/s, of swings planned for speed alone: with stiffness varied, and at the best one. Then the s of practice.

    The two kinds take turns, so that they share the schema, the practice and the motors' heat.
    """
    dashes, began = [partial(rig.spreader.plan, peak_speed, is_free) for is_free in (True, False)], rig.port.time
    turns = cycle(dashes)
    rig.spreader.practise(DASHES_PRACTISED, lambda: next(turns)(), DASH_NOISE)
    seconds = rig.port.time - began
    return *np.mean([[rig.peak(dash()) for dash in dashes] for _ in range(DASHES)], axis=0), seconds


def plot(axes, record):
    for place, shares in enumerate(record.values()):
        axes.plot(place + np.linspace(-0.2, 0.2, len(shares)), shares, "o", markersize=4)
    axes.axhline(80, color="grey", linestyle=":")
    axes.set_xticks(range(len(record)), record)
    axes.set(ylim=(0, 105), ylabel="cloth on the table (%)", title="Spreading a cloth")
