"""One check's frames and labels at one moment: what is labelled, and what may be asked next.

Neighbouring frames are near copies. So stretches are held out for scoring, by their times alone,
and a margin lies between them and any frame that is asked for teaching.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.evaluation.labels import SCORE, TEACH, Label
from vlm_genai_ros.labelling.reels import Reel, Spot

# The labels of each use that a check needs.
GOAL = 40
# The fewest of each answer that can teach, and that give a score worth reading.
_FEWEST_TO_TEACH, _FEWEST_TO_SCORE = 3, 5
# Each period holds one stretch out, at a random place. A shorter recording is one period.
# The report counts a stretch as one piece of evidence, so these are many and short.
_PERIOD, _HELD_OUT, _MARGIN = 15.0, 0.2, 2 / 15
_SLACK = 1e-6
GOLDEN = (5**0.5 - 1) / 2


class Lane:
    """One reel's part of a survey. Its arrays have an entry for each frame."""

    def __init__(self, number: int, reel: Reel, labels: Sequence[Label]) -> None:
        self.number, self.reel, self.labels = number, reel, labels
        self.complete, stills = reel.complete, reel.stills[:]
        self.times = np.array([still.time for still in stills], float)
        duration = self.times[-1] * len(stills) / (len(stills) - 1) if len(stills) > 1 else 1.0
        period = min(duration, _PERIOD)
        self.margin = period * _MARGIN
        periods, into = np.divmod(self.times, period)
        _, nth = np.unique(periods, return_inverse=True)
        room = period * (1 - _HELD_OUT) - 2 * self.margin
        into -= self.margin + room * np.random.default_rng(0).random(len(stills))[nth]
        past = into - period * _HELD_OUT
        # Until a period has been read, it is not known where its stretches lie.
        free = ~self.near(labels, 0) & (self.complete or duration > _PERIOD)
        self.for_teaching = (
            free
            & ((into <= -self.margin) | (past >= self.margin))
            & ~self.near([label for label in labels if label.use == SCORE], self.margin)
        )
        drawable = (into >= 0) & (past < 0) & np.array([s.scorable for s in stills], bool)
        teaching = [label for label in labels if label.use != SCORE]
        self.for_scoring = free & drawable & ~self.near(teaching, self.margin)
        # From a random start, each frame is as likely as any other to have a low lot, and the
        # golden ratio keeps those that do apart.
        start = np.random.default_rng(number + 1).random()
        self.lots = (start + np.cumsum(drawable) * GOLDEN) % 1

    def near(self, labels: Sequence[Label], margin: float) -> np.ndarray:
        """Say of each frame whether it lies in one of the labels, or within `margin` of one."""
        reach = max(margin - _SLACK, _SLACK)
        starts = np.sort([label.start - reach for label in labels])
        ends = np.sort([label.end + reach for label in labels])
        return np.searchsorted(starts, self.times, 'right') > np.searchsorted(ends, self.times)


class Survey:
    """The lanes of one check. `passed` are the frames that were skipped."""

    def __init__(
        self, lanes: Mapping[int, Lane], answers: Sequence[str], passed: Collection[Spot]
    ) -> None:
        self.lanes, self.answers, self.passed = lanes, answers, set(passed)
        labels = {label for lane in lanes.values() for label in lane.labels}
        self.count = len(labels)
        self.teaching = Counter(label.answer for label in labels if label.use != SCORE)
        self.scoring = Counter(label.answer for label in labels if label.use != TEACH)

    def sample(self, size: int) -> list[Spot]:
        """Return the next frames of the random sample."""
        lots = sorted(
            (lane.lots[index], (lane.number, int(index)))
            for lane in self.lanes.values()
            for index in np.flatnonzero(lane.for_scoring)
        )
        return [spot for _, spot in lots if spot not in self.passed][: max(size, 0)]

    def owed(self, progress: float) -> list[Spot]:
        """Return what the sample lacks. While reading goes on, later frames keep their share."""
        return self.sample(round(GOAL * progress) - self.scoring.total())

    def open_to_teach(self, held: Collection[Spot] = ()) -> dict[int, np.ndarray]:
        """Say, by reel, which frames may be asked for teaching."""
        masks = {number: lane.for_teaching.copy() for number, lane in self.lanes.items()}
        for number, index in (*self.passed, *held):
            masks[number][index] = False
        return masks

    @property
    def rare(self) -> list[str]:
        """The answers that there are too few examples of to teach from."""
        return [answer for answer in self.answers if self.teaching[answer] < _FEWEST_TO_TEACH]

    @property
    def unscored(self) -> list[str]:
        """The answers that the scoring sample has too few of."""
        return [answer for answer in self.answers if self.scoring[answer] < _FEWEST_TO_SCORE]

    @property
    def exhausted(self) -> dict[str, bool]:
        """Whether each use has no frame left to ask."""
        teachable = any(mask.any() for mask in self.open_to_teach().values())
        return {TEACH: not teachable, SCORE: not self.sample(1)}

    @property
    def filled(self) -> bool:
        """Whether each use has reached its goal, or has run out of frames."""
        counts = {TEACH: self.teaching.total(), SCORE: self.scoring.total()}
        complete = all(lane.complete for lane in self.lanes.values())
        return all(
            counts[use] >= GOAL or (out and complete) for use, out in self.exhausted.items()
        )
