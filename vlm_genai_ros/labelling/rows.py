"""Turns an answer about a frame or a stretch into rows of the labels file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.labels import SCORE, TEACH, Label
from vlm_genai_ros.evaluation.matching import labels_for
from vlm_genai_ros.labelling.survey import Lane
from vlm_genai_ros.settings.paths import typed_path


def source_name(feed: Feed, feeds: Sequence[Feed], folder: Path) -> str:
    """Return a name that fits this source alone: its path from `folder`, or its last parts."""
    if feed.name.startswith('sample:'):
        return feed.name
    path = typed_path(feed.name).resolve()
    fewest = max(len(path.relative_to(folder).parts), 1) if path.is_relative_to(folder) else 1
    for count in range(fewest, len(path.parts) + 1):
        name = str(Path(*path.parts[-count:]))
        if name.isprintable() and [other for other in feeds if _fits(name, other)] == [feed]:
            return name
    raise InputError(
        f'Labels could not tell {feed.name!r} from the other sources. '
        'Give each source once, under a plain name.'
    )


def _fits(name: str, feed: Feed) -> bool:
    check = feed.settings.check_names[0]
    return bool(labels_for([Label(0, 0, check, '', name)], feed, next(iter(feed.topics)), check))


def _is_ours(label: Label) -> bool:
    """Say whether the page could have written it for one frame, and so may write it anew."""
    return bool(label.use and label.source) and label.start == label.end


def rows_for(
    lane: Lane, frames: range, sample: Sequence[int], answer: Label
) -> tuple[list[Label], list[Label]]:
    """Return the rows to add for `answer`, and the rows that they replace.

    The frames of the random `sample` are for scoring. All else was chosen, by the scout or by the
    person, so it teaches, but for the neighbours of scoring frames.
    """

    def row(first: int, last: int, use: str) -> Label:
        start, end = float(lane.times[first]), float(lane.times[last])
        # A picture's name still holds when its folder gets more pictures, and its time does not.
        named = first == last and lane.reel.feed.files
        file = lane.reel.stills[first].frame_id if named else ''
        return replace(answer, start=start, end=end, use=use, file=file)

    whole = row(frames[0], frames[-1], '')
    touched = [old for old in lane.labels if old.covers(whole.start) or whole.covers(old.start)]
    if len(frames) == 1 and touched and all(map(_is_ours, touched)):
        return [replace(whole, use=touched[0].use)], touched
    if other := next((old for old in touched if old.answer != answer.answer), None):
        when = f'{other.start:g}' + f' to {other.end:g}' * (other.end > other.start)
        raise InputError(
            f'Line {other.line} of the file says "{other.answer}" at {when} s. Change that first.'
        )
    scoring = [row(index, index, SCORE) for index in sample]
    kept_clear = [*scoring, *(old for old in lane.labels if old.use == SCORE)]
    teaches = ~lane.near(kept_clear, lane.margin)
    runs = [list(run) for taught, run in groupby(frames, teaches.__getitem__) if taught]
    rows = [row(run[0], run[-1], TEACH) for run in runs]
    rows += [label for index, label in zip(sample, scoring, strict=True) if index in frames]
    if not rows:
        raise InputError(
            'This is too close to a scoring frame to teach from, so it takes no label.'
        )
    return sorted(rows, key=lambda label: label.start), []
