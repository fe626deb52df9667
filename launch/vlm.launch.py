"""Starts the vlm node, and optionally the overlay. Each parameter is an argument."""

from launch import LaunchDescription

from vlm_genai_ros.ros.launch_actions import describe_launch


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments, and start the nodes."""
    return describe_launch(__file__)
