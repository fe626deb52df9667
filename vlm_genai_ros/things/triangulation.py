"""Finds where the rays to a thing meet, and how far that can be trusted."""

import numpy as np

_FEWEST_RAYS = 4
# The camera must have moved so far across the line of sight, and the view have turned so far.
_LEAST_BASELINE, _LEAST_PARALLAX = 0.25, np.radians(4)
# A ray is never surer than this. Rays that scatter beyond the most lead to several things.
_LEAST_SCATTER, _MOST_SCATTER = np.radians(0.4), np.radians(3)
_MOST_OUTLIERS = 0.15
# Neighbouring views share their errors, so more rays than this make the place no surer.
_INDEPENDENT = 6
# A box's centre wanders over the thing by about this share of its size.
_WANDER = 0.25


def triangulate(
    origins: np.ndarray, directions: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Return the point with its error in metres, or None where the rays do not fix one.

    `directions` have unit length, and `sizes` are the thing's width in each view, in radians.
    """
    if len(origins) < _FEWEST_RAYS:
        return None
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    weights = np.ones(len(origins))
    for _ in range(8):
        normal = np.tensordot(weights, across, 1)
        sums = np.einsum('n,nij,nj->i', weights, across, origins)
        point = np.linalg.lstsq(normal, sums, None)[0]
        ranges = np.maximum(np.linalg.norm(point - origins, axis=1), 1e-6)
        sights = (point - origins) / ranges[:, None]
        misses = np.arccos(np.clip((sights * directions).sum(1), -1, 1))
        usual = max(float(np.median(misses)), _LEAST_SCATTER)
        # The errors are angles, so a near view says more. A wild one counts little.
        weights = 1 / ranges**2 / (1 + (misses / (2 * usual)) ** 2)
    allowed = np.maximum(_MOST_SCATTER, sizes / 2)
    agree = misses <= np.minimum(allowed, 5 * usual + sizes / 4)
    if 1 - agree.mean() > _MOST_OUTLIERS or agree.sum() < _FEWEST_RAYS:
        return None
    origins = origins[agree]
    sights = sights[agree]
    ranges = ranges[agree]
    middle = sights.mean(0) / np.linalg.norm(sights.mean(0))
    if _extent(origins, middle) < _LEAST_BASELINE or _extent(sights, middle) < _LEAST_PARALLAX:
        return None
    scatter = max(float(np.sqrt((misses[agree] ** 2).mean())), _LEAST_SCATTER)
    across = np.eye(3) - sights[:, :, None] * sights[:, None, :]
    information = (across / ranges[:, None, None] ** 2).mean(0) * min(len(ranges), _INDEPENDENT)
    deviation = scatter / np.sqrt(max(np.linalg.eigvalsh(information)[0], 1e-12))
    error = float(2 * deviation + _WANDER * np.median(sizes[agree] * ranges))
    return (point, error) if error < np.median(ranges) / 3 else None


def _extent(points: np.ndarray, along: np.ndarray) -> float:
    """Return how far the points spread across a direction. A few that stray do not count."""
    flat = points - points.mean(0)
    flat = flat - np.outer(flat @ along, along)
    widest = flat @ np.linalg.svd(flat, full_matrices=False)[2][0]
    return float(np.ptp(np.quantile(widest, [0.05, 0.95])))
