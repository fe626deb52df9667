"""Notices that two rounds are not on the same map, although their frames have the same name."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vlm_genai_ros.things.estimate import Estimate

# Fewer things than this fit some shift of the map by chance.
_FEWEST = 3
# A shift must pair this share of the things, and so many times as many as pair without it. On the
# streets of the `rounds` benchmark, only half of two rounds' places are within the tolerance.
_MOST_PAIRED = 0.4
_BETTER = 1.5
# Two places pair within this share of the usual error, and within these metres at least and most.
_OF_ERROR = 0.5
_TOLERANCE = (0.6, 0.8)
# Metres. A smaller shift is left to the things' own errors.
_LEAST_SHIFT = 1.0
# So many of this round's things are compared, and so many pairs of them are tried as anchors.
_SAMPLE = 40
_ANCHORS = 8
# An anchor is tried on at most so many pairs of the earlier things.
_MOST_TRIES = 2000
# So many of its best tries are refined, in so many steps.
_REFINED = 8
_STEPS = 6
# Among many earlier things, any few fit somewhere. So a fit counts only if chance would give at
# most so many as good.
_BY_CHANCE = 0.02
# The same for a fit that leaves some things out. Chance finds those far more easily, once refined.
_BY_CHANCE_IN_PART = 0.001


def shift_between(earlier: Sequence[Estimate], present: Sequence[Estimate]) -> float | None:
    """Return the metres by which one check's things have all moved together, if they have.

    Things do not do that, so it is the map that has been shifted or turned.
    """
    if min(len(earlier), len(present)) < _FEWEST:
        return None
    # A robot that compares nothing is spared the second that this import takes.
    from scipy.spatial import KDTree

    tolerance = float(np.clip(_OF_ERROR * np.median([x.error for x in present]), *_TOLERANCE))
    old = _on_floor(earlier)
    new = _on_floor(present[:_SAMPLE])
    tree = KDTree(_as_rows(old))

    def paired(points: np.ndarray) -> np.ndarray:
        distances, _ = tree.query(_as_rows(points), distance_upper_bound=tolerance)
        return np.isfinite(distances).sum(axis=-1)

    needed = max(_FEWEST, _MOST_PAIRED * min(len(old), len(new)), _BETTER * paired(new))
    for first in range(0, len(new) - 1, max(len(new) // _ANCHORS, 1)):
        # Things that follow each other are near, so few earlier pairs are as far apart.
        step = new[first + 1] - new[first]
        if needed > len(new) or abs(step) < 2 * tolerance:
            continue
        pairs = tree.query_pairs(abs(step) + tolerance, output_type='ndarray')
        starts, ends = old[np.concatenate([pairs, pairs[:, ::-1]])].T
        misfits = np.abs(np.abs(ends - starts) - abs(step))
        tried = np.argsort(misfits)[: min((misfits < tolerance).sum(), _MOST_TRIES)]
        turns = np.exp(1j * np.angle((ends - starts)[tried] / step))
        moved = starts[tried, None] + turns[:, None] * (new - new[first])
        likeliest = np.argsort(-paired(moved))[:_REFINED]
        for row in likeliest:
            moved[row] = _refined(moved[row], old, tree, tolerance)
        if not len(tried) or (counts := paired(moved)).max() < needed:
            continue
        best = moved[counts.argmax()]
        most = _BY_CHANCE if counts.max() == len(new) else _BY_CHANCE_IN_PART
        if _chance_fits(counts, len(new), _covered(old, best, tolerance)) <= most:
            shift = float(np.median(np.abs(best - new)))
            return shift if shift >= _LEAST_SHIFT else None
    return None


def _refined(points: np.ndarray, old: np.ndarray, tree: Any, tolerance: float) -> np.ndarray:
    """Shift and turn points onto the things that they are near, again and again.

    The errors of an anchor's two places turn the far end of a long round by many metres.
    """
    for _ in range(_STEPS):
        distances, nearest = tree.query(_as_rows(points), distance_upper_bound=2 * tolerance)
        is_near = np.isfinite(distances)
        if is_near.sum() <= _FEWEST:
            break
        own = points[is_near]
        targets = old[nearest[is_near]]
        turn = np.vdot(own - own.mean(), targets - targets.mean())
        points = targets.mean() + np.exp(1j * np.angle(turn)) * (points - own.mean())
    return points


def _covered(old: np.ndarray, moved: np.ndarray, tolerance: float) -> float:
    """Return the share of the floor around these points on which one would pair with a thing."""
    radius = np.abs(moved - moved[0]).max() + tolerance
    # Two of them are the anchor's.
    others = (np.abs(old - moved[0]) <= radius).sum() - 2
    return float(others * (tolerance / radius) ** 2)


def _chance_fits(counts: np.ndarray, things: int, covered: float) -> float:
    """Return how many of the tries would pair as many things as the best, by chance alone.

    Things in rows pair more often than the `covered` floor suggests, which the other tries show.
    """
    # Each try pairs the two things of its anchor.
    free = things - 2
    *others, best = np.sort(counts - 2).clip(0).tolist()
    rate = min(max(covered, sum(others) / (free * len(counts))), 1.0)
    odds = (math.comb(free, n) * rate**n * (1 - rate) ** (free - n) for n in range(best, free + 1))
    return len(counts) * float(sum(odds))


def _on_floor(estimates: Sequence[Estimate]) -> np.ndarray:
    """Return x and y as complex numbers, which a product turns."""
    return np.array([complex(*each.point[:2]) for each in estimates])


def _as_rows(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
