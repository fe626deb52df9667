"""Works out the nodes that the launch files start. It needs no launch, so tests can run it."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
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

# Each argument's default and description. An empty one leaves the parameter file's value alone.
ARGUMENTS = {
    'image': ('image', 'The camera topic, without /compressed.'),
    'params_file': ('', 'A parameter file. Other arguments override it. Empty means vlm.yaml.'),
    'overlay': ('false', 'Also draws the answers, on overlay/image.'),
    'namespace': ('', 'Namespace of the nodes.'),
    SIM_TIME: ('', 'Follows /clock.'),
    **{name: ('', spec.help) for name, spec in SPECS.items()},
}
DEMO_ARGUMENTS = ARGUMENTS | {
    'source': ('sample:slideshow', 'A bag, video, image, folder, camera device or sample:<name>.'),
    'overlay': ('true', ARGUMENTS['overlay'][1]),
}
# How alike a name must be to one of ours, to be taken for a typo.
_NEAR = 0.8


@dataclass(frozen=True)
class PlannedNode:
    """`image` is the topic that its own `image` is remapped to. Lists are given as JSON text."""

    executable: str
    parameters: dict[str, Any]
    image: str


@dataclass
class Plan:
    """What to start, and what to tell the user."""

    namespace: str
    nodes: list[PlannedNode] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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
        if _is_grouped(name, plan):
            typed[name] = given[name]
        elif near := difflib.get_close_matches(name, known, 1, _NEAR):
            hint = f'is not used by the vlm node. Did you mean {near[0]}?'
            plan.warnings.append(f'The argument {shown_name(name)} {hint}')
    # Given both, ROS would let a file's section for the node win over the arguments.
    texts = overlaid(from_file, typed)
    sim_time = own[SIM_TIME] or texts.get(SIM_TIME)
    clock = {SIM_TIME: Rule(bool).read(SIM_TIME, sim_time)} if sim_time else {}
    values = {name: typed_value(name, text) for name, text in texts.items() if name != SIM_TIME}
    plan.nodes.append(PlannedNode('vlm_node', _sendable(values) | clock, own['image']))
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


def _is_grouped(name: str, plan: Plan) -> bool:
    """Say whether it is a parameter of a check or a camera. Warn of one that only looks so."""
    group, dot, _ = name.partition('.')
    if not (dot and difflib.get_close_matches(group, GROUPS, 1, _NEAR)):
        return False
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
