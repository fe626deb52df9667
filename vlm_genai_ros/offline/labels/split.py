"""Keeps the frames that teach a check apart from the frames that score it.

Neighbouring frames are near copies, so a check does too well beside the frames that taught it.
The cameras of one recording see the same moments, so their frames are neighbours too.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.labels.frame_answers import frame_answer
from vlm_genai_ros.offline.labels.marks import Mark, marks_of
from vlm_genai_ros.offline.labels.ranges import SLACK, Range, Ranges
from vlm_genai_ros.offline.labels.reading import SCORE, Label
from vlm_genai_ros.offline.recordings.recording import IndexedFrame

# These margins are rules of thumb for a moving camera, and were not measured.
# Seconds. No figure comes from a frame this near to one that taught, nor from the next frame.
SCORING_MARGIN = 0.5
# Seconds. `teach` keeps this far from rows marked score, so that none is lost to that margin.
TEACHING_MARGIN = 0.7
# Seconds around a stretch that `teach` holds out itself, where there is room to be generous.
STRETCH_MARGIN = 2.0


@dataclass(frozen=True)
class Split:
    """One check's labelled frames with their answers, in recorded order.

    All of them teach, but for those whose `use` is `score` and the neighbours of those.
    """

    teaching: dict[IndexedFrame, str]
    scoring: dict[IndexedFrame, str]
    # The things that have a point or a box, in the frames that teach and in those that score.
    marks: dict[IndexedFrame, tuple[Mark, ...]]
    # The frames that have any label, even if it cannot be used.
    labelled: frozenset[IndexedFrame]


def split_of(labels: Mapping[IndexedFrame, Sequence[Label]]) -> Split:
    """Divide frames by their labels' `use`. One whose labels disagree is left out."""
    scoring = {}
    for frame, own in labels.items():
        if marked := [label for label in own if label.use == SCORE]:
            scoring[frame] = marked
    frames = list(labels)
    too_near = near(frames, scoring, TEACHING_MARGIN)
    apart = [frame for frame, is_near in zip(frames, too_near, strict=True) if not is_near]
    teaching = _agreed({frame: labels[frame] for frame in apart})
    scored = _agreed(scoring)
    marks = {frame: marks_of(labels[frame]) for frame in teaching}
    marks |= {frame: marks_of(scoring[frame]) for frame in scored}
    return Split(
        teaching=teaching,
        scoring=scored,
        marks={frame: own for frame, own in marks.items() if own},
        labelled=frozenset(frames),
    )


def near(
    frames: Sequence[IndexedFrame], others: Iterable[IndexedFrame], seconds: float
) -> np.ndarray:
    """Say of each frame whether one of the others is less than so many seconds from it."""
    around = defaultdict(list)
    for other in others:
        around[other.recording].append((other.time, other.time))
    reach = {recording: widened(own, seconds - 2 * SLACK) for recording, own in around.items()}
    return np.array([frame.time in reach.get(frame.recording, ()) for frame in frames], bool)


def widened(ranges: Iterable[Range], seconds: float) -> Ranges:
    """Return the ranges, each longer by so many seconds on both sides."""
    return Ranges((start - seconds, end + seconds) for start, end in ranges)


def not_to_score(taught: Iterable[Range], times: Sequence[float]) -> Ranges:
    """Return the times that taught a check, with their neighbours among the sorted `times`."""

    def grown(start: float, end: float) -> Range:
        before = bisect_left(times, start - SLACK)
        after = bisect_right(times, end + SLACK)
        return (
            min([start - SCORING_MARGIN, *times[max(before - 1, 0) : before]]),
            max([end + SCORING_MARGIN, *times[after : after + 1]]),
        )

    return Ranges(grown(*each) for each in taught)


def folds(frames: Sequence[IndexedFrame], count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices of each stretch of the frames, and of those that may teach without it."""
    for stretch in np.array_split(np.arange(len(frames)), count):
        held_out = [frames[index] for index in stretch]
        yield stretch, np.flatnonzero(~near(frames, held_out, STRETCH_MARGIN))


def _agreed(labels: Mapping[IndexedFrame, Sequence[Label]]) -> dict[IndexedFrame, str]:
    answers = {frame: frame_answer(own) for frame, own in labels.items()}
    return {frame: answer for frame, answer in answers.items() if answer is not None}
