"""Spares the scout the frames of a fixed camera in which nothing has changed."""

from dataclasses import dataclass

import cv2
import numpy as np

from vlm_genai_ros.core.frames import SECOND

# Finer than the change gate's cells, since the scout is asked about small things.
_CELLS = (240, 180)
# A cell has changed by a third of the picture's own contrast, within these levels.
_FEWEST_LEVELS, _MOST_LEVELS = 6, 22
# People who stand sway, and cameras shake. So an edge may move by two cells.
_SWAY = np.ones((5, 5), np.uint8)
# A change that is too faint or too small to show here is late by at most this.
_LONGEST = 2 * SECOND


@dataclass(frozen=True)
class Still:
    """A small copy of a frame, with the frame's time.

    Brightness and colour are kept apart, so that a lamp shows among black and white edges.
    """

    time: int
    cells: np.ndarray

    @classmethod
    def of(cls, rgb: np.ndarray, time: int) -> 'Still':
        """Average a picture into cells, which evens out the sensor's noise."""
        size = (min(_CELLS[0], rgb.shape[1]), min(_CELLS[1], rgb.shape[0]))
        cells = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        return cls(time, cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb))

    def stands_for(self, later: 'Still') -> bool:
        """Say whether an answer about this frame holds for a later one."""
        if not 0 < later.time - self.time < _LONGEST or self.cells.shape != later.cells.shape:
            return False
        levels = np.clip(cv2.meanStdDev(self.cells)[1].max() / 3, _FEWEST_LEVELS, _MOST_LEVELS)
        return bool(max(_new(later.cells, self.cells), _new(self.cells, later.cells)) <= levels)


def _new(cells: np.ndarray, other: np.ndarray) -> int:
    """Return the most by which a cell is outside the range of those around it in the other."""
    above = cv2.subtract(cells, cv2.dilate(other, _SWAY))
    below = cv2.subtract(cv2.erode(other, _SWAY), cells)
    return int(max(above.max(), below.max()))
