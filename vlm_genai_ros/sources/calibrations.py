"""Reads `CameraInfo`, and refuses one that would give wrong directions."""

import re
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.geometry import Calibration

_FISHEYE = ('equidistant', 'fisheye', 'kannala_brandt')
# These are all OpenCV's usual model. Drivers that name none mean it too.
_PINHOLE = ('plumb_bob', 'rational_polynomial', 'radtan', 'brown_conrady', '')
# A centre that is this share of the size off the middle, on both axes, is for another size.
_OFF_CENTRE = 0.15


class Calibrations:
    """The latest calibration of each camera, or why it has none."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        self._lenses: dict[str, Calibration | None] = {}

    def get(self, camera: str) -> Calibration | None:
        """Return a camera's calibration, if it has a usable one."""
        return self._lenses.get(camera)

    def take(self, camera: str, image_topic: str, message: Any) -> None:
        """Take a camera's next `CameraInfo`."""
        try:
            self._lenses[camera] = calibration_of(message, image_topic)
            self.problems.pop(camera, None)
        except InputError as error:
            self._lenses[camera] = None
            self.problems[camera] = str(error)

    def forget(self, camera: str) -> None:
        """Drop what is known of a camera."""
        self._lenses.pop(camera, None)
        self.problems.pop(camera, None)


def calibration_of(message: Any, image_topic: str) -> Calibration | None:
    """Return a `CameraInfo` as it holds for an image topic.

    An uncalibrated one gives None, and a wrong one raises `InputError`.
    """
    # ROS 1 has capitals.
    matrix, projection, distortion = (
        tuple(map(float, getattr(message, name if hasattr(message, name) else name.upper())))
        for name in 'kpd'
    )
    model = message.distortion_model.strip().lower()
    if re.search(r'(?<![a-z])rect(ified)?(?![a-z])', image_topic) and projection[0]:
        matrix = (*projection[0:3], *projection[4:7], 0, 0, 1)
        distortion = ()
        model = ''
    roi = message.roi
    view = (roi.x_offset, roi.y_offset, roi.width or message.width, roi.height or message.height)
    is_finite = np.isfinite(matrix + distortion).all()
    if not (matrix[0] > 0 and matrix[4] > 0 and all(view[2:]) and is_finite):
        return None
    if model not in (*_PINHOLE, *_FISHEYE) and any(distortion):
        raise InputError(
            f'The camera_info has the distortion_model {model[:40]!r}, which is not known. Use '
            'the rectified picture, or plumb_bob, rational_polynomial or equidistant.'
        )
    if message.width and message.height:
        _check_centre(matrix[2], matrix[5], message.width, message.height)
    is_fisheye = model in _FISHEYE
    length = 4 if is_fisheye else next((n for n in (4, 5, 8, 12) if n >= len(distortion)), 14)
    distortion = (*distortion, *[0.0] * length)[:length]
    return Calibration(message.header.frame_id, view, matrix, distortion, is_fisheye)


def _check_centre(x: float, y: float, width: int, height: int) -> None:
    """Refuse a matrix for another size. A crop moves the centre too, but seldom both ways."""
    offsets = x / width - 0.5, y / height - 0.5
    is_outside = max(map(abs, offsets)) >= 0.5
    if is_outside or min(offsets) > _OFF_CENTRE or max(offsets) < -_OFF_CENTRE:
        raise InputError(
            f'The camera_info is for {width}x{height}, but its matrix has the centre at '
            f'({x:.0f}, {y:.0f}), as for another size. Calibrate the camera at this size.'
        )
