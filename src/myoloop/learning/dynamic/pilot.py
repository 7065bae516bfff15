"""Planning against a deadline: each period gets a command in time, whatever the cost does."""

import copy
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.learning.dynamic.port import channels_match
from myoloop.learning.dynamic.sampler import Period
from myoloop.schema.dynamic import Cost, DynamicSchema, Follower, Forecast, Goal, Planner
from myoloop.schema.dynamic.follower import EVIDENCE
from myoloop.schema.dynamic.planner import PlanFailed, PlannerSettings, stray_muscle
from myoloop.settings import setting

NEUTRAL, RECOGNISE, ADAPT = MODES = "neutral", "recognise", "adapt"
_DEADLINE, _LONGEST_WAIT = 0.8, 0.15  # a share of the period, and s: a hold must come before the last command expires
_JUDGING_TIME = 0.5  # s between two looks at the bias
_TIMED_PLANS = 10_000


class PilotSettings(PlannerSettings):
    bias: str = setting(RECOGNISE, "", "A label, or `neutral`, `recognise` or `adapt`")
    patience: float = setting(2.0, "s", "A goal ends when a sensor that it needs has been lost for this long", 0, 1e6)


class Pilot:
    """Give it each period with `follow`, and the newest with `begin`. Then ask for its `command` until it has one.

    The plan is made in another thread. If that fails or is late, the last command is repeated, and the plan is dropped.

    Attributes:
        forecast: of this period's plan, or None.
        label: the one that best explains the last seconds.
        counts: of the periods with a goal: the `plans` made in time, and those that were `late` or `failed`.
        problem: why the last period got no plan, or why the last goal was dropped.
    """

    def __init__(self, schema: DynamicSchema, settings: PilotSettings) -> None:
        self.follower, self.label, self.problem = Follower(schema), "", ""
        self.counts = dict.fromkeys(("plans", "late", "failed"), 0)
        self.forecast: Forecast | None = None
        self._costs: Sequence[Cost] = ()
        self._attempt: _Attempt | None = None
        self._held: Floats | None = None
        self._start: float | None = None
        self._deadline: float | None = None
        self._past: deque[Period] = deque(maxlen=round(EVIDENCE / schema.channels.period) + 1)
        self._read_at, self._judged_at = np.full(len(schema.entries), -np.inf), -math.inf
        self._durations: deque[float] = deque(maxlen=_TIMED_PLANS)
        self._longest = 0.0
        self.tune(settings)
        _rehearse(schema)

    @property
    def has_goal(self) -> bool:
        return bool(self._costs)

    @property
    def is_planning(self) -> bool:
        return self._deadline is not None

    @property
    def timing(self) -> dict[str, float]:
        """Of the plans that came to an end, in time or not, on the wall clock."""
        return {"plan_median_ms": 1e3 * statistics.median(self._durations or [0]), "plan_max_ms": 1e3 * self._longest}

    def check(self, settings: PilotSettings, schema: DynamicSchema | None = None) -> None:
        if settings.bias not in (known := [*MODES, *(schema or self.follower.schema).biases]):
            raise InputError(f"bias: {unknown('label', settings.bias, known)}")

    def tune(self, settings: PilotSettings) -> None:
        self.check(settings)
        self.settings = settings
        if settings.bias not in (RECOGNISE, ADAPT):
            self.follower.bias = self.follower.schema.bias(None if settings.bias == NEUTRAL else settings.bias)
        self._planner = self._new_planner()

    def take_up(self, schema: DynamicSchema) -> None:
        """Go on with another schema of the same channels."""
        old = self.follower.schema
        if not channels_match(schema.channels, old.channels) or list(schema.entries) != list(old.entries):
            raise InputError("its channels are not those of the schema in use; start the planner again")
        self.check(self.settings, schema)
        self.follower, self._judged_at = Follower(schema), -math.inf
        self.tune(self.settings)
        for period in self._past:
            self.follower.update(period.command, period.reading)
        self.judge()

    def pursue(self, *costs: Cost, start: float | None = None) -> None:
        """Minimise their sum from the next period on. A `Goal` sets out at `start`, from where the robot is."""
        self._costs, self._start, self.problem = costs, start, ""

    def drop(self, reason: str = "") -> None:
        """End the goal, if there is one. Nothing more is commanded."""
        if self.has_goal:
            self._costs, self._held, self._deadline = (), None, None
            self.problem = reason and f"the goal is dropped: {reason}"
            self._abandon()

    def follow(self, period: Period) -> None:
        if self.is_planning:
            self._deadline = None
            self._miss("late", "a plan was late")
        is_known, self.forecast = np.isfinite(period.command).all(), None
        step = period.time - self._past[-1].time if self._past else 0.0
        if not (is_known and 0 < step < 1.5 * self.follower.schema.channels.period):
            self.follower.forget()
            self._past.clear()
            self._read_at[self._read_at > period.time], self._judged_at = -np.inf, period.time
        if not is_known:
            return self.drop("the muscles' commands are not known, or are not lengths")
        self._past.append(period)
        self._read_at[np.isfinite(period.reading)] = period.time
        return self.follower.update(period.command, period.reading)

    def begin(self, missed: int = 0) -> None:
        """If there is a goal, start on the next period's plan. `missed` periods have passed without this call."""
        if self.has_goal and (stray := stray_muscle(self.follower)):
            self.drop(f"{stray} is far from the lengths that the schema was trained on; move to where it babbled")
        if not self.has_goal:
            return
        self.counts["late"] += missed
        self._held = None if missed else self._held  # it may have expired
        now, schema = self._past[-1].time, self.follower.schema
        if (start := self._start) is not None:
            here, self._start = np.append(self.follower.estimate, self.follower.command), None
            self._costs = [x.setting_out(start, now, here) if isinstance(x, Goal) else x for x in self._costs]
        self._deadline = now + min(_DEADLINE * schema.channels.period, _LONGEST_WAIT)
        self._held = self.follower.command if self._held is None else self._held
        if self._attempt and self._attempt.is_alive():  # it cannot be ended from outside, and they must not pile up
            return
        self._note_duration()
        self._planner.follower = copy.deepcopy(self.follower, {id(schema): schema})
        self._attempt = _Attempt(self._planner, now, self._costs)
        self._attempt.start()

    def wait(self, seconds: float) -> None:
        """Return when the plan is ready, or after that long on the wall clock."""
        if self._attempt:
            self._attempt.join(seconds)

    def command(self, now: float) -> Floats | None:
        """The (U,) command to send for this period, once. `now` is the robot's time."""
        attempt = self._attempt
        if self._deadline is None or attempt is None or (now < self._deadline and attempt.is_running):
            return None
        is_late, self._deadline = now >= self._deadline or attempt.is_abandoned, None
        if is_late:
            self._miss("late", "a plan was late")
        elif attempt.command is None:
            self._miss("failed", f"a plan failed: {attempt.failure}")
        elif lost := self._long_lost(attempt.needs):
            self.drop(f"{lost} has been lost for over {self.settings.patience:g} s")
        else:
            self.counts["plans"] += 1
            self._held, self.forecast, self.problem = attempt.command, attempt.planner.forecast, ""
        self._note_duration()
        return self._held

    def judge(self) -> None:
        """Now and then, find the label and move the bias. Call it when no plan is awaited."""
        follower = self.follower
        if len(follower) < 2 or self._past[-1].time < self._judged_at + _JUDGING_TIME - 1e-3:
            return
        misfits = follower.misfits() if len(follower.schema.biases) > 1 else dict.fromkeys(follower.schema.biases, 0.0)
        self.label, self._judged_at = min(misfits, key=misfits.__getitem__), self._past[-1].time
        if self.settings.bias == RECOGNISE:
            follower.bias = follower.schema.bias(self.label)
        elif self.settings.bias == ADAPT:
            follower.adapt()

    def _new_planner(self) -> Planner:
        return Planner(self.follower, **self.settings.model_dump(include=set(PlannerSettings.model_fields)))

    def _long_lost(self, needs: Floats) -> str | None:
        is_lost = (self._past[-1].time - self._read_at > self.settings.patience) & (needs[: len(self._read_at)] > 0)
        return self.follower.schema.entries[is_lost.argmax()] if is_lost.any() else None

    def _miss(self, kind: str, problem: str) -> None:
        self.counts[kind] += 1
        self.problem = f"{problem}; holding the last command"
        self._abandon()

    def _abandon(self) -> None:
        if self._attempt:
            self._attempt.is_abandoned, self._planner = True, self._new_planner()

    def _note_duration(self) -> None:
        if self._attempt and (duration := self._attempt.duration) is not None:
            self._durations.append(duration)
            self._attempt, self._longest = None, max(self._longest, duration)


class _Attempt(threading.Thread):
    """One plan. `needs` is positive for each of the forecast's columns on which the cost has depended."""

    def __init__(self, planner: Planner, now: float, costs: Sequence[Cost]) -> None:
        super().__init__(name="plan", daemon=True)
        self.planner, self._now, self._costs, self._began = planner, now, costs, time.perf_counter()
        self.is_abandoned, self.failure, self.needs = False, "", np.zeros(1)
        self.command: Floats | None = None
        self.duration: float | None = None

    @property
    def is_running(self) -> bool:
        return self.duration is None and not self.is_abandoned

    def run(self) -> None:
        goal = next((cost for cost in self._costs if isinstance(cost, Goal)), None)
        try:
            self.command = self.planner.plan(self._now, self._cost, goal=goal)
        except BaseException as error:  # the cost is the user's, and may even exit
            self.failure = f"{error!s:.200}" if isinstance(error, PlanFailed) else f"{error!r:.200}"
        self.duration = time.perf_counter() - self._began

    def _cost(self, forecast: Forecast) -> tuple[float, Floats]:
        if self.is_abandoned:
            raise PlanFailed("it is late")
        total, gradient = 0.0, np.zeros_like(forecast.values)
        for cost in self._costs:
            value, slopes = cost(forecast)
            if np.shape(slopes) != gradient.shape:  # the planner says so, and a sum might hide it
                return value, slopes
            total, gradient = total + value, gradient + slopes
        self.needs = self.needs + gradient.any(axis=0)
        return total, gradient


def _rehearse(schema: DynamicSchema) -> None:
    """So that no real period waits for the compiler."""
    follower = Follower(schema)
    for _ in range(3):
        follower.update(schema.command_scales.mean, schema.reading_scales.mean)
    follower.adapt()
    Planner(follower).plan(0.0, Goal(schema, {schema.entries[0]: 0.0}))
