"""Converts between ROS image messages and frames."""

import logging
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs import msg
from std_msgs.msg import Header

from vlm_genai_ros.core.frames import SECOND, DeferredImage, Frame, Image, RawImage
from vlm_genai_ros.imaging.pictures import from_rgb
from vlm_genai_ros.ros.subscriptions import message_class
from vlm_genai_ros.sources.messages import TRANSPORT_TYPES, frame_of

_log = logging.getLogger(__name__)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
IMAGE_TYPES = {'raw': msg.Image, 'compressed': msg.CompressedImage}


def message_type(transport: str) -> Any:
    """Return a transport's message class. Those of video are in packages that may be absent."""
    return message_class(TRANSPORT_TYPES[transport], f'image_transport {transport}')


def to_frame(message: Any, received: int) -> Frame:
    """Wrap a message of any transport. Raw pixels are not copied."""
    pixels = _bytes_of(message) if isinstance(message, msg.Image) else None
    return frame_of(message, received, pixels)


def to_message(image: Image, stamp: int, frame_id: str) -> msg.Image | msg.CompressedImage:
    """Return the message for an image."""
    image = from_rgb(image.to_rgb()) if isinstance(image, DeferredImage) else image
    header = to_header(stamp, frame_id)
    message: msg.Image | msg.CompressedImage
    if isinstance(image, RawImage):
        message = msg.Image(header=header, encoding=image.encoding, step=image.step)
        message.width = image.width
        message.height = image.height
        message.is_bigendian = int(image.big_endian)
    else:
        message = msg.CompressedImage(header=header, format=image.format)
    # Assigning to the field would check every byte in Python.
    message.data.frombytes(memoryview(image.data))  # type: ignore[arg-type]
    return message


def to_header(stamp: int, frame_id: str) -> Header:
    """Return a header for a stamp in nanoseconds."""
    return Header(stamp=Time(sec=stamp // SECOND, nanosec=stamp % SECOND), frame_id=frame_id)


def sendable(text: str) -> str:
    """Replace what a ROS string cannot hold."""
    return text.replace('\0', ' ').encode(errors='replace').decode()


def _bytes_of(message: msg.Image) -> np.ndarray:
    """View the data through cv_bridge as mono8, `step` wide.

    It is the one use that every build gets right. Their own conversions ignore row padding, lack
    NV12, and crash under a NumPy other than the one they were built for.
    """
    size = len(message.data)
    step = message.step
    if bridge() and size and step and size % step == 0:
        rows = SimpleNamespace(encoding='mono8', is_bigendian=0, data=message.data)
        rows.width = step
        rows.step = step
        rows.height = size // step
        return np.asarray(bridge().imgmsg_to_cv2(rows)).reshape(-1)
    return np.frombuffer(message.data, np.uint8)


@cache
def bridge() -> Any:
    """Return a CvBridge, or None if this build cannot even view bytes."""
    try:
        from cv_bridge import CvBridge

        found = CvBridge()
        found.imgmsg_to_cv2(msg.Image(encoding='mono8', width=1, height=1, step=1, data=b'\0'))
    except Exception as error:
        _log.warning('cv_bridge does not work here (%s), so frames are read without it.', error)
        return None
    return found
