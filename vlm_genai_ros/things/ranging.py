"""Finds a thing's place from its distances in depth images, also while it moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.triangulation import WANDER

# A thing's middle is taken to be this share of its size behind the surface that depth shows.
_BEHIND = 0.2
# That is wrong for a flat thing and for a deep one, by about this share.
_BEHIND_SPREAD = 0.15
# Metres. Calibration, TF and the stamps put even the best reading off by about so much.
_LEAST_SPREAD = 0.03
# A box that the picture's edge cuts off is so many times as far from the thing's middle.
_CUT_OFF = 2.5
# So many readings say where a thing is now. With three, one may be wrong.
_LATEST = 3
# A thing has moved if it is now this share of its size from where it began, and so many metres.
_MOVED_SIZES = 0.6
_MOVED_METRES = 0.25


@dataclass(frozen=True, eq=False)
class Reading:
    """The thing's surface in one frame, the way to it, and its size. Lengths are metres."""

    surface: np.ndarray
    direction: np.ndarray
    spread: float
    size: float
    height: float
    is_whole: bool

    @property
    def middle(self) -> np.ndarray:
        """Where the thing's middle is taken to be."""
        return self.surface + _BEHIND * self.size * self.direction


def ranged(readings: Sequence[Reading]) -> Estimate:
    """Return the place by all readings or, if the thing has moved, by the latest."""
    whole = [each for each in readings if each.is_whole]
    overall = _agreed(whole or readings)
    first = _agreed((whole or readings)[:_LATEST])
    latest = _agreed(readings[-_LATEST:])
    allowed = max(_MOVED_SIZES * overall.size + _MOVED_METRES, latest.error)
    if np.linalg.norm(latest.point - first.point) > allowed:
        return replace(latest, has_moved=True)
    return overall


def _agreed(readings: Sequence[Reading]) -> Estimate:
    """Return the median. Its errors are those of one reading, since they hardly average out."""
    middles = np.array([each.middle for each in readings])
    point = np.median(middles, axis=0)
    distances = np.linalg.norm(middles - point, axis=1)
    typical = readings[distances.argmin()]
    size = float(np.median([each.size for each in readings]))
    wander = WANDER * size * (1 if typical.is_whole else _CUT_OFF)
    across = wander**2 + _LEAST_SPREAD**2 + np.median(distances) ** 2 / 3
    along = typical.spread**2 + (_BEHIND_SPREAD * size) ** 2
    covariance = across * np.eye(3) + along * np.outer(typical.direction, typical.direction)
    return Estimate(point, covariance, size, typical.height if typical.is_whole else 0.0)
