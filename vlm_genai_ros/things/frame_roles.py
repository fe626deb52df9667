"""Tells which TF frames are continuous and which are optical, by REP 103 and REP 105."""

import re
from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.things.transforms import NoTransformError, Step, TransformTree, product

_ODOMETRY = re.compile(r'odom[^/]*$', re.IGNORECASE)
_BASE = re.compile(r'(^|/)base_(link|footprint)$')
# Frames with such names move with the robot, whatever else the name holds.
_ON_THE_ROBOT = re.compile(r'(base|body|chassis|foot|link)[^/]*$', re.IGNORECASE)
# Robot descriptions name a camera's body so. Some drivers name an optical frame so, too.
_LIKE_A_BODY = re.compile(r'(link|frame|footprint)$', re.IGNORECASE)
# The axes of an optical frame (right, down, ahead), as columns in those of its body.
_OPTICAL_AXES = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
# A factory calibration turns them by less than so many radians.
_AXES_SLACK = 0.1
# A camera's optical frames are within so many metres of its body's.
_HOUSING = 0.15
# A body's y axis is level, within this sine. A forward camera's optical y points down.
_LEVEL = 0.25
# A body's z axis points up, by at least this cosine, even if it is pitched by 70 degrees.
_UP = 0.34
# A body's x axis is along the robot's own if its sideways share is below this.
_AHEAD = 0.25


def steps_to_continuous(up: Sequence[Step], down: Sequence[Step]) -> int:
    """Return how far up a route to the map the frame is that a localizer corrects, or 0.

    Names must tell, since a robot with a turning head has two moving links as well.
    """
    for index, step in enumerate(up):
        has_odometry = any(each.is_moving for each in up[: index + 1])
        is_corrected = any(each.is_moving for each in (*up[index + 1 :], *down))
        if has_odometry and is_corrected and _leads_to_odometry(step):
            return index + 1
    return 0


def optical_frame(tree: TransformTree, frame: str, calibrated: str) -> str:
    """Return the optical frame of pictures that carry `frame`, as far as TF shows another one.

    `calibrated` is the frame that their `camera_info` carries.
    """
    if _is_named_optical(frame):
        return frame
    if _is_named_optical(calibrated) and calibrated in tree:
        return calibrated
    children = [
        name
        for name, matrix in tree.near(frame, _HOUSING).items()
        if np.abs(matrix[:3, :3] - _OPTICAL_AXES).max() < _AXES_SLACK
    ]
    return min(
        children, key=lambda name: (not re.search('rgb|colou?r', name), name), default=frame
    )


def check_optical(frame: str, steps: Sequence[Step]) -> None:
    """Raise `NoTransformError` if the way up from a frame shows the axes of a body.

    An optical frame has those axes only if it looks at the ceiling, so more must point that way:
    its name, or an x axis along the robot's.
    """
    if _is_named_optical(frame):
        return
    names = [frame, *(step.parent for step in steps)]
    base = next((index for index, name in enumerate(names) if _BASE.search(name)), None)
    if base is None and not _LIKE_A_BODY.search(frame):
        return
    axes = product(steps[:base])
    is_upright = abs(axes[2, 1]) < _LEVEL and axes[2, 2] > _UP
    is_ahead = base is not None and abs(axes[1, 0]) < _AHEAD
    if is_upright and (is_ahead or _LIKE_A_BODY.search(frame)):
        raise NoTransformError(
            f'The pictures carry the frame {frame}, which has x ahead and z up, and TF has no '
            'optical frame below it. Publish one, or if it is optical, put that word in its name.'
        )


def _leads_to_odometry(step: Step) -> bool:
    if _ON_THE_ROBOT.search(step.parent):
        return False
    return bool(_ODOMETRY.search(step.parent) or (step.is_moving and _BASE.search(step.child)))


def _is_named_optical(frame: str) -> bool:
    return 'optical' in frame.lower()
