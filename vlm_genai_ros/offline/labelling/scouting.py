"""Has the scout study the frames in the background, and rank them for the chooser."""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.offline.labelling.guesses import Guess, Guesses
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import CheckProgress
from vlm_genai_ros.offline.labelling.variety import Looks
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.choosing import GOLDEN, Ranking, rank_whole_views
from vlm_genai_ros.offline.teaching.fitting import Fitter, texts_of
from vlm_genai_ros.offline.teaching.lesson import thinned
from vlm_genai_ros.settings.fields import Settings

_log = logging.getLogger(__name__)
# Frames. Until it has studied so many, even spacing chooses as well as the scout.
_FEWEST_STUDIED = 100
# Frames. The ranking is renewed each time so many more are studied.
_RANK_EVERY = 50
# Labels, and frames that show what is usual. More would make the ranking lag behind the person.
_MOST_TO_FIT = 200
# Frames that it guesses about. Each takes a pass of the locator, and its features stay in memory.
_MOST_GUESSED = 240
# Guesses. Among fewer, the most doubtful one is hardly doubtful.
_FEWEST_GUESSED = 30
# Seconds between looks for new work, which is less than a person takes for an answer.
_IDLE_SECONDS = 0.1


@dataclass(frozen=True)
class _Ranked:
    """A check's rankings of whole views, and the labels and number of frames behind them."""

    rankings: list[Ranking]
    labels: dict[IndexedFrame, str]
    studied: int


class Scouting:
    """Follows the check that is on the page. Nobody ever waits for it.

    Each of the scout's two encoders has a thread, so that neither holds up the other.
    """

    def __init__(self, previews: Previews, settings: Settings, encoder: CachedEncoder) -> None:
        self._previews = previews
        self._settings = settings
        self._encoder = encoder
        self._guesses = Guesses(previews, settings, encoder)
        self._embeddings: dict[FrameKey, np.ndarray] = {}
        self._looks: dict[FrameKey, np.ndarray] = {}
        self._ranked: dict[str, _Ranked] = {}
        self._latest: CheckProgress | None = None
        self._failures: list[str] = []
        self._closing = threading.Event()
        self._guessing = self._thread(self._guess_one, 'The scout cannot point.')
        self._threads = [self._thread(self._study_one, 'The scout failed.'), self._guessing]
        for thread in self._threads:
            thread.start()

    def follow(self, progress: CheckProgress) -> None:
        """Take the labels of the check that is on the page."""
        self._latest = progress

    def guess(self, check: str, key: FrameKey) -> Guess | None:
        """Return what the scout makes of a frame, if it has anything to go by."""
        return self._guesses.about(check, key)

    def is_learning(self, progress: CheckProgress) -> bool:
        """Say whether its guesses are about to change, because of labels that are new to it."""
        return self._guessing.is_alive() and self._guesses.is_behind(progress)

    def looks(self) -> Looks:
        """Return what the frames that were studied so far look like."""
        return self._looks.copy()

    def rankings(self, progress: CheckProgress) -> list[Ranking]:
        """Return the latest rankings of a check's frames. At first there are none."""
        ranked = self._ranked.get(progress.name)
        whole_views = ranked.rankings if ranked else []
        doubts = self._doubts(progress)
        if doubts is None:
            return whole_views
        # Every third frame is chosen otherwise, since the scout can be sure and still wrong.
        others = whole_views or [Ranking([])]
        return [ranking for other in others for ranking in (doubts, doubts, other)]

    def describe(self, progress: CheckProgress) -> str:
        """Say how a check's frames are chosen now."""
        if progress.has_boxes and self._looks:
            how = 'The scout picks frames that are unlike each other.'
        elif self._doubts(progress):
            how = 'It asks where the scout is likely wrong.'
        elif progress.name in self._ranked:
            how = 'The scout picks the frames that teach most.'
        elif self._failures:
            how = 'Frames are evenly spaced.'
        else:
            how = 'Frames are evenly spaced while the scout studies them.'
        return ' '.join([how, *self._failures, *self._guesses.problems])

    def close(self) -> None:
        """Stop the threads."""
        self._closing.set()
        for thread in self._threads:
            thread.join()

    def _doubts(self, progress: CheckProgress) -> Ranking | None:
        known = self._guesses.known[progress.name].copy()
        if not known or len(known) < min(_FEWEST_GUESSED, len(self._for_scout(progress))):
            return None
        frames = (progress.frame(key) for key in sorted(known, key=lambda key: known[key].lead))
        return Ranking([frame for frame in frames if frame])

    def _thread(self, step: Callable[[], bool], failure: str) -> threading.Thread:
        return threading.Thread(
            target=self._repeat, args=[step, failure], name='scout', daemon=True
        )

    def _repeat(self, step: Callable[[], bool], failure: str) -> None:
        """Take steps until the end. A step says whether it had anything to do."""
        try:
            while not self._closing.is_set():
                if not step():
                    self._closing.wait(_IDLE_SECONDS)
        except Exception as error:
            self._failures.append(f'{failure} {describe(error)}')
            _log.warning('%s', self._failures[-1])

    def _study_one(self) -> bool:
        # All checks' texts at once, since new ones load the text tower. Known ones cost nothing.
        checks = [self._settings.checks[name] for name in self._settings.check_names]
        self._encoder.embed_texts([text for check in checks for text in texts_of(check)])
        if self._latest and not self._latest.has_boxes:
            self._rank(self._latest)
        key = _next_of(_scattered(self._previews.for_scout[:]), done=self._embeddings)
        if key:
            self._embeddings[key] = self._encoder.embed(self._previews.scout_picture(key))
            self._looks[key] = _look_of(self._embeddings[key])
        return key is not None

    def _guess_one(self) -> bool:
        progress = self._latest
        if progress is None:
            return False
        self._guesses.learn(progress)
        # With boxes, no ranking needs guesses, and they would hold up the frame on the page.
        if progress.has_boxes or not self._guesses.can_guess(progress.name):
            return False
        some = _scattered(self._for_scout(progress))[:_MOST_GUESSED]
        key = _next_of(some, done=self._guesses.known[progress.name])
        if key:
            self._guesses.about(progress.name, key)
        return key is not None

    def _rank(self, progress: CheckProgress) -> None:
        """Rank the studied frames again, if the labels have changed or many frames are new."""
        wanted = self._for_scout(progress)
        keys = {f: key for key in wanted if key in self._embeddings and (f := progress.frame(key))}
        is_done = self._previews.progress == 1 and len(keys) == len(wanted)
        if not keys or (len(keys) < _FEWEST_STUDIED and not is_done):
            return
        labels = {f: answer for f, answer in progress.split.teaching.items() if f in keys}
        last = self._ranked.get(progress.name)
        if last and last.labels == labels:
            new = len(keys) - last.studied
            if new < (1 if is_done else _RANK_EVERY):
                return
        frames = sorted(keys, key=keys.__getitem__)
        embeddings = np.array([self._embeddings[keys[frame]] for frame in frames], np.float32)
        background = embeddings[spread(range(len(frames)), _MOST_TO_FIT)]
        fitter = Fitter(progress.check, self._encoder, background)
        views = fitter.views(embeddings)
        rankings = rank_whole_views(fitter, frames, views, thinned(labels, _MOST_TO_FIT))
        self._ranked[progress.name] = _Ranked(rankings, labels=labels, studied=len(keys))

    def _for_scout(self, progress: CheckProgress) -> list[FrameKey]:
        return [key for key in self._previews.for_scout[:] if key[0] in progress.streams]


def _look_of(embedding: np.ndarray) -> np.ndarray:
    """Return the mean of the embeddings of a picture's parts, with a length of 1."""
    mean = embedding.reshape(-1, embedding.shape[-1]).mean(axis=0, dtype=np.float32)
    return np.asarray(mean / (np.linalg.norm(mean) or 1))


def _scattered(keys: Sequence[FrameKey]) -> list[FrameKey]:
    """Return frames in an order whose start already covers all of the recordings."""
    return [keys[place] for place in np.argsort(np.arange(len(keys)) * GOLDEN % 1)]


def _next_of(keys: Sequence[FrameKey], done: Collection[FrameKey]) -> FrameKey | None:
    return next((key for key in keys if key not in done), None)
