"""Asks the large model about chosen frames, and finds out how far to believe it."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from scipy.special import expit, logit

from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.record import UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.offline.teaching.fitting import auc
from vlm_genai_ros.pipeline.answering.backend import Backend

# The model's answers about one check.
ModelAnswers = dict[IndexedFrame, CheckAnswer]
_THRESHOLDS = np.linspace(-6, 6, 121)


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
            if answer.answer != UNKNOWN:
                said[name][frame] = answer
    return said


def skill(said: ModelAnswers, labels: Mapping[IndexedFrame, str]) -> float | None:
    """Return the model's AUC against the labels: 0.5 is chance. None if it cannot be told."""
    truth = np.array([labels[frame] for frame in said])
    ranks = (
        auc(np.array([_chance(each, answer) for each in said.values()]), truth == answer)
        for answer in set(truth)
    )
    known = [rank for rank in ranks if rank is not None]
    return float(np.mean(known)) if known else None


def fitted_threshold(said: ModelAnswers, labels: Mapping[IndexedFrame, str]) -> float | None:
    """Return the threshold at which the model is most often right, if it gives probabilities."""
    if (logits := _logits(said)) is None:
        return None
    signs = np.array([1 if labels[frame] == YES else -1 for frame in said])
    # Counting softly puts the threshold in the middle of a gap, and not at its edge.
    right = expit(2 * signs * (logits - _THRESHOLDS[:, None])).sum(1)
    return round(float(expit(_THRESHOLDS[right.argmax()])), 3)


def _chance(opinion: CheckAnswer, answer: str) -> float:
    if opinion.probability is not None:
        return opinion.probability if answer == YES else 1 - opinion.probability
    return (opinion.probabilities or {}).get(answer, float(opinion.answer == answer))


def _logits(said: ModelAnswers) -> np.ndarray | None:
    known = [each.probability for each in said.values() if each.probability is not None]
    return logit(np.clip(known, 1e-4, 1 - 1e-4)) if known and len(known) == len(said) else None
