"""The part of a frame around a thing that a model looks at."""

from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.boxes import Box

# A close look is at least so many times as wide and as high as its thing.
_MARGIN = 1.2
# Pixels. Around a smaller thing, the large model is shown this much.
_LEAST_PIXELS = 64
# Around a box that may hold only a part of its thing, this share of the picture's longer side.
_AROUND_A_PART = 0.2


def close_look(box: Box, size: Sequence[int], aspect: float, least: float) -> Box:
    """Return a region around a box, which in a picture of this width and height has `aspect`.

    It is at least the share `least` of the picture's longer side.
    """
    width, height = size
    own = max((box[2] - box[0]) * width, (box[3] - box[1]) * height * aspect)
    wide = max(least * max(size), _MARGIN * own)
    return _around(box, np.array([wide / width, wide / aspect / height]))


def close_up(box: Box, size: Sequence[int], is_outline: bool) -> Box:
    """Return the region that the large model sees of one thing, in a picture of this size.

    It follows an outline closely, so that the answer is not about the thing's neighbour.
    """
    if not is_outline:
        return close_look(box, size, aspect=1.0, least=_AROUND_A_PART)
    sides = _MARGIN * np.subtract(box[2:], box[:2])
    return _around(box, np.maximum(sides, np.divide(_LEAST_PIXELS, size)))


def _around(box: Box, sides: np.ndarray) -> Box:
    """Return a region with these sides around a box's centre, moved into the picture."""
    sides = np.minimum(sides, 1)
    start = np.clip(np.add(box[:2], box[2:]) / 2 - sides / 2, 0, 1 - sides)
    return tuple(np.concatenate([start, start + sides]).clip(0, 1).round(4).tolist())
