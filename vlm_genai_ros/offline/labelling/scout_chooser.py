"""Chooses the frames that teach most, by the scout, which works in the background."""

import logging
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.offline.labelling.choosers import EvenChooser
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import GOLDEN, CheckProgress
from vlm_genai_ros.offline.labels.reading import SCORE
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.teaching.choosing import Chooser
from vlm_genai_ros.offline.teaching.fitting import Fitter, texts_of
from vlm_genai_ros.settings.fields import Settings

_log = logging.getLogger(__name__)
# Until it has studied so many frames, even spacing chooses as well as the scout.
_FEWEST_STUDIED = 100
_MOST_TO_FIT, _SHORTLIST = 200, 6
# How long a person may have to wait for the scout's choice.
_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class _Request:
    check: str
    progress: CheckProgress
    held: Collection[FrameKey]


class ScoutChooser:
    """Answers from a shortlist, which its thread renews after each choice.

    The thread studies frames from all over the recordings, so that it can help before it is done.
    """

    def __init__(self, previews: Previews, settings: Settings, encoder: CachedEncoder) -> None:
        self._previews, self._settings, self._encoder = previews, settings, encoder
        self._studied: dict[FrameKey, np.ndarray] = {}
        self._fitters: dict[str, tuple[int, Fitter]] = {}
        self._shortlists: dict[str, list[FrameKey]] = {}
        self._request: _Request | None = None
        self._even = EvenChooser()
        self._failed = self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name='scout', daemon=True)
        self._thread.start()

    @property
    def progress(self) -> float:
        """The share of its frames that the scout has studied."""
        read, total = self._previews.progress, len(self._previews.for_scout)
        return 1.0 if self._failed else read * (len(self._studied) / total if total else 1)

    @property
    def description(self) -> str:
        """What the scout is doing."""
        if self._failed:
            return self._even.description
        if (progress := self.progress) < 1:
            return f'The scout has studied {int(100 * progress)}% of the frames.'
        return 'The scout picks the frames that teach most.'

    def choose(
        self, check: str, progress: CheckProgress, held: Collection[FrameKey]
    ) -> FrameKey | None:
        """Return the best frame on the shortlist, or else an evenly spaced one."""
        is_open = progress.well_apart(held)

        def best() -> FrameKey | None:
            listed = self._shortlists.get(check, ())
            return next(((n, i) for n, i in listed if i < len(is_open[n]) and is_open[n][i]), None)

        with self._changed:
            if not self._failed and (len(self._studied) >= _FEWEST_STUDIED or self.progress == 1):
                self._request = _Request(check, progress, tuple(held))
                self._changed.notify_all()
                self._changed.wait_for(lambda: best() or not self._request, _PATIENCE_SECONDS)
            return best() or self._even.choose(check, progress, held)

    def close(self) -> None:
        """Stop the thread."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        try:
            # In one go, since loading the text tower takes seconds.
            checks = [self._settings.checks[name] for name in self._settings.check_names]
            self._encoder.embed_texts([text for check in checks for text in texts_of(check)])
            while not self._closing:
                if request := self._request:
                    shortlist = self._shortlist(request)
                    with self._changed:
                        self._shortlists[request.check] = shortlist
                        self._request = None if self._request is request else self._request
                        self._changed.notify_all()
                if not self._study_one():
                    with self._changed:
                        self._changed.wait_for(lambda: self._request or self._closing, 0.2)
        except Exception as error:
            _log.warning('The scout failed. %s', describe(error))
            self._even = EvenChooser(f'The scout failed. {describe(error)}')
            self._failed = True

    def _study_one(self) -> bool:
        waiting = (
            (order * GOLDEN % 1, frame)
            for order, frame in enumerate(self._previews.for_scout[:])
            if frame not in self._studied
        )
        if not (first := min(waiting, default=None)):
            return False
        self._studied[first[1]] = self._encoder.embed(self._previews.scout_picture(first[1]))
        return True

    def _shortlist(self, request: _Request) -> list[FrameKey]:
        progress = request.progress
        known = [
            (number, index)
            for number, index in sorted(self._studied)
            if number in progress.streams and index < len(progress.streams[number].times)
        ]
        # The scoring sample stays unseen, here as in `teach`.
        covered = {
            (number, answer): own.near(
                [old for old in own.labels if old.answer == answer and old.use != SCORE], 0
            )
            for number, own in progress.streams.items()
            for answer in progress.answers
        }
        answers = {(n, i): a for n, i in known for a in progress.answers if covered[n, a][i]}
        if not (free := [(n, i) for n, i in known if progress.streams[n].for_teaching[i]]):
            return []
        keys = sorted([*free, *spread(list(answers), _MOST_TO_FIT)])
        key_of = {self._previews.at(key).frame: key for key in keys}
        chooser = Chooser(self._fitter(request.check, known), list(key_of), self._embeddings(keys))
        labels = {frame: answers[key] for frame, key in key_of.items() if key in answers}
        unwanted = {*progress.skipped, *request.held}
        avoid = [frame for frame, key in key_of.items() if key in unwanted]
        return [key_of[frame] for frame in chooser.choose(labels, _SHORTLIST, avoid)]

    def _fitter(self, check: str, known: Sequence[FrameKey]) -> Fitter:
        """Return the check's fitter, made anew each time the studied frames have doubled."""
        if check not in self._fitters or len(known) >= 2 * self._fitters[check][0]:
            background = self._embeddings(spread(known, _MOST_TO_FIT))
            fitter = Fitter(self._settings.checks[check], self._encoder, background)
            self._fitters[check] = len(known), fitter
        return self._fitters[check][1]

    def _embeddings(self, keys: Sequence[FrameKey]) -> np.ndarray:
        return np.array([self._studied[frame] for frame in keys], np.float32)
