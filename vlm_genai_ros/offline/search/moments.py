"""Finds the distinct moments of recordings that fit a text best, by the scout."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.settings.cameras_and_checks import RELEASE

# Frames this close in time are always one moment.
_NEAR_SECONDS = 3.0
# A drop of the score parts two moments if it is this deep, and lasts as long as ends an event.
_DIP = 0.01
# A folder's pictures may be unrelated, so they are one moment only if they are this alike.
_ALIKE = 0.9
_BATCH = 100
# Of over so many frames, one is looked at every so many seconds, and then all around the best.
LONG, _COARSE_SECONDS = 1500, 1.2


@dataclass(frozen=True)
class Moment:
    """The best frame of one sighting. The score ranks moments, and is no probability."""

    frame: IndexedFrame
    score: float
    # The part of the picture that fits best.
    box: tuple[float, ...]


def find_moments(
    frames: Sequence[IndexedFrame],
    embeddings: Embeddings,
    text: np.ndarray,
    top: int,
    progress: Progress,
) -> list[Moment]:
    """Return at most `top` moments among sampled frames, best first. `text` is an embedding."""
    found = []
    for (recording, camera), group in groupby(frames, lambda f: (f.recording, f.camera)):
        own = list(group)
        # A folder's pictures may be unrelated, so none of them stands for its neighbours.
        is_long = len(own) > LONG and not recording.pictures
        stride = max(round(_COARSE_SECONDS * recording.settings.scout_rate), 1) if is_long else 1
        scan = _Scan(own, embeddings, text, partial(progress, recording.title(camera)))
        scan.look_at({*range(0, len(own), stride), len(own) - 1})
        if stride > 1:
            coarse = sorted(scan.views, key=lambda index: -scan.views[index].score)
            peaks = {*scan.peaks(2 * top), *coarse[: len(coarse) // 30]}
            scan.look_at({index + step for index in peaks for step in range(-stride, stride)})
        found += [Moment(own[index], *scan.views[index][:2]) for index in scan.peaks(top)]
    return sorted(found, key=lambda moment: -moment.score)[:top]


class _View(NamedTuple):
    score: float
    box: tuple[float, ...]
    whole: np.ndarray


class _Scan:
    """One camera's frames, of which those in `views` have been looked at."""

    def __init__(
        self,
        frames: Sequence[IndexedFrame],
        embeddings: Embeddings,
        text: np.ndarray,
        progress: Callable[[int], AbstractContextManager[Callable[[], object]]],
    ) -> None:
        self._frames, self._embeddings, self._text = frames, embeddings, text
        self._progress = progress
        self.views: dict[int, _View] = {}

    def look_at(self, indices: set[int]) -> None:
        new = (index for index in sorted(indices - self.views.keys()))
        places = {self._frames[index]: index for index in new if 0 <= index < len(self._frames)}
        with self._progress(len(places)) as on_frame:
            usable = self._embeddings.embed(places, on_frame)
        windows = self._embeddings.encoder.windows
        for start in range(0, len(usable), _BATCH):
            batch = usable[start : start + _BATCH]
            for frame, embedding in zip(batch, self._embeddings.of(batch), strict=True):
                scores = embedding @ self._text
                box = tuple(windows[1 + scores[1:].argmax()].tolist())
                self.views[places[frame]] = _View(float(scores.max()), box, embedding[0].copy())

    def peaks(self, top: int) -> list[int]:
        if not (seen := sorted(self.views)):
            return []
        times = np.array([self._frames[index].time for index in seen])
        scores = np.array([self.views[index].score for index in seen])
        is_folder = self._frames[0].recording.pictures
        looks = np.array([self.views[index].whole for index in seen]) if is_folder else None
        return [seen[at] for at in distinct_peaks(times, scores, top, looks)]


def distinct_peaks(
    times: np.ndarray, scores: np.ndarray, top: int, looks: np.ndarray | None = None
) -> list[int]:
    """Return the best frames, of which no two are one moment.

    A frame belongs to a better one's moment until the score between them has fallen halfway to the
    usual score. So a thing that stays in view for a minute is found once.
    """
    step = float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0
    # One blurred frame is no gap.
    reach = min(int(RELEASE / 2 / step), len(scores)) if step else 0
    steady = sliding_window_view(np.pad(scores, reach, 'edge'), 2 * reach + 1).max(1)
    bridged = sliding_window_view(np.pad(steady, reach, 'edge'), 2 * reach + 1).min(1)
    usual = np.median(scores)
    heights = scores - usual
    parting = scores - np.maximum(heights / 2, _DIP)
    left = np.ones(len(scores), bool)
    peaks: list[int] = []
    while len(peaks) < top and left.any():
        peaks.append(peak := int(np.where(left, scores, -np.inf).argmax()))
        before = np.minimum.accumulate(steady[peak::-1])[:0:-1]
        lowest = np.concatenate([before, np.minimum.accumulate(steady[peak:])])
        # The empty footage around a sighting is not part of it, but a faint frame within it is.
        belongs = (bridged > min(usual + _DIP, scores[peak] - _DIP)) | (heights.max() <= _DIP)
        joined = belongs & (lowest > parting)
        same = joined | (np.abs(times - times[peak]) <= _NEAR_SECONDS)
        left &= ~same if looks is None else ~(same & (looks @ looks[peak] >= _ALIKE))
        left[peak] = False
    return peaks
