"""The one way from labels to a head: look at the frames, fit, and find out how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching import wording
from vlm_genai_ros.offline.teaching.fit import Fit
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import Lesson, lacking
from vlm_genai_ros.offline.teaching.pointed import fit_pointed, is_mirrored
from vlm_genai_ros.offline.teaching.quality import Figure, OneStretch, Quality, too_few
from vlm_genai_ros.offline.teaching.whole_view import fit_whole_view
from vlm_genai_ros.scout.taught import Taught


@dataclass(frozen=True)
class Learnt:
    """A taught check, the lesson that it came from, and how good it is."""

    lesson: Lesson
    taught: Taught
    quality: Quality
    # See `Fit`.
    crops: Mapping[IndexedFrame, tuple[float, ...]]


def learn(lessons: Sequence[Lesson], footage: Footage, progress: Progress) -> list[Learnt]:
    """Teach each lesson's check."""
    _read_patches([lesson for lesson in lessons if lesson.pointing], footage)
    lessons = [_decodable(lesson, footage) for lesson in lessons]
    short = [lesson for lesson in lessons if lacking(lesson.check, lesson.labels.values())]
    if short:
        raise InputError('\n'.join(map(wording.too_few_in_lesson, short)))
    results = []
    with progress('Fitting', len(lessons)) as on_check:
        for lesson in lessons:
            fit_head = fit_pointed if lesson.pointing else fit_whole_view
            fit = fit_head(lesson, footage)
            quality = _quality(lesson, fit)
            results.append(Learnt(lesson, taught=fit.taught, quality=quality, crops=fit.crops))
            on_check()
    return results


def _read_patches(lessons: Sequence[Lesson], footage: Footage) -> None:
    """Read the frames of all checks with points in one pass, since they share many."""
    if lessons:
        frames = {frame for each in lessons for frame in (*each.labels, *each.scoring)}
        to_mirror = {frame for each in lessons if is_mirrored(each) for frame in each.labels}
        footage.read_patches(frames, to_mirror)


def _decodable(lesson: Lesson, footage: Footage) -> Lesson:
    """Return the lesson without the frames that turn out to be damaged."""
    if lesson.pointing:
        usable = set(footage.patches)
    else:
        footage.background(lesson.name)
        usable = set(footage.embeddings.embed([*lesson.labels, *lesson.scoring]))
    return replace(
        lesson,
        labels={frame: answer for frame, answer in lesson.labels.items() if frame in usable},
        scoring={frame: answer for frame, answer in lesson.scoring.items() if frame in usable},
    )


def _quality(lesson: Lesson, fit: Fit) -> Quality:
    """Score on the rows marked score if they are enough, and else on held-out stretches."""
    answers = fit.taught.answers
    if not too_few(lesson.scoring, answers):
        truth = list(lesson.scoring.values())
        return Figure(said=fit.on_scoring_rows(), truth=truth, is_on_scoring_rows=True)
    if rare := too_few(lesson.labels, answers):
        return rare
    said = fit.held_out()
    if isinstance(said, OneStretch):
        return said
    return Figure(said=said, truth=list(lesson.labels.values()), is_on_scoring_rows=False)
