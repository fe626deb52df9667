"""Tells a picture that shows nothing from a dim or plain one that shows something."""

import cv2
import numpy as np

from vlm_genai_ros.core.record import BLANK, BLOWN_OUT, DARK

# The picture is judged by the means of so many cells, each from a square of samples.
_COLUMNS, _ROWS, _SAMPLES = 32, 24, 6
# Neighbouring cells that differ by more than this, beyond their noise, show an edge.
_EDGE = 4.0
_BRIGHTEST_DARK, _DARKEST_BLOWN_OUT, _FLAT = 50, 215, 4
# What a buffer of zeros looks like when it is read as YUV.
_EMPTY_YUV = (0, 136, 0)


def blindness(rgb: np.ndarray) -> str:
    """Return why the picture shows nothing, or else nothing. A coloured wall counts as a sight."""
    size = (_COLUMNS * _SAMPLES, _ROWS * _SAMPLES)
    samples = cv2.resize(rgb, size, interpolation=cv2.INTER_NEAREST).astype(np.float32)
    cells = cv2.resize(samples, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA)
    colour = np.array(cv2.mean(cells)[:3])
    is_dark = colour.max() < _BRIGHTEST_DARK
    is_white = colour.min() > _DARKEST_BLOWN_OUT
    if not (
        is_dark or is_white or np.ptp(colour) < _FLAT or np.allclose(colour, _EMPTY_YUV, 0, 4)
    ):
        return ''
    edge = max(np.abs(np.diff(cells, axis=axis)).max() for axis in (0, 1))
    # A covered camera turns its gain up. The noise of a cell's mean follows from its samples'.
    steps = cv2.absdiff(samples[::4, 1:], samples[::4, :-1]).mean()
    if edge > _EDGE + 7 * steps / _SAMPLES:
        return ''
    if is_dark or is_white:
        return DARK if is_dark else BLOWN_OUT
    return BLANK if np.ptp(cells, (0, 1)).max() < _FLAT + 7 * steps / _SAMPLES else ''
