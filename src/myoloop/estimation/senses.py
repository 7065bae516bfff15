"""The gate that readings pass through: only fresh, possible values reach the rest of the tick."""

import math
from enum import IntEnum

import numpy as np

from myoloop.body.robot import Actuator, Robot, series_stretch
from myoloop.jit import Floats, Record, Records, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.signals import Readings
from myoloop.stage import Stage

LENGTH_MARGIN = 0.05  # m beyond a muscle's length limits that a slack or worn wire may still explain
_FASTEST = 10.0  # times its speed limit: nothing moves a muscle or a joint faster
_WILDEST_NOISE = 10.0  # standard deviations
_TAUT_READINGS = 3  # in a row, so that noise does not pass for tension
_PROBATION = 0.05  # s of good lengths before a spool is trusted again


class SensorSettings(Settings):
    max_age: float = setting(0.025, "s", "A reading older than this, and than three ticks, stops the robot", 0.001, 0.5)


class Fault(IntEnum):
    NONE = 0
    STALE = 1
    LENGTH = 2
    LENGTH_JUMP = 3
    TENSION = 4
    TENSION_JUMP = 5
    CURRENT = 6
    TEMPERATURE = 7
    OVERHEATED = 8
    ENCODER_STALE = 9
    ENCODER = 10


_MESSAGES = {
    Fault.STALE: "its readings are stale",
    Fault.LENGTH: "impossible length, {length:.4g} m",
    Fault.LENGTH_JUMP: "its length jumped to {length:.4g} m",
    Fault.TENSION: "impossible tension, {tension:.4g} N",
    Fault.TENSION_JUMP: "its tension jumped to {tension:.4g} N",
    Fault.CURRENT: "impossible current, {current:.4g} A",
    Fault.TEMPERATURE: "impossible temperature, {temperature:.4g} °C",
    Fault.OVERHEATED: "its housing is over the limit, at {temperature:.4g} °C",
    Fault.ENCODER_STALE: "its encoder is stale",
    Fault.ENCODER: "impossible encoder position, {position:.4g}",
}


class Senses(Stage):
    """Keeps the last good value of every sensor, and reports the first that is stale or impossible.

    Attributes:
        muscles: (M,) `length`, `tension`, elastic `stretch`, `current`, `temperature` and `age`; `fresh` if they
            arrived this tick; `taut`, from 0 if the wire may be slack to 1; `doubt`, the seconds until the length is
            trusted; `offset`, which has been added to the length that was read; `is_sound` unless a fault
            keeps them old.
        joints: (N,) encoder `position`, `age` and `fresh`.
    """

    name = "sensors"
    declaration = SensorSettings
    saved = ("muscles", "joints")

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._robot, self._dt = robot, dt
        numbers = "length tension stretch current temperature age taut doubt last_seen offset "
        numbers += "shortest longest slack_below length_slop tension_slop stretch_slop"
        self.muscles = records(len(robot.muscles), numbers, fresh=bool, is_sound=bool, taut_wait=int)
        self.muscles["length_slop"] = 0.002 + _WILDEST_NOISE * robot.sensors.length_noise + robot.muscles["resolution"]
        self.muscles["tension_slop"] = 0.25 * robot.max_tension + _WILDEST_NOISE * robot.sensors.tension_noise
        self.muscles["stretch_slop"] = [
            series_stretch(row, _WILDEST_NOISE * robot.sensors.tension_noise) for row in robot.muscles
        ]
        threshold = np.minimum(4 * robot.sensors.tension_noise, robot.min_tension / 2)
        threshold += 0.5 * robot.muscles["gear_friction"] * (1 - robot.muscles["tension_sensor"])  # a stall is no load
        self.muscles["slack_below"] = np.where(robot.muscles["actuator"] == Actuator.WINCH, threshold, -np.inf)
        self.muscles["shortest"], self.muscles["longest"] = robot.length_limits.T
        self.muscles["length"] = robot.muscle_lengths(robot.home)
        self.muscles["stretch"] = np.nan  # so that the first reading is no jump
        self.muscles["temperature"] = robot.muscles["ambient_temperature"]
        numbers = "position age lowest highest last_seen slop"
        self.joints = records(len(robot.joints), numbers, fresh=bool)
        coordinates = robot.layout.coordinates
        slack = np.where(coordinates.is_limited, 0.5, np.inf)
        self.joints["lowest"], self.joints["highest"] = np.add(np.transpose(coordinates.hard_limits), [-slack, slack])
        self.joints["position"], self.joints["slop"] = robot.home, 0.05 + _WILDEST_NOISE * robot.sensors.encoder_noise
        for table in (self.muscles, self.joints):
            table["last_seen"], table["age"] = np.nan, np.inf

    def doubt_offsets(self) -> None:
        """The lengths' zeros are unknown. Guess them from the first readings, and allow for any error in that guess."""
        shortest, longest = self._robot.length_limits.T
        self.muscles["shortest"], self.muscles["longest"] = 2 * shortest - longest, 2 * longest - shortest
        self.muscles["offset"] = np.nan

    def shift(self, change: Floats, is_final: bool) -> None:
        """Add to the offsets, without that counting as a jump. Final ones bring the true limits into force."""
        self.muscles["offset"] += change
        self.muscles["length"] += change
        if is_final:
            self.muscles["shortest"], self.muscles["longest"] = self._robot.length_limits.T

    def update(self, readings: Readings) -> str | None:
        """Take in the readings. Return what is wrong with them, if anything."""
        robot = self._robot
        code, index = _screen(
            self.tuning,
            robot.muscles,
            robot.joints,
            readings.muscles,
            readings.joints,
            self._dt,
            self.muscles,
            self.joints,
        )
        if not code:
            return None
        if code >= Fault.ENCODER_STALE:
            part, row = f"joint {robot.joint_names[index]}", readings.joints[index]
        else:
            part, row = f"muscle {robot.muscle_names[index]}", readings.muscles[index]
        return f"{part}: " + _MESSAGES[Fault(code)].format_map(row)


@inner_kernel
def _screen(
    tuning: Records,
    muscles: Records,
    joints: Records,
    muscle_readings: Records,
    joint_readings: Records,
    dt: float,
    good_muscles: Records,
    good_joints: Records,
) -> tuple[int, int]:
    max_age, first, where = max(tuning[0].max_age, 3.5 * dt), 0, 0
    for index, muscle in enumerate(muscles):
        fault = _screen_muscle(muscle, muscle_readings[index], good_muscles[index], max_age, dt)
        good_muscles[index].is_sound = fault == Fault.NONE or fault == Fault.OVERHEATED
        if fault != Fault.NONE and not first:
            first, where = fault.value, index
    for index, joint in enumerate(joints):
        if joint.encoder:
            fault = _screen_encoder(joint, joint_readings[index], good_joints[index], max_age, dt)
            if fault != Fault.NONE and not first:
                first, where = fault.value, index
    return first, where


@inner_kernel
def _screen_muscle(muscle: Record, reading: Record, good: Record, max_age: float, dt: float) -> Fault:
    """Every test is written so that NaN fails it."""
    good.age += dt
    good.fresh = False
    if not (reading.valid and 0.0 <= reading.age <= max_age):
        if good.age <= max_age:
            return Fault.NONE
        good.doubt = _PROBATION
        return Fault.STALE

    fault, travel = Fault.NONE, _FASTEST * muscle.max_speed * good.age
    if not math.isfinite(good.offset):
        good.offset = good.length - reading.length
    length = reading.length + good.offset
    if not good.shortest - LENGTH_MARGIN <= length <= good.longest + LENGTH_MARGIN:
        fault = Fault.LENGTH
    elif abs(reading.length - good.last_seen) > good.length_slop + travel:
        fault = Fault.LENGTH_JUMP
    good.last_seen, good.age = reading.length, reading.age
    if fault != Fault.NONE:
        good.doubt = _PROBATION
        return fault
    good.length, good.fresh, good.doubt = length, True, max(0.0, good.doubt - dt)

    if not -good.tension_slop <= reading.tension <= 3.0 * muscle.max_tension + good.tension_slop:
        return Fault.TENSION
    stretch = series_stretch(muscle, reading.tension)
    if stretch - good.stretch > good.stretch_slop + travel / 3:  # a fall is possible: the wire may have broken
        return Fault.TENSION_JUMP
    good.tension, good.stretch = reading.tension, stretch
    good.taut_wait = max(good.taut_wait - 1, 0) if reading.tension > good.slack_below else _TAUT_READINGS
    # Gradual, or on a worn body the estimate would jump each time a wire dropped out of it.
    share = 1.0 if reading.tension >= 2.0 * good.slack_below else reading.tension / good.slack_below - 1.0
    good.taut = 0.0 if good.taut_wait else share
    if not abs(reading.current) <= 2.0 * (muscle.max_current if muscle.actuator == Actuator.WINCH else 1.0):
        return Fault.CURRENT
    good.current = reading.current
    if muscle.temperature_sensor:
        if not -50.0 <= reading.temperature <= 300.0:
            return Fault.TEMPERATURE
        good.temperature = reading.temperature
        if reading.temperature > muscle.max_temperature:
            return Fault.OVERHEATED
    return Fault.NONE


@inner_kernel
def _screen_encoder(joint: Record, reading: Record, good: Record, max_age: float, dt: float) -> Fault:
    good.age += dt
    good.fresh = False
    if not (reading.valid and 0.0 <= reading.age <= max_age):
        return Fault.NONE if good.age <= max_age else Fault.ENCODER_STALE
    jumped = abs(reading.position - good.last_seen) > good.slop + _FASTEST * joint.max_speed * good.age
    good.last_seen, good.age = reading.position, reading.age
    if jumped or not (math.isfinite(reading.position) and good.lowest <= reading.position <= good.highest):
        return Fault.ENCODER
    good.position, good.fresh = reading.position, True
    return Fault.NONE
