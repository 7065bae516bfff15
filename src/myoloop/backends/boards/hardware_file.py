"""The hardware file: which board drives each muscle."""

import dataclasses
import math
import os
import pkgutil
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from myoloop.backends.boards.driver import Board, Driver, Motor
from myoloop.backends.boards.links import Bus
from myoloop.body.robot import Actuator, JointDrive, Robot
from myoloop.body.tables import contradiction
from myoloop.body.winch import Winch
from myoloop.body.yaml_file import Place, Source
from myoloop.errors import unknown
from myoloop.settings import Settings, first_problem, setting

FORMAT = 1
FAMILIES = {
    "dynamixel": "myoloop.backends.boards.dynamixel:Dynamixel",
    "odrive": "myoloop.backends.boards.odrive:ODrive",
    "moteus": "myoloop.backends.boards.moteus:Moteus",
}


class HardwareFile(Settings):
    """The top level of a hardware file."""

    format: int = setting(FORMAT, "", "The version of this format", 1, FORMAT)
    buses: dict[str, dict[str, Any]] = setting(..., "", "By name")
    motors: dict[str, Any] = setting({}, "", "Settings shared by all muscles")
    muscles: dict[str, dict[str, Any]] = setting({}, "", "By name: every muscle of the robot")


class WiredBus(NamedTuple):
    family: type[Driver[Any]]
    settings: Bus
    muscles: list[int]


class Wiring:
    """A checked hardware file.

    Attributes:
        robot: the robot, with the spools, gearing and sensors that the file gives it.
        buses: by name.
        motors: (M,) each muscle's settings, with `encoder_ratio` filled in.
        travel: (M,) metres of wire paid out per turn that the board reports.
        signs: (M,) +1 if a positive current reels in, else −1.
    """

    def __init__(self, robot: Robot, path: str | os.PathLike[str]) -> None:
        self.source, file, self.buses = read_buses(path)
        self._require_winches(robot, file)
        self.robot = dataclasses.replace(robot, muscles=robot.muscles.copy())
        self.motors: list[Motor] = []
        for name in robot.muscle_names:
            self._add_motor(name, file.motors, file.muscles[name])
        self.buses = {name: bus for name, bus in self.buses.items() if bus.muscles}
        self.signs = [1.0 if motor.direction == "positive" else -1.0 for motor in self.motors]
        self.travel = [
            -sign * 2 * math.pi * float(winch["spool_radius"]) / (motor.encoder_ratio or 1.0)
            for sign, winch, motor in zip(self.signs, self.robot.muscles, self.motors, strict=True)
        ]

    def new_boards(self) -> list[Board[Any]]:
        """(M,) a table for each driver to fill."""
        boards = []
        for name, motor, winch, travel in zip(
            self.robot.muscle_names, self.motors, self.robot.muscles, self.travel, strict=True
        ):
            per_amp = float(winch["force_constant"]) * abs(travel) / (2 * math.pi)
            speed, working = winch["max_speed"] / abs(travel), winch["working_tension"] / winch["force_constant"]
            boards.append(Board(name, motor, per_amp, float(winch["max_current"]), float(speed), float(working)))
        return boards

    def _require_winches(self, robot: Robot, file: HardwareFile) -> None:
        for name in file.muscles:
            if name not in robot.muscle_names:
                raise self.source.error(("muscles", name), unknown("muscle", name, robot.muscle_names))
        for name, muscle in zip(robot.muscle_names, robot.muscles, strict=True):
            if muscle["actuator"] != Actuator.WINCH:
                raise self.source.error((), f"muscle {name} is a Hill muscle, and boards drive only winches")
            if name not in file.muscles:
                raise self.source.error(("muscles",), f"muscle {name} has no motor")
        for name, joint in zip(robot.joint_names, robot.joints, strict=True):
            if joint["encoder"] or joint["drive"] == JointDrive.SERVO:
                raise self.source.error((), f"joint {name} has an encoder or a servo, which no driver serves")

    def _add_motor(self, name: str, shared: dict[str, Any], own: dict[str, Any]) -> None:
        place, index, given = ("muscles", name), len(self.motors), shared | own
        if given.get("bus") is None:
            raise self.source.error((*place, "bus"), "is required")
        if (bus := self.buses.get(str(given.get("bus")))) is None:
            raise self.source.error((*place, "bus"), unknown("bus", given.get("bus"), self.buses))
        try:
            motor = bus.family.motor_declaration.model_validate(given)
        except ValidationError as error:
            inner, cause = first_problem(error)
            is_shared = bool(inner) and inner[0] in shared.keys() - own.keys()
            raise self.source.error(("motors", *inner) if is_shared else (*place, *inner), cause) from None
        for other in bus.muscles:
            if self.motors[other].id == motor.id:
                raise self.source.error((*place, "id"), f"{self.robot.muscle_names[other]} has that id on this bus too")
        if motor.load_cell and not motor.load_cell.full_scale:
            raise self.source.error((*place, "load_cell", "full_scale"), "cannot be 0")

        row = self.robot.muscles[index]
        if motor.load_cell and (span := abs(motor.load_cell.full_scale)) < row["max_tension"]:
            raise self.source.error(
                (*(place if "load_cell" in own else ("motors",)), "load_cell", "full_scale"),
                f"spans only {span:g} N, so it cannot see {name}'s max_tension of {row['max_tension']:g} N. "
                "Lower the amplifier's gain, or max_tension",
            )
        changes = motor.model_dump(include={"spool_radius", "gear_ratio", "temperature_sensor"}, exclude_none=True)
        changes["tension_sensor"] = motor.load_cell is not None
        winch = Winch(**{key: row[key].item() for key in Winch.model_fields} | changes)
        for key, value in (changes | winch.at_the_wire()).items():
            row[key] = value
        if problem := contradiction({key: row[key] for key in row.dtype.names}):
            raise self.source.error(place, problem)
        ratio = motor.encoder_ratio or (1.0 if bus.family.reports_the_spool else winch.gear_ratio)
        self.motors.append(motor.model_copy(update={"encoder_ratio": ratio}))
        bus.muscles.append(index)


def read_buses(path: str | os.PathLike[str]) -> tuple[Source, HardwareFile, dict[str, WiredBus]]:
    """Read a hardware file, and check no more than its buses."""
    source = Source(Path(path).expanduser())
    file = source.validate(HardwareFile, source.read_yaml() or {})
    buses = {name: _bus(source, name, given) for name, given in file.buses.items()}
    owners: dict[str, str] = {}
    for name, bus in buses.items():
        if (device := bus.settings.device()) and (owner := owners.setdefault(device, name)) != name:
            raise source.error(("buses", name), f"bus {owner} is on {device} too; make them one bus, or move one")
    return source, file, buses


def _bus(source: Source, name: str, given: dict[str, Any]) -> WiredBus:
    place: Place = ("buses", name, "family")
    if not (word := str(given.get("family") or "").strip()):
        raise source.error(place, f"is required: {', '.join(FAMILIES)} or MODULE:CLASS")
    if word.lower() not in FAMILIES and ":" not in word:
        raise source.error(place, unknown("family", word, FAMILIES))
    try:
        family = pkgutil.resolve_name(FAMILIES.get(word.lower(), word))
    except (ImportError, AttributeError, ValueError) as error:
        raise source.error(place, f"cannot be loaded: {error}") from None
    if not (isinstance(family, type) and issubclass(family, Driver)):
        raise source.error(place, "is not a subclass of Driver")
    return WiredBus(family, source.validate(family.bus_declaration, given, place[:-1]), [])
