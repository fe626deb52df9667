"""Holds a check's answers against a constant answer."""

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.bootstrap import FEWEST_TO_TELL
from vlm_genai_ros.offline.evaluation.metrics.sample import NO_INDEX, Sample
from vlm_genai_ros.offline.evaluation.scores import Baseline


def baseline(sample: Sample, answer: np.ndarray | None = None) -> Baseline | None:
    """Compare the run's answers, or others in their place, with the commonest label.

    Where events are rare, always saying no is very accurate and of no use. So this goes by
    balanced accuracy, in which each answer counts alike, and any constant one scores chance.
    """
    if not len(sample):
        return None
    counts = np.bincount(sample.truth, minlength=len(sample.words) - 1)
    # Of labels that are equally common, this takes the last, which is no.
    commonest = np.flatnonzero(counts == counts.max())[-1]
    accuracy = float(counts[commonest] / len(sample))
    return Baseline(
        answer=sample.words[commonest],
        accuracy=accuracy,
        beaten=_is_beaten(sample, sample.answer if answer is None else answer, accuracy),
    )


def _is_beaten(sample: Sample, answer: np.ndarray, constant_accuracy: float) -> bool | None:
    labels = len(set(sample.truth))
    if labels == 1:
        return None
    if not sample.choices:
        # A detector that rightly sees nothing must not make its check look worse than always no.
        is_undetected = [o.is_undetected for o in sample.observations]
        answer = np.where(is_undetected, NO_INDEX, answer)
    scores = sample.scores(answer)
    chance = 1 / labels
    if (scores.balanced_accuracy or 0) <= chance:
        return False
    lowest = {name: ends[0] for name, ends in scores.intervals.items() if ends}
    if lowest['balanced_accuracy'] > chance:
        return True
    # One rare choice widens that interval, however often the others are right.
    if lowest['accuracy'] > constant_accuracy and sample.stretches.count >= FEWEST_TO_TELL:
        return True
    return None
