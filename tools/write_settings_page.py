"""Print the page docs/settings.md, from the settings' declarations."""

import pkgutil
from collections.abc import Iterator

import myoloop
from myoloop.backends.boards import calibration, driver, hardware_file, links
from myoloop.body import robot_file
from myoloop.body.hill import Hill
from myoloop.body.winch import Winch
from myoloop.design import design_file
from myoloop.learning.babbling import BabblingSettings
from myoloop.learning.dynamic.pilot import PilotSettings
from myoloop.learning.inverse_statics.printed_settings import PrintedSettings
from myoloop.learning.inverse_statics.walk import WalkSettings
from myoloop.learning.recruitment.press import PressSettings
from myoloop.learning.recruitment.sampling import SweepSettings
from myoloop.schema import groups
from myoloop.schema.dynamic.channels import Channels, Network
from myoloop.schema.dynamic.planner import PlannerSettings
from myoloop.schema.network_settings import NetworkSettings
from myoloop.settings import Settings, declared
from myoloop.uncertainty import Priors

INTRODUCTION = """# Settings

Every key of a [robot file](robots.md) and a [hardware file](hardware.md), and every setting of the controller. The
defaults are myoloop's own, except the Hill muscle's curves. `tools/write_settings_page.py` writes this page from the
declarations that check the files.
"""
FILE_SECTIONS = {
    "Top level": robot_file.RobotFile,
    "`end_effector`": robot_file.Anchor,
    "`joints.NAME`": robot_file.Joint,
    "`wraps.NAME`": robot_file.Wrap,
    "`muscles.NAME`": robot_file.Muscle,
    "A step of `muscles.NAME.path`": robot_file.PathStep,
    "`contacts.NAME`": robot_file.Contact,
    "`winch`": Winch,
    "`hill`": Hill,
    "`sensors`": robot_file.Sensors,
}
HARDWARE_SECTIONS = {
    "Top level": hardware_file.HardwareFile,
    "`buses.NAME`, serial": links.SerialBus,
    "`buses.NAME`, CAN": links.CanBus,
    "`motors` and `muscles.NAME`": driver.Motor,
    "`load_cell`": driver.LoadCell,
}
CALIBRATION_SECTIONS = {"Top level": calibration.Calibration, "`muscles.NAME`": calibration.MuscleZeros}
DESIGN_SECTIONS = {
    "Top level": design_file.DesignFile,
    "`regions.NAME`": design_file.Region,
    "Its `box`": design_file.Box,
    "Its `ring`": design_file.Ring,
    "`loads.NAME`": design_file.Load,
}
LEARNING_SECTIONS = {
    "A groups file": groups.GroupsFile,
    "Its `groups.NAME`": groups.Group,
    "`Babbler`": BabblingSettings,
    "`NetworkSettings`": NetworkSettings,
    "Quasi-static babbling": WalkSettings,
    "The printed inverse statics network": PrintedSettings,
    "A recruitment sweep": SweepSettings,
    "`Press`, and the `press` node": PressSettings,
    "A channels file": Channels,
    "Its `network`": Network,
    "`Planner`, and the `planner` node": PlannerSettings,
    "Priors of a recruitment curve": Priors,
}
CONTROLLER = """## Controller

Set these under `control: {STAGE: {KEY: VALUE}}` in a robot file. Change them while the robot runs with the ROS
parameter `STAGE.KEY`, or with `Tune(STAGE, {KEY: VALUE})` in Python.
"""


def shown(default: object) -> str:
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, str):
        return f"`{default}`"
    if isinstance(default, tuple):
        return f"[{', '.join(map(shown, default))}]"
    if isinstance(default, int):
        return str(default)
    return f"{default:g}" if isinstance(default, float) else ""


def table(title: str, group: type[Settings], base: type[Settings] = Settings) -> Iterator[str]:
    """List the settings that `group` has, and `base` lacks or declares otherwise."""
    inherited = {name: repr(field) for name, field in base.model_fields.items()}
    if not (own := {name: field for name, field in group.model_fields.items() if repr(field) != inherited.get(name)}):
        return
    yield f"### {title}\n\n| Key | Default | Unit | Range | Meaning |\n|---|---|---|---|---|"
    for name, field in own.items():
        unit, description, low, high = declared(group, name)
        default = "required" if field.is_required() else shown(field.default)
        span = "" if low is None or high is None else f"{low:g} to {high:g}"
        yield f"| `{name}` | {default} | {unit} | {span} | {description} |"
    yield ""


def page() -> str:
    lines = [INTRODUCTION, "## Robot file\n"]
    for title, group in FILE_SECTIONS.items():
        lines += table(title, group)
    lines.append("## Hardware file\n")
    for title, group in HARDWARE_SECTIONS.items():
        lines += table(title, group)
    for name, place in hardware_file.FAMILIES.items():
        family = pkgutil.resolve_name(place)
        kind = links.SerialBus if issubclass(family.bus_declaration, links.SerialBus) else links.CanBus
        lines += table(f"A bus of family `{name}`", family.bus_declaration, kind)
        lines += table(f"A motor of family `{name}`", family.motor_declaration, driver.Motor)
    lines.append("## Calibration file\n")
    for title, group in CALIBRATION_SECTIONS.items():
        lines += table(title, group)
    lines.append("## Design file\n")
    for title, group in DESIGN_SECTIONS.items():
        lines += table(title, group)
    lines.append("## Learning\n")
    for title, group in LEARNING_SECTIONS.items():
        lines += table(title, group)
    lines += table("The `planner` node alone", PilotSettings, PlannerSettings)
    lines.append(CONTROLLER)
    for name, stage in myoloop.Controller(myoloop.load_robot("arm"), 1e-3).stages.items():
        lines += table(f"`{name}`", stage.declaration)
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
