"""The dynamic body schema (Kawaharazuka et al., III-B2): what the sensors will read next, given a change of command."""

from myoloop.schema.dynamic.channels import Channels, load_channels
from myoloop.schema.dynamic.follower import Follower
from myoloop.schema.dynamic.goals import Cost, Forecast, Goal
from myoloop.schema.dynamic.learner import DynamicLearner
from myoloop.schema.dynamic.planner import Planner
from myoloop.schema.dynamic.schema import DynamicSchema, load_dynamic
from myoloop.schema.dynamic.trace import Trace
from myoloop.schema.dynamic.training import retrained, train_dynamic

__all__ = [
    "Channels",
    "Cost",
    "DynamicLearner",
    "DynamicSchema",
    "Follower",
    "Forecast",
    "Goal",
    "Planner",
    "Trace",
    "load_channels",
    "load_dynamic",
    "retrained",
    "train_dynamic",
]
