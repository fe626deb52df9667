"""Finds a thing's place from its distances in depth images, also while it moves."""

import statistics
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
# Seconds after which a thing that has stopped stands again.
_SETTLED = 5.0
# A reading that makes the thing so many times larger or smaller than most do is of something else.
_SAME_SIZE = 1.5


@dataclass(frozen=True, eq=False)
class Reading:
    """The thing's surface in one frame, the way to it, and its size. Lengths are metres."""

    time: float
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
    readings = _of_the_thing(readings)
    recent = [each for each in readings if each.time >= readings[-1].time - _SETTLED]
    if _has_moved(recent):
        return replace(_agreed(recent[-_LATEST:]), has_moved=True)
    standing = recent if _has_moved(readings) else readings
    return _agreed([each for each in standing if each.is_whole] or standing)


def _of_the_thing(readings: Sequence[Reading]) -> Sequence[Reading]:
    """Leave out what passed in front of it, or showed behind it. Only an outline can tell."""
    heights = [each.height for each in readings if each.height and each.is_whole]
    if not heights:
        return readings
    usual = statistics.median_high(heights)
    fitting = (each for each in readings if each.height < usual * _SAME_SIZE)
    return [each for each in fitting if each.height > usual / _SAME_SIZE or not each.is_whole]


def _has_moved(readings: Sequence[Reading]) -> bool:
    first = _agreed(readings[:_LATEST])
    latest = _agreed(readings[-_LATEST:])
    allowed = max(_MOVED_SIZES * first.size + _MOVED_METRES, first.error + latest.error)
    return bool(np.linalg.norm(latest.point - first.point) > allowed)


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
