"""Start a robot under the ROS 2 graph.

It runs until Ctrl-C, then lowers the limb and switches the motors off. ROS's own arguments go last:

    myoloop up arm --ros-args -p stiffness.stiffness:=30000.0 --params-file gains.yaml
"""

import argparse
import inspect
import math
import pkgutil
import signal
import sys
from typing import Any

import numpy as np

from myoloop.backends import default_backend, open_backend
from myoloop.body.loading import load_robot
from myoloop.body.robot import JointDrive, Robot
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.loop import Loop
from myoloop.pacing import DEFAULT_PRIORITY
from myoloop.reflexes.reflex import Reflex

_HIGHEST_PRIORITY = 99


def add_simulation_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that the demo passes on to this command."""
    add = parser.add_argument
    add("--worn", type=int, metavar="SEED", help="simulate a worn body, with noisy sensors")
    add("--gui", action="store_true", help="show Gazebo's window")
    add("--priority", type=int, default=DEFAULT_PRIORITY, help="real-time priority; 0 for none (default: %(default)s)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    add("--backend", help="gazebo or mujoco (default: gazebo, if it can represent the robot)")
    add_simulation_arguments(parser)
    add("--unhomed", type=int, metavar="SEED", help="start the simulator in a random posture, which it must find")
    add("--reflex", action="append", default=[], metavar="MODULE:CLASS", help="add a reflex of your own; repeatable")
    add("--duration", type=float, default=math.inf, metavar="S", help="end after this long on the robot's clock")
    add("--rate", type=float, default=1000.0, metavar="HZ", help="of the control loop (default: %(default)g)")
    add("--namespace", default="", help="of the nodes, topics and services")
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument("--fast", action="store_true", help="simulate as fast as possible")
    pace.add_argument("--lockstep", action="store_true", help="simulate 10 ms for each call of the `step` service")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, parameters and log levels")


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.graph import Pace, run_graph  # the other commands work without ROS

    if not args.duration > 0:
        raise InputError(f"--duration must be positive, not {args.duration}")
    if not 0 <= args.priority <= _HIGHEST_PRIORITY:
        raise InputError(f"--priority must be from 0 to {_HIGHEST_PRIORITY}, not {args.priority}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that one during start-up also closes the backend
    reflexes, robot = [_reflex(name) for name in args.reflex], load_robot(args.robot)
    backend, reason = (args.backend, None) if args.backend else default_backend(robot)
    for note in filter(None, [*robot.import_notes, reason]):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Starting {robot.name} on {backend}. The first run compiles its kernels, and is slow.", file=sys.stderr)

    # Only options that were given are passed on, since a backend that is no simulator has none of them.
    options: dict[str, Any] = ({"gui": True} if args.gui else {}) | ({} if args.worn is None else {"worn": args.worn})
    if args.unhomed is not None:
        options["start"] = _random_posture(robot, args.unhomed)
    pace = Pace.LOCKSTEP if args.lockstep else Pace.FAST if args.fast else Pace.REAL_TIME
    with open_backend(backend, robot, rate=args.rate, **options) as opened:
        loop = Loop(opened, reflexes=reflexes)
        run_graph(loop, pace, args.duration, args.namespace, args.priority, ["--ros-args", *args.ros_args])
    return 0


def _reflex(name: str) -> type[Reflex]:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"--reflex {name}: {error}. Give MODULE:CLASS, with the module on PYTHONPATH") from None
    if not (isinstance(found, type) and issubclass(found, Reflex)):
        raise InputError(f"--reflex {name}: it is not a subclass of myoloop.Reflex")
    if inspect.isabstract(found) or not hasattr(found, "name"):
        raise InputError(f"--reflex {name}: a reflex needs a `name` and an `update` method")
    return found


def _random_posture(robot: Robot, seed: int) -> Floats:
    if seed < 0:
        raise InputError(f"--unhomed takes a seed that is not negative, not {seed}")
    drawn = np.random.default_rng(seed).uniform(*robot.joint_limits.T)
    return np.where(robot.joints["drive"] == JointDrive.MUSCLES, drawn, robot.home)
