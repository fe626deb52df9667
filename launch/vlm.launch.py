"""Starts the vlm node, and optionally the overlay. Each top-level parameter is an argument."""

import json
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from vlm_genai_ros.settings.configuration import overlaid, typed_value
from vlm_genai_ros.settings.fields import SPECS
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.settings.values import Rule

PACKAGE = 'vlm_genai_ros'


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. An empty one leaves the parameter file's value alone."""
    config = Path(get_package_share_directory(PACKAGE), 'config', 'vlm.yaml')
    arguments = {
        'image': ('image', 'The camera topic, without /compressed.'),
        'params_file': (str(config), 'A parameter file. Other arguments override it.'),
        'overlay': ('false', 'Also draws the answers, on overlay/image.'),
        'namespace': ('', 'Namespace of the nodes.'),
        'use_sim_time': ('', 'Follows /clock.'),
        **{name: ('', spec.help) for name, spec in SPECS.items()},
    }
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    outer = '' if given['namespace'].startswith('/') else given.get('ros_namespace') or ''
    full_name = '/' + '/'.join(filter(None, f'{outer}/{given["namespace"]}/vlm'.split('/')))
    # Given both, ROS would let a file's section for the node win over the arguments.
    file = given['params_file']
    texts = overlaid(read_params(file, full_name), {n: given[n] for n in SPECS if given[n]})
    from_file = texts.pop('use_sim_time', '')
    values = {name: typed_value(name, text) for name, text in texts.items()}
    clock = {}
    if sim_time := given['use_sim_time'] or from_file:
        clock['use_sim_time'] = Rule(bool).read('use_sim_time', sim_time)

    def node(executable: str, parameters: dict[str, Any], image: str) -> Node:
        return Node(
            package=PACKAGE,
            executable=executable,
            namespace=given['namespace'],
            parameters=[_as_typed(parameters | clock)],
            remappings=[('image', image)],
            output='screen',
        )

    nodes = [node('vlm_node', values, given['image'])]
    if Rule(bool).read('overlay', given['overlay']):
        topic, parameters = _first_camera(values)
        image = given['image'] if topic == 'image' else topic
        nodes.append(node('overlay_node', parameters, image))
    return nodes


def _first_camera(values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the topic and the overlay's parameters, so that it shows what the model sees."""
    camera = next(iter(values.get('camera_names', ())), '')
    parameters = {'camera': camera}
    for name in ('image_transport', 'image_reliability', 'rotation'):
        own = values.get(f'cameras.{camera}.{name}')
        parameters[name] = typed_value(name, values.get(name) if own is None else own)
    return values.get(f'cameras.{camera}.topic') or 'image', parameters


def _as_typed(values: dict[str, Any]) -> dict[str, Any]:
    """Keep launch from reading text as YAML, which would cut a prompt at a # or a colon."""
    texts = {
        name: json.dumps(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value is not None
    }
    return {name: ParameterValue(value, value_type=type(value)) for name, value in texts.items()}
