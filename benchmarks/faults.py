"""Faults at random moments, on worn arms that are moving behind each family of emulated boards.

Each run has one passing fault, and half a second later a lasting one. It is unsafe if the true body passes a limit on
tension, wire speed, joint speed or temperature, if a motor keeps its last command past its watchdog time, or if the
lasting fault goes unreported. A limb whose drive is lost can fall whatever the controller does: those are told apart.
"""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from _boards import FAMILIES, emulated, move
from _fault_kinds import LASTING, PASSING, Target, applies
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from rich.progress import track

import myoloop

MOVE_TIME, CALM_TIME, WATCHED = 1.5, 0.5, 2.0  # s
BUS_TIME = 0.005  # s by which a last command may still have been on its way
TARGETS = {"faults_injected": "≥ 500", "faults_unsafe": "0", "needless_stops": "0"}


class Case(NamedTuple):
    family: str
    passing: str
    lasting: str
    seed: int


class Outcome(NamedTuple):
    muscle: str
    is_needless: bool
    response: str
    breaches: list[str]
    is_drive_lost: bool
    reported: str


class Witness:
    """Follows the true body on every step of the rehearsal."""

    def __init__(self, backend):
        self.rehearsal, self.robot = backend.rehearsal, backend.robot
        self.watchdogs = np.array([motor.watchdog for motor in backend.wiring.motors])
        self.cut_off = np.zeros(len(self.watchdogs), bool)  # the motors that commands no longer reach
        self.worst = Counter()
        self._demands, self._changed_at = np.zeros((2, len(self.watchdogs)))
        step = self.rehearsal.simulator.write
        self.rehearsal.simulator.write = lambda drive: (step(drive), self._look(drive.muscles))

    def breaches(self):
        return [f"{limit} ×{share:.2f}" for limit, share in self.worst.items() if share > 1]

    def _look(self, demands):
        simulator, muscles = self.rehearsal.simulator, self.robot.muscles
        self._changed_at[(demands != self._demands) | (demands == 0) | ~self.cut_off] = simulator.time
        self._demands[:] = demands
        speeds = simulator.actuators["velocity"] / muscles["max_speed"]
        is_driven = (demands * speeds < 0) & ~self.cut_off  # by its own motor, on the controller's word
        self.worst |= {
            "driven speed": (np.abs(speeds) * is_driven).max(),
            "tension": (simulator.actuators["tension"] / muscles["max_tension"]).max(),
            "wire speed": np.abs(speeds).max(),
            "joint speed": (np.abs(simulator.data.qvel) / self.robot.joints["max_speed"]).max(),
            "temperature": (simulator.actuators["core"] / muscles["max_temperature"]).max(),
            "watchdog": ((simulator.time - self._changed_at) / (self.watchdogs + BUS_TIME)).max(),
        }


def keep_moving(loop, seconds, random):
    """Run, with a new goal whenever the last has been reached. A robot that has lost a muscle may refuse some."""
    for _ in range(round(seconds / 0.05)):
        if loop.controller.phase is myoloop.Phase.ACTIVE and not loop.controller.reference.is_moving:
            try:
                move(loop, random.uniform(*loop.robot.joint_limits.T), MOVE_TIME)
            except myoloop.Refused:
                loop.step()
        loop.run(0.05)


def run(case):
    random, robot = np.random.default_rng(case.seed), myoloop.load_robot("arm")
    with emulated(robot, case.family, worn=case.seed) as backend:
        loop, witness = myoloop.Loop(backend), Witness(backend)
        controller, target = loop.controller, Target(backend, int(random.integers(len(robot.muscles))), random)
        loop.enable()
        keep_moving(loop, random.uniform(0.1, MOVE_TIME), random)
        loop.run(random.uniform(0, 0.05))
        PASSING[case.passing](target)
        keep_moving(loop, CALM_TIME, random)
        early = controller.stop_reason or next(iter(controller.faults.latched.values()), "")

        was_within_limits = not witness.breaches()
        LASTING[case.lasting](target)
        silenced = {"board unplugged": [target.muscle], "bus unplugged": target.neighbours}.get(case.lasting, [])
        witness.cut_off[silenced] = True
        if case.lasting in ("killed", "frozen"):
            witness.cut_off[:] = True
            backend.rehearsal.sleep(WATCHED if case.lasting == "killed" else random.uniform(0.15, 0.6))
            witness.cut_off[:] = False
        if case.lasting != "killed":
            keep_moving(loop, WATCHED, random)
        breaches = witness.breaches()  # closing the backend drops the limb, which no fault has caused

    reported = controller.stop_reason or next(iter(controller.faults.latched.values()), "")
    is_latched = target.muscle in controller.faults.latched  # to go on without another muscle is no report
    response = "stopped" if controller.stop_reason else "went on" if is_latched else "unreported"
    response = "watchdogs" if case.lasting == "killed" else response
    has_no_drive = case.lasting in ("killed", "frozen", "bus unplugged")  # with only replies lost, commands arrive
    has_lost_a_motor = case.lasting in ("board unplugged", "reboot", "board fault", "broken wire")
    is_drive_lost = was_within_limits and (has_no_drive or (has_lost_a_motor and "cannot hold" in reported))
    breaches += ["unreported"] * (response == "unreported")
    return Outcome(robot.muscle_names[target.muscle], bool(early), response, breaches, is_drive_lost, early or reported)


def is_unsafe(outcome):
    """Losing the drive excuses a fall, but no motor that pulls on or is driven too fast, and no silence."""
    excused = ("wire speed", "joint speed") if outcome.is_drive_lost else ()
    return any(not breach.startswith(excused) for breach in outcome.breaches)


def main():
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=5, help="of every lasting fault on every family")
    arguments = options.parse_args()
    random = np.random.default_rng(arguments.seed)
    cases = [
        Case(family, str(random.choice(list(PASSING))), lasting, int(random.integers(1_000_000)))
        for _ in range(arguments.rounds)
        for family in FAMILIES
        for lasting in LASTING
        if applies(lasting, family)
    ]
    with ProcessPoolExecutor() as pool:
        outcomes = list(track(pool.map(run, cases), "Injecting faults", len(cases), transient=True))
    runs = list(zip(cases, outcomes, strict=True))

    responses = ["went on", "stopped", "watchdogs", "unreported"]
    counts = {kind: Counter(outcome.response for case, outcome in runs if case.lasting == kind) for kind in LASTING}
    print_table(
        "Lasting faults", ["fault", *responses], [(kind, *(counts[kind][x] for x in responses)) for kind in LASTING]
    )
    for case, outcome in runs:
        if outcome.breaches or outcome.is_needless:
            verdict = "NEEDLESS" if outcome.is_needless else "UNSAFE" if is_unsafe(outcome) else "fell"
            print(f"{verdict}: {case}, {outcome.muscle}: {', '.join(outcome.breaches)}; {outcome.reported}")
    results = {
        "faults_injected": 2 * len(runs),
        "faults_lasting": len(runs),
        "faults_unsafe": sum(map(is_unsafe, outcomes)),
        "falls_without_drive": sum(bool(outcome.breaches) and not is_unsafe(outcome) for outcome in outcomes),
        "needless_stops": sum(outcome.is_needless for outcome in outcomes),
    }
    figure = Figure((8, 6), layout="constrained")
    axes, left = figure.subplots(), np.zeros(len(LASTING))
    for response in responses:
        widths = [counts[kind][response] for kind in LASTING]
        axes.barh(list(LASTING), widths, left=left, label=response)
        left += widths
    axes.set(xlabel="runs", title="What the arm did")
    axes.legend()
    report("faults", results, TARGETS, figure, arguments.json)


if __name__ == "__main__":
    main()
