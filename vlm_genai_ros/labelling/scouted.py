"""Chooses the frames that teach most, by the scout, which works in the background."""

import logging
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.evaluation.labels import SCORE
from vlm_genai_ros.labelling.choosers import EvenChooser
from vlm_genai_ros.labelling.reels import Reels, Spot
from vlm_genai_ros.labelling.survey import GOLDEN, Survey
from vlm_genai_ros.scout.cache import CachedEncoder
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.teaching.choosing import NEIGHBOURHOOD, Chooser
from vlm_genai_ros.teaching.fitting import Fitter, texts_of
from vlm_genai_ros.teaching.footage import Footage, Shot, spread

_log = logging.getLogger(__name__)
# Until it has studied so many frames, even spacing chooses as well as the scout.
_FEWEST_STUDIED = 100
_MOST_TO_FIT, _SHORTLIST = 200, 6
# How long a person may have to wait for the scout's choice.
_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class _Wish:
    check: str
    survey: Survey
    held: Collection[Spot]


class ScoutChooser:
    """Answers from a shortlist, which its thread renews after each choice.

    The thread studies frames from all over the recordings, so that it can help before it is done.
    """

    def __init__(self, reels: Reels, settings: Settings, encoder: CachedEncoder) -> None:
        self._reels, self._settings, self._encoder = reels, settings, encoder
        self._footage = [Footage(reel.feed, reel.camera, encoder) for reel in reels.all]
        self._studied: dict[Spot, np.ndarray] = {}
        self._fitters: dict[str, tuple[int, Fitter]] = {}
        self._shortlists: dict[str, list[Spot]] = {}
        self._wish: _Wish | None = None
        self._even = EvenChooser()
        self._failed = self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name='scout', daemon=True)
        self._thread.start()

    @property
    def progress(self) -> float:
        """The share of its frames that the scout has studied."""
        read, total = self._reels.progress, len(self._reels.for_scout)
        return 1.0 if self._failed else read * (len(self._studied) / total if total else 1)

    @property
    def description(self) -> str:
        """What the scout is doing."""
        if self._failed:
            return self._even.description
        if (progress := self.progress) < 1:
            return f'The scout has studied {int(100 * progress)}% of the frames.'
        return 'The scout picks the frames that teach most.'

    def choose(self, check: str, survey: Survey, held: Collection[Spot]) -> Spot | None:
        """Return the best frame on the shortlist, or else an evenly spaced one."""
        is_open = survey.open_to_teach(held)
        for number, lane in survey.lanes.items():
            is_open[number] &= ~lane.near(lane.labels, NEIGHBOURHOOD)
        for number, index in (*held, *survey.passed):
            times = survey.lanes[number].times
            is_open[number] &= np.abs(times - times[index]) >= NEIGHBOURHOOD

        def best() -> Spot | None:
            listed = self._shortlists.get(check, ())
            return next(((n, i) for n, i in listed if i < len(is_open[n]) and is_open[n][i]), None)

        with self._changed:
            if not self._failed and (len(self._studied) >= _FEWEST_STUDIED or self.progress == 1):
                self._wish = _Wish(check, survey, tuple(held))
                self._changed.notify_all()
                self._changed.wait_for(lambda: best() or not self._wish, _PATIENCE_SECONDS)
            return best() or self._even.choose(check, survey, held)

    def close(self) -> None:
        """Stop the thread, and free the scout."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._encoder.close()

    def _work(self) -> None:
        try:
            # In one go, since loading the text tower takes seconds.
            checks = [self._settings.checks[name] for name in self._settings.check_names]
            self._encoder.embed_texts([text for check in checks for text in texts_of(check)])
            while not self._closing:
                if wish := self._wish:
                    shortlist = self._shortlist(wish)
                    with self._changed:
                        self._shortlists[wish.check] = shortlist
                        self._wish = None if self._wish is wish else self._wish
                        self._changed.notify_all()
                if not self._study_one():
                    with self._changed:
                        self._changed.wait_for(lambda: self._wish or self._closing, 0.2)
        except Exception as error:
            _log.warning('The scout failed. %s', describe(error))
            self._even = EvenChooser(f'The scout failed. {describe(error)}')
            self._failed = True

    def _study_one(self) -> bool:
        waiting = (
            (order * GOLDEN % 1, spot)
            for order, spot in enumerate(self._reels.for_scout[:])
            if spot not in self._studied
        )
        if not (first := min(waiting, default=None)):
            return False
        self._studied[first[1]] = self._encoder.embed(self._reels.scout_picture(first[1]))
        return True

    def _shortlist(self, wish: _Wish) -> list[Spot]:
        survey = wish.survey
        known = [
            (number, index)
            for number, index in sorted(self._studied)
            if number in survey.lanes and index < len(survey.lanes[number].times)
        ]
        # The scoring sample stays unseen, here as in `teach`.
        covered = {
            (number, answer): lane.near(
                [old for old in lane.labels if old.answer == answer and old.use != SCORE], 0
            )
            for number, lane in survey.lanes.items()
            for answer in survey.answers
        }
        answers = {(n, i): a for n, i in known for a in survey.answers if covered[n, a][i]}
        if not (free := [(n, i) for n, i in known if survey.lanes[n].for_teaching[i]]):
            return []
        spots = sorted([*free, *spread(list(answers), _MOST_TO_FIT)])
        shots = {(n, i): self._shot(n, i) for n, i in spots}
        chooser = Chooser(
            self._fitter(wish.check, known), list(shots.values()), self._embeddings(spots)
        )
        labels = {shots[spot]: answers[spot] for spot in spots if spot in answers}
        avoid = [shots[spot] for spot in (*survey.passed, *wish.held) if spot in shots]
        spot_of = {shot: spot for spot, shot in shots.items()}
        return [spot_of[shot] for shot in chooser.choose(labels, _SHORTLIST, avoid)]

    def _fitter(self, check: str, known: Sequence[Spot]) -> Fitter:
        """Return the check's fitter, made anew each time the studied frames have doubled."""
        if check not in self._fitters or len(known) >= 2 * self._fitters[check][0]:
            background = self._embeddings(spread(known, _MOST_TO_FIT))
            fitter = Fitter(self._settings.checks[check], self._encoder, background)
            self._fitters[check] = len(known), fitter
        return self._fitters[check][1]

    def _embeddings(self, spots: Sequence[Spot]) -> np.ndarray:
        return np.array([self._studied[spot] for spot in spots], np.float32)

    def _shot(self, number: int, index: int) -> Shot:
        """Return a frame as the chooser takes it, which needs only its footage and time."""
        still = self._reels.all[number].stills[index]
        return Shot(self._footage[number], index, still.time, 0, still.frame_id, '')
