"""The maximum speed reflex: swings asked to arrive at once, with it and with `speed.when = never`.

The target is measured on the downswing, in which shoulder and elbow extend together through 90% of their ranges. On
each body it is made three times: straight down, and twice with a sideways lift drawn from each half of that range.
Other swings are made once, on a body each, to show where the reflex has nothing to offer.
"""

import time
from typing import NamedTuple

import numpy as np
from _harness import print_table

import myoloop
from myoloop.reflexes.mask_search import MaskSearch
from myoloop.sparse import analyse

RATE, POISING, WATCHED, AT_ONCE = 1000, 3.0, 2.6, 0.05
LOW, HIGH = 0.05, 0.95  # shares of a joint's range
ARRIVED = 0.95  # share of the way
RANDOM_SWINGS = 15
OFF = {"when": "never"}
DOWN = {"shoulder_pitch": (HIGH, LOW), "elbow": (HIGH, LOW)}
OTHERS = {
    "upswing": {"shoulder_pitch": (LOW, HIGH), "elbow": (LOW, HIGH)},
    "shoulder_down": {"shoulder_pitch": (HIGH, LOW)},
    "shoulder_up": {"shoulder_pitch": (LOW, HIGH)},
    "shoulder_out": {"shoulder_roll": (LOW, HIGH)},
    "elbow_extension": {"elbow": (HIGH, LOW)},
    "elbow_flexion": {"elbow": (LOW, HIGH)},
}


class Run(NamedTuple):
    scores: dict[str, float]
    speeds: np.ndarray  # of the fastest joint, on each tick


def postures(robot, shares):
    """(2, N) the start and goal of a swing. Joints that are not named stay at home."""
    ends = np.array([robot.home] * 2)
    for name, pair in shares.items():
        joint = robot.joint_names.index(name)
        ends[:, joint] = np.interp(pair, [0, 1], robot.joint_limits[joint])
    return ends


def swing(robot, seed, ends, settings):
    (start, goal), rows = ends, []
    with myoloop.open_backend("mujoco", robot, rate=RATE, worn=seed) as body:
        loop = myoloop.Loop(body)
        loop.send(myoloop.Tune("speed", settings))
        loop.send(myoloop.JointTrajectory(robot.joint_names, [POISING - 1], [start]))
        loop.run(POISING)
        loop.controller.submit(myoloop.JointTrajectory(robot.joint_names, [AT_ONCE], [goal]))
        for _ in range(round(WATCHED * RATE)):
            loop.step()
            wanted, actuators = loop.controller.reference.motion, body.actuators
            rows.append(
                (body.true_joints(), wanted[:2].copy(), actuators["tension"].max(), actuators["velocity"].copy())
            )
    true, wanted, tensions, spools = map(np.array, zip(*rows, strict=True))
    speeds = np.abs(np.gradient(true, 1 / RATE, axis=0))[:, goal != start].max(axis=1)
    # A worn body's ends are off by degrees, so arrival and overshoot are judged by where it comes to rest.
    rest = true[-RATE // 4 :].mean(axis=0)
    progress = (true - true[0]) @ (rest - true[0]) / np.sum((rest - true[0]) ** 2)
    is_stopped = loop.controller.stop_reason is not None
    is_moving = wanted[:, 1].any(axis=1) | is_stopped
    scores = {
        "peak_rad_s": speeds.max(),
        "planned_rad_s": np.abs(wanted[:, 1]).max(),
        "arrival_s": np.argmax(progress > ARRIVED) / RATE,
        "tracking_rms_deg": np.degrees(np.sqrt(np.mean((true - wanted[:, 0])[is_moving] ** 2))),
        "end_error_deg": np.degrees(np.abs(rest - goal).max()),
        "overshoot_deg": np.degrees(((true - rest) * np.sign(goal - start)).max()),
        "peak_tension_n": tensions.max(),
        "spool_m_s": np.abs(spools).max(),
        "stops": float(is_stopped),
    }
    return Run(scores, speeds)


def gains(runs, baselines, key="peak_rad_s"):
    return np.array(
        [100 * (run.scores[key] / plain.scores[key] - 1) for run, plain in zip(runs, baselines, strict=True)]
    )


def corners(robot, random):
    """(2, N) a swing of every joint from one end of its range to the other, each in a direction drawn at random."""
    return postures(robot, {name: random.permutation([LOW, HIGH]) for name in robot.joint_names})


def search_times(robot, random, count=20):
    """The longest whole search and the longest piece of one, in s, over swings of every joint."""
    search = MaskSearch(robot, analyse(robot.layout.row_start, robot.layout.columns, len(robot.joints)))
    each, searches = np.ones(len(robot.muscles)), []
    for _ in range(count):
        search.begin(*corners(robot, random), 0.8, 0.04 * each, 0.9 * each, np.inf * each)
        is_over, times = False, [time.thread_time()]
        while not is_over:
            is_over = search.advance()
            times.append(time.thread_time())
        searches.append(np.diff(times))
    return max(map(sum, searches)), max(map(max, searches))


def measure(robot, seeds: list[int], random: np.random.Generator, axes) -> dict[str, float]:
    def runs(cases, settings):
        return [swing(robot, seed, ends, settings) for seed, ends in cases]

    straight = [(seed, postures(robot, DOWN)) for seed in seeds]
    cases = straight + [
        (seed, postures(robot, DOWN | {"shoulder_roll": (LOW, random.uniform(*half))}))
        for half in ((LOW, 0.5), (0.5, HIGH))
        for seed in seeds
    ]
    plain, fast = runs(cases, OFF), runs(cases, {})
    gain = gains(fast, plain)
    results = {
        "speed_gain_pct": gain.mean(),
        "speed_worst_gain_pct": gain.min(),
        "speed_straight_gain_pct": gain[: len(seeds)].mean(),
        "speed_planned_gain_pct": gains(fast, plain, "planned_rad_s").mean(),
    }
    compared = {"baseline_": plain, "": fast} | {
        f"{method}_": runs(cases, {"method": method}) for method in ("inhibition", "elongation")
    }
    rows = []
    for prefix, group in compared.items():
        means = {key: np.mean([run.scores[key] for run in group]) for key in plain[0].scores}
        rows.append((prefix.rstrip("_") or "both", gains(group, plain).mean(), *means.values()))
        if group is plain or group is fast:
            results |= {f"speed_{prefix}{key}": value for key, value in means.items()}
        else:
            results[f"speed_{prefix}gain_pct"] = rows[-1][1]
    print_table("Downswings", ["method", "gain_pct", *plain[0].scores], rows)

    swings = [postures(robot, shares) for shares in OTHERS.values()]
    swings += [corners(robot, random) for _ in range(RANDOM_SWINGS)]
    cases = [(seeds[index % len(seeds)], ends) for index, ends in enumerate(swings)]
    named, drawn = np.split(gains(runs(cases, {}), runs(cases, OFF)), [len(OTHERS)])
    others = {f"speed_{name}_gain_pct": value for name, value in zip(OTHERS, named, strict=True)}
    others |= {"speed_random_gain_pct": drawn.mean(), "speed_random_gaining_pct": 100 * np.mean(drawn > 5)}
    for name, model in (("arm", robot), ("humanoid", myoloop.load_robot("humanoid"))):
        whole, piece = search_times(model, random)
        others |= {f"speed_search_{name}_ms": 1e3 * whole, f"speed_search_piece_{name}_us": 1e6 * piece}
    print_table("Other swings, and the search", ["key", "measured"], list(others.items()))

    for group, colour, label in ((plain, "0.6", "reflex off"), (fast, "C3", "reflex on")):
        lines = axes.plot(
            np.arange(len(group[0].speeds)) / RATE, np.transpose([run.speeds for run in group]), colour, lw=0.7
        )
        lines[0].set_label(label)
    axes.set(title="Maximum speed: downswings", xlabel="time from the command (s)", ylabel="fastest joint (rad/s)")
    axes.legend()
    return {key: float(value) for key, value in (results | others).items()}
