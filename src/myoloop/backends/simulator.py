"""What Gazebo and MuJoCo have in common: everything but the integration of the skeleton."""

import copy
import math
import os
from abc import abstractmethod

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from myoloop.backends.backend import Backend
from myoloop.backends.loads import Payload, Point, Push, Table
from myoloop.backends.motor_noise import MotorNoise
from myoloop.backends.plant import add_servo_torque, holding, pull, sense, servo_table, wind
from myoloop.backends.scene import Scene, load_scene
from myoloop.body import wear
from myoloop.body.robot import Robot
from myoloop.errors import BackendError, InputError, unknown
from myoloop.jit import Floats
from myoloop.signals import Drive, Readings

_LONGEST_STEP = 1e-3  # s
_OWN_CHANNELS = ("contacts", "tip")


class Simulator(Backend):
    """A simulated body, which starts at home with its muscles holding it. Each `write` advances it by one tick.

    Args:
        worn: the seed of a worn body, or that body itself. Without one, the body is exactly the robot's model.
        noise: the seed of the sensors' noise, which comes with one tick of delay. It defaults to `worn`'s.
        gui: show the simulator's own window.
        start: (N,) a posture to start in instead. The controller is not told, and every length reads zero there.
        scene: the objects around it, or what `load_scene` takes.
        motor_noise: the σ of each muscle's force as a share of it: (M,), or a typical one, about which they are drawn.

    Attributes:
        body: the true robot. This, `actuators`, `motor_noise` and the `true_` methods are for scoring only.
        actuators: (M,) their true state, with the fields of `plant.holding`.
    """

    starts_enabled = is_simulated = True

    def __init__(
        self,
        robot: Robot,
        rate: float = 1000.0,
        worn: int | Robot | None = None,
        noise: int | None = None,
        gui: bool = False,
        start: ArrayLike | None = None,
        scene: Scene | str | os.PathLike[str] | None = None,
        motor_noise: ArrayLike | None = None,
    ) -> None:
        super().__init__(robot, rate)
        body, worn = (worn, None) if isinstance(worn, Robot) else (robot, worn)
        if (body.joint_names, body.muscle_names) != (robot.joint_names, robot.muscle_names):
            raise InputError(f"a body of {robot.name} must have its joints and muscles, in its order")
        if lacking := [name for name in robot.contact_names if name not in body.contact_names]:
            raise InputError(f"a body of {robot.name} must have its contact sensor {lacking[0]}")
        if min(worn or 0, noise or 0) < 0:
            raise InputError("the seed of a worn body or of noise cannot be negative")
        self.body = body if worn is None else wear.worn(robot, worn)
        self.is_homed = start is None
        posture = robot.home if start is None else _within_stops(robot, start)
        self.actuators = holding(self.body, posture, robot if self.is_homed else None)
        self.time = 0.0
        self._ticks = 0
        self._substeps = math.ceil(self.dt / _stable_step(self.body) - 1e-9)
        self._step = self.dt / self._substeps

        self.scene = scene if scene is None or isinstance(scene, Scene) else load_scene(scene)
        if self.scene:
            self.scene.assemble(self.body)
            if taken := [name for name in _OWN_CHANNELS if name in self.scene.sensors]:
                raise InputError(f"scene {self.scene}: the reading {taken[0]!r} is the robot's own; rename that sensor")
            self.sensors = dict(self.scene.sensors)
        self.model = model = self.scene.model if self.scene else copy.copy(self.body.model)
        model.opt.timestep = self._step
        self.data = data = self.scene.data if self.scene else mujoco.MjData(model)
        data.qpos[: self.body.model.nq] = self.body.posed(posture).data.qpos
        self._tip = None if robot.end_effector is None else model.site(robot.model.site(robot.end_effector).name).id
        self._contacts = np.array([model.sensor(name).adr[0] for name in robot.contact_names], int)
        if robot.contact_names:
            self.sensors = {"contacts": robot.contact_names, **self.sensors}
            model.opt.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_SENSOR.value
        self._qpos, self._torque = data.qpos, data.qfrc_applied
        self._paths = data.ten_length, data.ten_J, model.ten_J_rowadr, model.ten_J_rownnz, model.ten_J_colind, data.qvel
        self._servos = servo_table(self.body)
        self._is_paralysed = np.zeros(len(robot.muscles), bool)
        self._loads: list[Push | Payload | Table] = []

        seed = worn if noise is None else noise
        self._random = None if seed is None else np.random.default_rng([seed, 1])
        self.motor_noise = (
            None if motor_noise is None else MotorNoise(motor_noise, len(robot.muscles), seed or 0, self.dt)
        )
        self._noise = np.zeros((2, len(robot.muscles)))
        self._noise_scale = np.array([[robot.sensors.length_noise], [robot.sensors.tension_noise]])
        self._has_encoders = robot.joints["encoder"].any()
        self._shown, self._hidden = (Readings.empty(len(robot.muscles), len(robot.joints)) for _ in range(2))

        self._start(gui)
        if self.scene:
            self.scene.start(self)
        self._sense(self._shown)
        self._sense(self._hidden)

    @abstractmethod
    def _start(self, gui: bool) -> None:
        """Bring up the simulator at `data.qpos`, and compute the bodies' poses and the tendons in `data`."""

    @abstractmethod
    def _integrate(self) -> None:
        """Advance the skeleton one step under `data.qfrc_applied`. Refresh `qpos`, `qvel`, poses and tendons."""

    def read(self) -> Readings:
        return self._shown

    def write(self, drive: Drive) -> None:
        muscles, state, torque = self.body.muscles, self.actuators, self._torque
        commands = np.where(drive.latched | self._is_paralysed | (not drive.powered), 0.0, drive.muscles)
        if self.motor_noise:
            state["strength"] = self.motor_noise.advance()
        for _ in range(self._substeps):
            pull(muscles, state, commands, *self._paths, torque)
            if len(self._servos) and drive.powered:
                add_servo_torque(self._servos, drive.servos, self._qpos, torque)
            if self._loads:
                torque += sum(load.torque(self._step) for load in self._loads)
                self._loads = [load for load in self._loads if load.remaining > self._step / 2]
            if self.scene:
                self.scene.step(self._step)
            wind(muscles, state, commands, self._step)
            self._integrate()
        pull(muscles, state, commands, *self._paths, torque)
        self._ticks += 1
        self.time = self._ticks * self.dt
        self._sense(self._shown)
        if self._random is not None:
            self._shown, self._hidden = self._hidden, self._shown
        self._shown.time = self.time

    def true_joints(self) -> Floats:
        """(N,) the body's true posture."""
        return self.body.layout.coordinates.from_qpos(self._qpos)

    def push(self, force: ArrayLike, duration: float, link: str | None = None, at: ArrayLike = (0, 0, 0)) -> None:
        """Push on the end effector, or on a point of a link, with a force in N in the base's frame."""
        if not duration > 0:
            raise InputError(f"a push must last a positive time, not {duration}")
        self._loads.append(Push(self.point(link, at), _vector("force", force), duration))

    def attach_payload(
        self, mass: float, link: str | None = None, at: ArrayLike = (0, 0, 0), velocity: ArrayLike = (0, 0, 0)
    ) -> None:
        """Fix a mass in kg to the end effector, or to a point of a link. One that arrives with a velocity is caught."""
        if not 0 < mass < math.inf:
            raise InputError(f"a payload's mass must be positive and finite, not {mass}")
        self._loads.append(Payload(self.point(link, at), mass, _vector("velocity", velocity), self._step))

    def add_table(self, gap: float = 0.0, link: str | None = None, at: ArrayLike = (0, 0, 0)) -> None:
        """Put a table `gap` m below the end effector, or below a point of a link. Only that point touches it."""
        if not 0 <= gap < math.inf:
            raise InputError(f"a table's gap must be finite and at least 0, not {gap}")
        point = self.point(link, at)
        self._loads.append(Table(point, point.position()[2] - gap, self._step))

    def break_wire(self, name: str) -> None:
        """Cut a muscle's wire, for good."""
        self.actuators["is_broken"][self._muscle(name)] = True

    def paralyse(self, name: str) -> None:
        """Make a muscle ignore its drive, for good. Its passive forces remain."""
        self._is_paralysed[self._muscle(name)] = True

    def remove_loads(self) -> None:
        """End every push, and take every payload and table away."""
        self._loads.clear()

    def _muscle(self, name: str) -> int:
        if name not in self.robot.muscle_names:
            raise InputError(unknown("muscle", name, self.robot.muscle_names))
        return self.robot.muscle_names.index(name)

    def point(self, link: str | None = None, at: ArrayLike = (0, 0, 0)) -> Point:
        """A point of a link, or the end effector, for a scene to act on."""
        model, offset = self.model, _vector("at", at)
        if link is None:
            if (site := self._tip) is None:
                raise InputError(f"robot {self.robot.name} has no `end_effector`: name a link")
            return Point(model, self.data, model.site_bodyid[site], model.site_pos[site] + offset)
        links = [model.body(index).name for index in range(1, model.nbody)]
        if link not in links:
            raise InputError(unknown("link", link, links))
        return Point(model, self.data, model.body(link).id, offset)

    def _sense(self, readings: Readings) -> None:
        random, sensors = self._random, self.robot.sensors
        age = 0.0 if random is None else self.dt
        if random is not None:
            random.standard_normal(out=self._noise)
            self._noise *= self._noise_scale
        sense(self.body.muscles, self.actuators, self._noise, age, readings.muscles)
        if self._has_encoders:
            fitted = self.robot.joints["encoder"]
            readings.joints["position"] = np.where(
                fitted, self._noisy(self.true_joints(), sensors.encoder_noise), np.nan
            )
            readings.joints["age"], readings.joints["valid"] = age, fitted
        if self._tip is not None:
            readings.channels["tip"] = self._noisy(self.data.site_xpos[self._tip], sensors.tip_noise)
        if len(self._contacts):
            readings.channels["contacts"] = self._noisy(self.data.sensordata[self._contacts], sensors.contact_noise)
        if self.scene:
            readings.channels |= self.scene.sense(random)

    def _noisy(self, values: Floats, sigma: float) -> Floats:
        return values.copy() if self._random is None else values + sigma * self._random.standard_normal(len(values))

    def _diverged(self) -> BackendError:
        return BackendError(f"the simulation of {self.robot.name} diverged at {self.time:.3f} s: check its inertias")


def _stable_step(body: Robot) -> float:
    """The longest step in s over which the stiffest wire, damper or servo can be integrated explicitly."""
    muscles, geometry = body.muscles, body.posed(body.home)
    jacobian, mobility = geometry.dense_jacobian(), np.linalg.inv(geometry.inertia())
    wire = muscles["elastic_rate"] * (muscles["max_tension"] + muscles["elastic_scale"])
    slope = muscles["passive_damping"] + muscles["speed_amplitude"] * muscles["speed_gain"] / 4
    damper = wire * muscles["elastic_damping"] + muscles["peak_force"] * slope / np.maximum(
        muscles["reference_speed"], 1e-9
    )
    servo = np.zeros(len(body.joints))
    servos = servo_table(body)
    servo[servos["joint"]] = servos["stiffness"]
    frequency = math.sqrt(np.abs(np.linalg.eigvals(mobility @ (jacobian.T * wire @ jacobian + np.diag(servo)))).max())
    decay = np.abs(np.linalg.eigvals(mobility @ (jacobian.T * damper @ jacobian))).max()
    # Semi-implicit Euler is stable while (ω·h)² + 2·γ·h < 4.
    return min(_LONGEST_STEP, 4 / (decay + math.sqrt(decay**2 + 4 * frequency**2) + 1e-9))


def _within_stops(robot: Robot, given: ArrayLike) -> Floats:
    posture = robot.posed(given).posture.copy()
    for name, angle, (low, high) in zip(robot.joint_names, posture, robot.layout.coordinates.hard_limits, strict=True):
        if not low <= angle <= high:
            raise InputError(f"start: {angle:.4g} for {name} is outside its hard stops, [{low:.4g}, {high:.4g}]")
    return posture


def _vector(name: str, given: ArrayLike) -> Floats:
    vector = np.array(given, float)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be three finite numbers, not {given!r}")
    return vector
