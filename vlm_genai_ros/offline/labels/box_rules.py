"""What a labelled box must be, in whatever kind of file it stands."""

from vlm_genai_ros.core.boxes import Box, area
from vlm_genai_ros.core.errors import InputError


def fitted(box: Box, margin: float, written: str) -> Box:
    """Return the box clipped to the picture, which it may overstep by the share `margin`.

    An error quotes it as it is `written`.
    """
    left, top, right, bottom = box
    if right < left or bottom < top:
        raise InputError(
            f'the box {written} is inside out. Counted from the top left of the picture, left '
            'must be less than right, and top less than bottom.'
        )
    if right == left or bottom == top:
        raise InputError(f'the box {written} is empty. Give it a width and a height.')
    inside = clipped(box)
    if min(box) < -margin or max(box) > 1 + margin or not area(inside):
        raise InputError(f'the box {written} is outside the picture. End it at the edge.')
    return inside


def clipped(box: Box) -> Box:
    """Return the part of a box that is in the picture."""
    return tuple(min(max(side, 0.0), 1.0) for side in box)
