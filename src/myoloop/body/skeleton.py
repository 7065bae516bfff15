"""Reading a skeleton from URDF, xacro, MJCF or the `myo-sim` package."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from myoloop.body import urdf
from myoloop.body.robot_file import Joint
from myoloop.errors import InputError, unknown
from myoloop.extras import needs

MAX_BYTES = 20_000_000


@dataclass
class Skeleton:
    """A MuJoCo model under construction, with what MuJoCo has no place for."""

    spec: mujoco.MjSpec
    urdf: str | None = None  # the expanded text, if that is what it came from
    joints: dict[str, Joint] = field(default_factory=dict)  # what its file says of limits and servos
    notes: list[str] = field(default_factory=list)  # what could not be carried over


def read_skeleton(path: Path, xacro_args: Mapping[str, object]) -> Skeleton:
    """Read a file by its root element: <robot> is URDF or xacro, <mujoco> is MJCF."""
    if not path.exists() and path.name.startswith("myo") and not path.suffix:
        return _read_myo_sim(path.name)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
        with path.open("rb") as file:
            root = next(ElementTree.iterparse(file, ["start"]))[1].tag  # MuJoCo reads files that are not strictly XML
        if root == "robot":
            robot, notes = urdf.expanded(path, xacro_args), list[str]()
            text, joints = ElementTree.tostring(robot, encoding="unicode"), urdf.joint_limits(robot)
            return Skeleton(urdf.to_spec(robot, notes), text, joints, notes)
        if root != "mujoco":
            raise InputError(f"the root element is <{root}>, not <robot> or <mujoco>")
        if path.suffix != ".xml":
            raise InputError("MuJoCo reads an MJCF file only if its name ends in .xml")
        # MuJoCo drops each `folder/..` from a path, which is wrong if that folder is a link.
        return Skeleton(mujoco.MjSpec.from_file(str(path.parent.resolve() / path.name)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: {str(error).strip()}") from None


def _read_myo_sim(name: str) -> Skeleton:
    with needs("models"):
        import myo_sim
    try:
        return Skeleton(myo_sim.load_spec(name))
    except ValueError:
        raise InputError(unknown("myo-sim model", name, ["myoarm", "myohand", "myolegs", "myofullbody"])) from None
