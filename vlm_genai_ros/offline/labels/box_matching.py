"""Sorts one frame's boxes into right and wrong ones, and finds the things that got none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vlm_genai_ros.core.boxes import Point, centre, iou, matches
from vlm_genai_ros.core.record import FoundBox
from vlm_genai_ros.offline.labels.marks import Mark


@dataclass(frozen=True)
class Matched:
    """Each right box comes with the thing that it is on."""

    right: list[tuple[FoundBox, Mark]] = field(default_factory=list)
    wrong: list[FoundBox] = field(default_factory=list)
    missed: list[Mark] = field(default_factory=list)

    @property
    def counts(self) -> tuple[int, int, int]:
        """How many are right, wrong and missed."""
        return len(self.right), len(self.wrong), len(self.missed)

    @property
    def error(self) -> float:
        """The share of mistakes among those."""
        return (len(self.wrong) + len(self.missed)) / max(sum(self.counts), 1)

    @property
    def ious(self) -> list[float]:
        """The IoU of each right box. A thing with only a point has no outline to compare."""
        return [iou(found.box, mark.box) for found, mark in self.right if mark.box]


def match_boxes(
    boxes: Sequence[FoundBox], things: Sequence[Mark], counts: Callable[[Point], bool]
) -> Matched:
    """Match the boxes and the things of each answer. `counts` says what is in the region.

    A box on a thing outside the region is neither right nor wrong.
    """
    matched = Matched()
    answers = [*(found.answer for found in boxes), *(mark.answer for mark in things)]
    for answer in dict.fromkeys(answers):
        own = [found for found in boxes if found.answer == answer]
        marks = [mark for mark in things if mark.answer == answer]
        taken = matches([found.box for found in own], [mark.target for mark in marks])
        for found, index in zip(own, taken, strict=True):
            if index is None and counts(centre(found.box)):
                matched.wrong.append(found)
            elif index is not None and counts(marks[index].point):
                matched.right.append((found, marks[index]))
        left = (mark for index, mark in enumerate(marks) if index not in taken)
        matched.missed.extend(mark for mark in left if counts(mark.point))
    return matched
