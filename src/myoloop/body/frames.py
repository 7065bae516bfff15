"""Frames and numbers, as URDF and SDF write them."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from myoloop.jit import Floats


class Frame(NamedTuple):
    """A position (3,) in m, and a rotation matrix (3, 3) whose columns are the frame's axes."""

    position: Floats
    rotation: Floats

    @classmethod
    def of(cls, position: Floats, rotation: Floats) -> "Frame":
        """Copy one of MuJoCo's frames, whose matrices are flat."""
        return cls(position.copy(), rotation.reshape(3, 3).copy())

    def seen_from(self, other: "Frame") -> "Frame":
        return Frame((self.position - other.position) @ other.rotation, other.rotation.T @ self.rotation)

    def roll_pitch_yaw(self) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # at gimbal lock the angles are not unique, but still right
            return Rotation.from_matrix(self.rotation).as_euler("xyz")

    def quaternion(self) -> Floats:
        """(4,) x, y, z, w."""
        return Rotation.from_matrix(self.rotation).as_quat()


def spaced(*values: ArrayLike) -> str:
    """Numbers and arrays as one list of words, with no digit lost."""
    return " ".join(repr(float(number)) for value in values for number in np.ravel(value))
