"""Fits a head to whole pictures, where nobody has pointed at the thing."""

import numpy as np

from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import Lesson
from vlm_genai_ros.offline.teaching.quality import (
    OneStretch,
    in_one_stretch,
    over_frames,
    stretches,
)
from vlm_genai_ros.scout.head import Head, margins
from vlm_genai_ros.scout.taught import Taught

# The share of the teaching footage that all checks together may send to the slow model as doubt.
_DOUBTED = 0.12
# Pictures that stand for the teaching footage. Each adds to the size of the taught file.
_LANDMARKS = 32
# A picture is unfamiliar if it is so many times further from every landmark than held-out ones.
# The slack keeps ordinary footage of the same place familiar.
_STRANGENESS = 1.5
# The share of the held-out pictures that are ignored in that, so that an odd one does not decide.
_ODD_PICTURES = 0.01
# A cosine. A picture this like a landmark is familiar, even where all the footage looks the same.
_ALWAYS_FAMILIAR = 0.8


def fit_whole_view(lesson: Lesson, footage: Footage) -> Fit:
    """Fit the head, and set where it doubts."""
    fitter = footage.fitter(lesson.name)
    background = footage.background(lesson.name)
    views = footage.views(lesson.name, lesson.labels)
    truth = list(lesson.labels.values())
    prior = fitter.best_prior(views, truth)
    head = fitter.fit(views, truth, prior)

    def on_scoring_rows() -> list[str]:
        return _likeliest(head, footage.views(lesson.name, lesson.scoring))

    def held_out() -> list[str] | OneStretch:
        if alone := in_one_stretch(lesson.labels, fitter.answers):
            return alone
        said = []
        for stretch, rest in stretches(lesson.labels):
            without = fitter.fit(views[rest], [truth[index] for index in rest], prior)
            said += _likeliest(without, views[stretch])
        return said

    pictures = background[:, 0]
    leads = margins(head.logits(fitter.views(background)))
    taught = Taught(
        question=lesson.check.question,
        answers=fitter.answers,
        region=lesson.check.region,
        scout=footage.encoder.model,
        fingerprint=footage.encoder.fingerprint,
        sure_from=_sure_from(leads, checks=len(footage.checks)),
        head=head,
        landmarks=_landmarks(pictures),
        familiar_from=_familiar_from(pictures),
    )
    return Fit(lesson, taught, over_frames(lesson, on_scoring_rows, held_out))


def _likeliest(head: Head, views: np.ndarray) -> list[str]:
    return [head.answers[index] for index in head.logits(views).argmax(1)]


def _sure_from(leads: np.ndarray, checks: int) -> float:
    """Return the lead in logits below which the check doubts.

    A check alone doubts from 0.27 to 0.73 at most. Any check's doubt costs the model a look, so
    each of several gets a narrower band.
    """
    return min(checks**-0.5, float(np.quantile(leads, _DOUBTED / checks)))


def _landmarks(pictures: np.ndarray) -> np.ndarray:
    """Return the most typical picture, and then each time the one least like those so far."""
    chosen = [int((pictures @ pictures.mean(0)).argmax())]
    while len(chosen) < min(_LANDMARKS, len(pictures)):
        likeness = (pictures @ pictures[chosen].T).max(1)
        chosen.append(int(likeness.argmin()))
    return pictures[chosen]


def _familiar_from(pictures: np.ndarray) -> float:
    """Return the least likeness that is familiar, from each half's to the other's landmarks."""
    if len(pictures) < 2:
        return _ALWAYS_FAMILIAR
    first, second = np.array_split(pictures, 2)
    likeness = np.concatenate(
        [(first @ _landmarks(second).T).max(1), (second @ _landmarks(first).T).max(1)]
    )
    distance = 1 - float(np.quantile(likeness, _ODD_PICTURES))
    return min(1 - _STRANGENESS * distance, _ALWAYS_FAMILIAR)
