"""Asks the large model about chosen frames, and finds out how far to believe it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.record import UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.offline.teaching.fitting import auc
from vlm_genai_ros.pipeline.answering.backend import Backend

# The model's answers about one check.
ModelAnswers = dict[IndexedFrame, CheckAnswer]
# Logits that are tried as the model's threshold. They span probabilities from 0.002 to 0.998.
_THRESHOLDS = np.linspace(-6, 6, 121)
# A probability is kept this far from 0 and 1, which have no logit.
_NEVER_CERTAIN = 1e-4
# Below this AUC on the labelled frames, the model is no better than the scout's own doubt.
_HELPFUL_AUC = 0.7
# Logits by which a threshold for things stays below the least likely real one.
_SAFETY = 0.5


@dataclass(frozen=True)
class Trial:
    """How the model did on labelled frames. A figure that cannot be told is None."""

    # Its mean over the answers. 0.5 is chance.
    auc: float | None
    # The one at which the model is most often right.
    threshold: float | None

    @property
    def helps(self) -> bool:
        """Whether the model should decide the scout's doubts."""
        return self.auc is not None and self.auc >= _HELPFUL_AUC


def ask_model(
    backend: Backend,
    wanted: Mapping[IndexedFrame, Collection[str]],
    on_frame: Callable[[], object],
    crops: Mapping[IndexedFrame, Mapping[str, tuple[float, ...]]] | None = None,
) -> dict[str, ModelAnswers]:
    """Return, by check, the answers about each frame's checks. Unclear ones are left out."""
    said: dict[str, ModelAnswers] = {name: {} for names in wanted.values() for name in names}
    for frame, record in answer_frames(wanted, backend, crops=crops):
        if record.failure:
            raise BackendError(f'The model failed: {record.failure}')
        on_frame()
        for name, answer in record.answers.items():
            # A yes that is too faint to count still has a probability to hold against labels.
            if answer.answer != UNKNOWN or answer.is_faint:
                said[name][frame] = answer
    return said


def trial_of(
    said: ModelAnswers, labels: Mapping[IndexedFrame, str], is_of_things: bool = False
) -> Trial:
    """Hold the model's answers against the labels. They are about frames, or about things."""
    threshold = _safe_threshold if is_of_things else _best_threshold
    return Trial(auc=_mean_auc(said, labels), threshold=threshold(said, labels))


def _mean_auc(said: ModelAnswers, labels: Mapping[IndexedFrame, str]) -> float | None:
    truth = np.array([labels[frame] for frame in said])
    ranks = (
        auc(np.array([_chance(each, answer) for each in said.values()]), truth == answer)
        for answer in set(truth)
    )
    known = [rank for rank in ranks if rank is not None]
    return float(np.mean(known)) if known else None


def _best_threshold(said: ModelAnswers, labels: Mapping[IndexedFrame, str]) -> float | None:
    if (logits := _logits(said)) is None:
        return None
    signs = np.array([1 if labels[frame] == YES else -1 for frame in said])
    # Counting softly puts the threshold in the middle of a gap, and not at its edge.
    right = expit(2 * signs * (logits - _THRESHOLDS[:, None])).sum(1)
    return round(float(expit(_THRESHOLDS[right.argmax()])), 3)


def _safe_threshold(said: ModelAnswers, labels: Mapping[IndexedFrame, str]) -> float | None:
    """Return one that keeps every real thing, if the model says no to some.

    Most doubtful things are real, and one that the model rejects is lost for good.
    """
    logits = _logits({frame: own for frame, own in said.items() if labels[frame] == YES})
    if logits is None or logits.min() >= 0:
        return None
    return round(float(expit(logits.min() - _SAFETY)), 4)


def _chance(opinion: CheckAnswer, answer: str) -> float:
    if opinion.probability is not None:
        return opinion.probability if answer == YES else 1 - opinion.probability
    return (opinion.probabilities or {}).get(answer, float(opinion.answer == answer))


def _logits(said: ModelAnswers) -> np.ndarray | None:
    known = [each.probability for each in said.values() if each.probability is not None]
    if not known or len(known) < len(said):
        return None
    return logit(np.clip(known, _NEVER_CERTAIN, 1 - _NEVER_CERTAIN))
