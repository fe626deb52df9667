"""The part of a picture that a check or a question is about."""

import math
from collections.abc import Sequence

import numpy as np


def crop(rgb: np.ndarray, region: Sequence[float]) -> np.ndarray:
    """Return the pixels that left, top, right and bottom touch, which are at least one."""
    rows = _span(region[1::2], rgb.shape[0])
    columns = _span(region[0::2], rgb.shape[1])
    return np.ascontiguousarray(rgb[rows, columns])


def _span(shares: Sequence[float], length: int) -> slice:
    # Rounding first keeps 0.3 * 10 from reaching into a fourth pixel.
    start, end = (round(share * length, 6) for share in shares)
    first = min(math.floor(start), length - 1)
    return slice(first, max(math.ceil(end), first + 1))
