"""Maximum speed control (Eqs. 27–29): antagonists that would hold up a swing are freed for it."""

from typing import Annotated, Literal

import numpy as np

from myoloop.body.robot import Actuator
from myoloop.body.winch import elastic_stretch, elastic_tension
from myoloop.control.approach import SWING_SHARE
from myoloop.control.reference import Swing
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, kernel, records
from myoloop.reflexes.mask_search import STEPS, MaskSearch
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.settings import AnyCase, setting
from myoloop.sparse import span
from myoloop.stage import State

_IDLE, _READY = 0, -1  # no swing is on offer, or one is and its search has yet to begin
_PIECE_TIME = 1e-3  # s of the tick's clock for each piece of the search
_LEAST_WAIT = 0.05  # s, in which the plan that had begun is brought to rest
_HEAD_START = 0.1  # s that the search and that wait take from a swing
_COASTING_SHARE = 0.9  # of a spool's top speed
_UNLOADING_SHARE = 0.4  # of it: how fast a wire's stretch is let out
_LOADING_SHARE = 0.12  # and put back, which at speed would set the limb ringing
_CLOSING_RATE = 25.0  # 1/s, at which the last of the slack is taken back
_TAUT_WITHIN = 0.002  # m of slack


class SpeedSettings(ReflexSettings):
    method: Annotated[Literal["both", "inhibition", "elongation"], AnyCase] = setting(
        "both", "", "`inhibition`, `elongation`, or `both`: a muscle coasts if that is enough, and goes slack if not"
    )
    coast_above: float = setting(0.1, "s/rad", "C: moment arm over top speed, above which a muscle may coast", 0, 100)
    max_slack: float = setting(0.04, "m", "The most wire that is paid out ahead of a swing", 0, 0.2)
    max_load: float = setting(0.16, "", "Unexplained torque, as a share of its muscles' own, that bars a joint", 0, 2)


class Speed(Reflex):
    """Takes each `Swing` that the muscles' speed makes late, finds whom to free, and has it planned anew.

    A freed muscle first hands its load to the others. Then its current is cut, so that the limb draws its wire out
    (inhibition), or its spool pays out ahead of the limb (pre-elongation). It does that as late as it can, at a steady
    speed, so that the limb uses up the slack as it slows down, and the wire comes taut with no jolt.

    Attributes:
        muscles: (M,) the `slack` of each, and its `give`: the part of its wire's stretch that it may not use. It is
            free between `from_now` and `until`, in s from now, while `crossed` of its joints follow the `plan`.
    """

    name = "speed"
    declaration = SpeedSettings
    saved = ("muscles", "_searched")
    acts_in = frozenset({Situation.FAST})
    moves_joints = False

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, reference = view.robot, view.reference
        self.muscles = records(
            len(robot.muscles), "slack give first_gate from_now until", plan=int, crossed=int, coasts=bool
        )
        self.search = search = MaskSearch(robot, view.estimator.pattern)
        self._searched = np.zeros(1, int)  # the number of the plan that the search is for, `_IDLE` or `_READY`
        self._is_winch = robot.muscles["actuator"] == Actuator.WINCH
        self._pieces = max(1, round(view.dt / _PIECE_TIME))
        self._leads = np.zeros((2, len(robot.muscles)))
        self._schedule = bind(_schedule, robot.muscles, search.lengths, search.coasted, self._leads, later=(float,))
        self._free = bind(
            _free, self.tuning, robot.muscles, robot.layout.row_start, robot.layout.columns, reference.plan_of,
            reference.due, view.setpoints, gates, view.dt, self.muscles, self._searched, asks,
        )  # fmt: skip

    def update(self) -> None:
        if self._free():
            self._prepare()

    def restart(self) -> None:
        self.muscles[:], self._searched[:] = 0, _IDLE

    def save(self) -> State:
        return super().save() | {f"search.{name}": array.copy() for name, array in self.search.arrays.items()}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name, array in self.search.arrays.items():
            array[...] = state[f"search.{name}"]

    def _prepare(self) -> None:
        """Do this tick's share of the search for the swing on offer."""
        swing = self.view.reference.next_swing()
        if swing is None:
            self._searched[0] = _IDLE
        elif swing.plan != self._searched[0]:
            if self._is_laden(swing):
                self.view.reference.leave(swing.plan)
            else:
                self._begin(swing)
        elif any(self.search.advance() for _ in range(self._pieces)):
            self._searched[0] = _IDLE
            self._launch(swing.plan)

    def _is_laden(self, swing: Swing) -> bool:
        """Whether the limb carries more than the model knows of, so that the search cannot vouch for braking it."""
        view, layout, moved = self.view, self.view.robot.layout, swing.goal != swing.start
        arms, tension = view.estimator.geometry.jacobian, view.motions["steady_tension"][layout.rows]
        borne, leverage = (np.bincount(layout.columns, row * tension, len(moved)) for row in (arms, abs(arms)))
        unexplained = abs(borne + self.search.holding_torque(swing.start))
        return bool((unexplained > self.tuning["max_load"][0] * leverage)[moved].any())

    def _begin(self, swing: Swing) -> None:
        view, settings, travel = self.view, self.settings, swing.goal - swing.start
        layout, top_speed = view.robot.layout, view.robot.muscles["max_speed"]
        # Eqs. 27–28, over the joints that each muscle crosses, so that other limbs do not count.
        lengthening, squared_travel = (
            np.bincount(layout.rows, terms * travel[layout.columns], len(top_speed))
            for terms in (view.estimator.geometry.jacobian, travel[layout.columns])
        )
        may_coast = lengthening > settings["coast_above"] * top_speed * np.sqrt(squared_travel)
        is_taken = self.muscles["until"] > 0.0  # by another swing
        may_free = self._is_winch & ~is_taken
        pace = _COASTING_SHARE * (may_free & may_coast & (settings["method"] != "elongation"))
        slack = settings["max_slack"] * (may_free & (settings["method"] != "inhibition"))
        ceiling = np.where(is_taken, 0.0, view.adjustments["ceiling"])
        shortest = max(swing.shortest, swing.time_left - _HEAD_START)
        self.search.begin(swing.start, swing.goal, shortest, slack, pace, ceiling)
        self._searched[0], self.muscles["first_gate"] = swing.plan, self.gates

    def _launch(self, plan: int) -> None:
        view, search, rows = self.view, self.search, self.muscles
        freed, reference, layout = search.freed, view.reference, view.robot.layout
        is_opening = (self.gates > rows["first_gate"]) | (self.gates == 1.0)
        if not (freed.any() and is_opening[freed].all()):
            reference.leave(plan)
            return
        self._schedule(search.duration)
        unloading = view.sensed["stretch"] / (_UNLOADING_SHARE * view.robot.muscles["max_speed"])
        wait = reference.hasten(plan, max(_LEAST_WAIT, (unloading - self._leads[0])[freed].max()), search.duration)
        if wait is not None:
            crossed = np.bincount(layout.rows, reference.plan_of[layout.columns] == plan, len(rows))
            rows["from_now"][freed], rows["until"][freed] = wait + self._leads[:, freed]
            rows["plan"][freed], rows["crossed"][freed] = plan, crossed[freed]
            rows["coasts"][freed] = search.coasted[freed] <= search.duration


@kernel
def _schedule(muscles: Records, lengths: Floats, coasted: Floats, leads: Floats, duration: float) -> None:
    """Fill (2, M) from when until when each muscle is free, in s after the swing sets off.

    A spool of speed v is ahead of the path by l(t₀) − v·t₀ − (l(t) − v·t), so it needs freeing from the first t₀ at
    which that can be made up until l − v·t is at its greatest. One that coasts is free while l − v·t rises.
    """
    interval = duration / STEPS
    for index, muscle in enumerate(muscles):
        speed = SWING_SHARE * muscle.max_speed
        excess = lengths[:, index] - speed * interval * np.arange(STEPS + 1)
        trough = peak = lowest = 0
        for step in range(1, STEPS + 1):
            lowest = step if excess[step] < excess[lowest] else lowest
            if excess[step] - excess[lowest] > excess[peak] - excess[trough]:
                trough, peak = lowest, step
        first = trough
        while first > 0 and excess[first] < excess[peak]:
            first -= 1
        fall = excess[first] - excess[first + 1] if excess[first] > excess[peak] else speed * interval
        start = first + (excess[first] - excess[peak]) / fall
        leads[0, index], leads[1, index] = (trough if coasted[index] <= duration else start) * interval, peak * interval


@inner_kernel
def _free(
    tuning: Records,
    muscles: Records,
    row_start: Ints,
    columns: Ints,
    plan_of: Ints,
    due: Floats,
    setpoints: Records,
    gates: Floats,
    dt: float,
    states: Records,
    searched: Ints,
    asks: Records,
) -> bool:
    """Refresh the asks. Return whether there is searching to do."""
    for index, state in enumerate(states):
        if state.until > 0.0 or state.give > 0.0:
            following = 0
            for entry in span(row_start, index):
                following += plan_of[np.uint64(columns[entry])] == state.plan
            state.from_now, state.until = state.from_now - dt, state.until - dt
            if following != state.crossed or setpoints[index].mode != Mode.POSTURE:
                state.until = 0.0
            gates[index] = 1.0  # the plan counts on this muscle, and fading it out would snatch its wire taut
            _ask(tuning[0], muscles[index], setpoints[index], dt, state, asks[index])
    is_offered = False
    for time in due:
        is_offered |= not np.isnan(time)
    if is_offered and searched[0] != _IDLE:
        return True
    searched[0] = _READY if is_offered else _IDLE  # the tick that takes a command is long enough already
    return False


@inner_kernel
def _ask(settings: Record, muscle: Record, setpoint: Record, dt: float, state: Record, ask: Record) -> None:
    speed, is_due = SWING_SHARE * muscle.max_speed, state.until > 0.0
    if is_due and state.from_now <= 0.0 and not state.coasts:
        slack = min(max(state.slack + (speed - setpoint.velocity) * dt, 0.0), settings.max_slack)
    else:
        slack = state.slack - min(_CLOSING_RATE * state.slack, speed) * dt
    ask.release, ask.rate, state.slack = slack, (slack - state.slack) / dt, slack

    longest = elastic_stretch(muscle, muscle.working_tension)
    if is_due:
        state.give = min(max(longest - _UNLOADING_SHARE * muscle.max_speed * state.from_now, state.give), longest)
    elif slack < _TAUT_WITHIN:
        state.give = max(state.give - _LOADING_SHARE * muscle.max_speed * dt, 0.0)
    ask.ceiling, ask.yields = elastic_tension(muscle, longest - state.give, 0.0), state.give > 0.0
    ask.coasting = state.coasts * max(0.0, 1.0 - ask.ceiling / muscle.min_tension)
    if state.give == 0.0:
        ask.ceiling, ask.release, ask.rate, state.slack = np.inf, 0.0, 0.0, 0.0
