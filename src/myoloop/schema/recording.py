"""What a robot's sensors read over a stretch of time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from myoloop.control.controller import Controller, Phase
from myoloop.jit import Floats

RATE = 100.0  # Hz


@dataclass(frozen=True, eq=False)
class Recording:
    """T rows at about `RATE`, in the robot's order of names. Gaps may be left. NaN is a reading that was not made.

    Attributes:
        times: (T,) rising, in s.
        lengths, tensions: (T, M) on the motor's side in m, and as sensed in N.
        estimates: (T, N) the controller's joint angles. They give velocities and a first guess, and teach nothing.
        encoders: (T, N) measured joint angles.
        marker_times, markers: (K,) rising, and (K, 3): when and where the end effector was seen.
    """

    times: Floats
    lengths: Floats
    tensions: Floats
    estimates: Floats
    encoders: Floats
    marker_times: Floats
    markers: Floats

    @property
    def duration(self) -> float:
        return float(np.ptp(self.times)) if len(self.times) else 0.0


class Recorder:
    """Collects a `Recording` from a controller in this process. It skips the ticks on which the robot is not active."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._every = controller, max(1, round(1 / (RATE * controller.dt)))
        self._rows: list[Floats] = []
        self._markers: list[list[float]] = []

    def note(self) -> None:
        """Call this after each tick."""
        controller = self._controller
        if controller.ticks % self._every or controller.phase is not Phase.ACTIVE or not controller.estimator.is_homed:
            return
        muscles, joints = controller.senses.muscles, controller.senses.joints
        is_sound = (controller.watch.muscles["fault"] == 0) & ~muscles["is_latched"]
        lengths = np.where(is_sound, muscles["length"], np.nan)
        encoders = np.where(controller.robot.joints["encoder"], joints["position"], np.nan)
        time = controller.time - muscles["age"].min()
        self._rows.append(np.hstack([time, lengths, muscles["tension"], controller.estimator.position, encoders]))

    def mark(self, position: ArrayLike, time: float | None = None) -> None:
        """The end effector was seen there, by default just now."""
        self._markers.append([self._controller.time if time is None else time, *np.asarray(position, float)])

    def take(self) -> Recording:
        """Return what has been collected, and start anew."""
        muscles, joints = len(self._controller.robot.muscles), len(self._controller.robot.joints)
        rows = np.reshape(self._rows, (-1, 1 + 2 * muscles + 2 * joints))
        markers = np.reshape(sorted(self._markers), (-1, 4))
        self._rows, self._markers = [], []
        lengths, tensions, estimates, encoders = np.split(rows[:, 1:], np.cumsum([muscles, muscles, joints]), axis=1)
        return Recording(rows[:, 0], lengths, tensions, estimates, encoders, markers[:, 0], markers[:, 1:])
