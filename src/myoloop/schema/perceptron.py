"""Small fully connected networks in torch, and their training. A network is a list of (inputs + 1, outputs) layers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

Layers = list[Tensor]  # the last row of each holds its biases

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 25  # steps between two eigendecompositions
_WARM_UP = 20  # steps


@contextmanager
def one_thread() -> Iterator[None]:
    """The other cores are the robot's. Gradients are on inside, whatever the caller has set."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def new_layers(widths: Sequence[int], random: np.random.Generator) -> Layers:
    return [torch.from_numpy(random.normal(0, ins**-0.5, (ins + 1, outs))) for ins, outs in pairwise(widths)]


def forward(layers: Layers, values: Tensor) -> Tensor:
    """SiLU follows each layer but the last."""
    for depth, layer in enumerate(layers):
        values = torch.addmm(layer[-1], torch.nn.functional.silu(values) if depth else values, layer[:-1])
    return values


def trained(
    layers: Layers, loss: Callable[[Layers], Tensor], steps: int, rate: float, is_done: Callable[[Layers, int], bool]
) -> Layers:
    """Return a copy after some steps down a stochastic loss, at a rate that falls to zero. It works in float32."""
    layers = [layer.float().requires_grad_() for layer in layers]
    optimisers = [_Soap(layer.detach()) for layer in layers]
    for step in range(steps):
        if step % _REFRESH == 0 and is_done([layer.detach().double() for layer in layers], step):
            break
        for optimiser, gradient in zip(optimisers, torch.autograd.grad(loss(layers), layers), strict=True):
            optimiser.step(gradient, step, rate * min((step + 1) / _WARM_UP, 1 - step / steps))
    return [layer.detach().double() for layer in layers]


class _Soap:
    """SOAP: Adam in the eigenbasis of a layer's gradients. Lengths are too correlated for plain Adam."""

    def __init__(self, layer: Tensor) -> None:
        self._layer, self._mean, self._square = layer, torch.zeros_like(layer), torch.zeros_like(layer)
        self._left, self._right = (layer.new_zeros(size, size) for size in layer.shape)

    def step(self, gradient: Tensor, step: int, rate: float) -> None:
        self._left.addmm_(gradient, gradient.T, beta=_MEMORY)
        self._right.addmm_(gradient.T, gradient, beta=_MEMORY)
        if step % _REFRESH == 0 or step in (2, 5, 10):
            self._rows, self._columns = _eigenvectors(self._left), _eigenvectors(self._right)
        rows, columns = self._rows, self._columns
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._square.lerp_((rows.T @ gradient @ columns).square_(), 1 - _MEMORY)
        scaled = (rows.T @ self._mean @ columns).div_(self._square.sqrt().add_(1e-9)).clamp_(-10, 10)
        unbiased = (1 - _MEMORY ** (step + 1)) ** 0.5 / (1 - _MOMENTUM ** (step + 1))
        self._layer.addmm_(rows @ scaled, columns.T, alpha=-rate * unbiased)


def _eigenvectors(covariance: Tensor) -> Tensor:
    return torch.linalg.eigh(covariance.double())[1].float()
