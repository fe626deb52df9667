"""The boxes of a record, for those who pass them on, draw them or score them."""

from dataclasses import replace

from vlm_genai_ros.core.boxes import MOST_BOXES
from vlm_genai_ros.core.record import CheckAnswer, FoundBox, Outcome


def found_boxes(entry: CheckAnswer) -> list[FoundBox]:
    """Return an entry's boxes, the likeliest first, each with its `answer` and any `event`."""
    boxes = list(entry.boxes or ())
    if entry.box and not boxes:
        boxes = [FoundBox(entry.box, entry.probability_of(entry.answer) or 0, event=entry.event)]
    return [replace(each, answer=each.answer or entry.answer) for each in boxes]


def score_of(found: FoundBox) -> float:
    """Return the probability of a thing's choice or, if it has none, that of the thing."""
    return (found.probabilities or {}).get(found.answer or '', found.probability)


def truncation_warnings(outcome: Outcome) -> list[str]:
    """Return a warning for each check that found more things than a record holds."""
    return [
        f'{name} finds more than {MOST_BOXES} things in a frame, and only the {MOST_BOXES} '
        f'likeliest get a box. If many are wrong, raise checks.{name}.'
        f'{"taught_threshold" if entry.taught else "when_score"}.'
        for name, entry in outcome.answers.items()
        if entry.boxes_truncated
    ]
