"""Fits heads to labels with a box round each thing: first where they are, then how each is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vlm_genai_ros.core.boxes import WHOLE_PICTURE, Box, centre, contains
from vlm_genai_ros.core.record import YES, FoundBox
from vlm_genai_ros.offline.labels.box_matching import Matched, match_boxes
from vlm_genai_ros.offline.labels.marks import Mark, are_all
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching import marked
from vlm_genai_ros.offline.teaching.box_fitting import BoxFitter
from vlm_genai_ros.offline.teaching.close_fitting import CloseLook, fit_close_look
from vlm_genai_ros.offline.teaching.cut import HeldOut, calibration
from vlm_genai_ros.offline.teaching.fit import Fit, HardCase
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH, Lesson, Marking
from vlm_genai_ros.offline.teaching.quality import (
    FEWEST_FOR_FIGURE,
    OneStretch,
    Quality,
    ThingFigure,
    TooFew,
    stretches,
)
from vlm_genai_ros.scout.scout import close_picture
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.scout.thing_head import ThingHead

# Things of each choice whose close looks teach. Each takes a pass of the encoder.
_MOST_CLOSE_LOOKS = 30
# Places on which the model is tried as a second opinion. It takes seconds for each.
_HARDEST = 10
_Stretch = Mapping[IndexedFrame, HeldOut]


def fit_boxed(lesson: Lesson, marking: Marking, footage: Footage) -> Fit:
    """Fit the head that finds each thing, and with several answers, one that tells them apart."""
    examples = marked.examples_of(lesson, marking, footage)
    fitter = BoxFitter(examples, lesson.check.region, marking.patches)
    frames = list(lesson.labels)
    held_out = [
        {
            frames[n]: HeldOut(_looked_at(examples[n].marks, lesson), found)
            for n, found in stretch.items()
            if are_all(examples[n].marks) or not examples[n].is_there
        }
        for stretch in fitter.held_out(stretches(lesson.labels))
    ]
    slope, cut = calibration([frame for stretch in held_out for frame in stretch.values()])
    head = fitter.fit((slope, cut))
    quality = _quality(lesson, marking, footage, head, held_out)

    present = marked.present_answers(lesson, marking)
    close_head = None
    if len(present) > 1:
        looks = _close_looks(lesson, marking, footage)
        close_head, said = fit_close_look(lesson.check, present, looks, footage.encoder)
        if isinstance(quality, ThingFigure):
            choices = [own == look.answer for own, look in zip(said, looks, strict=True)]
            quality = replace(quality, choices=choices)
    taught = marked.taught_of(lesson, footage, head, close_head)
    return Fit(lesson, taught, quality, _hard_cases(lesson, marking, held_out, cut))


def _looked_at(marks: Sequence[Mark], lesson: Lesson) -> list[Mark]:
    return [mark for mark in marks if contains(lesson.check.region or WHOLE_PICTURE, mark.point)]


def _quality(
    lesson: Lesson,
    marking: Marking,
    footage: Footage,
    head: ThingHead,
    held_out: Sequence[_Stretch],
) -> Quality:
    """Score on the rows marked score if they are enough, and else on held-out stretches."""
    matched = {}
    if len(marking.boxed(lesson.scoring)) >= FEWEST_FOR_FIGURE:
        for frame in lesson.scoring:
            boxes = [x.box for x in marked.sight(head, frame, lesson, footage) if x.logit >= 0]
            matched[frame] = _matched(boxes, _looked_at(marking.of(frame), lesson))
        return ThingFigure(matched, is_on_scoring_rows=True)

    for stretch in held_out:
        # A stretch has no say in the cut that it is scored at.
        _, cut = calibration([x for own in held_out if own is not stretch for x in own.values()])
        for frame, own in stretch.items():
            matched[frame] = _matched([box for x, box in own.found if x >= cut], own.marks)
    boxed = len(marking.boxed(lesson.labels))
    if boxed < FEWEST_FOR_FIGURE:
        return TooFew('frames with boxes', boxed)
    if len(marking.boxed(matched)) < FEWEST_FOR_FIGURE:
        return OneStretch('box')
    return ThingFigure(matched, is_on_scoring_rows=False)


def _matched(boxes: Sequence[Box], marks: Sequence[Mark]) -> Matched:
    """Match boxes and things, whatever their choices."""
    found = [FoundBox(box, probability=1.0, answer=YES) for box in boxes]
    return match_boxes(found, [replace(mark, answer=YES) for mark in marks], lambda point: True)


def _close_looks(lesson: Lesson, marking: Marking, footage: Footage) -> list[CloseLook]:
    """Return close looks at some things of each choice, in recorded order."""
    by_answer = defaultdict(list)
    for frame in lesson.labels:
        for mark in marking.of(frame):
            by_answer[mark.answer].append((frame, mark))
    chosen = {thing for own in by_answer.values() for thing in spread(own, _MOST_CLOSE_LOOKS)}
    looks = defaultdict(list)
    for frame, rgb in marked.pictures_of({frame for frame, _ in chosen}):
        for mark in marking.of(frame):
            if (frame, mark) in chosen:
                others = [x.target for x in marking.of(frame) if x != mark]
                picture = close_picture(footage.encoder, rgb, mark.target, others)
                looks[frame].append(CloseLook(frame, mark.answer, footage.encoder.embed(picture)))
    return [look for frame in lesson.labels for look in looks[frame]]


def _hard_cases(
    lesson: Lesson, marking: Marking, held_out: Sequence[_Stretch], cut: float
) -> dict[IndexedFrame, HardCase]:
    """Return the held-out places of each answer that were nearest to the cut, one a frame."""
    places = []
    for stretch in held_out:
        for frame, own in stretch.items():
            for score, box in own.found:
                under = (mark.answer for mark in own.marks if contains(mark.target, centre(box)))
                places.append(
                    (abs(score - cut), frame, HardCase(box, next(under, marking.absent)))
                )
    of_each = max(_HARDEST // len(answers_of(lesson.check)), FEWEST_OF_EACH)
    counts: Counter[str] = Counter()
    chosen = {}
    for _, frame, case in sorted(places, key=lambda place: place[0]):
        if case.answer and frame not in chosen and counts[case.answer] < of_each:
            chosen[frame] = case
            counts[case.answer] += 1
    return chosen
