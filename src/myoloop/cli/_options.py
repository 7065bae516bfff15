"""Options that several commands have: commands of their own, a group of settings, and a file to write."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from myoloop.errors import InputError
from myoloop.settings import Settings, declared


def add_commands(parser: argparse.ArgumentParser, key: str, modules: Mapping[str, ModuleType]) -> None:
    """A module's docstring is its help. The name that is chosen is stored under `key`."""
    commands = parser.add_subparsers(dest=key, required=True, metavar=key.upper())
    for name, module in modules.items():
        summary = str(module.__doc__).partition("\n")[0]
        layout = argparse.RawDescriptionHelpFormatter
        module.add_arguments(
            commands.add_parser(name, help=summary, description=module.__doc__, formatter_class=layout)
        )


def add_settings(parser: argparse.ArgumentParser, group: type[Settings]) -> None:
    for name, field in group.model_fields.items():
        unit, meaning, *_ = declared(group, name)
        kind, text = type(field.default), f"{meaning[0].lower()}{meaning[1:]} (default: {field.default:g})"
        metavar = unit.upper() or ("N" if kind is int else "X")
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text.replace("%", "%%"))


def given_settings(args: argparse.Namespace, group: type[Settings]) -> dict[str, float]:
    return {name: value for name in group.model_fields if (value := getattr(args, name)) is not None}


def require_writable(path: Path, may_exist: bool) -> None:
    """Refuse now what could not be saved at the end."""
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: cannot be written: it must be a file in a folder that exists, and is writable")
    if path.exists() and not may_exist:
        raise InputError(f"{path}: it exists already; choose another name, or add --overwrite")
