"""The load of the scene `wheel`: learning it by feel, and a reflex that bears it."""

import math
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from myoloop.backends.scenes.wheel import knob_angle, knob_lever
from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats, Records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.settings import declared, setting

_UPDATE_TIME = 0.01  # s
_CREEP = 0.1  # rad/s, below which the wheel's friction is only partly counted
_TERMS = ["centring", "centring_angle", "friction", "damping"]


class WheelLoadSettings(ReflexSettings):
    centring: float = setting(0.0, "N·m", "The most with which the wheel turns back", 0, 5)
    centring_angle: float = setting(1.0, "rad", "Where that is 76% reached", 0.1, 10)
    friction: float = setting(0.0, "N·m", "Its dry friction", 0, 2)
    damping: float = setting(0.0, "N·m·s", "Its viscous friction", 0, 1)


class WheelLoad(Reflex):
    """Adds the torque that the planned turn of the wheel needs. It acts only if `when` is `always`.

    Switch it on with the hand on the knob, within half a turn of straight ahead, and off before the hand lets go.
    """

    name = "wheel_load"
    declaration = WheelLoadSettings
    saved = ("_memory",)
    acts_in = frozenset[Situation]()
    moves_joints = False

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        if view.robot.end_effector is None:
            raise InputError(f"reflex {self.name} needs a robot with an `end_effector`")
        self._tip, self._memory = view.robot.end_effector, np.zeros(2)  # the s since an update, and the wheel's angle

    def update(self) -> None:
        memory, view = self._memory, self.view
        memory[0] += view.dt
        if memory[0] < _UPDATE_TIME:
            return
        geometry, (posture, velocity, _) = view.estimator.geometry, view.reference.motion
        jacobian = geometry.site_jacobian(self._tip)
        angle = knob_angle(geometry.data.site_xpos[self._tip] + jacobian @ (posture - geometry.posture))
        if self.gates.any():  # count whole turns
            angle = memory[1] + math.remainder(angle - memory[1], math.tau)
        memory[:] = 0.0, angle
        turning = knob_lever(angle) @ jacobian / np.sum(knob_lever(angle) ** 2)  # the wheel's angle per joint angle
        torque = _load(angle, turning @ velocity, *self.tuning[0][_TERMS].item()) * turning
        self.asks["pull"] = -np.linalg.lstsq(geometry.dense_jacobian().T, torque)[0]


def felt_load(body: Robot, times: Floats, postures: Floats, tensions: Floats) -> dict[str, Any]:
    """The settings of `WheelLoad`, from (T, N) estimated postures and (T, M) sensed tensions while turning the wheel.

    By virtual work, the wheel takes the power that the muscles give beyond what the learned `body` needs itself.
    """
    angles = np.unwrap([knob_angle(body.tip_position(posture)) for posture in postures])
    speeds, velocities = np.gradient(angles, times), np.gradient(postures, times, axis=0)
    if (is_turning := np.abs(speeds) > 3 * _CREEP).sum() < 20:
        raise InputError("the wheel was hardly turned, so its load cannot be felt")
    geometry, own, powers = body.new_geometry(), np.zeros(len(body.joints)), []
    for posture, velocity, sensed in zip(*(rows[is_turning] for rows in (postures, velocities, tensions)), strict=True):
        geometry.update(posture)
        geometry.inverse_dynamics(velocity, np.zeros_like(velocity), own)
        reeling = -geometry.dense_jacobian() @ velocity
        powers.append(reeling @ (sensed / (1 + body.muscles["guide_friction"] * np.sign(reeling))) - own @ velocity)
    angles, speeds = angles[is_turning], speeds[is_turning]
    bounds = np.transpose([declared(WheelLoadSettings, term)[2:] for term in _TERMS])
    fit = least_squares(lambda terms: _load(angles, speeds, *terms) - powers / speeds, np.full(4, 0.5), bounds=bounds)
    return {"when": "always", **dict(zip(_TERMS, fit.x.tolist(), strict=True))}


def _load(angle: Any, speed: Any, centring: float, centring_angle: float, friction: float, damping: float) -> Any:
    return centring * np.tanh(angle / centring_angle) + friction * np.tanh(speed / _CREEP) + damping * speed
