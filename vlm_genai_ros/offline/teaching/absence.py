"""Finds the answer that means that the thing is not there, and so has nothing to point at."""

import re
from collections import Counter
from collections.abc import Collection

from vlm_genai_ros.core.record import NO
from vlm_genai_ros.offline.labels.reading import Label
from vlm_genai_ros.offline.teaching.lesson import FEWEST_OF_EACH
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

_ABSENT_WORDS = re.compile(
    r'(no|none|nothing|nobody|absent|not[ _-](there|present|visible|in[ _-]view))([ _-]|$)',
    re.IGNORECASE,
)


def absence_of(check: Check, labels: Collection[Label]) -> str:
    """Return that answer, or nothing if it is not known.

    Among choices, it is the last that is worded like "no light", unless the labels keep pointing
    at it. If none is, it is the one that `teach` would take, once it was given often enough.
    A choice that has a box is never the one.
    """
    if not check.choices:
        return NO
    boxed = {label.answer for label in labels if label.box}
    pointed = Counter(label.answer for label in labels if label.point)
    unpointed = Counter(label.answer for label in labels if not (label.point or label.box))
    for choice in reversed(check.choices):
        is_pointed_at = pointed[choice] >= max(unpointed[choice], FEWEST_OF_EACH)
        if _ABSENT_WORDS.match(choice) and not is_pointed_at and choice not in boxed:
            return choice
    shown = absent_answer(check, labels) or ''
    return shown if unpointed[shown] >= FEWEST_OF_EACH and shown not in boxed else ''


def absent_answer(check: Check, rows: Collection[Label]) -> str | None:
    """Return the one answer that is never pointed at, which is empty if all are.

    Return None if the rows cannot teach with points.
    """
    points = Counter(row.answer for row in rows if row.has_place)
    unpointed = [answer for answer in answers_of(check) if not points[answer]]
    if points.total() < FEWEST_OF_EACH or len(unpointed) > 1:
        return None
    if not check.choices:
        return NO
    return unpointed[0] if unpointed else ''
