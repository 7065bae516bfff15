"""A URDF of any robot, for RViz and `robot_state_publisher`.

URDF has no ball joint. One is written as hinges about x, y and z, named after the parts of its rotation vector r. That
is exact for a turn about one of those axes, and off by up to 0.3·|r|² rad for others. A free joint is three sliders
and such a ball. Free objects of the scene have no joint states, and are left out.
"""

from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from myoloop.body.frames import Frame, spaced
from myoloop.body.robot import Robot
from myoloop.body.shapes import Shape, colour, mesh_file, triangles, visible_geoms
from myoloop.jit import Floats

_UNBOUNDED = 1e3  # URDF demands limits, even where there are none


class _Axis(NamedTuple):
    """A joint of one degree of freedom."""

    name: str
    kind: str
    direction: Floats  # in its body's frame
    anchor: Floats  # in the world
    limits: Floats | tuple[float, float] = (-_UNBOUNDED, _UNBOUNDED)


def robot_description(robot: Robot) -> str:
    """Return the robot's own URDF, or one made from its MJCF: visuals and joints, under the root link `world`."""
    if robot.urdf is not None:
        return robot.urdf
    model, data = robot.model, _at_zero(robot.model)
    urdf = Element("robot", name=robot.name)
    links = {0: SubElement(urdf, "link", name="world")}
    for body in range(1, model.nbody):
        if model.body_parentid[body] in links and not _is_scene_object(robot, body):
            links[body] = _add_body(urdf, robot, data, body)
    for geom in visible_geoms(model):
        if (body := model.geom_bodyid[geom]) in links:
            _add_visual(links[body], model, data, geom)
    ElementTree.indent(urdf)
    return ElementTree.tostring(urdf, encoding="unicode")


def _at_zero(model: mujoco.MjModel) -> mujoco.MjData:
    """URDF describes the posture in which every joint reads zero, which MJCF's `ref` can move."""
    data = mujoco.MjData(model)
    data.qpos[:] = 0.0
    mujoco.mj_normalizeQuat(model, data.qpos)
    mujoco.mj_kinematics(model, data)
    return data


def _joints_of(model: mujoco.MjModel, body: int) -> list[int]:
    return np.flatnonzero(model.jnt_bodyid == body).tolist()


def _is_scene_object(robot: Robot, body: int) -> bool:
    """Whether the body floats freely, with no coordinates of the robot to say where."""
    return any(
        robot.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE and joint not in robot.layout.coordinates.joint_ids
        for joint in _joints_of(robot.model, body)
    )


def _add_body(urdf: Element, robot: Robot, data: mujoco.MjData, body: int) -> Element:
    """A URDF link has one joint, at its origin. So each axis gets a bare link, and the body is fixed to the last."""
    model, parent = robot.model, robot.model.body_parentid[body]
    name, frame = model.body(body).name, Frame.of(data.xpos[body], data.xmat[body])
    previous, previous_frame = model.body(parent).name, Frame.of(data.xpos[parent], data.xmat[parent])
    for axis in (axis for joint in _joints_of(model, body) for axis in _axes(robot, data, joint)):
        link, link_frame = f"{axis.name}_frame", Frame(axis.anchor, frame.rotation)
        SubElement(urdf, "link", name=link)
        joint = _add_joint(urdf, axis.name, axis.kind, previous, link, link_frame.seen_from(previous_frame))
        SubElement(joint, "axis", xyz=spaced(axis.direction))
        if axis.kind != "continuous":
            lower, upper, ample = (spaced(limit) for limit in (*axis.limits, _UNBOUNDED))
            SubElement(joint, "limit", lower=lower, upper=upper, effort=ample, velocity=ample)
        previous, previous_frame = link, link_frame
    _add_joint(urdf, f"{name}_fixed", "fixed", previous, name, frame.seen_from(previous_frame))
    return SubElement(urdf, "link", name=name)


def _axes(robot: Robot, data: mujoco.MjData, index: int) -> list[_Axis]:
    joint, anchor, coordinates = robot.model.joint(index), data.xanchor[index], robot.layout.coordinates
    is_hinge = joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE
    if is_hinge or joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE:
        if joint.limited[0]:
            return [_Axis(joint.name, "revolute" if is_hinge else "prismatic", joint.axis, anchor, joint.range)]
        return [_Axis(joint.name, "continuous" if is_hinge else "prismatic", joint.axis, anchor)]
    return [
        _Axis(name, "continuous" if is_angle else "prismatic", np.eye(3)["xyz".index(name[-1])], anchor)
        for name, is_angle, owner in zip(coordinates.names, coordinates.is_angle, coordinates.joint_ids, strict=True)
        if owner == index
    ]


def _add_joint(urdf: Element, name: str, kind: str, parent: str, child: str, origin: Frame) -> Element:
    joint = SubElement(urdf, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    _add_origin(joint, origin)
    return joint


def _add_origin(parent: Element, frame: Frame) -> None:
    SubElement(parent, "origin", xyz=spaced(frame.position), rpy=spaced(frame.roll_pitch_yaw()))


def _add_visual(link: Element, model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> None:
    visual, body, size = SubElement(link, "visual"), model.geom_bodyid[geom], model.geom_size[geom]
    in_world = Frame.of(data.geom_xpos[geom], data.geom_xmat[geom])
    _add_origin(visual, in_world.seen_from(Frame.of(data.xpos[body], data.xmat[body])))
    geometry = SubElement(visual, "geometry")
    match Shape(model.geom_type[geom]):
        case Shape.mjGEOM_SPHERE:
            SubElement(geometry, "sphere", radius=spaced(size[0]))
        case Shape.mjGEOM_CYLINDER:
            SubElement(geometry, "cylinder", radius=spaced(size[0]), length=spaced(2 * size[1]))
        case Shape.mjGEOM_BOX:
            SubElement(geometry, "box", size=spaced(2 * size))
        case _:
            SubElement(geometry, "mesh", filename=mesh_file(triangles(model, geom)).as_uri())
    SubElement(SubElement(visual, "material", name=f"geom_{geom}"), "color", rgba=spaced(colour(model, geom)))
