"""Pull with each muscle at a few levels, while the end effector is fixed to a force sensor, and record a bag.

It stops at once if the limb moves. Ctrl-C ends it early and keeps what was recorded.

    myoloop recruitment sweep leg -o sweep --scene press --worn 1 --motor-noise 0.05   a simulator
    myoloop recruitment sweep leg -o sweep --running --sensor /ft/wrench               a graph that is up
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from myoloop.bags.recorder import require_new_bag
from myoloop.bags.topics import FORCE
from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.cli import up
from myoloop.cli._babbling import INTERRUPTED, add_babbling_arguments, checked_backend, is_agreed, simulated_loop
from myoloop.cli._options import add_settings, given_settings
from myoloop.cli._progress import progress_bar
from myoloop.errors import InputError, MyoloopError
from myoloop.interrupts import noted_interrupts
from myoloop.learning.recruitment.collecting import HeldLoop
from myoloop.learning.recruitment.guide import HeldLimb
from myoloop.learning.recruitment.rows import Row
from myoloop.learning.recruitment.sampling import SweepSettings
from myoloop.learning.recruitment.sweep import Sweeper

_WARNING = "Between pulls they are all at level 0, so the sensor must bear the limb, and all that a muscle adds."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_babbling_arguments(parser, duration=None)
    add("--sensor", default=FORCE, metavar="TOPIC", help="of geometry_msgs/WrenchStamped (default: %(default)s)")
    add("--muscles", nargs="+", default=[], metavar="NAME", help="those that pull (default: all that move the tip)")
    add("--active", action="store_true", help="choose each sample where it will cut the force error most")
    add_settings(parser, SweepSettings)


def run(args: argparse.Namespace) -> int:
    """Return 1 if it is declined or ends early, 130 after an interrupt, and otherwise 0."""
    from myoloop.learning.recruitment.bags import sweep_bag  # the other commands work without rosbags

    robot = load_robot(args.robot)
    if checked_backend(args) in up.BOARDS:
        raise InputError(
            f"motor boards read no force sensor. Start `myoloop up {args.robot} --hardware {args.hardware}"
            f"{' --emulate' * args.emulate}`, enable it, and sweep with --running --sensor TOPIC"
        )
    sweeper = Sweeper(robot, args.muscles, args.active, args.seed, **given_settings(args, SweepSettings))
    require_new_bag(args.output)
    moves = f"these muscles will pull in turn, at levels of up to {sweeper.settings.highest:g}:"
    if args.running and not is_agreed(args, round(sweeper.seconds), moves, f"  {', '.join(sweeper.muscles)}", _WARNING):
        return 1

    def keep(rows: list[Row]) -> None:
        write(rows)
        show("Sweeping", sweeper.sampler.pulls / sweeper.pulls)

    with (
        noted_interrupts() as interrupts,
        progress_bar() as show,
        _limb(robot, args) as limb,
        sweep_bag(args.output, sweeper, limb) as write,
    ):
        try:
            status = 0 if sweeper.run(limb, keep, interrupts.copy) else INTERRUPTED
        except MyoloopError as error:
            print(f"myoloop {args.command}: ended early: {error}", file=sys.stderr)
            status = 1
    for note in sweeper.sampler.notes():
        print(f"Warning: {note}", file=sys.stderr)
    if count := sweeper.sampler.pulls:
        print(f"{count} of {sweeper.pulls} pulls are in {args.output}. To fit curves to them:")
        print(f"  myoloop recruitment fit {args.output} --robot {args.robot} -o FILE.npz")
    else:
        print("No sample was taken.")
    return status


@contextmanager
def _limb(robot: Robot, args: argparse.Namespace) -> Iterator[HeldLimb]:
    if args.running:
        from myoloop.ros.client import Client  # simulators work without ROS
        from myoloop.ros.held_graph import HeldGraph
        from myoloop.ros.watched_graph import babbling_node

        with babbling_node(args.running, ["--ros-args", *args.ros_args]) as node:
            yield HeldGraph(Client(node), robot, args.sensor)
    else:
        with simulated_loop(robot, args) as loop:
            yield HeldLoop(loop, args.sensor)
