"""From a muscle's sensed tension to the stretch of its elastic element, for many samples at once."""

from typing import NamedTuple

import numpy as np

from myoloop.body.robot import Actuator, Robot, series_stretch
from myoloop.body.winch import dry_friction, elastic_stiffness
from myoloop.jit import Floats, Records, kernel

_DRAG_DOUBT = 0.3  # the variance of a drag that is thought to be zero
_NOISE_LEFT = 0.5  # of the sensors', in a smoothed sample


class Wires(NamedTuple):
    """Each is (S, M)."""

    tensions: Floats  # at the bone, f/(1 + μ·drag), in N
    stretches: Floats  # n in m
    compliances: Floats  # ∂n/∂f in m/N
    variances: Floats  # of the tension at the bone, from noise and from doubt about the drag


def wires(robot: Robot, sensed: Floats, drags: Floats) -> Wires:
    return Wires(*_wires(robot.muscles, robot.sensors.tension_noise, np.nan_to_num(sensed), drags))


@kernel
def _wires(muscles: Records, noise: float, sensed: Floats, drags: Floats) -> Floats:
    out = np.zeros((4, *sensed.shape))
    for sample in range(len(sensed)):
        for index, muscle in enumerate(muscles):
            drag, friction = drags[sample, index], muscle.guide_friction
            tension = max(sensed[sample, index], 0.0) / (1.0 + friction * drag)
            out[0, sample, index], out[1, sample, index] = tension, series_stretch(muscle, tension)
            out[3, sample, index] = (_NOISE_LEFT * noise) ** 2
            if muscle.actuator == Actuator.WINCH:
                out[2, sample, index] = 1.0 / elastic_stiffness(muscle, tension)
                doubted = friction * tension + (0.0 if muscle.tension_sensor else dry_friction(muscle, tension))
                out[3, sample, index] += doubted**2 * _DRAG_DOUBT * (1.03 - drag**2)
    return out
