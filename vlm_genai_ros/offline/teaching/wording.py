"""Puts what teaching found into words for the user."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.labels.split import Split
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH, Lesson, Origin, lacking
from vlm_genai_ros.offline.teaching.model_answers import Trial
from vlm_genai_ros.offline.teaching.quality import (
    FEWEST_FOR_FIGURE,
    STRETCHES,
    Figure,
    OneStretch,
    Quality,
    ThingFigure,
    TooFew,
)
from vlm_genai_ros.scout.locator import PATCH_COSTS, USUAL_PATCHES
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# Each grade starts at this mean share of each answer's frames that are right. They are round
# numbers: at worst one mistake in ten, and one in four.
_GOOD_FROM = 0.9
_FAIR_FROM = 0.75
# The same for the F1 over things. They are lower, since a passing thing has many frames to be
# found in, and half-hidden ones count too.
_GOOD_F1_FROM = 0.8
_FAIR_F1_FROM = 0.5


def notes(lesson: Lesson, quality: Quality, trial: Trial | None, picture: Path) -> list[str]:
    """Say what taught a check, how good it is, and whether the model decides its doubts."""
    lines = [_taught_on(lesson), _quality(quality, answers_of(lesson.check))]
    if isinstance(quality, ThingFigure):
        lines += _beside_thing_figure(quality, picture)
    if lesson.marking and lesson.marking.patches > USUAL_PATCHES:
        lines.append(
            f'Many of its things are small, so it looks at {lesson.marking.patches} '
            f'patches in place of {USUAL_PATCHES}. A frame then takes about '
            f'{PATCH_COSTS[lesson.marking.patches]:g} times as long.'
        )
    if isinstance(quality, Figure | ThingFigure) and not quality.is_on_scoring_rows:
        if lesson.scoring:
            lines.append(
                f'The rows marked score gave no figure, which takes {FEWEST_FOR_FIGURE} frames '
                f'{"with boxes" if isinstance(quality, ThingFigure) else "of each answer"}.'
            )
        if lesson.origin is Origin.CHOSEN_FROM_FILE:
            lines.append('Those frames were chosen for being hard, so most are easier.')
    if lesson.origin is Origin.MODEL:
        lines.append(
            'The frames are model-labelled, so that is agreement with the model. Only labels of '
            'your own can tell if both are right.'
        )
    if lesson.has_unused_points:
        lines.append(
            f'Its points were not used. That takes {FEWEST_OF_EACH}, and some for each answer '
            'but one.'
        )
    if trial:
        lines.append(_trial(trial))
    return lines


def too_few_in_file(name: str, check: Check, split: Split, unlabelled: int) -> str:
    """Say what a check's labels lack, and whether its `unlabelled` frames can make up for it."""
    whose = 'the labels away from the rows marked score' if split.scoring else 'the labels'
    if unlabelled >= sum(lacking(check, split.teaching.values()).values()):
        fix = 'vlm-genai label finds them'
    elif split.scoring:
        fix = 'too few frames are left to label, so add a recording, or mark fewer rows score'
    else:
        fix = 'too few frames are left to label, so add a recording that has them'
    return _too_few(name, check, split.teaching.values(), whose=whose, fix=fix)


def too_few_in_lesson(lesson: Lesson) -> str:
    """Say what the labels lack that were left for teaching."""
    if lesson.marking and lesson.marking.has_boxes:
        return _too_few_things(lesson, lesson.marking.absent)
    count = len(lesson.labels)
    if lesson.origin is Origin.MODEL:
        whose = f"the model's {count} labels"
        fix = 'record some, or give --labels'
    else:
        whose = f'the {count} labels that were read'
        fix = 'label more, or raise --max-labels'
    return _too_few(lesson.name, lesson.check, lesson.labels.values(), whose=whose, fix=fix)


def too_few_boxes(name: str, check: Check) -> str:
    """Say that a check has boxes, but not enough to do without frames of each answer."""
    where = ' in its region' if check.region else ''
    return (
        f'The check {name} needs {FEWEST_OF_EACH} frames with boxes{where} that can teach. See '
        'their times, or draw boxes on more frames with vlm-genai label.'
    )


def listed(words: Iterable[str]) -> str:
    """Join words as a sentence does."""
    *others, last = words
    return f'{", ".join(others)} and {last}' if others else last


def _too_few(name: str, check: Check, found: Iterable[str], whose: str, fix: str) -> str:
    found = list(found)
    return (
        f'For the check {name}, {whose} have {_counted(found, check)}, and it needs '
        f'{FEWEST_OF_EACH} of each. Add frames where the answer is '
        f'{" and where it is ".join(lacking(check, found))}: {fix}.'
    )


def _too_few_things(lesson: Lesson, absent: str) -> str:
    more = listed(f'{count} more of "{answer}"' for answer, count in lesson.lacks.items())
    text = f'The check {lesson.name} needs {FEWEST_OF_EACH} boxes of each answer, so draw {more}.'
    if absent:
        return text
    return (
        f'{text} If a choice means that the thing is not there, give it to {FEWEST_OF_EACH} '
        'frames, with no box.'
    )


def _counted(found: Iterable[str], check: Check) -> str:
    counts = Counter(found)
    return listed(f'{counts[answer]} {answer}' for answer in answers_of(check))


def _taught_on(lesson: Lesson) -> str:
    frames = f'{len(lesson.labels)} frames'
    marking = lesson.marking
    if marking and marking.has_boxes:
        things = [mark.answer for frame in lesson.labels for mark in marking.of(frame)]
        counts = Counter(things).items() if lesson.check.choices else ()
        choices = f': {listed(f"{count} {answer}" for answer, count in counts)}' if counts else ''
        return f'Taught on {frames}, with {len(things)} things in all{choices}.'
    if marking:
        points = len(marking.marks.keys() & lesson.labels)
        frames += f', {points} of them with a point'
    return f'Taught on {frames}: {_counted(lesson.labels.values(), lesson.check)}.'


def _quality(quality: Quality, answers: Sequence[str]) -> str:
    if isinstance(quality, TooFew):
        return (
            f'Cannot tell how good it is: the labels have {quality.count} of the '
            f'{FEWEST_FOR_FIGURE} {quality.answer} needed.'
        )
    if isinstance(quality, OneStretch):
        return (
            f'Cannot tell how good it is: every {quality.answer} is in one stretch. Label it at '
            'another time too, or add a recording that has it again.'
        )
    if isinstance(quality, ThingFigure):
        return _thing_figure(quality)
    return _figure(quality, answers)


def _where(is_on_scoring_rows: bool) -> str:
    if is_on_scoring_rows:
        return 'On the rows marked score'
    return f'On {STRETCHES} stretches, each held out'


def _graded(text: str, grade: float, good: float, fair: float) -> str:
    if grade >= good:
        return f'{text}. Good.'
    if grade >= fair:
        return f'{text}. Fair, so label more.'
    return f'{text}. Poor, so do not rely on it.'


def _thing_figure(figure: ThingFigure) -> str:
    right, wrong, missed = map(sum, zip(*(x.counts for x in figure.frames.values()), strict=True))
    f1 = 2 * right / max(2 * right + wrong + missed, 1)
    text = f'{_where(figure.is_on_scoring_rows)}: it found {right} of {right + missed} things'
    if right:
        text += (
            f' (recall {right / (right + missed):.2f}), and {wrong} of its {right + wrong} boxes '
            f'were wrong (precision {right / (right + wrong):.2f}), F1 {f1:.2f}'
        )
    if ious := [iou for each in figure.frames.values() for iou in each.ious]:
        text += f', median IoU {median(ious):.2f}'
    return _graded(text, f1, _GOOD_F1_FROM, _FAIR_F1_FROM)


def _beside_thing_figure(figure: ThingFigure, picture: Path) -> list[str]:
    lines = []
    if choices := figure.choices:
        lines.append(f'Held out, {sum(choices)} of {len(choices)} things got the right choice.')
    return [
        *lines,
        f'Its worst frames are in {picture}. If a "wrong box" there is on a real thing, your '
        'labels left that thing out, so add its box with vlm-genai label.',
    ]


def _figure(figure: Figure, answers: Sequence[str]) -> str:
    said = Counter(figure.said)
    truth = Counter(figure.truth)
    right = Counter(
        own for own, true in zip(figure.said, figure.truth, strict=True) if own == true
    )
    text = f'{_where(figure.is_on_scoring_rows)}: {right.total()} of {truth.total()} right'
    if tuple(answers) == (NO, YES):
        f1 = 2 * right[YES] / (said[YES] + truth[YES])
        wrongly = said[YES] - right[YES]
        text += f', F1 {f1:.2f}; it found {right[YES]} of {truth[YES]} yes, and {wrongly} wrongly'
    share = fmean(right[answer] / count for answer, count in truth.items())
    return _graded(text, share, _GOOD_FROM, _FAIR_FROM)


def _trial(trial: Trial) -> str:
    how = 'it gave too few clear answers'
    if trial.auc is not None:
        how = f'AUC {trial.auc:.2f} on your labels, where 0.5 is guessing and 1 is perfect'
    if not trial.helps:
        return f'The model is no help here ({how}), so second_opinion is off.'
    text = f'Where the scout is unsure, it will ask the model, which did well enough ({how}).'
    if trial.threshold is None:
        return text
    return f"{text} The model's threshold is set to {trial.threshold}."
