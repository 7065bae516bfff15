"""The gate that readings pass through: only fresh, possible values reach the rest of the tick."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from myoloop.body.robot import Actuator, Robot, series_stretch
from myoloop.estimation.symptoms import Fault
from myoloop.jit import Bools, Floats, Record, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.signals import Readings
from myoloop.stage import Stage

LENGTH_MARGIN = 0.05  # m beyond a muscle's length limits that a slack or worn wire may still explain
_FASTEST = 10.0  # times its speed limit: nothing moves a muscle or a joint faster
_SPEED_DOUBT = 2.0  # times its speed limit, by which a spool may be faster than its last two readings say
_WILDEST_NOISE = 10.0  # standard deviations
_TAUT_READINGS = 3  # in a row, so that noise does not pass for tension
PROBATION = 0.05  # s of good lengths before a spool is trusted again
_JITTER_SHARE = 0.05  # of each change of a reading, in the running mean of those that turn round as noise does
_TEMPERATURE_SLOP, _FASTEST_COOLING = 5.0, 2.0  # K and K/s
_MOST_BUFFERS = 4  # of readings, to which the screen is bound


class SensorSettings(Settings):
    max_age: float = setting(0.025, "s", "A reading older than this, and than three ticks, is a fault", 0.001, 0.5)


class Senses(Stage):
    """Keeps the last good value of every sensor, and finds those that are stale or impossible.

    Attributes:
        muscles: (M,) `length`, `tension`, elastic `stretch`, `current`, `temperature` and `age`; `fresh` if they
            arrived this tick; `taut`, from 0 if the wire may be slack to 1; `doubt`, the seconds until the length is
            trusted; `offset`, which has been added to the length that was read; the `fault` that keeps
            them old, and `is_sound` if there is none and the temperature is news. Each sensor's `_repeats` count the
            samples (`is_new`) for which it has not changed. A muscle that `is_latched` is never taut. The watch asks
            for a `tug`, in N, at a wire that it cannot otherwise tell from a broken one. A body schema sets the
            `transmission`: the tension at the bone over that sensed.
        joints: (N,) encoder `position`, `age` and `fresh`.
    """

    name = "sensors"
    declaration = SensorSettings
    saved = ("muscles", "joints")

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._robot, self._dt = robot, dt
        self._screens: dict[tuple[int, int], Callable[[], int]] = {}
        numbers = "length tension stretch current temperature age taut doubt last_seen offset "
        numbers += "shortest longest slack_below length_slop tension_slop stretch_slop "
        numbers += "transmission tug speed slip keeps_slip tension_change tension_jitter tension_step"
        numbers += " last_temperature temperature_slip length_change length_jitter length_step"
        counts = "fault taut_wait length_repeats tension_repeats current_repeats temperature_repeats"
        kinds = dict.fromkeys(counts.split(), int) | dict.fromkeys(("fresh", "is_new", "is_sound", "is_latched"), bool)
        self.muscles = records(len(robot.muscles), numbers, **kinds)
        self.muscles["tension_step"], self.muscles["last_temperature"] = np.inf, np.nan
        self.muscles["keeps_slip"], self.muscles["length_step"], self.muscles["transmission"] = 1.0, np.inf, 1.0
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
        self.are_ageing()  # so that it is compiled

    def doubt_offsets(self) -> None:
        """The lengths' zeros are unknown. Guess them from the first readings, and allow for any error in that guess."""
        shortest, longest = self._robot.length_limits.T
        self.muscles["shortest"], self.muscles["longest"] = 2 * shortest - longest, 2 * longest - shortest
        self.muscles["offset"], self.muscles["keeps_slip"] = np.nan, 0.0  # a jump then has no zero to lose

    def shift(self, change: Floats, is_final: bool) -> None:
        """Add to the offsets, without that counting as a jump. Final ones bring the true limits into force."""
        self.muscles["offset"] += change
        self.muscles["length"] += change
        if is_final:
            self.muscles["keeps_slip"] = 1.0
            self.muscles["shortest"], self.muscles["longest"] = self._robot.length_limits.T

    def are_ageing(self) -> Bools:
        """(M,) whose readings are at least halfway to being stale."""
        return self.muscles["age"] > _max_age(self.tuning, self._dt) / 2

    def update(self, readings: Readings) -> str | None:
        """Take in the readings, and give each muscle its `fault`. Return what is wrong with a joint's encoder."""
        robot, screen = self._robot, self._screens.get((id(readings.muscles), id(readings.joints)))
        index = (screen or self._new_screen(readings.muscles, readings.joints))()
        if index < 0:
            return None
        if self.joints["age"][index] > _max_age(self.tuning, self._dt):
            return f"joint {robot.joint_names[index]}: its encoder is stale"
        return (
            f"joint {robot.joint_names[index]}: impossible encoder position, {readings.joints['position'][index]:.4g}"
        )

    def _new_screen(self, muscles: Records, joints: Records) -> Callable[[], int]:
        """Bind the first few arrays that come, since a backend reuses them. Being kept, they keep their ids."""
        robot = self._robot
        arguments = self.tuning, robot.muscles, robot.joints, muscles, joints, self._dt, self.muscles, self.joints
        if len(self._screens) == _MOST_BUFFERS:
            return partial(_screen, *arguments)
        self._screens[id(muscles), id(joints)] = screen = bind(_screen, *arguments)
        return screen


@inner_kernel
def _max_age(tuning: Records, dt: float) -> float:
    return max(tuning[0].max_age, 3.5 * dt)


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
) -> int:
    max_age, suspect = _max_age(tuning, dt), -1
    for index, muscle in enumerate(muscles):
        good = good_muscles[index]
        fault = _screen_muscle(muscle, muscle_readings[index], good, max_age, dt)
        good.fault = fault.value
        good.is_sound = (fault == Fault.NONE or fault == Fault.OVERHEATED) and good.temperature_repeats == 0
        if good.is_latched or good.doubt > 0.0:
            good.taut = 0.0
            good.current *= not (good.is_latched and fault != Fault.NONE)
    for index, joint in enumerate(joints):
        if joint.encoder and not _screen_encoder(joint, joint_readings[index], good_joints[index], max_age, dt):
            suspect = index if suspect < 0 else suspect
    return suspect


@inner_kernel
def _screen_muscle(muscle: Record, reading: Record, good: Record, max_age: float, dt: float) -> Fault:
    """Every test is written so that NaN fails it."""
    good.age += dt
    good.fresh = good.is_new = False
    if not (reading.valid and 0.0 <= reading.age <= max_age):
        if good.age <= max_age:
            return Fault.NONE
        good.doubt = PROBATION
        return Fault.STALE

    interval, good.age = good.age, reading.age
    is_new, travel = reading.age < interval - 0.5 * dt, _FASTEST * muscle.max_speed * interval
    if not math.isfinite(good.offset):
        good.offset = good.length - reading.length
    length, step = reading.length + good.offset, reading.length - good.last_seen
    if not good.shortest - LENGTH_MARGIN <= length <= good.longest + LENGTH_MARGIN:
        good.doubt, good.last_seen = PROBATION, np.nan
        return Fault.LENGTH
    good.last_seen = reading.length
    reach = travel
    if muscle.actuator == Actuator.WINCH:  # its rotor takes time to gather speed, so a short gap hides no jump
        speed = good.speed + _SPEED_DOUBT * muscle.max_speed + muscle.max_tension / muscle.mass * interval
        reach = min(reach, speed * interval)
    if abs(step) > good.length_slop + reach and good.doubt * good.length_repeats == 0.0:  # or it has come unstuck
        good.slip += step
    good.length_repeats = (good.length_repeats + is_new) * (step == 0.0 and good.slip == 0.0)
    if abs(good.slip) > good.length_slop:
        good.doubt, good.slip = PROBATION, good.slip * good.keeps_slip
        return Fault.LENGTH_JUMP
    good.length, good.fresh, good.doubt, good.slip = length, True, max(0.0, good.doubt - dt), 0.0
    if is_new and abs(step) <= good.length_slop + reach:
        good.speed = abs(step) / max(interval - reading.age, dt)
        if step != 0.0:
            is_flicker = abs(step + good.length_change) < 0.01 * abs(step)  # between two counts, which may well cease
            good.length_jitter = _jitter(good.length_jitter, step * (not is_flicker), good.length_change)
            good.length_change, good.length_step = step, min(good.length_step, abs(step))

    if not -good.tension_slop <= reading.tension <= 3.0 * muscle.max_tension + good.tension_slop:
        return Fault.TENSION
    stretch = series_stretch(muscle, reading.tension * good.transmission)
    if stretch - good.stretch > good.stretch_slop + travel / 3:  # a fall is possible: the wire may have broken
        return Fault.TENSION_JUMP
    change = reading.tension - good.tension
    good.tension_repeats = (good.tension_repeats + is_new) * (change == 0.0)
    if change != 0.0:
        good.tension_jitter = _jitter(good.tension_jitter, change, good.tension_change)
        good.tension_change, good.tension_step = change, min(good.tension_step, abs(change))
    good.tension, good.stretch = reading.tension, stretch
    good.taut_wait = max(good.taut_wait - 1, 0) if reading.tension > good.slack_below else _TAUT_READINGS
    # Gradual, or on a worn body the estimate would jump each time a wire dropped out of it.
    share = 1.0 if reading.tension >= 2.0 * good.slack_below else reading.tension / good.slack_below - 1.0
    good.taut = 0.0 if good.taut_wait else share
    if not abs(reading.current) <= 2.0 * (muscle.max_current if muscle.actuator == Actuator.WINCH else 1.0):
        return Fault.CURRENT
    good.current_repeats = (good.current_repeats + is_new) * (reading.current == good.current)
    good.current, good.is_new = reading.current, is_new
    return _screen_housing(muscle, reading.temperature, good, interval) if muscle.temperature_sensor else Fault.NONE


@inner_kernel
def _jitter(mean: float, change: float, last_change: float) -> float:
    return mean + _JITTER_SHARE * (abs(change) * (change * last_change < 0.0) - mean)


@inner_kernel
def _screen_housing(muscle: Record, temperature: float, good: Record, interval: float) -> Fault:
    """A jump upwards errs on the safe side. One downwards is a fault until it has been undone."""
    step, good.last_temperature = temperature - good.last_temperature, temperature
    if not -50.0 <= temperature <= 300.0:
        good.last_temperature = np.nan
        return Fault.TEMPERATURE
    if abs(step) > _TEMPERATURE_SLOP + _FASTEST_COOLING * interval:
        good.temperature_slip += step
    if good.temperature_slip < -_TEMPERATURE_SLOP:
        return Fault.TEMPERATURE_JUMP
    good.temperature, good.temperature_repeats = temperature, (good.temperature_repeats + 1) * (step == 0.0)
    return Fault.OVERHEATED if temperature > muscle.max_temperature else Fault.NONE


@inner_kernel
def _screen_encoder(joint: Record, reading: Record, good: Record, max_age: float, dt: float) -> bool:
    good.age += dt
    good.fresh = False
    if not (reading.valid and 0.0 <= reading.age <= max_age):
        return good.age <= max_age
    jumped = abs(reading.position - good.last_seen) > good.slop + _FASTEST * joint.max_speed * good.age
    good.last_seen, good.age = reading.position, reading.age
    if jumped or not (math.isfinite(reading.position) and good.lowest <= reading.position <= good.highest):
        return False
    good.position, good.fresh = reading.position, True
    return True
