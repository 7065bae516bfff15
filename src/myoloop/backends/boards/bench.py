"""Turning spools slowly and weakly, before anything is known of the posture or of the sensors' zeros."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from myoloop.backends.boards.hardware import Hardware
from myoloop.body.robot import Robot
from myoloop.body.winch import dry_friction, elastic_stiffness, elastic_stretch
from myoloop.errors import BackendError
from myoloop.jit import Bools, Floats
from myoloop.signals import Drive

SPEED = 0.015  # m/s of wire
RUNAWAY_SPEED = 0.06  # m/s, at which the motors are switched off
OVERRUN = 0.005  # m outside its stroke, likewise
_BANDWIDTH = 30.0  # rad/s, of the speed loop
_WINDOW = 0.2  # s, over which readings are averaged, and for which a spool must be stalled
_SILENCE = 0.05  # s of asking in vain for a board's readings, after which all ends
_STILL = 2e-4  # m in one window
_SETTLING_TIME = 10.0  # s


class Runaway(BackendError):
    """A spool has moved too fast or too far."""


class Sample(NamedTuple):
    """(M,) means over the last moments. Lengths and tensions have unknown zeros, and the hardware file's signs."""

    length: Floats  # m
    tension: Floats  # N, or NaN with no load cell
    force: Floats  # N that the motor was told to pull with


def gentle_tensions(robot: Robot) -> Floats:
    """(M,) the tension in N at which a winch stalls here: twice its least, and at most a fifth of its greatest."""
    return np.minimum(2 * robot.min_tension, robot.max_tension / 5)


class Bench:
    """A PI loop on each spool's speed, u = 2·m·ω·e + m·ω²·∫e dt with e = l̇ − l̇_ref, within ±`strongest`.

    Args:
        interrupts: once this is not empty, the next tick raises `KeyboardInterrupt`.

    Attributes:
        gentle: (M,) `gentle_tensions`.
        strongest: (M,) the force in N that this takes, with the gearbox's friction.
        lengths, tensions: (M,) as in `Sample`, but of this tick.
    """

    def __init__(self, hardware: Hardware, interrupts: Sequence[str] = ()) -> None:
        self.hardware, self.robot, self.interrupts = hardware, hardware.robot, interrupts
        robot, count = hardware.robot, len(hardware.boards)
        self.gentle = gentle_tensions(robot)
        self.strongest = self.gentle + self.friction(self.gentle)
        self.full_scales = np.array([m.load_cell.full_scale if m.load_cell else np.nan for m in hardware.wiring.motors])
        self.has_cell = np.isfinite(self.full_scales)
        self.lengths, self.tensions, self._velocities, self._integral, self._silent_for = np.zeros((5, count))
        self._bandwidth = min(_BANDWIDTH, 0.1 / hardware.dt)
        self._drive = Drive.off(count, len(robot.joints))
        self._recent = deque[tuple[Floats, Floats, Floats]](maxlen=round(_WINDOW / hardware.dt))
        self.stiffness(self.stretch(self.gentle))  # compiled now, since a pause under power would trip the watchdogs
        self.restart()

    def friction(self, tensions: Floats) -> Floats:
        """(M,) each gearbox's, in N."""
        return self._each(dry_friction, tensions)

    def stretch(self, tensions: Floats) -> Floats:
        """(M,) n(f) in m."""
        return self._each(elastic_stretch, tensions)

    def stiffness(self, tensions: Floats) -> Floats:
        """(M,) ∂f/∂n in N/m."""
        return self._each(elastic_stiffness, tensions)

    def restart(self) -> None:
        """Take up the readings afresh, after a pause or a stamp."""
        self.hardware.await_readings()
        self.lengths[:], self._velocities[:] = self._measured_lengths(), 0.0

    def rest(self) -> Sample:
        """Switch the motors off, and wait until every spool is still."""
        before = None
        for _ in range(round(_SETTLING_TIME / _WINDOW)):
            self.switch_off()
            now = self.sample()
            if before and (drift := np.abs(now.length - before.length)).max() < _STILL:
                return now
            before = now
        raise BackendError(f"muscle {self.robot.muscle_names[drift.argmax()]} does not come to rest with its motor off")

    def move(self, goals: Floats, speeds: Floats | float = SPEED, until: Callable[[], bool] = bool) -> Bools:
        """Turn spools until each is at its goal or has stalled. Return (M,) those that stalled, which pull on.

        The motors whose goal is NaN are off. The others stay on, so call `move` or `rest` again at once.
        """
        is_driven, dt = np.isfinite(goals), self.hardware.dt
        heading = np.where(is_driven, np.sign(goals - self.lengths), 0.0)
        low, high = np.minimum(goals, self.lengths) - OVERRUN, np.maximum(goals, self.lengths) + OVERRUN
        has_arrived, stalled_for = heading == 0, np.zeros(len(goals))
        while not ((has_arrived | (stalled_for > 2 * _WINDOW)).all() or until()):
            self._tick(is_driven, heading * speeds * ~has_arrived)
            is_wild = (np.abs(self._velocities) > RUNAWAY_SPEED) | (self.lengths < low) | (self.lengths > high)
            if (is_wild & is_driven).any():
                self.switch_off()
                raise Runaway(
                    f"muscle {self.robot.muscle_names[(is_wild & is_driven).argmax()]} ran away: something pulls on "
                    "it, or its encoder counts against its current"
                )
            has_arrived |= (goals - self.lengths) * heading <= 0
            stalled_for += dt * (-heading * self._integral > 0.95 * self.strongest)
        return ~has_arrived

    def switch_off(self) -> None:
        """Tick with the motors off for one window, so that no lost frame leaves one on."""
        nothing = np.zeros(len(self.lengths))
        for _ in range(round(_WINDOW / self.hardware.dt)):
            self._tick(nothing.astype(bool), nothing)

    def sample(self) -> Sample:
        return Sample(*np.mean(self._recent, axis=0))

    def _tick(self, is_driven: Bools, wanted: Floats) -> None:
        hardware, drive, muscles = self.hardware, self._drive, self.robot.muscles
        if self.interrupts:
            raise KeyboardInterrupt
        hardware.wait()
        self._observe()
        is_on = is_driven & [board.is_on for board in hardware.boards]
        push = muscles["mass"] * self._bandwidth * (self._velocities - wanted) * is_on
        self._integral += push * self._bandwidth * hardware.dt
        self._integral = np.clip(self._integral, -self.strongest, self.strongest) * is_on
        force = np.clip(self._integral + 2 * push, -self.strongest, self.strongest)
        drive.muscles[:], drive.latched[:] = force / muscles["force_constant"], ~is_driven
        drive.powered = bool(is_driven.any())
        hardware.write(drive)
        self._recent.append((self._measured_lengths(), self.tensions, force))

    def _observe(self) -> None:
        readings, names, dt = self.hardware.read(), self.robot.muscle_names, self.hardware.dt
        self.tensions = np.array([board.analogue for board in self.hardware.boards]) * self.full_scales
        measured = self._measured_lengths()
        self._silent_for = np.minimum(self._silent_for + dt, readings.muscles["age"])  # a pause of ours is no silence
        is_sound = (self._silent_for < _SILENCE) & np.isfinite(measured)
        is_sound &= np.isfinite(self.tensions) | ~self.has_cell
        if readings.halt:
            raise BackendError(readings.halt)
        for index, fault in readings.faults.items():
            raise BackendError(f"muscle {names[index]}: {fault}")
        if not is_sound.all():
            raise BackendError(f"muscle {names[is_sound.argmin()]}: its board sends no usable readings")
        pole = math.exp(-5 * self._bandwidth * dt)
        surprise = measured - self.lengths - self._velocities * dt
        self.lengths += self._velocities * dt + (1 - pole**2) * surprise
        self._velocities += (1 - pole) ** 2 / dt * surprise

    def _measured_lengths(self) -> Floats:
        return np.multiply([board.turns for board in self.hardware.boards], self.hardware.wiring.travel)

    def _each(self, law: Callable[..., float], tensions: Floats) -> Floats:
        return np.array([law(winch, tension) for winch, tension in zip(self.robot.muscles, tensions, strict=True)])
