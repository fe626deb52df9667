"""Reads frames, poses and the like out of ROS messages, whether rclpy or rosbags made them."""

import re
from typing import Any

import numpy as np

from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame, Image, RawImage
from vlm_genai_ros.core.geometry import Detected, Detections, Transform
from vlm_genai_ros.core.record import Pose

# The message type of each `image_transport`.
TRANSPORT_TYPES = {
    'raw': 'sensor_msgs/msg/Image',
    'compressed': 'sensor_msgs/msg/CompressedImage',
    'ffmpeg': 'ffmpeg_image_transport_msgs/msg/FFMPEGPacket',
    'foxglove': 'foxglove_msgs/msg/CompressedVideo',
}
DEPTH_TYPES = (TRANSPORT_TYPES['raw'], TRANSPORT_TYPES['compressed'])
POSE_TYPES = (
    'nav_msgs/msg/Odometry',
    'geometry_msgs/msg/PoseStamped',
    'geometry_msgs/msg/PoseWithCovarianceStamped',
)
CAMERA_INFO = 'sensor_msgs/msg/CameraInfo'
DETECTIONS = 'vision_msgs/msg/Detection2DArray'
TF_TYPES = ('tf2_msgs/msg/TFMessage', 'tf/msg/tfMessage')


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
    return _nanoseconds(message.header.stamp), _pose(
        message.header, pose.position, pose.orientation
    )


def transforms_of(message: Any, is_static: bool) -> list[Transform]:
    """Return the transforms of a message of `TF_TYPES`."""
    return [
        Transform(
            each.child_frame_id,
            None if is_static else _nanoseconds(each.header.stamp),
            _pose(each.header, each.transform.translation, each.transform.rotation),
        )
        for each in message.transforms
    ]


def detections_of(message: Any) -> Detections:
    """Return each detection, under the header of their frame."""
    # Some detectors stamp only their detections.
    headers = [message.header, *(each.header for each in message.detections)]
    header = next((each for each in headers if _nanoseconds(each.stamp)), message.header)
    found = tuple(map(_detected, message.detections))
    return Detections(_nanoseconds(header.stamp), header.frame_id, found)


def info_topic(image_topic: str) -> str:
    """Return the `camera_info` beside an image topic, which may name its transport."""
    return re.sub(r'[^/]*$', 'camera_info', base_topic(image_topic), count=1)


def base_topic(image_topic: str) -> str:
    """Return an image topic without its transport."""
    return re.sub(r'/(compressed|compressedDepth|ffmpeg|foxglove)$', '', image_topic)


def stamp_of(message: Any) -> int:
    """Return the stamp in a message's header, in nanoseconds."""
    return _nanoseconds(message.header.stamp)


def _detected(detection: Any) -> Detected:
    box = detection.bbox
    x = box.center.position.x
    y = box.center.position.y
    pixels = (x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2)
    hypotheses = (result.hypothesis for result in detection.results)
    if best := max(hypotheses, key=lambda each: each.score, default=None):
        return Detected(str(best.class_id), float(best.score), pixels)
    return Detected('', pixels=pixels)


def _pose(header: Any, position: Any, orientation: Any) -> Pose:
    return Pose(
        header.frame_id,
        tuple(float(getattr(position, axis)) for axis in 'xyz'),
        tuple(float(getattr(orientation, axis)) for axis in 'xyzw'),
    )


def _nanoseconds(time: Any) -> int:
    return int(time.sec * SECOND + time.nanosec)
