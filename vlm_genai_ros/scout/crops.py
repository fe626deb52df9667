"""The parts of a frame around a thing that the encoder and the large model look at."""

from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.boxes import Box, centre

# A crop is at least so many times as wide as its thing.
_MARGIN = 1.2
# The large model needs some surroundings: this share of the picture's longer side, at least.
_LEAST_FOR_MODEL = 0.2
# The same for the encoder, which tells a lamp's colours apart far better with its surroundings.
_LEAST_FOR_ENCODER = 0.24


def close_look(box: Box, size: Sequence[int], aspect: float, least: float) -> Box:
    """Return a region around a box, which in a picture of this width and height has `aspect`.

    It is at least the share `least` of the picture's longer side.
    """
    width, height = size
    own = max((box[2] - box[0]) * width, (box[3] - box[1]) * height * aspect)
    wide = max(least * max(size), _MARGIN * own)
    sides = np.minimum([wide / width, wide / aspect / height], 1)
    start = np.clip(np.add(box[:2], box[2:]) / 2 - sides / 2, 0, 1 - sides)
    return tuple(np.concatenate([start, start + sides]).clip(0, 1).round(4).tolist())


def crop_for_encoder(rgb: np.ndarray, box: Box, others: Sequence[Box], aspect: float) -> Box:
    """Return the region in which one thing is looked at. It ends before the `others` begin."""
    size = np.array(rgb.shape[1::-1])
    least = _LEAST_FOR_ENCODER
    for other in others:
        gaps = np.maximum(np.subtract(other[:2], centre(box)), np.subtract(centre(box), other[2:]))
        least = min(least, 2 * float((gaps * size * (1, aspect)).max() / size.max()))
    return close_look(box, size.tolist(), aspect, least)


def crop_for_model(rgb: np.ndarray, box: Box) -> Box:
    """Return the square around a box that the large model is asked about."""
    return close_look(box, rgb.shape[1::-1], aspect=1.0, least=_LEAST_FOR_MODEL)
