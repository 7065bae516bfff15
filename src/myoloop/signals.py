"""What passes between a backend and the controller on every tick."""

from dataclasses import dataclass, field

import numpy as np

from myoloop.jit import Floats, Records, records


@dataclass
class Readings:
    """The sensors, overwritten in place. `age` is the seconds since a row was measured; a lost row is not `valid`.

    Attributes:
        muscles: (M,) `length` on the motor's side, without elastic stretch (m), `tension` (N), `current` (A, or a
            Hill muscle's activation), housing `temperature` (°C), `age` and `valid`.
        joints: (N,) encoder `position`, `age` and `valid`. Rows of joints that have no encoder are ignored.
        channels: further measurements by name, such as the `tip` position.
        time: the backend's clock, in s.
    """

    muscles: Records
    joints: Records
    channels: dict[str, Floats] = field(default_factory=dict)
    time: float = 0.0

    @classmethod
    def empty(cls, muscles: int, joints: int) -> "Readings":
        per_muscle = records(muscles, "length tension current temperature age", valid=bool)
        return cls(per_muscle, records(joints, "position age", valid=bool))


@dataclass
class Drive:
    """What the motors are told, overwritten in place.

    Attributes:
        muscles: (M,) a winch's current in A, positive reeling in, or a Hill muscle's activation.
        servos: (N,) target positions. Those of joints that are not servos are ignored.
        powered: if false, every motor is off.
    """

    muscles: Floats
    servos: Floats
    powered: bool = False

    @classmethod
    def off(cls, muscles: int, joints: int) -> "Drive":
        return cls(np.zeros(muscles), np.zeros(joints))
