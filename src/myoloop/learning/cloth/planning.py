"""Choosing a whole swing on a dynamic schema, from what the camera shows now."""

from collections.abc import Callable

import numpy as np

from myoloop.backends.scenes.cloth.sheet import SIDE
from myoloop.backends.scenes.cloth.views import PIXEL_SIZE, PIXELS, TABLE_ROWS
from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.learning.cloth.swings import JOINTS, PERIOD, PERIODS, STIFFNESS
from myoloop.schema.dynamic.channels import Channels, Network
from myoloop.schema.dynamic.schema import DynamicSchema

_ELITE = 0.2  # the share of a generation that breeds


def cloth_channels(robot: Robot) -> Channels:
    """A reading is the image, then the estimate of the `JOINTS`' angles, and then of their speeds."""
    if not set(JOINTS) <= set(robot.joint_names):
        raise InputError(f"the cloth's swings are for `arm`, and {robot.name} lacks the joints {' and '.join(JOINTS)}")
    joints = ", ".join(JOINTS)
    return Channels(
        sensors={
            "camera": "sensors/camera.data",
            "angle": f"joint_states.position[{joints}]",
            "speed": f"joint_states.velocity[{joints}]",
        },
        muscles=dict.fromkeys(robot.muscle_names, (-0.01, 0.01)),
        stiffness=STIFFNESS,
        period=PERIOD,
        network=Network(bias_size=1, memory=1, horizon=PERIODS, steps=200),
    )


def seen_spread(readings: Floats) -> Floats:
    """The share of the cloth that (..., D) readings show over the table."""
    images = readings[..., : PIXELS**2].reshape(*readings.shape[:-1], PIXELS, PIXELS)
    return np.asarray(images[..., TABLE_ROWS, :].clip(0, 255).sum(axis=(-2, -1)) / 255 * (PIXEL_SIZE / SIDE) ** 2)


def spread_at_the_end(readings: Floats) -> Floats:
    """Of (T, ..., D) readings. More than all is a cloth near the lens, or the schema's error, and earns nothing."""
    return np.minimum(seen_spread(readings[-1]), 1.0)


def search(
    merits: Callable[[Floats], Floats],
    first: Floats,
    random: np.random.Generator,
    population: int = 100,
    generations: int = 8,
    reach: float = 0.3,
) -> Floats:
    """The cross-entropy method, from a σ of `reach` about `first`, given what scores a batch of values from 0 to 1.

    It ends amid a cloud of good ones, where a gradient would climb to a peak that only the model has.
    """
    mean, sigma = first, np.full(first.shape, reach)
    for _ in range(generations):
        drawn = random.normal(mean, sigma, (population, *first.shape)).clip(0, 1)
        elite = drawn[np.argsort(-merits(drawn))[: round(_ELITE * population)]]
        mean, sigma = elite.mean(axis=0), (sigma + np.sqrt(np.mean((elite - mean) ** 2, axis=0))) / 2
    return mean


def imagine(schema: DynamicSchema, command: Floats, reading: Floats, commands: Floats) -> Floats:
    """(T, B, D) the readings under (T, B, U) commands, from a robot at rest."""
    readings = np.full((*commands.shape[:2], len(reading)), np.nan)
    readings[0] = reading
    return schema.run(np.insert(commands, 0, command, axis=0), readings, schema.bias(None))
