"""Turns an answer about a frame or a stretch into rows of the labels file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.progress import StreamProgress
from vlm_genai_ros.offline.labels.reading import SCORE, TEACH, Label


def touched(own: StreamProgress, frames: range) -> list[Label]:
    """Return the labels that are about any of these frames."""
    return [
        old
        for old, its in own.frames_of.items()
        if max(its.start, frames.start) < min(its.stop, frames.stop)
    ]


def rows_for(
    own: StreamProgress, frames: range, sample: Sequence[int], answer: Label
) -> tuple[list[Label], list[Label]]:
    """Return the rows to add for `answer`, and the rows that they replace.

    The frames of the random `sample` are for scoring. All else was chosen, by the scout or by the
    person, so it teaches, but for the neighbours of scoring frames. A correction keeps its `use`.
    """

    def row(first: int, last: int, use: str) -> Label:
        start, end = float(own.times[first]), float(own.times[last])
        file = own.stream.previews[first].frame.file if first == last else ''
        return replace(answer, start=start, end=end, use=use, file=file)

    before = touched(own, frames)
    wrong = [old for old in before if old.answer != answer.answer]
    rows = [part for old in wrong for part in _outside(own, old, frames)]
    if len(frames) == 1 and before:
        same = [old for old in before if old.start == old.end and old not in wrong]
        point = answer.point or next((old.point for old in same if old.point), None)
        use = min(before, key=lambda old: old.end - old.start).use
        return [*rows, replace(row(frames[0], frames[0], use), point=point)], [*wrong, *same]
    corrected = [own.frames_of[old][0] for old in wrong if old.use == SCORE]
    scoring = [row(index, index, SCORE) for index in (*sample, *corrected)]
    teaches = ~own.near([*scoring, *(old for old in own.labels if old.use == SCORE)], own.margin)
    runs = [list(run) for taught, run in groupby(frames, teaches.__getitem__) if taught]
    if own.stream.recording.pictures:
        # A picture's name still holds when its folder gets more pictures, and its time does not.
        runs = [[index] for run in runs for index in run]
    new = [row(run[0], run[-1], TEACH) for run in runs]
    new += [row(index, index, SCORE) for index in (*sample, *corrected) if index in frames]
    if not new:
        raise InputError(
            'This is too close to a scoring frame to teach from, so it takes no label.'
        )
    return sorted([*rows, *new], key=lambda label: label.start), wrong


def _outside(own: StreamProgress, old: Label, frames: range) -> Iterator[Label]:
    """Yield what is left of a stretch on both sides of the frames."""
    if own.frames_of[old].start < frames.start:
        yield replace(old, end=float(own.times[frames.start - 1]))
    if own.frames_of[old].stop > frames.stop:
        yield replace(old, start=float(own.times[frames.stop]))
