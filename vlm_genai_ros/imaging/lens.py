"""From a place in the turned picture to a direction in the camera's optical frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from vlm_genai_ros.core.geometry import Calibration


def unturned(box: Sequence[float], rotation: int) -> tuple[float, ...]:
    """Return a box of the picture that was turned clockwise, in the picture as it was sent."""
    left, top, right, bottom = box
    for _ in range(rotation // 90):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return left, top, right, bottom


def ray(calibration: Calibration, box: Sequence[float], rotation: int) -> tuple[np.ndarray, float]:
    """Return the unit direction to the box's centre, and its radians to the picture's left."""
    left, top, right, bottom = unturned(box, rotation)
    x, y, width, height = calibration.view
    # Shares hold at any size of the picture. A pixel's centre has a whole coordinate.
    pixel = [x + width * (left + right) / 2 - 0.5, y + height * (top + bottom) / 2 - 0.5]
    across, down = _undistorted(calibration, np.array(pixel)).ravel().tolist()
    to_the_right = {0: across, 90: -down, 180: -across, 270: down}[rotation]
    return np.array([across, down, 1]) / math.hypot(across, down, 1), math.atan(-to_the_right)


def on_image_plane(calibration: Calibration, boxes: np.ndarray) -> np.ndarray:
    """Return boxes of the unturned picture as x and y at a depth of 1, with no distortion."""
    x, y, width, height = calibration.view
    left, top, right, bottom = (boxes * (width, height, width, height) + (x, y, x, y) - 0.5).T
    across = (left + right) / 2
    down = (top + bottom) / 2
    # The middles of the sides, since a wide lens pulls the corners far out.
    pixels = np.array([[left, down], [across, top], [right, down], [across, bottom]])
    points = _undistorted(calibration, pixels.transpose(2, 0, 1)).reshape(-1, 4, 2)
    return points[:, (0, 1, 2, 3), (0, 1, 0, 1)]


def in_picture(calibration: Calibration, corners: np.ndarray) -> tuple[float, ...]:
    """Return a box of the image plane in shares of the unturned picture, which it may overhang."""
    left, top, right, bottom = corners
    across = (left + right) / 2
    down = (top + bottom) / 2
    middles = np.array(
        [[[left, down, 1], [across, top, 1], [right, down, 1], [across, bottom, 1]]]
    )
    project = cv2.fisheye.projectPoints if calibration.is_fisheye else cv2.projectPoints
    distortion = np.array(calibration.distortion or (0.0,) * 4)
    matrix = np.reshape(calibration.matrix, (3, 3))
    pixels = project(middles, np.zeros(3), np.zeros(3), matrix, distortion)[0].reshape(4, 2)
    x, y, width, height = calibration.view
    shares = (pixels + 0.5 - (x, y)) / (width, height)
    return tuple(shares[(0, 1, 2, 3), (0, 1, 0, 1)].tolist())


def turned(box: Sequence[float], rotation: int) -> tuple[float, ...]:
    """Return a box of the picture as it was sent, in the picture that is turned clockwise."""
    return tuple(round(side, 4) for side in unturned(box, -rotation % 360))


def _undistorted(calibration: Calibration, pixels: np.ndarray) -> np.ndarray:
    undistort = cv2.fisheye.undistortPoints if calibration.is_fisheye else cv2.undistortPoints
    distortion = np.array(calibration.distortion or (0.0,) * 4)
    matrix = np.reshape(calibration.matrix, (3, 3))
    return undistort(np.ascontiguousarray(pixels).reshape(-1, 1, 2), matrix, distortion)
