"""Real-time control for musculoskeletal and tendon-driven robots."""

from myoloop.backends import Backend, open_backend
from myoloop.backends.mujoco import MujocoSimulator
from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.control.allocation import TensionSolver
from myoloop.control.controller import Controller, Phase
from myoloop.control.inputs import (
    Activations,
    Currents,
    Enable,
    JointTrajectory,
    Lengths,
    Release,
    Reset,
    Stop,
    TargetPoint,
    Tensions,
    Tune,
    Twitch,
)
from myoloop.errors import BackendError, InputError, MyoloopError, Refused
from myoloop.loop import Loop

__all__ = [
    "Activations",
    "Backend",
    "BackendError",
    "Controller",
    "Currents",
    "Enable",
    "InputError",
    "JointTrajectory",
    "Lengths",
    "Loop",
    "MujocoSimulator",
    "MyoloopError",
    "Phase",
    "Refused",
    "Release",
    "Reset",
    "Robot",
    "Stop",
    "TargetPoint",
    "TensionSolver",
    "Tensions",
    "Tune",
    "Twitch",
    "load_robot",
    "open_backend",
]
