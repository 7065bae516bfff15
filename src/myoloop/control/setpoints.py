"""What each muscle is to do on this tick: the table that commands write and the stiffness law reads."""

from enum import IntEnum

from myoloop.jit import Records, records


class Mode(IntEnum):
    POSTURE = 0  # its setpoint comes from the joints' reference
    LENGTH = 1
    TENSION = 2
    CURRENT = 3
    ACTIVATION = 4


def new_setpoints(muscles: int) -> Records:
    """Return (M,) rows of `mode`, and of:

    - `length` (m), `stiffness` (N/m) and `bias` (N), for f = bias + max(0, stiffness·(l − length));
    - `velocity` and `acceleration` of the motor-side length, to feed forward;
    - `level`: a winch's current or a Hill muscle's activation, in the modes that set those directly.
    """
    return records(muscles, "length stiffness bias velocity acceleration level", mode=int)
