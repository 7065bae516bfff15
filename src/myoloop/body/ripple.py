"""Smooth corrections to the muscles' paths and the joints' torques, for errors that have no physical model."""

import numpy as np

from myoloop.body.coordinates import Coordinates
from myoloop.jit import Floats, Ints, Records, inner_kernel, records
from myoloop.sparse import span

HIGHEST_ORDER = 4


class Ripple:
    """With each angle scaled to u in [−1, 1] between its hard stops, and T the Chebyshev polynomials:

        p = g(θ) + Σ value·T_order(u)·u_other
        l = p + offset + gain·(p − g(home))
        τ = τ_model + Σ value·T_order(u)

    Attributes:
        is_on: false while every value is zero, and nothing is spent on them.
        muscles: (M,) `offset`, `gain`, the `home` length, and how many `pairs` it has.
        waves: each `value` of the first sum. A muscle has every order of each joint in turn, and then its pairs.
        pairs: G's `entry` and `other` for the two joints of each such term, which is of the first order.
        torques: (N, HIGHEST_ORDER + 1) the values of the second.
        scales: (2, N) the middle of each joint's range, and ∂u/∂θ.
    """

    def __init__(self, coordinates: Coordinates, home_lengths: Floats, terms: Records) -> None:
        """`terms` are those of `Deviations` that are ripples."""
        self.is_on = False
        self.muscles = records(len(home_lengths), "offset gain home", pairs=int)
        self.muscles["home"] = home_lengths
        paired = terms[terms["other"] >= 0]
        self.muscles["pairs"] = np.bincount(paired["owner"], minlength=len(home_lengths))
        self.waves, self.pairs = records(len(terms), "value"), records(len(paired), entry=np.uint32, other=np.uint32)
        self.pairs["entry"], self.pairs["other"] = paired["place"], paired["other"]
        lower, upper = np.transpose(coordinates.hard_limits)
        self.scales = np.array([(lower + upper) / 2, 2 / np.maximum(upper - lower, 1e-6)])
        self.torques = np.zeros((len(lower), HIGHEST_ORDER + 1))

    def new_basis(self) -> Floats:
        """Return room for (N, HIGHEST_ORDER + 1, 2): each T(u), and its ∂/∂θ."""
        return np.zeros((*self.torques.shape, 2))


@inner_kernel
def ripple_paths(
    muscles: Records,
    waves: Records,
    pairs: Records,
    scales: Floats,
    row_start: Ints,
    columns: Ints,
    posture: Floats,
    basis: Floats,
    lengths: Floats,
    jacobian: Floats,
) -> None:
    """Fill `basis` at θ, and correct the lengths and G."""
    for joint in range(len(posture)):
        scaled = (posture[joint] - scales[0, joint]) * scales[1, joint]
        u, slope = min(max(scaled, -1.0), 1.0), scales[1, joint] * (abs(scaled) < 1.0)
        basis[joint, 0, 0], basis[joint, 1, 0], basis[joint, 1, 1] = 1.0, u, slope
        for n in range(2, HIGHEST_ORDER + 1):
            last, last_slope = basis[joint, n - 1, 0], basis[joint, n - 1, 1]
            basis[joint, n, 0] = 2.0 * u * last - basis[joint, n - 2, 0]
            basis[joint, n, 1] = 2.0 * (slope * last + u * last_slope) - basis[joint, n - 2, 1]
    wave = pair = 0
    for index, muscle in enumerate(muscles):
        length, scale = lengths[index], 1.0 + muscle.gain
        for entry in span(row_start, index):
            own, height, arm = np.uint64(columns[entry]), 0.0, jacobian[entry]
            for order in range(1, HIGHEST_ORDER + 1):
                value = waves[np.uint64(wave + order - 1)].value
                height += value * basis[own, order, 0]
                arm += value * basis[own, order, 1]
            length, jacobian[entry], wave = length + height, scale * arm, wave + HIGHEST_ORDER
        for _ in range(muscle.pairs):
            at, value = pairs[np.uint64(pair)], waves[np.uint64(wave)].value
            own, other = np.uint64(columns[at.entry]), np.uint64(columns[at.other])
            first, second = basis[own, 1, 0], basis[other, 1, 0]
            length += value * first * second
            jacobian[at.entry] += scale * value * second * basis[own, 1, 1]
            jacobian[at.other] += scale * value * first * basis[other, 1, 1]
            wave, pair = wave + 1, pair + 1
        lengths[index] = length + muscle.offset + muscle.gain * (length - muscle.home)


@inner_kernel
def ripple_torques(torques: Floats, basis: Floats, torque: Floats) -> None:
    for joint in range(len(torque)):
        for order in range(HIGHEST_ORDER + 1):
            torque[joint] += torques[joint, order] * basis[joint, order, 0]
