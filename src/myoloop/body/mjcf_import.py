"""Turning an MJCF model's actuators into muscles and servos, and listing what does not carry over."""

from collections import Counter
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import nnls

from myoloop.body.coordinates import followers
from myoloop.body.robot_file import Joint, Muscle
from myoloop.body.skeleton import Skeleton
from myoloop.body.winch import Winch


def import_actuators(skeleton: Skeleton) -> dict[str, tuple[str, Muscle]]:
    """Take the actuators out of the skeleton. Return (tendon, muscle) by name; servos join the skeleton's joints."""
    spec, notes = skeleton.spec, skeleton.notes
    named = {"tendon": spec.tendons, "joint": spec.joints, "body": spec.bodies, "sensor": spec.sensors}
    for kind, elements in named.items():
        for index, element in enumerate(elements):
            element.name = element.name or f"unnamed_{kind}_{index}"
    model = spec.compile()

    muscles: dict[str, tuple[str, Muscle]] = {}
    for index in range(model.nactuator):
        actuator = model.actuator(index)
        target, transmission, label = actuator.trnid[0], actuator.trntype[0], actuator.name or index
        if transmission == mujoco.mjtTrn.mjTRN_TENDON:
            name = actuator.name or model.tendon(target).name
            if imported := _muscle(spec, model, index, notes):
                muscles[f"{name}_{index}" if name in muscles else name] = imported
        elif transmission != mujoco.mjtTrn.mjTRN_JOINT or not _is_position_servo(model, index):
            notes.append(f"actuator {label} is left out: it is no tendon drive or position servo")
        elif (joint := model.joint(target).name) in skeleton.joints or target in followers(model):
            notes.append(f"actuator {label} is left out: joint {joint} is coupled, or has a servo already")
        else:
            skeleton.joints[joint] = _servo(model, index)

    hills = sum(muscle.hill is not None for _, muscle in muscles.values())
    if hills:
        notes.append(
            f"{hills} MuJoCo muscles become Hill muscles of the same strength, optimal length and speed; "
            "their force curves are fitted, and their activation dynamics left out"
        )
    if len(muscles) > hills:
        notes.append(
            f"{len(muscles) - hills} tendon drives become winches of the same pull; "
            "any push, and their gains and dynamics, are left out"
        )
    if model.ntendon and mujoco.mjtTrn.mjTRN_TENDON.value not in model.actuator_trntype:
        notes.append(f"no actuator drives a tendon, so each of the {model.ntendon} gets the default winch")
        muscles = {tendon.name: (tendon.name, Muscle(winch={})) for tendon in spec.tendons}
    notes.extend(_strip(spec, model))
    return muscles


def _muscle(spec: mujoco.MjSpec, model: mujoco.MjModel, index: int, notes: list[str]) -> tuple[str, Muscle] | None:
    """Return a tendon and the muscle that shortens it. In MuJoCo, a positive force lengthens a tendon."""
    actuator = model.actuator(index)
    tendon, label = model.tendon(actuator.trnid[0]), actuator.name or index
    is_muscle = actuator.gaintype[0] == mujoco.mjtGain.mjGAIN_MUSCLE
    least, most = sorted([-actuator.gear[0], 0]) if is_muscle else _force_range(model, index)
    if model.tendon_actfrclimited[tendon.id] and not is_muscle:
        least, most = np.clip([least, most], *model.tendon_actfrcrange[tendon.id])
    name, pull = tendon.name, -least
    if pull <= 0:
        path = slice(model.tendon_adr[tendon.id], model.tendon_adr[tendon.id] + model.tendon_num[tendon.id])
        if most <= 0 or model.wrap_type[path][0] != mujoco.mjtWrap.mjWRAP_JOINT:
            notes.append(f"actuator {label} is left out: it only pushes on its tendon, and a wire cannot")
            return None
        name, pull = f"myoloop/reversed_{index}", most
        reversed_tendon = spec.add_tendon(name=name)
        for joint, coefficient in zip(model.wrap_objid[path], model.wrap_prm[path], strict=True):
            reversed_tendon.wrap_joint(model.joint(joint).name, -coefficient)
    if is_muscle:
        if actuator.forcelimited[0] or model.tendon_actfrclimited[tendon.id]:
            notes.append(f"the force range of muscle {label} is left out")
        return name, Muscle(hill=_hill(model, index))
    if pull == np.inf:
        notes.append(f"actuator {label} has no limit on its force, so it gets the default winch")
    return name, Muscle(winch={} if pull == np.inf else _winch(float(pull)))


def _hill(model: mujoco.MjModel, index: int) -> dict[str, Any]:
    """Fit the curves of MuJoCo's muscle, whose parameters are (range[2], force, scale, lmin, lmax, vmax, ...)."""
    gain, bias = model.actuator_gainprm[index, :9], model.actuator_biasprm[index, :9]
    gear, reach, acc0 = (
        abs(model.actuator_gear[index, 0]),
        model.actuator_lengthrange[index],
        model.actuator_acc0[index],
    )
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


def _winch(strength: float) -> dict[str, Any]:
    """Scale the default winch to a strength in N, which leaves its dynamics alike."""
    default = Winch().model_dump()
    scale = strength / default["max_tension"]
    forces = ("min_tension", "max_tension", "gear_friction", "gear_damping", "elastic_scale")
    return {name: default[name] * scale for name in (*forces, "torque_constant", "rotor_inertia")}


def _force_range(model: mujoco.MjModel, index: int) -> list[float]:
    """The least and the greatest force that an actuator can put on its tendon or joint."""
    actuator, forces = model.actuator(index), np.array([-np.inf, np.inf])
    if actuator.ctrllimited[0] and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE:
        forces = actuator.ctrlrange * actuator.gainprm[0]
    if actuator.forcelimited[0]:
        forces = np.clip(forces, *actuator.forcerange)
    return sorted(forces * actuator.gear[0])


def _is_position_servo(model: mujoco.MjModel, index: int) -> bool:
    actuator = model.actuator(index)
    kind = mujoco.mjtJoint(model.jnt_type[actuator.trnid[0]])
    is_scalar = kind in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
    return bool(is_scalar and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE and actuator.biasprm[1] < 0)


def _servo(model: mujoco.MjModel, index: int) -> Joint:
    stiffness, damping = -model.actuator_biasprm[index, 1:3] * model.actuator_gear[index, 0] ** 2
    joint = model.actuator_trnid[index, 0]
    cap = np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else 1e6
    torque = min(cap, np.abs(_force_range(model, index)).min())
    return Joint(drive="servo", servo_stiffness=stiffness, servo_damping=abs(damping), servo_torque=torque)


def _strip(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Remove what the controller replaces, and say what else it will not know of."""
    unread = np.count_nonzero(model.sensor_type != mujoco.mjtSensor.mjSENS_TOUCH)
    notes = [
        f"{count} {what} are left out" for what, count in (("sensors", unread), ("keyframes", model.nkey)) if count
    ]
    # Switched off and not deleted, since each deletion takes as long as the whole model is large.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION | mujoco.mjtDisableBit.mjDSBL_SENSOR
    for key in spec.keys:
        spec.delete(key)
    kinds = Counter(mujoco.mjtEq(kind).name.removeprefix("mjEQ_").lower() for kind in model.eq_type)
    notes += [
        f"{count} {kind} constraints act in simulation, but the controller does not know of them"
        for kind, count in kinds.items()
        if kind != "joint"
    ]
    coupled = followers(model)
    for joint in sorted({joint for joint in coupled if coupled.count(joint) > 1}):
        notes.append(f"joint {model.joint(joint).name} has several couplings; the controller knows only of the last")
    if model.ntendon and (capped := model.jnt_actfrclimited.sum()):
        notes.append(f"the `actuatorfrcrange` of {capped} joints does not limit the muscles' torque")
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4:
        notes.append("the RK4 integrator is replaced by Euler's, at the controller's time step")
    return notes
