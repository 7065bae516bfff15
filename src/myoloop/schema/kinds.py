"""The kinds of schema by name, and opening a stored one."""

import importlib
from os import PathLike

from myoloop.body.robot import Robot
from myoloop.errors import InputError, unknown
from myoloop.extras import needs
from myoloop.schema.schema import Schema
from myoloop.schema.storage import read_schema

DYNAMIC = "dynamic"  # a kind of file, which `load_dynamic` opens
# Imported when asked for, since the networks need torch.
KINDS = {
    "body": "body_schema:BodySchema",
    "autoencoder": "autoencoder:Autoencoder",
    "angles": "direct_maps:AngleMap",
    "angles_tensions": "direct_maps:AngleTensionMap",
}


def schema_kind(name: str) -> type[Schema]:
    if name not in KINDS:
        raise InputError(unknown("kind of schema", name, KINDS))
    module, _, kind = KINDS[name].partition(":")
    with needs("learn"):
        return getattr(importlib.import_module(f"myoloop.schema.{module}"), kind)


def is_dynamic(path: str | PathLike[str], robot: Robot) -> bool:
    return read_schema(path, robot).kind == DYNAMIC


def load_schema(path: str | PathLike[str], robot: Robot) -> Schema:
    """Open a saved schema. Muscles that the robot has gained since then start from their geometry."""
    stored = read_schema(path, robot)
    if stored.kind == DYNAMIC:
        raise InputError(f"{path}: it is a dynamic body schema, for `myoloop planner`; a static one is needed here")
    try:
        return schema_kind(stored.kind).from_arrays(robot, stored.arrays, stored.muscles)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: a damaged body schema ({type(error).__name__}: {error})") from None
