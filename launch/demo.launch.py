"""Starts a sample camera, the vlm node and the overlay. The arguments of vlm.launch.py apply."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = 'vlm_genai_ros'


def generate_launch_description() -> LaunchDescription:
    """Play `source` in a loop, stamped as a live camera."""
    vlm = Path(get_package_share_directory(PACKAGE), 'launch', 'vlm.launch.py')
    source = ParameterValue(LaunchConfiguration('source'), value_type=str)
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                'source',
                default_value='sample:slideshow',
                description='A bag, video, image, folder, camera device or sample:<name>.',
            ),
            DeclareLaunchArgument('overlay', default_value='true'),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(vlm))),
            Node(
                package=PACKAGE,
                executable='source_node',
                namespace=LaunchConfiguration('namespace'),
                parameters=[{'source': source, 'loop': True, 'restamp': True}],
                remappings=[('image', LaunchConfiguration('image'))],
                output='screen',
            ),
        ]
    )
