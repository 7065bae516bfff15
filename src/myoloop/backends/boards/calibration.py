"""The zeros of a robot's encoders and load cells, stored beside its hardware file."""

import json
import os
import tempfile
from pathlib import Path

from myoloop.backends.boards.hardware_file import Wiring
from myoloop.body.yaml_file import Source
from myoloop.settings import Settings, setting

FORMAT = 1


class MuscleZeros(Settings):
    wiring: str = setting(..., "", "The board and scales for which the zeros hold")
    length: float = setting(..., "m", "The motor-side length at which the board reports no turns")
    load_cell: float = setting(0.0, "", "The input's reading with no tension", 0, 1)


class Calibration(Settings):
    format: int = setting(FORMAT, "", "The version of this format", 1, FORMAT)
    muscles: dict[str, MuscleZeros] = setting({}, "", "By name")


def calibration_path(wiring: Wiring) -> Path:
    return wiring.source.path.with_suffix(".calibration.json")


def fingerprint(wiring: Wiring, muscle: int) -> str:
    """All that a muscle's zeros depend on, in words."""
    motor = wiring.motors[muscle]
    cell = f"load cell on input {motor.load_cell.input}" if motor.load_cell else "no load cell"
    return f"{motor.bus} id {motor.id}, {wiring.travel[muscle]:.6g} m a turn, {cell}"


def load_calibration(wiring: Wiring) -> Calibration:
    """Return the stored calibration, which is empty if there is none."""
    source = Source(calibration_path(wiring))
    return source.validate(Calibration, source.read_yaml()) if source.path.exists() else Calibration()


def save_calibration(wiring: Wiring, calibration: Calibration) -> None:
    path = calibration_path(wiring)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=path.name, delete=False) as file:
        json.dump(calibration.model_dump(), file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
