"""Finding the posture of a robot that is not homed, by small moves."""

from collections.abc import Iterator

import numpy as np

from myoloop.body.robot import Actuator, JointDrive
from myoloop.control.controller import Controller, Phase
from myoloop.control.inputs import Offsets, Reset
from myoloop.control.probe import Probe
from myoloop.errors import Refused
from myoloop.estimation.offsets import Fit, OffsetFitter, Pause, Pieces, do_piece
from myoloop.jit import Bools, Floats

MAX_MUSCLES = 150  # beyond that, one piece of the fit would take longer than a tick
_LAST_FIT_TIME = 2.0  # s
_PIECE_TIME = 1e-3  # s of the robot's time for each piece of a fit
_BLIND_MOVES = 4  # before the first fit. Until it is ready, moves are half as large, and not braced
_GUESSES = 6
_HOPELESS = 1e3  # a fit's inflation, beyond which the model is at fault and wider moves would not help
_ADVICE = "put the robot in its home posture, and home it"


class PostureSearch:
    """Moves the joints to and fro, pauses to read the muscles, and fits the lengths' offsets to all the pauses so far.

    It is a client of the controller: it sends `Lengths` and `Offsets` through the queue like any other, so they are
    supervised, and a recording replays without it. Its work is done in small pieces, after each tick.

    Attributes:
        is_running: whether it needs `advance` after each tick.
        failure: why the last search left the robot unhomed, or None.
    """

    def __init__(self, controller: Controller) -> None:
        self._controller, self._estimator, self._robot = controller, controller.estimator, controller.body
        self.is_running = False
        self.failure: str | None = None
        self._fit: Fit | None = None
        self._fitting: Pieces[Fit] | None = None
        if not self._estimator.is_homed:
            self._is_crossed = np.isin(np.arange(len(self._robot.joints)), self._robot.layout.columns)
            self._fitter, self._probe = OffsetFitter(self._robot), Probe(controller)
            self._obstacle = self._find_obstacle()

    def begin(self) -> None:
        """Start, unless it is running. Raise `Refused` if the robot cannot move now."""
        if self._estimator.is_homed:
            raise Refused("the robot is homed already")
        if self._controller.phase is not Phase.ACTIVE:
            raise Refused(f"the robot is {self._controller.phase.value}; it must be active to find its posture")
        if not self.is_running:
            self.is_running, self._steps = True, self._search()
            self.failure = self._fit = self._fitting = None

    def advance(self) -> None:
        controller = self._controller
        if self._estimator.is_homed:  # by this search, or by hand
            self.is_running = False
            return
        try:
            if controller.phase is not Phase.ACTIVE or any(isinstance(given, Reset) for given in controller.applied):
                raise Refused("the search was interrupted, and can be begun again")
            next(self._steps)
            for _ in range(max(1, round(controller.dt / _PIECE_TIME))):
                if self._fitting and (fit := do_piece(self._fitting)):
                    self._fit, self._fitting = fit, None
        except (Refused, np.linalg.LinAlgError) as failure:
            self.is_running, self.failure = False, f"{failure}; {_ADVICE}"
            controller.report("error", f"the posture is unknown: {self.failure}")

    def _find_obstacle(self) -> str | None:
        """Say why no search could succeed, if that is so."""
        if len(self._robot.muscles) > MAX_MUSCLES:
            return f"a search takes at most {MAX_MUSCLES} muscles"
        if hidden := self._names(self._fitter.hidden_joints()):
            return f"the moment arms about {hidden} vary too little to reveal the angle"
        if (self._robot.muscles["actuator"] == Actuator.HILL).any():
            return "Hill muscles are too soft to keep a limb still in an unknown posture"
        return None

    def _search(self) -> Iterator[None]:
        """It never ends by itself: either the robot becomes homed, or it raises `Refused`."""
        if self._obstacle:
            raise Refused(self._obstacle)
        probe, robot, random = self._probe, self._robot, np.random.default_rng(0)
        settings, (lower, upper) = self._controller.homing.settings, robot.joint_limits.T
        share = np.minimum(1.0, 0.15 * (upper - lower) / settings["amplitude"])
        amplitude = settings["amplitude"] * share * (robot.joints["drive"] == JointDrive.MUSCLES)
        most_drift = settings["max_drift"] * share
        self._controller.report("info", f"finding the posture, by {settings['duration']:g} s of small moves")

        probe.begin()
        pauses, (signs, drift), fit = [(yield from probe.pause())], np.zeros((2, len(lower))), None
        for move in range(int((settings["duration"] - _LAST_FIT_TIME) / probe.cycle_time)):
            if self._fit is not fit and (fit := self._fit):
                yield from probe.send(Offsets(fit.offsets, fit.postures[-1], fit.sigma, is_final=False))
            start = yield from self._posture_in(pauses[0])
            if strayed := self._names(abs(self._estimator.position - start) > most_drift + 2 * settings["amplitude"]):
                raise Refused(f"{strayed} moved further than the search meant")
            if move >= _BLIND_MOVES and not self._fitting:
                self._fitting = self._fitter.best(list(pauses), self._guesses(random))
            signs = -signs if move % 2 else random.choice([-1.0, 1.0], len(lower))
            goal = start + signs * amplitude / 2
            if fit:  # where a joint's moment arms are nearly constant, it edges inwards to find some that vary
                edges = (fit.sigma > settings["tolerance"]) & (fit.inflation < _HOPELESS)
                drift = np.minimum(drift + edges * amplitude / 2, most_drift)
                centre = start + np.clip((lower + upper) / 2 - start, -drift, drift)
                goal = np.clip(centre, lower + amplitude, upper - amplitude) + signs * amplitude
            yield from probe.move(goal, 2 * amplitude, settings["bracing"] if fit else None)
            pauses.append((yield from probe.pause()))

        self._fitting = self._fitter.best(pauses, self._guesses(random))
        start = yield from self._posture_in(pauses[0])
        yield from probe.move(start, 2 * amplitude, 0.0)
        yield from probe.pause()
        while self._fitting or not (fit := self._fit):
            yield from probe.hold()
        vague = self._names(~(fit.sigma <= settings["tolerance"]))
        yield from probe.send(Offsets(fit.offsets, fit.postures[-1], fit.sigma, is_final=not vague))
        raise Refused(f"the lengths fit the model too loosely to fix {vague} within homing.tolerance")

    def _guesses(self, random: np.random.Generator) -> list[Floats]:
        """The present estimate, and postures that try each joint in every part of its range."""
        lower, upper = self._robot.joint_limits.T
        spread = np.linspace(lower, upper, 2 * _GUESSES + 1)[1::2]
        return [self._estimator.position.copy(), *random.permuted(spread, axis=0)]

    def _posture_in(self, pause: Pause) -> Pieces[Floats]:
        """Where the robot was then, by one step from the present estimate."""
        yield
        geometry = self._estimator.geometry
        jacobian, errors = geometry.dense_jacobian(), pause.paths + self._controller.homing.offsets - geometry.lengths
        normal = jacobian.T @ jacobian + 1e-8 * np.eye(jacobian.shape[1])
        return geometry.posture + np.linalg.solve(normal, jacobian.T @ errors)

    def _names(self, chosen: Bools) -> str:
        """Of the chosen joints, those that a muscle crosses: the others' angles do not depend on the offsets."""
        return ", ".join(self._robot.joint_names[joint] for joint in np.flatnonzero(chosen & self._is_crossed))
