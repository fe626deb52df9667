"""What a frame's rows say about the single things in it."""

from collections.abc import Iterable
from dataclasses import dataclass

from vlm_genai_ros.core.boxes import Box, Point, centre
from vlm_genai_ros.offline.labels.reading import Label

# A share of the picture. A thing with only a point is taken to reach so far on each side of it.
_AROUND_POINT = 0.02


@dataclass(frozen=True)
class Mark:
    """One labelled thing. `point` is where the click was, or the middle of its `box`."""

    answer: str
    point: Point
    box: Box | None = None

    @property
    def target(self) -> Box:
        """Where a found box must have its centre to be on this thing."""
        x, y = self.point
        reach = _AROUND_POINT
        return self.box or (x - reach, y - reach, x + reach, y + reach)


def marks_of(labels: Iterable[Label]) -> tuple[Mark, ...]:
    """Return the things that one frame's rows give a place for, each once."""
    marks = []
    for label in labels:
        if label.box:
            marks.append(Mark(label.answer, centre(label.box), label.box))
        elif label.point:
            marks.append(Mark(label.answer, label.point))
    return tuple(dict.fromkeys(marks))


def are_all(marks: Iterable[Mark]) -> bool:
    """Say whether these are all the things in their frame. A box says so, and a point does not."""
    return any(mark.box for mark in marks)
