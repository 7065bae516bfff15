"""The test pendulum in a wind, its dynamic schema, and a cost that misbehaves on demand."""

import functools
import os
import time
from pathlib import Path

import numpy as np
from rig import ROBOTS, robot

import myoloop
from myoloop.learning.dynamic.babbling import babble_lengths
from myoloop.learning.dynamic.port import LoopPort
from myoloop.schema.dynamic import load_channels, train_dynamic

FILE, PENDULUM = str(ROBOTS / "pendulum.yaml"), robot("pendulum.yaml")
CHANNELS_FILE = ROBOTS.with_name("channels") / "pendulum.yaml"
CHANNELS = load_channels(CHANNELS_FILE, PENDULUM)
QUICK = ["--backend=mujoco", "--rate=200"]
WINDS = {"calm": 0.0, "gale": 0.5}  # N m


class Wind(myoloop.Scene):
    has_objects, torque = False, 0.0
    sensors = {"vane": (1, 2)}  # noqa: RUF012

    def sense(self, random):
        return {"vane": np.array([7.0, 400 * self.torque])}

    def act(self, words):
        if words not in WINDS:
            raise myoloop.Refused(f"no such weather: {words}")
        self.torque = WINDS[words]

    def step(self, dt):
        self.data.qfrc_applied[0] += self.torque


def local_port(wind="calm", body=PENDULUM):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", body, rate=200, scene="swinging:Wind"))
    loop.backend.scene.act(wind)
    loop.find_posture()
    return LoopPort(loop, CHANNELS)


@functools.cache
def trace(wind, seed=0, seconds=20):
    babble_lengths(port := local_port(wind), seconds, seed)
    return port.take(wind)


@functools.cache
def schema():
    return train_dynamic(PENDULUM, [trace(wind, seed) for seed, wind in enumerate(WINDS)])


def moody_cost(forecast):
    """It costs nothing, but fails or hangs while the file that MOOD names says so."""
    mood = Path(os.environ["MOOD"])
    while mood.read_text() == "hang":
        time.sleep(0.01)
    if mood.read_text() == "fail":
        raise ZeroDivisionError("a slip")
    return 0.0, np.zeros_like(forecast.values)
