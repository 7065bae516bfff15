"""Scenes: the objects around a simulated robot. The controller knows nothing of them."""

import os
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from myoloop.body.robot import Robot
from myoloop.body.shapes import Surface, colour, triangles, visible_geoms
from myoloop.body.skeleton import read_skeleton
from myoloop.body.wear import copy_wear
from myoloop.errors import InputError, Refused, unknown
from myoloop.jit import Floats
from myoloop.user_code import imported

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

_PACKAGE = "myoloop.backends.scenes"
BUILT_IN = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("scenes"))])]


class Scene:
    """Objects that MuJoCo simulates, or forces and sensors that Python computes, or both. Override what is needed.

    Attributes:
        has_objects: whether `build` adds any. Only a scene without them runs on Gazebo.
        sensors: by name, the names of each one's values, or the rows and columns of its grey image.
        model, data: MuJoCo's, of robot and objects together. The robot's bodies and joints come first.
    """

    has_objects = True
    sensors: Mapping[str, Sequence[str] | tuple[int, int]] = {}

    def build(self, spec: mujoco.MjSpec) -> None:
        """Add the objects to the robot's model."""

    def start(self, simulator: "Simulator") -> None:
        """Called once, when the robot stands in its first posture."""

    def step(self, dt: float) -> None:
        """Called before each step of the physics. Add any joint torques to `data.qfrc_applied`."""

    def sense(self, random: np.random.Generator | None) -> Mapping[str, Floats]:
        """Return the `sensors`' values; an image's run from 0 to 255. Add noise if there is a `random`."""
        return {}

    def act(self, words: str) -> None:
        """Do as the user says, from Python or on the topic `simulator/scene`, or raise `Refused`."""
        raise Refused(f"this scene takes no orders, such as {words!r:.100}")

    def state(self) -> Floats:
        """All that `surfaces` needs. It is the truth, and is for scoring and pictures only."""
        return self.data.qpos.copy()

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        """The objects as they look in a `state`. It needs only `assemble`, and must not be used while simulating."""
        model, data = self.model, self.data
        data.qpos[:] = state[: model.nq]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_flex(model, data)
        for geom in np.intersect1d(visible_geoms(model), self._geoms).tolist():
            corners = triangles(model, geom) @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            yield Surface(corners, colour(model, geom)[:3])
        for flex in np.flatnonzero(model.flex_dim == 2):
            faces = model.flex_elem[model.flex_elemdataadr[flex] :][: 3 * model.flex_elemnum[flex]].reshape(-1, 3)
            yield Surface(data.flexvert_xpos[model.flex_vertadr[flex] + faces], model.flex_rgba[flex, :3].astype(float))

    def assemble(self, body: Robot) -> None:
        """Make `model` and `data`."""
        if body.blueprint is None:
            raise InputError(f"{body.name} was not loaded from a file, so no scene can be added to it")
        spec = body.blueprint.copy()
        try:
            self.build(spec)
            self.model = spec.compile()
        except InputError:
            raise
        except (ValueError, KeyError) as error:  # from MuJoCo's compiler
            raise InputError(f"scene {self} does not fit {body.name}: {' '.join(str(error).split())}") from None
        own = body.model
        copy_wear(own, self.model)
        self.data = mujoco.MjData(self.model)
        is_fixed = self.model.geom_bodyid == 0
        is_added = is_fixed & (np.arange(self.model.ngeom) >= own.body_geomnum[0])
        self._geoms = np.flatnonzero(is_added | (self.model.geom_bodyid >= own.nbody))

    def __str__(self) -> str:
        return type(self).__name__


class MjcfScene(Scene):
    """All that is in an MJCF file's `worldbody`, with its tendons and constraints. The options stay the robot's."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        skeleton = read_skeleton(self._path, {})
        if skeleton.urdf is not None:
            raise InputError(f"{path}: a scene is MJCF, not URDF")
        self._spec = skeleton.spec

    def build(self, spec: mujoco.MjSpec) -> None:
        objects = self._spec.copy()
        objects.option = spec.option  # or MuJoCo warns of each difference, and writes a log file
        spec.attach(objects, prefix="scene/", frame=spec.worldbody.add_frame())

    def __str__(self) -> str:
        return str(self._path)


def load_scene(scene: str | os.PathLike[str]) -> Scene:
    """Open an MJCF file, a built-in scene by name, or a `Scene` of your own as MODULE:CLASS."""
    name = os.fspath(scene)
    if name in BUILT_IN:
        name = f"{_PACKAGE}.{name}:{name.title()}"
    elif ":" not in name or Path(name).is_file():
        if not (Path(name).suffix or Path(name).exists()):
            raise InputError(unknown("scene", name, BUILT_IN))
        return MjcfScene(Path(name).expanduser())
    found = imported("scene", name)
    if not (isinstance(found, type) and issubclass(found, Scene)):
        raise InputError(f"scene {name}: it is not a subclass of myoloop.Scene")
    return found()
