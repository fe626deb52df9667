"""Teaches checks with no labels: the large model does the labelling."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median

from scipy.special import expit, logit

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.recordings.index import IndexedFrame, spread
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.teaching.choosing import MAX_CANDIDATES, Chooser
from vlm_genai_ros.teaching.model_answers import ModelAnswers, agreed_threshold, ask_model
from vlm_genai_ros.teaching.trainer import Trained, Trainer, need_every_answer

DEFAULT_LABELS = 120
# The share of the frames that has been asked after each round. Only the last goes by doubt, since
# the frames that the scout doubts are those that the model labels worst.
_ROUNDS = (0.75, 1.0)


def learn_from_model(
    trainers: Sequence[Trainer],
    frames: Sequence[IndexedFrame],
    backend: Backend,
    most: int,
    among: int,
    seed: int,
    on_frame: Callable[[], object],
) -> list[Trained]:
    """Teach checks that share their cameras. They take turns to choose, and all get each frame."""
    frames = spread(frames, max(MAX_CANDIDATES, most))
    embeddings = trainers[0].embeddings.of(frames)
    choosers = {p.name: Chooser(p.fitter, frames, embeddings, seed) for p in trainers}
    said: dict[str, ModelAnswers] = {trainer.name: {} for trainer in trainers}
    asked: list[IndexedFrame] = []
    thresholds: dict[str, float] = {}
    for share in _ROUNDS:
        new: list[IndexedFrame] = []
        for done, trainer in enumerate(trainers):
            count = (round(share * most) - len(asked) - len(new)) // (len(trainers) - done)
            labels = _labels(said[trainer.name], thresholds.get(trainer.name))
            unlabelled = [frame for frame in (*asked, *new) if frame not in labels]
            new += choosers[trainer.name].choose(labels, count, taken=unlabelled)
        asked += new
        for name, answers in ask_model(backend, dict.fromkeys(new, said), on_frame).items():
            said[name] |= answers
        thresholds = _thresholds(trainers, said)
    return [_trained(p, said[p.name], thresholds.get(p.name), frames, among) for p in trainers]


def _thresholds(trainers: Sequence[Trainer], said: Mapping[str, ModelAnswers]) -> dict[str, float]:
    """Return the model's threshold for each check that sets none, where one can be found."""
    found = {}
    for trainer in trainers:
        own, fitter = said[trainer.name], trainer.fitter
        if own and not trainer.check.choices and trainer.check.threshold == Check.threshold:
            scores = fitter.text_scores(trainer.views(own))[:, 0]
            if threshold := agreed_threshold(own, scores.tolist()):
                found[trainer.name] = logit(threshold)
    # Eagerness is mostly the model's own trait, so each noisy estimate leans on the others.
    return {
        n: round(float(expit((each + median(found.values())) / 2)), 3) for n, each in found.items()
    }


def _labels(said: ModelAnswers, threshold: float | None) -> dict[IndexedFrame, str]:
    if threshold is None:
        return {frame: opinion.answer for frame, opinion in said.items()}
    return {s: YES if (o.probability or 0) >= threshold else NO for s, o in said.items()}


def _trained(
    trainer: Trainer,
    said: ModelAnswers,
    threshold: float | None,
    frames: Sequence[IndexedFrame],
    among: int,
) -> Trained:
    labels = _labels(said, threshold)
    whose, fix = f"the model's {len(labels)} labels", 'record some, or give --labels'
    need_every_answer(trainer.name, trainer.check, labels.values(), whose, fix)
    result = trainer.learn({f: labels[f] for f in frames if f in labels}, among, hold_out=True)
    result.notes.append(
        'The frames are model-labelled, so that is agreement with the model. Only labels of your '
        'own can tell if both are right.'
    )
    if threshold is not None:
        result.parameters['threshold'] = threshold
        result.notes.append(f"The model's yes counts from a threshold of {threshold}.")
    return result
