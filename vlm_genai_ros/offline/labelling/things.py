"""Turns the things that the person marked in one frame into rows of the labels file.

Each thing is one row. A row whose thing was moved, or got another choice, keeps its other cells.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from vlm_genai_ros.core.boxes import MOST_BOXES, WHOLE_PICTURE, Box, centre, contains, iou
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import YES
from vlm_genai_ros.offline.labelling.corrections import Edits, cut, is_shared, new_row, says_more
from vlm_genai_ros.offline.labelling.progress import StreamProgress
from vlm_genai_ros.offline.labels.marks import Mark, marks_of
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.settings.cameras_and_checks import Check

# A share of the picture. The file has six decimals, in which a thinner box might have no width.
_THINNEST = 1e-5
# An IoU. Boxes that overlap so much are on one thing. Neighbours seldom come near it.
_SAME_THING = 0.7


@dataclass(frozen=True)
class Thing:
    """A thing as it is `now`, and as it `was` in the file if it comes from there."""

    now: Mark
    was: Mark | None = None


def check_things(things: Sequence[Thing], check: Check, saved: Collection[Mark]) -> None:
    """Refuse things that cannot be labels. Those that are `saved` already may stay anywhere."""
    if len(things) > MOST_BOXES:
        raise InputError(f'A frame can have at most {MOST_BOXES} things.')
    places = {(mark.point, mark.box) for mark in saved}
    for mark in (thing.now for thing in things):
        if mark.answer not in (check.choices or (YES,)):
            raise InputError(f'A thing cannot have the answer "{mark.answer}".')
        if mark.box and not _is_sound(mark.box):
            raise InputError('A box must be inside the picture, and have a width and a height.')
        if (mark.point, mark.box) not in places and not _is_looked_at(mark.point, check):
            kind = 'box' if mark.box else 'point'
            raise InputError(f"That {kind} is outside the check's region, where it never looks.")
    boxes = [(thing.now.box, (thing.now.point, thing.now.box) in places) for thing in things]
    for (one, is_saved), (other, is_saved_too) in combinations(boxes, 2):
        if one and other and _are_alike(one, other) and not (is_saved and is_saved_too):
            raise InputError(
                'Two boxes are nearly the same, so delete one. If a second thing is there, '
                'mark it with Shift and a click.'
            )


def proposals(boxes: Sequence[Box], check: Check) -> list[Box]:
    """Return those of the scout's boxes that could be saved, clipped to the picture.

    The likeliest come first, so of two that are nearly the same, the first stays.
    """
    clipped = (tuple(round(min(max(float(side), 0), 1), 4) for side in box) for box in boxes)
    usable: list[Box] = []
    for box in clipped:
        is_repeat = any(_are_alike(box, other) for other in usable)
        if _is_sound(box) and _is_looked_at(centre(box), check) and not is_repeat:
            usable.append(box)
    return usable[:MOST_BOXES]


def edits_for_things(
    own: StreamProgress, index: int, said: Label, things: Sequence[Thing]
) -> Edits:
    """Return the edits after which a frame has just these things. `said` names the frame's source.

    With no things, the frame only loses those that it had.
    """
    frame = range(index, index + 1)
    rows = own.things_on(index)
    becomes, fresh = _matched(rows, things)
    others = [old for old in own.touching(frame) if not (old.box or old.point)]
    template = new_row(own, frame, said)
    if rows:
        template = replace(template, start=rows[0].start, end=rows[0].end)
    # A frame scores or teaches with all of its things, so new ones get the `use` that it has.
    template = replace(template, use=next((old.use for old in rows + others if old.use), ''))
    answers = {thing.now.answer for thing in things}
    for old in others if things else ():
        before, inside, after = cut(own, old, frame)
        agrees = answers == {old.answer}
        if agrees and (before or after):
            continue
        if fresh and _can_hold_a_thing(own, inside, template):
            kept = [_with_mark(inside, fresh.pop(0))]
        elif agrees:
            kept = [inside]
        elif says_more(own, inside):
            kept = [replace(inside, answer=things[0].now.answer)]
        else:
            kept = []
        becomes[old] = [*before, *kept, *after]
    return Edits(
        add=[_with_mark(template, mark) for mark in fresh],
        correct={old: new for old, new in becomes.items() if new != [old]},
    )


def _matched(
    rows: Sequence[Label], things: Sequence[Thing]
) -> tuple[dict[Label, list[Label]], list[Mark]]:
    """Return what each row becomes, and the things that have no row yet."""
    free = {row: marks_of([row])[0] for row in rows}
    becomes: dict[Label, list[Label]] = {row: [] for row in rows}
    fresh = []
    for thing in things:
        row = next((row for row, mark in free.items() if mark == (thing.was or thing.now)), None)
        if row:
            del free[row]
            becomes[row] = [_with_mark(row, thing.now)]
        else:
            fresh.append(thing.now)
    return becomes, fresh


def _with_mark(row: Label, mark: Mark) -> Label:
    if not mark.box:
        return replace(row, answer=mark.answer, point=mark.point, box=None)
    # A row that was typed with both a box and a point keeps the point while it is on the thing.
    keeps_point = row.box and row.point and contains(mark.box, row.point)
    return replace(row, answer=mark.answer, point=row.point if keeps_point else None, box=mark.box)


def _can_hold_a_thing(own: StreamProgress, row: Label, template: Label) -> bool:
    is_that_frame = row.start == row.end and row.covers(template.start)
    return is_that_frame and row.use == template.use and not is_shared(own, row)


def _are_alike(one: Box, other: Box) -> bool:
    return iou(one, other) >= _SAME_THING


def _is_sound(box: Box) -> bool:
    left, top, right, bottom = box
    is_inside = all(0 <= side <= 1 for side in box)
    return is_inside and min(right - left, bottom - top) >= _THINNEST


def _is_looked_at(point: tuple[float, float], check: Check) -> bool:
    return contains(check.region or WHOLE_PICTURE, point)
