"""Opening `hand`, grasping with it and practising, from its sensors alone. `order` tells the scene what to do."""

from itertools import cycle, islice
from pathlib import Path

import numpy as np

import myoloop
from myoloop.backends.scenes.grasp import THINGS
from myoloop.learning.dynamic.babbling import babble_lengths
from myoloop.schema.dynamic import load_channels

HAND = myoloop.load_robot("hand")
CHANNELS = load_channels(Path(__file__).with_name("channels") / "hand.yaml", HAND)
WRIST, FINGERS = slice(0, 3), slice(3, 8)  # of the muscles
ARMS = HAND.muscle_jacobian(HAND.home)[:, :2]  # m, about the wrist's two axes
GRIP = np.array([50.0, 28.0, 28.0, 28.0, 28.0])  # N in each flexor: the thumb opposes four fingers
WRIST_TENSION = 15.0  # N in its flexor
OPENING, CLOSING, SETTLING = 15, 30, 5  # periods
ROUND = 20.0  # s of practice with one grasp
SWAY, PUSH = np.array([0.3, 0.15]), 3.0  # rad of the wrist's two joints, and N


def straight(pulls):
    """The commands that, by the robot file, keep the wrist straight while the fingers' flexors pull so many N."""
    extensors = np.linalg.solve(ARMS[1:3].T, -WRIST_TENSION * ARMS[0] - pulls @ ARMS[FINGERS])
    tensions = np.array([WRIST_TENSION, *extensors, *pulls])
    stretch = np.log1p(tensions / HAND.muscles["elastic_scale"]) / HAND.muscles["elastic_rate"]
    return HAND.muscle_lengths(HAND.home) - stretch - (tensions - HAND.min_tension) / CHANNELS.stiffness


def grasp(port, order, name):
    """Open, be given an object, and close each finger until its flexor pulls `GRIP`. The port's trace starts anew."""
    order("take")
    start, command, aim = port.command, straight(HAND.min_tension[FINGERS]), np.zeros(2)
    for period in range(OPENING):
        port.step(start + min(2 * (period + 1) / OPENING, 1) * (command - start))
    order(f"give {name}")
    port.take()
    for _ in range(CLOSING):
        pulls = port.read("tension")[FINGERS]
        command[FINGERS] -= 0.004 * (1 - pulls / GRIP)
        aim -= 0.3 * port.read("wrist")
        command[WRIST] = straight(pulls)[WRIST] + ARMS[WRIST] @ aim
        port.step(command)
    for _ in range(SETTLING):
        port.step(command)


def practice(port, order, seconds, seed=0):
    """Yield a trace for each grasp, of each object in turn, with random commands once it is held."""
    for count, name in enumerate(islice(cycle(THINGS), int(seconds / ROUND))):
        grasp(port, order, name)
        babble_lengths(port, ROUND - (OPENING + CLOSING + SETTLING) * CHANNELS.period, 1000 * seed + count)
        yield port.take(name)


def holding(port, angles):
    """The targets and weights that keep the contact forces as they are, while the wrist goes through (W, 2) angles."""
    wrist = dict(zip(CHANNELS.commands[WRIST], (port.command[WRIST] + angles @ ARMS[WRIST].T).T, strict=True))
    first = {f"contact/{name}": port.read(f"contact/{name}").item() for name in HAND.contact_names}
    return first | wrist, dict.fromkeys(wrist, np.inf)  # which dictates those commands, and leaves the fingers' free


def disturbances(seed, seconds=15.0):
    """Return each period's time from now, the wrist's (W, 2) angles then, and the order of a push, or None."""
    random, times = np.random.default_rng(seed), CHANNELS.period * np.arange(round(seconds / CHANNELS.period))
    angles = SWAY * random.choice([-1, 1], 2) * np.sin(2 * np.pi * times[:, None] / random.uniform(4, 8, 2))
    pushes = [None] * len(times)
    for period in range(10, len(times) - 20, 35):
        x, y, z = PUSH * (way := random.normal(size=3)) / np.linalg.norm(way)
        pushes[period] = f"push {x:.3f} {y:.3f} {z:.3f} 2"
    return times, angles, pushes
