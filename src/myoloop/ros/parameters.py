"""ROS parameters, generated from the stages' settings."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from myoloop.errors import InputError, Refused, unknown
from myoloop.loop import Loop
from myoloop.settings import Group, Settings, declared, validated

PLANNER, PRESS = "planner", "press"  # nodes in other processes, and the start of their parameters' names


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


def declare_group(
    node: Node,
    name: str,
    present: Callable[[], Group],
    tune: Callable[[Group], object],
    check: Callable[[Group], object] = bool,
) -> None:
    """Declare `NAME.SETTING` for each of the `present` settings. `check` refuses new ones with an `InputError`."""
    prefix, group = f"{name}.", type(present())
    names = [prefix + key for key in group.model_fields]

    def changed(parameters: list[Parameter]) -> Group:
        changes = {x.name.removeprefix(prefix): x.value for x in parameters if x.name.startswith(prefix)}
        return validated(group, dict(present()) | changes)

    def validate(parameters: list[Parameter]) -> SetParametersResult:
        try:
            check(changed(parameters))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    for given in node._parameter_overrides:
        if given.startswith(prefix) and given not in names:
            node.get_logger().warning(f"ignoring {unknown('parameter', given, names)}")
    node.add_on_set_parameters_callback(validate)
    node.add_post_set_parameters_callback(lambda parameters: tune(changed(parameters)))
    try:
        for key, value in present():
            node.declare_parameter(prefix + key, value, describe(group, key, value))
    except ParameterException as error:
        raise InputError(str(error)) from None


def describe(group: type[Settings], setting: str, value: object) -> ParameterDescriptor:
    unit, description, low, high = declared(group, setting)
    descriptor = ParameterDescriptor(description=f"{description} ({unit})" if unit else description)
    if low is not None and high is not None:
        if isinstance(value, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
    return descriptor
