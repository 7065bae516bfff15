"""What the nodes report on /diagnostics."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from myoloop.body.robot import Actuator
from myoloop.control.controller import Controller, Phase
from myoloop.control.supervisor import Limit
from myoloop.jit import Bools
from myoloop.loop import Loop
from myoloop.reflexes.situations import Situation
from myoloop.ros.runtime import Refusal, Runtime

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_TOLERATED_MISSES = 1.0  # %
_HEAT_MARGIN = 10.0  # °C under a core's limit
_RECENT = 5.0  # s for which a refusal is a warning


class Finding(NamedTuple):
    subject: str
    level: bytes
    summary: str
    values: Mapping[str, object]


def to_status(finding: Finding, node: str, robot: str) -> DiagnosticStatus:
    subject, level, summary, values = finding
    pairs = [KeyValue(key=key, value=f"{x:.6g}" if isinstance(x, float) else str(x)) for key, x in values.items()]
    name = f"{node.removeprefix('/')}: {subject}"
    return DiagnosticStatus(level=level, name=name, message=summary, hardware_id=robot, values=pairs)


def state(controller: Controller) -> Finding:
    phase, reason, fault = controller.phase, controller.stop_reason, controller.sensor_fault
    values = {"phase": phase.value, "stop_reason": reason or "", "sensor_fault": fault or ""}
    latched = list(controller.faults.latched.values())
    values["latched"] = listed(controller.robot.muscle_names, controller.senses.muscles["is_latched"])
    values["lost_postures"] = controller.faults.outlook
    values["muscle_faults"] = " | ".join([*latched, *controller.faults.spared.values()])
    if reason or fault:
        return Finding("state", ERROR, f"{phase.value}: {reason or fault}", values)
    if latched:
        return Finding("state", ERROR, f"{phase.value} without {values['latched']}: {latched[0]}", values)
    return Finding("state", OK if phase is Phase.ACTIVE else WARN, phase.value, values)


def loop_timing(runtime: Runtime) -> Finding:
    pacer = runtime.pacer
    missed = 100 * pacer.missed / max(pacer.periods, 1)
    values = {
        "rate_hz": 1 / pacer.period,
        "real_time_priority": runtime.has_priority,
        "periods": pacer.periods,
        "missed": pacer.missed,
        "tick_median_us": 1e6 * pacer.durations.percentile(50),
        "tick_p99_us": 1e6 * pacer.durations.percentile(99),
        "tick_max_us": 1e6 * pacer.durations.longest,
        "start_delay_p99_us": 1e6 * pacer.delays.percentile(99),
    }
    summary = f"{missed:.2f}% of deadlines missed" if pacer.real_time else "not paced to the wall clock"
    return Finding("loop", WARN if missed > _TOLERATED_MISSES else OK, summary, values)


def temperatures(controller: Controller) -> Finding:
    muscles, names, motors = controller.robot.muscles, controller.robot.muscle_names, controller.temperature.motors
    margins = np.where(muscles["actuator"] == Actuator.WINCH, muscles["max_temperature"] - motors["core"], np.inf)
    worst = int(margins.argmin())
    if np.isinf(margins[worst]):
        return Finding("temperatures", OK, "no motors", {})
    core, limit, is_hot = motors["core"][worst], muscles["max_temperature"][worst], margins < _HEAT_MARGIN
    values = {"nearest_limit": names[worst], "core_c": core, "housing_c": motors["housing"][worst], "limit_c": limit}
    summary = f"{names[worst]} is at {core:.0f} °C of {limit:.0f} °C"
    return Finding("temperatures", WARN if is_hot.any() else OK, summary, values | {"hot": listed(names, is_hot)})


def limits(controller: Controller) -> Finding:
    names, limited = controller.robot.muscle_names, controller.supervisor.limited
    held = {limit.name.lower(): listed(names, limited == limit.value) for limit in Limit if limit is not Limit.NONE}
    if acting := [limit for limit, muscles in held.items() if muscles]:
        return Finding("limits", WARN, f"limited by {' and '.join(acting)}", held)
    return Finding("limits", OK, "none acts", held)


def joints(loop: Loop) -> Finding:
    estimator, search = loop.controller.estimator, loop.search
    unknown = listed(loop.robot.joint_names, ~estimator.known())
    values = {"unknown": unknown, "homed": estimator.is_homed}
    if search.is_running:
        return Finding("joints", WARN, "finding the posture", values)
    if not estimator.is_homed:
        return Finding("joints", WARN, f"not homed: {search.failure or 'call find_posture or home'}", values)
    return Finding("joints", WARN if unknown else OK, f"unknown: {unknown}" if unknown else "all are known", values)


def marker(controller: Controller, refusal: Refusal | None) -> Finding:
    status = controller.marker.status[0]
    values = {"used": status["used"], "rejected": status["rejected"], "miss_m": float(status["miss"])}
    values["last_refusal"] = refusal.text if refusal else ""
    if refusal and controller.time - refusal.time < _RECENT:
        return Finding("marker", WARN, refusal.text, values)
    if not controller.marker.is_in_use:
        return Finding("marker", OK, "none has come", values)
    if controller.time - status["last_used"] > _RECENT:
        return Finding("marker", WARN, "none used lately: it is hidden, or rejected", values)
    return Finding("marker", OK, "in use", values)


def torque(controller: Controller) -> Finding:
    if controller.posture.feasible or controller.phase is not Phase.ACTIVE:
        return Finding("torque", OK, "no shortfall", {"joint": "", "shortfall": 0.0})
    residual = controller.posture.allocator.residual * (controller.robot.joints["torque_weight"] > 0)
    worst = int(np.abs(residual).argmax())
    name, unit = (
        controller.robot.joint_names[worst],
        "N·m" if controller.robot.layout.coordinates.is_angle[worst] else "N",
    )
    summary = f"{name} lacks {residual[worst]:+.3g} {unit}"
    return Finding("torque", WARN, summary, {"joint": name, "shortfall": residual[worst]})


def situations(controller: Controller) -> Finding:
    names, found = controller.robot.muscle_names, controller.reflexes.limbs.muscles["situation"]
    values = {situation.name.lower(): listed(names, found == situation.value) for situation in Situation}
    present = " and ".join(situation for situation, muscles in values.items() if muscles)
    return Finding("reflexes", OK, f"mode {controller.reflexes.settings['mode']}: {present}", values)


def commands(runtime: Runtime) -> Finding:
    last = runtime.last_refusal
    values = {"accepted": runtime.accepted, "refused": runtime.refusals, "last_refusal": last.text if last else ""}
    if last and runtime.controller.time - last.time < _RECENT:
        return Finding("commands", WARN, last.text, values)
    return Finding("commands", OK, "none refused lately", values)


def listed(names: Sequence[str], chosen: Bools) -> str:
    return ", ".join(names[index] for index in np.flatnonzero(chosen).tolist())
