"""Finds signs that a depth image does not show what the camera's picture shows."""

import math
from contextlib import suppress

import numpy as np

from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.things.depth_buffer import DepthBuffer
from vlm_genai_ros.things.transforms import NoTransformError, TransformTree

# Aspect ratios may differ by this share, as those of 848x480 and 1280x720 nearly do.
_SAME_SHAPE = 0.02
# Two lenses of one device are at least so many metres apart.
_TWO_LENSES = 0.01
# Focal lengths and centres may differ by this share, as two calibrations of one lens do.
_SAME_LENS = 0.05
_ADVICE = "Set depth_topic to the driver's aligned or registered depth."


def misalignment(depth: DepthBuffer, lens: Calibration, tree: TransformTree | None) -> str:
    """Say what shows that the depth is not aligned with this camera, or nothing."""
    sign = _sign(depth, lens, tree)
    return sign and f'The depth on {depth.topic} is not aligned, so it is unused: {sign} {_ADVICE}'


def doubt(depth: DepthBuffer, lens: Calibration, tree: TransformTree | None) -> str:
    """Warn of depth in another frame, where TF cannot tell whether that is the same place."""
    if not depth.newest or _apart(depth.newest.frame_id, lens.frame_id, tree) is not None:
        return ''
    return (
        f'The depth on {depth.topic} is used, but may not be aligned: it is in the frame '
        f'{depth.newest.frame_id}, and the camera in {lens.frame_id}. {_ADVICE}'
    )


def _sign(depth: DepthBuffer, lens: Calibration, tree: TransformTree | None) -> str:
    if not (image := depth.newest):
        return ''
    width, height = image.size
    own_width, own_height = lens.view[2:]
    if not math.isclose(width / height, own_width / own_height, rel_tol=_SAME_SHAPE):
        return f'it is {width}x{height}, and the camera has the shape of {own_width}x{own_height}.'
    if (_apart(image.frame_id, lens.frame_id, tree) or 0) >= _TWO_LENSES:
        return f"its frame {image.frame_id} is not where the camera's {lens.frame_id} is."
    # A driver may put aligned depth beside the `camera_info` of its unaligned depth.
    own = depth.lens if depth.lens and depth.lens.frame_id in ('', image.frame_id) else lens
    if not np.allclose(_shares(own), _shares(lens), rtol=_SAME_LENS):
        return 'its camera_info gives another field of view.'
    return ''


def _apart(first: str, second: str, tree: TransformTree | None) -> float | None:
    """Return the metres between two frames, if they are known. An empty name stands for any."""
    if not (first and second) or first.lstrip('/') == second.lstrip('/'):
        return 0.0
    with suppress(NoTransformError):
        return math.hypot(*tree.locate(first, second, None)[:3, 3]) if tree else None
    return None


def _shares(lens: Calibration) -> tuple[float, ...]:
    """Return the focal lengths and the centre, in widths and heights of the picture."""
    left, top, width, height = lens.view
    matrix = lens.matrix
    centre = (matrix[2] - left) / width, (matrix[5] - top) / height
    return matrix[0] / width, matrix[4] / height, *centre
