"""Teaches checks from a labels file, and tries the model on the same frames."""

from collections.abc import Callable, Mapping, Sequence

from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.teaching import quality
from vlm_genai_ros.teaching.choosing import MAX_CANDIDATES, OPENING, Chooser
from vlm_genai_ros.teaching.consulting import consult, fitted_threshold, skill
from vlm_genai_ros.teaching.footage import Shot, embeddings_of, spread
from vlm_genai_ros.teaching.labelled import LabelledFrames, in_order
from vlm_genai_ros.teaching.lesson import Lesson, Pupil, need_every_answer

# More labelled frames than this teach no better.
_MOST_LABELS = 1200
_ROUNDS = 7
_MOST_TO_TRY = 30
# Below this AUC on the labelled frames, the model is no better than the scout's own doubt.
_HELPFUL = 0.7


def learn_from_labels(
    pupil: Pupil, frames: LabelledFrames, most: int | None, among: int, seed: int
) -> Lesson:
    """Teach a check from at most so many labels."""
    choosing = most is not None and most < len(frames.for_teaching)
    if most and choosing:
        labels = _in_rounds(pupil, frames, most, seed)
        whose, fix = f'the {most} labels that were read', 'label more, or raise --max-labels'
    else:
        labels = _thinned(frames.read(frames.for_teaching), _MOST_LABELS)
        whose = 'the labels on sampled frames, away from the scoring sample,'
        fix = 'vlm-genai label finds them'
    need_every_answer(pupil.name, pupil.check, set(labels.values()), whose, fix)
    marked = any(map(frames.was_chosen_to_teach, labels))
    lesson = pupil.learn(labels, among, hold_out=not (marked or frames.for_scoring))
    if marked or frames.for_scoring:
        sample = frames.read(spread(frames.for_scoring, _MOST_LABELS))
        lesson.notes.append(quality.on_sample(lesson.taught.head, pupil.fitter, sample))
    elif choosing and not lesson.notes[-1].startswith('Cannot'):
        lesson.notes.append('Those frames were chosen for being hard, so most are easier.')
    return lesson


def frames_to_try(lessons: Sequence[Lesson]) -> dict[Shot, list[str]]:
    """Return some labelled frames of each check, each with the checks to ask about it."""
    wanted: dict[Shot, list[str]] = {}
    for lesson in lessons:
        # Further checks on a frame cost the model little, so frames are shared where they can be.
        shared = {shot: lesson.labels[shot] for shot in wanted if shot in lesson.labels}
        chosen = _thinned(shared, _MOST_TO_TRY)
        for answer in lesson.taught.head.answers:
            room = _MOST_TO_TRY // len(lesson.taught.head.answers)
            others = [s for s, a in lesson.labels.items() if a == answer and s not in chosen]
            if (lacking := room - list(chosen.values()).count(answer)) > 0:
                chosen |= dict.fromkeys(spread(others, lacking), answer)
        for shot in chosen:
            wanted.setdefault(shot, []).append(lesson.name)
    return wanted


def try_the_model(
    lessons: Sequence[Lesson],
    wanted: Mapping[Shot, list[str]],
    backend: Backend,
    on_frame: Callable[[], object],
) -> None:
    """Fit the model's threshold for each check, or turn its second opinion off."""
    opinions = consult(backend, wanted, on_frame)
    for lesson in lessons:
        own = opinions[lesson.name]
        found = skill(own, lesson.labels)
        if found is None or found < _HELPFUL:
            how = 'it gave too few clear answers' if found is None else f'AUC {found:.2f}'
            lesson.parameters['second_opinion'] = False
            lesson.notes.append(f'The model is no help here ({how}), so second_opinion is off.')
        elif (threshold := fitted_threshold(own, lesson.labels)) is not None:
            lesson.parameters['threshold'] = threshold
            lesson.notes.append(
                f'The model decides doubts (AUC {found:.2f}), with its threshold at {threshold}.'
            )
        else:
            lesson.notes.append(f'The model decides doubts (AUC {found:.2f}).')


def _in_rounds(pupil: Pupil, frames: LabelledFrames, most: int, seed: int) -> dict[Shot, str]:
    shots = spread(frames.for_teaching, max(MAX_CANDIDATES, most))
    chooser = Chooser(pupil.fitter, shots, embeddings_of(shots), seed)
    labels: dict[Shot, str] = {}
    read: list[Shot] = []
    while len(read) < most:
        count = max((most - OPENING) // _ROUNDS, 1) if read else OPENING
        unclear = [shot for shot in read if shot not in labels]
        if not (chosen := chooser.choose(labels, min(count, most - len(read)), taken=unclear)):
            break
        read += chosen
        labels |= frames.read(chosen)
    return in_order(labels, shots)


def _thinned(labels: Mapping[Shot, str], most: int) -> dict[Shot, str]:
    """Return at most so many, evenly spaced. Rare answers lose theirs last."""
    by_answer: dict[str, list[Shot]] = {}
    for shot, answer in labels.items():
        by_answer.setdefault(answer, []).append(shot)
    kept: set[Shot] = set()
    for done, shots in enumerate(sorted(by_answer.values(), key=len)):
        kept |= set(spread(shots, (most - len(kept)) // (len(by_answer) - done)))
    return {shot: answer for shot, answer in labels.items() if shot in kept}
