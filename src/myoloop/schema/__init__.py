"""Body schemas: what a robot has learned of how its angles, tensions and lengths go together."""

from myoloop.schema.body_schema import BodySchema
from myoloop.schema.kinds import load_schema
from myoloop.schema.learner import Learner
from myoloop.schema.recording import Recorder, Recording
from myoloop.schema.samples import Samples
from myoloop.schema.schema import Schema

__all__ = ["BodySchema", "Learner", "Recorder", "Recording", "Samples", "Schema", "load_schema"]
