"""Puts what teaching found into words for the user."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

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
    TooFew,
)
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# Each grade starts at this mean share of each answer's frames that are right. They are round
# numbers: at worst one mistake in ten, and one in four.
_GOOD_FROM = 0.9
_FAIR_FROM = 0.75


def notes(lesson: Lesson, quality: Quality, trial: Trial | None) -> list[str]:
    """Say what taught a check, how good it is, and whether the model decides its doubts."""
    lines = [_taught_on(lesson), _quality(quality, answers_of(lesson.check))]
    if isinstance(quality, Figure) and not quality.is_on_scoring_rows:
        if lesson.scoring:
            lines.append(
                f'The rows marked score gave no figure, which takes {FEWEST_FOR_FIGURE} frames '
                'of each answer.'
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
    count = len(lesson.labels)
    if lesson.origin is Origin.MODEL:
        whose = f"the model's {count} labels"
        fix = 'record some, or give --labels'
    else:
        whose = f'the {count} labels that were read'
        fix = 'label more, or raise --max-labels'
    return _too_few(lesson.name, lesson.check, lesson.labels.values(), whose=whose, fix=fix)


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


def _counted(found: Iterable[str], check: Check) -> str:
    counts = Counter(found)
    return listed(f'{counts[answer]} {answer}' for answer in answers_of(check))


def _taught_on(lesson: Lesson) -> str:
    frames = f'{len(lesson.labels)} frames'
    if lesson.pointing:
        points = sum(frame in lesson.pointing.points for frame in lesson.labels)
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
    return _figure(quality, answers)


def _figure(figure: Figure, answers: Sequence[str]) -> str:
    said = Counter(figure.said)
    truth = Counter(figure.truth)
    right = Counter(
        own for own, true in zip(figure.said, figure.truth, strict=True) if own == true
    )
    if figure.is_on_scoring_rows:
        where = 'On the rows marked score'
    else:
        where = f'On {STRETCHES} stretches, each held out'
    text = f'{where}: {right.total()} of {truth.total()} right'
    if tuple(answers) == (NO, YES):
        f1 = 2 * right[YES] / (said[YES] + truth[YES])
        wrongly = said[YES] - right[YES]
        text += f', F1 {f1:.2f}; it found {right[YES]} of {truth[YES]} yes, and {wrongly} wrongly'
    share = fmean(right[answer] / count for answer, count in truth.items())
    if share >= _GOOD_FROM:
        return f'{text}. Good.'
    if share >= _FAIR_FROM:
        return f'{text}. Fair, so label more.'
    return f'{text}. Poor, so do not rely on it.'


def _trial(trial: Trial) -> str:
    how = 'it gave too few clear answers' if trial.auc is None else f'AUC {trial.auc:.2f}'
    if not trial.helps:
        return f'The model is no help here ({how}), so second_opinion is off.'
    if trial.threshold is None:
        return f'The model decides doubts ({how}).'
    return f'The model decides doubts ({how}), with its threshold at {trial.threshold}.'
