"""Giving the lengths their zeros, and holding a robot that does not have them yet."""

import numpy as np

from myoloop.body.robot import Actuator, Robot, series_stretch
from myoloop.control.checks import indices, numbers, within
from myoloop.control.inputs import Home, Offsets
from myoloop.control.stiffness import Stiffness
from myoloop.errors import Refused
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.marker import MarkerCorrection
from myoloop.estimation.senses import LENGTH_MARGIN, Senses
from myoloop.jit import Floats, Ints, Records, bind, inner_kernel
from myoloop.settings import Settings, setting
from myoloop.stage import Stage


class HomingSettings(Settings):
    duration: float = setting(20.0, "s", "Of the search for the posture", 10, 60)
    amplitude: float = setting(0.15, "rad", "Of its moves; at most 15% of a joint's range", 0.02, 0.5)
    max_drift: float = setting(0.3, "rad", "How far they may edge towards mid-range, to reveal a joint", 0, 1)
    bracing: float = setting(0.15, "", "Share of the greatest tension that steadies the wires meanwhile", 0, 0.4)
    tolerance: float = setting(0.035, "rad", "The search succeeds if it leaves no joint a greater σ", 0.001, 0.5)
    placement_error: float = setting(0.01, "rad", "σ of a joint that is homed by hand", 0, 0.2)


class Homing(Stage):
    """Until the robot is homed, its lengths' offsets are guesses, and free muscles hold their spools where they are."""

    name = "homing"
    declaration = HomingSettings

    def __init__(
        self,
        robot: Robot,
        senses: Senses,
        motions: Records,
        estimator: JointEstimator,
        marker: MarkerCorrection,
        stiffness: Stiffness,
        setpoints: Records,
        is_homed: bool,
    ) -> None:
        super().__init__()
        self._robot, self._senses, self._motions, self._estimator = robot, senses, motions, estimator
        self._marker, self._stiffness, self._setpoints = marker, stiffness.posture_stiffness, setpoints
        self._tensions, self._stretches = np.zeros((2, len(robot.muscles)))
        self._stretch = bind(_stretch, robot.muscles, self._tensions, self._stretches)
        self._stops = np.transpose(robot.layout.coordinates.hard_limits)
        if not is_homed:
            senses.doubt_offsets()
            estimator.is_homed, estimator.offset_sigma[:] = False, self._ignorance()

    @property
    def offsets(self) -> Floats:
        """(M,) what is added to the lengths read, in m. `Offsets` restores them while the encoders keep their count."""
        return self._senses.muscles["offset"].copy()

    def check(self, command: Home | Offsets) -> Floats | Offsets:
        """Return the posture that is declared, or a copy of the offsets. Or refuse them."""
        robot, posture = self._robot, self._robot.home
        if isinstance(command, Offsets):
            values = numbers("offsets", command.values, robot.muscles.shape)
            sigma = numbers("sigma", command.sigma, posture.shape)
            within("sigma", robot.joint_names, sigma, 0.0, np.inf)
            guess = self._middle() if command.posture is None else numbers("posture", command.posture, posture.shape)
            return Offsets(values, np.clip(guess, *self._stops), sigma, bool(command.is_final))
        if given := dict(command.posture or {}):
            joints = indices("joint", list(given), {name: index for index, name in enumerate(robot.joint_names)})
            posture[joints] = numbers("posture", list(given.values()), joints.shape)
            within("position", robot.joint_names, posture, *self._stops)
        return posture

    def at(self, posture: Floats) -> Offsets:
        """The offsets with which the present lengths fit a posture."""
        if (is_slack := self._motions["steady_tension"] <= self._senses.muscles["slack_below"]).any():
            name = self._robot.muscle_names[is_slack.argmax()]
            raise Refused(f"muscle {name} is slack; hold the limb in place, and enable the robot first")
        return Offsets(self._fitting(posture), posture, self.tuning["placement_error"][0])

    def guess(self) -> None:
        """If nothing better is known, take the joints to be in mid-range: no posture is further from them than that."""
        if not self._estimator.is_homed:
            self.apply(Offsets(self._fitting(self._middle()), self._middle(), self._ignorance(), is_final=False))

    def apply(self, offsets: Offsets) -> Floats:
        """Move all that knows a length over to new offsets, or refuse them. Return their change."""
        robot, estimator, change = self._robot, self._estimator, np.asarray(offsets.values, float) - self.offsets
        if estimator.is_homed and not offsets.is_final:
            raise Refused("the robot is homed already")
        sensed, lengths = self._senses.muscles, self._motions["length"] + change
        shortest, longest = robot.length_limits.T if offsets.is_final else (sensed["shortest"], sensed["longest"])
        within("length", robot.muscle_names, lengths, shortest - LENGTH_MARGIN, longest + LENGTH_MARGIN)
        before, posture = (
            [(stage, stage.save()) for stage in (self._senses, estimator)],
            estimator.geometry.posture.copy(),
        )
        self._senses.shift(change, offsets.is_final)
        estimator.relocate(np.asarray(offsets.posture))
        if offsets.is_final and (misfit := self._misfit()):
            for stage, state in before:
                stage.restore(state)
            estimator.geometry.update(posture)
            raise Refused(misfit)
        self._motions["length"] += change
        estimator.is_homed, estimator.offset_sigma[:] = offsets.is_final, offsets.sigma
        if offsets.is_final:
            self._marker.restart(estimator.position)
        return change

    def hold_spools(self, muscles: Ints) -> None:
        """Give these muscles the setpoints under which they keep their present lengths and tensions."""
        lengths = self.resting_lengths(self._motions["length"], self._motions["steady_tension"])
        for field, values in (("length", lengths), ("stiffness", self._stiffness), ("bias", self._robot.min_tension)):
            self._setpoints[field][muscles] = values[muscles]
        self._setpoints["velocity"][muscles] = self._setpoints["acceleration"][muscles] = 0.0

    def resting_lengths(self, lengths: Floats, tensions: Floats) -> Floats:
        """(M,) the l_ref with which Eq. 19 gives those tensions at those lengths."""
        return lengths - np.maximum(tensions - self._robot.min_tension, 0.0) / self._stiffness

    def stretches(self, tensions: Floats) -> Floats:
        """(M,) n(f)."""
        self._tensions[:] = tensions
        self._stretch()
        return self._stretches.copy()

    def _misfit(self) -> str | None:
        """Name a taut winch that is so far from its modelled length that it would stop the robot."""
        sensed, estimator = self._senses.muscles, self._estimator
        errors = np.abs(sensed["length"] + sensed["stretch"] - estimator.geometry.lengths)
        errors *= (estimator.weights > 0) & (self._robot.muscles["actuator"] == Actuator.WINCH)
        if errors.max() <= estimator.tuning["max_residual"][0]:
            return None
        name = self._robot.muscle_names[errors.argmax()]
        return f"these offsets fit no posture: muscle {name} would be {1000 * errors.max():.0f} mm off; home the robot"

    def _fitting(self, posture: Floats) -> Floats:
        paths = self._motions["length"] + self.stretches(self._motions["steady_tension"])
        return self.offsets + self._robot.muscle_lengths(posture) - paths

    def _middle(self) -> Floats:
        robot = self._robot
        return np.where(robot.joints["encoder"], self._senses.joints["position"], robot.joint_limits.mean(axis=1))

    def _ignorance(self) -> Floats:
        """(N,) the σ of a joint that may be anywhere in its range."""
        return np.ptp(self._robot.joint_limits, axis=1) / np.sqrt(12)


@inner_kernel
def _stretch(muscles: Records, tensions: Floats, stretches: Floats) -> None:
    for index, muscle in enumerate(muscles):
        stretches[index] = series_stretch(muscle, tensions[index])
