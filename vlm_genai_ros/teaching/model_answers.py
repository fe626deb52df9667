"""Asks the large model about chosen frames, and finds out how far to believe it."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.record import UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.recordings.index import IndexedFrame
from vlm_genai_ros.replay.single_frames import answer_frames
from vlm_genai_ros.teaching.fitting import auc

# The model's answers about one check.
ModelAnswers = dict[IndexedFrame, CheckAnswer]
_THRESHOLDS = np.linspace(-6, 6, 121)
# Below this kappa, the text score says too little about the question to correct the model.
_AGREEING = 0.3


def ask_model(
    backend: Backend,
    wanted: Mapping[IndexedFrame, Collection[str]],
    on_frame: Callable[[], object],
) -> dict[str, ModelAnswers]:
    """Return, by check, the answers about each frame's checks. Unclear ones are left out."""
    said: dict[str, ModelAnswers] = {name: {} for names in wanted.values() for name in names}
    for frame, record in answer_frames(wanted, backend):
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


def agreed_threshold(said: ModelAnswers, text_scores: Sequence[float]) -> float | None:
    """Return the threshold at which the model and the text score tell the same story.

    Small models say yes too readily. Their mistakes and the text score's are mostly different
    ones, so the cut on which the two agree best is near the true one. That needs no labels.
    """
    if (logits := _logits(said)) is None:
        return None
    scores, thresholds = (
        np.array(text_scores),
        _THRESHOLDS[(_THRESHOLDS >= 0) & (_THRESHOLDS <= 3)],
    )
    model = expit(2 * (logits - thresholds[:, None]))
    text = (scores >= np.quantile(scores, np.linspace(0.05, 0.95, 37))[:, None]).astype(float)
    shares = model.mean(1)[:, None], text.mean(1)
    chance = shares[0] * shares[1]
    # Cohen's kappa, for each pair of cuts.
    kappa = (model @ text.T / len(scores) - chance) / (shares[0] + shares[1] - 2 * chance + 1e-9)
    if kappa.max() < _AGREEING:
        return None
    # Both also say yes where the thing only might be. So of the good cuts, take the strictest.
    return round(float(expit(thresholds[kappa.max(1) >= 0.9 * kappa.max()][-1])), 3)


def _chance(opinion: CheckAnswer, answer: str) -> float:
    if opinion.probability is not None:
        return opinion.probability if answer == YES else 1 - opinion.probability
    return (opinion.probabilities or {}).get(answer, float(opinion.answer == answer))


def _logits(said: ModelAnswers) -> np.ndarray | None:
    known = [each.probability for each in said.values() if each.probability is not None]
    return logit(np.clip(known, 1e-4, 1 - 1e-4)) if known and len(known) == len(said) else None
