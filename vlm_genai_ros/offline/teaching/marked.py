"""What teaching with points and teaching with boxes have in common."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.teaching.examples import Example
from vlm_genai_ros.offline.teaching.footage import Footage
from vlm_genai_ros.offline.teaching.lesson import Lesson, Marking
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.scout.locator import PATCH_COSTS, USUAL_PATCHES
from vlm_genai_ros.scout.sighting import Sighting
from vlm_genai_ros.scout.taught import Taught, answers_of
from vlm_genai_ros.scout.thing_head import ThingHead

# Labels. Up to so many, mirror images teach too. They double the work, and more labels need none.
_MOST_MIRRORED = 80


def read_marked(lessons: Sequence[Lesson], footage: Footage) -> None:
    """Have the locator look at all marked checks' frames together, as they share many."""
    for count in PATCH_COSTS:
        own = [x for x in lessons if x.marking and x.marking.patches == count]
        if frames := {frame for each in own for frame in (*each.labels, *each.scoring)}:
            footage.read_patches(frames, {f for each in own for f in _to_mirror(each)}, count)


def examples_of(lesson: Lesson, marking: Marking, footage: Footage) -> list[Example]:
    """Return the frames that teach, in the order of the lesson's labels."""
    patches = footage.patches[marking.patches]
    # Another check's mirror images are left out, so that it teaches the same beside any.
    mirrored = _to_mirror(lesson)
    return [
        Example(
            features=patches[frame].features,
            is_there=answer != marking.absent,
            marks=marking.of(frame),
            mirrored=patches[frame].mirrored if frame in mirrored else None,
        )
        for frame, answer in lesson.labels.items()
    ]


def sight(
    head: ThingHead, frame: IndexedFrame, lesson: Lesson, footage: Footage
) -> list[Sighting]:
    """Return what a head finds in one of the lesson's frames."""
    features = footage.patches[head.patches][frame].features
    return head.sight(features.astype(np.float32), lesson.check.region)


def present_answers(lesson: Lesson, marking: Marking) -> list[str]:
    """Return the answers that a thing can have. Several are told apart by a close look."""
    return [answer for answer in answers_of(lesson.check) if answer != marking.absent]


def taught_of(
    lesson: Lesson, footage: Footage, thing_head: ThingHead, close_head: Head | None
) -> Taught:
    """Return the taught check with these heads."""
    assert lesson.marking
    return Taught(
        question=lesson.check.question,
        answers=answers_of(lesson.check),
        region=lesson.check.region,
        scout=footage.encoder.model,
        fingerprint=footage.encoder.fingerprint,
        sure_from=0.0,
        head=close_head,
        thing_head=thing_head,
        absent=lesson.marking.absent,
    )


def pictures_of(frames: Collection[IndexedFrame]) -> Iterator[tuple[IndexedFrame, np.ndarray]]:
    """Yield each frame with its turned picture, at full size."""
    for entry, frame in read_frames(frames):
        yield entry, Picture(frame.image, entry.rotation, 0).rgb


def _to_mirror(lesson: Lesson) -> Collection[IndexedFrame]:
    """Return the frames whose mirror images teach too, as the thing seen from its other side."""
    marking = lesson.marking
    # A finer look takes too long to do twice.
    if not marking or marking.patches > USUAL_PATCHES or len(lesson.labels) > _MOST_MIRRORED:
        return ()
    return lesson.labels.keys() & marking.marks if marking.has_boxes else lesson.labels
