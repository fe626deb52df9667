"""Teaches checks with no labels: the large model does the labelling."""

from collections.abc import Callable, Sequence

from vlm_genai_ros.offline.recordings.index import IndexedFrame, spread
from vlm_genai_ros.offline.teaching.choosing import MAX_CANDIDATES, Chooser
from vlm_genai_ros.offline.teaching.model_answers import ModelAnswers, ask_model
from vlm_genai_ros.offline.teaching.result import Trained, need_every_answer
from vlm_genai_ros.offline.teaching.trainer import Trainer
from vlm_genai_ros.pipeline.answering.backend import Backend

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
    frames = trainers[0].embeddings.embed(spread(frames, max(MAX_CANDIDATES, most)))
    embeddings = trainers[0].embeddings.of(frames)
    choosers = {p.name: Chooser(p.fitter, frames, embeddings, seed) for p in trainers}
    said: dict[str, ModelAnswers] = {trainer.name: {} for trainer in trainers}
    asked: list[IndexedFrame] = []
    for share in _ROUNDS:
        new: list[IndexedFrame] = []
        for done, trainer in enumerate(trainers):
            count = (round(share * most) - len(asked) - len(new)) // (len(trainers) - done)
            labels = _labels(said[trainer.name])
            unlabelled = [frame for frame in (*asked, *new) if frame not in labels]
            new += choosers[trainer.name].choose(labels, count, taken=unlabelled)
        asked += new
        for name, answers in ask_model(backend, dict.fromkeys(new, said), on_frame).items():
            said[name] |= answers
    return [_trained(p, said[p.name], frames, among) for p in trainers]


def _labels(said: ModelAnswers) -> dict[IndexedFrame, str]:
    return {frame: entry.answer for frame, entry in said.items()}


def _trained(
    trainer: Trainer,
    said: ModelAnswers,
    frames: Sequence[IndexedFrame],
    among: int,
) -> Trained:
    labels = _labels(said)
    whose, fix = f"the model's {len(labels)} labels", 'record some, or give --labels'
    need_every_answer(trainer.name, trainer.check, labels.values(), whose, fix)
    result = trainer.learn({f: labels[f] for f in frames if f in labels}, among, hold_out=True)
    result.notes.append(
        'The frames are model-labelled, so that is agreement with the model. Only labels of your '
        'own can tell if both are right.'
    )
    return result
