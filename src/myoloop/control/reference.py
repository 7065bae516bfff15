"""Where each joint should be now: trajectories, joined smoothly to whatever the joint was doing."""

from typing import NamedTuple

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.approach import join
from myoloop.control.spline import between, knot_at
from myoloop.control.waypoints import Waypoints
from myoloop.jit import Floats, Ints, Records, kernel
from myoloop.settings import Settings, setting
from myoloop.stage import Stage, State

_NO_PLAN = -1


class ReferenceSettings(Settings):
    ramp_time: float = setting(0.2, "s", "The least time in which a joint is brought to its top speed", 0.02, 5)
    gentle_pace: float = setting(0.25, "", "Share of the top speed for a move that is given no duration", 0.01, 1)


class Plan(NamedTuple):
    joints: Ints
    times: Floats  # (K,) on the backend's clock
    knots: Floats  # (K, joints, 3), ending at rest


class Reference(Stage):
    """Each joint follows the newest plan that names it.

    Attributes:
        motion: (3, N) the position, velocity and acceleration wanted.
        ends: (N,) when each joint's trajectory reaches its last waypoint.
    """

    name = "trajectory"
    declaration = ReferenceSettings
    saved = ("motion", "ends", "_plan_of")

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._joints, self._dt = robot.joints, dt
        self.motion = np.zeros((3, len(robot.joints)))
        self.motion[0] = robot.home
        self.ends = np.full(len(robot.joints), -np.inf)
        self._plan_of = np.full(len(robot.joints), _NO_PLAN)
        self._plans: dict[int, Plan] = {}

    @property
    def is_moving(self) -> bool:
        return bool(self._plans)

    def follow(self, waypoints: Waypoints, start: float | None, now: float) -> float:
        """Begin a trajectory. Return by how long the limits delay it, in s."""
        joints, times, knots = waypoints
        start = now if start is None else start
        times = start + times
        plan = Plan(joints, *join(self.tuning, self._joints, joints, self.motion, times, knots, start, now, self._dt))
        number = max(self._plans, default=0) + 1
        self._plans[number] = plan
        self._plan_of[joints], self.ends[joints] = number, plan.times[-2]
        return plan.times[-2] - times[-1]

    def hold(self, joints: Ints, position: Floats) -> None:
        """Forget these joints' goals, and want them still where they are."""
        self.motion[:, joints] = 0.0
        self.motion[0, joints] = position[joints]
        self._plan_of[joints], self.ends[joints] = _NO_PLAN, -np.inf

    def update(self, now: float) -> None:
        finished = [
            number
            for number, plan in self._plans.items()
            if not _sample(self.tuning, self._joints, *plan, number, self._plan_of, now, self.motion)
        ]
        for number in finished:
            self._plan_of[self._plan_of == number] = _NO_PLAN
            del self._plans[number]

    def save(self) -> State:
        plans = self._plans.items()
        return super().save() | {f"{n}.{part}": array for n, plan in plans for part, array in plan._asdict().items()}

    def restore(self, state: State) -> None:
        super().restore(state)
        numbers = [int(key.removesuffix(".times")) for key in state if key.endswith(".times")]
        self._plans = {number: Plan(*(state[f"{number}.{part}"] for part in Plan._fields)) for number in numbers}


@kernel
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
