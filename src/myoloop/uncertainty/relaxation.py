"""The convex relaxation of a force command, solved in its dual.

    minimise |Aᵀm − b|² + Σ cᵢ(mᵢ),  where each cᵢ is convex and straight between its corners

At the price λ = 2(b − Aᵀm), muscle i stands at the corner whose slopes enclose aᵢ·λ, or on an edge of that very slope.
At most D muscles are on an edge. λ climbs the dual among the prices that keep them there, passing many corners a step.
"""

import math
from typing import NamedTuple

import numpy as np

from myoloop.jit import Floats, Ints, kernel
from myoloop.sparse import dot

_TINY = 1e-12


class Hulls(NamedTuple):
    """The lower convex hulls of M tables of K costs.

    Attributes:
        sizes: (M,) their counts of corners.
        corners: (M, K) the knots that those are.
        forces, slopes: (M, K) at each corner, and of the edge that follows it.
    """

    sizes: Ints
    corners: Ints
    forces: Floats
    slopes: Floats


@kernel
def wrap(hulls: Hulls, muscle: int, forces: Floats, costs: Floats, low: int, high: int) -> None:
    """Make a muscle's hull over the knots from `low` to `high`. Its (K,) forces must rise."""
    corners, slopes, size = hulls.corners[muscle], hulls.slopes[muscle], 1
    corners[0] = low
    for knot in range(low + 1, high + 1):
        while True:
            slope = (costs[knot] - costs[corners[size - 1]]) / (forces[knot] - forces[corners[size - 1]])
            if size == 1 or slope > slopes[size - 2]:
                break
            size -= 1
        slopes[size - 1], corners[size] = slope, knot
        size += 1
    hulls.sizes[muscle] = size
    for corner in range(size):
        hulls.forces[muscle, corner] = forces[corners[corner]]


@kernel
def _remove(basis: Floats, vector: Floats, parts: Floats) -> None:
    """Take out of `vector` its `parts` along orthonormal rows. Twice over, since what is left may be mere rounding."""
    parts[:] = 0.0
    for _ in range(2):
        for row in range(len(basis)):
            part = dot(basis[row], vector)
            parts[row] += part
            for axis in range(len(vector)):
                vector[axis] -= part * basis[row, axis]


@kernel
def relax(lines: Floats, target: Floats, hulls: Hulls, price: Floats, places: Ints, forces: Floats) -> bool:
    """Go on from a (D,) `price`. Fill in each muscle's corner and force, which may lie on the edge after it.

    Return whether that is the optimum. Either way the forces are within the hulls.
    """
    count, axes = lines.shape
    edges, on_edge, known = np.empty(axes, np.int64), 0, 0  # `known` of the basis's rows still hold
    basis, triangle, parts, way = np.empty((axes, axes)), np.empty((axes, axes)), np.empty(axes), np.empty(axes)
    offers, rates, reaches = np.empty(count), np.empty(count), np.empty(count)
    for muscle in range(count):
        places[muscle] = np.searchsorted(hulls.slopes[muscle, : hulls.sizes[muscle] - 1], dot(lines[muscle], price))
    is_level = False
    for _ in range(200 + 50 * axes * (axes + 5)):
        for row in range(known, on_edge):
            basis[row] = lines[edges[row]]
            _remove(basis[:row], basis[row], triangle[row])
            triangle[row, row] = math.sqrt(dot(basis[row], basis[row]))
            basis[row] /= triangle[row, row]
        known = on_edge
        for axis in range(axes):
            way[axis] = target[axis] - price[axis] / 2
        for muscle in range(count):
            forces[muscle] = hulls.forces[muscle, places[muscle]]
            for axis in range(axes):
                way[axis] -= lines[muscle, axis] * forces[muscle]
        _remove(basis[:on_edge], way, parts)
        length = math.sqrt(dot(way, way))
        if is_level or length < _TINY:
            worst, excess = -1, _TINY
            for row in range(on_edge - 1, -1, -1):
                muscle = edges[row]
                for later in range(row + 1, on_edge):
                    parts[row] -= triangle[later, row] * parts[later]
                parts[row] /= triangle[row, row]
                span = hulls.forces[muscle, places[muscle] + 1] - forces[muscle]
                forces[muscle] += min(max(parts[row], 0.0), span)
                if max(-parts[row], parts[row] - span) > excess:
                    worst, excess = row, max(-parts[row], parts[row] - span)
            if worst < 0:
                return True
            places[edges[worst]] += parts[worst] > 0
            on_edge, known, is_level = on_edge - 1, worst, False
            edges[worst] = edges[on_edge]
            continue
        way /= length
        for muscle in range(count):
            offers[muscle], rates[muscle] = dot(lines[muscle], price), dot(lines[muscle], way)
            reaches[muscle] = _reach(hulls, muscle, places[muscle], offers[muscle], rates[muscle])
        for row in range(on_edge):
            reaches[edges[row]] = np.inf
        is_level = True
        while True:  # `length` − step/2 is the dual's slope along the way
            muscle = int(np.argmin(reaches))
            step = reaches[muscle]
            if length <= step / 2:
                step = 2 * length
                break
            is_level, edge = False, places[muscle] - (rates[muscle] < 0)
            length -= abs(rates[muscle]) * (hulls.forces[muscle, edge + 1] - hulls.forces[muscle, edge])
            if length <= step / 2:
                places[muscle], edges[on_edge] = edge, muscle
                on_edge += 1
                break
            places[muscle] = edge + (rates[muscle] > 0)
            reaches[muscle] = _reach(hulls, muscle, places[muscle], offers[muscle], rates[muscle])
        for axis in range(axes):
            price[axis] += step * way[axis]
    return False


@kernel
def _reach(hulls: Hulls, muscle: int, place: int, offer: float, rate: float) -> float:
    """How far the price must go for a muscle to leave its corner."""
    edge = place - (rate < 0)
    if abs(rate) < 1e-9 or not 0 <= edge < hulls.sizes[muscle] - 1:
        return np.inf
    return max((hulls.slopes[muscle, edge] - offer) / rate, 0.0)
