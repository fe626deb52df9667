"""Makes each check's lesson from labels files."""

from collections.abc import Collection
from dataclasses import replace

from vlm_genai_ros.core.boxes import WHOLE_PICTURE, contains
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.labels.marks import are_all
from vlm_genai_ros.offline.labels.reading import SCORE
from vlm_genai_ros.offline.labels.split import Split
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching import wording
from vlm_genai_ros.offline.teaching.absence import absence_of, absent_answer
from vlm_genai_ros.offline.teaching.choosing import (
    MAX_CANDIDATES,
    OPENING,
    choose,
    rank_whole_views,
)
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import (
    FEWEST_OF_EACH,
    Lesson,
    Marking,
    Origin,
    lacking,
    thinned,
)
from vlm_genai_ros.offline.teaching.patch_labels import patches_for
from vlm_genai_ros.scout.locator import USUAL_PATCHES
from vlm_genai_ros.settings.cameras_and_checks import Check

# These bound time and memory. Each counts the frames of one check.
# Without points: those that teach, and also those that score.
_MOST_WHOLE_VIEWS = 1200
# With marks, a frame takes 0.8 MB or more: those with any, those without, and those that score.
_MOST_POINTED = 100
_MOST_UNPOINTED = 120
_MOST_SCORED = 200
# Frames with boxes show background too, so fewer are needed that show nothing else.
_MOST_WITHOUT_BOXES = 30
# With `--max-labels`, the labels after the opening are read in so many rounds. Each takes a fit.
_ROUNDS = 7


def lessons_from_labels(labels: LabelSet, footage: Footage) -> list[Lesson]:
    """Return each check's lesson with all its labels, or say what each check lacks.

    The scout looks at no frame for this, so bad labels fail before the slow work.
    """
    lessons = []
    problems = []
    for name in footage.checks:
        try:
            lessons.append(_lesson(name, labels, footage))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError('\n'.join(problems))
    return lessons


def shortened(lesson: Lesson, footage: Footage, most: int | None, seed: int) -> Lesson:
    """Return the part of a lesson that is worth its time, with at most so many labels."""
    if lesson.marking:
        return _shortened_with_marks(lesson, lesson.marking, most)
    scoring = dict(spread(list(lesson.scoring.items()), _MOST_WHOLE_VIEWS))
    if most is None or most >= len(lesson.labels):
        return replace(lesson, labels=thinned(lesson.labels, _MOST_WHOLE_VIEWS), scoring=scoring)
    chosen = _most_useful(lesson, footage, most, seed)
    return replace(lesson, labels=chosen, scoring=scoring, origin=Origin.CHOSEN_FROM_FILE)


def _lesson(name: str, labels: LabelSet, footage: Footage) -> Lesson:
    check = footage.checks[name]
    rows = [row for row in labels.about(name) if row.use != SCORE]
    sampled = footage.frames(name)
    with_singles = labels.split(name, _with_single_frames(sampled, labels, name))
    boxed = _lesson_with_boxes(name, check, with_singles, absence_of(check, rows))
    if boxed:
        return boxed

    absent = absent_answer(check, rows)
    split = labels.split(name, sampled) if absent is None else with_singles
    if lacking(check, split.teaching.values()):
        if any(row.box for row in rows):
            raise InputError(wording.too_few_boxes(name, check))
        unlabelled = sum(frame not in split.labelled for frame in sampled)
        raise InputError(wording.too_few_in_file(name, check, split, unlabelled))
    lesson = Lesson(name=name, check=check, labels=split.teaching, scoring=split.scoring)
    if absent is None:
        return replace(lesson, has_unused_points=any(row.has_place for row in rows))
    if len(split.marks.keys() & split.teaching) < FEWEST_OF_EACH:
        raise InputError(
            f'The check {name} has under {FEWEST_OF_EACH} points that can teach. '
            'See their times, or point at it in more frames.'
        )
    return replace(lesson, marking=Marking(split.marks, absent))


def _lesson_with_boxes(name: str, check: Check, split: Split, absent: str) -> Lesson | None:
    """Return the lesson if enough frames have boxes. A yes with no place then teaches nothing."""
    region = check.region or WHOLE_PICTURE
    marking = Marking(split.marks, absent, has_boxes=True)
    boxed = marking.boxed(split.teaching)
    looked_at = [mark for f in boxed for mark in marking.of(f) if contains(region, mark.point)]
    if min(len(boxed), len(looked_at)) < FEWEST_OF_EACH:
        return None
    lesson = Lesson(
        name=name,
        check=check,
        labels={f: a for f, a in split.teaching.items() if a == absent or marking.of(f)},
        scoring={f: a for f, a in split.scoring.items() if a == absent or are_all(marking.of(f))},
        marking=replace(marking, patches=patches_for(looked_at)),
    )
    if lesson.lacks:
        raise InputError(wording.too_few_in_lesson(lesson))
    return lesson


def _with_single_frames(
    sampled: Collection[IndexedFrame], labels: LabelSet, name: str
) -> list[IndexedFrame]:
    """A mark is true only of its own frame, whether the scout would sample that or not."""
    wanted = {*sampled, *labels.single_frames(name)}
    indexes = (index for recording in labels.recordings for index in recording.index.values())
    return [frame for index in indexes for frame in index if frame in wanted]


def _shortened_with_marks(lesson: Lesson, marking: Marking, most: int | None) -> Lesson:
    labels = lesson.labels
    points = marking.marks.keys() & labels
    most_without = _MOST_WITHOUT_BOXES if marking.has_boxes else _MOST_UNPOINTED
    if most:
        # Of an answer that has points, only the frames with one are worth a place.
        pointed_answers = {labels[frame] for frame in points}
        worthy = {f: a for f, a in labels.items() if f in points or a not in pointed_answers}
        labels = thinned(worthy, most)
    kept = thinned({f: a for f, a in labels.items() if f in points}, _MOST_POINTED)
    kept |= thinned({f: a for f, a in labels.items() if f not in points}, most_without)
    return replace(
        lesson,
        labels={frame: answer for frame, answer in labels.items() if frame in kept},
        scoring=thinned(lesson.scoring, _MOST_SCORED * USUAL_PATCHES // marking.patches),
    )


def _most_useful(
    lesson: Lesson, footage: Footage, most: int, seed: int
) -> dict[IndexedFrame, str]:
    """Read the labels of the frames that the chooser asks for, as if a person gave them."""
    fitter = footage.fitter(lesson.name)
    frames = footage.embeddings.embed(spread(list(lesson.labels), max(MAX_CANDIDATES, most)))
    views = footage.views(lesson.name, frames)
    read: dict[IndexedFrame, str] = {}
    while len(read) < min(most, len(frames)):
        in_round = max((most - OPENING) // _ROUNDS, 1) if read else OPENING
        rankings = rank_whole_views(fitter, frames, views, read)
        count = min(in_round, most - len(read))
        for frame in choose(frames, rankings, asked=read, count=count, seed=seed):
            read[frame] = lesson.labels[frame]
    return {frame: read[frame] for frame in frames if frame in read}
