"""Describes the ROS installation, for `doctor`."""

import importlib.util
import os

from rclpy.utilities import get_rmw_implementation_identifier

from vlm_genai_ros.ros.messages import bridge


def describe_ros() -> str:
    """Return the distribution and middleware, and which optional parts are there."""
    parts = [
        os.environ.get('ROS_DISTRO', 'from wheels'),
        get_rmw_implementation_identifier(),
        'cv_bridge works' if bridge() else 'no working cv_bridge',
        'vision_msgs found'
        if importlib.util.find_spec('vision_msgs')
        else 'no vision_msgs, so no ~/classification',
    ]
    return ', '.join(parts)
