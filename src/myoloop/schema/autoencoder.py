"""The paper's static schema: a masked autoencoder over x = (θ, f, l) (Kawaharazuka et al., Eqs. 30–34)."""

import functools

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from myoloop.jit import Bools, Floats, Ints
from myoloop.schema.network import Part
from myoloop.schema.network_uses import Hold, NetworkSchema
from myoloop.schema.perceptron import Layers, forward, one_thread

_NO_LENGTHS, _NO_TENSIONS, _NO_ANGLES = _MASKS = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)  # Eq. 34
_LOSS_WEIGHTS = (1.0, 0.05, 1.0)  # of θ, f and l. Friction blurs f.
_RUPTURES = 0.3  # muscles that r hides in a row of training, on average
_ENCODER = 2  # layers
_SWEEPS = 20  # at most, in which groups pass their joints to each other

_STEP_SIZES = np.append(0.0, np.geomspace(1e-4, 0.3, 15))  # of z, all tried at once
_TENSION_COST = 0.01  # beside that of the same force lacking at a joint, or beyond a bound
_CONVERGED = 0.01  # of the cost


class Autoencoder(NetworkSchema):
    """z = h_enc(x, m, r) and x = h_dec(z), where m hides one of θ, f and l, and r the muscles that are lost."""

    kind = "autoencoder"

    def posture(self, lengths: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """III-C: each group estimates the joints that it owns, and is given the others by their owners."""
        with one_thread():
            row = self._scaled(self._row(self.robot.joint_limits.mean(axis=1), tensions, lengths, drags))
            for _ in range(_SWEEPS):
                before = row[:, self._angles].clone()
                for part, layers in zip(self._parts, self._layers, strict=True):
                    angles = _reconstruct(part, layers, row[:, part.columns], _NO_ANGLES).split_with_sizes(
                        part.sizes, 1
                    )[0]
                    row[:, part.joints[part.is_owned]] = angles[:, part.is_owned.tolist()]
                if len(self._parts) == 1 or (row[:, self._angles] - before).abs().max() < 1e-4:
                    break
            posture = self._unscaled(row).numpy()[0, self._angles]
        return np.clip(posture, *np.transpose(self.robot.layout.coordinates.hard_limits))

    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """A Hill muscle's is NaN: its length says nothing of it."""
        given = self._row(posture, self.robot.max_tension, lengths, drags)
        with one_thread():
            tensions = self._decoded(self._encoded(given, _NO_TENSIONS)).numpy()[0, self._tensions]
        return np.where(self._is_winch & np.isfinite(given[0, self._lengths]), np.maximum(tensions, 0), np.nan)

    def links(self) -> Floats:
        """(M, M) III-C's functional links, from 0 to 1: how alike the decoder's weights from z to two lengths are."""
        links = np.zeros((len(self.robot.muscles),) * 2)
        for part, layers in zip(self._parts, self._layers, strict=True):
            weights = functools.reduce(np.matmul, [layer.numpy()[:-1] for layer in layers[_ENCODER:]])
            weights = weights[:, -len(part.muscles) :] / np.linalg.norm(weights[:, -len(part.muscles) :], axis=0)
            links[np.ix_(part.muscles, part.muscles)] = np.abs(weights.T @ weights)
        return links

    def _held(self, hold: Hold) -> tuple[Floats, Floats]:
        """Descend on z to the least ‖θ − θ_ref‖² + ‖f‖² + ‖τ + Gᵀf‖², from the code of the allocated tensions."""
        tensions = np.where(hold.upper > 0, hold.tensions, np.nan)
        strength = self.robot.typical_strength
        with one_thread():
            goal, jacobian, torque, lower, upper, _ = map(torch.from_numpy, hold)
            leverage, sizes = jacobian.norm(dim=0).clamp(min=1e-3), torch.from_numpy(_STEP_SIZES)[:, None]

            def cost(latents: Tensor) -> Tensor:
                rows = self._decoded(latents)
                pulls = rows[:, self._tensions] * (upper > 0)
                forces = _TENSION_COST * pulls.square() + (pulls - pulls.clamp(lower, upper)).square()
                lack = ((torque + pulls @ jacobian) / leverage).square()
                miss = (rows[:, self._angles] - goal).square()
                return miss.sum(1) + (forces.sum(1) + lack.sum(1)) / strength**2

            latent = self._encoded(np.hstack([hold.posture, tensions, tensions])[None], _NO_LENGTHS)
            for _ in range(self.settings.latent_steps):
                (gradient,) = torch.autograd.grad(cost(latent.requires_grad_()), latent)
                tried = latent.detach() - sizes * gradient / (gradient.norm() + 1e-30)
                costs = cost(tried)
                latent = tried[costs.argmin()][None]
                if costs.min() > (1 - _CONVERGED) * costs[0]:
                    break
            row = self._decoded(latent).numpy()[0]
        return row[self._lengths], np.clip(row[self._tensions], hold.lower, hold.upper)

    def _encoded(self, rows: Floats, mask: Bools) -> Tensor:
        """The z of all groups, side by side."""
        scaled, networks = self._scaled(rows), zip(self._parts, self._layers, strict=True)
        return torch.hstack([_encode(part, layers, scaled[:, part.columns], mask) for part, layers in networks])

    def _decoded(self, latents: Tensor) -> Tensor:
        """x in SI units. A joint is as its owner has it."""
        scaled = latents.new_zeros(len(latents), self._scales.shape[1])
        codes = latents.split_with_sizes([len(layers[_ENCODER]) - 1 for layers in self._layers], 1)
        for part, layers, code in zip(self._parts, self._layers, codes, strict=True):
            is_own = np.append(part.is_owned, np.ones(2 * len(part.muscles), bool)).tolist()
            scaled[:, part.columns[is_own]] = forward(layers[_ENCODER:], code)[:, is_own]
        return self._unscaled(scaled)

    def _widths(self, part: Part, hidden: int) -> list[int]:
        inputs, outputs = self._ends(part)
        return [len(inputs), hidden, len(part.joints) + len(part.muscles), hidden, len(outputs)]

    def _ends(self, part: Part) -> tuple[Ints, Ints]:
        muscles = len(self.robot.muscles)
        return np.concatenate([part.columns, part.columns[-len(part.muscles) :] + muscles, [-3, -2, -1]]), part.columns

    def _loss(self, part: Part, layers: Layers, rows: Tensor, random: np.random.Generator) -> Tensor:
        is_lost = random.random((len(rows), len(part.muscles))) < _RUPTURES / len(part.muscles)
        is_hidden = np.hstack([np.zeros((len(rows), len(part.joints)), bool), is_lost, is_lost])
        rows = rows.masked_fill(torch.from_numpy(is_hidden), torch.nan)
        masks = _MASKS[random.integers(len(_MASKS), size=len(rows))]
        weights = rows.isfinite() * rows.new_tensor(np.repeat(_LOSS_WEIGHTS, part.sizes))
        errors = _reconstruct(part, layers, rows, masks) - rows.nan_to_num()
        return ((errors.square() * weights).sum(1) + 1e-6).sqrt().mean()

    def _predict(self, part: Part, layers: Layers, rows: Tensor) -> Tensor:
        return _reconstruct(part, layers, rows, _NO_LENGTHS).split_with_sizes(part.sizes, 1)[2]


def _encode(part: Part, layers: Layers, rows: Tensor, masks: Bools) -> Tensor:
    """Eq. 30, with one mask or one for each row. r is where f is NaN. Joints of other groups are never hidden."""
    masks = np.broadcast_to(masks, (len(rows), 3))
    is_shown = np.repeat(masks, part.sizes, axis=1)
    is_shown[:, : len(part.joints)] |= ~part.is_owned
    is_lost = rows.split_with_sizes(part.sizes, 1)[1].isnan()
    inputs = [rows.nan_to_num() * torch.from_numpy(is_shown), is_lost, torch.from_numpy(~masks)]
    return forward(layers[:_ENCODER], torch.hstack(inputs))


def _reconstruct(part: Part, layers: Layers, rows: Tensor, masks: Bools) -> Tensor:
    """Eq. 32."""
    return forward(layers[_ENCODER:], _encode(part, layers, rows, masks))
