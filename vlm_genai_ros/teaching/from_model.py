"""Teaches checks with no labels: the large model does the labelling."""

from collections.abc import Callable, Sequence

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.settings.fields import Check
from vlm_genai_ros.teaching.choosing import MAX_CANDIDATES, Chooser
from vlm_genai_ros.teaching.consulting import Opinions, agreed_threshold, consult
from vlm_genai_ros.teaching.footage import Shot, embeddings_of, spread
from vlm_genai_ros.teaching.labelled import in_order
from vlm_genai_ros.teaching.lesson import Lesson, Pupil, need_every_answer

DEFAULT_LABELS = 120
# The share of the frames that has been asked after each round. Each reads the recordings again.
_ROUNDS = (0.5, 0.75, 1.0)


def learn_from_model(
    pupils: Sequence[Pupil],
    shots: Sequence[Shot],
    backend: Backend,
    most: int,
    doubted: float,
    seed: int,
    on_frame: Callable[[], object],
) -> list[Lesson]:
    """Teach checks that share their cameras. They take turns to choose, and all get each frame."""
    shots = spread(shots, max(MAX_CANDIDATES, most))
    embeddings = embeddings_of(shots)
    choosers = {p.name: Chooser(p.fitter, shots, embeddings, seed) for p in pupils}
    opinions: dict[str, Opinions] = {pupil.name: {} for pupil in pupils}
    asked: list[Shot] = []
    for share in _ROUNDS:
        new: list[Shot] = []
        for done, pupil in enumerate(pupils):
            count = (round(share * most) - len(asked) - len(new)) // (len(pupils) - done)
            labels, _ = _labels(pupil, opinions[pupil.name])
            unlabelled = [shot for shot in (*asked, *new) if shot not in labels]
            new += choosers[pupil.name].choose(labels, count, taken=unlabelled)
        asked += new
        for name, answers in consult(backend, dict.fromkeys(new, opinions), on_frame).items():
            opinions[name] |= answers
    return [_lesson(pupil, opinions[pupil.name], shots, doubted) for pupil in pupils]


def _labels(pupil: Pupil, opinions: Opinions) -> tuple[dict[Shot, str], float | None]:
    """Return the model's labels, and the threshold behind them if that is not the check's own."""
    threshold = None
    if opinions and not pupil.check.choices and pupil.check.threshold == Check.threshold:
        scores = pupil.fitter.text_scores(pupil.fitter.views(embeddings_of(list(opinions))))
        threshold = agreed_threshold(opinions, scores[:, 0].tolist())
    if threshold is None:
        return {shot: opinion.answer for shot, opinion in opinions.items()}, None
    return {
        s: YES if (o.probability or 0) >= threshold else NO for s, o in opinions.items()
    }, threshold


def _lesson(pupil: Pupil, opinions: Opinions, shots: Sequence[Shot], doubted: float) -> Lesson:
    labels, threshold = _labels(pupil, opinions)
    whose, fix = f"the model's {len(labels)} labels", 'record some, or give --labels'
    need_every_answer(pupil.name, pupil.check, set(labels.values()), whose, fix)
    lesson = pupil.learn(in_order(labels, shots), doubted, hold_out=True)
    lesson.notes.append(
        'The frames are model-labelled, so that is agreement with the model. Only labels of your '
        'own can tell if both are right.'
    )
    if threshold is not None:
        lesson.parameters['threshold'] = threshold
        lesson.notes.append(f"The model's yes counts from a threshold of {threshold}.")
    return lesson
