"""A simulated body behind emulated boards, on which the real drivers run."""

import os
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack

import mujoco
import numpy as np

from myoloop.backends.boards.calibration import Calibration, MuscleZeros, fingerprints
from myoloop.backends.boards.driver import Clock
from myoloop.backends.boards.emulators.emulator import Shaft
from myoloop.backends.boards.emulators.wires import new_wire
from myoloop.backends.boards.hardware import Hardware
from myoloop.backends.boards.hardware_file import WiredBus, Wiring
from myoloop.backends.boards.links import Bus, SerialBus
from myoloop.backends.mujoco import MujocoSimulator
from myoloop.body.robot import Robot
from myoloop.errors import BackendError
from myoloop.jit import Floats
from myoloop.signals import Drive

STEP = 1e-3  # s
UNLOADED = 0.1  # the share of its range at which a load cell's amplifier rests
_PLACING_TIME = 2.0  # s in which a stand brings the limb to its posture


class Rehearsal:
    """It is its own `Clock`: time passes only in `sleep`, so a run repeats exactly, at any speed.

    Attributes:
        simulator: the true body, for scoring.
        shafts: (M,) where each board meets its motor.
        wires: by the name of their bus. Each has its `emulator`.
        signs: (M,) the true sign of the current that reels in. Flip one, and that motor is wired backwards.
        after_step: called on every step, once the shafts are measured.
    """

    def __init__(self, wiring: Wiring, worn: int | None = None, noise: int | None = None) -> None:
        self.wiring, robot = wiring, wiring.robot
        self.simulator = MujocoSimulator(robot, 1 / STEP, worn)
        self.shafts, self.signs = [Shaft() for _ in wiring.motors], np.array(wiring.signs)
        self.after_step: Callable[[], None] = lambda: None
        self._drive = Drive.off(len(robot.muscles), len(robot.joints))
        self._drive.powered, self._ahead = True, 0.0
        seed = worn if noise is None else noise
        self._random = None if seed is None else np.random.default_rng([seed, 2])
        self._held_at: Floats | None = None
        self._first_lengths = self.simulator.actuators["length"].copy()
        self._turns_per_metre = -1 / np.abs(wiring.travel)
        scales = np.array([motor.load_cell.full_scale if motor.load_cell else np.inf for motor in wiring.motors])
        self._per_newton, self._unloaded = 1 / scales, np.where(scales > 0, UNLOADED, 1 - UNLOADED)
        self._measure()

        boards, self.wires = wiring.new_boards(), {}
        for name, (family, bus, muscles) in wiring.buses.items():
            if family.emulator is None:
                raise BackendError(f"bus {name}: its driver names no emulator")
            kind = pkgutil.resolve_name(family.emulator)
            self.wires[name] = new_wire(kind(bus, [boards[i] for i in muscles], [self.shafts[i] for i in muscles]), bus)

    @property
    def places(self) -> dict[str, Bus]:
        """Where a driver finds each bus."""
        return {name: wire.bus for name, wire in self.wires.items()}

    def places_for(self, buses: Mapping[str, WiredBus]) -> dict[str, Bus]:
        """`places`, for the drivers of another hardware file. A serial driver cannot open a CAN bus, or the reverse."""
        for name, place in self.places.items():
            if name in buses and isinstance(buses[name].settings, SerialBus) != isinstance(place, SerialBus):
                raise BackendError(
                    f"bus {name}: family {buses[name].settings.family} cannot be used on it, since "
                    f"{self.wiring.source.path} wires it as a {'serial' if isinstance(place, SerialBus) else 'CAN'} bus"
                )
        return self.places

    def hold(self, posture: Floats | None) -> None:
        """Bring the limb to a posture, and hold it there in a rigid stand. None lets it go."""
        self._held_at, start = None, self.simulator.true_joints()
        if posture is not None:
            for share in (1 - np.cos(np.linspace(0, np.pi, round(_PLACING_TIME / STEP)))) / 2:
                self._held_at = self.simulator.body.posed(start + share * (posture - start)).data.qpos.copy()
                self._step()

    def monotonic(self) -> float:
        return self.simulator.time

    def sleep(self, seconds: float, /) -> None:
        self._ahead += seconds
        while self._ahead > STEP / 2:
            self._ahead -= STEP
            self._step()

    def true_calibration(self, turns: list[float]) -> Calibration:
        """The calibration of a robot that was homed perfectly, given the turns that its boards report now."""
        wiring, true, words = self.wiring, self.simulator.actuators, fingerprints(self.wiring)
        lengths = true["length"] + true["zero"] - np.multiply(turns, wiring.travel)
        return Calibration(
            muscles={
                name: MuscleZeros(wiring=words[index], length=lengths[index], load_cell=self._unloaded[index])
                for index, name in enumerate(wiring.robot.muscle_names)
            }
        )

    def close(self) -> None:
        for wire in self.wires.values():
            wire.close()

    def _step(self) -> None:
        for wire in self.wires.values():
            wire.begin_step(self.simulator.time, STEP)
        np.multiply([shaft.demand for shaft in self.shafts], self.signs, out=self._drive.muscles)
        if self._held_at is not None:
            self.simulator.data.qpos[:], self.simulator.data.qvel[:] = self._held_at, 0.0
            mujoco.mj_step1(self.simulator.model, self.simulator.data)
        self.simulator.write(self._drive)
        self._measure()
        self.after_step()
        for wire in self.wires.values():
            wire.deliver(self.simulator.time, self.simulator.time)

    def _measure(self) -> None:
        true, sensors = self.simulator.actuators, self.wiring.robot.sensors
        noise = self._random.standard_normal((2, len(true))) if self._random else np.zeros((2, 1))
        to_turns = self.signs * self._turns_per_metre
        turns = (true["length"] - self._first_lengths + sensors.length_noise * noise[0]) * to_turns
        tension = true["sensed_tension"] + sensors.tension_noise * noise[1]
        analogue = np.clip(self._unloaded + tension * self._per_newton, 0.0, 1.0)
        columns = turns, true["velocity"] * to_turns, true["current"] * self.signs, true["housing"], analogue
        for shaft, row in zip(self.shafts, np.transpose(columns).tolist(), strict=True):
            shaft.turns, shaft.speed, shaft.current, shaft.temperature, shaft.analogue = row


class EmulatedHardware(Hardware):
    """`Hardware` on a `Rehearsal`. It opens none of the file's ports, and neither reads nor writes its calibration.

    Args:
        calibrated: start as a robot that has been calibrated, and not switched off since.
        wired_as: another hardware file, which says how the robot is really wired.
    """

    is_simulated = True

    def __init__(
        self,
        robot: Robot,
        rate: float = 500.0,
        *,
        hardware: str | os.PathLike[str],
        worn: int | None = None,
        noise: int | None = None,
        calibrated: bool = True,
        wired_as: str | os.PathLike[str] | None = None,
    ) -> None:
        if not 0 < rate * STEP <= 1 or abs(1 / (rate * STEP) - round(1 / (rate * STEP))) > 1e-2:
            raise BackendError(
                f"emulators step at 1 kHz, so the rate must divide that, as 500 and 250 do: not {rate:g}"
            )
        self._seeds, self._truth = (worn, noise), Wiring(robot, wired_as) if wired_as else None
        super().__init__(robot, rate, hardware=hardware, needs_calibration=False)
        if calibrated:
            self._calibrate_perfectly()

    @property
    def time(self) -> float:
        return self.rehearsal.monotonic()

    def true_joints(self) -> Floats:
        """(N,) the simulated body's true posture."""
        return self.rehearsal.simulator.true_joints()

    def wait(self) -> None:
        """Each `write` has let its tick pass."""

    def write(self, drive: Drive) -> None:
        super().write(drive)
        self.rehearsal.sleep(self.dt)

    def _connect(self, stack: ExitStack) -> tuple[Clock, Mapping[str, Bus]]:
        self.rehearsal = Rehearsal(self._truth or self.wiring, *self._seeds)
        stack.callback(self.rehearsal.close)
        if missing := self.wiring.buses.keys() - self.rehearsal.places.keys():
            raise BackendError(f"nothing is connected to bus {min(missing)}")
        return self.rehearsal, self.rehearsal.places_for(self.wiring.buses)

    def _rate_within(self, highest: float) -> int:
        return max(rate for rate in range(1, int(highest) + 1) if round(1 / STEP) % rate == 0)

    def _start_time(self) -> float:
        return self.rehearsal.monotonic()

    def _stored_calibration(self) -> Calibration:
        return Calibration()

    def _store(self, calibration: Calibration) -> None:
        """It lasts as long as the rehearsal."""

    def _calibrate_perfectly(self) -> None:
        self.stamp()
        off, turns, count = Drive.off(len(self.boards), len(self.robot.joints)), 0.0, 20
        self.rehearsal.sleep(2.0)  # for the limb to come to rest
        for _ in range(count):
            self.read()
            self.write(off)
        for _ in range(count):
            self.read()
            turns = turns + np.array([board.turns for board in self.boards]) / count
            self.write(off)
        self.use(self.rehearsal.true_calibration(list(np.atleast_1d(turns))))
        self.await_readings()
