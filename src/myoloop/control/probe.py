"""Small moves, and pauses to read the muscles, for a robot whose posture is only a guess."""

from collections.abc import Iterator

import numpy as np

from myoloop.control.allocation import SparseAllocator
from myoloop.control.controller import Controller
from myoloop.control.inputs import Input, Lengths
from myoloop.errors import Refused
from myoloop.estimation.ekf import reading_variance
from myoloop.estimation.offsets import Pause, Pieces
from myoloop.jit import Floats, Records, bind, inner_kernel, records
from myoloop.settings import as_record

SOURCE = "posture_search"
_MOVE_TIME, _SETTLE_TIME, _PAUSE_TIME = 0.6, 0.1, 0.4  # s
_COMMAND_TIME = 0.01  # s


class Probe:
    """Streams `Lengths`. Each method is a generator, which yields to let a tick run."""

    cycle_time = _MOVE_TIME + _SETTLE_TIME + _PAUSE_TIME + 4 * _COMMAND_TIME  # s of a move and a pause, at most

    def __init__(self, controller: Controller) -> None:
        self._controller, self._homing, self._motions = controller, controller.homing, controller.motion.muscles
        self._robot = robot = controller.body
        self._sums = records(len(robot.muscles), "path weight count")
        self._add = bind(_add, as_record(robot.sensors), robot.muscles, controller.senses.muscles, self._sums)
        self._geometry, self._torque = robot.new_geometry(), np.zeros(len(robot.joints))
        self._allocator = SparseAllocator(controller.estimator.pattern, 1.0, robot.joints["torque_weight"])
        self._allocate = self._allocator.bound_to(self._geometry.jacobian, self._torque)

    def begin(self) -> None:
        """Start from the present lengths and tensions. Lengths are kept without offsets, which keep changing."""
        lengths = self._motions["length"] - self._homing.offsets
        self._wanted = self._homing.resting_lengths(lengths, self._motions["steady_tension"])

    def move(self, goal: Floats, longest: Floats, bracing: float | None) -> Iterator[None]:
        """Go towards `goal` by changes from the present lengths and torque, which stay small if the estimate is wrong.

        `bracing` is the share of its greatest tension that each muscle should end near. None keeps the tensions.
        """
        homing, robot = self._homing, self._robot
        here, tensions = self._controller.estimator.position.copy(), self._motions["steady_tension"].copy()
        lengths = self._motions["length"] - homing.offsets + homing.stretches(tensions)
        gravity = self._pose(here)
        lengths -= self._geometry.lengths
        surplus = -self._geometry.dense_jacobian().T @ tensions - gravity
        yield
        self._torque[:] = surplus + self._pose(here + np.clip(goal - here, -longest, longest))
        if bracing is not None:
            braced, allocator = bracing * robot.max_tension, self._allocator  # it solves for f − braced
            self._torque += self._geometry.dense_jacobian().T @ braced
            allocator.lower[:], allocator.upper[:] = (
                robot.min_tension - braced,
                robot.muscles["working_tension"] - braced,
            )
            self._allocate()
            tensions = allocator.tension + braced
        first = self._wanted
        last = homing.resting_lengths(lengths + self._geometry.lengths - homing.stretches(tensions), tensions)
        yield
        for time in np.linspace(0, 1, round(_MOVE_TIME / _COMMAND_TIME) + 1)[1:]:
            self._wanted = first + (last - first) * time**3 * (10 - 15 * time + 6 * time**2)
            yield from self.hold()
        yield from self.hold(_SETTLE_TIME)

    def pause(self) -> Pieces[Pause]:
        """Keep still, and return the mean of the readings."""
        sums = self._sums
        sums[:] = 0
        for _ in self.hold(_PAUSE_TIME):
            self._add()
            yield
        encoders = self._controller.senses.joints["position"].copy()
        return Pause(sums["path"] / np.maximum(sums["count"], 1), sums["weight"].copy(), encoders)

    def hold(self, seconds: float = _COMMAND_TIME) -> Iterator[None]:
        for _ in range(round(seconds / _COMMAND_TIME)):
            yield from self.send(Lengths(self._robot.muscle_names, self._wanted + self._homing.offsets, SOURCE))
            for _ in range(round(_COMMAND_TIME / self._controller.dt) - 1):
                yield

    def send(self, command: Input) -> Iterator[None]:
        receipt = self._controller.submit(command)
        yield
        if receipt.refusal:
            raise Refused(receipt.refusal)

    def _pose(self, posture: Floats) -> Floats:
        """Move the geometry there, and return the torque that holds it."""
        still, torque = np.zeros((2, len(posture)))
        self._geometry.update(posture)
        self._geometry.inverse_dynamics(still, still, torque)
        return torque


@inner_kernel
def _add(noise: Records, muscles: Records, sensed: Records, sums: Records) -> None:
    for index, muscle in enumerate(muscles):
        seen, total = sensed[index], sums[index]
        if seen.fresh and seen.taut > 0.0:
            variance = reading_variance(noise[0], muscle, seen.tension)
            shortfall = 0.5 * muscle.elastic_rate * (variance - noise[0].length_noise ** 2)  # n(f) is concave
            total.path += seen.length - seen.offset + seen.stretch + shortfall
            total.weight += 1.0 / variance
            total.count += 1.0
