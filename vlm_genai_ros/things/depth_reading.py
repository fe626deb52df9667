"""Reads the distance to the thing in a box from a depth image.

A wall, a floor or a table goes on to the left or right of the box, and the thing does not. So a
reading counts most if it is nearer than both ends of its row, and near the middle of the box. The
distance is a little nearer than the median of what counts.
"""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.boxes import Box

# Samples along each side of the box. So many still meet the legs and rails of a chair.
_SAMPLES = 20
# How far beside the box a row ends, in box widths. A box may cut a fifth off its thing.
_BESIDE = np.array([0.2, 0.25, 0.3])
# A reading stands out if it is nearer than its row's ends by this share, which is above the noise.
_STEP = 0.03
# The weight of a reading that does not stand out. These decide for a flat thing or a patch.
_FLUSH_WEIGHT = 0.08
# The share of the weight that is nearer than the answer. Most strays are behind the thing.
_ANSWER_SHARE = 0.4
# The shares of the weight between which the readings are taken to give the spread.
_NEAR_SHARE = 0.1
_FAR_SHARE = 0.8
# The sensor's own error, as a share of the distance. This is usual for a depth camera indoors.
_SENSOR_ERROR = 0.02
# The further error where nothing stands out, as a share of the distance. The box may then be on a
# patch of the thing, and the rest of it nearer or farther.
_PATCH_ERROR = 0.05
# With readings on less than this share of the box, they are likely to be strays.
_LEAST_READ = 0.05
# The thing is taken to be a hole where the holes weigh this many times as much as the readings.
_MOST_HOLES = 2.0

# Where the samples are, as shares of the box. The columns start and end with those beside it.
_ROWS = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
_COLUMNS = np.concatenate([-_BESIDE, _ROWS, 1 + _BESIDE])
_INSIDE = (_COLUMNS > 0) & (_COLUMNS < 1)
# The weight of each sample by its place. It is highest in the middle, and sums to one.
_ARCH = _ROWS * (1 - _ROWS)
_CENTRAL = np.outer(_ARCH, _ARCH) / _ARCH.sum() ** 2


@dataclass(frozen=True)
class Distance:
    """How far a thing's visible surface is along the optical axis, and one standard deviation."""

    metres: float
    spread: float


def distance_to(depth: np.ndarray, box: Box) -> Distance | None:
    """Return the distance to the thing in a box, or None if the thing has no readings.

    `depth` is in metres along the optical axis, with NaN where there is no reading.
    """
    inside, beside = _sample(depth, box)
    read = np.isfinite(inside)
    read_share = _CENTRAL[read].sum()
    if read_share < _LEAST_READ:
        return None
    stands_out = inside < beside.min(axis=1, keepdims=True) * (1 - _STEP)
    weights = (_CENTRAL * np.where(stands_out, 1, _FLUSH_WEIGHT))[read]
    # Holes that are as common beside the box say nothing about the thing.
    own_holes = np.isfinite(beside).mean() - read_share
    if own_holes > _MOST_HOLES * weights.sum():
        return None
    near, metres, far = _quantiles(inside[read], weights, (_NEAR_SHARE, _ANSWER_SHARE, _FAR_SHARE))
    flush_share = weights[~stands_out[read]].sum() / weights.sum()
    error_share = _SENSOR_ERROR + _PATCH_ERROR * flush_share
    spread = np.hypot((far - near) / 2, error_share * metres)
    return Distance(float(metres), float(spread))


def _sample(depth: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of readings in the box, and those beside each of its rows.

    A sample is infinite where it has no reading, or is outside the image.
    """
    left, top, right, bottom = box
    height, width = depth.shape
    rows = (top + _ROWS * (bottom - top)) * height
    columns = (left + _COLUMNS * (right - left)) * width
    rows_within = np.clip(rows, 0, height - 1)
    columns_within = np.clip(columns, 0, width - 1)
    grid = depth[rows_within.astype(int)[:, None], columns_within.astype(int)]
    grid[~(grid > 0)] = np.inf
    grid[(rows < 0) | (rows >= height)] = np.inf
    grid[:, (columns < 0) | (columns >= width)] = np.inf
    return grid[:, _INSIDE], grid[:, ~_INSIDE]


def _quantiles(values: np.ndarray, weights: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Return the values that have these shares of the weight below them."""
    order = values.argsort()
    below = weights[order].cumsum()
    return values[order[below.searchsorted(np.multiply(shares, below[-1]))]]
