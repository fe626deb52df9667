"""Where a thing's box may be in a later frame, and how well a box there fits that.

Boxes here have their centre and their size on the image plane: x, y, width and height.
"""

import numpy as np

# These were chosen on the streets of the `things` benchmark.

# The depths that are tried for a thing that stands still, as the camera's way over the depth.
_PARALLAXES = np.linspace(0.03, 0.87, 28) ** 2
# Metres. No thing is taken to be nearer.
_NEAREST = 0.3
# A box of which less than this share is in the picture has left it.
_LEAST_IN_VIEW = 0.15
# No box is thinner, so that each has a logarithm.
_THINNEST = 1e-4


def centred(corners: np.ndarray) -> np.ndarray:
    """Return boxes that are given by their corners."""
    start = corners[..., :2]
    end = corners[..., 2:]
    return np.concatenate([(start + end) / 2, np.maximum(end - start, _THINNEST)], axis=-1)


def depths_for(move: np.ndarray) -> np.ndarray:
    """Return the depths at which a thing would look different after this move of the camera."""
    return np.maximum(np.linalg.norm(move[:3, 3]) / _PARALLAXES, _NEAREST)


def if_standing(box: np.ndarray, move: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the box for each depth at which a thing may stand, or NaN behind the camera.

    `move` is the 4 x 4 matrix from the camera's frame at the box to its frame at another time.
    """
    points = depths[:, None] * (move[:3, :3] @ (box[0], box[1], 1)) + move[:3, 3]
    ahead = np.where(points[:, 2:] > 0, points[:, 2:], np.nan)
    return np.hstack([points[:, :2], box[2:] * depths[:, None]]) / ahead


def misfits(
    expected: np.ndarray, found: np.ndarray, bounds: np.ndarray, slack: float, by_size: float
) -> np.ndarray:
    """Return expected x found: how far each box is off, in box sizes, plus its misfit in size.

    `slack` is added to the sizes, for motion that is not known. `bounds` are the picture's.
    """
    start = np.maximum(expected[:, :2] - expected[:, 2:] / 2, bounds[:2])
    end = np.minimum(expected[:, :2] + expected[:, 2:] / 2, bounds[2:])
    shown = centred(np.hstack([start, end]))[:, None]
    is_in_view = shown[:, 0, 2:].prod(axis=1) > _LEAST_IN_VIEW * expected[:, 2:].prod(axis=1)
    offsets = (shown[..., :2] - found[:, :2]) / ((shown[..., 2:] + found[:, 2:]) / 2 + slack)
    growth = np.abs(np.log(shown[..., 2:] / found[:, 2:])).mean(axis=-1)
    misfit = np.hypot(offsets[..., 0], offsets[..., 1]) + by_size * growth
    return np.where(is_in_view[:, None], misfit, np.inf)
