"""Reads frames and poses out of ROS messages, whether rclpy or rosbags made them."""

from typing import Any

import numpy as np

from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame, Image, RawImage
from vlm_genai_ros.core.record import Pose

# The message type of each `image_transport`.
TRANSPORT_TYPES = {
    'raw': 'sensor_msgs/msg/Image',
    'compressed': 'sensor_msgs/msg/CompressedImage',
    'ffmpeg': 'ffmpeg_image_transport_msgs/msg/FFMPEGPacket',
    'foxglove': 'foxglove_msgs/msg/CompressedVideo',
}
POSE_TYPES = (
    'nav_msgs/msg/Odometry',
    'geometry_msgs/msg/PoseStamped',
    'geometry_msgs/msg/PoseWithCovarianceStamped',
)


def frame_of(message: Any, received: int, data: np.ndarray | None = None) -> Frame:
    """Wrap a message of `TRANSPORT_TYPES`. Raw pixels are viewed, through `data` if given."""
    image: Image
    if hasattr(message, 'step'):
        data = np.frombuffer(message.data, np.uint8) if data is None else data
        shape = (message.width, message.height, message.step)
        image = RawImage(message.encoding, *shape, data, bool(message.is_bigendian))
    else:
        label = message.format if hasattr(message, 'format') else message.encoding
        image = CompressedImage(label, bytes(message.data))
    if header := getattr(message, 'header', None):
        return Frame(image, _nanoseconds(header.stamp), header.frame_id, received)
    return Frame(image, _nanoseconds(message.timestamp), message.frame_id, received)


def pose_of(message: Any) -> tuple[int, Pose]:
    """Return the header's stamp, in nanoseconds, and the pose of a message of `POSE_TYPES`."""
    pose = getattr(message.pose, 'pose', message.pose)
    position = tuple(float(getattr(pose.position, axis)) for axis in 'xyz')
    orientation = tuple(float(getattr(pose.orientation, axis)) for axis in 'xyzw')
    return _nanoseconds(message.header.stamp), Pose(message.header.frame_id, position, orientation)


def _nanoseconds(time: Any) -> int:
    return int(time.sec * SECOND + time.nanosec)
