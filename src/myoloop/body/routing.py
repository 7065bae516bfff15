"""Adding a robot file's wraps, muscle routes and contact sensors to the skeleton, as MuJoCo's own elements."""

import mujoco
import numpy as np

from myoloop.body.robot_file import Contact, Muscle, RobotFile, Wrap
from myoloop.body.yaml_file import Place, Source
from myoloop.errors import unknown

END_EFFECTOR = "myoloop/end_effector"
_SHAPES = {"cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER, "sphere": mujoco.mjtGeom.mjGEOM_SPHERE}


class Router:
    """Threads muscles through a skeleton."""

    def __init__(self, spec: mujoco.MjSpec, file: RobotFile, source: Source) -> None:
        self._spec, self._wraps, self._source = spec, file.wraps, source
        self._links = {body.name: body for body in spec.bodies}
        self._joints = {joint.name: joint for joint in spec.joints}
        for name, wrap in file.wraps.items():
            self._add_wrap(name, wrap)
        for name, contact in file.contacts.items():
            self._add_contact(name, contact)
        if tip := file.end_effector:
            self._link(tip.link, ("end_effector",)).add_site(name=END_EFFECTOR, pos=tip.at)

    def add_muscle(self, name: str, muscle: Muscle) -> str:
        """Add the muscle's tendon, and return that tendon's name."""
        tendon = self._spec.add_tendon(name=f"myoloop/{name}")
        if muscle.pulleys:
            self._add_pulleys(tendon, muscle, ("muscles", name, "pulleys"))
        else:
            self._add_path(tendon, muscle, ("muscles", name, "path"))
        return tendon.name

    def _add_pulleys(self, tendon: mujoco.MjsTendon, muscle: Muscle, place: Place) -> None:
        for joint, radius in muscle.pulleys.items():
            if joint not in self._joints:
                raise self._source.error((*place, joint), unknown("joint", joint, self._joints))
            if self._joints[joint].type not in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE):
                raise self._source.error((*place, joint), "a pulley needs a revolute or prismatic joint")
            tendon.wrap_joint(joint, radius)

    def _add_path(self, tendon: mujoco.MjsTendon, muscle: Muscle, place: Place) -> None:
        path = muscle.path
        if len(path) < 2:
            raise self._source.error(place, "a muscle needs `pulleys`, or a path of at least two points")
        for index, step in enumerate(path):
            here, site = (*place, index), f"{tendon.name}/{index}"
            if step.link is not None:
                self._link(step.link, here).add_site(name=site, pos=step.at)
                tendon.wrap_site(site)
                continue
            if step.wrap not in self._wraps:
                raise self._source.error(here, unknown("wrap", step.wrap, self._wraps))
            if index in (0, len(path) - 1) or path[index + 1].wrap:
                raise self._source.error(here, "a wrap needs a via point before it and after it")
            if step.side:
                self._links[self._wraps[step.wrap].link].add_site(name=site, pos=step.side)
            tendon.wrap_geom(f"myoloop/{step.wrap}", site if step.side else "")

    def _add_wrap(self, name: str, wrap: Wrap) -> None:
        if not any(wrap.axis):
            raise self._source.error(("wraps", name, "axis"), "must not be zero")
        quat = np.zeros(4)
        mujoco.mju_quatZ2Vec(quat, np.array(wrap.axis))
        self._link(wrap.link, ("wraps", name)).add_geom(
            name=f"myoloop/{name}",
            type=_SHAPES[wrap.shape],
            size=[wrap.radius, wrap.radius, 0],
            pos=wrap.at,
            quat=quat,
            contype=0,
            conaffinity=0,
            density=0,
            group=3,  # hidden, by MuJoCo's convention
        )

    def _add_contact(self, name: str, contact: Contact) -> None:
        spec, place = self._spec, ("contacts", name)
        link = self._link(contact.link, place)
        if not name or spec.sensor(name):
            raise self._source.error(place, "it needs a name that no sensor of the skeleton has")
        paired = {geom for pair in spec.pairs for geom in (pair.geomname1, pair.geomname2)}
        if not any(geom.contype or geom.conaffinity or geom.name in paired for geom in link.geoms):
            raise self._source.error((*place, "link"), f"{link.name} has no collision shape, so nothing can touch it")
        site = link.add_site(
            name=f"myoloop_contact/{name}", pos=contact.at, type=_SHAPES["sphere"], size=[contact.radius] * 3
        )
        spec.add_sensor(
            name=name, type=mujoco.mjtSensor.mjSENS_TOUCH, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site.name
        )

    def _link(self, name: str, place: Place) -> mujoco.MjsBody:
        if name not in self._links:
            raise self._source.error((*place, "link"), unknown("link", name, self._links))
        return self._links[name]
