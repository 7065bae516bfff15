"""Reading a skeleton from URDF, xacro, MJCF or the `myo-sim` package."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import xacro

from myoloop.errors import InputError, unknown

MAX_BYTES = 20_000_000


@dataclass
class Skeleton:
    """A MuJoCo model under construction, with what MuJoCo has no place for."""

    spec: mujoco.MjSpec
    urdf: str | None = None  # the expanded text, if that is what it came from
    max_speeds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what could not be carried over


def read_skeleton(path: Path, xacro_args: Mapping[str, object]) -> Skeleton:
    """Read a file by its root element: <robot> is URDF or xacro, <mujoco> is MJCF."""
    if not path.exists() and path.name.startswith("myo") and not path.suffix:
        return _read_myo_sim(path.name)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
        root = ElementTree.parse(path).getroot().tag
        if root == "mujoco":
            return Skeleton(mujoco.MjSpec.from_file(str(path)))
        if root != "robot":
            raise InputError(f"the root element is <{root}>, not <robot> or <mujoco>")
        mappings = {name: str(value) for name, value in xacro_args.items()}
        return _read_urdf(ElementTree.fromstring(xacro.process_file(str(path), mappings=mappings).toxml()), path.parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, ElementTree.ParseError, xacro.XacroException) as error:
        raise InputError(f"{path}: {str(error).strip()}") from None


def _read_myo_sim(name: str) -> Skeleton:
    try:
        import myo_sim
    except ImportError:
        raise InputError(f"{name}: MyoSuite's models need `pip install myo-sim`") from None
    try:
        return Skeleton(myo_sim.load_spec(name))
    except ValueError:
        raise InputError(unknown("myo-sim model", name, ["myoarm", "myohand", "myolegs", "myofullbody"])) from None


def _read_urdf(robot: ElementTree.Element, folder: Path) -> Skeleton:
    meshes = {mesh: _find_mesh(mesh.get("filename", ""), folder) for mesh in robot.iterfind("link/*/geometry/mesh")}
    for mesh, found in meshes.items():
        if found:
            mesh.set("filename", found.as_uri())
    urdf = ElementTree.tostring(robot, encoding="unicode")

    notes = []
    for link in robot.iterfind("link"):
        for shape in list(link):
            if (used := shape.find("geometry/mesh")) is None:
                continue
            if (found := meshes[used]) and found.suffix.lower() in (".stl", ".obj"):
                used.set("filename", str(found))
            else:
                link.remove(shape)
                cause = "only STL and OBJ are read" if found else "not found"
                notes.append(f"{shape.tag} mesh {used.get('filename')} of link {link.get('name')} is left out: {cause}")
    for tag in ("transmission", "gazebo", "ros2_control"):
        if count := len(robot.findall(tag)):
            notes.append(f"{count} <{tag}> elements are not used")

    extension = _child(robot, "mujoco")
    _child(extension, "compiler").attrib.update(discardvisual="false", fusestatic="false", strippath="false")
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    for geom in spec.geoms:
        geom.conaffinity = 0  # as in Gazebo, a robot's links do not collide with each other
    speeds = {
        joint.get("name", ""): float(limit.get("velocity", 0))
        for joint in robot.iterfind("joint")
        if (limit := joint.find("limit")) is not None
    }
    return Skeleton(spec, urdf, {name: speed for name, speed in speeds.items() if speed > 0}, notes)


def _child(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _find_mesh(uri: str, folder: Path) -> Path | None:
    """Resolve a mesh's name. A `package://` is looked for in and beside the folders above the URDF."""
    if uri.startswith("package://"):
        inside = uri.removeprefix("package://")
        above = [folder.resolve(), *folder.resolve().parents]
        candidates = [parent / inside for parent in above] + [parent / inside.partition("/")[2] for parent in above]
    else:
        candidates = [folder / uri.removeprefix("file://")]
    return next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)
