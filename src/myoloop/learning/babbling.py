"""Motor babbling: safe moves that spread evenly over the joints' range, whatever carries them to the robot."""

import math
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from typing import Protocol, TypeVar

import numpy as np
import scipy  # its `stats` is slow to load, and loads on first use

from myoloop.body.robot import JointDrive, Robot
from myoloop.control.inputs import JointTrajectory
from myoloop.errors import InputError, MyoloopError, Refused, require_seed, unknown
from myoloop.jit import Bools, Floats
from myoloop.learning.room import Room
from myoloop.settings import Settings, setting, validated

SOURCE = "babbling"
_Group = TypeVar("_Group", bound=Settings)
_BATCH = 16  # goals, which together split each joint's range evenly
_STRIDE = 0.05  # rad between the postures that are checked along a move
_PEAK = 1.875  # a minimum-jerk move's top speed, over its mean
_SHORTEST_MOVE = 1.0  # s
_MOST_TRIES = 100  # goals in a row that are skipped
_MOST_REFUSALS = 20  # in a row
_MOST_DETOURS = 4  # while the straight way home is barred
_NARROWING = 0.85  # each goal that fails leaves this share of the joints to move
_PATIENCE = 0.1  # s between two looks at a move that runs late


class BabblingSettings(Settings):
    share: float = setting(1.0, "", "Of each joint's range, about home, over which the goals are spread", 0.01, 1)
    pace: float = setting(0.3, "", "Most of a joint's or muscle's top speed that a move uses", 0.01, 1)
    pause: float = setting(0.2, "s", "The rest after each move", 0, 60)
    spare: float = setting(0.3, "", "Share of each muscle's strength that holding a posture must leave", 0, 0.95)
    clearance: float = setting(0.02, "m", "The least distance between two links' collision shapes", 0, 1)


def checked_settings(group: type[_Group], given: Mapping[str, float], seed: int) -> _Group:
    """Raise `InputError` unless both the settings and the seed can be used."""
    require_seed(seed)
    return validated(group, given)


class BabblingStopped(MyoloopError):
    """Babbling ended before its time. What it had collected is still good."""


class Watched(Protocol):
    """A robot, as any kind of babbling needs to know it."""

    @property
    def time(self) -> float:
        """On its own clock, in s."""

    @property
    def lost(self) -> Bools:
        """(M,) the muscles that are latched off."""

    @property
    def trouble(self) -> str | None:
        """Why it takes no moves, if that is so."""


class Subject(Watched, Protocol):
    """One that takes moves of its joints."""

    @property
    def posture(self) -> Floats:
        """(N,) where its joints are commanded to be now."""

    def send(self, move: JointTrajectory) -> None:
        """Begin a move, or raise `Refused`."""


class Babbler:
    """Draws goals from a scrambled Sobol sequence, and skips those whose straight way leaves the `Room`.

    `ranges` gives some joints other bounds than `share` does; equal ones keep a joint there. `settings` are those
    of `BabblingSettings`.

    Attributes:
        bounds: (N, 2) of the goals.
        made: how many moves the robot has taken.
        skipped: how many goals it has not, by the reason.
    """

    def __init__(
        self, robot: Robot, seed: int = 0, ranges: Mapping[str, tuple[float, float]] | None = None, **settings: float
    ) -> None:
        self.settings = checked_settings(BabblingSettings, settings, seed)
        self.robot, self._is_driven = robot, robot.joints["drive"] != JointDrive.PASSIVE
        self._home = np.clip(robot.home, *robot.joint_limits.T)
        self.bounds = self._home[:, None] + self.settings.share * (robot.joint_limits - self._home[:, None])
        for name, (low, high) in (ranges or {}).items():
            self._narrow(name, low, high)
        self._names = np.compress(self._is_driven, robot.joint_names).tolist()
        self._room = Room(robot, self.settings.spare, self.settings.clearance)
        if obstacle := self._room.obstacle(self._home, np.zeros(len(robot.muscles), bool)):  # which also compiles it
            raise InputError(f"{robot.name} cannot babble: even at home, {obstacle}; see `myoloop check`")
        self._random = np.random.default_rng(seed)
        self._goals = self._drawn(scipy.stats.qmc.Sobol(len(robot.joints), seed=self._random))
        self.made = 0
        self.skipped = Counter[str]()

    def moves(self) -> Iterator[JointTrajectory]:
        """Endless moves from home on, for a robot that makes every one. Each takes `times[-1]`."""
        posture, lost = self.robot.home, np.zeros(len(self.robot.muscles), bool)
        while True:
            try:
                planning = self._plan(posture, lost, 0)
                while True:
                    next(planning)
            except StopIteration as planned:
                move, posture = planned.value
            yield move

    def steps(self, subject: Subject, seconds: float) -> Iterator[None]:
        """Babble for that long, and then go home. Each step is brief: let the robot run on between two.

        Raises `BabblingStopped` if the robot stops, or has nowhere to go.
        """
        if not seconds > 0:
            raise InputError(f"the duration must be positive, not {seconds}")
        steps = self._babble(subject, subject.time + seconds)
        while not (trouble := subject.trouble):
            try:
                yield next(steps)
            except StopIteration:
                return
        raise BabblingStopped(trouble)

    def _babble(self, subject: Subject, end: float) -> Iterator[None]:
        yield from self._await_rest(subject, 0.0)
        while subject.time < end:
            yield from self._wander(subject)
        for _ in range(_MOST_DETOURS):
            way = yield from self._way(subject.posture, self._home, subject.lost)
            if not (obstacle := way if isinstance(way, str) else (yield from self._make(subject, way))):
                return
            yield from self._wander(subject)
        raise BabblingStopped(f"the robot cannot go home: {obstacle}")

    def _wander(self, subject: Subject) -> Iterator[None]:
        for refusals in range(_MOST_REFUSALS):
            move, _ = yield from self._plan(subject.posture, subject.lost, refusals)
            if not (refusal := (yield from self._make(subject, move))):
                return
        raise BabblingStopped(f"{_MOST_REFUSALS} moves in a row were refused: {refusal}")

    def _make(self, subject: Subject, move: JointTrajectory) -> Generator[None, None, str | None]:
        """Return why the move was refused, if it was."""
        try:
            subject.send(move)
        except Refused as refusal:
            self.skipped[str(refusal)] += 1
            yield from self._await_rest(subject, _PATIENCE)
            return str(refusal)
        self.made += 1
        yield from self._await_rest(subject, float(np.max(move.times)) + self.settings.pause)
        return None

    def _await_rest(self, subject: Subject, least: float) -> Iterator[None]:
        """Wait for `least` s, and for as long as the commanded posture still changes."""
        end, before = subject.time + least - _PATIENCE, None
        while True:
            while subject.time < end:
                yield
            posture = subject.posture[self._is_driven]
            if before is not None and np.abs(posture - before).max() < 1e-3:
                return
            end, before = subject.time + _PATIENCE, posture

    def _plan(self, start: Floats, lost: Bools, failures: int) -> Generator[None, None, tuple[JointTrajectory, Floats]]:
        """After each failure fewer joints move, so that one limb's obstacles do not keep the others still."""
        for tries in range(failures, failures + _MOST_TRIES):
            ranks = self._random.permutation(len(self._names))
            is_moved = self._is_driven.copy()
            is_moved[self._is_driven] = ranks < math.ceil(len(ranks) * _NARROWING ** (tries % _BATCH))
            goal = np.where(is_moved, next(self._goals), np.clip(start, *self.robot.joint_limits.T))
            way = yield from self._way(start, goal, lost)
            if not isinstance(way, str):
                return way, goal
            self.skipped[way] += 1
        raise BabblingStopped(f"no safe move was found: {way}")

    def _way(self, start: Floats, goal: Floats, lost: Bools) -> Generator[None, None, JointTrajectory | str]:
        """Return the straight move to a goal, or what bars it. Each posture that is checked is a step."""
        robot, goal = self.robot, np.where(self._is_driven, goal, start)
        strides = np.abs(goal - start) / np.where(robot.layout.coordinates.is_angle, _STRIDE, _STRIDE / 5)
        paths = []
        for posture in np.linspace(start, goal, 3 + int(strides.max()))[:0:-1]:  # the goal fails most often
            yield
            if obstacle := self._room.obstacle(posture, lost):
                return obstacle
            paths.append(self._room.lengths)
        winding = len(paths) * np.abs(np.diff(paths, axis=0)) / robot.muscles["max_speed"]
        fastest = _PEAK * max(winding.max(), (np.abs(goal - start) / robot.joints["max_speed"]).max())
        duration = max(fastest / self.settings.pace, _SHORTEST_MOVE) * self._random.uniform(1.0, 1.25)
        return JointTrajectory(self._names, [duration], [goal[self._is_driven]], source=SOURCE)

    def _drawn(self, sequence: "scipy.stats.qmc.Sobol") -> Iterator[Floats]:
        low, high = self.bounds.T
        while True:  # shuffled, since the sequence's own order ties the joints' directions together
            yield from low + (high - low) * self._random.permutation(sequence.random(_BATCH))

    def _narrow(self, name: str, low: float, high: float) -> None:
        if name not in self.robot.joint_names:
            raise InputError(unknown("joint", name, self.robot.joint_names))
        joint = self.robot.joint_names.index(name)
        lower, upper = self.robot.joint_limits[joint]
        if not self._is_driven[joint]:
            raise InputError(f"joint {name} is passive, so it takes no range")
        if not lower <= low <= high <= upper:
            raise InputError(f"the range of {name} must rise within [{lower:g}, {upper:g}], not [{low:g}, {high:g}]")
        self.bounds[joint] = low, high
