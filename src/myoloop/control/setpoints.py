"""What each muscle is to do on this tick: the table that commands write and the stiffness law reads."""

from enum import IntEnum

import numpy as np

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


def new_adjustments(count: int) -> Records:
    """Return rows of what a reflex may ask for a muscle. They start by asking nothing.

    - `release` (m) is added to the setpoint's length, so a negative one contracts. `rate` (m/s) is fed forward.
    - `trim` (N) is added to its wanted tension.
    - `softening` is the share of its stiffness taken away, and `coasting` that of its current.
    - `thrift` (N) makes allocation minimise (f + thrift)², and so lean towards the least sum of tensions.
    - `pull` (N): the torque that this much more tension would make is allocated too, among all the muscles.
    - `ceiling` (N) caps its tension, in allocation too. It outranks the other fields.
    - `force_limit` (N) caps its motor's force, with all that damping and feedforward add.
    - `yields`: its joints may give way on purpose, so their error is not worked off meanwhile.
    - `is_unplanned`: it moves its joints off their plan, so the supervisor guards their range and speed.
    """
    rows = records(
        count, "release rate softening coasting thrift pull trim ceiling force_limit", yields=bool, is_unplanned=bool
    )
    rows["ceiling"] = rows["force_limit"] = np.inf
    return rows
