"""The scored chunks of one check in one run, as arrays that can be counted by stretch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.metrics import bootstrap
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import Estimate, Share
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import AnswerScores

# Where yes and no stand in the `words` of a check without choices.
YES_INDEX = 0
NO_INDEX = 1
# Probabilities are rounded to so many decimals, which bounds the size of a histogram.
_DECIMALS = 4


@dataclass(frozen=True)
class Histogram:
    """One class's rising probabilities, and as stretches x those how often it was so or not."""

    levels: np.ndarray
    yes: np.ndarray
    no: np.ndarray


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
        self.stretch = np.array([self.stretches.of(track, o.time) for track, o in scored], int)
        self.truth = np.array([self.words.index(o.truth) for o in self.observations], int)
        self.answer = np.array([self.words.index(o.answer) for o in self.observations], int)
        given = np.array([self._probabilities(o) for o in self.observations], float)
        # Chunks x classes, with NaN where the backend gave none.
        self.probability = given.reshape(-1, len(self.classes)).round(_DECIMALS)

    def __len__(self) -> int:
        return len(self.truth)

    def by_stretch(self, marks: np.ndarray) -> np.ndarray:
        """Add up an array of chunks x anything."""
        sums = np.zeros((self.stretches.count, *marks.shape[1:]))
        np.add.at(sums, self.stretch, marks)
        return sums

    def shares(self, answer: np.ndarray | None = None) -> dict[str, Share]:
        """Return the figures of the run's answers, or of others in their place."""
        if answer is None:
            answer = self.answer
        is_right = (answer == self.truth)[:, None]
        has_label = self.truth[:, None] == np.arange(len(self.words) - 1)
        says_class = answer[:, None] == self.classes
        is_class = self.truth[:, None] == self.classes
        hits = self.by_stretch(says_class & is_class)
        said = self.by_stretch(says_class)
        labelled = self.by_stretch(is_class)
        return {
            'accuracy': Share(
                part=self.by_stretch(is_right), whole=self.by_stretch(np.ones_like(is_right))
            ),
            'balanced_accuracy': Share(
                part=self.by_stretch(has_label & is_right), whole=self.by_stretch(has_label)
            ),
            'precision': Share(part=hits, whole=said),
            'recall': Share(part=hits, whole=labelled),
            'f1': Share(part=2 * hits, whole=said + labelled),
        }

    def scores(self, answer: np.ndarray | None = None) -> AnswerScores:
        """Return the values of `shares`, with their intervals."""
        shares = self.shares(answer)
        values = {name: share.value for name, share in shares.items()}
        intervals = {name: share.interval() for name, share in shares.items()}
        return AnswerScores(**values, intervals=intervals)

    def histogram(self, column: int = YES_INDEX) -> Histogram:
        """Count one class's probabilities."""
        known = ~np.isnan(self.probability[:, column])
        levels, level = np.unique(self.probability[known, column], return_inverse=True)
        was_so = self.truth[known] == column
        yes = np.zeros((self.stretches.count, len(levels)))
        no = np.zeros_like(yes)
        np.add.at(yes, (self.stretch[known], level), was_so)
        np.add.at(no, (self.stretch[known], level), ~was_so)
        return Histogram(levels=levels, yes=yes, no=no)

    def auc(self) -> Estimate | None:
        """Return the AUC. With choices, it is the mean of each against the rest."""
        histograms = (self.histogram(column) for column in self.classes.tolist())
        estimates = (bootstrap.auc(each.yes, each.no) for each in histograms)
        return bootstrap.mean_of([each for each in estimates if each])

    def confusion(self) -> dict[str, dict[str, int]]:
        """Count the chunks by label, then by answer."""
        counts = {truth: dict.fromkeys(self.words, 0) for truth in self.words[:-1]}
        for truth, answer in zip(self.truth, self.answer, strict=True):
            counts[self.words[truth]][self.words[answer]] += 1
        return counts

    def _probabilities(self, observation: Observation) -> list[float | None]:
        if not self.choices:
            return [observation.probability]
        return [(observation.probabilities or {}).get(word) for word in self.choices]
