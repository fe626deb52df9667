"""Turns an answer about a frame or a stretch into rows of the labels file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.labelling.progress import StreamProgress
from vlm_genai_ros.labels.reading import SCORE, TEACH, Label


def _is_ours(label: Label) -> bool:
    """Say whether the page could have written it for one frame, and so may write it anew."""
    return bool(label.use and label.source) and label.start == label.end


def rows_for(
    own: StreamProgress, frames: range, sample: Sequence[int], answer: Label
) -> tuple[list[Label], list[Label]]:
    """Return the rows to add for `answer`, and the rows that they replace.

    The frames of the random `sample` are for scoring. All else was chosen, by the scout or by the
    person, so it teaches, but for the neighbours of scoring frames.
    """

    def row(first: int, last: int, use: str) -> Label:
        start, end = float(own.times[first]), float(own.times[last])
        file = own.stream.previews[first].frame.file if first == last else ''
        return replace(answer, start=start, end=end, use=use, file=file)

    whole = row(frames[0], frames[-1], '')
    touched = [old for old in own.labels if old.covers(whole.start) or whole.covers(old.start)]
    if len(frames) == 1 and touched and all(map(_is_ours, touched)):
        return [replace(whole, use=touched[0].use)], touched
    if other := next((old for old in touched if old.answer != answer.answer), None):
        when = f'{other.start:g}' + f' to {other.end:g}' * (other.end > other.start)
        raise InputError(
            f'Line {other.line} of the file says "{other.answer}" at {when} s. Change that first.'
        )
    scoring = [row(index, index, SCORE) for index in sample]
    kept_clear = [*scoring, *(old for old in own.labels if old.use == SCORE)]
    teaches = ~own.near(kept_clear, own.margin)
    runs = [list(run) for taught, run in groupby(frames, teaches.__getitem__) if taught]
    if own.stream.recording.pictures:
        # A picture's name still holds when its folder gets more pictures, and its time does not.
        runs = [[index] for run in runs for index in run]
    rows = [row(run[0], run[-1], TEACH) for run in runs]
    rows += [label for index, label in zip(sample, scoring, strict=True) if index in frames]
    if not rows:
        raise InputError(
            'This is too close to a scoring frame to teach from, so it takes no label.'
        )
    return sorted(rows, key=lambda label: label.start), []
