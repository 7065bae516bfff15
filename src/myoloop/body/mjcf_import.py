"""Turning an MJCF model's actuators into muscles and servos, and listing what does not carry over."""

from collections import Counter
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import nnls

from myoloop.body.robot_file import Joint, Muscle
from myoloop.body.skeleton import Skeleton
from myoloop.body.winch import Winch


def import_actuators(skeleton: Skeleton) -> tuple[dict[str, tuple[str, Muscle]], dict[str, Joint]]:
    """Take the actuators out of the skeleton. Return (tendon, muscle) by muscle name, and servos by joint name."""
    spec, notes = skeleton.spec, skeleton.notes
    for kind, elements in (("tendon", spec.tendons), ("joint", spec.joints), ("body", spec.bodies)):
        for index, element in enumerate(elements):
            element.name = element.name or f"unnamed_{kind}_{index}"
    model = spec.compile()

    muscles: dict[str, tuple[str, Muscle]] = {}
    servos: dict[str, Joint] = {}
    for index in range(model.nactuator):
        actuator = model.actuator(index)
        target, transmission = actuator.trnid[0], actuator.trntype[0]
        if transmission == mujoco.mjtTrn.mjTRN_TENDON:
            tendon = model.tendon(target).name
            is_muscle = actuator.gaintype[0] == mujoco.mjtGain.mjGAIN_MUSCLE
            muscle = Muscle(hill=_hill(model, index)) if is_muscle else Muscle(winch=_winch(model, index))
            name = actuator.name or tendon
            muscles[f"{name}_{index}" if name in muscles else name] = tendon, muscle
        elif transmission == mujoco.mjtTrn.mjTRN_JOINT and _is_position_servo(model, index):
            servos[model.joint(target).name] = _servo(model, index)
        else:
            notes.append(f"actuator {actuator.name or index} is left out: it is no tendon drive or position servo")

    hills = sum(muscle.hill is not None for _, muscle in muscles.values())
    if hills:
        notes.append(
            f"{hills} MuJoCo muscles become Hill muscles of the same strength, optimal length and speed; "
            "their force curves are fitted, and their activation dynamics left out"
        )
    if len(muscles) > hills:
        notes.append(
            f"{len(muscles) - hills} tendon drives become winches of the same strength, which only pull; "
            "their gains and control ranges are left out"
        )
    if not muscles and model.ntendon:
        notes.append(f"no actuator drives a tendon, so each of the {model.ntendon} gets the default winch")
        muscles = {tendon.name: (tendon.name, Muscle(winch={})) for tendon in spec.tendons}
    notes.extend(_strip(spec, model))
    return muscles, servos


def _hill(model: mujoco.MjModel, index: int) -> dict[str, Any]:
    """Fit the curves of MuJoCo's muscle, whose parameters are (range[2], force, scale, lmin, lmax, vmax, ...)."""
    gain, bias = model.actuator_gainprm[index, :9], model.actuator_biasprm[index, :9]
    gear, reach, acc0 = model.actuator_gear[index, 0], model.actuator_lengthrange[index], model.actuator_acc0[index]
    fibre = (reach[1] - reach[0]) / (gain[1] - gain[0])
    slack = reach[0] + (1 - gain[0]) * fibre
    peak = -mujoco.mju_muscleGain(slack, 0, reach, acc0, gain)

    lengths = np.linspace(reach[0], reach[1], 20)
    strain = (lengths - slack) / fibre
    active = np.array([-mujoco.mju_muscleGain(length, 0, reach, acc0, gain) for length in lengths]) / peak
    passive = np.array([-mujoco.mju_muscleBias(length, reach, acc0, bias) for length in lengths]) / peak
    optima, widths = (grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(0.5, 1.5, 21), np.geomspace(0.05, 5, 40)))
    best = np.square(np.exp(-0.5 * ((1 + strain - optima) / widths) ** 2) - active).sum(axis=1).argmin()
    (linear, quadratic), _ = nnls(np.maximum(strain, 0)[:, None] ** [1, 2], passive)
    return {
        "peak_force": peak * gear,
        "rest_length": fibre / gear,
        "slack_length": slack / gear,
        "reference_speed": gain[6] * fibre / gear,
        "length_optimum": optima[best, 0],
        "length_width": widths[best, 0],
        "speed_amplitude": 2.0,  # so that the isometric force is the peak force
        "passive_stiffness": linear,
        "passive_curvature": quadratic,
        "passive_damping": 0.1,
    }


def _winch(model: mujoco.MjModel, index: int) -> dict[str, Any]:
    """Scale the default winch to the actuator's strength, which leaves its dynamics alike."""
    strength = _strength(model, index)
    if strength is None:
        return {}
    default = Winch().model_dump()
    scale = strength / default["max_tension"]
    forces = ("min_tension", "max_tension", "gear_friction", "gear_damping", "elastic_scale")
    return {name: default[name] * scale for name in (*forces, "torque_constant", "rotor_inertia")}


def _strength(model: mujoco.MjModel, index: int) -> float | None:
    actuator = model.actuator(index)
    limits = [np.abs(actuator.forcerange).max()] if actuator.forcelimited[0] else []
    if actuator.ctrllimited[0] and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE:
        limits.append(np.abs(actuator.ctrlrange * actuator.gainprm[0]).max())
    return float(min(limits) * abs(actuator.gear[0])) if limits else None


def _is_position_servo(model: mujoco.MjModel, index: int) -> bool:
    actuator = model.actuator(index)
    kind = mujoco.mjtJoint(model.jnt_type[actuator.trnid[0]])
    is_scalar = kind in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
    return bool(is_scalar and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE and actuator.biasprm[1] < 0)


def _servo(model: mujoco.MjModel, index: int) -> Joint:
    stiffness, damping = -model.actuator_biasprm[index, 1:3] * model.actuator_gear[index, 0] ** 2
    torque = _strength(model, index) or 1e6
    return Joint(drive="servo", servo_stiffness=stiffness, servo_damping=abs(damping), servo_torque=torque)


def _strip(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Delete what the controller replaces, and say what else it will not know of."""
    notes = [
        f"{count} {what} are left out"
        for what, count in (("sensors", model.nsensor), ("keyframes", model.nkey))
        if count
    ]
    for element in (*spec.sensors, *spec.keys, *spec.actuators):
        spec.delete(element)
    kinds = Counter(mujoco.mjtEq(kind).name.removeprefix("mjEQ_").lower() for kind in model.eq_type)
    notes += [
        f"{count} {kind} constraints act in simulation, but the controller does not know of them"
        for kind, count in kinds.items()
        if kind != "joint"
    ]
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        notes.append("the RK4 integrator is replaced by Euler's, at the controller's time step")
    return notes
