"""Finding out, away from the robot, whether its controller would take a schema."""

from pathlib import Path
from typing import cast

from myoloop.body.robot import Robot
from myoloop.control.controller import Controller
from myoloop.errors import InputError, Refused
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.kinds import load_schema
from myoloop.schema.storage import read_schema


def objection(schema: BodySchema) -> str | None:
    """Why a controller would refuse it, if one would."""
    spare = Controller(schema.robot.variant(control={}), dt=0.001)  # the settings may be of the user's own reflexes
    try:
        spare.submit(schema.adoption())
    except Refused as refusal:
        return str(refusal)
    return None


def load_adoptable(path: Path, robot: Robot) -> BodySchema:
    """Open a schema for the controller. The kind is looked at first, since opening another would import torch."""
    if (kind := read_schema(path, robot).kind) != BodySchema.kind:
        raise InputError(f"{path}: a schema of kind `{kind}` cannot run on the tick; only kind `{BodySchema.kind}` can")
    schema = cast(BodySchema, load_schema(path, robot))
    if reason := objection(schema):
        raise InputError(f"{path}: {reason}")
    return schema
