"""From the joints' reference to each muscle's setpoint."""

import numpy as np

from myoloop.body.robot import JointDrive, Robot, series_stretch, tension_range
from myoloop.control.allocation import SparseAllocator
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Records, kernel, records
from myoloop.settings import Settings, setting
from myoloop.sparse import Pattern
from myoloop.stage import Stage

_STRETCH_SMOOTHING = 0.01  # s, since the allocation has corners


class PostureSettings(Settings):
    joint_feedback: float = setting(2.0, "1/s", "Rate at which the estimated joint error is worked off", 0, 10)
    max_correction: float = setting(0.2, "rad", "The most that this feedback shifts a joint's goal", 0, 1)


class Posture(Stage):
    """Inverse dynamics gives the torque, allocation the tensions f, and geometry the lengths that pull them:

        l_ref = g(θ_ref) + G·δ − n(f) − (f − bias)/k

    where n is the elastic stretch. δ integrates the estimated joint error, which removes the sag under a payload.

    Attributes:
        torque: (N,) what the reference needs. `allocator.residual` is the part that the tensions leave unmade.
        feasible: whether the muscles could make it all.
    """

    name = "posture"
    declaration = PostureSettings
    saved = ("correction", "_muscles", "_allocator_state")

    def __init__(self, robot: Robot, pattern: Pattern, dt: float) -> None:
        super().__init__()
        self._robot, self._pattern, self._dt, self._geometry = robot, pattern, dt, robot.new_geometry()
        self.allocator = SparseAllocator(pattern, robot.muscles["effort_weight"], robot.joints["torque_weight"])
        self._allocator_state = self.allocator.state
        self.torque, self.correction = np.zeros((2, len(robot.joints)))
        self._muscles = records(len(robot.muscles), "shift velocity acceleration stretch")
        self.restart()
        self.feasible = True

    def restart(self) -> None:
        """The reference has jumped, so the change in stretch is no velocity."""
        self._muscles["stretch"] = np.nan

    def update(
        self, reference: Floats, estimate: Floats, stiffness: Floats, setpoints: Records, servos: Floats
    ) -> None:
        """Fill the setpoints of the muscles in posture mode, and the servos' targets."""
        robot, geometry, allocator = self._robot, self._geometry, self.allocator
        _feed_back(self.tuning, robot.joints, self._pattern, setpoints, estimate, self._dt, reference, self.correction)
        geometry.update(reference[0])
        geometry.inverse_dynamics(reference[1], reference[2], self.torque)
        _project(
            robot.muscles, self._pattern, geometry.jacobian, geometry.lengths, reference, self.correction,
            self._muscles, allocator.lower, allocator.upper,
        )  # fmt: skip
        self.feasible = allocator.solve(geometry.jacobian, self.torque)
        _set(
            robot.muscles,
            geometry.lengths,
            allocator.tension,
            allocator.lower,
            stiffness,
            self._dt,
            self._muscles,
            setpoints,
        )
        _aim_servos(robot.joints, reference, self.correction, allocator.residual, servos)


@kernel
def _feed_back(
    tuning: Records,
    joints: Records,
    pattern: Pattern,
    setpoints: Records,
    estimate: Floats,
    dt: float,
    reference: Floats,
    correction: Floats,
) -> None:
    """Integrate δ, except where a direct muscle command acts. Passive joints are wanted where they are."""
    is_contested = np.zeros(len(joints), np.bool_)
    for muscle, setpoint in enumerate(setpoints):
        if setpoint.mode != Mode.POSTURE:
            for entry in range(pattern.row_start[muscle], pattern.row_start[muscle + 1]):
                is_contested[pattern.columns[entry]] = True
    rate, most = tuning[0].joint_feedback, tuning[0].max_correction
    for index, joint in enumerate(joints):
        if joint.drive == JointDrive.PASSIVE:
            reference[0, index], reference[1, index], reference[2, index] = estimate[index], 0.0, 0.0
        elif rate == 0.0:
            correction[index] *= 1.0 - dt
        elif not is_contested[index]:
            wanted = correction[index] + rate * dt * (reference[0, index] - estimate[index])
            limit = max(most, abs(correction[index]) - dt)  # a lowered limit takes effect gradually
            correction[index] = min(max(wanted, -limit), limit)


@kernel
def _project(
    muscles: Records,
    pattern: Pattern,
    jacobian: Floats,
    lengths: Floats,
    reference: Floats,
    correction: Floats,
    paths: Records,
    lower: Floats,
    upper: Floats,
) -> None:
    """Carry δ, θ̇ and θ̈ over to the muscles, and find the tensions open to each."""
    for index, muscle in enumerate(muscles):
        shift = velocity = acceleration = 0.0
        for entry in range(pattern.row_start[index], pattern.row_start[index + 1]):
            joint, arm = pattern.columns[entry], jacobian[entry]
            shift += arm * correction[joint]
            velocity += arm * reference[1, joint]
            acceleration += arm * reference[2, joint]
        paths[index].shift, paths[index].velocity, paths[index].acceleration = shift, velocity, acceleration
        lower[index], upper[index] = tension_range(muscle, lengths[index], velocity)


@kernel
def _set(
    muscles: Records,
    lengths: Floats,
    tensions: Floats,
    lower: Floats,
    stiffness: Floats,
    dt: float,
    paths: Records,
    setpoints: Records,
) -> None:
    for index, muscle in enumerate(muscles):
        path, setpoint = paths[index], setpoints[index]
        stretch = series_stretch(muscle, tensions[index])
        if np.isnan(path.stretch):
            path.stretch = stretch
        stretch_rate = (stretch - path.stretch) / (_STRETCH_SMOOTHING + dt)
        path.stretch += stretch_rate * dt
        if setpoint.mode == Mode.POSTURE:
            setpoint.stiffness, setpoint.bias = stiffness[index], lower[index]
            setpoint.length = (
                lengths[index] + path.shift - stretch - (tensions[index] - lower[index]) / stiffness[index]
            )
            setpoint.velocity, setpoint.acceleration = path.velocity - stretch_rate, path.acceleration


@kernel
def _aim_servos(joints: Records, reference: Floats, correction: Floats, residual: Floats, servos: Floats) -> None:
    """A servo makes the torque that the muscles leave, by aiming past its goal."""
    for index, joint in enumerate(joints):
        if joint.drive == JointDrive.SERVO:
            torque = min(max(residual[index], -joint.servo_torque), joint.servo_torque)
            servos[index] = reference[0, index] + correction[index] + torque / joint.servo_stiffness
