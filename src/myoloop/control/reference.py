"""Where each joint should be now: trajectories, joined smoothly to whatever the joint was doing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from myoloop.body.geometry import Geometry
from myoloop.body.robot import Robot
from myoloop.control.approach import SWING_SHARE, WINDING_SHARE, crossing_time, join, winding_time
from myoloop.control.spline import between, knot_at
from myoloop.control.waypoints import Waypoints
from myoloop.errors import Refused
from myoloop.jit import Bools, Floats, Ints, Records, inner_kernel, kernel
from myoloop.settings import Settings, setting
from myoloop.stage import Stage, State

MAX_WAITING = 100
_NEARBY = 0.03  # s of travel at top speed
_LATE = 0.02  # s
_STILL = 0.05  # of the top speed
_NO_PLAN = -1


class ReferenceSettings(Settings):
    ramp_time: float = setting(0.35, "s", "The least time in which a joint is brought to its top speed", 0.02, 5)
    gentle_pace: float = setting(0.25, "", "Share of the top speed for a move that is given no duration", 0.01, 1)


class Plan(NamedTuple):
    joints: Ints
    times: Floats  # (K,) on the backend's clock
    knots: Floats  # (K, joints, 3), ending at rest


class Swing(NamedTuple):
    """A move from rest to rest, along a straight line, that only the muscles' speed makes late."""

    plan: int  # its number
    start: Floats  # (N,)
    goal: Floats  # (N,)
    shortest: float  # s, the duration that the joints allow
    time_left: float  # s until it was asked to arrive


class Reference(Stage):
    """Each joint follows the newest plan that names it. A trajectory that starts later waits for its turn.

    Attributes:
        motion: (3, N) the position, velocity and acceleration wanted.
        ends: (N,) when each joint's trajectory reaches its last waypoint.
        paces: (N,) the briskest stretch of each joint's plan, as a share of the top speed: 0 with no plan, and 1 for
            a `Swing`.
        plan_of: (N,) the number of the plan that each joint follows.
        due: (N,) for the joints of a `Swing` that may yet be hastened, when it was asked to arrive. Otherwise NaN.
        top_speeds: (M,) and (N,), within which moves are planned. They may be lowered.
    """

    name = "trajectory"
    declaration = ReferenceSettings
    saved = ("motion", "ends", "paces", "plan_of", "due", "_saving")

    def __init__(self, robot: Robot, geometry: Geometry, dt: float) -> None:
        """`geometry` is kept at the body's present posture by someone else."""
        super().__init__()
        self._muscles, self._joints, self._geometry, self._dt = robot.muscles.copy(), robot.joints.copy(), geometry, dt
        self.top_speeds = self._muscles["max_speed"], self._joints["max_speed"]
        self.motion = np.zeros((3, len(robot.joints)))
        self.motion[0] = robot.home
        self.ends = np.full(len(robot.joints), -np.inf)
        self.paces = np.zeros(len(robot.joints))
        self.plan_of = np.full(len(robot.joints), _NO_PLAN)
        self.due = np.full(len(robot.joints), np.nan)
        self._saving = np.zeros(1)  # s, won by `hasten` since the last update
        self._now, self._preview = 0.0, robot.new_geometry()
        self._plans: dict[int, Plan] = {}
        self._waiting: list[Waypoints] = []

    @property
    def is_moving(self) -> bool:
        return bool(self._plans or self._waiting)

    def destination(self) -> Floats:
        """(N,) where the joints will be once every trajectory has ended."""
        posture = self.motion[0].copy()
        for number, (joints, _, knots) in self._plans.items():
            posture[joints] = np.where(self.plan_of[joints] == number, knots[-1, :, 0], posture[joints])
        for waypoints in sorted(self._waiting, key=lambda waiting: waiting.start):
            posture[waypoints.joints] = waypoints.knots[-1, :, 0]
        return posture

    def require_room(self, waypoints: Waypoints, now: float) -> None:
        if waypoints.start > now and len(self._waiting) >= MAX_WAITING:
            raise Refused(f"{MAX_WAITING} trajectories are already waiting for their start")

    def follow(self, waypoints: Waypoints, now: float) -> float:
        """Take a trajectory, in place of any that would start no earlier. Return by how long the limits delay it."""
        self._withdraw(waypoints.joints, waypoints.start)
        delay = 0.0
        if waypoints.start > now:
            self._waiting.append(waypoints)
        else:
            delay = self._begin(waypoints, now)
        self.ends[waypoints.joints] = waypoints.start + waypoints.times[-1] + delay
        return delay

    def plan_anew(self, chosen: Bools, now: float) -> None:
        """Bring what is left of these joints' (N,) plans within `top_speeds`, as far as their next waypoints."""
        for number, (joints, times, knots) in list(self._plans.items()):
            kept, ahead = np.flatnonzero(self.plan_of[joints] == number), 3 + np.flatnonzero(times[3:-1] > now)
            if len(ahead) and chosen[joints[kept]].any():
                delay = self._begin(Waypoints(joints[kept], times[ahead] - now, knots[ahead].take(kept, 1), now), now)
                self.ends[joints[kept]] = np.maximum(self.ends[joints[kept]], times[-2] + delay)
                self._saving[0] = min(self._saving[0], -delay)

    def hold(self, joints: Ints, position: Floats) -> None:
        """Forget these joints' goals, and want them still at `position` (N,)."""
        self._withdraw(joints, -np.inf)
        self.motion[0, joints], self.motion[1:, joints] = position[joints], 0.0
        self.plan_of[joints], self.ends[joints], self.paces[joints] = _NO_PLAN, -np.inf, 0.0
        self.due[joints] = np.nan

    def next_swing(self) -> Swing | None:
        """Return the oldest swing on offer. One that is well under way, or partly replaced, is withdrawn instead."""
        number = int(self.plan_of[~np.isnan(self.due)].min())
        if number in self._plans:
            joints, _, knots = self._plans[number]
            if (self.plan_of[joints] == number).all() and self._is_still(joints):
                start, goal = self.motion[0].copy(), self.motion[0].copy()
                goal[joints] = knots[3, :, 0]
                return Swing(
                    number, start, goal, self._crossing_time(joints, knots[3]), self.due[joints[0]] - self._now
                )
        self.leave(number)
        return None

    def leave(self, number: int) -> None:
        """Let a swing run as it was planned."""
        self.due[self.plan_of == number] = np.nan

    def hasten(self, number: int, wait: float, duration: float) -> float | None:
        """Plan a swing anew: it waits at least `wait`, takes `duration`, and arrives no sooner than it was asked to.

        Return the wait, or None if that would gain nothing, and the old plan stays.
        """
        (joints, times, knots), now = self._plans[number], self._now
        launch = max(now + wait, self.due[joints[0]] - duration)
        self.leave(number)
        poised = np.zeros((1, len(joints), 3))
        poised[0, :, 0] = self.motion[0, joints] + self.motion[1, joints] * wait / 2
        sooner = np.append(launch, times[3:-1] - times[3] + launch + duration)
        ahead = np.concatenate([poised, knots[3:-1]])
        plan = self._join(joints, sooner, ahead, 0.0, now + self._dt)
        saving = times[-2] - plan.times[-2]
        if saving < _LATE:
            return None
        self._plans[number] = plan
        self.ends[joints] -= saving * (abs(self.ends[joints] - times[-2]) < self._dt)  # unless another one follows
        self._saving += saving
        return float(plan.times[3] - now)

    def update(self, now: float) -> float:
        """Refresh `motion`. Return by how long the limits delay a trajectory that has just stopped waiting.

        If instead a swing has just been hastened, the time that it gained is returned as a negative delay.
        """
        delay, self._now = 0.0, now
        if self._plans and self._saving[0]:
            delay, self._saving[0] = -self._saving[0], 0.0
        if self._waiting:
            for waypoints in [waypoints for waypoints in self._waiting if waypoints.start <= now]:
                delay = self._begin(waypoints, now)
                end = waypoints.start + waypoints.times[-1] + delay
                self.ends[waypoints.joints] = np.maximum(self.ends[waypoints.joints], end)
            self._waiting = [waypoints for waypoints in self._waiting if waypoints.start > now]
        finished = [
            number
            for number, plan in self._plans.items()
            if not _sample(self.tuning, self._joints, *plan, number, self.plan_of, now, self.motion)
        ]
        for number in finished:
            ended = self.plan_of == number
            self.plan_of[ended], self.paces[ended] = _NO_PLAN, 0.0
            del self._plans[number]
        return delay

    def save(self) -> State:
        return super().save() | _flattened("plan", self._plans) | _flattened("waiting", dict(enumerate(self._waiting)))

    def restore(self, state: State) -> None:
        super().restore(state)
        self._plans = {number: Plan(**parts) for number, parts in _regrouped("plan", state).items()}
        self._waiting = [Waypoints(**parts) for parts in _regrouped("waiting", state).values()]

    def _begin(self, waypoints: Waypoints, now: float) -> float:
        joints, times, knots = waypoints.joints, waypoints.start + waypoints.times, waypoints.knots
        # A first waypoint that only says where the joints are now needs no approach of its own.
        passed = min(np.searchsorted(times, now, "right"), len(times) - 1)
        if (
            passed
            and (abs(knots[0, :, 0] - self.motion[0, joints]) < _NEARBY * self._joints["max_speed"][joints]).all()
        ):
            times, knots = times[passed:], knots[passed:]
        least, self.due[joints] = self._winding_time(self._geometry, joints, knots[0], WINDING_SHARE), np.nan
        asked = max(times[0] - now, self._crossing_time(joints, knots[0]))
        if least > asked and times[0] > now and not knots[0, :, 1:].any() and self._is_still(joints):
            # Before a swing is held up, it is judged again half-way, where it is fastest.
            halfway = self.motion[0].copy()
            halfway[joints] = (halfway[joints] + knots[0, :, 0]) / 2
            self._preview.update(halfway)
            least = min(least, self._winding_time(self._preview, joints, knots[0], SWING_SHARE))
            if least > asked + _LATE:
                self.due[joints] = times[0]
        plan = self._join(joints, times, knots, least, now)
        number = max(self._plans, default=0) + 1
        self._plans[number], self.plan_of[joints] = plan, number
        self.paces[joints] = _pace(self._joints, *plan) if np.isnan(self.due[joints[0]]) else 1.0
        return plan.times[-2] - times[-1]

    def _join(self, joints: Ints, times: Floats, knots: Floats, least: float, now: float) -> Plan:
        return Plan(joints, *join(self.tuning, self._joints, joints, self.motion, times, knots, least, now, self._dt))

    def _winding_time(self, geometry: Geometry, joints: Ints, goal: Floats, share: float) -> float:
        arms = geometry.layout.row_start, geometry.layout.columns, geometry.jacobian
        return winding_time(self._muscles, *arms, joints, self.motion[0], goal, share)

    def _crossing_time(self, joints: Ints, goal: Floats) -> float:
        return crossing_time(self._joints, joints, self.motion[0], goal, self.tuning["ramp_time"][0])

    def _is_still(self, joints: Ints) -> bool:
        return bool((abs(self.motion[1, joints]) < _STILL * self._joints["max_speed"][joints]).all())

    def _withdraw(self, joints: Ints, since: float) -> None:
        """Take these joints out of the waiting trajectories that start at `since` or later."""
        for index, waiting in enumerate(self._waiting):
            if waiting.start >= since:
                kept = np.flatnonzero(~np.isin(waiting.joints, joints))
                self._waiting[index] = waiting._replace(joints=waiting.joints[kept], knots=waiting.knots.take(kept, 1))
        self._waiting = [waiting for waiting in self._waiting if len(waiting.joints)]


def _flattened(kind: str, numbered: Mapping[int, Plan | Waypoints]) -> State:
    return {f"{kind}.{n}.{part}": np.array(value) for n in numbered for part, value in numbered[n]._asdict().items()}


def _regrouped(kind: str, state: State) -> dict[int, dict[str, Any]]:
    numbered: dict[int, dict[str, Any]] = {}
    for key, array in state.items():
        if key.startswith(f"{kind}."):
            _, number, part = key.split(".")
            numbered.setdefault(int(number), {})[part] = array[()]
    return dict(sorted(numbered.items()))


@kernel
def _pace(limits: Records, joints: Ints, times: Floats, knots: Floats) -> float:
    pace = 0.0
    for end in range(1, len(times)):
        for column, joint in enumerate(joints):
            travel = abs(knots[end, column, 0] - knots[end - 1, column, 0])
            pace = max(pace, travel / (times[end] - times[end - 1]) / limits[joint].max_speed)
    return pace


@inner_kernel
def _sample(
    tuning: Records,
    limits: Records,
    joints: Ints,
    times: Floats,
    knots: Floats,
    number: int,
    plan_of: Ints,
    now: float,
    motion: Floats,
) -> bool:
    """Write the plan's state into `motion`, for the joints that still follow it. Return whether any will next tick."""
    end = min(max(int(np.searchsorted(times, now)), 1), len(times) - 1)
    duration, is_followed = times[end] - times[end - 1], False
    for column, joint in enumerate(joints):
        if plan_of[joint] != number:
            continue
        is_followed = True
        position, velocity, acceleration = last = knot_at(knots, end, column)
        if now < times[end]:
            first = knot_at(knots, end - 1, column)
            position, velocity, acceleration = between(first, last, duration, now - times[end - 1])
        # A joint that starts outside its range may come back, but go no further.
        limit, before = limits[joint], motion[0, joint]
        motion[0, joint] = min(max(position, min(limit.lower, before)), max(limit.upper, before))
        is_free, steepest = motion[0, joint] == position, limit.max_speed / tuning[0].ramp_time
        motion[1, joint] = velocity * is_free
        motion[2, joint] = min(max(acceleration, -steepest), steepest) * is_free
    return is_followed and now < times[-1]
