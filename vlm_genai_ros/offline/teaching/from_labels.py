"""Teaches checks from a labels file, and tries the model on the same frames."""

from collections.abc import Callable, Mapping, Sequence

from vlm_genai_ros.offline.labels.split import Split
from vlm_genai_ros.offline.recordings.index import IndexedFrame, spread
from vlm_genai_ros.offline.teaching import quality
from vlm_genai_ros.offline.teaching.choosing import MAX_CANDIDATES, OPENING, Chooser
from vlm_genai_ros.offline.teaching.model_answers import ask_model, fitted_threshold, skill
from vlm_genai_ros.offline.teaching.result import Trained, need_every_answer, thinned
from vlm_genai_ros.offline.teaching.trainer import Trainer
from vlm_genai_ros.pipeline.answering.backend import Backend

# More labelled frames than this teach no better.
_MOST_LABELS = 1200
_ROUNDS = 7
_MOST_TO_TRY = 30
# Below this AUC on the labelled frames, the model is no better than the scout's own doubt.
_HELPFUL = 0.7


def learn_from_labels(
    trainer: Trainer, split: Split, most: int | None, among: int, seed: int
) -> Trained:
    """Teach a check from at most so many labels."""
    choosing = most is not None and most < len(split.teaching)
    if most and choosing:
        labels = _in_rounds(trainer, split.teaching, most, seed)
        whose, fix = f'the {most} labels that were read', 'label more, or raise --max-labels'
    else:
        labels = trainer.usable(thinned(split.teaching, _MOST_LABELS))
        whose = 'the labels on sampled frames, away from the scoring sample,'
        fix = 'vlm-genai label finds them'
    need_every_answer(trainer.name, trainer.check, labels.values(), whose, fix)
    has_sample = bool(split.scoring) or any(frame in split.chosen for frame in labels)
    result = trainer.learn(labels, among, hold_out=not has_sample)
    if has_sample:
        sample = trainer.usable(dict(spread(list(split.scoring.items()), _MOST_LABELS)))
        head = result.taught.head
        said = quality.likeliest(head, trainer.views(sample)) if head and sample else []
        result.notes.append(quality.on_sample(said, sample, result.taught.answers))
    elif choosing and not result.notes[-1].startswith('Cannot'):
        result.notes.append('Those frames were chosen for being hard, so most are easier.')
    return result


def frames_to_try(results: Sequence[Trained]) -> dict[IndexedFrame, list[str]]:
    """Return some labelled frames of each check, each with the checks to ask about it."""
    wanted: dict[IndexedFrame, list[str]] = {}
    for result in results:
        if result.crops:
            for frame in result.crops:
                wanted.setdefault(frame, []).append(result.name)
            continue
        # Further checks on a frame cost the model little, so frames are shared where they can be.
        shared = {frame: result.labels[frame] for frame in wanted if frame in result.labels}
        chosen = thinned(shared, _MOST_TO_TRY)
        for answer in result.taught.answers:
            room = _MOST_TO_TRY // len(result.taught.answers)
            others = [s for s, a in result.labels.items() if a == answer and s not in chosen]
            if (lacking := room - list(chosen.values()).count(answer)) > 0:
                chosen |= dict.fromkeys(spread(others, lacking), answer)
        for frame in chosen:
            wanted.setdefault(frame, []).append(result.name)
    return wanted


def try_the_model(
    results: Sequence[Trained],
    wanted: Mapping[IndexedFrame, list[str]],
    backend: Backend,
    on_frame: Callable[[], object],
) -> None:
    """Fit the model's threshold for each check, or turn its second opinion off."""
    crops = {f: {r.name: r.crops[f] for r in results if f in r.crops} for f in wanted}
    said = ask_model(backend, wanted, on_frame, crops)
    for result in results:
        own = said[result.name]
        found = skill(own, result.labels)
        if found is None or found < _HELPFUL:
            how = 'it gave too few clear answers' if found is None else f'AUC {found:.2f}'
            result.parameters['second_opinion'] = False
            result.notes.append(f'The model is no help here ({how}), so second_opinion is off.')
        elif (threshold := fitted_threshold(own, result.labels)) is not None:
            result.parameters['threshold'] = threshold
            result.notes.append(
                f'The model decides doubts (AUC {found:.2f}), with its threshold at {threshold}.'
            )
        else:
            result.notes.append(f'The model decides doubts (AUC {found:.2f}).')


def _in_rounds(
    trainer: Trainer, known: Mapping[IndexedFrame, str], most: int, seed: int
) -> dict[IndexedFrame, str]:
    frames = trainer.embeddings.embed(spread(list(known), max(MAX_CANDIDATES, most)))
    chooser = Chooser(trainer.fitter, frames, trainer.embeddings.of(frames), seed)
    labels: dict[IndexedFrame, str] = {}
    while len(labels) < most:
        count = max((most - OPENING) // _ROUNDS, 1) if labels else OPENING
        if not (chosen := chooser.choose(labels, min(count, most - len(labels)))):
            break
        labels |= {frame: known[frame] for frame in chosen}
    return {frame: labels[frame] for frame in frames if frame in labels}
