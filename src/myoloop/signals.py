"""What passes between a backend and the controller on every tick."""

from dataclasses import dataclass, field

import numpy as np

from myoloop.jit import Bools, Floats, Records, records


@dataclass
class Readings:
    """The sensors, overwritten in place. `age` is the seconds since a row was measured; a lost row is not `valid`.

    Attributes:
        muscles: (M,) `length` on the motor's side, without elastic stretch (m), `tension` (N), `current` (A, or a
            Hill muscle's activation), housing `temperature` (°C), `age` and `valid`.
        joints: (N,) encoder `position`, `age` and `valid`. Rows of joints that have no encoder are ignored.
        channels: further measurements by name, such as the `tip` position.
        faults: by muscle, why its board says that it cannot be driven.
        halt: why the backend wants the whole robot stopped, or None.
        time: the backend's clock, in s.
    """

    muscles: Records
    joints: Records
    channels: dict[str, Floats] = field(default_factory=dict)
    time: float = 0.0
    faults: dict[int, str] = field(default_factory=dict)
    halt: str | None = None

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
        latched: (M,) the motors that are kept off, because of a fault.
        powered: if false, every motor is off.
    """

    muscles: Floats
    servos: Floats
    powered: bool = False
    latched: Bools = field(init=False)

    def __post_init__(self) -> None:
        self.latched = np.zeros(len(self.muscles), bool)

    @classmethod
    def off(cls, muscles: int, joints: int) -> "Drive":
        return cls(np.zeros(muscles), np.zeros(joints))
