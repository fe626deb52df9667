"""Teaches checks with no labels: the large model does the labelling."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median

from scipy.special import expit, logit

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.teaching.choosing import MAX_CANDIDATES, Chooser
from vlm_genai_ros.teaching.consulting import Opinions, agreed_threshold, consult
from vlm_genai_ros.teaching.footage import Shot, embeddings_of, spread
from vlm_genai_ros.teaching.labelled import in_order
from vlm_genai_ros.teaching.lesson import Lesson, Pupil, need_every_answer

DEFAULT_LABELS = 120
# The share of the frames that has been asked after each round. Only the last goes by doubt, since
# the frames that the scout doubts are those that the model labels worst.
_ROUNDS = (0.75, 1.0)


def learn_from_model(
    pupils: Sequence[Pupil],
    shots: Sequence[Shot],
    backend: Backend,
    most: int,
    among: int,
    seed: int,
    on_frame: Callable[[], object],
) -> list[Lesson]:
    """Teach checks that share their cameras. They take turns to choose, and all get each frame."""
    shots = spread(shots, max(MAX_CANDIDATES, most))
    embeddings = embeddings_of(shots)
    choosers = {p.name: Chooser(p.fitter, shots, embeddings, seed) for p in pupils}
    opinions: dict[str, Opinions] = {pupil.name: {} for pupil in pupils}
    asked: list[Shot] = []
    thresholds: dict[str, float] = {}
    for share in _ROUNDS:
        new: list[Shot] = []
        for done, pupil in enumerate(pupils):
            count = (round(share * most) - len(asked) - len(new)) // (len(pupils) - done)
            labels = _labels(opinions[pupil.name], thresholds.get(pupil.name))
            unlabelled = [shot for shot in (*asked, *new) if shot not in labels]
            new += choosers[pupil.name].choose(labels, count, taken=unlabelled)
        asked += new
        for name, answers in consult(backend, dict.fromkeys(new, opinions), on_frame).items():
            opinions[name] |= answers
        thresholds = _thresholds(pupils, opinions)
    return [_lesson(p, opinions[p.name], thresholds.get(p.name), shots, among) for p in pupils]


def _thresholds(pupils: Sequence[Pupil], opinions: Mapping[str, Opinions]) -> dict[str, float]:
    """Return the model's threshold for each check that sets none, where one can be found."""
    found = {}
    for pupil in pupils:
        own, fitter = opinions[pupil.name], pupil.fitter
        if own and not pupil.check.choices and pupil.check.threshold == Check.threshold:
            scores = fitter.text_scores(fitter.views(embeddings_of(list(own))))[:, 0]
            if threshold := agreed_threshold(own, scores.tolist()):
                found[pupil.name] = logit(threshold)
    # Eagerness is mostly the model's own trait, so each noisy estimate leans on the others.
    return {
        n: round(float(expit((each + median(found.values())) / 2)), 3) for n, each in found.items()
    }


def _labels(opinions: Opinions, threshold: float | None) -> dict[Shot, str]:
    if threshold is None:
        return {shot: opinion.answer for shot, opinion in opinions.items()}
    return {s: YES if (o.probability or 0) >= threshold else NO for s, o in opinions.items()}


def _lesson(
    pupil: Pupil,
    opinions: Opinions,
    threshold: float | None,
    shots: Sequence[Shot],
    among: int,
) -> Lesson:
    labels = _labels(opinions, threshold)
    whose, fix = f"the model's {len(labels)} labels", 'record some, or give --labels'
    need_every_answer(pupil.name, pupil.check, set(labels.values()), whose, fix)
    lesson = pupil.learn(in_order(labels, shots), among, hold_out=True)
    lesson.notes.append(
        'The frames are model-labelled, so that is agreement with the model. Only labels of your '
        'own can tell if both are right.'
    )
    if threshold is not None:
        lesson.parameters['threshold'] = threshold
        lesson.notes.append(f"The model's yes counts from a threshold of {threshold}.")
    return lesson
