"""Turns what the person said into rows of the labels file.

A new answer is one row. An older row that disagrees takes the new answer for the frames that the
two share, and keeps its other frames and its other cells.
"""

from dataclasses import dataclass, replace

from vlm_genai_ros.core.boxes import Point
from vlm_genai_ros.offline.labelling.progress import StreamProgress
from vlm_genai_ros.offline.labels.matching import EVERY_SOURCE
from vlm_genai_ros.offline.labels.reading import Label


@dataclass(frozen=True)
class Click:
    """A point on the thing, in the frame with this index."""

    index: int
    point: Point


@dataclass(frozen=True)
class Edits:
    """The rows to `add`, and the rows to `correct`, each with what it becomes."""

    add: list[Label]
    correct: dict[Label, list[Label]]


def edits_for(
    own: StreamProgress, frames: range, said: Label, click: Click | None, absent: str
) -> Edits:
    """Return the edits that give these frames the answer of `said`, which has no times yet.

    A point or a box stays with its thing, and goes if the answer is the `absent` one.
    """
    has_thing = said.answer != absent
    becomes = {}
    is_covered = False
    # The frames whose things went, and which have a row that says so.
    emptied = set()
    for old in own.touching(frames):
        its = own.frames_of[old]
        covers = its.start <= frames.start and frames.stop <= its.stop
        is_covered = is_covered or covers
        before, inside, after = cut(own, old, frames)
        if old.answer == said.answer and (before or after):
            continue
        inside = replace(inside, answer=said.answer)
        is_repeat = False
        if not has_thing and (old.point or old.box):
            inside = replace(inside, point=None, box=None)
            is_repeat = old.start in emptied and not old.has_notes
            emptied.add(old.start)
        if not is_repeat and (covers or says_more(own, inside)):
            becomes[old] = [*before, inside, *after]
        else:
            becomes[old] = [*before, *after]
    added = [] if is_covered else [new_row(own, frames, said)]
    if click and has_thing:
        on_frame = new_row(own, range(click.index, click.index + 1), said)
        if not _point_in_place([added, *becomes.values()], own, on_frame, click.point):
            added.append(replace(on_frame, point=click.point))
    return Edits(add=added, correct={old: new for old, new in becomes.items() if new != [old]})


def new_row(own: StreamProgress, frames: range, said: Label) -> Label:
    """Return what was `said` as a row about these frames."""
    timed = replace(said, start=own.times[frames[0]], end=own.times[frames[-1]])
    return _named(own, timed, frames)


def _named(own: StreamProgress, label: Label, frames: range) -> Label:
    """A picture's name still holds when its folder gets more pictures, and its time does not."""
    last_file = own.frames[frames[-1]].file if len(frames) > 1 else ''
    return replace(label, file=own.frames[frames[0]].file, last_file=last_file)


def cut(own: StreamProgress, old: Label, frames: range) -> tuple[list[Label], Label, list[Label]]:
    """Return the part of a row before the frames if it has one, on them, and after them."""
    its = own.frames_of[old]
    shared = range(max(its.start, frames.start), min(its.stop, frames.stop))
    if not shared or shared == its:
        return [], old, []

    def part(indices: range) -> Label:
        # An end that is not cut keeps the time that was typed.
        start = old.start if indices.start == its.start else own.times[indices[0]]
        end = old.end if indices.stop == its.stop else own.times[indices[-1]]
        label = replace(old, start=start, end=end)
        return _named(own, label, indices) if old.file and own.frames[0].file else label

    before = range(its.start, shared.start)
    after = range(shared.stop, its.stop)
    return [part(before)] if before else [], part(shared), [part(after)] if after else []


def says_more(own: StreamProgress, label: Label) -> bool:
    """Say whether a row holds anything that a longer row with its answer does not."""
    has_place = label.point or label.box
    return bool(label.use or has_place or label.has_notes or is_shared(own, label))


def is_shared(own: StreamProgress, label: Label) -> bool:
    """Say whether a row may be about other recordings or cameras too."""
    has_other_cameras = len(own.stream.recording.cameras) > 1
    return label.source == EVERY_SOURCE or (has_other_cameras and not label.topic)


def _point_in_place(
    groups: list[list[Label]], own: StreamProgress, on_frame: Label, point: Point
) -> bool:
    """Give the point to each row that is about that very frame, and say whether there is one."""
    is_placed = False
    for rows in groups:
        for at, row in enumerate(rows):
            is_that_frame = row.start == row.end and row.covers(on_frame.start)
            if is_that_frame and not row.box and not is_shared(own, row):
                rows[at] = replace(row, point=point)
                is_placed = True
    return is_placed
