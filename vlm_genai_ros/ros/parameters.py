"""Shows the settings as ROS parameters, and takes changes to them."""

import logging
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.ros.redaction import learn_secrets, shown
from vlm_genai_ros.settings.configuration import (
    SIM_TIME,
    at_startup,
    changed,
    flatten,
    remarks_on_change,
    spec_for,
)
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import belongs_to_ros, beside
from vlm_genai_ros.settings.specs import Spec
from vlm_genai_ros.things.background import in_time

_log = logging.getLogger(__name__)
_ARRAYS = {str: Parameter.Type.STRING_ARRAY, float: Parameter.Type.DOUBLE_ARRAY}
# Takes new settings and the names that were set, on a thread of its own, and changes nothing. It
# raises `InputError`, or returns the function that applies them.
Prepare = Callable[[Settings, Collection[str]], Callable[[], None]]


class OverridesNode(Node):
    """A node that knows its start-up values without declaring them, which would publish a key."""

    def __init__(self, name: str) -> None:
        self.overrides: dict[str, Any] = {}
        self._constructing = True
        Node.__init__(self, name, automatically_declare_parameters_from_overrides=True)
        self._constructing = False

    def declare_parameters(
        self, namespace: str, parameters: Sequence[Any], ignore_override: bool = False
    ) -> list[Parameter]:
        """Declare parameters, but only note those that rclpy's constructor declares for us."""
        if self._constructing and ignore_override:
            self.overrides = {name: value for name, value, _ in parameters}
            return []
        return Node.declare_parameters(self, namespace, parameters, ignore_override)


class Parameters:
    """Handles changes before rclpy stores them. An on-set callback would come too late.

    From here one change can clear another parameter or declare a new camera's, on Humble too,
    and a key never reaches the store or /parameter_events.
    """

    def __init__(
        self, node: OverridesNode, prepare: Prepare, meanwhile: Callable[[], None]
    ) -> None:
        self._node = node
        self._prepare = prepare
        self._meanwhile = meanwhile
        self._shown: dict[str, Any] = {}
        learn_secrets(node.overrides)
        self.settings = in_time(
            'the parameters', lambda: at_startup(self._located(_ours(node.overrides)))
        )
        self._show(())

    def set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        """Take all of the changes or none. What cannot take effect is pointed out."""
        updates = {p.name: p.value for p in parameters if not belongs_to_ros(p.name)}
        others = [p for p in parameters if belongs_to_ros(p.name)]
        before = self.settings

        def check() -> tuple[Settings, Callable[[], None]]:
            settings = changed(before, self._located(updates))
            if simulated := [bool(p.value) for p in others if p.name == SIM_TIME]:
                settings = replace(settings, use_sim_time=simulated[-1])
            return settings, self._prepare(settings, updates)

        try:
            learn_secrets(updates)
            settings, apply = in_time(', '.join(updates), check, self._meanwhile)
            if others and not (result := self._store(others)).successful:
                return result
            apply()
            self.settings = settings
            self._show(updates)
        except Exception as error:
            return SetParametersResult(successful=False, reason=shown(describe(error)))
        if note := ' '.join(remarks_on_change(before, settings)):
            _log.warning('%s', note)
        return SetParametersResult(successful=True, reason=note)

    def _located(self, values: Mapping[str, Any]) -> dict[str, Any]:
        # ROS reads these files itself, and does not say which value came from which.
        for flag, file in reversed(list(pairwise(sys.argv))):
            if flag == '--params-file':
                values = beside(file, values)
        return dict(values)

    def _show(self, touched: Collection[str]) -> None:
        values = flatten(self.settings)
        batch = []
        for name in self._shown.keys() - values.keys():
            self._node.undeclare_parameter(name)
        for name, value in values.items():
            if name not in self._shown:
                descriptor = _descriptor(spec_for(name))
                self._node.declare_parameter(name, None, descriptor, ignore_override=True)
            if name in touched or self._shown.get(name) != value:
                kind = _ARRAYS[spec_for(name).rule.kind] if isinstance(value, tuple) else None
                batch.append(Parameter(name, kind, list(value) if kind else value))
        self._shown = values
        if batch:
            self._store(batch)

    def _store(self, parameters: list[Parameter]) -> SetParametersResult:
        return Node.set_parameters_atomically(self._node, parameters)


def _ours(overrides: Mapping[str, Any]) -> dict[str, Any]:
    values = {SIM_TIME: overrides.get(SIM_TIME)}
    for name, value in overrides.items():
        if not belongs_to_ros(name):
            try:
                spec_for(name)
                values[name] = value
            except InputError as error:
                _log.warning('%s', error)
    return values


def _descriptor(spec: Spec) -> ParameterDescriptor:
    # With a fixed type, ROS would refuse `frame_rate 2`, and `prompt yes` without saying why.
    return ParameterDescriptor(
        description=spec.help,
        additional_constraints=f'a list of {spec.list_of}'
        if spec.is_list
        else spec.rule.describe(),
        dynamic_typing=True,
    )


class SimpleParameters:
    """The few parameters of a helper node, each with a default, a rule and a description."""

    def __init__(self, node: Node, specs: Mapping[str, Spec], read_only: bool = False) -> None:
        self._node = node
        self._specs = specs
        for name, spec in specs.items():
            descriptor = _descriptor(spec)
            descriptor.read_only = read_only
            node.declare_parameter(name, spec.default, descriptor)
            self.get(name)
        node.add_on_set_parameters_callback(self._check)

    def get(self, name: str) -> Any:
        """Return the current value, in its type."""
        return self._specs[name].rule.read(name, self._node.get_parameter(name).value)

    def _check(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                if spec := self._specs.get(parameter.name):
                    spec.rule.read(parameter.name, parameter.value)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
