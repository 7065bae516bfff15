"""What the pedal and the wheel share."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from myoloop.backends.loads import Point
from myoloop.backends.scene import Scene
from myoloop.body.shapes import convex_hull
from myoloop.errors import InputError
from myoloop.jit import Floats

STEEL, ACCENT = np.array([0.45, 0.5, 0.57]), np.array([0.95, 0.6, 0.2])


def point_on(scene: Scene, link: str, at: ArrayLike) -> Point:
    body = mujoco.mj_name2id(scene.model, mujoco.mjtObj.mjOBJ_BODY, link)
    if body < 0:
        raise InputError(f"scene {scene} needs a robot with a link named {link}")
    return Point(scene.model, scene.data, body, np.array(at, float))


def rod(start: Floats, end: Floats, radius: float) -> Floats:
    """(T, 3, 3) the triangles of a cylinder."""
    across = np.linalg.svd([end - start])[2][1:]
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = radius * np.column_stack([np.cos(turn), np.sin(turn)]) @ across
    return convex_hull(np.array([start + ring, end + ring]))
