"""Measures how much of a picture has changed, past sensor noise."""

from collections.abc import Sequence

import cv2
import numpy as np

from vlm_genai_ros.imaging.pictures import rotate
from vlm_genai_ros.imaging.regions import crop

_CELLS = (160, 120)
# Averaging over a cell and its neighbours leaves even heavy noise well below this.
_LEVELS = 16


def signature(rgb: np.ndarray) -> np.ndarray:
    """Return a small, smooth copy. It keeps colour, since red and green can be equally bright."""
    size = (min(_CELLS[0], rgb.shape[1]), min(_CELLS[1], rgb.shape[0]))
    return cv2.GaussianBlur(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), (3, 3), 0)


def changed_share(
    before: np.ndarray, after: np.ndarray, rotation: int = 0, region: Sequence[float] = ()
) -> float:
    """Return the share of cells in which some colour has clearly changed.

    A `region` is a part of the picture after its `rotation`.
    """
    if region:
        before = crop(rotate(before, rotation), region)
        after = crop(rotate(after, rotation), region)
    if before.shape != after.shape:
        return 1.0
    return float((cv2.absdiff(before, after).max(axis=2) > _LEVELS).mean())
