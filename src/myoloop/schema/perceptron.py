"""Small fully connected networks in torch, and their training. A network is a list of (inputs + 1, outputs) layers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from myoloop.schema.soap import REFRESH, Soap

Layers = list[Tensor]  # the last row of each holds its biases


@contextmanager
def one_thread() -> Iterator[None]:
    """The other cores are the robot's. Gradients are on inside, whatever the caller has set."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad(), threadpool_limits(1):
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
    optimisers = [Soap(layer.detach().numpy(), steps, rate) for layer in layers]
    for step in range(steps):
        if step % REFRESH == 0 and is_done([layer.detach().double() for layer in layers], step):
            break
        for optimiser, gradient in zip(optimisers, torch.autograd.grad(loss(layers), layers), strict=True):
            optimiser.step(gradient.numpy())
    return [layer.detach().double() for layer in layers]
