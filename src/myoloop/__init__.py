"""Real-time control for musculoskeletal and tendon-driven robots."""

from myoloop.backends import Backend, open_backend
from myoloop.backends.mujoco import MujocoSimulator
from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.control.allocation import TensionSolver
from myoloop.control.controller import Controller, Phase
from myoloop.control.inputs import (
    Activations,
    Adopt,
    Currents,
    Enable,
    Home,
    JointTrajectory,
    Lengths,
    Marker,
    Offsets,
    Release,
    Reset,
    Stop,
    TargetPoint,
    Tensions,
    Tune,
    Twitch,
)
from myoloop.errors import BackendError, InputError, MyoloopError, Refused
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.loop import Loop
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.kinds import load_schema
from myoloop.schema.learner import Learner
from myoloop.schema.recording import Recorder
from myoloop.schema.samples import Samples
from myoloop.settings import setting

__all__ = [
    "Activations",
    "Adopt",
    "Babbler",
    "Backend",
    "BackendError",
    "BodySchema",
    "Controller",
    "Currents",
    "Enable",
    "Home",
    "InputError",
    "JointTrajectory",
    "Learner",
    "Lengths",
    "Loop",
    "Marker",
    "MujocoSimulator",
    "MyoloopError",
    "Offsets",
    "Phase",
    "Recorder",
    "Reflex",
    "ReflexSettings",
    "Refused",
    "Release",
    "Reset",
    "Robot",
    "Samples",
    "Situation",
    "Stop",
    "TargetPoint",
    "TensionSolver",
    "Tensions",
    "Tune",
    "Twitch",
    "babble",
    "load_robot",
    "load_schema",
    "open_backend",
    "setting",
]
