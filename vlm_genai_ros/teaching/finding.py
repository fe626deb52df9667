"""Finds the distinct moments of recordings that fit a text best, by the scout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vlm_genai_ros.scout.encoder import text_score
from vlm_genai_ros.teaching.footage import Footage, Shot

# Frames this close in time are always one moment.
_NEAR_SECONDS = 3.0
# A drop of the score that parts two moments lasts this long, and is at least this deep.
_DIP_SECONDS, _DIP = 1.0, 0.01
# A folder's pictures may be unrelated, so they are one moment only if they are this alike.
_ALIKE = 0.9


@dataclass(frozen=True)
class Moment:
    """The best frame of one sighting. The score ranks moments, and is no probability."""

    shot: Shot
    score: float


def find_moments(footages: Sequence[Footage], text: np.ndarray, top: int) -> list[Moment]:
    """Return at most `top` moments of scanned footage, best first. `text` is an embedding."""
    found = [moment for each in footages if each.shots for moment in _moments(each, text, top)]
    return sorted(found, key=lambda moment: -moment.score)[:top]


def _moments(footage: Footage, text: np.ndarray, top: int) -> list[Moment]:
    shots, wholes = footage.shots, []
    scores = np.empty(len(shots))
    for index, shot in enumerate(shots):
        embedding = shot.embedding
        scores[index] = text_score(embedding, text)
        if footage.feed.files:
            wholes.append(embedding[0].astype(np.float32))
    times = np.array([shot.time for shot in shots])
    peaks = distinct_peaks(times, scores, top, np.array(wholes) if wholes else None)
    return [Moment(shots[index], float(scores[index])) for index in peaks]


def distinct_peaks(
    times: np.ndarray, scores: np.ndarray, top: int, looks: np.ndarray | None = None
) -> list[int]:
    """Return the best frames, of which no two are one moment.

    A frame belongs to a better one's moment until the score between them has fallen halfway to the
    usual score. So a thing that stays in view for a minute is found once.
    """
    step = float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0
    # One blurred frame is no gap.
    reach = min(int(_DIP_SECONDS / 2 / step), len(scores)) if step else 0
    steady = sliding_window_view(np.pad(scores, reach, 'edge'), 2 * reach + 1).max(1)
    heights = scores - np.median(scores)
    parting = scores - np.maximum(heights / 2, _DIP)
    left = np.ones(len(scores), bool)
    peaks: list[int] = []
    while len(peaks) < top and left.any():
        peaks.append(peak := int(np.where(left, scores, -np.inf).argmax()))
        before = np.minimum.accumulate(steady[peak::-1])[:0:-1]
        lowest = np.concatenate([before, np.minimum.accumulate(steady[peak:])])
        # The empty footage around a sighting is not part of it.
        belongs = (heights > _DIP) | (scores > scores[peak] - _DIP) | (heights.max() <= _DIP)
        joined = belongs & (lowest > parting)
        same = joined | (np.abs(times - times[peak]) <= _NEAR_SECONDS)
        left &= ~same if looks is None else ~(same & (looks @ looks[peak] >= _ALIKE))
        left[peak] = False
    return peaks
