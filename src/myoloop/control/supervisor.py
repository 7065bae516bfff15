"""The limits on speed, range, tension and heat, which every force passes on its way to a motor."""

import math
from enum import IntEnum

import numpy as np
from scipy.linalg import null_space

from myoloop.body.hill import hill_forces, hill_tension
from myoloop.body.robot import Actuator, JointDrive, Robot, series_stretch
from myoloop.body.winch import dry_friction
from myoloop.control.setpoints import Mode
from myoloop.control.stiffness import Stiffness
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.senses import LENGTH_MARGIN
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_SPEED_SHARE = 0.8  # of a joint's limit: on elastic wires it overshoots the speed of its spools
_FIRMNESS = 0.4  # a spool that gives partly with its joints damps them; a rigid one lets them ring on the wire
_TENSION_APPROACH = 0.35  # of the bandwidth: the tension limit is then met with a damping ratio of 0.85
_SURPLUS_TIME = 0.2  # s, over which a Hill muscle's pull beyond its model's is averaged
_BLIND_APPROACH = 6.0  # 1/s: the same without a load cell, where the estimate of tension lags


class SupervisorSettings(Settings):
    approach_rate: float = setting(2.5, "1/s", "Speed allowed towards the end of a range, per distance left", 1, 20)


class Limit(IntEnum):
    """What holds a muscle back. A later one outranks an earlier one."""

    NONE = 0
    MOTION = 1  # speed or range
    TENSION = 2
    HEAT = 3


class Supervisor(Stage):
    """Bounds each force u, then turns it into a current or an activation.

    A muscle of mass m reaches the velocity v in about 1/ω under u = f + m·ω·(l̇ − v). So each limit on speed, range
    or tension becomes a bound on v, and that a bound on u.

    Attributes:
        limited: (M,) the `Limit` that acted on each muscle this tick.
        fit_to_body: call it when the elastic constants have changed, since tension is limited through the stretch.
    """

    name = "supervisor"
    declaration = SupervisorSettings
    saved = ("limited", "_surplus")

    def __init__(
        self,
        robot: Robot,
        setpoints: Records,
        adjustments: Records,
        sensed: Records,
        motions: Records,
        motors: Records,
        estimator: JointEstimator,
        stiffness: Stiffness,
        out: Floats,
        dt: float,
    ) -> None:
        super().__init__()
        longest_stretch = np.zeros(len(robot.muscles))
        self.fit_to_body = bind(_fit_to_body, robot.muscles, longest_stretch)
        self.fit_to_body()
        self.limited, self._surplus = np.zeros(len(robot.muscles), int), np.zeros(len(robot.muscles))
        self._limit_motion = bind(
            _limit_motion, self.tuning, robot.muscles, _guarded_joints(robot), stiffness.mass, setpoints, adjustments,
            sensed, motions, longest_stretch, robot.layout.row_start, robot.layout.columns, estimator.geometry.jacobian,
            estimator.position, estimator.velocity, stiffness.force, self.limited, self._surplus, dt, later=(float,),
        )  # fmt: skip
        self._drive = bind(
            _drive, robot.muscles, sensed, stiffness.muscles, motors, stiffness.force, self.limited, out, later=(bool,)
        )

    def limit_motion(self, bandwidth: float) -> None:
        """Apply the limits that need every sensor. A stopped robot does without them."""
        self._limit_motion(bandwidth)

    def drive(self, is_active: bool) -> None:
        """Apply the limits on tension and heat, and fill `out` with currents and activations."""
        self._drive(is_active)


def _guarded_joints(robot: Robot) -> Records:
    """The joints, with no range on the passive ones that no sensor tells apart, as in an underactuated finger.

    Their estimate is only one of the postures that fit the lengths, and would stall a finger that is far from its
    stops. The limits on the muscle's length and tension still hold.
    """
    joints = robot.joints.copy()
    is_hidden = (joints["drive"] == JointDrive.PASSIVE) & ~joints["encoder"]
    unseen = null_space(robot.muscle_jacobian(robot.joint_limits.mean(axis=1))[:, ~joints["encoder"]])
    is_hidden[~joints["encoder"]] &= np.linalg.norm(unseen, axis=1) > 1e-3
    joints["lower"][is_hidden], joints["upper"][is_hidden] = -np.inf, np.inf
    return joints


@inner_kernel
def _fit_to_body(muscles: Records, longest_stretch: Floats) -> None:
    for index, muscle in enumerate(muscles):
        longest_stretch[index] = series_stretch(muscle, muscle.working_tension)


@inner_kernel
def _limit_motion(
    tuning: Records,
    muscles: Records,
    joints: Records,
    masses: Floats,
    setpoints: Records,
    adjustments: Records,
    sensed: Records,
    motions: Records,
    longest_stretch: Floats,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    position: Floats,
    velocity: Floats,
    forces: Floats,
    limited: Ints,
    surplus: Floats,
    dt: float,
    bandwidth: float,
) -> None:
    rate = tuning[0].approach_rate
    for index, muscle in enumerate(muscles):
        seen, motion, top = sensed[index], motions[index], muscle.max_speed
        slowest, fastest = rate * (seen.shortest - motion.length), rate * (seen.longest - motion.length)
        if seen.tug > 0.0 and seen.tension <= seen.slack_below:  # a limp wire draws no joint towards its stop
            slowest -= rate * LENGTH_MARGIN
        # A joint reference is within the joints' limits already.
        if setpoints[index].mode != Mode.POSTURE or adjustments[index].is_unplanned:
            row = slice(row_start[index], row_start[index + 1])
            least, most = _joints_allow(joints, columns[row], jacobian[row], position, velocity, rate)
            slowest, fastest = max(slowest, least), min(fastest, most)
            if seen.taut == 0.0:  # paying out a slack wire spares no joint, and unwinds the spool
                slowest, fastest = min(slowest, 0.0), min(fastest, 0.0)
        slowest, fastest = min(max(slowest, -top), top), min(max(fastest, -top), top)

        load, limit = motion.steady_tension, Limit.MOTION
        if muscle.actuator == Actuator.WINCH:
            load = seen.tension
            stretch_left = longest_stretch[index] - seen.stretch
            reeling = -(_TENSION_APPROACH * bandwidth if muscle.tension_sensor else _BLIND_APPROACH) * stretch_left
            if reeling > slowest:
                slowest, limit = reeling, Limit.TENSION
        else:  # its force is asked of its model, so a floor at what a stronger muscle pulls would rise without end
            modelled = hill_tension(muscle, seen.length, motion.velocity, seen.current)
            surplus[index] += (seen.tension - modelled - surplus[index]) * dt / (dt + _SURPLUS_TIME)
            load -= surplus[index]
        gain, asked = masses[index] * bandwidth, forces[index]
        floor, ceiling = load + gain * (motion.velocity - fastest), load + gain * (motion.velocity - slowest)
        if slowest < 0.0:  # or the gearbox would stall the winch short of the limit
            ceiling += min(dry_friction(muscle, load), -10.0 * gain * slowest)
        if fastest > 0.0:
            floor -= min(dry_friction(muscle, load), 10.0 * gain * fastest)
        forces[index] = min(max(asked, floor), ceiling)
        limited[index] = (Limit.NONE if forces[index] == asked else limit if asked > ceiling else Limit.MOTION).value


@inner_kernel
def _joints_allow(
    joints: Records, crossed: Ints, arms: Floats, position: Floats, velocity: Floats, rate: float
) -> tuple[float, float]:
    """The least and the greatest velocity of one muscle that keep the joints it crosses within speed and range.

    A change of the muscle's velocity is taken to move its joints along its own moment arms.
    """
    present = leverage = 0.0
    for entry, joint in enumerate(crossed):
        present += arms[entry] * velocity[joint]
        leverage += arms[entry] ** 2
    less = more = math.inf
    for entry, index in enumerate(crossed):
        joint, arm = joints[index], abs(arms[entry])
        if arm < 1e-6:
            continue
        up = min(_SPEED_SHARE * joint.max_speed, rate * (joint.upper - position[index])) - velocity[index]
        down = min(_SPEED_SHARE * joint.max_speed, rate * (position[index] - joint.lower)) + velocity[index]
        shortening, lengthening = (up, down) if arms[entry] < 0.0 else (down, up)
        # Past a limit, each muscle helps in proportion to its moment arm.
        less = min(less, shortening * (leverage / arm if shortening > 0.0 else arm))
        more = min(more, lengthening * (leverage / arm if lengthening > 0.0 else arm))
    if less + more < 0.0:  # two joints want opposite things of it
        less, more = (less - more) / 2, (more - less) / 2
    return present - _FIRMNESS * less, present + _FIRMNESS * more


@inner_kernel
def _drive(
    muscles: Records,
    sensed: Records,
    expected: Records,
    motors: Records,
    forces: Floats,
    limited: Ints,
    out: Floats,
    is_active: bool,
) -> None:
    for index, muscle in enumerate(muscles):
        seen, force = sensed[index], forces[index]
        limit = limited[index] if is_active else Limit.NONE.value
        may_push = is_active and muscle.tension_sensor
        strongest = muscle.working_tension + (_friction_allowance(muscle, seen.tension) if may_push else 0.0)
        if not force <= strongest:
            force, limit = (strongest if force > strongest else 0.0), Limit.TENSION.value  # NaN never reaches a motor

        if muscle.actuator == Actuator.WINCH:
            most = min(muscle.max_current, motors[index].safe_current)
            if abs(force) > most * muscle.force_constant and most < muscle.max_current:
                limit = Limit.HEAT.value
            out[index] = min(max(force / muscle.force_constant, -most), most)
            forces[index] = out[index] * muscle.force_constant
        else:
            # Inverting at the expected velocity, not the measured one, leaves the muscle its natural damping.
            passive, active = hill_forces(muscle, seen.length, expected[index].velocity * is_active)
            out[index] = min(max((force - passive) / max(active, 1e-9), 0.0), 1.0)
            forces[index] = passive + out[index] * active
        limited[index] = limit


@inner_kernel
def _friction_allowance(muscle: Record, tension: float) -> float:
    """A winch may push through its gearbox's friction while under its tension limit, and backs off as much above."""
    friction = dry_friction(muscle, muscle.working_tension)
    return min(max(3.0 * (muscle.working_tension - tension), -friction), friction)
