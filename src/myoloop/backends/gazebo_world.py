"""A compiled MuJoCo model as an SDF world.

The world is built in the posture that `data` holds, so Gazebo's joints read zero there. Bodies that are fixed to each
other become one link, and those that never move become the scenery. URDF would not do: it has no springs or capsules,
and Gazebo drops its massless links.
"""

import math
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from myoloop.backends.gazebo_contacts import Contacts
from myoloop.body.frames import Frame, spaced
from myoloop.body.shapes import Shape, colour, convex_hull, mesh_file, triangles, visible_geoms
from myoloop.jit import Floats

ROBOT = "robot"  # the model's name

_TOKEN_MASS, _TOKEN_INERTIA = 1e-9, 1e-12  # kg and kg·m², for the links between the joints of one body
_ENDLESS = 100.0  # m
_CAMERA_PITCH, _CAMERA_YAW = 0.25, -2.3  # rad: a little from above, in front and to the left


def world_sdf(model: mujoco.MjModel, data: mujoco.MjData, gui: bool) -> str:
    """Return the world's text. The model may have no feature that `gazebo_lacks` names."""
    sdf = Element("sdf", version="1.9")
    world = SubElement(sdf, "world", name="myoloop")
    weightless = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY
    _fill(world, gravity=np.zeros(3) if weightless else model.opt.gravity)
    _fill(SubElement(world, "physics", type="dart"), max_step_size=model.opt.timestep, real_time_factor=0)
    SubElement(world, "plugin", filename="gz-sim-physics-system", name="gz::sim::systems::Physics")

    scenery = _fill(SubElement(world, "model", name="scenery"), static="true")
    robot = _fill(SubElement(world, "model", name=ROBOT), self_collide="true")
    links = {0: SubElement(scenery, "link", name="world_link")}
    for body in np.flatnonzero(model.body_jntnum).tolist():
        links[body] = _add_body(robot, model, data, body, links)
    owners = [links[body] for body in model.body_weldid[model.geom_bodyid]]

    contacts = Contacts(model)
    for geom, mask, friction in zip(contacts.geoms, contacts.masks, contacts.friction, strict=True):
        surface = SubElement(_add_shape(owners[geom], "collision", model, data, geom), "surface")
        _fill(SubElement(surface, "contact"), collide_bitmask=str(mask))
        _fill(SubElement(SubElement(surface, "friction"), "ode"), mu=friction, mu2=friction)
    if gui:  # these cost time at every step
        for geom in visible_geoms(model):
            visual, rgba = _add_shape(owners[geom], "visual", model, data, geom), colour(model, geom)
            _fill(SubElement(_fill(visual, transparency=1 - rgba[3]), "material"), ambient=rgba, diffuse=rgba)
        _add_view(world, data.geom_xpos if model.ngeom else data.xpos)
    return ElementTree.tostring(sdf, encoding="unicode")


def joint_name(model: mujoco.MjModel, joint: int) -> str:
    return _legal(model.joint(joint).name, f"joint{joint}")


def _legal(name: str, tag: str) -> str:
    """SDF reserves some names and characters, and lets no link share a name with a joint."""
    return f"{tag}_{re.sub(r'[^A-Za-z0-9]+', '_', name)}"


def _fill(parent: Element, /, **children: ArrayLike) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = value if isinstance(value, str) else spaced(value)
    return parent


def _pose(parent: Element, frame: Frame) -> Element:
    SubElement(parent, "pose", rotation_format="quat_xyzw").text = spaced(frame.position, frame.quaternion())
    return parent


def _add_body(
    robot: Element, model: mujoco.MjModel, data: mujoco.MjData, body: int, links: dict[int, Element]
) -> Element:
    """Add a link for each of the body's joints, and return the last, which bears its mass.

    Every link's frame starts on the world's, so that all that is in it can be given in world coordinates.
    """
    carrier = model.body_weldid[model.body_parentid[body]]
    parent = links[carrier].attrib["name"] if carrier else "world"
    joints = np.flatnonzero(model.jnt_bodyid == body).tolist()
    for joint in joints:
        link = SubElement(robot, "link", name=_legal(model.body(body).name, f"link{joint}"))
        token = _TOKEN_MASS, data.xanchor[joint], _TOKEN_INERTIA * np.eye(3)
        _add_inertial(link, *(_lumped_inertia(model, data, body) if joint == joints[-1] else token))
        _add_joint(robot, model, data, joint, parent, link.attrib["name"])
        parent = link.attrib["name"]
    return link


def _lumped_inertia(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> tuple[float, Floats, Floats]:
    """The mass, centre of mass and inertia about it, of a body and all that are fixed to it."""
    parts = model.body_weldid == body
    masses, axes = model.body_mass[parts], data.ximat[parts].reshape(-1, 3, 3)
    centre = np.average(data.xipos[parts], axis=0, weights=masses)
    offsets = data.xipos[parts] - centre
    spread = offsets.T * masses @ offsets
    own = np.einsum("pik,pk,pjk->ij", axes, model.body_inertia[parts], axes)
    return masses.sum(), centre, own + np.trace(spread) * np.eye(3) - spread


def _add_inertial(link: Element, mass: float, centre: Floats, inertia: Floats) -> None:
    inertial = _fill(_pose(SubElement(link, "inertial"), Frame(centre, np.eye(3))), mass=mass)
    moments = dict(zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), inertia[np.triu_indices(3)], strict=True))
    _fill(SubElement(inertial, "inertia"), **moments)


def _add_joint(robot: Element, model: mujoco.MjModel, data: mujoco.MjData, index: int, parent: str, child: str) -> None:
    """Effort and velocity are left without limits, which is SDF's default."""
    qpos, dof = model.jnt_qposadr[index], model.jnt_dofadr[index]
    kind = "revolute" if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_HINGE else "prismatic"
    joint = _fill(SubElement(robot, "joint", name=joint_name(model, index), type=kind), parent=parent, child=child)
    _pose(joint, Frame(data.xanchor[index], np.eye(3)))
    axis = _fill(SubElement(joint, "axis"), xyz=data.xaxis[index])
    _fill(
        SubElement(axis, "dynamics"),
        damping=model.dof_damping[dof],
        friction=model.dof_frictionloss[dof],
        spring_stiffness=model.jnt_stiffness[index],
        spring_reference=model.qpos_spring[qpos] - data.qpos[qpos],
    )
    if model.jnt_limited[index]:
        lower, upper = model.jnt_range[index] - data.qpos[qpos]
        _fill(SubElement(axis, "limit"), lower=lower, upper=upper)


def _add_shape(link: Element, role: str, model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Element:
    shape = SubElement(link, role, name=_legal(model.geom(geom).name, f"{role}{geom}"))
    _pose(shape, Frame.of(data.geom_xpos[geom], data.geom_xmat[geom]))
    geometry, size = SubElement(shape, "geometry"), model.geom_size[geom]
    match Shape(model.geom_type[geom]):
        case Shape.mjGEOM_SPHERE:
            _fill(SubElement(geometry, "sphere"), radius=size[0])
        case Shape.mjGEOM_CYLINDER:
            _fill(SubElement(geometry, "cylinder"), radius=size[0], length=2 * size[1])
        case Shape.mjGEOM_CAPSULE:
            _fill(SubElement(geometry, "capsule"), radius=size[0], length=2 * size[1])
        case Shape.mjGEOM_ELLIPSOID:
            _fill(SubElement(geometry, "ellipsoid"), radii=size)
        case Shape.mjGEOM_BOX:
            _fill(SubElement(geometry, "box"), size=2 * size)
        case Shape.mjGEOM_PLANE:
            _fill(SubElement(geometry, "plane"), normal=(0, 0, 1), size=np.where(size[:2] > 0, 2 * size[:2], _ENDLESS))
        case _:  # MuJoCo collides a mesh as its convex hull
            surface = triangles(model, geom)
            _fill(
                SubElement(geometry, "mesh"), uri=str(mesh_file(surface if role == "visual" else convex_hull(surface)))
            )
    return shape


def _add_view(world: Element, points: Floats) -> None:
    """Light the scene, and aim a camera at the points. There are no controls, since the robot's loop owns time."""
    SubElement(world, "plugin", filename="gz-sim-scene-broadcaster-system", name="gz::sim::systems::SceneBroadcaster")
    _fill(SubElement(world, "scene"), ambient=(0.6, 0.6, 0.6, 1), background=(0.1, 0.14, 0.22, 1), grid="false")
    sun = SubElement(world, "light", name="sun", type="directional")
    _fill(sun, direction=(-0.5, -0.4, -0.8), diffuse=(0.9, 0.9, 0.9, 1), cast_shadows="true", visualize="false")

    level = math.cos(_CAMERA_PITCH)
    gaze = np.array([level * math.cos(_CAMERA_YAW), level * math.sin(_CAMERA_YAW), -math.sin(_CAMERA_PITCH)])
    eye = (points.min(axis=0) + points.max(axis=0)) / 2 - np.linalg.norm(np.ptp(points, axis=0)) * gaze
    gui = SubElement(world, "gui")
    view = _fill(
        _add_panel(gui, "MinimalScene", state="docked", showTitleBar="false"),
        engine="ogre2",
        scene="scene",
        camera_pose=spaced(eye, 0, _CAMERA_PITCH, _CAMERA_YAW),
    )
    _fill(SubElement(view, "camera_clip"), near=0.01, far=_ENDLESS)
    for plugin in ("GzSceneManager", "InteractiveViewControl"):  # these have nothing to show
        _add_panel(gui, plugin, state="floating", showTitleBar="false", width="1", height="1")


def _add_panel(gui: Element, plugin: str, **properties: str) -> Element:
    panel = SubElement(gui, "plugin", filename=plugin, name=plugin)
    layout = SubElement(panel, "gz-gui")
    for key, value in properties.items():
        kind = "double" if value.isdigit() else "bool" if value == "false" else "string"
        SubElement(layout, "property", key=key, type=kind).text = value
    return panel
