"""A `HeldLimb` in this process."""

import numpy as np

from myoloop.bags.states import all_states
from myoloop.bags.topics import ACTIVATIONS, ESTIMATES, FORCE
from myoloop.control.inputs import Activations, JointTrajectory
from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.learning.collecting import WatchedLoop
from myoloop.learning.recruitment.rows import Row
from myoloop.loop import Loop

_ROW_TIME = 0.01  # s, as on the graph's state topics


class HeldLoop(WatchedLoop):
    """`sensor` is the topic that a graph would publish the backend's force sensor on. With None, no force is read."""

    def __init__(self, loop: Loop, sensor: str | None = FORCE) -> None:
        super().__init__(loop)
        states = {state.topic: state for state in all_states(loop)}
        sensors = {topic: state for topic, state in states.items() if state.frame}
        if sensor is not None and sensor not in sensors:
            raise InputError(f"{unknown('force sensor', sensor, sensors)}. The scene `press` has {FORCE}")
        self._levels, self._joints, self._sensor = states[ACTIVATIONS], states[ESTIMATES], sensors.get(sensor or "")
        self.frame, self._rows, self._ticks = loop.robot.base_frame, list[Row](), round(_ROW_TIME / loop.backend.dt)
        loop.find_posture()

    @property
    def posture(self) -> Floats:
        return self._joints.fields()["position"]

    def take(self) -> list[Row]:
        rows, self._rows = self._rows, []
        return rows

    def send(self, command: Activations | JointTrajectory) -> None:
        self._loop.send(command)
        self._note()

    def run_until(self, time: float) -> None:
        while self.time < time - self._controller.dt / 2:
            self._loop.step()
            self._note()

    def _note(self) -> None:
        if not self._controller.ticks % self._ticks and self._levels.when():
            levels = self._levels.fields()
            force = np.concatenate([*self._sensor.fields().values()])[:3] if self._sensor else np.full(3, np.nan)
            self._rows.append(Row(self.time, levels["effort"], levels["position"], self.posture, force))
