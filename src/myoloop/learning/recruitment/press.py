"""Force commands: the levels that recruitment curves give for a force, streamed while it is safe to."""

import math
from os import PathLike
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.control.checks import numbers
from myoloop.errors import InputError, Refused, unknown
from myoloop.jit import Floats
from myoloop.learning.recruitment.guide import PERIOD, Ended, Guide, GuideSettings, HeldLimb
from myoloop.learning.recruitment.rows import Row
from myoloop.learning.recruitment.sampling import UNALTERED
from myoloop.learning.recruitment.site import Chain, Site
from myoloop.settings import AnyCase, setting, validated
from myoloop.uncertainty import ForceCommand, ForceController, Recruitment, load_recruitment
from myoloop.uncertainty.controller import DETERMINISTIC

SOURCE = "press"
PAUSE = 2.0  # s without commands, after which one that was ended may be sent again
_UNSEEN = 0.02  # of the strongest axis: what muscles seem to make along a weaker one is the sensor's noise


class PressSettings(GuideSettings):
    rule: Annotated[Literal["probabilistic", "deterministic", "least", "most"], AnyCase] = setting(
        "probabilistic", "", "`probabilistic`, `deterministic`, or the `least` or `most` uncertain"
    )
    timeout: float = setting(1.5, "s", "A force that is not sent again within this is ramped down", 0.05, 10)
    tolerance: float = setting(2.0, "N", "A force further than this from all that can be made is refused", 1e-3, 1e4)


class Press:
    """Makes the sensor of a sweep read a force, without reading it. `settings` are those of `PressSettings`.

    Attributes:
        predicted: the command in force, or None. Its `mean` includes the resting force.
        ending: why the last was ended, until commands have paused and come again.
        altered: the muscles that a limit or a reflex keeps from their levels, so that the prediction does not hold.
    """

    def __init__(self, robot: Robot, recruitment: Recruitment, **settings: object) -> None:
        self.site, self._chain, self._recruitment = Site.of(recruitment, robot), Chain(robot), recruitment
        self._places = self._chain.places(recruitment.names)
        if recruitment.directions.shape[1] != len(self.site.rest) or recruitment.tables.levels.max() > 1 + 1e-9:
            raise InputError("its curves must be of forces on 3 axes, at levels of at most 1")
        _, sizes, axes = np.linalg.svd(recruitment.directions * recruitment.tables.mean[:, -1:], full_matrices=False)
        self._accuracy = (seen := axes[sizes > _UNSEEN * sizes[0]]).T @ seen
        self._nearest = ForceController(recruitment, DETERMINISTIC, self._accuracy)
        self._nearest.command(self.site.rest)  # which compiles now, and not while levels are in force
        self.predicted: ForceCommand | None = None
        self.ending, self.altered = "", list[str]()
        self._guide: Guide | None = None
        self._goal, self._expiry, self._asked_at = np.zeros(len(self._chain.muscles)), -math.inf, -math.inf
        self.tune(validated(PressSettings, settings))

    @property
    def is_pressing(self) -> bool:
        """Whether levels are streamed, as they also are on their way down."""
        return self._guide is not None

    def tune(self, settings: PressSettings) -> None:
        """A new rule counts from the next command on."""
        self.settings = settings
        self._controller = ForceController(self._recruitment, settings.rule, self._accuracy)
        if self._guide:
            self._guide.settings = settings

    def command(self, limb: HeldLimb, force: ArrayLike, frame: str = "") -> ForceCommand:
        """Take a (3,) force in N, or raise `Refused` and go on as before. `advance` then moves the levels."""
        before, self._asked_at = self._asked_at, limb.time
        if self.ending and 0 <= limb.time - before < PAUSE:
            raise Refused(f"the last force was ended, since {self.ending}. Send none for {PAUSE:g} s to begin anew")
        self.ending = ""
        if frame not in ("", self.site.frame):
            raise Refused(unknown("frame", frame, [self.site.frame]))
        guide = self._guide or Guide(limb, self._chain, self.site.posture, self.settings, SOURCE)
        if not self._guide and (obstacle := guide.obstacle):  # or `advance` ends the force
            raise Refused(obstacle)
        self.predicted = self._solved(numbers("a force", force, self.site.rest.shape))
        self._guide, self._goal[self._places] = guide, np.minimum(self.predicted.levels, 1)
        self._expiry = limb.time + self.settings.timeout
        return self.predicted

    def advance(self, limb: HeldLimb) -> list[Row]:
        """Call this every `PERIOD`. It returns the limb's new rows."""
        rows, guide = limb.take(), self._guide
        if guide is None:
            return rows
        if limb.time > self._expiry:
            self.predicted, self._goal[:] = None, 0.0
            if not guide.levels.any():
                self.end(limb)
                return rows
        try:
            guide.step(self._goal, rows)
        except Ended as reason:
            self.end(limb, str(reason))
        if rows and self._guide:
            is_kept = np.abs(rows[-1].passed - rows[-1].asked)[self._chain.muscles] <= UNALTERED
            self.altered = np.compress(~is_kept, self._chain.names).tolist()
        return rows

    def end(self, limb: HeldLimb, reason: str = "") -> None:
        """Hold the posture at once. With a reason, commands are refused until they have paused."""
        if self._guide:
            self._guide.let_go()
        self._guide, self.predicted, self.ending, self.altered = None, None, reason, []
        self._asked_at = limb.time

    def apply(self, limb: HeldLimb, force: ArrayLike, seconds: float) -> list[Row]:
        """Keep a force up for that long, and return the rows. Raise `Ended` if it is cut short."""
        rows, until = [], limb.time + seconds
        while limb.time < until:
            now = limb.time
            self.command(limb, force)
            rows += self.advance(limb)
            if self.ending:
                raise Ended(self.ending)
            limb.run_until(now + PERIOD)
        return rows

    def _solved(self, force: Floats) -> ForceCommand:
        rest = self.site.rest
        try:
            nearest = self._nearest.command(force - rest).mean + rest
        except InputError as error:
            raise Refused(str(error)) from None
        if np.linalg.norm(nearest - force) > self.settings.tolerance:
            raise Refused(f"it is out of reach: the nearest force is ({', '.join(f'{x:.1f}' for x in nearest)}) N")
        command = self._controller.command(force - rest)
        return command._replace(mean=command.mean + rest)


def load_press(path: str | PathLike[str], robot: Robot, **settings: object) -> Press:
    recruitment = load_recruitment(path)
    try:
        return Press(robot, recruitment, **settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
