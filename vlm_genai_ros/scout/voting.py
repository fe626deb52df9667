"""Finds things by letting each patch that is on one vote for its box.

A patch's outline has four numbers: the way to its thing's centre in x and y, in units of that
thing's `reach`, and the logarithms of the thing's width and height. All lengths are in patches.
"""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.boxes import MOST_BOXES, Box
from vlm_genai_ros.scout.patches import centres

# These were chosen on the teaching parts of the `pointing` benchmark's sets, each cut in two.

# The share of a box's width and height whose patches are taught to be on the thing.
CORE = 0.7
# A smaller thing counts as this large, since it shows in the patches around it too.
_LEAST_REACH = 2.0
# A patch with a lower score does not vote.
_LEAST_SCORE = 0.15
# How quickly a vote loses weight with its patch's distance from the centre that it names.
_OFF_CENTRE = 3.0
# Votes that overlap the strongest one by this IoU are averaged with it.
_AGREEING = 0.4
# A vote is for a thing if it names a centre in this share of the thing's width and height.
_SAME_CENTRE = 0.7
# Patches lie evenly over a box that is so many of their standard deviations wide. For a box that
# they fill, that is the root of 12, but they leave its rim out.
_SPREADS = 4.0
# A box that lies wholly within a likelier one loses this share of its score.
_WITHIN_ANOTHER = 0.3
# Votes that are left after so many things are not counted. This bounds a frame's time.
_MOST_COUNTED = 3 * MOST_BOXES


@dataclass(frozen=True)
class _Votes:
    """For each patch that votes: its score and place, and the centre and size that it names."""

    scores: np.ndarray
    # By how much each score passes the least that votes.
    surplus: np.ndarray
    places: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    # The corners of the box over which the thing that it names would show.
    named: np.ndarray
    weights: np.ndarray


def reach(sizes: np.ndarray) -> np.ndarray:
    """Return the widths and heights over which things of these sizes show in the patches."""
    return np.maximum(sizes, _LEAST_REACH)


def voted_boxes(
    scores: np.ndarray, outlines: np.ndarray, inside: np.ndarray
) -> list[tuple[float, Box]]:
    """Return the score and the box of each thing, best first. There is always one.

    Only the patches `inside` vote. A sure thing scores about 1, and background about 0.
    """
    votes = _votes(scores, outlines, inside)
    is_free = np.ones(len(votes.scores), bool)
    found: list[tuple[float, np.ndarray]] = []
    for strongest in np.argsort(-votes.weights):
        if is_free[strongest] and len(found) < _MOST_COUNTED:
            score, corners, is_own = _thing(votes, strongest, is_free)
            is_free &= ~is_own
            found.append((score, corners))
    found.sort(key=lambda each: -each[0])

    boxes = np.array([corners for _, corners in found])
    # Row n has the shares of box n that each likelier box covers.
    covered = np.tril(_shared(boxes[:, None], boxes[None]) / _areas(boxes)[:, None], -1)
    final = np.array([score for score, _ in found]) * (1 - _WITHIN_ANOTHER * covered.max(axis=1))
    shares = (boxes / np.tile(scores.shape[::-1], 2)).clip(0, 1).round(4)
    return [(float(final[n]), tuple(shares[n].tolist())) for n in np.argsort(-final)]


def _votes(scores: np.ndarray, outlines: np.ndarray, inside: np.ndarray) -> _Votes:
    is_voting = inside & (scores >= min(_LEAST_SCORE, scores[inside].max()))
    own = scores[is_voting].clip(1e-3).astype(float)
    places = centres(scores.shape)[is_voting]
    offsets = outlines[is_voting, :2]
    sizes = np.exp(outlines[is_voting, 2:])
    middles = (places + offsets * reach(sizes)).clip(0, scores.shape[::-1])
    return _Votes(
        scores=own,
        surplus=(own - _LEAST_SCORE).clip(1e-3, 1),
        places=places,
        centres=middles,
        sizes=sizes,
        named=_corners(middles, reach(sizes)),
        weights=own * np.exp(-_OFF_CENTRE * np.square(offsets).sum(axis=1)),
    )


def _thing(
    votes: _Votes, strongest: int, is_free: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the score and the corners of the thing that a vote names, and all votes for it."""
    named = votes.named
    agrees = is_free & (_iou(named[strongest], named) > _AGREEING)
    shares = _shares(np.square(votes.weights) * agrees)
    centre = shares @ votes.centres
    size = shares @ votes.sizes

    # Named sizes lean towards those that were taught. Where the patches lie says as much again.
    is_near = (np.abs(votes.centres - centre) < _SAME_CENTRE * reach(size) / 2).all(axis=1)
    is_own = agrees | (is_free & is_near)
    shares = _shares(votes.surplus * is_own)
    middle = shares @ votes.places
    variance = shares @ np.square(votes.places - middle)
    # A single patch, being one wide, has a variance of a twelfth.
    size = np.sqrt(size * _SPREADS * np.sqrt(variance + 1 / 12))
    centre = (centre + middle) / 2

    # One patch may look like the thing by chance, but a real one fills its box with votes.
    is_own |= is_free & (_iou(_corners(centre, reach(size)), named) > _AGREEING)
    filled = min(votes.scores[is_own].sum() / np.prod(CORE * reach(size)), 1)
    return float(np.sqrt(votes.weights[strongest] * filled)), _corners(centre, size), is_own


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


def _corners(middles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([middles - sizes / 2, middles + sizes / 2], axis=-1)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    start = np.maximum(first[..., :2], second[..., :2])
    end = np.minimum(first[..., 2:], second[..., 2:])
    sides = np.maximum(end - start, 0)
    return sides[..., 0] * sides[..., 1]


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = _shared(first, second)
    return shared / (_areas(first) + _areas(second) - shared)
