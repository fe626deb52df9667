"""The one way from labels to a head: look at the frames, fit, and find out how good it is."""

from collections.abc import Sequence
from dataclasses import replace

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.teaching import wording
from vlm_genai_ros.offline.teaching.boxed import fit_boxed
from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import Lesson, Marking
from vlm_genai_ros.offline.teaching.marked import read_marked
from vlm_genai_ros.offline.teaching.patch_labels import small_area
from vlm_genai_ros.offline.teaching.pointed import fit_pointed
from vlm_genai_ros.offline.teaching.whole_view import fit_whole_view
from vlm_genai_ros.scout.locator import USUAL_PATCHES

# Patches. Things with a shorter side gain from a finer look, though not enough to pay for one.
_SMALLISH = 2.0


def learn(lessons: Sequence[Lesson], footage: Footage, progress: Progress) -> list[Fit]:
    """Teach each lesson's check."""
    lessons = _with_one_finer_look(lessons)
    read_marked(lessons, footage)
    lessons = [_decodable(lesson, footage) for lesson in lessons]
    if short := [lesson for lesson in lessons if lesson.lacks]:
        raise InputError('\n'.join(map(wording.too_few_in_lesson, short)))
    fits = []
    with progress('Fitting', len(lessons)) as on_check:
        for lesson in lessons:
            fits.append(_fit(lesson, footage))
            on_check()
    return fits


def _fit(lesson: Lesson, footage: Footage) -> Fit:
    if not lesson.marking:
        return fit_whole_view(lesson, footage)
    fit_marked = fit_boxed if lesson.marking.has_boxes else fit_pointed
    try:
        return fit_marked(lesson, lesson.marking, footage)
    except InputError as error:
        raise InputError(f'The check {lesson.name}: {error}') from None


def _with_one_finer_look(lessons: Sequence[Lesson]) -> list[Lesson]:
    """If a check must look more finely, let all those with small things share that slow pass."""
    finest = max((x.marking.patches for x in lessons if x.marking), default=USUAL_PATCHES)
    return [
        replace(lesson, marking=replace(lesson.marking, patches=finest))
        if lesson.marking and _gains_from_finer_look(lesson, lesson.marking)
        else lesson
        for lesson in lessons
    ]


def _gains_from_finer_look(lesson: Lesson, marking: Marking) -> bool:
    if not marking.has_boxes or marking.patches > USUAL_PATCHES:
        return marking.has_boxes
    marks = (mark for frame in marking.boxed(lesson.labels) for mark in marking.of(frame))
    return small_area(marks) * USUAL_PATCHES < _SMALLISH**2


def _decodable(lesson: Lesson, footage: Footage) -> Lesson:
    """Return the lesson without the frames that turn out to be damaged."""
    if lesson.marking:
        usable = set(footage.patches[lesson.marking.patches])
    else:
        footage.background(lesson.name)
        usable = set(footage.embeddings.embed([*lesson.labels, *lesson.scoring]))
    return replace(
        lesson,
        labels={frame: answer for frame, answer in lesson.labels.items() if frame in usable},
        scoring={frame: answer for frame, answer in lesson.scoring.items() if frame in usable},
    )
