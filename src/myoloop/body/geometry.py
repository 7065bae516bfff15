"""Muscle lengths, the muscle Jacobian and the skeleton's dynamics at a posture, all computed by MuJoCo."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np

from myoloop.body.coordinates import Coordinates, place
from myoloop.body.ripple import Ripple, ripple_paths, ripple_torques
from myoloop.jit import Floats, Ints, Records, bind, inner_kernel

_Step = Callable[[], None]
_TERM = np.dtype([("value", np.uint32), ("tendon_entry", np.uint32), ("tangent_entry", np.uint32)])


class Layout:
    """Where G = ∂l/∂θ is not zero, as compressed rows, and how to gather it from MuJoCo's tendon Jacobian."""

    def __init__(self, model: mujoco.MjModel, coordinates: Coordinates, tendons: Ints) -> None:
        moved_by = defaultdict(list)
        for index, (dof, coordinate) in enumerate(coordinates.entries.tolist()):
            moved_by[dof].append((coordinate, index))
        starts, counts, dofs = model.ten_J_rowadr, model.ten_J_rownnz, model.ten_J_colind.tolist()
        terms = [
            (muscle, coordinate, entry, tangent_entry)
            for muscle, tendon in enumerate(tendons)
            for entry in range(starts[tendon], starts[tendon] + counts[tendon])
            for coordinate, tangent_entry in moved_by[dofs[entry]]
        ]
        cells = {cell: index for index, cell in enumerate(sorted({term[:2] for term in terms}))}
        self.rows: Ints = np.array([muscle for muscle, _ in cells], int)
        self.columns: Ints = np.array([coordinate for _, coordinate in cells], int)
        self.row_start: Ints = np.searchsorted(self.rows, np.arange(len(tendons) + 1))
        self.terms = np.array([(cells[term[:2]], *term[2:]) for term in terms], _TERM)
        self.coordinates, self.tendons = coordinates, tendons
        self.offsets = np.zeros(len(tendons))  # m, the part of a pulley muscle's length that MuJoCo leaves out


class Geometry:
    """A workspace that holds one posture. Its arrays are overwritten in place, so the tick allocates nothing.

    Attributes:
        posture: (N,) θ.
        lengths: (M,) path lengths in m.
        jacobian: the values of G in m/rad, in the order of `layout.rows` and `layout.columns`.
        basis: the polynomials of a learned body's `Ripple` at θ.
    """

    def __init__(self, model: mujoco.MjModel, layout: Layout, ripple: Ripple | None = None) -> None:
        self.model, self.data, self.layout, self._ripple = model, mujoco.MjData(model), layout, ripple
        self.posture = np.zeros(len(layout.coordinates.names))
        self.lengths = np.zeros(len(layout.tendons))
        self.jacobian = np.zeros(len(layout.columns))
        self._entries, data = layout.coordinates.entries, self.data
        self._tangent, self._rigid_torque = np.zeros(len(self._entries)), np.zeros(model.nv)
        self._gather = bind(
            _gather, layout.terms, layout.tendons, layout.offsets, data.ten_length, data.ten_J, self._tangent,
            self.lengths, self.jacobian,
        )  # fmt: skip
        if ripple:
            self.basis = ripple.new_basis()
            self._ripple_paths = bind(
                ripple_paths, ripple.muscles, ripple.waves, ripple.pairs, ripple.scales, layout.row_start,
                layout.columns, self.posture, self.basis, self.lengths, self.jacobian,
            )  # fmt: skip
        # Copying a caller's array into a bound one costs less than having numba check it.
        self._velocity, self._acceleration, self._torque = np.zeros((3, len(self.posture)))
        self._place = self._bind_place(self.posture)
        self._dynamics = self._bind_dynamics(self._velocity, self._acceleration, self._torque)

    def place_bones(self, q: Floats) -> None:
        """Move the skeleton to the posture θ, leaving the muscles as they were."""
        self.posture[...] = q
        self._place_bones(self._place)

    def update(self, q: Floats) -> None:
        """Move to the posture θ, and refresh `lengths` and `jacobian`."""
        self.posture[...] = q
        self._update(self._place)

    def inverse_dynamics(self, velocity: Floats, acceleration: Floats, torque: Floats) -> None:
        """Fill `torque` with M·θ̈ + C·θ̇ + g, less the joints' springs and dampers, in N·m. Ṫ·θ̇ is neglected."""
        self._velocity[...], self._acceleration[...] = velocity, acceleration
        self._inverse_dynamics(*self._dynamics)
        torque[...] = self._torque

    def bound_update(self, q: Floats) -> _Step:
        """Return an `update` that copies nothing, for an (N,) array that is overwritten in place."""
        return partial(self._update, self._bind_place(q))

    def bound_inverse_dynamics(self, velocity: Floats, acceleration: Floats, torque: Floats) -> _Step:
        """Return the same for `inverse_dynamics`."""
        return partial(self._inverse_dynamics, *self._bind_dynamics(velocity, acceleration, torque))

    def dense_jacobian(self) -> Floats:
        """Return G as an (M, N) array."""
        dense = np.zeros((len(self.lengths), len(self.layout.coordinates.names)))
        dense[self.layout.rows, self.layout.columns] = self.jacobian
        return dense

    def tangent_matrix(self) -> Floats:
        """Return T as an (nv, N) array."""
        dense = np.zeros((self.model.nv, len(self.layout.coordinates.names)))
        dense[self._entries["dof"], self._entries["coordinate"]] = self._tangent
        return dense

    def site_jacobian(self, site: int) -> Floats:
        """Return ∂x/∂θ of a site, (3, N)."""
        jacobian = np.empty((3, self.model.nv))
        mujoco.mj_jacSite(self.model, self.data, jacobian, None, site)
        return jacobian @ self.tangent_matrix()

    def inertia(self) -> Floats:
        """Return the skeleton's mass matrix in θ, (N, N)."""
        tangent = self.tangent_matrix()
        return tangent.T @ mass_matrix(self.model, self.data) @ tangent

    def _bind_place(self, q: Floats) -> _Step:
        chart = self.layout.coordinates
        return bind(
            place, chart.scalars, chart.polynomials, chart.rotations, q, self.posture, self.data.qpos, self._tangent
        )

    def _place_bones(self, place_joints: _Step) -> None:
        place_joints()
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def _update(self, place_joints: _Step) -> None:
        self._place_bones(place_joints)
        mujoco.mj_tendon(self.model, self.data)
        self._gather()
        if self._ripple and self._ripple.is_on:
            self._ripple_paths()

    def _bind_dynamics(self, velocity: Floats, acceleration: Floats, torque: Floats) -> tuple[_Step, ...]:
        tangent, data, armature = (self._entries, self._tangent), self.data, self.model.dof_armature
        return (
            bind(_spread, *tangent, velocity, acceleration, data.qvel, data.qacc),
            bind(_collect, *tangent, self._rigid_torque, armature, data.qacc, data.qfrc_passive, torque),
            bind(ripple_torques, self._ripple.torques, self.basis, torque) if self._ripple else lambda: None,
        )

    def _inverse_dynamics(self, spread: _Step, collect: _Step, add_ripple: _Step) -> None:
        spread()
        mujoco.mj_comVel(self.model, self.data)
        mujoco.mj_passive(self.model, self.data)
        mujoco.mj_rne(self.model, self.data, 1, self._rigid_torque)
        collect()
        if self._ripple and self._ripple.is_on:
            add_ripple()


def mass_matrix(model: mujoco.MjModel, data: mujoco.MjData) -> Floats:
    """Return the (nv, nv) mass matrix at the poses in `data`."""
    full = np.zeros((model.nv, model.nv))
    mujoco.mj_makeM(model, data)
    mujoco.mj_fullM(model, data, full)
    return full


@inner_kernel
def _gather(
    terms: Records,
    tendons: Ints,
    offsets: Floats,
    tendon_lengths: Floats,
    tendon_jacobian: Floats,
    tangent: Floats,
    lengths: Floats,
    jacobian: Floats,
) -> None:
    for muscle in range(len(tendons)):
        lengths[muscle] = tendon_lengths[tendons[muscle]] + offsets[muscle]
    jacobian[:] = 0.0
    for term in terms:
        jacobian[term.value] += tendon_jacobian[term.tendon_entry] * tangent[term.tangent_entry]


@inner_kernel
def _spread(
    entries: Records, tangent: Floats, velocity: Floats, acceleration: Floats, qvel: Floats, qacc: Floats
) -> None:
    qvel[:] = 0.0
    qacc[:] = 0.0
    for index, entry in enumerate(entries):
        qvel[entry.dof] += tangent[index] * velocity[entry.coordinate]
        qacc[entry.dof] += tangent[index] * acceleration[entry.coordinate]


@inner_kernel
def _collect(
    entries: Records, tangent: Floats, rigid: Floats, armature: Floats, qacc: Floats, passive: Floats, torque: Floats
) -> None:
    torque[:] = 0.0
    for index, entry in enumerate(entries):
        dof = entry.dof
        torque[entry.coordinate] += tangent[index] * (rigid[dof] + armature[dof] * qacc[dof] - passive[dof])
