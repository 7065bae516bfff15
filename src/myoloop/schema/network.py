"""What the paper's schemas share: a network for each group of muscles, which is pre-trained, learns and is stored."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from myoloop.body.robot import Robot
from myoloop.jit import Bools, Floats, Ints
from myoloop.schema.groups import group_indices
from myoloop.schema.network_data import equilibria, measured
from myoloop.schema.network_settings import NetworkSettings
from myoloop.schema.perceptron import Layers, new_layers, one_thread, trained
from myoloop.schema.samples import Samples
from myoloop.schema.schema import Arrays, Groups, Progress, Schema

_KNEE = 0.025  # of a muscle's greatest tension. Networks see log(f + knee), in which an elastic element is straight.
_CHECKED = 500  # rows, on which `enough` is judged
_ADDITION = 0.5  # of pre-training's steps, to take in new muscles


class Part(NamedTuple):
    """A group's share of the robot."""

    joints: Ints  # all that its muscles cross
    muscles: Ints
    is_owned: Bools  # which of those joints it estimates
    columns: Ints  # of x = (θ, f, l)

    @property
    def sizes(self) -> list[int]:
        return [len(self.joints), len(self.muscles), len(self.muscles)]


class Network(Schema):
    """Networks work on x = (θ, log f, l), each less its mean and over its σ in the robot file's equilibria.

    A new one is pre-trained on those when it is first used. Drags are ignored.

    Attributes:
        groups: the muscles of each network. By default there is one for the whole body.
    """

    is_relaxed: ClassVar[bool] = False  # whether it knows the least tensions only

    def __init__(self, robot: Robot, groups: Groups | None = None, settings: NetworkSettings | None = None) -> None:
        super().__init__(robot)
        self.settings = settings or NetworkSettings()
        self.groups = {name: list(muscles) for name, muscles in (groups or {"all": robot.muscle_names}).items()}
        self._parts = _parts(robot, self.groups)
        joints, muscles = len(robot.joints), len(robot.muscles)
        self._angles, self._tensions = slice(joints), slice(joints, joints + muscles)
        self._lengths = slice(joints + muscles, None)
        self._is_taught = False

    @abstractmethod
    def _widths(self, part: Part, hidden: int) -> list[int]:
        """Of the network's inputs, layers and outputs."""

    @abstractmethod
    def _ends(self, part: Part) -> tuple[Ints, Ints]:
        """The column of x that each input and each output stands for. Masks carry on the count."""

    @abstractmethod
    def _loss(self, part: Part, layers: Layers, rows: Tensor, random: np.random.Generator) -> Tensor:
        """On a batch of the part's columns."""

    @abstractmethod
    def _predict(self, part: Part, layers: Layers, rows: Tensor) -> Tensor:
        """The part's l, from its θ and f."""

    def pretrained(self, progress: Progress | None = None) -> Self:
        """Do now what its first use would."""
        if "_layers" not in vars(self):
            steps = self.settings.pretraining_steps
            self._layers = self._trained(self._new_layers(), [(self._equilibria, 1.0)], steps, progress)
        return self

    def fitted(
        self,
        samples: Samples,
        start: Self | None = None,
        groups: Groups | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """It goes on from `start`, and rehearses what that would answer in the robot file's equilibria."""
        seen, known, settings = measured(self.robot, samples), start or self, self.settings
        learned = type(self)(self.robot, groups or known.groups, settings)
        learned._scales, learned._is_taught = known._scales, True
        if learned.groups == known.groups:
            layers, rehearsed = known._layers, known._recalled()
        else:
            rehearsed = known._recalled() if known._is_taught else self._equilibria
            layers = learned._trained(learned._new_layers(), [(rehearsed, 1.0)], settings.pretraining_steps)
        lessons = [(seen, 1.0), (rehearsed, settings.rehearsal)]
        learned._layers = learned._trained(layers, lessons, settings.steps, progress)
        return learned

    def misfit(self, samples: Samples) -> float:
        """The RMS error of l from θ and f, in m."""
        return self.length_error(measured(self.robot, samples))

    def length_error(self, rows: Floats | None = None) -> float:
        """The same on rows of (θ, f, l). By default they are equilibria of the robot file that it has not seen."""
        if rows is None:
            rows = equilibria(self.robot, _CHECKED, self.settings.seed + 1, self.is_relaxed)
        errors = self._lengths_of(rows) - rows[:, self._lengths]
        return float(np.sqrt(np.nansum(errors**2) / max(np.isfinite(errors).sum(), 1)))

    def arrays(self) -> Arrays:
        arrays = {"settings": np.array(self.settings.model_dump_json()), "groups": np.array(list(self.groups))}
        for index, (muscles, layers) in enumerate(zip(self.groups.values(), self._layers, strict=True)):
            arrays[f"{index}/muscles"], arrays[f"{index}/joints"] = np.array(muscles), self._parts[index].joints
            arrays |= {f"{index}/{depth}": layer.numpy() for depth, layer in enumerate(layers)}
        return arrays | {"scales": self._scales}

    @classmethod
    def from_arrays(cls, robot: Robot, arrays: Arrays, muscles: Sequence[str]) -> Self:
        """III-D: the weights are copied into larger networks, which then learn the new muscles' geometry."""
        groups = {name: arrays[f"{index}/muscles"].tolist() for index, name in enumerate(arrays["groups"].tolist())}
        settings = NetworkSettings.model_validate_json(str(arrays["settings"]))
        schema = cls(robot, _with_added(robot, groups), settings)
        kept = np.array([robot.muscle_names.index(name) for name in muscles])
        columns, is_same = _columns(robot, np.arange(len(robot.joints)), kept), len(kept) == len(robot.muscles)
        scales = np.zeros((3, len(columns))) if is_same else schema._scales
        scales[:, columns] = _finite(arrays, "scales", (3, len(columns)))
        if (scales[1] <= 0).any() or (scales[2, schema._tensions] <= 0).any():
            raise ValueError("`scales` must be positive")
        schema._scales, schema._layers, schema._is_taught = scales, schema._new_layers(), True
        for index, (part, layers, names) in enumerate(zip(schema._parts, schema._layers, groups.values(), strict=True)):
            joints, members = arrays[f"{index}/joints"], part.muscles[: len(names)]
            old = Part(joints, members, np.isin(joints, part.joints[part.is_owned]), _columns(robot, joints, members))
            schema._copy(old, part, layers, arrays, f"{index}/")
        if not is_same:
            rows = schema._equilibria.copy()
            rows[:, columns] = schema._recalled()[:, columns]
            steps = math.ceil(_ADDITION * settings.pretraining_steps)
            schema._layers = schema._trained(schema._layers, [(rows, 1.0)], steps)
        return schema

    def _copy(self, old: Part, part: Part, layers: Layers, arrays: Arrays, prefix: str) -> None:
        """Write a smaller part's stored layers into new ones, so that its outputs stay as they were."""
        places = [np.arange(width) for width in self._widths(old, self._hidden(old))]
        for end, ours, theirs in zip((0, -1), self._ends(part), self._ends(old), strict=True):
            places[end] = np.array([ours.tolist().index(column) for column in theirs])
        for depth, layer in enumerate(map(Tensor.numpy, layers)):
            ins, outs = np.append(places[depth], -1), places[depth + 1]
            layer[:, outs] = 0.0
            layer[np.ix_(ins, outs)] = _finite(arrays, f"{prefix}{depth}", (len(ins), len(outs)))

    def _hidden(self, part: Part) -> int:
        return max(self.settings.width, 2 * len(part.columns))

    def _new_layers(self) -> list[Layers]:
        random = np.random.default_rng(self.settings.seed)
        return [new_layers(self._widths(part, self._hidden(part)), random) for part in self._parts]

    def _trained(
        self,
        networks: list[Layers],
        lessons: list[tuple[Floats, float]],
        steps: int,
        progress: Progress | None = None,
    ) -> list[Layers]:
        """Train each network on tables of rows, which fill its batches in the given proportions."""
        settings, random = self.settings, np.random.default_rng([self.settings.seed, len(lessons[0][0])])
        chances = np.concatenate([np.full(len(rows), share / len(rows)) for rows, share in lessons])
        batches = torch.from_numpy(random.choice(len(chances), (steps, settings.batch), p=chances / chances.sum()))
        everything, first = self._scaled(np.vstack([rows for rows, _ in lessons])), len(lessons[0][0])
        checked = everything[: first : max(1, first // _CHECKED)]

        def train(index: int, part: Part) -> Layers:
            rows, chosen, check = everything[:, part.columns].float(), iter(batches), checked[:, part.columns]
            spreads = torch.from_numpy(self._scales[1, self._lengths][part.muscles])

            def errors(layers: Layers) -> Tensor:
                return self._predict(part, layers, check) - check.split_with_sizes(part.sizes, 1)[2]

            def is_done(layers: Layers, step: int) -> bool:
                if progress:
                    progress((index + step / steps) / len(networks))
                return bool(settings.enough and (errors(layers) * spreads).square().nanmean() < settings.enough**2)

            def loss(layers: Layers) -> Tensor:
                return self._loss(part, layers, rows[next(chosen)], random)

            # Long steps are needed to go far, and would only stir up a network that is nearly right.
            distance = float(errors(networks[index]).square().nanmean().sqrt().nan_to_num().clamp(max=1))
            return trained(networks[index], loss, steps, settings.rate * distance, is_done)

        with one_thread():
            networks = [train(index, part) for index, part in enumerate(self._parts)]
        if progress:
            progress(1.0)
        return networks

    def _recalled(self) -> Floats:
        """The robot file's equilibria, with the lengths that this schema gives them."""
        rows = self._equilibria.copy()
        rows[:, self._lengths] = self._lengths_of(rows)
        return rows

    def _lengths_of(self, rows: Floats) -> Floats:
        """(S, M) l from the θ and f of some rows."""
        with one_thread():
            scaled = self._scaled(rows)
            for part, layers in zip(self._parts, self._layers, strict=True):
                scaled[:, part.columns[-len(part.muscles) :]] = self._predict(part, layers, scaled[:, part.columns])
            return self._unscaled(scaled).numpy()[:, self._lengths]

    def _scaled(self, rows: Floats) -> Tensor:
        means, spreads, knees = self._scales
        rows = rows.copy()
        rows[:, self._tensions] = np.log(np.maximum(rows[:, self._tensions], 0) + knees[self._tensions])
        return torch.from_numpy((rows - means) / spreads)

    def _unscaled(self, scaled: Tensor) -> Tensor:
        means, spreads, knees = torch.from_numpy(self._scales)
        rows = torch.addcmul(means, scaled, spreads)
        return torch.where(knees > 0, rows.exp() - knees, rows)

    @property
    def _equilibria(self) -> Floats:
        return equilibria(self.robot, self.settings.postures, self.settings.seed, self.is_relaxed)

    @cached_property
    def _scales(self) -> Floats:
        """(3, N + 2M) each column's mean, σ and knee."""
        rows, (knees, least) = self._equilibria.copy(), np.zeros((2, self._equilibria.shape[1]))
        knees[self._tensions] = _KNEE * self.robot.max_tension
        rows[:, self._tensions] = np.log(rows[:, self._tensions] + knees[self._tensions])
        least[self._angles], least[self._tensions], least[self._lengths] = 1e-3, 0.3, 0.1 * self.robot.leverage
        return np.array([rows.mean(axis=0), np.maximum(rows.std(axis=0), least), knees])

    @cached_property
    def _layers(self) -> list[Layers]:
        return self.pretrained()._layers


def _crossings(robot: Robot, members: Sequence[Ints]) -> Ints:
    """(groups, N) how many of each group's muscles cross each joint."""
    layout = robot.layout
    return np.array([np.bincount(layout.columns[np.isin(layout.rows, m)], None, len(robot.joints)) for m in members])


def _columns(robot: Robot, joints: Ints, muscles: Ints) -> Ints:
    return np.concatenate([joints, len(robot.joints) + muscles, len(robot.joints) + len(robot.muscles) + muscles])


def _parts(robot: Robot, groups: Groups) -> list[Part]:
    """A joint is owned by the group that has the most muscles across it."""
    members = list(group_indices(robot, groups).values())
    crossings = _crossings(robot, members)
    return [
        Part(joints, muscles, crossings.argmax(axis=0)[joints] == index, _columns(robot, joints, muscles))
        for index, (joints, muscles) in enumerate(zip(map(np.flatnonzero, crossings), members, strict=True))
    ]


def _with_added(robot: Robot, groups: dict[str, list[str]]) -> Groups:
    """Put each muscle that is in no group into the one that has the most muscles across its joints."""
    members = [np.flatnonzero(np.isin(robot.muscle_names, names)) for names in groups.values()]
    crossings, grown = _crossings(robot, members), [list(names) for names in groups.values()]
    for muscle in np.setdiff1d(np.arange(len(robot.muscles)), np.concatenate(members)):
        grown[np.argmax(crossings @ _crossings(robot, [muscle])[0])].append(robot.muscle_names[muscle])
    return dict(zip(groups, grown, strict=True))


def _finite(arrays: Arrays, key: str, shape: tuple[int, int]) -> Floats:
    stored = np.asarray(arrays[key], float)
    if stored.shape != shape or not np.isfinite(stored).all():
        raise ValueError(f"`{key}` must be {shape} finite numbers")
    return stored
