"""The cloth task, on one worn body. Run by itself, it tunes the fixed swing again."""

from functools import partial
from itertools import cycle

import numpy as np
from scipy.interpolate import make_interp_spline

import myoloop
from myoloop.learning.cloth.planning import best_swing, cloth_channels, peak_speed, seen_spread
from myoloop.learning.cloth.spreader import Spreader
from myoloop.learning.cloth.swings import PERIOD, PERIODS
from myoloop.learning.dynamic.port import LoopPort

STARTS, DASHES, DASHES_PRACTISED = 8, 5, 24
SLOWED = 4  # times
# The best that `tune` found in 720 swings, scored by the truth: over five times what one body's schema learns from.
FIXED_SWING = np.array([])


class Rig:
    """A worn arm at its table. As the loop's witness, it keeps the true peak of any joint's speed."""

    def __init__(self, seed: int) -> None:
        robot, self.peak = myoloop.load_robot("arm"), 0.0
        self.loop = myoloop.Loop(myoloop.open_backend("mujoco", robot, worn=seed, scene="cloth"))
        self.scene, self.port = self.loop.backend.scene, LoopPort(self.loop, cloth_channels(robot))
        self.spreader = Spreader(robot, self.port, self.scene.act, seed)

    def witness(self, readings, drive) -> None:
        self.peak = max(self.peak, np.abs(self.loop.backend.data.qvel).max())

    def after_tick(self) -> None:
        pass

    def covered(self) -> float:
        return 100 * self.scene.spread(self.scene.state())

    def attempt(self, action) -> dict[str, float]:
        """From a new heap. The cloth has another 2 s to come to rest, or to slide off, before it is scored."""
        self.spreader.crumple()
        start = {"start": self.covered(), "start_seen": 100 * seen_spread(self.port.reading)}
        self.loop.witness, self.peak = self, 0.0
        swings, self.loop.witness = action(), None
        self.spreader.run(np.tile(self.port.command, (round(2 / PERIOD), 1)))
        return start | {"spread": self.covered(), "swings": swings, "peak": self.peak}

    def attempts(self, count: int, action) -> dict[str, np.ndarray]:
        rows = [self.attempt(action) for _ in range(count)]
        return {key: np.array([row[key] for row in rows]) for key in rows[0]}

    def swing(self, choose, slowed: int = 1) -> int:
        commands = np.vstack([self.port.command, self.spreader.swings.commands(choose())])
        periods = np.arange(1, slowed * PERIODS + 1) / slowed
        self.spreader.run(make_interp_spline(np.arange(PERIODS + 1), commands, k=1)(periods))
        return 1


def trial(seed: int) -> dict:
    rig = Rig(seed)
    spreader, began = rig.spreader, rig.port.time
    list(spreader.learn())
    data_time = rig.port.time - began

    planned = rig.attempts(STARTS, spreader.spread)
    fixed = rig.attempts(STARTS, partial(spreader.spread, lambda: FIXED_SWING))
    rigid = rig.attempts(STARTS, partial(spreader.spread, partial(spreader.plan, is_stiffness_free=False)))
    slow = rig.attempts(2, partial(rig.swing, spreader.plan, SLOWED))

    # Swings that are planned for speed alone. Both kinds are practised in turn, and then planned on the one schema.
    dashes, began = [partial(spreader.plan, peak_speed, is_free) for is_free in (True, False)], rig.port.time
    turns = cycle(dashes)
    spreader.practise(DASHES_PRACTISED, lambda: next(turns)(), 0.05)
    data_time += rig.port.time - began
    free, held = (rig.attempts(DASHES, partial(rig.swing, dash))["peak"].mean() for dash in dashes)

    return {
        "cloth_spread_pct": planned["spread"].mean(),
        "cloth_swings": planned["swings"].mean(),
        "cloth_start_pct": planned["start"].mean(),
        "cloth_start_seen_pct": planned["start_seen"].mean(),
        "cloth_fixed_swing_pct": fixed["spread"].mean(),
        "cloth_fixed_swings": fixed["swings"].mean(),
        "cloth_slow_swing_pct": slow["spread"].mean(),
        "cloth_one_stiffness_pct": rigid["spread"].mean(),
        "cloth_spreading_speed_gain_pct": 100 * (planned["peak"].mean() / rigid["peak"].mean() - 1),
        "cloth_peak_speed_rad_s": free,
        "cloth_stiffness_speed_gain_pct": 100 * (free / held - 1),
        "cloth_data_s": data_time,
        "record": {
            "crumpled": planned["start"],
            "slowed": slow["spread"],
            "fixed": fixed["spread"],
            "planned": planned["spread"],
        },
    }


def plot(axes, record: dict) -> None:
    names = ["crumpled", "slowed", "fixed", "planned"]
    for place, name in enumerate(names):
        axes.plot(place + np.linspace(-0.2, 0.2, len(record[name])), record[name], "o", markersize=4)
    axes.axhline(80, color="grey", linestyle=":")
    axes.set(xticks=range(len(names)), xticklabels=names, ylim=(0, 105), ylabel="cloth on the table (%)", title="Cloth")


def tune() -> np.ndarray:
    """One swing for all bodies, which is tried from a new heap on each of six in turn."""
    rigs = cycle([Rig(seed) for seed in range(10, 16)])

    def merits(swings: np.ndarray) -> np.ndarray:
        pairs = zip(swings, rigs, strict=False)
        return np.array([rig.attempt(partial(rig.swing, swing.copy))["spread"] for swing, rig in pairs])

    return best_swing(merits, np.random.default_rng(0), population=60, generations=12)


if __name__ == "__main__":
    print(tune().round(2).tolist())
