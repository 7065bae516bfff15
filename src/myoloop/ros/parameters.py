"""ROS parameters, generated from the stages' settings."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from myoloop.errors import InputError, Refused
from myoloop.loop import Loop
from myoloop.settings import Settings, declared

PLANNER = "planner"  # a node in another process, and the start of its parameters' names


class StageParameters:
    """Declares `STAGE.SETTING` on a node for each setting of some stages, and turns each change into a `Tune`."""

    def __init__(self, node: Node, loop: Loop, stages: Iterable[str]) -> None:
        self._loop = loop
        self._stages = {name: loop.controller.stages[name] for name in stages}
        self._unsent: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        node.add_on_set_parameters_callback(self._validate)
        node.add_post_set_parameters_callback(self._accept)
        for stage in self._stages.values():
            for setting, value in stage.settings.items():
                try:
                    node.declare_parameter(
                        f"{stage.name}.{setting}", value, describe(stage.declaration, setting, value)
                    )
                except ParameterException as error:
                    raise InputError(f"{node.get_name()}: {error}") from None
        self._unsent.clear()  # all but those that were given at the start are in force already
        self._accept([node.get_parameter(name) for name in node._parameter_overrides if node.has_parameter(name)])
        self.send()

    def send(self) -> None:
        """Queue the accepted changes. If the queue is full, they are kept for the next call."""
        if self._unsent:
            with suppress(Refused):
                for stage in list(self._unsent):
                    self._loop.tune(stage, self._unsent[stage])
                    del self._unsent[stage]

    def _validate(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            for stage, changes in self._by_stage(parameters).items():
                self._stages[stage].checked(changes)
        except Refused as refusal:
            return SetParametersResult(successful=False, reason=str(refusal))
        return SetParametersResult(successful=True)

    def _accept(self, parameters: list[Parameter]) -> None:
        for stage, changes in self._by_stage(parameters).items():
            self._unsent[stage] |= changes

    def _by_stage(self, parameters: list[Parameter]) -> dict[str, dict[str, Any]]:
        changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for parameter in parameters:
            stage, _, setting = parameter.name.partition(".")
            if stage in self._stages:
                changes[stage][setting] = parameter.value
        return changes


def describe(group: type[Settings], setting: str, value: object) -> ParameterDescriptor:
    unit, description, low, high = declared(group, setting)
    descriptor = ParameterDescriptor(description=f"{description} ({unit})" if unit else description)
    if low is not None and high is not None:
        if isinstance(value, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
    return descriptor
