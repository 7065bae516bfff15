"""Real-time control for musculoskeletal and tendon-driven robots."""

from myoloop.backends import Backend, open_backend
from myoloop.backends.mujoco import MujocoSimulator
from myoloop.backends.scene import Scene, load_scene
from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.control.allocation import TensionSolver
from myoloop.control.controller import Controller, Phase
from myoloop.control.inputs import (
    Activations,
    Adopt,
    Contractions,
    Currents,
    EffortWeights,
    Enable,
    Home,
    JointStiffness,
    JointTrajectory,
    LengthRamp,
    Lengths,
    Marker,
    Offsets,
    OrdinaryStiffness,
    Release,
    Reset,
    Stop,
    TargetPoint,
    Tensions,
    TipStiffness,
    Tune,
    Twitch,
)
from myoloop.control.lost_postures import postures_without
from myoloop.errors import BackendError, InputError, MyoloopError, Refused
from myoloop.loop import Loop
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation
from myoloop.settings import setting

__all__ = [
    "Activations",
    "Adopt",
    "Backend",
    "BackendError",
    "Contractions",
    "Controller",
    "Currents",
    "EffortWeights",
    "Enable",
    "Home",
    "InputError",
    "JointStiffness",
    "JointTrajectory",
    "LengthRamp",
    "Lengths",
    "Loop",
    "Marker",
    "MujocoSimulator",
    "MyoloopError",
    "Offsets",
    "OrdinaryStiffness",
    "Phase",
    "Reflex",
    "ReflexSettings",
    "Refused",
    "Release",
    "Reset",
    "Robot",
    "Scene",
    "Situation",
    "Stop",
    "TargetPoint",
    "TensionSolver",
    "Tensions",
    "TipStiffness",
    "Tune",
    "Twitch",
    "load_robot",
    "load_scene",
    "open_backend",
    "postures_without",
    "setting",
]
