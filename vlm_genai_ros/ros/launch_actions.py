"""Turns a plan into the actions of ROS 2 launch."""

import sys
from pathlib import Path

import launch.logging
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from vlm_genai_ros.ros.launching import (
    ARGUMENTS,
    DEMO_ARGUMENTS,
    PACKAGE,
    is_launched_directly,
    plan_launch,
)


def describe_launch(file: str, is_demo: bool = False) -> LaunchDescription:
    """Return the description of one of our launch files."""
    is_included = not is_launched_directly(file, sys.argv)
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in (DEMO_ARGUMENTS if is_demo else ARGUMENTS).items()
    ]
    start = OpaqueFunction(function=_nodes, args=[is_included, is_demo])
    # The group keeps our defaults from the launch files that are included after this one.
    return LaunchDescription([GroupAction([*declarations, start])])


def _nodes(context: LaunchContext, is_included: bool, is_demo: bool) -> list[Node]:
    default = str(Path(get_package_share_directory(PACKAGE), 'config', 'vlm.yaml'))
    plan = plan_launch(context.launch_configurations, default, is_included, is_demo)
    for text in plan.warnings:
        launch.logging.get_logger(PACKAGE).warning(text)
    return [
        Node(
            package=PACKAGE,
            executable=node.executable,
            namespace=plan.namespace,
            # Without its type, launch reads text as YAML, and cuts a prompt at a # or a colon.
            parameters=[
                {
                    name: ParameterValue(v, value_type=type(v))
                    for name, v in node.parameters.items()
                }
            ],
            remappings=node.remappings,
            output='screen',
        )
        for node in plan.nodes
    ]
