"""Expanding and checking a URDF or xacro, and giving it to MuJoCo, whose own parser forgives mistakes in silence."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ExpatError

import mujoco
import xacro
from xacro import substitution_args

from myoloop.body.robot_file import Joint
from myoloop.errors import InputError, unknown

# What each element may hold, where a misspelling would change the mechanics.
_CHILDREN = {
    "link": ("inertial", "visual", "collision"),
    "link/inertial": ("origin", "mass", "inertia"),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic", "safety_controller", "calibration"),
}


def expanded(path: Path, arguments: Mapping[str, object]) -> Element:
    """Run xacro, check the result, and give each mesh that can be found its full name."""
    try:
        with _packages_near(path.parent):
            text = xacro.process_file(str(path), mappings={key: str(value) for key, value in arguments.items()}).toxml()
    except ExpatError as error:
        raise InputError(f"in {xacro.filestack[-1]}: {error}") from None
    except xacro.XacroException as error:
        raise InputError(str(error)) from None
    sources = "".join(Path(file).read_text(errors="replace") for file in (path, *xacro.all_includes))
    for name in arguments:
        if f"arg {name}" not in sources and f"arg('{name}" not in sources:
            raise InputError(f"`xacro_args` gives {name!r}, but no $(arg {name}) asks for it")
    robot = ElementTree.fromstring(text)
    _check_tree(robot)
    for mesh in robot.iterfind("link/*/geometry/mesh"):
        if found := _find_file(mesh.get("filename", ""), path.parent):
            mesh.set("filename", f"file://{found}")
    return robot


def joint_limits(robot: Element) -> dict[str, Joint]:
    """Return the speed limits and the soft limits, which MuJoCo has no place for."""
    joints = {}
    for joint in robot.iterfind("joint"):
        limit, soft = joint.find("limit"), joint.find("safety_controller[@soft_lower_limit][@soft_upper_limit]")
        given: dict[str, object] = {}
        if limit is not None and (speed := float(limit.get("velocity", 0))) > 0:
            given["max_speed"] = speed
        if soft is not None:
            lower, upper = float(soft.attrib["soft_lower_limit"]), float(soft.attrib["soft_upper_limit"])
            if joint.get("type") != "continuous" and limit is not None:
                lower, upper = max(lower, float(limit.attrib["lower"])), min(upper, float(limit.attrib["upper"]))
            given["range"] = lower, upper
        joints[joint.get("name", "")] = Joint().model_copy(update=given)
    return joints


def to_spec(robot: Element, notes: list[str]) -> mujoco.MjSpec:
    """Hand the robot to MuJoCo, less what it cannot read, and note all that is left out. `robot` is changed."""
    for link in robot.iterfind("link"):
        for shape in list(link):
            if (mesh := shape.find("geometry/mesh")) is None:
                continue
            file = Path(mesh.get("filename", "").removeprefix("file://"))
            mesh.set("filename", str(file))
            if cause := _unreadable(file):
                link.remove(shape)
                notes.append(f"{shape.tag} mesh {file.name} of link {link.get('name')} is left out: {cause}")
    for tag in sorted({part.tag for part in robot} - {"link", "joint", "material", "mujoco"}):
        notes.append(f"{len(robot.findall(tag))} <{tag}> elements are not used")
    for parent, known in _CHILDREN.items():
        for tag in sorted({part.tag for part in robot.iterfind(f"{parent}/*")} - {*known}):
            notes.append(f"in <{parent}>, {unknown('element', tag, known)}")

    options = _child(_child(robot, "mujoco"), "compiler").attrib
    options.update(discardvisual="false", fusestatic="false", strippath="false")
    options.setdefault("inertiafromgeom", "false")  # in a URDF, a link with no <inertial> has no mass
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    for geom in spec.geoms:
        geom.conaffinity = 0  # as in Gazebo, a robot's links do not collide with each other
    return spec


def _check_tree(robot: Element) -> None:
    """Require one tree of links, and limits that rise. A missing end of a limit is zero."""
    links = [link.get("name", "") for link in robot.iterfind("link")]
    for joint in robot.iterfind("joint"):
        name = joint.get("name")
        for end in ("parent", "child"):
            if (link := _child(joint, end).get("link")) not in links:
                raise InputError(f"joint {name}: {unknown(f'{end} link', link, links)}")
        if joint.get("type") in ("revolute", "prismatic"):
            limit = _child(joint, "limit").attrib
            lower, upper = limit.setdefault("lower", "0"), limit.setdefault("upper", "0")
            if not float(lower) < float(upper):
                raise InputError(f"joint {name}: its <limit> must rise from lower to upper, not {lower} to {upper}")
    roots = sorted({*links} - {child.get("link") for child in robot.iterfind("joint/child")})
    if len(roots) > 1:
        raise InputError(f"no joint connects the links {' and '.join(roots[:5])}")


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _unreadable(mesh: Path) -> str | None:
    if not (mesh.is_absolute() and mesh.is_file()):
        return "not found"
    if mesh.suffix.lower() == ".stl":  # a binary one has a header that counts its 50-byte triangles
        with mesh.open("rb") as file:
            is_read = mesh.stat().st_size == 84 + 50 * int.from_bytes(file.read(84)[80:], "little")
    else:
        is_read = mesh.suffix.lower() == ".obj"
    return None if is_read else "only binary STL and OBJ are read"


def _find_package(name: str, folder: Path) -> Path | None:
    """Look in and beside the folders above the URDF, as in a workspace's sources, and then ask ROS."""
    above = [folder.resolve(), *folder.resolve().parents]
    if found := next((parent / name for parent in above if (parent / name).is_dir()), None):
        return found
    try:
        return Path(_ask_ros(name))
    except (ImportError, LookupError, OSError, ValueError):
        return next((parent for parent in above if (parent / "package.xml").is_file()), None)


def _find_file(uri: str, folder: Path) -> Path | None:
    file = folder / uri.removeprefix("file://")
    if uri.startswith("package://"):
        package, _, inside = uri.removeprefix("package://").partition("/")
        file = (_find_package(package, folder) or folder) / inside
    return file.resolve() if file.is_file() else None


_ask_ros = substitution_args._eval_find


@contextmanager
def _packages_near(folder: Path) -> Iterator[None]:
    """Let `$(find PACKAGE)` work without a ROS install. xacro has no option for it."""

    def find(name: str) -> str:
        if package := _find_package(name, folder):
            return str(package)
        raise xacro.XacroException(f"package {name} is not in, or beside, any folder above this file")

    substitution_args._eval_find = find
    xacro.all_includes.clear()
    try:
        yield
    finally:
        substitution_args._eval_find = _ask_ros
