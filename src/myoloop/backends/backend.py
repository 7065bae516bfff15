"""The one interface to simulators, recordings and motor boards."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.signals import Drive, Readings

MIN_RATE, MAX_RATE = 100.0, 10_000.0  # Hz
WRENCH = ("force.x", "force.y", "force.z", "torque.x", "torque.y", "torque.z")  # of a sensor, in the base's frame


class Backend(ABC):
    """A robot's sensors and motors. Each tick calls `read`, then `write`; neither may wait."""

    starts_enabled: ClassVar[bool] = False  # true only where nothing real can move
    is_simulated: ClassVar[bool] = False  # so that its clock is not the wall's
    is_homed = True  # false if each length is off by an unknown constant, as an incremental encoder's is at power-up
    # The `Readings.channels` to publish: the names of each one's values, or the rows and columns of its grey image.
    # One whose names are `WRENCH` is published as a wrench.
    sensors: Mapping[str, Sequence[str] | tuple[int, int]] = {}

    def __init__(self, robot: Robot, rate: float = 1000.0) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(f"rate must be between {MIN_RATE:g} and {MAX_RATE:g} Hz, not {rate}")
        self.robot, self.dt = robot, 1 / rate

    def wait(self) -> None:  # noqa: B027
        """Return when the next tick is due. A backend with its own clock has nothing to wait for."""

    @abstractmethod
    def read(self) -> Readings:
        """Return the newest readings, and the time."""

    @abstractmethod
    def write(self, drive: Drive) -> None:
        """Command the motors until the next tick."""

    @abstractmethod
    def stop(self) -> None:
        """Switch the motors off for good, and free what the backend holds. It is safe to call twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
