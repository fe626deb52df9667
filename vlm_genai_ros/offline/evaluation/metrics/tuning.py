"""Looks for a better threshold, and scores it on stretches that did not choose it."""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.baseline import baseline
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import difference
from vlm_genai_ros.offline.evaluation.metrics.sample import NO_INDEX, YES_INDEX, Sample
from vlm_genai_ros.offline.evaluation.scores import AnswerScores

# A threshold must get more than this share of each label right. Short of that, it says one thing
# to most frames of both labels, which is on its way to "always yes" or "always no".
_LEAST_OF_EACH_LABEL = 0.5
# In F1. The report shows two decimals, so a smaller gain would not even show.
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Advice:
    """A threshold that does better than the file's own."""

    threshold: float
    # Each stretch, scored with the threshold that all the other stretches chose.
    held_out: AnswerScores
    # Whether the interval of its gain over the file as given is above zero.
    is_sure: bool


def better_threshold(sample: Sample, current: float) -> Advice | None:
    """Return one only if, held out, it beats both the current one and any constant answer."""
    histogram = sample.histogram()
    # Whichever stretch is held out, the others must still have both labels.
    if any(np.count_nonzero(counts.sum(axis=1)) < 2 for counts in (histogram.yes, histogram.no)):
        return None
    search = _Search(sample, current)
    best = search.best()
    if best == current:
        return None
    by_stretch = np.array([search.best(without=n) for n in range(sample.stretches.count)])
    answer = _answers(sample, by_stretch[sample.stretch])
    if not _beats_constant_answers(sample, answer):
        return None

    given = sample.shares()['f1']
    held_out = sample.shares(answer)['f1']
    # These differ where the model decided the scout's doubts. Leaving the model out may be a
    # gain, but not one that another threshold would bring.
    at_current = sample.shares(_answers(sample, current))['f1']
    if (held_out.value or 0) < max(given.value or 0, at_current.value or 0) + _LEAST_GAIN:
        return None
    gain = difference([(held_out, given)])
    return Advice(
        threshold=best,
        held_out=sample.scores(answer),
        is_sure=gain is not None and gain.interval[0] > 0,
    )


class _Search:
    """What each threshold between two neighbouring probabilities would count, by stretch."""

    def __init__(self, sample: Sample, current: float) -> None:
        histogram = sample.histogram()
        self._levels = histogram.levels
        self._current = current
        is_yes = sample.truth == YES_INDEX
        # No threshold changes an answer that has no probability.
        stays_yes = np.isnan(sample.probability[:, YES_INDEX]) & (sample.answer == YES_INDEX)
        self._hits = _above(histogram.yes) + sample.by_stretch(stays_yes & is_yes)[:, None]
        self._false = _above(histogram.no) + sample.by_stretch(stays_yes & ~is_yes)[:, None]
        self._yes = sample.by_stretch(is_yes)
        self._no = sample.by_stretch(~is_yes)

    def best(self, without: int | None = None) -> float:
        """Return the threshold with the best F1, or the current one if no other may be used."""

        def total(counts: np.ndarray) -> np.ndarray:
            return counts.sum(axis=0) - (0 if without is None else counts[without])

        hits = total(self._hits)
        false = total(self._false)
        right_on_yes = hits / total(self._yes)
        right_on_no = 1 - false / total(self._no)
        is_allowed = np.minimum(right_on_yes, right_on_no) > _LEAST_OF_EACH_LABEL
        if not is_allowed.any():
            return self._current
        f1 = np.where(is_allowed, 2 * hits / (hits + false + total(self._yes)), 0)
        return self._inside(np.flatnonzero(np.isclose(f1, f1.max(), rtol=1e-12)))

    def _inside(self, gaps: np.ndarray) -> float:
        """Return a short number well inside the first of these gaps between probabilities."""
        lows = self._levels[gaps]
        highs = self._levels[gaps + 1]
        if ((lows < self._current) & (self._current <= highs)).any():
            return self._current
        # Probabilities that only a held-out stretch has split the gap, so take all its pieces.
        pieces = np.count_nonzero(gaps - gaps[0] == np.arange(len(gaps)))
        low = float(lows[0])
        high = float(highs[pieces - 1])
        middle = (low + high) / 2
        rounded = (round(middle, decimals) for decimals in range(1, 7))
        return next(value for value in rounded if abs(value - middle) <= (high - low) / 4)


def _above(counts: np.ndarray) -> np.ndarray:
    """Count for each gap between two probabilities the chunks that are above it."""
    return (counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1))[:, :-1]


def _answers(sample: Sample, threshold: float | np.ndarray) -> np.ndarray:
    """Return each chunk's answer under one threshold, or under its own."""
    probability = sample.probability[:, YES_INDEX]
    decided = np.where(probability >= threshold, YES_INDEX, NO_INDEX)
    return np.where(np.isnan(probability), sample.answer, decided)


def _beats_constant_answers(sample: Sample, answer: np.ndarray) -> bool:
    """Where most frames are yes, always yes has a high F1, so that has to be beaten as well."""
    always_yes = np.full(len(sample), YES_INDEX)
    f1, always_yes_f1 = (sample.shares(each)['f1'].value or 0 for each in (answer, always_yes))
    constant = baseline(sample, answer)
    return f1 > always_yes_f1 and constant is not None and constant.beaten is True
