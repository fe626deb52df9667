"""Says how good a taught check is on frames that it was not taught on, or why that is unknown."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.split import folds
from vlm_genai_ros.offline.recordings.index import IndexedFrame
from vlm_genai_ros.offline.teaching.fitting import Fitter, Prior
from vlm_genai_ros.scout.head import Head

STRETCHES = 5
_FEWEST = 5
# By the least share of each answer's frames that it gets right, on average.
_GRADES = {0.9: 'Good', 0.75: 'Fair, so label more', 0.0: 'Poor, so do not rely on it'}


def on_sample(
    said: Sequence[str], sample: Mapping[IndexedFrame, str], answers: Sequence[str]
) -> str:
    """Describe what it said about the scoring sample."""
    if lacking := too_few(sample, answers):
        return f'Cannot tell how good it is: the scoring sample has {lacking}. Label more of it.'
    return figures('On the scoring sample', said, list(sample.values()), answers)


def held_out(
    fitter: Fitter, labels: Mapping[IndexedFrame, str], views: np.ndarray, prior: Prior
) -> str:
    """Score each stretch of the labelled frames by a head that was fitted without it."""
    if lacking := too_few(labels, fitter.answers):
        return f'Cannot tell how good it is: the labels have {lacking}.'
    truth, said = list(labels.values()), []
    for stretch, rest in folds(list(labels), STRETCHES):
        if missing := set(fitter.answers) - {truth[i] for i in rest}:
            return in_one_stretch(min(missing))
        head = fitter.fit(views[rest], [truth[i] for i in rest], prior)
        said += likeliest(head, views[stretch])
    return figures(f'On {STRETCHES} stretches, each held out', said, truth, fitter.answers)


def in_one_stretch(answer: str) -> str:
    """Say that an answer cannot be held out."""
    return (
        f'Cannot tell how good it is: every {answer} is in one stretch. Add a recording that has '
        'it again.'
    )


def too_few(labels: Mapping[IndexedFrame, str], answers: Sequence[str]) -> str:
    """Say which answer has too few frames for a figure, or nothing."""
    counts = Counter(labels.values())
    rarest = min(answers, key=lambda answer: counts[answer])
    return f'{counts[rarest]} of the {_FEWEST} {rarest} needed' * (counts[rarest] < _FEWEST)


def likeliest(head: Head, views: np.ndarray) -> list[str]:
    """Return the head's answer about each view."""
    return [head.answers[index] for index in head.logits(views).argmax(1)]


def figures(where: str, said: Sequence[str], truth: Sequence[str], answers: Sequence[str]) -> str:
    """Say how often it was right, and what to make of that."""
    right = [each for each, true in zip(said, truth, strict=True) if each == true]
    text = f'{where}: {len(right)} of {len(truth)} right'
    if tuple(answers) == (NO, YES):
        hits, alarms, events = (each.count(YES) for each in (right, said, truth))
        text += (
            f', F1 {2 * hits / (alarms + events):.2f}; it found {hits} of {events} yes, and '
            f'{alarms - hits} wrongly'
        )
    share = np.mean([right.count(answer) / truth.count(answer) for answer in set(truth)])
    return f'{text}. {next(grade for least, grade in _GRADES.items() if share >= least)}.'
