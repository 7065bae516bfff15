"""The stages of the tick, and the arrays through which they are wired together."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from myoloop.body.pliant import PliantBody
from myoloop.body.robot import Robot
from myoloop.control.adoption import Adoption
from myoloop.control.arbiter import Arbiter
from myoloop.control.brake import Brake
from myoloop.control.faults import Faults
from myoloop.control.homing import Homing
from myoloop.control.inverse_statics.policy import StaticsModel
from myoloop.control.inverse_statics.stage import InverseStatics
from myoloop.control.posture import Posture
from myoloop.control.reference import Reference
from myoloop.control.setpoints import new_adjustments
from myoloop.control.stiffness import Stiffness
from myoloop.control.supervisor import Supervisor
from myoloop.control.take_up import TakeUp
from myoloop.control.variable_stiffness import VariableStiffness
from myoloop.errors import InputError, unknown
from myoloop.estimation.current_tension import CurrentTension
from myoloop.estimation.delay import Delay
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.marker import MarkerCorrection
from myoloop.estimation.motion import Motion
from myoloop.estimation.senses import Senses
from myoloop.estimation.temperature import Temperature
from myoloop.estimation.watch import Watch
from myoloop.reflexes.layer import Reflexes
from myoloop.reflexes.reflex import Reflex, View
from myoloop.reflexes.situations import Limbs
from myoloop.signals import Drive
from myoloop.stage import Stage


class Event(NamedTuple):
    """Something that the user should hear of."""

    tick: int
    level: str  # "info", "warning" or "error"
    text: str


class Stack:
    """Every stage of one robot's controller, its clock and its events.

    Attributes:
        body: the robot as the stages know it, with what a body schema has taught them.
        adjustments: (M,) what the reflexes ask for, together.
        faults: the muscles that are latched off, and why.
        stages: by name, for their settings.
        events: the newest ones, for whoever reports them to take.
        listeners: each is given every event too.
    """

    def __init__(
        self, robot: Robot, dt: float, reflexes: Sequence[type[Reflex]], is_homed: bool, statics: StaticsModel | None
    ) -> None:
        self.robot, self.dt, pliant = robot, dt, PliantBody(robot)
        self.body = robot = pliant.robot
        self.drive = Drive.off(len(robot.muscles), len(robot.joints))
        self.current_tension = CurrentTension(robot, dt)
        self.senses = Senses(robot, dt)
        sensed, adjustments = self.senses.muscles, new_adjustments(len(robot.muscles))
        self.adjustments = adjustments
        self.delay = Delay(sensed, dt)
        self.motion = Motion(robot, sensed, self.delay.period, dt)
        self.temperature = Temperature(robot, sensed, dt)
        self.estimator = estimator = JointEstimator(robot, sensed, self.senses.joints, dt)
        self.marker = MarkerCorrection(robot, sensed, estimator, dt)
        self.schema = Adoption(pliant, sensed, self.motion.muscles, self.marker, dt)
        self.arbiter = Arbiter(robot)
        self.arbiter.bind(sensed, dt)
        setpoints, motions = self.arbiter.setpoints, self.motion.muscles
        self.reference = reference = Reference(robot, estimator.geometry, dt)
        self.stiffness = stiffness = Stiffness(robot, setpoints, adjustments, sensed, motions, self.delay.period, dt)
        self.supervisor = Supervisor(
            robot,
            setpoints,
            adjustments,
            sensed,
            motions,
            self.temperature.motors,
            estimator,
            stiffness,
            self.drive.muscles,
            dt,
        )
        limited, self.schema.on_reshaped = self.supervisor.limited, self.supervisor.fit_to_body
        self.posture = Posture(
            robot, estimator, reference.motion, adjustments, stiffness.posture_stiffness, limited, setpoints,
            self.drive.servos, dt,
        )  # fmt: skip
        view = View(
            robot, dt, sensed, motions, setpoints, adjustments, stiffness.muscles, limited, estimator, self.temperature,
            reference, self.posture, Limbs(robot),
        )  # fmt: skip
        self.reflexes = Reflexes(view, reflexes)
        self.variable_stiffness = VariableStiffness(
            robot, estimator.geometry, self.posture, stiffness, motions, adjustments, self.drive.latched, self.report,
            dt,
        )  # fmt: skip
        self.inverse_statics = InverseStatics(
            robot, statics, self.arbiter, sensed, motions, limited, self.drive, self.report, dt
        )
        self.brake = Brake(robot, stiffness.mass, dt)
        self.take_up = TakeUp(robot, dt)
        self.homing = Homing(robot, self.senses, motions, estimator, self.marker, stiffness, setpoints, is_homed)
        self.watch = Watch(robot, self.senses, motions, estimator, self.drive.muscles, dt)
        self.faults = Faults(robot, self.senses, motions, estimator, self.watch, reference, self.drive, self.report, dt)
        self.faults.bind(adjustments, self.posture.paths, stiffness.force, limited, self.drive.muscles)
        stages = [stage for stage in vars(self).values() if isinstance(stage, Stage)] + self.reflexes.members
        self.stages = {stage.name: stage for stage in stages}
        if len(self.stages) < len(stages):
            raise InputError(f"each stage needs a name of its own: {', '.join(stage.name for stage in stages)}")
        for name, given in robot.control.items():
            if name not in self.stages:
                raise robot.source.error(("control", name), unknown("stage", name, self.stages))
            self.stages[name].tune(robot.source.validate(self.stages[name].declaration, given, ("control", name)))
        self.ticks, self.time = 0, 0.0
        self.events: deque[Event] = deque(maxlen=100)
        self.listeners: list[Callable[[Event], None]] = []

    def report(self, level: str, text: str) -> None:
        """Add to `events`."""
        self.events.append(event := Event(self.ticks, level, text))
        for listener in self.listeners:
            listener(event)
