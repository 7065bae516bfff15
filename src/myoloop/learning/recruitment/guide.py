"""Streaming levels to a limb that is held, and ending that at once if it is not."""

from collections import deque
from contextlib import suppress
from typing import Protocol

import numpy as np

from myoloop.body.robot import JointDrive
from myoloop.control.crossing import joints_crossed
from myoloop.control.inputs import Activations, JointTrajectory
from myoloop.errors import MyoloopError, Refused
from myoloop.jit import Floats
from myoloop.learning.babbling import Watched
from myoloop.learning.recruitment.rows import Row
from myoloop.learning.recruitment.site import Chain
from myoloop.settings import Settings, setting

PERIOD = 0.02  # s between two commands
_UNHEEDED = 0.5  # s for which the robot may not show the levels that it was sent


class GuideSettings(Settings):
    ramp: float = setting(1.0, "1/s", "The speed at which levels change", 0.01, 10)
    leeway: float = setting(0.05, "rad", "How far a joint may be from the posture in which the limb is held", 1e-3, 0.3)


class Ended(MyoloopError):
    """The levels have ended before their time, and the robot holds its posture."""


class HeldLimb(Watched, Protocol):
    """A robot whose end effector is meant to be fixed to a force sensor."""

    @property
    def posture(self) -> Floats:
        """(N,) the estimate, with NaN for what is not known."""

    @property
    def frame(self) -> str:
        """The sensor's."""

    def take(self) -> list[Row]:
        """Return the rows since the last call. There are some only while levels are in force."""

    def send(self, command: Activations | JointTrajectory) -> None:
        """It may raise `Refused`."""

    def run_until(self, time: float) -> None:
        """Return at that time on its clock, or once it has `trouble`."""


class Guide:
    """A stream of levels, which stays at 0 until the robot shows that it follows, and keeps near an (N,) `posture`.

    Attributes:
        levels: (K,) the last that were sent.
    """

    def __init__(self, limb: HeldLimb, chain: Chain, posture: Floats, settings: GuideSettings, source: str) -> None:
        self._limb, self._chain, self._posture, self.settings, self._source = limb, chain, posture, settings, source
        self.levels, self._sent = np.zeros(len(chain.muscles)), deque[Floats](maxlen=round(_UNHEEDED / PERIOD))
        self.resume()

    @property
    def obstacle(self) -> str | None:
        """Why no levels may be sent, if that is so."""
        limb, chain = self._limb, self._chain
        if trouble := limb.trouble:
            return trouble
        if (lost := limb.lost[chain.muscles]).any():
            return f"muscle {chain.names[lost.argmax()]} is latched off"
        departure = chain.departure(limb.posture, self._posture, self.settings.leeway)
        return departure and f"the limb is not held in its posture: {departure}"

    def resume(self) -> None:
        """Begin anew, after a pause at level 0."""
        self._time = self._heeded_at = self._limb.time
        self._is_heeded, self._refusal = False, "another source has the muscles, or the levels came too late"

    def step(self, goal: Floats, rows: list[Row]) -> None:
        """Send levels a little nearer to a (K,) goal, or `let_go` and raise `Ended`. `rows` are the limb's new ones."""
        limb, chain, now = self._limb, self._chain, self._limb.time
        if rows and any(np.allclose(rows[-1].asked[chain.muscles], sent, 0, 1e-6) for sent in self._sent):
            self._heeded_at, self._is_heeded = rows[-1].time, True
        if obstacle := self.obstacle:
            self.let_go()
            raise Ended(obstacle)
        if not self._time <= now < self._heeded_at + _UNHEEDED:
            raise Ended(f"the robot does not follow the levels: {self._refusal}")
        farthest = np.abs(goal - self.levels).max()
        stride = self.settings.ramp * min(now - self._time, 2 * PERIOD) * self._is_heeded
        self.levels = goal.copy() if farthest <= stride else self.levels + (goal - self.levels) * stride / farthest
        self._time = now
        self._sent.append(self.levels)
        try:
            limb.send(Activations(chain.names, self.levels, self._source))
        except Refused as refusal:  # another source's claim may be about to end
            self._refusal = str(refusal)

    def let_go(self) -> None:
        """Hold the present posture now. The last levels would go on pulling until they expired."""
        robot, posture = self._chain.robot, self._limb.posture
        joints = joints_crossed(robot, self._chain.muscles)
        joints = joints[(robot.joints["drive"][joints] != JointDrive.PASSIVE) & np.isfinite(posture[joints])]
        angles = np.clip(posture, *robot.joint_limits.T)
        if self._sent and len(joints) and not self._limb.trouble:
            with suppress(Refused):
                goal = {robot.joint_names[joint]: float(angles[joint]) for joint in joints}
                self._limb.send(JointTrajectory.to(goal, source=self._source))
        self._sent.clear()
