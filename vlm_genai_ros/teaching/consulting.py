"""Asks the large model about chosen frames, and finds out how far to believe it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import expit, logit

from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.errors import BackendError
from vlm_genai_ros.core.frames import Chunk, Frame
from vlm_genai_ros.core.record import UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.teaching.fitting import auc
from vlm_genai_ros.teaching.footage import Shot

# The model's answers about one check.
Opinions = dict[Shot, CheckAnswer]
_THRESHOLDS = np.linspace(-6, 6, 121)
# Below this kappa, the text score says too little about the question to correct the model.
_AGREEING = 0.3


def consult(
    backend: Backend, wanted: Mapping[Shot, Collection[str]], on_frame: Callable[[], object]
) -> dict[str, Opinions]:
    """Return, by check, the answers about each frame's checks. Unclear ones are left out."""

    def ask(item: tuple[Shot, Frame]) -> Mapping[str, CheckAnswer]:
        shot, frame = item
        settings = replace(shot.footage.feed.settings, change_threshold=0)
        camera = settings.active_cameras()[shot.footage.camera].only(wanted[shot])
        job = Job(Chunk(camera.name, (frame,)), camera, settings, backend, None)
        outcome = Answerer(OpenCvImaging()).answer(job)
        if outcome.failure:
            raise BackendError(f'The model failed: {outcome.failure}')
        return outcome.answers

    opinions: dict[str, Opinions] = {name: {} for names in wanted.values() for name in names}
    for footage in dict.fromkeys(shot.footage for shot in wanted):
        frames: Iterator[tuple[Shot, Frame]] = footage.frames(wanted)
        workers = backend.concurrency(footage.feed.settings)
        with ThreadPoolExecutor(workers) as pool:
            while batch := list(islice(frames, workers)):
                for (shot, _), answers in zip(batch, pool.map(ask, batch), strict=True):
                    on_frame()
                    for name, answer in answers.items():
                        if answer.answer != UNKNOWN:
                            opinions[name][shot] = answer
    return opinions


def skill(opinions: Opinions, labels: Mapping[Shot, str]) -> float | None:
    """Return the model's AUC against the labels: 0.5 is chance. None if it cannot be told."""
    truth = np.array([labels[shot] for shot in opinions])
    ranks = (
        auc(np.array([_chance(each, answer) for each in opinions.values()]), truth == answer)
        for answer in set(truth)
    )
    known = [rank for rank in ranks if rank is not None]
    return float(np.mean(known)) if known else None


def fitted_threshold(opinions: Opinions, labels: Mapping[Shot, str]) -> float | None:
    """Return the threshold at which the model is most often right, if it gives probabilities."""
    if (logits := _logits(opinions)) is None:
        return None
    signs = np.array([1 if labels[shot] == YES else -1 for shot in opinions])
    # Counting softly puts the threshold in the middle of a gap, and not at its edge.
    right = expit(2 * signs * (logits - _THRESHOLDS[:, None])).sum(1)
    return round(float(expit(_THRESHOLDS[right.argmax()])), 3)


def agreed_threshold(opinions: Opinions, text_scores: Sequence[float]) -> float | None:
    """Return the threshold at which the model and the text score tell the same story.

    Small models say yes too readily. Their mistakes and the text score's are mostly different
    ones, so the cut on which the two agree best is near the true one. That needs no labels.
    """
    if (logits := _logits(opinions)) is None:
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
    # Both are drawn to places where the thing might be, so the strictest good cut is the truest.
    return round(float(expit(thresholds[kappa.max(1) >= 0.9 * kappa.max()][-1])), 3)


def _chance(opinion: CheckAnswer, answer: str) -> float:
    if opinion.probability is not None:
        return opinion.probability if answer == YES else 1 - opinion.probability
    return (opinion.probabilities or {}).get(answer, float(opinion.answer == answer))


def _logits(opinions: Opinions) -> np.ndarray | None:
    known = [each.probability for each in opinions.values() if each.probability is not None]
    return logit(np.clip(known, 1e-4, 1 - 1e-4)) if known and len(known) == len(opinions) else None
