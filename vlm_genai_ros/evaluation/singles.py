"""Relates labels to the frames that a source really has."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vlm_genai_ros.evaluation.labels import SLACK, Label
from vlm_genai_ros.evaluation.tracks import Ranges

# Frames this near to one that taught a check are near copies of it.
NEIGHBOUR_SECONDS = 0.5
# People and spreadsheets round a frame's time.
_ROUNDING_SECONDS = 0.1


def on_frames(labels: Sequence[Label], times: Sequence[float]) -> list[Label]:
    """Move each label of a single frame to the nearest of the frames' sorted times."""

    def moved(label: Label) -> Label:
        after = bisect_left(times, label.start)
        near = min(times[max(after - 1, 0) : after + 1], key=lambda t: abs(t - label.start))
        is_near = abs(near - label.start) <= _ROUNDING_SECONDS
        return replace(label, start=near, end=near) if is_near else label

    return [moved(x) if times and x.start == x.end else x for x in labels]


def joined(labels: Sequence[Label], times: Sequence[float]) -> Iterator[Label]:
    """Yield a range for each row of frames that are labelled singly, alike and without a gap.

    Its extent is known only if the frames on both sides have labels too. A sample for scoring
    and the named pictures of a folder say nothing about time.
    """
    singles = {x.start: x for x in labels if x.start == x.end and not x.use and not x.file}
    labelled = Ranges((label.start, label.end) for label in labels)
    answers = (singles[time].answer if time in singles else None for time in times)
    end = 0
    for answer, row in itertools.groupby(answers):
        start, end = end, end + sum(1 for _ in row)
        beside = (*times[max(start - 1, 0) : start], *times[end : end + 1])
        if answer and all(time in labelled for time in beside):
            yield replace(singles[times[start]], end=times[end - 1])


def with_neighbours(labels: Sequence[Label], times: Sequence[float]) -> Ranges:
    """Return the labels' ranges, each grown by a moment and by at least one frame."""

    def grown(label: Label) -> tuple[float, float]:
        before = bisect_left(times, label.start - SLACK)
        after = bisect_right(times, label.end + SLACK)
        return (
            min([label.start - NEIGHBOUR_SECONDS, *times[max(before - 1, 0) : before]]),
            max([label.end + NEIGHBOUR_SECONDS, *times[after : after + 1]]),
        )

    return Ranges(map(grown, labels))
