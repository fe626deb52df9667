"""Compares the things of a round with those of an earlier one."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.thing import MISSING, NEW, NOT_SEEN, SAME
from vlm_genai_ros.imaging.lens import turned
from vlm_genai_ros.offline.rounds.gathering import changed, in_order, is_sighting
from vlm_genai_ros.offline.rounds.report import Card, Keyframe, Report, Shot
from vlm_genai_ros.offline.rounds.unplaced import with_earlier_ids
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.expectation import expected

# Rounds do not line up if so many things are new and so many missing, and few are the same.
_MANY = 4
_FEW = 0.25
# A keyframe shows a place from up to so many times as far as the thing was found from.
_IN_RANGE = 1.5


def compared(cards: Sequence[Card], earlier: Report) -> list[Card]:
    """Return this round's things with their changes, and then the earlier ones that it lacks."""
    before = {card.fields['id']: card for card in earlier.cards if _is_carried_on(card)}
    result = []
    for card in with_earlier_ids(cards, before):
        own = before.get(card.fields['id'])
        if is_sighting(card):
            result.append(_same(card, own) if own else _new(card, earlier.keyframes))
        elif own and card.fields['change'] == MISSING:
            result.append(_missing(card, own))
    listed = {card.fields['id'] for card in result}
    return in_order([*result, *(_not_seen(x) for key, x in before.items() if key not in listed)])


def refuse_if_all_changed(cards: Sequence[Card], earlier: str) -> None:
    """Raise `InputError` if the changes are such that the map itself must have moved."""
    counts = Counter(card.fields['change'] for card in cards if 'position' in card.fields)
    swapped = min(counts[NEW], counts[MISSING])
    if swapped >= _MANY and counts[SAME] <= _FEW * swapped:
        raise InputError(
            f'This round does not line up with {earlier}: {counts[NEW]} things would be new and '
            f'{counts[MISSING]} missing, and only {counts[SAME]} the same. Localize the robot on '
            "the earlier round's map, or start afresh without that round."
        )


def _is_carried_on(card: Card) -> bool:
    """Say whether a thing is still to be expected.

    One that cannot be known again is `not_seen` once, since it would otherwise stay for ever.
    """
    stands = 'position' in card.fields and not (card.place or {}).get('has_moved')
    return is_sighting(card) or (stands and card.fields['change'] == NOT_SEEN)


def _same(card: Card, before: Card) -> Card:
    first_seen = min(card.fields['first_seen'], before.fields['first_seen'])
    return replace(
        changed(card, change=SAME, first_seen=first_seen),
        earlier_picture=before.picture,
        earlier_fields={key: before.fields.get(key) for key in ('state', 'answers')},
    )


def _new(card: Card, keyframes: Sequence[Keyframe]) -> Card:
    picture = _place_among(keyframes, card) if 'position' in card.fields else None
    return replace(changed(card, change=NEW), earlier_picture=picture, earlier_fields=None)


def _missing(card: Card, before: Card) -> Card:
    """Return the thing as it was last seen, with the picture of its empty place."""
    own = {key: card.fields.get(key) for key in ('box', 'picture', 'events', 'change')}
    fields = changed(before, **own).fields
    return replace(card, fields=fields, place=before.place, earlier_picture=before.picture)


def _not_seen(before: Card) -> Card:
    card = changed(before, change=NOT_SEEN, events=[])
    return replace(card, source=None, earlier_picture=None, earlier_fields=None)


def _place_among(keyframes: Sequence[Keyframe], card: Card) -> Shot | None:
    """Return the earlier round's nearest view of a new thing's place, from the same side."""
    thing = Estimate.from_dict(Position.from_dict(card.fields['position']), card.place)
    reach = _IN_RANGE * thing.distances.max(initial=0)
    views = [
        (own, keyframe)
        for keyframe in keyframes
        if math.dist(keyframe.matrix[:3, 3], thing.point) < reach
        and (own := expected(thing, keyframe.matrix, keyframe.lens, keyframe.rotation))
        and own.is_known_side
    ]
    if not views:
        return None
    own, keyframe = min(views, key=lambda view: (not view[0].is_whole, view[0].distance))
    return Shot(keyframe.image, turned(own.box, keyframe.rotation), keyframe.stamp)
