"""The optimiser of every network here. SOAP is Adam in the eigenbasis of a layer's gradients.

Muscle lengths are too correlated for plain Adam.
"""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

REFRESH = 25  # steps between two eigendecompositions
_MOMENTUM, _MEMORY = 0.9, 0.99
_WARM_UP = 20  # steps


class Soap:
    """Changes one matrix in place, over so many `steps`, at a `rate` that falls to zero.

    Each step also shrinks it by `decay` times the rate, and moves each weight towards zero by `thinning` times that.
    """

    def __init__(self, layer: Singles, steps: int, rate: float, decay: float = 0.0, thinning: float = 0.0) -> None:
        self._decay, self._thinning = decay, thinning
        self._layer, self._steps, self._rate, self._done = layer, steps, rate, 0
        self._mean, self._square = np.zeros_like(layer), np.zeros_like(layer)
        self._left, self._right = (np.zeros((size, size), np.float32) for size in layer.shape)

    def step(self, gradient: Singles) -> None:
        step, self._done = self._done, self._done + 1
        self._left = _MEMORY * self._left + gradient @ gradient.T
        self._right = _MEMORY * self._right + gradient.T @ gradient
        if step % REFRESH == 0 or step in (2, 5, 10):
            self._rows, self._columns = _eigenvectors(self._left), _eigenvectors(self._right)
        rows, columns = self._rows, self._columns
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * (np.square(rows.T @ gradient @ columns) - self._square)
        scaled = np.clip(rows.T @ self._mean @ columns / (np.sqrt(self._square) + 1e-9), -10, 10)
        unbiased = (1 - _MEMORY**self._done) ** 0.5 / (1 - _MOMENTUM**self._done)
        rate = self._rate * min(self._done / _WARM_UP, 1 - step / self._steps)
        self._layer *= 1 - rate * self._decay
        self._layer -= rate * unbiased * (rows @ scaled @ columns.T)
        self._layer -= np.clip(self._layer, -rate * self._thinning, rate * self._thinning)


def _eigenvectors(covariance: Singles) -> Singles:
    return np.linalg.eigh(covariance.astype(float))[1].astype(np.float32)
