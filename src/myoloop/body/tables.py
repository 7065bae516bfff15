"""Laying out a robot's joints and muscles as the tables that kernels read."""

from typing import Any

from myoloop.body.geometry import Layout
from myoloop.body.hill import Hill
from myoloop.body.robot import Actuator, JointDrive
from myoloop.body.robot_file import Joint, Muscle, RobotFile
from myoloop.body.winch import Winch
from myoloop.body.yaml_file import Source
from myoloop.errors import unknown
from myoloop.jit import Floats, Records, records

_DEFAULT_SPEED = 3.0  # rad/s
_MOST_RADIANS = 20.0
_JOINT_NUMBERS = ("torque_weight", "servo_stiffness", "servo_torque")


def joint_table(layout: Layout, given: dict[str, Joint], zero: Floats, source: Source) -> Records:
    """Return one row per independent joint. `zero` is the skeleton's own reference posture."""
    coordinates = layout.coordinates
    for name in given.keys() - {*coordinates.names}:
        is_coupled = name in coordinates.coupled_names
        cause = "follows another joint: describe that one" if is_coupled else unknown("joint", name, coordinates.names)
        raise source.error(("joints", name), cause)
    numbers = dict.fromkeys(("lower", "upper", "home", "max_speed", *_JOINT_NUMBERS), float)
    table = records(len(coordinates.names), drive=int, encoder=bool, **numbers)
    for index, (name, row) in enumerate(zip(coordinates.names, table, strict=True)):
        joint, (stop_low, stop_high) = given.get(name, Joint()), coordinates.hard_limits[index]
        lower, upper = joint.range or (stop_low, stop_high)
        home = min(max(zero[index], lower), upper) if joint.home is None else joint.home
        if coordinates.is_angle[index] and max(abs(lower), abs(upper)) > _MOST_RADIANS:
            cause = f"[{lower:g}, {upper:g}] looks like degrees; give radians, within ±{_MOST_RADIANS:g}"
            raise source.error(("joints", name, "range"), cause)
        hint = "; angles are in radians" if coordinates.is_angle[index] else ""
        past_stops = coordinates.is_limited[index] and (lower < stop_low - 1e-9 or upper > stop_high + 1e-9)
        if joint.range and (lower >= upper or past_stops):
            cause = f"must rise, within the skeleton's [{stop_low:.6g}, {stop_high:.6g}]{hint}"
            raise source.error(("joints", name, "range"), cause)
        if not lower <= home <= upper:
            raise source.error(("joints", name, "home"), f"must be within [{lower:.6g}, {upper:.6g}]{hint}")
        is_crossed = index in layout.columns
        if joint.drive == "muscles" and not is_crossed:
            raise source.error(("joints", name, "drive"), "no muscle crosses this joint")
        drive = JointDrive[(joint.drive or ("muscles" if is_crossed else "passive")).upper()]
        is_part = coordinates.joint_ids.count(coordinates.joint_ids[index]) > 1
        if is_part and (drive == JointDrive.SERVO or joint.model_fields_set & {"spring_stiffness", "spring_rest"}):
            raise source.error(("joints", name), "a servo or a spring needs a revolute or prismatic joint")
        row["drive"], row["encoder"] = drive, joint.encoder or drive == JointDrive.SERVO
        row["lower"], row["upper"], row["home"] = lower, upper, home
        row["max_speed"] = joint.max_speed or _DEFAULT_SPEED
        for number in _JOINT_NUMBERS:
            row[number] = getattr(joint, number)
        if drive != JointDrive.MUSCLES:
            row["torque_weight"] = 0.0
    return table


def muscle_table(
    muscles: dict[str, Muscle], imported: dict[str, Muscle], file: RobotFile, lengths: Floats, source: Source
) -> Records:
    """Return one row per muscle. A muscle's own settings outrank the file's, which outrank those imported."""
    source.validate(Winch, file.winch, ("winch",))
    source.validate(Hill, {"peak_force": 1.0} | file.hill, ("hill",))
    names = " ".join([*Winch.model_fields, *Winch().at_the_wire(), *Hill.model_fields])
    table = records(len(muscles), f"{names} effort_weight guide_friction working_tension", actuator=int)
    for row, length, (name, muscle) in zip(table, lengths, muscles.items(), strict=True):
        base = imported.get(name, Muscle())
        chosen = next((each for each in (muscle, base) if each.winch is not None or each.hill is not None), None)
        if chosen.hill is not None if chosen else file.hill and not file.winch:
            given = (base.hill or {}) | file.hill | (muscle.hill or {})
            values = _hill_row(source.validate(Hill, given, ("muscles", name, "hill")), length)
        else:
            given = (base.winch or {}) | file.winch | (muscle.winch or {})
            winch = source.validate(Winch, given, ("muscles", name, "winch"))
            values = winch.model_dump() | winch.at_the_wire() | {"actuator": Actuator.WINCH}
        values["working_tension"] = values["max_tension"] * (1 - values.get("tension_margin", 0))
        if problem := contradiction(values):
            raise source.error(("muscles", name), problem)
        for key, value in (values | {"effort_weight": muscle.effort_weight}).items():
            row[key] = value
    for kind in Actuator:
        if getattr(file, key := kind.name.lower()) and kind not in table["actuator"]:
            raise source.error((key,), f"no muscle uses it; give those that should a `{key}:` entry of their own")
    return table


def _hill_row(hill: Hill, home_length: float) -> dict[str, Any]:
    slack_length = home_length if hill.slack_length is None else hill.slack_length
    return hill.model_dump() | {
        "actuator": Actuator.HILL,
        "slack_length": slack_length,
        "rest_length": hill.rest_length or slack_length,
        "max_tension": hill.max_tension or 2 * hill.peak_force,
    }


def contradiction(values: dict[str, Any]) -> str | None:
    """Say what is impossible about one muscle's settings, if anything is."""
    if values["min_tension"] >= values["working_tension"]:
        return f"min_tension ({values['min_tension']:g} N) must be below {values['working_tension']:g} N"
    if values["actuator"] == Actuator.HILL:
        return None if values["rest_length"] > 0 else "give `rest_length`: the path's own length is not positive"
    if (strongest := values["force_constant"] * values["max_current"]) < values["max_tension"]:
        return f"max_tension is {values['max_tension']:g} N, but at max_current the winch pulls {strongest:.3g} N"
    if values["ambient_temperature"] >= values["max_temperature"]:
        return "ambient_temperature must be below max_temperature"
    return None
