"""Start a robot under the ROS 2 graph.

It runs until Ctrl-C, then lowers the limb and switches the motors off. ROS's own arguments go last:

    myoloop up arm --ros-args -p stiffness.stiffness:=30000.0 --params-file gains.yaml

On motor boards, nothing moves until the `enable` service is called:

    myoloop up arm --backend hardware --hardware arm_boards.yaml

To learn the body while it works, and to use what was learned:

    myoloop up arm --learn arm.npz
    myoloop up arm --schema arm.npz

To steer by a dynamic body schema, with goals on `planner/goal`:

    myoloop up arm --plan wrist.npz

To make the forces on `target_force`, by the curves of `myoloop recruitment sweep` and `fit`:

    myoloop up leg --scene press --press leg.npz

To reach for target points with no model of the body, after `myoloop inverse-statics train`:

    myoloop up leg --inverse-statics leg.npz
"""

import argparse
import inspect
import math
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

from myoloop.backends import Backend, default_backend, open_backend
from myoloop.backends.scene import load_scene
from myoloop.bags.recorder import require_new_bag
from myoloop.body.loading import load_robot
from myoloop.body.robot import JointDrive, Robot
from myoloop.cli._boards import BOARD_RATE, add_board_arguments, open_boards, require_emulation
from myoloop.cli.learner import add_groups_argument, learning_from
from myoloop.cli.planner import add_cost_argument, named_cost
from myoloop.control.inputs import Adopt
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.learning.inverse_statics.storage import load_statics
from myoloop.learning.recruitment.press import load_press
from myoloop.learning.recruitment.weights import load_noise_weights
from myoloop.loop import Loop
from myoloop.pacing import DEFAULT_PRIORITY
from myoloop.reflexes.reflex import Reflex
from myoloop.schema.adoptable import load_adoptable
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.dynamic import load_dynamic
from myoloop.user_code import imported

_HIGHEST_PRIORITY = 99
_SIMULATOR_RATE = 1000.0  # Hz
BOARDS = ("hardware", "emulated")


def add_simulation_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that the demo passes on to this command."""
    add = parser.add_argument
    add("--worn", type=int, metavar="SEED", help="simulate a worn body, with noisy sensors")
    add("--motor-noise", type=float, metavar="SHARE", help="simulate forces that vary by about this share of them")
    add("--scene", help="objects around it: a built-in scene, an MJCF file or MODULE:CLASS")
    add("--gui", action="store_true", help="show Gazebo's window")
    add("--priority", type=int, default=DEFAULT_PRIORITY, help="real-time priority; 0 for none (default: %(default)s)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    add("--backend", help="gazebo, mujoco or hardware (default: gazebo, if it can represent the robot)")
    add_board_arguments(parser, is_required=False)
    add_simulation_arguments(parser)
    add("--unhomed", type=int, metavar="SEED", help="start the simulator in a random posture, which it must find")
    add("--reflex", action="append", default=[], metavar="MODULE:CLASS", help="add a reflex of your own; repeatable")
    schema = parser.add_mutually_exclusive_group()
    schema.add_argument("--schema", type=Path, metavar="FILE", help="work with a saved body schema")
    schema.add_argument(
        "--learn", type=Path, metavar="FILE", help="run a learner, which resumes from and saves to FILE"
    )
    add_groups_argument(parser)
    add("--plan", type=Path, metavar="FILE", help="run a planner, with this dynamic body schema")
    add_cost_argument(parser)
    add("--press", type=Path, metavar="FILE", help="take force commands, by these recruitment curves")
    add("--noise-weights", type=Path, metavar="FILE", help="spare the muscles that these recruitment curves find noisy")
    add("--inverse-statics", type=Path, metavar="FILE", help="reach for target points with this trained controller")
    add("--record", type=Path, metavar="BAG", help="record every tick into this new folder")
    add("--duration", type=float, default=math.inf, metavar="S", help="end after this long on the robot's clock")
    add("--rate", type=float, metavar="HZ", help=f"of the loop (default: {_SIMULATOR_RATE:g}; boards: {BOARD_RATE:g})")
    add("--namespace", default="", help="of the nodes, topics and services")
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument("--fast", action="store_true", help="simulate as fast as possible")
    pace.add_argument("--lockstep", action="store_true", help="simulate 10 ms for each call of the `step` service")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, parameters and log levels")


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.graph import Pace, run_graph  # the other commands work without ROS

    if not args.duration > 0:
        raise InputError(f"--duration must be positive, not {args.duration}")
    check_priority(args)
    if args.record:
        require_new_bag(args.record)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that one during start-up also closes the backend
    reflexes, robot = [named_reflex(name) for name in args.reflex], load_robot(args.robot)
    named, (schema, learner) = named_backend(args), _schema_and_learner(robot, args)
    planner, press = _planner(robot, args), _press(robot, args)
    weights = load_noise_weights(args.noise_weights, robot) if args.noise_weights else None
    statics = load_statics(args.inverse_statics, robot) if args.inverse_statics else None
    backend, reason = (named, None) if named else default_simulator(robot, args)
    for note in filter(None, [*robot.import_notes, reason]):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Starting {robot.name} on {backend}. The first run compiles its kernels, and is slow.", file=sys.stderr)

    pace = Pace.LOCKSTEP if args.lockstep else Pace.FAST if args.fast else Pace.REAL_TIME
    with open_boards(robot, args) if backend in BOARDS else open_simulator(backend, robot, args) as opened:
        loop = Loop(opened, reflexes, schema, statics)
        if weights:
            loop.controller.submit(weights)
        ros_arguments = ["--ros-args", *args.ros_args]
        options = pace, args.duration, args.namespace, args.priority, ros_arguments, learner, args.record
        run_graph(loop, *options, planner_arguments=planner, press_arguments=press)
    return 0


def _schema_and_learner(robot: Robot, args: argparse.Namespace) -> tuple[Adopt | None, list[str]]:
    """Return the schema to start with, and the learner's arguments. Their files are checked before anything moves."""
    if args.learn is None:
        if args.groups:
            raise InputError("--groups goes with --learn")
        return load_adoptable(args.schema, robot).adoption() if args.schema else None, []
    saved, _ = learning_from(args.learn, args.groups, robot)
    groups = [f"--groups={args.groups}"] if args.groups else []
    return saved.adoption() if isinstance(saved, BodySchema) else None, [args.robot, f"--schema={args.learn}", *groups]


def _planner(robot: Robot, args: argparse.Namespace) -> list[str]:
    """Return the planner's arguments, once they are checked."""
    if args.plan is None:
        if args.cost:
            raise InputError("--cost goes with --plan")
        return []
    if args.fast:
        raise InputError("a planner cannot keep up with --fast; use --lockstep")
    load_dynamic(args.plan, robot)
    return [args.robot, f"--schema={args.plan}", *([f"--cost={args.cost}"] if named_cost(args.cost) else [])]


def _press(robot: Robot, args: argparse.Namespace) -> list[str]:
    if args.press is None:
        return []
    if args.fast:
        raise InputError("force commands cannot keep up with --fast; use --lockstep")
    load_press(args.press, robot)
    return [args.robot, f"--curves={args.press}"]


def check_priority(args: argparse.Namespace) -> None:
    if not 0 <= args.priority <= _HIGHEST_PRIORITY:
        raise InputError(f"--priority must be from 0 to {_HIGHEST_PRIORITY}, not {args.priority}")


def named_backend(args: argparse.Namespace) -> str | None:
    """Return the backend that the options ask for, if any. Refuse options that do not go with it."""
    if args.hardware is None and not args.emulate and args.backend not in BOARDS:
        return args.backend
    if args.backend not in (None, *BOARDS):
        raise InputError(f"--hardware and --emulate go with --backend hardware, not {args.backend}")
    if not args.hardware:
        raise InputError("motor boards need --hardware FILE, which says which board drives each muscle")
    if args.gui or args.scene or args.unhomed is not None or args.motor_noise is not None:
        raise InputError("--motor-noise, --gui, --scene and --unhomed are for simulators, not for boards")
    args.emulate |= args.backend == "emulated"
    require_emulation(args, "worn", "fast", "lockstep")
    return "emulated" if args.emulate else "hardware"


def default_simulator(robot: Robot, args: argparse.Namespace) -> tuple[str, str | None]:
    return default_backend(robot, load_scene(args.scene) if args.scene else None)


def open_simulator(backend: str, robot: Robot, args: argparse.Namespace) -> Backend:
    # Only options that were given are passed on, since a backend that is no simulator has none of them.
    options: dict[str, Any] = ({"gui": True} if args.gui else {}) | ({} if args.worn is None else {"worn": args.worn})
    if args.scene:
        options["scene"] = args.scene
    if args.motor_noise is not None:
        options["motor_noise"] = args.motor_noise
    if args.unhomed is not None:
        options["start"] = _random_posture(robot, args.unhomed)
    return open_backend(backend, robot, rate=_SIMULATOR_RATE if args.rate is None else args.rate, **options)


def named_reflex(name: str) -> type[Reflex]:
    found = imported("--reflex", name)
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
