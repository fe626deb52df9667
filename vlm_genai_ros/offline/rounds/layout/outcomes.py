"""What the comparison with an earlier round means for a reader."""

from dataclasses import dataclass

from vlm_genai_ros.core import thing
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.offline.rounds.report import Card


@dataclass(frozen=True)
class Outcome:
    """`sign` stands before a number on the map, so that colour is never all that tells."""

    key: str
    name: str
    sign: str = ''
    is_change: bool = False


MISSING = Outcome('missing', 'Missing', '\N{MINUS SIGN}', is_change=True)
NEW = Outcome('new', 'New', '+', is_change=True)
CHANGED = Outcome('changed', 'Changed', '\N{NOT EQUAL TO}', is_change=True)
SAME = Outcome('same', 'Same')
NOT_SEEN = Outcome('not-seen', 'Not seen', '?')
UNCOMPARED = Outcome('uncompared', 'Not compared')
OUTCOMES = (MISSING, NEW, CHANGED, SAME, NOT_SEEN, UNCOMPARED)


@dataclass(frozen=True)
class Difference:
    """An answer that is not what it was. With no `check`, it is the thing's own state."""

    check: str | None
    before: str
    now: str


def outcome_of(card: Card, is_compared: bool) -> Outcome | None:
    """Return a card's outcome, if its list has any.

    Things are known again by their places. So one with no place is `new` in each round, and
    `not_seen` in the next, although nothing may have changed.
    """
    change = card.fields.get('change')
    if change == thing.MISSING:
        return MISSING
    if change == thing.SAME:
        return CHANGED if differences(card) else SAME
    if 'position' in card.fields:
        return {thing.NEW: NEW, thing.NOT_SEEN: NOT_SEEN}.get(change or '')
    return UNCOMPARED if is_compared else None


def differences(card: Card) -> list[Difference]:
    """Return what differs from the earlier round. An unknown answer differs from nothing."""
    earlier = card.earlier_fields or {}
    answers = card.fields.get('answers', {})
    pairs = [Difference(None, earlier.get('state') or UNKNOWN, card.fields['state'])]
    pairs += [
        Difference(check, before['answer'], answers[check]['answer'])
        for check, before in (earlier.get('answers') or {}).items()
        if check in answers
    ]
    return [x for x in pairs if x.before != x.now and UNKNOWN not in (x.before, x.now)]
