"""Works out the nodes that the launch files start. It needs no launch, so tests can run it."""

import difflib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import (
    SIM_TIME,
    overlaid,
    shown_name,
    spec_for,
    typed_value,
)
from vlm_genai_ros.settings.fields import GROUPS, SPECS
from vlm_genai_ros.settings.params_file import NoSectionError, read_params
from vlm_genai_ros.settings.values import Rule

PACKAGE = 'vlm_genai_ros'
# Each argument's default and description. An empty one leaves the parameter file's value alone.
ARGUMENTS = {
    'image': ('image', 'The camera topic, without /compressed.'),
    'params_file': ('', 'A parameter file. Other arguments override it. Empty means vlm.yaml.'),
    'overlay': ('false', 'Also draws the answers, on overlay/image.'),
    'namespace': ('', 'Namespace of the nodes.'),
    'namespaced_tf': ('false', 'Listens to tf and tf_static in the namespace, as Nav2 does.'),
    SIM_TIME: ('', 'Follows /clock.'),
    **{name: ('', spec.help) for name, spec in SPECS.items()},
}
DEMO_ARGUMENTS = ARGUMENTS | {
    'source': ('sample:slideshow', 'A bag, video, image, folder, camera device or sample:<name>.'),
    'overlay': ('true', ARGUMENTS['overlay'][1]),
}
# How alike a name must be to one of ours, to be taken for a typo.
_NEAR = 0.8
# The arguments that launch reads itself.
_OF_LAUNCH = (
    'launch-prefix',
    'launch-prefix-filter',
    'emulate_tty',
    'sigterm_timeout',
    'sigkill_timeout',
    'ros_namespace',
)


@dataclass(frozen=True)
class PlannedNode:
    """`image` is the topic that its own `image` is remapped to. Lists are given as JSON text."""

    executable: str
    parameters: dict[str, Any]
    image: str
    has_namespaced_tf: bool = False

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """Each name in the node, with the topic that it stands for."""
        tf = [('/tf', 'tf'), ('/tf_static', 'tf_static')] if self.has_namespaced_tf else []
        return [('image', self.image), *tf]


@dataclass
class Plan:
    """What to start, and what to tell the user."""

    namespace: str
    nodes: list[PlannedNode] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_launched_directly(file: str, command_line: Sequence[str]) -> bool:
    """Say whether `ros2 launch` was given this very file, and not a user's of the same name.

    Launch includes even that file, and does not tell it who has included it.
    """
    if PACKAGE in command_line and Path(file).name in command_line:
        return True
    return os.path.realpath(file) in map(os.path.realpath, command_line)


def plan_launch(
    given: Mapping[str, Any], default_file: str, is_included: bool, is_demo: bool = False
) -> Plan:
    """Return the plan for all launch configurations, among which may be other packages' ones."""
    known = DEMO_ARGUMENTS if is_demo else ARGUMENTS
    own = {name: given.get(name) or default for name, (default, _) in known.items()}
    plan = Plan(own['namespace'])
    outer = '' if plan.namespace.startswith('/') else given.get('ros_namespace') or ''
    node = '/' + '/'.join(filter(None, f'{outer}/{plan.namespace}/vlm'.split('/')))
    from_file = _read(own['params_file'], default_file, node, is_included, plan)
    typed = {name: own[name] for name in SPECS if own[name]}
    for name in (name for name in given if name not in known):
        if _looks_grouped(name):
            if _is_grouped(name, plan):
                typed[name] = given[name]
        elif near := difflib.get_close_matches(name, known, 1, _NEAR):
            hint = f'is not used by the vlm node. Did you mean {near[0]}?'
            plan.warnings.append(f'The argument {shown_name(name)} {hint}')
        elif not is_included and name not in _OF_LAUNCH:
            plan.warnings.append(f'The argument {shown_name(name)} is not used by the vlm node.')
    # Given both, ROS would let a file's section for the node win over the arguments.
    texts = overlaid(from_file, typed)
    sim_time = own[SIM_TIME] or texts.get(SIM_TIME)
    clock = {SIM_TIME: Rule(bool).read(SIM_TIME, sim_time)} if sim_time else {}
    values = {name: typed_value(name, text) for name, text in texts.items() if name != SIM_TIME}
    own_tf = Rule(bool).read('namespaced_tf', own['namespaced_tf'])
    plan.nodes.append(PlannedNode('vlm_node', _sendable(values) | clock, own['image'], own_tf))
    topic, view = _first_camera(values)
    image = own['image'] if topic == 'image' else topic
    if Rule(bool).read('overlay', own['overlay']):
        plan.nodes.append(PlannedNode('overlay_node', view | clock, image))
    if is_demo:
        playing = {'source': own['source'], 'loop': True, 'restamp': True}
        transport = 'compressed' if image.endswith('/compressed') else view['image_transport']
        plan.nodes.append(
            PlannedNode('source_node', playing | {'image_transport': transport}, image)
        )
    return plan


def _read(file: str, default: str, node: str, is_included: bool, plan: Plan) -> dict[str, Any]:
    """In a bringup, `params_file` may have been set for another package, such as Nav2."""
    if file and is_included:
        try:
            if (values := read_params(file, node)).keys() - {SIM_TIME}:
                return values
        except NoSectionError:
            values = {}
        plan.warnings.append(f'{file} has no parameters for {node}, so it starts with {default}.')
        return read_params(default, node) | values
    return read_params(file or default, node)


def _looks_grouped(name: str) -> bool:
    group, dot, _ = name.partition('.')
    return bool(dot and difflib.get_close_matches(group, GROUPS, 1, _NEAR))


def _is_grouped(name: str, plan: Plan) -> bool:
    """Say whether a name that looks so is a parameter of a check or a camera. Warn if not."""
    group = name.partition('.')[0]
    try:
        if group not in GROUPS:
            raise InputError(f'Did you mean {difflib.get_close_matches(group, GROUPS)[0]}?')
        spec_for(name)
    except InputError as error:
        plan.warnings.append(f'The argument {shown_name(name)} is not used. {error}')
        return False
    return True


def _first_camera(values: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the topic and the overlay's parameters, so that it shows what the model sees."""
    camera = next(iter(values.get('camera_names', ())), '')
    parameters = {'camera': camera}
    for name in ('image_transport', 'image_reliability', 'rotation'):
        own = values.get(f'cameras.{camera}.{name}')
        parameters[name] = typed_value(name, values.get(name) if own is None else own)
    return values.get(f'cameras.{camera}.topic') or 'image', parameters


def _sendable(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value is not None
    }
