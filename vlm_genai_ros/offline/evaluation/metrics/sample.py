"""The scored chunks of one check in one run, as arrays that can be counted by stretch."""

from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.metrics import intervals
from vlm_genai_ros.offline.evaluation.metrics.intervals import Share
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Track
from vlm_genai_ros.offline.evaluation.scores import AnswerScores, Interval

_DECIMALS = 4


class Sample:
    """Truths and answers are indices into `words`, whose last is unknown."""

    def __init__(self, tracks: Sequence[Track], stretches: Stretches | None = None) -> None:
        self.stretches = stretches or Stretches(tracks)
        self.choices = tuple(tracks[0].labels.choices) if tracks else ()
        self.words = (*(self.choices or (YES, NO)), UNKNOWN)
        # The classes that precision, recall and F1 are about: yes, or each choice.
        self.classes = np.arange(len(self.choices) or 1)
        scored = [(track, o) for track in tracks for o in track.scored]
        self.observations = [o for _, o in scored]
        index = {word: number for number, word in enumerate(self.words)}
        self.stretch = np.array([self.stretches.of(track, o.time) for track, o in scored], int)
        self.truth = np.array([index[o.truth or ''] for o in self.observations], int)
        self.answer = np.array([index[o.answer] for o in self.observations], int)
        given = [
            [(o.probabilities or {}).get(word) for word in self.choices] or [o.probability]
            for o in self.observations
        ]
        # Chunks x classes, with NaN where the backend gave none.
        self.probability = np.array(given, float).reshape(-1, len(self.classes)).round(_DECIMALS)

    def __len__(self) -> int:
        return len(self.truth)

    def by_stretch(self, marks: np.ndarray) -> np.ndarray:
        """Add up an array of chunks x anything."""
        sums = np.zeros((self.stretches.count, *marks.shape[1:]))
        np.add.at(sums, self.stretch, marks)
        return sums

    def shares(self, answer: np.ndarray | None = None) -> dict[str, Share]:
        """Return the figures of the run's answers, or of others in their place."""
        answer = self.answer if answer is None else answer
        said, true = answer[:, None] == self.classes, self.truth[:, None] == self.classes
        right = (answer == self.truth)[:, None]
        labels = self.truth[:, None] == np.arange(len(self.words) - 1)
        hits, sayings, truths = map(self.by_stretch, (said & true, said, true))
        return {
            'accuracy': Share(self.by_stretch(right), self.by_stretch(np.ones_like(right))),
            'balanced_accuracy': Share(self.by_stretch(labels & right), self.by_stretch(labels)),
            'precision': Share(hits, sayings),
            'recall': Share(hits, truths),
            'f1': Share(2 * hits, sayings + truths),
        }

    def scores(self, answer: np.ndarray | None = None) -> AnswerScores:
        """Return the values of `shares`, with their intervals."""
        shares = self.shares(answer)
        intervals = {name: share.interval() for name, share in shares.items()}
        return AnswerScores(**{n: s.value for n, s in shares.items()}, intervals=intervals)

    def histograms(self, column: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a class's rising probabilities, and by stretch how often it was so and not so."""
        known = ~np.isnan(self.probability[:, column])
        levels, level = np.unique(self.probability[known, column], return_inverse=True)
        counts = np.zeros((2, self.stretches.count, len(levels)))
        np.add.at(
            counts, ((self.truth[known] != column).astype(int), self.stretch[known], level), 1
        )
        return levels, counts[0], counts[1]

    def auc(self) -> tuple[float | None, Interval | None]:
        """Return the AUC with its interval. With choices, it is each against the rest."""
        each = (intervals.auc(*self.histograms(column)[1:]) for column in self.classes.tolist())
        return intervals.mean_of([figure for figure in each if figure])

    def confusion(self) -> dict[str, dict[str, int]]:
        """Count the chunks by label, then by answer."""
        return {
            truth: {
                word: int(((self.truth == row) & (self.answer == column)).sum())
                for column, word in enumerate(self.words)
            }
            for row, truth in enumerate(self.words[:-1])
        }

    def commonest(self) -> int:
        """Return the one answer that is right most often. Of equals, it is the last: no."""
        counts = np.bincount(self.truth, minlength=len(self.words) - 1)
        return len(counts) - 1 - int(counts[::-1].argmax())
