"""Finds the distinct moments of recordings that fit a text best, by the scout."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.core.record import BLINDNESS
from vlm_genai_ros.offline.recordings.embeddings import Embeddings
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Unjudged
from vlm_genai_ros.offline.search.peaks import distinct_peaks, lesser_peaks, spans

_BATCH = 100
# A recording of over so many frames is first looked at coarsely, and then all around the best.
LONG = 1500
# The seconds between the frames of that coarse look.
_COARSE_SECONDS = 1.2


@dataclass(frozen=True)
class Moment:
    """The best frame of one sighting. The score ranks moments, and is no probability."""

    frame: IndexedFrame
    score: float
    # The part of the picture that fits best.
    box: tuple[float, ...]
    # The times of its first and its last frame.
    span: tuple[float, float]


def find_moments(
    frames: Sequence[IndexedFrame],
    embeddings: Embeddings,
    text: np.ndarray,
    top: int | None,
    progress: Progress,
) -> list[Moment]:
    """Return at most `top` moments among sampled frames, best first. `text` is an embedding.

    Without `top`, it looks at every frame, and returns all moments.
    """
    may_skim = top is not None
    top = top or len(frames)
    scans = []
    for (recording, camera), group in groupby(frames, lambda f: (f.recording, f.camera)):
        own = list(group)
        # A folder's pictures may be unrelated, so none of them stands for its neighbours.
        is_long = may_skim and len(own) > LONG and not recording.pictures
        stride = max(round(_COARSE_SECONDS * recording.settings.scout_rate), 1) if is_long else 1
        scan = _Scan(own, embeddings, text, partial(progress, recording.title(camera)))
        scan.look_at({*range(0, len(own), stride), len(own) - 1})
        if stride > 1:
            coarse = sorted(scan.views, key=lambda index: -scan.views[index].score)
            peaks = {*scan.peaks(2 * top), *coarse[: len(coarse) // 30]}
            scan.look_at({index + step for index in peaks for step in range(-stride, stride)})
        scans.append(scan)
        recording.unjudged += scan.unjudged()
    distinct = [(scan, index) for scan in scans for index in scan.peaks(top)]
    lesser = [(scan, index) for scan in scans for index in scan.lesser_peaks(top)]
    # A lesser peak may repeat a better one, so it only fills a place that would stay empty.
    chosen = [*sorted(distinct, key=_falling_score), *sorted(lesser, key=_falling_score)][:top]
    found = [each for scan in scans for each in scan.moments([i for s, i in chosen if s is scan])]
    return sorted(found, key=lambda moment: -moment.score)


def _falling_score(peak: tuple['_Scan', int]) -> float:
    scan, index = peak
    return -scan.views[index].score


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
        self._frames = frames
        self._embeddings = embeddings
        self._text = text
        self._is_folder = bool(frames[0].recording.pictures)
        self._progress = progress
        self.views: dict[int, _View] = {}
        # Those that show nothing, each with the cause.
        self._blind: dict[int, str] = {}

    def look_at(self, indices: set[int]) -> None:
        new = (index for index in sorted(indices - self.views.keys() - self._blind.keys()))
        places = {self._frames[index]: index for index in new if 0 <= index < len(self._frames)}
        with self._progress(len(places)) as on_frame:
            usable = self._embeddings.embed(places, on_frame)
        self._blind |= {places[f]: why for f in usable if (why := self._embeddings.blindness(f))}
        usable = [frame for frame in usable if places[frame] not in self._blind]
        windows = self._embeddings.encoder.windows
        for start in range(0, len(usable), _BATCH):
            batch = usable[start : start + _BATCH]
            for frame, embedding in zip(batch, self._embeddings.of(batch), strict=True):
                scores = embedding @ self._text
                box = tuple(windows[1 + scores[1:].argmax()].tolist())
                self.views[places[frame]] = _View(float(scores.max()), box, embedding[0].copy())

    def unjudged(self) -> Iterator[Unjudged]:
        first = self._frames[0]
        looked_at = len(self.views) + len(self._blind)
        for cause, count in Counter(self._blind.values()).items():
            where = first.recording.title(first.camera)
            text = f'{where}: {count} of {looked_at} frames were not searched. {BLINDNESS[cause]}'
            yield Unjudged(text, is_failure=False, is_most=len(self._blind) > len(self.views))

    def peaks(self, top: int) -> list[int]:
        seen, times, scores = self._series()
        if not seen:
            return []
        looks = np.array([self.views[index].whole for index in seen]) if self._is_folder else None
        return [seen[at] for at in distinct_peaks(times, scores, top, looks)]

    def lesser_peaks(self, top: int) -> list[int]:
        seen, times, scores = self._series()
        if not seen or self._is_folder:
            return []
        return [seen[at] for at in lesser_peaks(scores, distinct_peaks(times, scores, top))]

    def moments(self, peaks: Sequence[int]) -> Iterator[Moment]:
        if not peaks:
            return
        seen, times, scores = self._series()
        for at, own in spans(times, scores, [seen.index(peak) for peak in peaks]).items():
            frame = self._frames[seen[at]]
            view = self.views[seen[at]]
            ends = [at, at] if self._is_folder else [own[0], own[-1]]
            yield Moment(frame, view.score, view.box, span=tuple(times[ends].tolist()))

    def _series(self) -> tuple[list[int], np.ndarray, np.ndarray]:
        """Return the indices, the times and the scores of the frames that were looked at."""
        seen = sorted(self.views)
        times = np.array([self._frames[index].time for index in seen])
        return seen, times, np.array([self.views[index].score for index in seen])
