"""The answer of a frame whose things have different answers, such as a red and a green light."""

from collections.abc import Sequence

from vlm_genai_ros.core.boxes import area
from vlm_genai_ros.offline.labels.reading import Label


def deciding_rows(labels: Sequence[Label]) -> list[Label]:
    """Return the rows that give frames their answers, among those of one check and camera.

    Of the things at a time that has boxes, only the largest box is kept.
    """
    largest: dict[float, Label] = {}
    for label in labels:
        if label.box:
            largest[label.start] = max(largest.get(label.start, label), label, key=_size)
    return [x for x in labels if not x.has_place or largest.get(x.start, x) is x]


def frame_answer(labels: Sequence[Label]) -> str | None:
    """Return the answer of the one frame that these rows are about, or None if they disagree."""
    if boxed := [label for label in labels if label.box]:
        labels = [max(boxed, key=_size), *(label for label in labels if not label.has_place)]
    answers = {label.answer for label in labels}
    return answers.pop() if len(answers) == 1 else None


def _size(label: Label) -> tuple[float, str]:
    # The answer breaks a tie, so that the order of the rows does not matter.
    return area(label.box) if label.box else 0.0, label.answer
