"""The zeros of a robot's encoders and load cells, stored beside its hardware file."""

from pathlib import Path

from myoloop.backends.boards.hardware_file import Wiring
from myoloop.body.yaml_file import Source
from myoloop.files import replacing
from myoloop.settings import Settings, setting

FORMAT = 1


class MuscleZeros(Settings):
    wiring: str = setting(..., "", "The board, scales and path for which the zeros hold")
    length: float = setting(..., "m", "The motor-side length at which the board reports no turns")
    load_cell: float = setting(0.0, "", "The input's reading with no tension", 0, 1)


class Calibration(Settings):
    format: int = setting(FORMAT, "", "The version of this format", 1, FORMAT)
    is_withdrawn: bool = setting(False, "", "Whether a later calibration began to stamp the boards, and did not end")
    muscles: dict[str, MuscleZeros] = setting({}, "", "By name")


def calibration_path(wiring: Wiring) -> Path:
    return wiring.source.path.with_suffix(".calibration.json")


def fingerprints(wiring: Wiring) -> list[str]:
    """(M,) all that each muscle's zeros depend on, in words."""
    words, paths = [], wiring.robot.muscle_lengths(wiring.robot.home)
    for motor, travel, path in zip(wiring.motors, wiring.travel, paths, strict=True):
        cell = motor.load_cell_place()
        words.append(f"{motor.bus} id {motor.id}, {travel:.6g} m a turn, {cell}, {path:.4f} m long at home")
    return words


def mismatch(wiring: Wiring, calibration: Calibration) -> str | None:
    """Say why a calibration is not one of this robot as it is wired, if it is not."""
    if not calibration.muscles:
        return "the robot has not been calibrated"
    for name, present in zip(wiring.robot.muscle_names, fingerprints(wiring), strict=True):
        if (zeros := calibration.muscles.get(name)) is None:
            return f"muscle {name} has not been calibrated"
        if zeros.wiring != present:
            return f"muscle {name} was calibrated as `{zeros.wiring}`, but is now `{present}`"
    return None


def load_calibration(wiring: Wiring) -> Calibration:
    """Return the stored calibration, which is empty if there is none."""
    source = Source(calibration_path(wiring))
    return source.validate(Calibration, source.read_yaml()) if source.path.exists() else Calibration()


def save_calibration(wiring: Wiring, calibration: Calibration) -> None:
    with replacing(calibration_path(wiring)) as draft:
        draft.write_text(calibration.model_dump_json(indent=2) + "\n")
