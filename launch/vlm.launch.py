"""Starts the vlm node, and optionally the overlay. Each top-level parameter is an argument."""

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from vlm_genai_ros.core.configuration import overlaid, typed_value
from vlm_genai_ros.core.params_file import read_params
from vlm_genai_ros.core.settings import SPECS
from vlm_genai_ros.core.values import Rule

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
    typed = {name: typed_value(name, given[name]) for name in SPECS if given[name]}
    clock = {}
    if given['use_sim_time']:
        clock['use_sim_time'] = Rule(bool).read('use_sim_time', given['use_sim_time'])
    file = Path(given['params_file']).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f'params_file: there is no file {file}.')

    def node(executable: str, parameters: list[Any], image: str) -> Node:
        return Node(
            package=PACKAGE,
            executable=executable,
            namespace=given['namespace'],
            parameters=parameters,
            remappings=[('image', image)],
            output='screen',
        )

    nodes = [node('vlm_node', [file, _as_typed(overlaid({}, typed) | clock)], given['image'])]
    if Rule(bool).read('overlay', given['overlay']):
        topic, parameters = _first_camera(overlaid(read_params(file), typed))
        image = given['image'] if topic == 'image' else topic
        nodes.append(node('overlay_node', [_as_typed(parameters | clock)], image))
    return nodes


def _first_camera(values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the topic and the overlay's parameters, so that it shows what the model sees."""
    camera = next(iter(typed_value('camera_names', values.get('camera_names'))), '')
    parameters = {'camera': camera}
    for name in ('image_transport', 'image_reliability', 'rotation'):
        own = values.get(f'cameras.{camera}.{name}')
        parameters[name] = typed_value(name, own or values.get(name))
    return values.get(f'cameras.{camera}.topic') or 'image', parameters


def _as_typed(values: dict[str, Any]) -> dict[str, Any]:
    """Keep launch from reading text as YAML, which would cut a prompt at a # or a colon."""
    texts = {
        name: f'[{",".join(value)}]' if isinstance(value, tuple) else value
        for name, value in values.items()
    }
    return {name: ParameterValue(value, value_type=type(value)) for name, value in texts.items()}
