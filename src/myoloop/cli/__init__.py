"""The `myoloop` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from myoloop.cli import babble, check, demo, fit_thermal, group, hardware, learn, learner, up
from myoloop.errors import MyoloopError

_COMMANDS = {
    "demo": demo,
    "up": up,
    "check": check,
    "hardware": hardware,
    "babble": babble,
    "group": group,
    "learn": learn,
    "learner": learner,
    "fit-thermal": fit_thermal,
}
_ERROR, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="myoloop", description="Real-time control for tendon-driven robots.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = str(module.__doc__).partition("\n")[0]
        layout = argparse.RawDescriptionHelpFormatter
        module.add_arguments(
            commands.add_parser(name, help=summary, description=module.__doc__, formatter_class=layout)
        )
    options = parser.parse_args(arguments)
    try:
        return _COMMANDS[options.command].run(options)
    except (MyoloopError, OSError) as error:
        print(f"myoloop {options.command}: {error}", file=sys.stderr)
        return _ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
