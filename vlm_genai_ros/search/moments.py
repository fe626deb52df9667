"""Finds the distinct moments of recordings that fit a text best, by the scout."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vlm_genai_ros.recordings.embeddings import Embeddings
from vlm_genai_ros.recordings.index import IndexedFrame
from vlm_genai_ros.scout.encoder import text_score

# Frames this close in time are always one moment.
_NEAR_SECONDS = 3.0
# A drop of the score that parts two moments lasts this long, and is at least this deep.
_DIP_SECONDS, _DIP = 1.0, 0.01
# A folder's pictures may be unrelated, so they are one moment only if they are this alike.
_ALIKE = 0.9
_BATCH = 100


@dataclass(frozen=True)
class Moment:
    """The best frame of one sighting. The score ranks moments, and is no probability."""

    frame: IndexedFrame
    score: float


def find_moments(
    frames: Sequence[IndexedFrame], embeddings: Embeddings, text: np.ndarray, top: int
) -> list[Moment]:
    """Return at most `top` moments among scanned frames, best first. `text` is an embedding."""
    found = []
    for (recording, _), group in groupby(frames, lambda frame: (frame.recording, frame.camera)):
        own, wholes, scores = list(group), [], []
        for start in range(0, len(own), _BATCH):
            batch = embeddings.of(own[start : start + _BATCH])
            scores += text_score(batch, text).tolist()
            wholes += [batch[:, 0].copy()] * bool(recording.pictures)
        times = np.array([frame.time for frame in own])
        looks = np.concatenate(wholes) if wholes else None
        peaks = distinct_peaks(times, np.array(scores), top, looks)
        found += [Moment(own[index], scores[index]) for index in peaks]
    return sorted(found, key=lambda moment: -moment.score)[:top]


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
