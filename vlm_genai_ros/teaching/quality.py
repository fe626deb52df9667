"""Says how good a taught check is on frames that it was not taught on, or why that is unknown."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.labels.split import folds
from vlm_genai_ros.recordings.index import IndexedFrame
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.teaching.fitting import Fitter, Prior

_STRETCHES = 5
_FEWEST = 5


def on_sample(head: Head, views: np.ndarray, sample: Mapping[IndexedFrame, str]) -> str:
    """Score the head on the scoring sample."""
    if lacking := _too_few(sample, head.answers):
        return f'Cannot tell how good it is: the scoring sample has {lacking}. Label more of it.'
    said = _answers(head, views)
    return f'On the scoring sample: {_figures(said, list(sample.values()), head.answers)}.'


def held_out(
    fitter: Fitter, labels: Mapping[IndexedFrame, str], views: np.ndarray, prior: Prior
) -> str:
    """Score each stretch of the labelled frames by a head that was fitted without it."""
    if lacking := _too_few(labels, fitter.answers):
        return f'Cannot tell how good it is: the labels have {lacking}.'
    truth = list(labels.values())
    said: list[str] = []
    for stretch, rest in folds(list(labels), _STRETCHES):
        if missing := set(fitter.answers) - {truth[i] for i in rest}:
            return (
                f'Cannot tell how good it is: every {min(missing)} is in one stretch. Add a '
                'recording that has it again.'
            )
        said += _answers(fitter.fit(views[rest], [truth[i] for i in rest], prior), views[stretch])
    return f'On {_STRETCHES} stretches, each held out: {_figures(said, truth, fitter.answers)}.'


def _too_few(labels: Mapping[IndexedFrame, str], answers: Sequence[str]) -> str:
    counts = Counter(labels.values())
    rarest = min(answers, key=lambda answer: counts[answer])
    return f'{counts[rarest]} of the {_FEWEST} {rarest} needed' * (counts[rarest] < _FEWEST)


def _answers(head: Head, views: np.ndarray) -> list[str]:
    return [head.answers[index] for index in head.logits(views).argmax(1)]


def _figures(said: Sequence[str], truth: Sequence[str], answers: Sequence[str]) -> str:
    right = [each for each, true in zip(said, truth, strict=True) if each == true]
    text = f'{len(right)} of {len(truth)} right'
    if tuple(answers) != (NO, YES):
        return text
    hits, alarms, events = (each.count(YES) for each in (right, said, truth))
    return (
        f'{text}, F1 {2 * hits / (alarms + events):.2f}; it found {hits} of {events} yes, and '
        f'{alarms - hits} wrongly'
    )
