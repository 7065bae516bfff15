"""Where recruitment curves hold: on one robot, at one posture, against one sensor. It is their `context`."""

from typing import NamedTuple, Self

import numpy as np

from myoloop.body.limbs import muscles_moving_the_tip
from myoloop.body.outline import Outline, outline
from myoloop.body.robot import Robot
from myoloop.control.crossing import joints_crossed
from myoloop.errors import InputError, unknown
from myoloop.jit import Floats, Ints
from myoloop.schema.archives import Arrays
from myoloop.schema.storage import fingerprint
from myoloop.uncertainty import Recruitment


class Site(NamedTuple):
    """What a sweep was made on.

    Attributes:
        robot, build: its name, and its `fingerprint`.
        strengths: (2, M) the tensions that the levels 0 and 1 mean to it at home, in N.
        posture: (N,) as it was estimated at rest.
        frame, rest: the sensor's, and the (3,) force in N that it read with every level at 0.
    """

    robot: str
    build: str
    strengths: Floats
    posture: Floats
    frame: str
    rest: Floats

    @classmethod
    def on(cls, robot: Robot, posture: Floats, frame: str, rest: Floats) -> Self:
        return cls(robot.name, fingerprint(robot), np.array(robot.tension_bounds(robot.home)), posture, frame, rest)

    @classmethod
    def of(cls, recruitment: Recruitment, robot: Robot) -> Self:
        """Raise `InputError` unless the curves were measured on this robot."""
        if not recruitment.context.keys() >= set(cls._fields):
            raise InputError("its curves name no robot and posture; fit them from the bag of a sweep")
        name, build, strengths, posture, frame, rest = (recruitment.context[key] for key in cls._fields)
        site = cls(str(name), str(build), strengths, posture, str(frame), rest)
        ours = cls.on(robot, robot.home, site.frame, np.zeros(3))
        if site.build != ours.build or strengths.shape != ours.strengths.shape:
            raise InputError(f"it is of another robot, {site.robot:.100}, whose joints, masses or muscles differ")
        if not (is_same := np.isclose(strengths, ours.strengths, rtol=1e-3).all(axis=0)).all():
            muscle = robot.muscle_names[is_same.argmin()]
            raise InputError(f"it is of another robot, {site.robot:.100}: a level meant another tension to {muscle}")
        if (posture.shape, rest.shape) != (ours.posture.shape, ours.rest.shape) or not np.isfinite(rest).all():
            raise InputError("its posture or its resting force is damaged")
        return site

    @property
    def context(self) -> Arrays:
        return {key: np.asarray(value) for key, value in self._asdict().items()}


def require_outline(robot: Robot, theirs: Outline) -> None:
    """Refuse a graph or a bag whose robot is not this one, whatever its name."""
    own, other = (
        {muscle.name: (muscle.min_tension, muscle.max_tension, muscle.shortest, muscle.longest) for muscle in x.muscles}
        for x in (outline(robot), theirs)
    )
    for name in own | other:
        if not (name in own and name in other and np.allclose(own[name], other[name], 1e-3, 1e-4)):
            raise InputError(f"it is of another robot, {theirs.name:.100}: muscle {name:.100} is not {robot.name}'s")


class Chain:
    """What lies between the base and the end effector, which is where the sensor is.

    Attributes:
        muscles, names: the K that move it. All are given a level, since one that held the posture would push back.
        joints: those that they cross, and any others that move it.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot, self.muscles = robot, muscles_moving_the_tip(robot)
        if robot.end_effector is None or not len(self.muscles):
            raise InputError(f"{robot.name} has no `end_effector` that a muscle moves")
        self.names = [robot.muscle_names[muscle] for muscle in self.muscles]
        moving = robot.posed(robot.joint_limits.mean(axis=1)).site_jacobian(robot.end_effector).any(axis=0)
        self.joints = np.union1d(joints_crossed(robot, self.muscles), np.flatnonzero(moving))

    def places(self, names: list[str]) -> Ints:
        """Of those muscles, among the K."""
        for name in names:
            if name not in self.names:
                is_known = name in self.robot.muscle_names
                raise InputError(f"{name} does not move the tip" if is_known else unknown("muscle", name, self.names))
        return np.array([self.names.index(name) for name in names])

    def departure(self, posture: Floats, wanted: Floats, leeway: float) -> str | None:
        """How an (N,) posture is further from another than the leeway, if it is."""
        misses = np.abs(posture - wanted)[self.joints]
        if (misses <= leeway).all():
            return None
        joint = self.joints[misses.argmax()]  # or the first that is NaN
        name = self.robot.joint_names[joint]
        if np.isnan(misses).any():
            return f"joint {name} is not known"
        return f"joint {name} is at {posture[joint]:.3f}, over {leeway:g} from {wanted[joint]:.3f}"
