"""What a check that was taught with points knows of its thing, and how it finds it again."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

# How quickly likeness falls off with the angle between two patches, and the constant beside it.
_SHARPNESS, _CONSTANT = 1.5, 0.1
# The map of scores is enlarged so many times, so that a box need not end on a patch's edge.
_FINER = 4
# A box ends where the score has fallen this share of the way from the best to the usual one.
_BOX_EDGE, _EXTENT_EDGE = 0.3, 0.5
# Places that are this far apart, as a share of the picture, are two things and not parts of one.
_APART = 0.15
# A close look is at least this share of the picture's longer side, and holds the whole box.
_CLOSE = 0.24


@dataclass(frozen=True)
class Sighting:
    """The place that is most like the thing. `count` is of all places that are likely enough.

    `box` may hold only the thing's most telling part. `extent` is a wider box, for a close look.
    """

    logit: float
    box: tuple[float, ...]
    extent: tuple[float, ...]
    count: int


@dataclass(frozen=True)
class PointHead:
    """A kernel machine on single patches: near 1 on the thing, and near -1 elsewhere.

    `mean` and `projection` whiten a patch, so that what is common in the footage counts little.
    `calibration` has the slope and the cut that turn a picture's score into a logit.
    """

    mean: np.ndarray
    projection: np.ndarray
    examples: np.ndarray
    weights: np.ndarray
    calibration: np.ndarray

    @cached_property
    def digest(self) -> str:
        """A hash of all its numbers."""
        parts = (self.mean, self.projection, self.examples, self.weights, self.calibration)
        return hashlib.sha256(b''.join(part.tobytes() for part in parts)).hexdigest()

    def sight(self, features: np.ndarray, region: Sequence[float] = ()) -> Sighting:
        """Find the thing among a picture's patches."""
        patches = whitened(features, self.mean, self.projection)
        scores = likeness(patches, self.examples) @ self.weights
        inside = in_region(scores.shape, region)
        scores[~inside] = scores.min()
        slope, cut = self.calibration.tolist()
        count = _count(scores, max(cut, float(scores.max()) - 0.4))
        logit = slope * (picture_score(scores[inside]) - cut)
        return Sighting(logit, _box(scores, _BOX_EDGE), _box(scores, _EXTENT_EDGE), count)


def picture_score(scores: np.ndarray) -> float:
    """Return the mean of the best three patches' scores, which is steadier than the best one."""
    return float(np.sort(scores)[-3:].mean())


def whitened(features: np.ndarray, mean: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Return each patch in the head's own terms, with unit length."""
    flat = (features.reshape(-1, len(mean)) - mean) @ projection
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9
    return flat.reshape(*features.shape[:-1], -1)


def likeness(patches: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Return the kernel of each whitened patch with each example."""
    products = patches.reshape(-1, examples.shape[1]) @ examples.T
    return (np.exp(_SHARPNESS * (products - 1)) + _CONSTANT).reshape(*patches.shape[:-1], -1)


def centres(shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's x and y, as shares of the picture."""
    y, x = np.indices(tuple(shape[:2])) + 0.5
    return x / shape[1], y / shape[0]


def in_region(shape: Sequence[int], region: Sequence[float]) -> np.ndarray:
    """Say of each patch whether it touches the region."""
    left, top, right, bottom = region or (0, 0, 1, 1)
    (x, y), wide, high = centres(shape), 0.5 / shape[1], 0.5 / shape[0]
    return (left < x + wide) & (x - wide < right) & (top < y + high) & (y - high < bottom)


def close_look(
    box: Sequence[float], size: Sequence[int], aspect: float, least: float = _CLOSE
) -> tuple[float, ...]:
    """Return a region around a box, which in a picture of this width and height has `aspect`."""
    width, height = size
    own = max((box[2] - box[0]) * width, (box[3] - box[1]) * height * aspect)
    wide = max(least * max(size), 1.2 * own)
    sides = np.minimum([wide / width, wide / aspect / height], 1)
    start = np.clip(np.add(box[:2], box[2:]) / 2 - sides / 2, 0, 1 - sides)
    return tuple(np.concatenate([start, start + sides]).clip(0, 1).round(4).tolist())


def _box(scores: np.ndarray, edge: float) -> tuple[float, ...]:
    """Return a box around the best place."""
    fine = cv2.resize(scores, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_LINEAR)
    above = fine >= fine.max() - edge * (fine.max() - np.median(scores))
    _, places, extents, _ = cv2.connectedComponentsWithStats(above.astype(np.uint8))
    left, top, width, height = extents[places.flat[fine.argmax()], :4]
    box = np.array([left, top, left + width, top + height]) / np.tile(fine.shape[::-1], 2)
    return tuple(box.round(4).tolist())


def _count(scores: np.ndarray, least: float) -> int:
    reach = np.ones([max(round(_APART * side), 1) for side in scores.shape], np.uint8)
    places = cv2.dilate((scores >= least).astype(np.uint8), reach)
    return max(cv2.connectedComponents(places)[0] - 1, 1)
