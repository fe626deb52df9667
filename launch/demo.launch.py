"""Starts a sample camera, the vlm node and the overlay. The arguments of vlm.launch.py apply."""

from launch import LaunchDescription

from vlm_genai_ros.ros.launch_actions import describe_launch


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes."""
    return describe_launch(__file__, is_demo=True)
