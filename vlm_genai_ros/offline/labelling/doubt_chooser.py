"""Asks first where the scout is likely wrong, once a check has a taught file or some points."""

import logging
import threading
from collections.abc import Collection

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.offline.labelling.choosers import Chooser
from vlm_genai_ros.offline.labelling.guesses import Guess, Guesses
from vlm_genai_ros.offline.labelling.previews import FrameKey, Previews
from vlm_genai_ros.offline.labelling.progress import GOLDEN, CheckProgress

_log = logging.getLogger(__name__)
# It guesses about so many frames, and chooses once it has the fewest.
_MOST_GUESSED, _FEWEST_GUESSED = 240, 30
# Every so many frames come from the other chooser, since the scout can be sure and still wrong.
_EXPLORE_EVERY = 3


class DoubtChooser:
    """Its thread learns from the latest labels, and guesses about frames from all over."""

    def __init__(self, previews: Previews, guesses: Guesses, otherwise: Chooser) -> None:
        self._previews, self._guesses, self._otherwise = previews, guesses, otherwise
        self._latest: tuple[str, CheckProgress] | None = None
        self._closing, self._failure = threading.Event(), ''
        self._thread = threading.Thread(target=self._work, name='guesses', daemon=True)
        self._thread.start()

    @property
    def progress(self) -> float:
        """See `Chooser`."""
        return 1.0 if self._is_ready() else self._otherwise.progress

    @property
    def description(self) -> str:
        """See `Chooser`."""
        text = 'It asks where the scout is likely wrong.' * self._is_ready()
        texts = (text or self._otherwise.description, self._failure, *self._guesses.problems)
        return ' '.join(filter(None, texts))

    def follow(self, check: str, progress: CheckProgress) -> None:
        """Take the labels of the check that is on the page."""
        self._latest = check, progress

    def guess(self, check: str, key: FrameKey) -> Guess | None:
        """Return what the scout makes of a frame, if it has anything to go by."""
        return self._guesses.about(check, key)

    def choose(
        self, check: str, progress: CheckProgress, held: Collection[FrameKey]
    ) -> FrameKey | None:
        """See `Chooser`."""
        if self._is_ready(check) and (progress.count + len(held) + 1) % _EXPLORE_EVERY:
            is_open = progress.well_apart(held)
            doubts = [
                (guess.lead, (number, index))
                for (number, index), guess in self._guesses.known[check].copy().items()
                if index < len(is_open[number]) and is_open[number][index]
            ]
            if doubts:
                return min(doubts)[1]
        return self._otherwise.choose(check, progress, held)

    def close(self) -> None:
        """Stop both choosers."""
        self._closing.set()
        self._thread.join()
        self._otherwise.close()

    def _is_ready(self, check: str = '') -> bool:
        known = self._guesses.known.get(check or (self._latest[0] if self._latest else ''), ())
        return bool(known) and len(known) >= min(_FEWEST_GUESSED, len(self._previews.for_scout))

    def _work(self) -> None:
        try:
            while not self._closing.is_set():
                if not (self._latest and self._guess_one(*self._latest)):
                    self._closing.wait(0.1)
        except Exception as error:
            self._failure = f'The scout cannot point. {describe(error)}'
            _log.warning('%s', self._failure)

    def _guess_one(self, check: str, progress: CheckProgress) -> bool:
        self._guesses.learn(check, progress)
        own = [key for key in self._previews.for_scout[:] if key[0] in progress.streams]
        order = sorted(range(len(own)), key=lambda place: place * GOLDEN % 1)[:_MOST_GUESSED]
        waiting = (own[place] for place in order if own[place] not in self._guesses.known[check])
        return bool((key := next(waiting, None)) and self._guesses.about(check, key))
