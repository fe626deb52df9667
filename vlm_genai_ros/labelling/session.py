"""What the page can ask for and do. Tabs share one session, and each keeps its own place."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.evaluation.labels import SCORE, TEACH, Label
from vlm_genai_ros.evaluation.matching import labels_for
from vlm_genai_ros.labelling.choosers import Chooser
from vlm_genai_ros.labelling.reels import Reels, Spot
from vlm_genai_ros.labelling.rows import rows_for, source_name
from vlm_genai_ros.labelling.sheet import Sheet
from vlm_genai_ros.labelling.survey import GOAL, Lane, Survey

# The frame on the page and the one behind it, whose picture loads meanwhile.
_AHEAD = 2


class Session:
    """Offers frames, and saves answers. Any thread may call it."""

    def __init__(self, reels: Reels, sheet: Sheet, chooser: Chooser, command: str = '') -> None:
        self._reels, self._sheet, self._chooser, self._command = reels, sheet, chooser, command
        feeds = list(dict.fromkeys(reel.feed for reel in reels.all))
        self._names = {feed: source_name(feed, feeds, sheet.path.parent) for feed in feeds}
        settings = feeds[0].settings
        cameras = settings.active_cameras()
        self._reels_of = {
            check: numbers
            for check in settings.check_names
            if (
                numbers := [
                    n for n, r in enumerate(reels.all) if check in cameras[r.camera].checks
                ]
            )
        }
        self._checks = {check: settings.checks[check] for check in self._reels_of}
        self._passed: dict[str, set[Spot]] = defaultdict(set)
        self._changes: list[tuple[list[Label], list[Label]]] = []
        self._lanes: dict[tuple[str, int], Lane] = {}
        self._lanes_labels: list[Label] = []
        self._lock = threading.RLock()

    def picture(self, reel: int, index: int) -> bytes:
        """Return a frame as a JPEG."""
        return self._reels.jpeg(self._reels.all[reel].stills[index])

    def survey(self, check: str) -> Survey:
        """Return how a check stands now."""
        with self._lock:
            if (labels := self._sheet.labels()) is not self._lanes_labels:
                self._lanes, self._lanes_labels = {}, labels
            for number in self._reels_of[check]:
                reel, lane = self._reels.all[number], self._lanes.get((check, number))
                if not lane or not lane.complete:
                    own = (
                        lane.labels if lane else labels_for(labels, reel.feed, reel.camera, check)
                    )
                    self._lanes[check, number] = Lane(number, reel, own)
            lanes = {number: self._lanes[check, number] for number in self._reels_of[check]}
            return Survey(lanes, self._checks[check].choices or (YES, NO), self._passed[check])

    def standings(self) -> list[dict[str, Any]]:
        """Return each check with its counts, and whether they are enough."""
        return [self._standing(check, self.survey(check)) for check in self._checks]

    def state(self, check: str, held: Sequence[Spot], known: Sequence[int]) -> dict[str, Any]:
        """Return what a tab shows. It has the `held` frames, and `known` frames of each reel."""
        with self._lock:
            checks = self.standings()
            check = check or next((c for c in checks if not c['filled']), checks[0])['name']
            survey = self.survey(check)
            return {
                'check': check,
                'checks': checks,
                'offers': self._offers(check, survey, list(held)),
                'marks': [
                    (number, label.start, label.end, label.answer, label.use)
                    for number, lane in survey.lanes.items()
                    for label in lane.labels
                ],
                'reels': [
                    self._described(number, known[number] if known else 0)
                    for number in range(len(self._reels.all))
                ],
                'goal': GOAL,
                'read': self._reels.progress,
                'choosing': self._chooser.description,
                'problems': self._reels.problems,
                'file': self._sheet.path.name,
                'command': self._command,
            }

    def answer(self, check: str, reel: int, frames: range, answer: str, use: str = '') -> int:
        """Save an answer, and return the number that undoes it. `use` is that of its offer."""
        with self._lock, self._sheet.locked():
            survey = self.survey(check)
            lane = survey.lanes[reel]
            if answer not in survey.answers or not 0 <= frames[0] <= frames[-1] < len(lane.times):
                raise InputError('There is no such frame or answer. Load the page again.')
            sample = [i for number, i in survey.owed(self._reels.progress) if number == reel]
            if use == SCORE and len(frames) == 1 and lane.for_scoring[frames[0]]:
                sample = [frames[0]]
            feed, camera = lane.reel.feed, lane.reel.camera
            label = Label(0, 0, check, answer, self._names[feed], camera or feed.topics[camera])
            added, replaced = rows_for(lane, frames, sample, label)
            # As the file has them: a row that names a picture may have no time there.
            lines = {old.line for old in replaced}
            replaced = [old for old in self._sheet.labels() if old.line in lines]
            self._changes.append((self._sheet.change(added, replaced), replaced))
            return len(self._changes) - 1

    def undo(self, change: int) -> None:
        """Take an answer out of the file, and put back what it replaced."""
        with self._lock:
            added, replaced = self._changes[change]
            self._sheet.change(replaced, added)
            self._changes[change] = ([], [])

    def skip(self, check: str, spot: Spot, skipped: bool = True) -> None:
        """Stop offering a frame until the next session, or offer it again."""
        with self._lock:
            if not 0 <= spot[1] < len(self.survey(check).lanes[spot[0]].times):
                raise InputError('There is no such frame. Load the page again.')
            (self._passed[check].add if skipped else self._passed[check].discard)(spot)

    def _offers(self, check: str, survey: Survey, held: list[Spot]) -> list[tuple[int, int, str]]:
        offers = []
        while len(held) < _AHEAD and (offer := self._next(check, survey, held)):
            offers.append(offer)
            held.append(offer[:2])
        return offers

    def _next(self, check: str, survey: Survey, held: list[Spot]) -> tuple[int, int, str] | None:
        waiting = sum(survey.lanes[reel].for_scoring[index] for reel, index in held)
        scoring = survey.scoring.total() + waiting
        teaching = survey.teaching.total() + len(held) - waiting
        read = self._reels.progress
        sample = survey.sample(_AHEAD) if read == 1 else survey.owed(read)
        drawn = next((spot for spot in sample if spot not in held), None)
        # The sample needs no scout, so it goes first while the scout is still at work.
        early = self._chooser.progress < 1 and scoring < GOAL
        # The two take turns. Past their goals, the one that still lacks an answer goes on.
        due = scoring < teaching
        if min(scoring, teaching) >= GOAL and (survey.rare or survey.unscored):
            due = not survey.rare
        if drawn and (early or due):
            return (*drawn, SCORE)
        if chosen := self._chooser.choose(check, survey, held):
            return (*chosen, TEACH)
        return (*drawn, SCORE) if drawn else None

    def _standing(self, name: str, survey: Survey) -> dict[str, Any]:
        return {
            'name': name,
            'question': self._checks[name].question,
            'region': self._checks[name].region,
            'answers': survey.answers,
            'reels': self._reels_of[name],
            'count': survey.count,
            TEACH: survey.teaching.total(),
            SCORE: survey.scoring.total(),
            'filled': survey.filled,
            'rare': survey.rare,
            'unscored': survey.unscored,
        }

    def _described(self, number: int, known: int) -> dict[str, Any]:
        reel = self._reels.all[number]
        stills = reel.stills[known:]
        topic = reel.feed.topics[reel.camera]
        return {
            'name': ' '.join(filter(None, (self._names[reel.feed], reel.camera or topic))),
            'times': [still.time for still in stills],
            'files': [still.frame_id for still in stills] if reel.feed.files else [],
        }
