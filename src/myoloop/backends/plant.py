"""The simulated actuators and their sensors, which both simulators share."""

import numpy as np

from myoloop.body.heat import heat_rates
from myoloop.body.hill import hill_tension
from myoloop.body.robot import Actuator, JointDrive, Robot, series_stretch
from myoloop.body.winch import delivered_current, elastic_tension, guide_drag, spool_velocity
from myoloop.control.allocation import TensionSolver
from myoloop.jit import Floats, Ints, Records, inner_kernel, records


def holding(body: Robot, posture: Floats, model: Robot | None) -> Records:
    """Return the state of `body`'s actuators as they hold a posture. Encoders read as `model` expects, or else zero.

    The fields are `length` and `velocity` on the motor's side, `tension` at the bone, `sensed_tension`, `current`,
    the `core` and `housing` temperatures, the guides' `drag`, the encoder's `zero` and the path's constant `offset`.
    A muscle that `is_broken` pulls on nothing, and its `strength` scales what its drive does.
    """
    names = "length velocity tension sensed_tension current core housing drag zero offset strength"
    state = records(len(body.muscles), names, tendon=int, is_broken=bool)
    solver = TensionSolver(*body.tension_bounds(posture), torque_weight=body.joints["torque_weight"])
    tensions = solver.solve(body.muscle_jacobian(posture), body.gravity_torque(posture)).tension
    state["tension"], state["sensed_tension"] = tensions, tensions
    state["tendon"], state["offset"] = body.layout.tendons, body.layout.offsets
    state["strength"] = 1.0
    state["core"] = state["housing"] = body.muscles["ambient_temperature"]
    state["length"] = motor_side_lengths(body, posture, tensions)
    state["zero"] = (motor_side_lengths(model, posture, tensions) if model else 0.0) - state["length"]
    return state


def motor_side_lengths(robot: Robot, posture: Floats, tensions: Floats) -> Floats:
    return robot.muscle_lengths(posture) - [series_stretch(*pair) for pair in zip(robot.muscles, tensions, strict=True)]


def servo_table(body: Robot) -> Records:
    """Return one row per servo: its `joint`, MuJoCo's `qpos` and `dof` for it, its `stiffness` and top `torque`."""
    joints = np.flatnonzero(body.joints["drive"] == JointDrive.SERVO)
    ids = np.array(body.layout.coordinates.joint_ids)[joints]
    table = records(len(joints), joint=int, qpos=int, dof=int, stiffness=float, torque=float)
    table["joint"], table["qpos"], table["dof"] = joints, body.model.jnt_qposadr[ids], body.model.jnt_dofadr[ids]
    table["stiffness"], table["torque"] = body.joints["servo_stiffness"][joints], body.joints["servo_torque"][joints]
    return table


@inner_kernel
def pull(
    muscles: Records,
    state: Records,
    drive: Floats,
    tendon_lengths: Floats,
    jacobian: Floats,
    row_start: Ints,
    row_size: Ints,
    dofs: Ints,
    qvel: Floats,
    torque: Floats,
) -> None:
    """Find each muscle's tension from its path, and fill `torque` with τ = −Gᵀf over MuJoCo's degrees of freedom."""
    torque[:] = 0.0
    for index, muscle in enumerate(muscles):
        now = state[index]
        row = range(row_start[now.tendon], row_start[now.tendon] + row_size[now.tendon])
        length, velocity = tendon_lengths[now.tendon] + now.offset, 0.0
        for entry in row:
            velocity += jacobian[entry] * qvel[dofs[entry]]
        if muscle.actuator == Actuator.WINCH:
            now.tension = elastic_tension(muscle, length - now.length, velocity - now.velocity)
        else:
            now.length, now.velocity, now.current = length, velocity, min(max(drive[index], 0.0), 1.0)
            now.tension = hill_tension(muscle, length, velocity, now.current * now.strength)
        now.tension *= not now.is_broken
        now.sensed_tension = now.tension * (1.0 + muscle.guide_friction * now.drag)
        for entry in row:
            torque[dofs[entry]] -= jacobian[entry] * now.tension


@inner_kernel
def wind(muscles: Records, state: Records, drive: Floats, dt: float) -> None:
    """Advance each winch's spool and heat by dt."""
    for index, winch in enumerate(muscles):
        if winch.actuator != Actuator.WINCH:
            continue
        now = state[index]
        now.current = delivered_current(winch, drive[index], now.velocity)
        now.velocity = spool_velocity(winch, now.velocity, now.sensed_tension, now.current * now.strength, dt)
        now.length += now.velocity * dt
        now.drag = guide_drag(now.drag, now.velocity * dt)
        core_rate, housing_rate = heat_rates(winch, now.current, now.core, now.housing)
        now.core += core_rate * dt
        now.housing += housing_rate * dt


@inner_kernel
def add_servo_torque(servos: Records, targets: Floats, qpos: Floats, torque: Floats) -> None:
    for servo in servos:
        wanted = servo.stiffness * (targets[servo.joint] - qpos[servo.qpos])
        torque[servo.dof] += min(max(wanted, -servo.torque), servo.torque)


@inner_kernel
def sense(muscles: Records, state: Records, noise: Floats, age: float, readings: Records) -> None:
    """Fill the muscles' readings. `noise` is (2, M): on length, then on tension."""
    for index, muscle in enumerate(muscles):
        now, reading = state[index], readings[index]
        reading.length = now.length + now.zero + noise[0, index]
        if muscle.resolution > 0.0:
            reading.length = np.rint(reading.length / muscle.resolution) * muscle.resolution
        reading.tension = now.sensed_tension + noise[1, index]
        if muscle.actuator == Actuator.WINCH and not muscle.tension_sensor:
            reading.tension = np.nan
        reading.current = now.current
        reading.temperature = now.housing if muscle.temperature_sensor else np.nan
        reading.age, reading.valid = age, True
