"""One check's frames and labels at one moment: what is labelled, and what may be asked next."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vlm_genai_ros.offline.labelling.previews import FrameKey, Stream
from vlm_genai_ros.offline.labels.ranges import SLACK
from vlm_genai_ros.offline.labels.reading import SCORE, TEACH, Label
from vlm_genai_ros.offline.labels.split import TEACHING_MARGIN, Reserve
from vlm_genai_ros.offline.labels.truth import ROUNDING_SECONDS, covered
from vlm_genai_ros.offline.teaching.result import FEWEST_OF_EACH

# The labels of each use that a check needs.
GOAL = 40
# The fewest of each answer that give a score worth reading.
_FEWEST_TO_SCORE = 5
GOLDEN = (5**0.5 - 1) / 2


class StreamProgress:
    """One check on one stream. Its arrays have an entry for each frame."""

    def __init__(self, number: int, stream: Stream, labels: Sequence[Label]) -> None:
        self.number, self.stream, self.labels = number, stream, labels
        self.complete, previews = stream.complete, stream.previews[:]
        self.times = np.array([preview.frame.time for preview in previews], float)
        reserve = Reserve(self.times)
        self.margin = reserve.margin
        # Each label's frames. One between two of the frames that are kept goes to the nearer.
        step, times = (
            float(np.median(np.diff(self.times))) if len(previews) > 1 else 0,
            self.times.tolist(),
        )
        reach = max(0.51 * step, ROUNDING_SECONDS)
        self.frames_of = {label: covered(label, times, reach) for label in labels}
        self.answers = self._answers(labels)
        free = (self.answers == '') & (self.complete or reserve.is_settled)
        scoring = [label for label in labels if label.use == SCORE]
        self.for_teaching = free & reserve.clear & ~self.near(scoring, self.margin)
        drawable = reserve.inside & np.array([preview.scorable for preview in previews], bool)
        teaching = [label for label in labels if label.use != SCORE]
        # As `teach` counts them.
        self.teaching = self._answers(teaching)[~self.near(scoring, TEACHING_MARGIN)]
        self.scoring = self._answers([label for label in labels if label.use != TEACH])
        self.for_scoring = free & drawable & ~self.near(teaching, self.margin)
        # From a random start, each frame is as likely as any other to be drawn early, and the
        # golden ratio spreads the early ones out.
        start = np.random.default_rng(number + 1).random()
        self.draw_order = (start + np.cumsum(drawable) * GOLDEN) % 1

    def near(self, labels: Sequence[Label], margin: float) -> np.ndarray:
        """Say of each frame whether it lies in one of the labels, or within `margin` of one."""
        reach = max(margin - SLACK, SLACK)
        starts = np.sort([label.start - reach for label in labels])
        ends = np.sort([label.end + reach for label in labels])
        return np.searchsorted(starts, self.times, 'right') > np.searchsorted(ends, self.times)

    def _answers(self, labels: Sequence[Label]) -> np.ndarray:
        answers = np.full(len(self.times), '', object)
        for label in labels:
            answers[self.frames_of[label].start : self.frames_of[label].stop] = label.answer
        return answers


class CheckProgress:
    """One check on all its streams."""

    def __init__(
        self,
        streams: Mapping[int, StreamProgress],
        answers: Sequence[str],
        skipped: Collection[FrameKey],
    ) -> None:
        self.streams, self.answers, self.skipped = streams, answers, set(skipped)
        labels = {label for own in streams.values() for label in own.labels}
        self.count = len(labels)
        self.teaching = Counter(a for own in streams.values() for a in own.teaching if a)
        self.scoring = Counter(a for own in streams.values() for a in own.scoring if a)

    def sample(self, size: int) -> list[FrameKey]:
        """Return the next frames of the random sample."""
        order = sorted(
            (own.draw_order[index], (own.number, int(index)))
            for own in self.streams.values()
            for index in np.flatnonzero(own.for_scoring)
        )
        return [frame for _, frame in order if frame not in self.skipped][: max(size, 0)]

    def owed(self, progress: float) -> list[FrameKey]:
        """Return what the sample lacks. While reading goes on, later frames keep their share."""
        return self.sample(round(GOAL * progress) - self.scoring.total())

    def open_to_teach(self, held: Collection[FrameKey] = ()) -> dict[int, np.ndarray]:
        """Say, by stream, which frames may be asked for teaching."""
        masks = {number: own.for_teaching.copy() for number, own in self.streams.items()}
        for number, index in (*self.skipped, *held):
            masks[number][index] = False
        return masks

    def well_apart(self, held: Collection[FrameKey]) -> dict[int, np.ndarray]:
        """Say which of those are no near copy of a frame that was labelled, skipped or is held."""
        masks = self.open_to_teach(held)
        for number, own in self.streams.items():
            masks[number] &= ~own.near(own.labels, TEACHING_MARGIN)
        for number, index in (*held, *self.skipped):
            times = self.streams[number].times
            masks[number] &= np.abs(times - times[index]) >= TEACHING_MARGIN
        return masks

    @property
    def rare(self) -> list[str]:
        """The answers that there are too few examples of to teach from."""
        return [answer for answer in self.answers if self.teaching[answer] < FEWEST_OF_EACH]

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
        complete = all(own.complete for own in self.streams.values())
        return all(
            counts[use] >= GOAL or (out and complete) for use, out in self.exhausted.items()
        )
