"""Deserializes the few message types that are read from bags."""

from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vlm_genai_ros.sources.bags.storage import Message, decompress_message
from vlm_genai_ros.sources.messages import DETECTIONS, TF_TYPES, TRANSPORT_TYPES

ENCODINGS = ('cdr', 'ros1')
# Bags before Iron hold no definitions, and rosbags knows only the standard ones.
_OTHER_TYPES = {
    TRANSPORT_TYPES['ffmpeg']: 'std_msgs/Header header\nint32 width\nint32 height\n'
    'string encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data',
    TRANSPORT_TYPES['foxglove']: 'builtin_interfaces/Time timestamp\nstring frame_id\n'
    'uint8[] data\nstring format',
    **dict.fromkeys(TF_TYPES, 'geometry_msgs/TransformStamped[] transforms'),
    'vision_msgs/msg/Point2D': 'float64 x\nfloat64 y',
    'vision_msgs/msg/Pose2D': 'Point2D position\nfloat64 theta',
    'vision_msgs/msg/BoundingBox2D': 'Pose2D center\nfloat64 size_x\nfloat64 size_y',
    'vision_msgs/msg/ObjectHypothesis': 'string class_id\nfloat64 score',
    'vision_msgs/msg/ObjectHypothesisWithPose': 'ObjectHypothesis hypothesis\n'
    'geometry_msgs/PoseWithCovariance pose',
    'vision_msgs/msg/Detection2D': 'std_msgs/Header header\nObjectHypothesisWithPose[] results\n'
    'BoundingBox2D bbox\nstring id',
    DETECTIONS: 'std_msgs/Header header\nDetection2D[] detections',
}
# Up to Foxy, a detection also held its picture, and a hypothesis was laid out in another way.
_EARLY_DETECTION = (
    'std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\n'
    'sensor_msgs/Image source_img'
)
_ROS1_TYPES = {
    'vision_msgs/msg/Detection2D': _EARLY_DETECTION,
    'vision_msgs/msg/ObjectHypothesis': 'int64 class_id\nfloat64 score',
}
_FOXY_TYPES = {
    'vision_msgs/msg/Detection2D': f'{_EARLY_DETECTION}\nbool is_tracking\nstring tracking_id'
}
_MOST_PADDING = 32


@cache
def typestore(encoding: str, foxy: bool = False) -> Any:
    """Return rosbags' types for an encoding, with those of other packages added."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == 'ros1' else Stores.LATEST)
    earlier = _ROS1_TYPES if encoding == 'ros1' else _FOXY_TYPES if foxy else {}
    for name, definition in (_OTHER_TYPES | earlier).items():
        if name not in store.types:
            store.register(get_types_from_msg(definition, name))
    return store


def deserialized(message: Message) -> Any:
    """Return the message's object, or None if it is damaged."""
    found = _read(message, typestore(message.topic.encoding))
    if found is None and message.topic.type == DETECTIONS:
        return _read(message, typestore(message.topic.encoding, foxy=True))
    return found


def _read(message: Message, store: Any) -> Any:
    read = store.deserialize_ros1 if message.topic.encoding == 'ros1' else store.deserialize_cdr
    with suppress(Exception):
        data = memoryview(decompress_message(message.data))
        # ROS ignores what follows a message, and rosbags does not. RealSense's recorder adds a
        # field there, and some middlewares pad.
        for extra in range(_MOST_PADDING + 1):
            with suppress(Exception):
                return read(data[: len(data) - extra], message.topic.type)
    return None
