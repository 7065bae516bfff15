"""Finding the posture of a robot that is not homed, by small moves."""

from collections.abc import Iterator

import numpy as np

from myoloop.body.robot import JointDrive, series_stretch
from myoloop.control.allocation import TensionSolver
from myoloop.control.controller import Controller, Phase
from myoloop.control.inputs import Input, Lengths, Offsets
from myoloop.errors import Refused
from myoloop.estimation.ekf import reading_variance
from myoloop.estimation.offsets import Fit, OffsetFitter, Pause, Pieces
from myoloop.jit import Floats, Records, bind, inner_kernel, records
from myoloop.settings import as_record

SOURCE = "posture_search"
MAX_MUSCLES = 150  # beyond that, one piece of the fit would take longer than a tick
_MOVE_TIME, _SETTLE_TIME, _PAUSE_TIME = 0.6, 0.1, 0.4  # s
_LAST_FIT_TIME = 2.0  # s
_COMMAND_TIME = 0.01  # s
_PIECE_TIME = 1e-3  # s of the robot's time for each piece of a fit
_BLIND_MOVES = 4  # before the first fit; they are half as large, and not braced
_GUESSES = 6
_ADVICE = "put the robot in its home posture, and home it"


class PostureSearch:
    """Moves the muscles a little, pauses to read them, and fits the lengths' offsets to all the pauses so far.

    It is a client of the controller: it sends `Lengths` and `Offsets` through the queue like any other, so they are
    supervised, and a recording replays without it. Its work is done in small pieces, one after each tick.

    Attributes:
        is_running: whether it needs `advance` after each tick.
        failure: why the last search left the robot unhomed, or None.
    """

    def __init__(self, controller: Controller) -> None:
        self._controller, self._robot = controller, controller.robot
        self.is_running, self.failure = False, None  # type: bool, str | None
        if controller.estimator.is_homed:
            return
        robot = self._robot
        self._fitter, self._sums = OffsetFitter(robot), records(len(robot.muscles), "path weight tension count")
        self._add_readings = bind(_add, as_record(robot.sensors), robot.muscles, controller.senses.muscles, self._sums)
        self._stretches, self._tensions = np.zeros((2, len(robot.muscles)))
        self._stretch = bind(_stretch, robot.muscles, self._tensions, self._stretches)
        self._is_needed = np.isin(np.arange(len(robot.joints)), robot.layout.columns)
        self._solver = TensionSolver(robot.min_tension, robot.max_tension)
        self._solver.solve(robot.muscle_jacobian(robot.home), robot.gravity_torque(robot.home))
        self._obstacle = self._find_obstacle()

    def begin(self) -> None:
        """Start, unless it is running. Raise `Refused` if the robot cannot move now."""
        controller = self._controller
        if controller.estimator.is_homed:
            raise Refused("the robot is homed already")
        if controller.phase is not Phase.ACTIVE:
            raise Refused(f"the robot is {controller.phase.value}; it must be active to find its posture")
        if not self.is_running:
            self.is_running, self.failure, self._steps = True, None, self._search()
            self._fitting: Pieces[Fit] | None = None

    def advance(self) -> None:
        controller = self._controller
        try:
            if controller.estimator.is_homed:
                self.is_running = False
            elif controller.phase is not Phase.ACTIVE:
                raise Refused(f"the search was cut short: the robot is {controller.phase.value}")
            else:
                next(self._steps)
                self._work_on_the_fit()
        except (Refused, np.linalg.LinAlgError) as failure:
            self.is_running, self.failure = False, str(failure)
            controller.report("error", f"the posture is unknown: {failure}")

    def _work_on_the_fit(self) -> None:
        for _ in range(max(1, round(self._controller.dt / _PIECE_TIME))):
            if self._fitting and (fit := _piece(self._fitting)):
                self._fit, self._fitting = fit, None

    def _find_obstacle(self) -> str | None:
        """Say why no search could succeed: not even ideal readings from all over the range would reveal a joint."""
        robot = self._robot
        if len(robot.muscles) > MAX_MUSCLES:
            return f"a search takes at most {MAX_MUSCLES} muscles; {_ADVICE}"
        postures = np.random.default_rng(0).uniform(*robot.joint_limits.T, (20, len(robot.joints)))
        weights = np.full(len(robot.muscles), _PAUSE_TIME / self._controller.dt / robot.sensors.length_noise**2)
        pauses = [Pause(robot.muscle_lengths(posture), weights, posture) for posture in postures]
        pieces = self._fitter.step(pauses, Fit(np.zeros(len(robot.muscles)), postures, postures[0], 0.0))
        while (fit := _piece(pieces)) is None:
            pass
        if hidden := self._names_beyond(fit.sigma, 0.25 * np.ptp(robot.joint_limits, axis=1) / np.sqrt(12)):
            return f"the moment arms about {hidden} vary too little to reveal the angle; {_ADVICE}"
        return None

    def _search(self) -> Iterator[None]:
        if self._obstacle:
            raise Refused(self._obstacle)
        controller, robot, random = self._controller, self._robot, np.random.default_rng(0)
        settings, lower, upper = controller.homing.settings, *robot.joint_limits.T
        amplitude = np.minimum(settings["amplitude"], 0.15 * (upper - lower)) * (
            robot.joints["drive"] == JointDrive.MUSCLES
        )
        moves = int((settings["duration"] - _LAST_FIT_TIME - _PAUSE_TIME) / (_MOVE_TIME + _SETTLE_TIME + _PAUSE_TIME))
        controller.report("info", f"finding the posture, by {settings['duration']:g} s of small moves")
        self._fit: Fit | None = None
        self._wanted = self._held()
        pauses, signs = [(yield from self._pause())], np.zeros(len(lower))
        for move in range(moves):
            if fit := self._fit:
                yield from self._adopt(fit, is_final=False)
            if move >= _BLIND_MOVES and not self._fitting:
                self._fitting = self._fitter.best(list(pauses), self._guesses(random))
            signs = -signs if move % 2 else random.choice([-1.0, 1.0], len(lower))
            start = self._posture_in(pauses[0])
            if fit:
                goal = np.clip(start, lower + amplitude, upper - amplitude) + signs * amplitude
            else:
                goal = start + signs * amplitude / 2
            yield from self._move(goal, amplitude, settings["bracing"] * (fit is not None))
            pauses.append((yield from self._pause()))

        self._fitting = self._fitter.best(pauses, self._guesses(random))
        yield from self._move(self._posture_in(pauses[0]), amplitude, 0.0)
        while self._fitting:
            yield from self._run(_COMMAND_TIME)
        assert self._fit
        vague = self._names_beyond(self._fit.sigma, settings["tolerance"])
        yield from self._adopt(self._fit, is_final=not vague)
        raise Refused(f"the lengths fit the model too loosely to fix {vague} within homing.tolerance; {_ADVICE}")

    def _guesses(self, random: np.random.Generator) -> list[Floats]:
        """The present estimate, and postures that try each joint in every part of its range."""
        spread = np.linspace(*self._robot.joint_limits.T, 2 * _GUESSES + 1)[1::2]
        return [self._controller.estimator.position.copy(), *random.permuted(spread, axis=0)]

    def _posture_in(self, pause: Pause) -> Floats:
        """Where the robot was then, by one step from the present estimate."""
        estimator = self._controller.estimator
        jacobian, errors = (
            estimator.geometry.dense_jacobian(),
            pause.paths + self._controller.homing.offsets - estimator.geometry.lengths,
        )
        return estimator.position + np.linalg.solve(
            jacobian.T @ jacobian + 1e-8 * np.eye(jacobian.shape[1]), jacobian.T @ errors
        )

    def _move(self, goal: Floats, amplitude: Floats, bracing: float) -> Iterator[None]:
        """Move by changes from the present lengths and torque, which stay small however wrong the estimate is."""
        controller, robot, motions = self._controller, self._robot, self._controller.motion.muscles
        here, tensions = controller.estimator.position.copy(), motions["steady_tension"].copy()
        goal = here + np.clip(goal - here, -2 * amplitude, 2 * amplitude)
        torque = -robot.muscle_jacobian(here).T @ tensions + robot.gravity_torque(goal) - robot.gravity_torque(here)
        lengths = (
            motions["length"] - controller.homing.offsets + robot.muscle_lengths(goal) - robot.muscle_lengths(here)
        )
        yield
        wanted = tensions
        if self._fit:
            least = np.maximum(robot.min_tension, bracing * robot.max_tension)
            wanted = (
                TensionSolver(least, np.maximum(least, 0.7 * robot.max_tension))
                .solve(robot.muscle_jacobian(goal), torque)
                .tension
            )
        lengths += self._stretched(tensions) - self._stretched(wanted)
        first, last = self._wanted, controller.homing.resting_lengths(lengths, wanted)
        for time in np.linspace(0, 1, round(_MOVE_TIME / _COMMAND_TIME) + 1)[1:]:
            self._wanted = first + (last - first) * time**3 * (10 - 15 * time + 6 * time**2)
            yield from self._run(_COMMAND_TIME)
        yield from self._run(_SETTLE_TIME)

    def _pause(self) -> Pieces[Pause]:
        sums = self._sums
        sums[:] = 0
        for _ in self._run(_PAUSE_TIME):
            self._add_readings()
            yield
        encoders = self._controller.senses.joints["position"].copy()
        return Pause(sums["path"] / np.maximum(sums["count"], 1), sums["weight"].copy(), encoders)

    def _run(self, seconds: float) -> Iterator[None]:
        """Stream the wanted lengths."""
        controller = self._controller
        for _ in range(round(seconds / _COMMAND_TIME)):
            lengths = self._wanted + controller.homing.offsets
            yield from self._send(Lengths(self._robot.muscle_names, lengths, SOURCE))
            for _ in range(round(_COMMAND_TIME / controller.dt) - 1):
                yield

    def _send(self, command: Input) -> Iterator[None]:
        receipt = self._controller.submit(command)
        yield
        if receipt.refusal:
            raise Refused(f"the search was cut short: {receipt.refusal}")

    def _adopt(self, fit: Fit, is_final: bool) -> Iterator[None]:
        yield from self._send(Offsets(fit.offsets, fit.postures[-1], fit.sigma, is_final))

    def _held(self) -> Floats:
        homing, motions = self._controller.homing, self._controller.motion.muscles
        return homing.resting_lengths(motions["length"] - homing.offsets, motions["steady_tension"])

    def _stretched(self, tensions: Floats) -> Floats:
        self._tensions[:] = tensions
        self._stretch()
        return self._stretches.copy()

    def _names_beyond(self, sigma: Floats, most: Floats | float) -> str:
        return ", ".join(np.array(self._robot.joint_names)[self._is_needed & ~(sigma <= most)])


def _piece(pieces: Pieces[Fit]) -> Fit | None:
    try:
        next(pieces)
    except StopIteration as done:
        return done.value
    return None


@inner_kernel
def _add(noise: Records, muscles: Records, sensed: Records, sums: Records) -> None:
    for index, muscle in enumerate(muscles):
        seen, total = sensed[index], sums[index]
        if seen.fresh and seen.taut == 1.0:
            total.path += seen.length - seen.offset + seen.stretch
            total.weight += 1.0 / reading_variance(noise[0], muscle, seen.tension)
            total.count += 1.0


@inner_kernel
def _stretch(muscles: Records, tensions: Floats, stretches: Floats) -> None:
    for index, muscle in enumerate(muscles):
        stretches[index] = series_stretch(muscle, tensions[index])
