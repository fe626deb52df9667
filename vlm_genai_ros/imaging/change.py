"""Measures how much of a picture has changed, past sensor noise."""

import cv2
import numpy as np

_CELLS = (160, 120)
# Averaging over a cell and its neighbours leaves even heavy noise well below this.
_LEVELS = 16


def signature(rgb: np.ndarray) -> np.ndarray:
    """Return a small, smooth copy. It keeps colour, since red and green can be equally bright."""
    size = (min(_CELLS[0], rgb.shape[1]), min(_CELLS[1], rgb.shape[0]))
    return cv2.GaussianBlur(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), (3, 3), 0)


def changed_share(before: np.ndarray, after: np.ndarray) -> float:
    """Return the share of cells in which some colour has clearly changed."""
    if before.shape != after.shape:
        return 1.0
    return float((cv2.absdiff(before, after).max(axis=2) > _LEVELS).mean())
