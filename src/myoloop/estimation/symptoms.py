"""What can be wrong with a muscle's readings, and how it is put to the user."""

from enum import IntEnum


class Duty(IntEnum):
    """What the motors are doing, which decides what can be expected of their sensors."""

    OFF = 0
    HOLDING = 1
    TAKING_UP = 2
    LOWERING = 3
    MOVING = 4


class Fault(IntEnum):
    NONE = 0
    STALE = 1
    LENGTH = 2
    LENGTH_JUMP = 3
    TENSION = 4
    TENSION_JUMP = 5
    CURRENT = 6
    TEMPERATURE = 7
    TEMPERATURE_JUMP = 8
    OVERHEATED = 9
    LENGTH_STUCK = 10
    TENSION_STUCK = 11
    CURRENT_STUCK = 12
    TEMPERATURE_STUCK = 13
    CONTRADICTION = 14
    # From here on, the motor can hold nothing, so it is never left on.
    BACKWARDS = 15
    BROKEN = 16
    SLACK = 17
    BOARD = 18


MESSAGES = {
    Fault.STALE: "its readings are stale",
    Fault.LENGTH: "impossible length, {length:.4g} m",
    Fault.LENGTH_JUMP: "its length jumped to {length:.4g} m, so its zero is lost",
    Fault.TENSION: "impossible tension, {tension:.4g} N",
    Fault.TENSION_JUMP: "its tension jumped to {tension:.4g} N",
    Fault.CURRENT: "impossible current, {current:.4g} A",
    Fault.TEMPERATURE: "impossible temperature, {temperature:.4g} °C",
    Fault.TEMPERATURE_JUMP: "its temperature jumped down to {temperature:.4g} °C",
    Fault.OVERHEATED: "its housing is over the limit, at {temperature:.4g} °C",
    Fault.LENGTH_STUCK: "its encoder is stuck, or its winch is jammed",
    Fault.TENSION_STUCK: "its tension sensor is stuck at {tension:.4g} N",
    Fault.CURRENT_STUCK: "its current is stuck at {current:.4g} A",
    Fault.TEMPERATURE_STUCK: "its temperature sensor is stuck at {temperature:.4g} °C",
    Fault.CONTRADICTION: "its current, tension and motion disagree; a sensor is off, or the winch drags",
    Fault.BACKWARDS: "its motor pushes the wrong way; check its `direction` and its wiring",
    Fault.BROKEN: "its wire is broken, or its motor is wired backwards: reeling in brings no tension",
    Fault.SLACK: "it stays slack beyond watch.max_slack: is its wire broken, or its motor wired backwards?",
}
