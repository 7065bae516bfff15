"""The torque margin: the radius of the largest ball about the needed torque τ that the muscles can fill.

With a = −G and lower ≤ f ≤ upper, the torques Σ fᵢ·aᵢ form a zonotope. Each of its faces is parallel to N − 1 of the
aᵢ, whichever muscle is broken. So with u over the unit normals of all such sets,

    margin = min over u of  Σᵢ max(lowerᵢ·u·aᵢ, upperᵢ·u·aᵢ) − u·τ

exactly, and a rupture leaves one term out of the sum. It is negative where τ cannot be made.
"""

import math

import numpy as np

from myoloop.jit import Floats, Ints, inner_kernel, kernel
from myoloop.sparse import dot

INTACT = -1
_FORGOTTEN = 12.0  # temperatures above the least margin, past which a face has no weight


@kernel
def margins(
    faces: Ints, arms: Floats, lower: Floats, upper: Floats, needs: Floats, rupture: bool
) -> tuple[Floats, Ints]:
    """Return the (P, L) margins, and the muscle whose rupture leaves each, or `INTACT`.

    `faces` is (F, N − 1) muscles, best in sorted order; `arms` (P, M, N); the bounds (P, M); `needs` (P, L, N).
    """
    count, loads, joints = needs.shape
    least, broken = np.full((count, loads), np.inf), np.full((count, loads), INTACT)
    bases = np.zeros((joints, joints, joints))
    for p in range(count):
        for face in range(len(faces)):
            _turn(bases, faces, face, arms[p])
            normal = bases[-1, -1]
            ahead, behind, most_ahead, most_behind, first, second = 0.0, 0.0, 0.0, 0.0, INTACT, INTACT
            for i in range(arms.shape[1]):
                lever = dot(normal, arms[p, i])
                slack, taut = lower[p, i] * lever, upper[p, i] * lever
                push, pull = max(slack, taut), -min(slack, taut)
                ahead, behind = ahead + push, behind + pull
                if rupture and push > most_ahead:
                    most_ahead, first = push, i
                if rupture and pull > most_behind:
                    most_behind, second = pull, i
            for load in range(loads):
                need = dot(normal, needs[p, load])
                if ahead - most_ahead - need < least[p, load]:
                    least[p, load], broken[p, load] = ahead - most_ahead - need, first
                if behind - most_behind + need < least[p, load]:
                    least[p, load], broken[p, load] = behind - most_behind + need, second
    return least, broken


@kernel
def soft_margin(
    faces: Ints, arms: Floats, lower: Floats, upper: Floats, needs: Floats, rupture: bool, temperature: float
) -> tuple[float, Floats, Floats, Floats]:
    """Return −T·ln Σ exp(−margin/T) over faces, ruptures, loads and postures, and its slopes in arms and bounds.

    A face's slope in aᵢ is fᵢ·u, where f are the tensions that make the point of its plane nearest to τ.
    """
    count, muscles, joints = arms.shape
    least = margins(faces, arms, lower, upper, needs, rupture)[0]
    floor, total = least.min(), 0.0
    ceiling = floor + _FORGOTTEN * temperature
    by_arm, by_lower, by_upper = np.zeros(arms.shape), np.zeros(lower.shape), np.zeros(upper.shape)
    bases, rest = np.zeros((joints, joints, joints)), np.zeros(joints)
    levers, pushes, tensions, spared = (
        np.zeros(muscles),
        np.zeros(muscles + 1),
        np.zeros(muscles),
        np.zeros(muscles + 1),
    )
    for p in range(count):
        for face in range(len(faces) if least[p].min() < ceiling else 0):
            _turn(bases, faces, face, arms[p])
            normal = bases[-1, -1]
            for i in range(muscles):
                levers[i] = dot(normal, arms[p, i])
            for sign in (1.0, -1.0):
                reach, most, weight = 0.0, 0.0, 0.0
                for i in range(muscles):
                    tensions[i] = upper[p, i] if sign * levers[i] > 0 else lower[p, i]
                    pushes[i] = tensions[i] * sign * levers[i]
                    reach, most = reach + pushes[i], max(most, pushes[i] * rupture)
                for load in range(needs.shape[1]):
                    intact = reach - sign * dot(normal, needs[p, load])
                    if intact - most >= ceiling:
                        continue
                    if weight == 0.0:
                        rest[:], spared[:] = 0.0, 0.0
                    for i in range(0 if rupture else muscles, muscles + 1):  # the last is no muscle at all
                        if intact - pushes[i] < ceiling:
                            share = math.exp((floor - intact + pushes[i]) / temperature)
                            weight, spared[i] = weight + share, spared[i] + share
                            for j in range(joints):
                                rest[j] += share * needs[p, load, j]
                if weight == 0.0:
                    continue
                total += weight
                for i in range(muscles):
                    by_bound = by_upper if sign * levers[i] > 0 else by_lower
                    by_bound[p, i] += (weight - spared[i]) * sign * levers[i]
                    tensions[i] *= weight - spared[i]
                _balance(bases, faces[face], arms[p], tensions, rest)
                for i in range(muscles):
                    for j in range(joints):
                        by_arm[p, i, j] += tensions[i] * sign * normal[j]
    return floor - temperature * math.log(total), by_arm / total, by_lower / total, by_upper / total


@inner_kernel
def _turn(bases: Floats, faces: Ints, face: int, arms: Floats) -> None:
    """Make the rows d… of `bases[d]` orthonormal and normal to the face's first d muscles, by Givens rotations.

    Only the levels in which it differs from the last face are redone. Parallel muscles still leave a unit normal.
    """
    joints, shared = len(bases), 0
    if face == 0:
        for j in range(joints):
            bases[0, j, j] = 1.0
    while face > 0 and shared < joints - 1 and faces[face, shared] == faces[face - 1, shared]:
        shared += 1
    for level in range(shared, joints - 1):
        old, new, arm = bases[level], bases[level + 1], arms[faces[face, level]]
        along = dot(old[level], arm)
        for j in range(joints):
            new[level, j] = old[level, j]
        for row in range(level + 1, joints):
            across = dot(old[row], arm)
            size = math.sqrt(along * along + across * across)
            cos, sin = (along / size, across / size) if size > 1e-100 else (1.0, 0.0)
            for j in range(joints):
                new[level, j], new[row, j] = (
                    cos * new[level, j] + sin * old[row, j],
                    cos * old[row, j] - sin * new[level, j],
                )
            along = size if size > 1e-100 else along


@inner_kernel
def _balance(bases: Floats, face: Ints, arms: Floats, tensions: Floats, torque: Floats) -> None:
    """Change the tensions of the face's own muscles, so that all make `torque` within its plane. It is overwritten."""
    for i in range(len(tensions)):
        for j in range(len(torque)):
            torque[j] -= tensions[i] * arms[i, j]
    for level in range(len(face) - 1, -1, -1):
        axis, muscle = bases[level + 1, level], face[level]
        lever = dot(axis, arms[muscle])
        change = dot(axis, torque) / lever if abs(lever) > 1e-9 else 0.0
        tensions[muscle] += change
        for j in range(len(torque)):
            torque[j] -= change * arms[muscle, j]
