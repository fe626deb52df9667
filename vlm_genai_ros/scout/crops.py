"""The part of a frame around a thing that the encoder looks at."""

from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.boxes import Box, centre
from vlm_genai_ros.imaging.close_ups import close_look

# The encoder tells a lamp's colours apart far better with this share of the picture around it.
_LEAST_FOR_ENCODER = 0.24


def crop_for_encoder(rgb: np.ndarray, box: Box, others: Sequence[Box], aspect: float) -> Box:
    """Return the region in which one thing is looked at. It ends before the `others` begin."""
    size = np.array(rgb.shape[1::-1])
    least = _LEAST_FOR_ENCODER
    for other in others:
        gaps = np.maximum(np.subtract(other[:2], centre(box)), np.subtract(centre(box), other[2:]))
        least = min(least, 2 * float((gaps * size * (1, aspect)).max() / size.max()))
    return close_look(box, size.tolist(), aspect, least)
