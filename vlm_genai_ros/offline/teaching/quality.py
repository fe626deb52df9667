"""How good a taught check is on frames that did not teach it, or why that cannot be told."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.labels.box_matching import Matched
from vlm_genai_ros.offline.labels.split import folds
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.lesson import Answers, Lesson
from vlm_genai_ros.scout.taught import answers_of

# The labelled frames are cut into so many stretches, so that most still teach beside each.
STRETCHES = 5
# Frames of each answer. With fewer, one mistake moves that answer's share by over a fifth.
FEWEST_FOR_FIGURE = 5


@dataclass(frozen=True)
class Figure:
    """What the check `said` about frames with this `truth`."""

    said: Sequence[str]
    truth: Sequence[str]
    # Whether they are the user's rows marked score. If not, they were held out.
    is_on_scoring_rows: bool


@dataclass(frozen=True)
class ThingFigure:
    """How the check's boxes fit the things of frames in which all are known."""

    frames: Mapping[IndexedFrame, Matched]
    is_on_scoring_rows: bool
    # With choices, whether each held-out thing was given its own.
    choices: Sequence[bool] = ()


@dataclass(frozen=True)
class TooFew:
    """No figure, because an answer has only `count` frames."""

    answer: str
    count: int


@dataclass(frozen=True)
class OneStretch:
    """No figure, because nothing would teach this answer while its stretch is held out."""

    answer: str


Quality = Figure | ThingFigure | TooFew | OneStretch


def over_frames(
    lesson: Lesson,
    on_scoring_rows: Callable[[], list[str]],
    held_out: Callable[[], list[str] | OneStretch],
) -> Quality:
    """Score on the rows marked score if they are enough, and else on held-out stretches.

    The two functions give the check's answers about those frames. Only one is called.
    """
    answers = answers_of(lesson.check)
    if not too_few(lesson.scoring, answers):
        truth = list(lesson.scoring.values())
        return Figure(said=on_scoring_rows(), truth=truth, is_on_scoring_rows=True)
    if rare := too_few(lesson.labels, answers):
        return rare
    said = held_out()
    if isinstance(said, OneStretch):
        return said
    return Figure(said=said, truth=list(lesson.labels.values()), is_on_scoring_rows=False)


def stretches(labels: Answers) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices of each stretch to hold out, and of the labels that teach without it."""
    return folds(list(labels), STRETCHES)


def too_few(labels: Answers, answers: Sequence[str]) -> TooFew | None:
    """Return the rarest answer, if it has too few frames for a figure."""
    counts = Counter(labels.values())
    rarest = min(answers, key=lambda answer: counts[answer])
    return TooFew(rarest, counts[rarest]) if counts[rarest] < FEWEST_FOR_FIGURE else None


def in_one_stretch(labels: Answers, answers: Sequence[str]) -> OneStretch | None:
    """Return one of these answers that no frame has once some stretch is held out."""
    truth = list(labels.values())
    for _, rest in stretches(labels):
        if missing := set(answers) - {truth[index] for index in rest}:
            return OneStretch(min(missing))
    return None
