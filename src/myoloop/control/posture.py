"""From the joints' reference to each muscle's setpoint."""

import math

import numpy as np

from myoloop.body.robot import JointDrive, Robot, series_stretch, tension_range
from myoloop.control.allocation import SparseAllocator
from myoloop.control.setpoints import Mode
from myoloop.estimation.ekf import JointEstimator
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.sparse import span
from myoloop.stage import Stage

_STRETCH_SMOOTHING = 0.01  # s, since the allocation has corners
_TYPICAL_LOAD = 0.05  # of a muscle's greatest tension
_ERROR_LAG = 0.1  # s
_SWING_SCALE = 2.0  # a swing's amplitude, roughly, over the RMS change of the error within that lag
_SWING_TIME = 0.7  # s, over which that is averaged


class PostureSettings(Settings):
    joint_feedback: float = setting(2.0, "1/s", "Rate at which the estimated joint error is worked off", 0, 10)
    max_correction: float = setting(0.2, "rad", "The most that this feedback shifts a joint's goal", 0, 1)


class Posture(Stage):
    """Inverse dynamics gives the torque, allocation the tensions f, and geometry the lengths that pull them:

        l_ref = g(θ) + G(θ)·(θ_ref + δ − θ) − n(f) − (f − bias)/k

    All is evaluated at the estimate θ, so a tick computes the geometry once. n is the elastic stretch. δ integrates
    the estimated joint error, which removes the sag under a payload. It leaves out the part that swings to and fro,
    which an integrator would feed, and the more so the heavier the load.

    Attributes:
        torque: (N,) what the reference needs. `allocator.residual` is the part that the tensions leave unmade.
        correction: (N,) δ.
        strength: (M,) the inverses of allocation's effort weights, which may be written.
        paths: (M,) among others, the `tension` allocated to each muscle, and the `least` that it may have.
            Variable stiffness writes a `centre` for allocation to stay near, its `grip` from 0 to 1, with which thrift
            gives way to that, and whether the muscle `is_spring`, so that δ is frozen.
    """

    name = "posture"
    declaration = PostureSettings
    saved = ("correction", "_joints", "paths", "_allocator_state", "strength")

    def __init__(
        self,
        robot: Robot,
        estimator: JointEstimator,
        reference: Floats,
        adjustments: Records,
        stiffness: Floats,
        limited: Ints,
        setpoints: Records,
        servos: Floats,
        dt: float,
    ) -> None:
        """`reference` is (3, N). Each update fills `setpoints`, for the muscles in posture mode, and `servos`."""
        super().__init__()
        self._geometry = geometry = estimator.geometry
        weights = robot.muscles["effort_weight"], robot.joints["torque_weight"]
        self.allocator, self._judge = (SparseAllocator(estimator.pattern, *weights) for _ in range(2))
        self._allocator_state, self.strength = self.allocator.state, self.allocator.strength
        self.torque, self.correction, self._shifted_torque = np.zeros((3, len(robot.joints)))
        self.paths = records(
            len(robot.muscles), "length velocity acceleration stretch tension least thrift pull centre grip",
            is_spring=bool,
        )  # fmt: skip
        self._joints = records(len(robot.joints), "error earlier_error swing", is_contested=bool)
        allocator = self.allocator
        self._prepare = bind(
            _prepare, self.tuning, robot.muscles, robot.joints, robot.layout.row_start, robot.layout.columns,
            geometry.posture, geometry.lengths, geometry.jacobian, setpoints, adjustments, limited, dt, reference,
            self.correction, self._joints, self.paths, allocator.lower, allocator.upper,
        )  # fmt: skip
        self._find_torque = geometry.bound_inverse_dynamics(reference[1], reference[2], self.torque)
        self._shift = bind(
            _shift, robot.layout.row_start, robot.layout.columns, geometry.jacobian, self.paths,
            1 / (_TYPICAL_LOAD * robot.max_tension), allocator.compliance.copy(), self.torque, self._shifted_torque,
            allocator.compliance,
        )  # fmt: skip
        self._allocate = allocator.bound_to(geometry.jacobian, self._shifted_torque)
        self._set = bind(
            _set, robot.muscles, robot.joints, reference, self.correction, allocator.tension, allocator.residual,
            stiffness, dt, self.paths, setpoints, servos,
        )  # fmt: skip
        self.restart(np.arange(len(robot.joints)))

    @property
    def feasible(self) -> bool:
        """Whether the muscles could make all of `torque`. It is worked out when asked, and leaves the tick alone."""
        self._judge.lower[:], self._judge.upper[:] = self.allocator.lower, self.allocator.upper
        return self._judge.solve(self._geometry.jacobian, self._shifted_torque)

    def restart(self, joints: Ints) -> None:
        """These joints' reference has jumped, so past errors mean nothing, and a change in stretch is no velocity."""
        self._joints[joints] = 0
        self.paths["stretch"] = np.nan

    def update(self) -> None:
        self._prepare()
        self._find_torque()
        self._shift()
        self._allocate()
        self._set()


@inner_kernel
def _prepare(
    tuning: Records,
    muscles: Records,
    joints: Records,
    row_start: Ints,
    columns: Ints,
    posture: Floats,
    lengths: Floats,
    jacobian: Floats,
    setpoints: Records,
    adjustments: Records,
    limited: Ints,
    dt: float,
    reference: Floats,
    correction: Floats,
    states: Records,
    paths: Records,
    lower: Floats,
    upper: Floats,
) -> None:
    """Carry the reference over to the muscles' paths, and find the tensions open to each."""
    _feed_back(tuning[0], joints, posture, states, dt, reference, correction)
    for index in range(len(muscles)):
        length, velocity, acceleration = lengths[index], 0.0, 0.0
        path, reflex = paths[index], adjustments[index]
        contests = setpoints[index].mode != Mode.POSTURE or limited[index] != 0 or reflex.yields or path.is_spring
        for entry in span(row_start, index):
            joint, arm = np.uint64(columns[entry]), jacobian[entry]
            length += arm * (reference[0, joint] + correction[joint] - posture[joint])
            velocity += arm * reference[1, joint]
            acceleration += arm * reference[2, joint]
            states[joint].is_contested |= contests
        path.length, path.velocity, path.acceleration = length, velocity, acceleration
        least, most = tension_range(muscles[index], lengths[index], velocity)
        path.least, path.thrift, path.pull = least, reflex.thrift, reflex.pull
        if path.grip > 0.0:
            path.thrift = reflex.thrift * (1.0 - path.grip) ** 4 - path.centre
        lower[index], upper[index] = least + path.thrift, max(least, min(most, reflex.ceiling)) + path.thrift


@inner_kernel
def _shift(
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    paths: Records,
    per_typical_tension: Floats,
    plain_compliance: Floats,
    torque: Floats,
    shifted: Floats,
    compliance: Floats,
) -> None:
    """Add the pulls to τ. Allocation solves for f + thrift, and so is asked for τ − Gᵀ·thrift.

    Tension is then dearer, so W₂ is raised to match, or allocation would save it by leaving torque unmade.
    """
    for joint in range(len(torque)):
        shifted[joint], compliance[joint] = torque[joint], 0.0
    for index, path in enumerate(paths):
        dearness = path.thrift * per_typical_tension[index]
        for entry in span(row_start, index):
            crossed = np.uint64(columns[entry])
            torque[crossed] -= jacobian[entry] * path.pull
            shifted[crossed] -= jacobian[entry] * (path.thrift + path.pull)
            compliance[crossed] = max(compliance[crossed], dearness)
    for joint in range(len(torque)):
        compliance[joint] = plain_compliance[joint] / (1.0 + compliance[joint])


@inner_kernel
def _feed_back(
    settings: Record,
    joints: Records,
    posture: Floats,
    states: Records,
    dt: float,
    reference: Floats,
    correction: Floats,
) -> None:
    """Integrate δ, except where a direct command, a spring or a limit acts. Passive joints are wanted as they are."""
    smoothing = dt / (dt + _ERROR_LAG)
    for index, state in enumerate(states):
        state.error += smoothing * (reference[0, index] - posture[index] - state.error)
        state.earlier_error += smoothing * (state.error - state.earlier_error)
        state.swing += ((state.error - state.earlier_error) ** 2 - state.swing) * dt / _SWING_TIME
        if joints[index].drive == JointDrive.PASSIVE:
            reference[0, index], reference[1, index], reference[2, index] = posture[index], 0.0, 0.0
        elif settings.joint_feedback == 0.0:
            correction[index] *= 1.0 - dt
        elif not state.is_contested:
            lasting = math.copysign(max(abs(state.error) - _SWING_SCALE * math.sqrt(state.swing), 0.0), state.error)
            wanted = correction[index] + settings.joint_feedback * dt * lasting
            limit = max(settings.max_correction, abs(correction[index]) - dt)  # a lowered limit is eased into
            correction[index] = min(max(wanted, -limit), limit)
        state.is_contested = False


@inner_kernel
def _set(
    muscles: Records,
    joints: Records,
    reference: Floats,
    correction: Floats,
    allocated: Floats,
    residual: Floats,
    stiffness: Floats,
    dt: float,
    paths: Records,
    setpoints: Records,
    servos: Floats,
) -> None:
    smoothing = 1 / (_STRETCH_SMOOTHING + dt)
    for index in range(len(muscles)):
        path, setpoint = paths[index], setpoints[index]
        path.tension = tension = allocated[index] - path.thrift
        stretch = series_stretch(muscles[index], tension)
        if np.isnan(path.stretch):
            path.stretch = stretch
        stretch_rate = (stretch - path.stretch) * smoothing
        path.stretch += stretch_rate * dt
        if setpoint.mode == Mode.POSTURE:
            setpoint.stiffness, setpoint.bias = stiffness[index], path.least
            setpoint.length = path.length - stretch - (tension - path.least) / stiffness[index]
            setpoint.velocity, setpoint.acceleration = path.velocity - stretch_rate, path.acceleration
    for index in range(len(joints)):
        joint = joints[index]
        if joint.drive == JointDrive.SERVO:  # it makes the torque that the muscles leave, by aiming past its goal
            torque = min(max(residual[index], -joint.servo_torque), joint.servo_torque)
            servos[index] = reference[0, index] + correction[index] + torque / joint.servo_stiffness
