"""Who commands each muscle, and until when."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import Actuator, Robot
from myoloop.control.checks import indices, numbers, within
from myoloop.control.contraction import contract, contraction_table
from myoloop.control.inputs import Activations, Contractions, Currents, LengthRamp, Lengths, MuscleCommand, Tensions
from myoloop.control.setpoints import Mode, new_setpoints
from myoloop.errors import Refused
from myoloop.estimation.senses import LENGTH_MARGIN
from myoloop.jit import Bools, Floats, Ints, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

MAX_SOURCE_NAME = 64
LONGEST_RAMP = 10.0  # s


class CommandSettings(Settings):
    timeout: float = setting(0.25, "s", "A muscle command that is not repeated within this expires", 0.005, 10)


class Order(NamedTuple):
    """A checked muscle command."""

    muscles: Ints
    setpoints: Records
    ramp: tuple[float | None, float] | None = None  # its start and duration, if they are to be reached gradually


class Arbiter(Stage):
    """A source owns a muscle while its trajectory runs or its commands keep coming. A free muscle holds the posture.

    Attributes:
        setpoints: (M,) see `new_setpoints`.
        springs: (M,) see `contraction_table`.
        owners, until: (M,) each muscle's last source, and when its claim ends.
    """

    name = "commands"
    declaration = CommandSettings
    saved = ("setpoints", "owners", "until", "_next_expiry", "_ramps", "_is_ramping")

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self._robot = robot
        self._index_of = {name: index for index, name in enumerate(robot.muscle_names)}
        self.setpoints = new_setpoints(len(robot.muscles))
        self.springs = contraction_table(robot)
        self.owners = np.zeros(len(robot.muscles), f"U{MAX_SOURCE_NAME}")
        self.until = np.full(len(robot.muscles), -np.inf)
        self._next_expiry = np.full(1, np.inf)
        self._ramps = records(len(robot.muscles), "length stiffness bias arrival", is_running=bool)
        self._is_ramping = np.zeros((), bool)

    def bind(self, sensed: Records, dt: float) -> None:
        """Join the tick. Until then it can only `check`."""
        self._sensed = sensed
        self._ramp = bind(_ramp, self._robot.muscles, self._ramps, self.setpoints, dt, later=(float,))

    def check(self, command: MuscleCommand, default_stiffness: float) -> Order:
        """Turn a command into setpoints, or refuse it."""
        names, constants = command.names, self._robot.muscles
        muscles = indices("muscle", names, self._index_of)
        least, most = constants["min_tension"][muscles], constants["max_tension"][muscles]
        is_winch = constants["actuator"][muscles] == Actuator.WINCH
        rows, ramp = new_setpoints(len(muscles)), None

        def checked(what: str, given: ArrayLike, lowest: Floats | float, highest: Floats | float) -> Floats:
            values = numbers(what, given, muscles.shape)
            within(what, names, values, lowest, highest)
            return values

        match command:
            case Lengths(stiffness=stiffness, bias=bias) | LengthRamp(stiffness=stiffness, bias=bias):
                shortest, longest = self._robot.length_limits[muscles].T
                rows["mode"] = Mode.LENGTH
                rows["length"] = checked("length", command.values, shortest - LENGTH_MARGIN, longest + LENGTH_MARGIN)
                rows["stiffness"] = default_stiffness if stiffness is None else checked("stiffness", stiffness, 0, 1e7)
                rows["bias"] = least if bias is None else checked("bias", bias, 0, most)
                if isinstance(command, LengthRamp):
                    ramp = _timing(command)
                else:
                    top = constants["max_speed"][muscles]
                    rows["velocity"] = np.clip(numbers("velocity", command.velocities, muscles.shape), -top, top)
            case Tensions():
                rows["mode"], rows["bias"] = Mode.TENSION, checked("tension", command.values, 0, most)
            case Currents():
                if not is_winch.all():
                    raise Refused(f"{names[is_winch.argmin()]} is a Hill muscle: it takes an activation, not a current")
                current = checked("current", command.values, 0, constants["max_current"][muscles])
                rows["mode"], rows["level"] = Mode.CURRENT, current
            case Activations():
                rows["level"] = checked("activation", command.values, 0, 1)
                rows["mode"] = np.where(is_winch, Mode.TENSION, Mode.ACTIVATION)
                rows["bias"] = least + rows["level"] * (constants["working_tension"][muscles] - least)
            case Contractions():
                contract(self.springs[muscles], np.arange(len(muscles)), checked("level", command.values, 0, 1), rows)
            case _:
                raise Refused("send Lengths, LengthRamp, Tensions, Currents, Activations or Contractions")
        return Order(muscles, rows, ramp)

    def require_free(self, muscles: Ints, source: str, now: float) -> None:
        """Refuse a source whose muscles another one owns."""
        taken = muscles[(self.until[muscles] > now) & (self.owners[muscles] != source)]
        if len(taken):
            name, owner = self._robot.muscle_names[taken[0]], str(self.owners[taken[0]])
            left = self.until[taken[0]] - now
            term = f"for another {left:.2f} s" if left < np.inf else "until that sends a joint trajectory"
            raise Refused(f"muscle {name} belongs to source {owner!r} {term}")

    def obey(self, order: Order, source: str, now: float) -> bool:
        """Give the muscles their setpoints. Return whether any of them changes hands or mode."""
        muscles, rows, ramp = order
        self.require_free(muscles, source, now)
        is_handover = (self.setpoints["mode"][muscles] != rows["mode"]) | (self.owners[muscles] != source)
        if ramp is None:
            arrival, self.setpoints[muscles], self._ramps["is_running"][muscles] = now, rows, False
        else:
            arrival = self._begin_ramp(muscles, rows, *ramp, now)
        self.owners[muscles], self.until[muscles] = source, arrival + self.tuning["timeout"][0]
        self._next_expiry[0] = min(self._next_expiry[0], self.until[muscles[0]])
        return bool(is_handover.any())

    def advance(self, now: float) -> None:
        """Move the setpoints along their ramps."""
        if self._is_ramping:
            self._is_ramping[()] = self._ramp(now)

    def reserve(self, muscles: Ints, source: str, joint_ends: Floats) -> None:
        """Keep the muscles for a source, each until the trajectories of all the joints that it crosses have ended."""
        self.owners[muscles], self.until[muscles] = source, self._last_end(joint_ends)[muscles]

    def extend(self, joint_ends: Floats) -> None:
        """Move the claims of trajectories whose end has moved."""
        np.copyto(self.until, self._last_end(joint_ends), where=~self.direct())

    def direct(self) -> Bools:
        """(M,) which muscles are commanded themselves, and not through the joints."""
        return self.setpoints["mode"] != Mode.POSTURE

    def expired(self, now: float) -> Ints | None:
        """Return the muscles whose commands have just run out, if there are any."""
        if now < self._next_expiry[0]:
            return None
        direct = self.direct()
        self._next_expiry[0] = self.until[direct & (self.until > now)].min(initial=np.inf)
        muscles = np.flatnonzero(direct & (self.until <= now))
        return muscles if len(muscles) else None

    def free(self, muscles: Ints) -> None:
        """Return the muscles to holding the posture, for anyone to claim."""
        self.setpoints["mode"][muscles], self.until[muscles] = Mode.POSTURE, -np.inf

    def _begin_ramp(self, muscles: Ints, goals: Records, start: float | None, duration: float, now: float) -> float:
        """Return when it arrives. One that comes late still takes half its time, so that it is no step."""
        arrival = max((now if start is None else start) + duration, now + duration / 2)
        if arrival > now + LONGEST_RAMP:
            raise Refused(f"a ramp must arrive within {LONGEST_RAMP:g} s, and the robot's clock reads {now:.2f} s")
        before, first = self.setpoints[muscles], goals.copy()
        is_spring = before["stiffness"] > 0
        first["length"] = self._sensed["length"][muscles]
        for field in ("length", "stiffness", "bias"):
            first[field][is_spring], self._ramps[field][muscles] = before[field][is_spring], goals[field]
        self.setpoints[muscles], self._ramps["arrival"][muscles] = first, arrival
        self._ramps["is_running"][muscles] = self._is_ramping[()] = True
        return arrival

    def _last_end(self, joint_ends: Floats) -> Floats:
        layout, ends = self._robot.layout, np.full(len(self.until), -np.inf)
        np.maximum.at(ends, layout.rows, joint_ends[layout.columns])
        return ends


def _timing(command: LengthRamp) -> tuple[float | None, float]:
    if not 0 < (duration := float(numbers("a ramp's duration", command.duration, ()))) <= LONGEST_RAMP:
        raise Refused(f"a ramp's duration must be positive and at most {LONGEST_RAMP:g} s, not {duration:g}")
    return None if command.start is None else float(numbers("a ramp's start", command.start, ())), duration


@inner_kernel
def _ramp(muscles: Records, ramps: Records, setpoints: Records, dt: float, now: float) -> bool:
    """Return whether any still runs. One that is too fast for its muscle arrives late."""
    is_any_running = False
    for index, ramp in enumerate(ramps):
        setpoint, top = setpoints[index], muscles[index].max_speed
        ramp.is_running = ramp.is_running and setpoint.mode == Mode.LENGTH
        if not ramp.is_running:
            continue
        left = max(ramp.arrival - now, dt)
        setpoint.velocity = min(max((ramp.length - setpoint.length) / left, -top), top)
        setpoint.length += setpoint.velocity * dt
        setpoint.stiffness += (ramp.stiffness - setpoint.stiffness) * dt / left
        setpoint.bias += (ramp.bias - setpoint.bias) * dt / left
        if now > ramp.arrival and abs(setpoint.velocity) < 1e-9:
            ramp.is_running, setpoint.velocity = False, 0.0
        is_any_running = True
    return is_any_running
