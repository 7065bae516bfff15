"""Which geoms touch, and with what friction, put in Gazebo's terms."""

import mujoco
import numpy as np

from myoloop.jit import Bools, Floats, Ints

_MASK_BITS = 16


class Contacts:
    """MuJoCo decides pair by pair. Gazebo lets two shapes touch if their masks share a bit, at the lower friction.

    Attributes:
        geoms: (K,) those that can touch another.
        masks, friction: (K,) each one's `collide_bitmask` and `mu`.
        masks_fit, friction_fits: whether they give every pair exactly what MuJoCo does.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        pairs = _touching_pairs(model)
        self.geoms: Ints = np.flatnonzero(pairs.any(axis=1))
        among = np.ix_(self.geoms, self.geoms)
        pairs = pairs[among]

        self.masks: Ints = np.zeros(len(self.geoms), int)
        uncovered, harmless = pairs.copy(), pairs | _ignored_by_gazebo(model)[among]
        for bit in range(_MASK_BITS):
            group = _clique(uncovered, harmless)
            self.masks[group] |= 1 << bit
            uncovered[np.ix_(group, group)] = False
        self.masks_fit = not uncovered.any()

        wanted = _pair_friction(model)[among] * pairs
        self.friction: Floats = wanted.max(axis=1, initial=0.0)
        self.friction_fits = np.allclose(np.minimum.outer(self.friction, self.friction) * pairs, wanted)


def _touching_pairs(model: mujoco.MjModel) -> Bools:
    """(ngeom, ngeom) the pairs that pass MuJoCo's collision filters."""
    if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CONTACT:
        return np.zeros((model.ngeom, model.ngeom), bool)
    bodies = model.geom_bodyid
    attracted = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    excluded = np.isin((bodies[:, None] << 16) + bodies, model.exclude_signature)
    apart = excluded | _same_link_or_parent(model)
    return (attracted | attracted.T) & ~(apart | apart.T)


def _ignored_by_gazebo(model: mujoco.MjModel) -> Bools:
    """A body with several joints is a chain of links in Gazebo, and so no longer next to its parent."""
    links = model.body_weldid[model.geom_bodyid]
    ignored = _same_link_or_parent(model) & (model.body_jntnum[links] == 1)[:, None] | (links[:, None] == links)
    return ignored | ignored.T


def _same_link_or_parent(model: mujoco.MjModel) -> Bools:
    """Whether the column's geom is on the same rigid link as the row's, or on the moving link that carries it."""
    links = model.body_weldid[model.geom_bodyid]
    parents = model.body_weldid[model.body_parentid[links]]
    return (links[:, None] == links) | ((parents[:, None] == links) & (links != 0))


def _clique(uncovered: Bools, harmless: Bools) -> list[int]:
    """Grow a group of geoms that may share a bit, round the geom with the most pairs left to cover."""
    group: list[int] = []
    candidates, gain = np.ones(len(uncovered), bool), uncovered.sum(axis=1)
    while (candidates & (gain > 0)).any():
        group.append(int(np.argmax(gain * candidates)))
        candidates &= harmless[group[-1]]
        candidates[group[-1]] = False
        gain = uncovered[group].sum(axis=0)
    return group


def _pair_friction(model: mujoco.MjModel) -> Floats:
    """(ngeom, ngeom) sliding friction: that of the geom with the higher priority, or else a mix of both."""
    friction, rank = model.geom_friction[:, 0], model.geom_priority
    has_friction = model.geom_condim > 1
    mixed = {
        mujoco.mjtFricMix.mjFRICMIX_MAX: np.maximum.outer(friction, friction),
        mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC: np.sqrt(np.outer(friction, friction)),
        mujoco.mjtFricMix.mjFRICMIX_MIN: np.minimum.outer(friction, friction),
    }[mujoco.mjtFricMix(model.opt.fricmix)] * np.logical_or.outer(has_friction, has_friction)
    imposed = np.greater.outer(rank, rank) * (friction * has_friction)[:, None]
    return np.where(np.equal.outer(rank, rank), mixed, imposed + imposed.T)
