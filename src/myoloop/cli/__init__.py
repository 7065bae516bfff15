"""The `myoloop` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from myoloop.cli import (
    babble,
    check,
    dashboard,
    demo,
    design,
    estimate,
    export,
    fit_thermal,
    group,
    hardware,
    inverse_statics,
    learn,
    learner,
    planner,
    press,
    recruitment,
    replay,
    report,
    up,
)
from myoloop.cli._options import add_commands
from myoloop.errors import MyoloopError

_COMMANDS = {
    "demo": demo,
    "up": up,
    "dashboard": dashboard,
    "replay": replay,
    "report": report,
    "export": export,
    "estimate": estimate,
    "check": check,
    "design": design,
    "hardware": hardware,
    "babble": babble,
    "group": group,
    "learn": learn,
    "learner": learner,
    "planner": planner,
    "press": press,
    "inverse-statics": inverse_statics,
    "recruitment": recruitment,
    "fit-thermal": fit_thermal,
}
_ERROR, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="myoloop", description="Real-time control for tendon-driven robots.")
    add_commands(parser, "command", _COMMANDS)
    options = parser.parse_args(arguments)
    try:
        return _COMMANDS[options.command].run(options)
    except (MyoloopError, OSError) as error:
        print(f"myoloop {options.command}: {error}", file=sys.stderr)
        return _ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
