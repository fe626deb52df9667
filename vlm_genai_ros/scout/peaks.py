"""Finds things by the peaks of the patches' scores, where points taught no outlines."""

import cv2
import numpy as np

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.scout.sighting import Sighting

# The map of scores is enlarged so many times, so that a box need not end on a patch's edge.
_FINER = 4
# A box ends where the score has fallen this share of the way from its peak to the usual one.
_BOX_EDGE = 0.3
# The same for the wider box of a close look, since the first may hold only the most telling part.
_EXTENT_EDGE = 0.5
# Places that are this far apart, as a share of the picture, are two things and not parts of one.
_APART = 0.15
# A place whose score is further below the best one is no thing of its own.
_BELOW_BEST = 0.4


def peak_score(scores: np.ndarray) -> float:
    """Return the mean of the best three patches' scores, which is steadier than the best one."""
    return float(np.sort(scores)[-3:].mean())


def peaks(scores: np.ndarray, inside: np.ndarray, slope: float, cut: float) -> list[Sighting]:
    """Return the best place among the patches `inside`, and then the others that pass the cut."""
    scores = np.where(inside, scores, scores.min())
    best_score = peak_score(scores[inside])
    found = [_sighting(scores, slope * (best_score - cut), usual=np.median(scores))]

    is_high = scores >= max(cut, float(scores.max()) - _BELOW_BEST)
    reach = np.ones([max(round(_APART * side), 1) for side in scores.shape], np.uint8)
    count, places = cv2.connectedComponents(cv2.dilate(is_high.astype(np.uint8), reach))
    # The first box is round the peak of the enlarged map, which need not be the best patch.
    first = places.repeat(_FINER, axis=0).repeat(_FINER, axis=1).flat[_enlarged(scores).argmax()]
    for place in set(range(1, count)) - {first or places.flat[scores.argmax()]}:
        score = min(peak_score(scores[is_high & (places == place)]), best_score)
        alone = np.where(places == place, scores, scores.min())
        found.append(_sighting(alone, slope * (score - cut), usual=np.median(scores)))
    return sorted(found, key=lambda each: -each.logit)


def _sighting(scores: np.ndarray, logit: float, usual: np.floating) -> Sighting:
    fine = _enlarged(scores)
    height = fine.max() - usual
    return Sighting(
        logit=logit,
        box=_around_peak(fine, fine.max() - _BOX_EDGE * height),
        extent=_around_peak(fine, fine.max() - _EXTENT_EDGE * height),
    )


def _enlarged(scores: np.ndarray) -> np.ndarray:
    return cv2.resize(scores, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_LINEAR)


def _around_peak(scores: np.ndarray, least: float) -> Box:
    _, places, extents, _ = cv2.connectedComponentsWithStats((scores >= least).astype(np.uint8))
    left, top, width, height = extents[int(places.flat[scores.argmax()]), :4]
    box = np.array([left, top, left + width, top + height]) / np.tile(scores.shape[::-1], 2)
    return tuple(box.round(4).tolist())
