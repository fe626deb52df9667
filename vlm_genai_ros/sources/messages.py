"""Reads frames, poses and the like out of ROS messages, whether rclpy or rosbags made them."""

import re
from typing import Any

import numpy as np

from vlm_genai_ros.core.frames import SECOND, CompressedImage, Frame, Image, RawImage
from vlm_genai_ros.core.geometry import Calibration, Detections, Transform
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
    """Return the likeliest class of each detection, under the header of their frame."""
    classes = frozenset(
        str(max((r.hypothesis for r in each.results), key=lambda h: h.score).class_id)
        if each.results
        else ''
        for each in message.detections
    )
    # Some detectors stamp only their detections.
    headers = [message.header, *(each.header for each in message.detections)]
    header = next((each for each in headers if _nanoseconds(each.stamp)), message.header)
    return Detections(_nanoseconds(header.stamp), header.frame_id, classes)


def info_topic(image_topic: str) -> str:
    """Return the `camera_info` beside an image topic, which may name its transport."""
    base = re.sub(r'/(compressed|compressedDepth|ffmpeg|foxglove)$', '', image_topic)
    return re.sub(r'[^/]*$', 'camera_info', base, count=1)


def calibration_of(message: Any, image_topic: str) -> Calibration | None:
    """Return a `CameraInfo` as it holds for an image topic. An uncalibrated one gives None."""
    # ROS 1 has capitals.
    matrix, projection, distortion = (
        tuple(map(float, getattr(message, name if hasattr(message, name) else name.upper())))
        for name in 'kpd'
    )
    is_fisheye = message.distortion_model in ('equidistant', 'fisheye', 'kannala_brandt')
    if re.search(r'(?<![a-z])rect(ified)?(?![a-z])', image_topic) and projection[0]:
        matrix = (*projection[0:3], *projection[4:7], 0, 0, 1)
        distortion = ()
        is_fisheye = False
    length = 4 if is_fisheye else next((n for n in (4, 5, 8, 12) if n >= len(distortion)), 14)
    roi = message.roi
    view = (roi.x_offset, roi.y_offset, roi.width or message.width, roi.height or message.height)
    if not (
        matrix[0] > 0
        and matrix[4] > 0
        and all(view[2:])
        and np.isfinite(matrix + distortion).all()
    ):
        return None
    distortion = (*distortion, *[0.0] * length)[:length]
    return Calibration(message.header.frame_id, view, matrix, distortion, is_fisheye)


def _pose(header: Any, position: Any, orientation: Any) -> Pose:
    return Pose(
        header.frame_id,
        tuple(float(getattr(position, axis)) for axis in 'xyz'),
        tuple(float(getattr(orientation, axis)) for axis in 'xyzw'),
    )


def _nanoseconds(time: Any) -> int:
    return int(time.sec * SECOND + time.nanosec)
