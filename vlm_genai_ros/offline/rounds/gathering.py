"""Gathers the events of a round, and the things of other lists, into one card for each thing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vlm_genai_ros.core.boxes import EDGE, area
from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.frames import SECOND, YEAR_2000
from vlm_genai_ros.core.thing import MISSING, NOT_SEEN, Thing, answers_from, best_answers
from vlm_genai_ros.offline.rounds.report import THINGS, Card, Report
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.identity import Claim, identify
from vlm_genai_ros.things.known import KnownThings, Visit

# Two things of one source that were seen within so many nanoseconds were told apart there. Further
# apart, the node may have been restarted in between.
_TOLD_APART = 60 * SECOND
# Metres within which a thing could be taken for another.
_NEIGHBOURHOOD = 8.0


def as_things(report: Report) -> list[Card]:
    """Return a card of a thing for each event, with the answers of the events that it raised."""
    if report.kind == THINGS:
        return list(report.cards)
    raised = defaultdict(list)
    ids = {card.fields['id'] for card in report.cards}
    for card in report.cards:
        raised[card.fields.get('about')].append(card)

    def family(card: Card) -> list[Card]:
        return [card, *(each for own in raised[card.fields['id']] for each in family(own))]

    # Evidence may have lost the event that another is about.
    return [
        _thing_of(family(card)) for card in report.cards if card.fields.get('about') not in ids
    ]


def recognised(report: Report, known: KnownThings) -> list[Card]:
    """Add a folder's things to the known ones. Return its cards under the ids that they get."""
    cards = as_things(report)
    ids: dict[str, str] = {}
    last_seen: dict[str, int] = {}
    # Another source may show a thing that this list has only carried on.
    standing = (
        card
        for card in sorted(cards, key=_order)
        if is_sighting(card) or (card.fields['change'] == NOT_SEEN and not known.earlier)
    )
    # An event's position is its thing's, so the latest has all that was known.
    latest = {card.fields['id']: card for card in standing}
    for key, card in latest.items():
        thing = Thing.from_dict(card.fields)
        if not thing.position:
            continue
        estimate = Estimate.from_dict(thing.position, card.place)
        near = (
            x for x in known.near(thing.check, estimate.point, _NEIGHBOURHOOD) if x in last_seen
        )
        apart_from = {
            other
            for other in near
            if report.kind == THINGS or card.span[0] - last_seen[other] < _TOLD_APART
        }
        claim = Claim(key, estimate, is_guess=False, apart_from=apart_from)
        ids[key] = key if key in known else identify(thing.check, [claim], known)[key]
        last_seen[ids[key]] = card.span[1]
        visit = Visit(
            estimate=estimate,
            is_guess=False,
            state=thing.state,
            events=thing.events,
            first_seen=thing.first_seen,
            last_seen=thing.last_seen,
            box=thing.box or (),
            picture=None,
            rank=_rank(card),
        )
        known.put(ids[key], thing.check, thing.position.frame_id, f'{key} {card.span}', visit)
    return [changed(card, id=ids.get(card.fields['id'], card.fields['id'])) for card in cards]


def merged(cards: Iterable[Card], known: KnownThings, map_frame: str) -> list[Card]:
    """Return one card for each thing."""
    by_thing = defaultdict(list)
    for card in cards:
        by_thing[card.fields['id']].append(card)
    things = [_as_one(sorted(own, key=_order), known, map_frame) for own in by_thing.values()]
    return in_order(things)


def in_order(cards: Iterable[Card]) -> list[Card]:
    """Return things in the order in which they were seen, and last those that were not."""
    return sorted(cards, key=lambda card: (card.fields.get('change') == NOT_SEEN, card.span))


def is_sighting(card: Card) -> bool:
    """Say whether a card is of a thing that was there."""
    return card.fields.get('change') not in (MISSING, NOT_SEEN)


def changed(card: Card, **fields: object) -> Card:
    """Return a card with other fields. None takes one away."""
    return replace(
        card, fields={k: v for k, v in {**card.fields, **fields}.items() if v is not None}
    )


def _thing_of(family: Sequence[Card]) -> Card:
    event = family[0].fields
    position = event.get('position')
    descriptions = (card.fields.get('description') for card in family)
    thing = Thing(
        id=event.get('thing', event['id']),
        check=event['check'],
        state=event['state'],
        position=Position.from_dict(position) if position else None,
        box=event.get('box'),
        picture=event.get('evidence'),
        first_seen=event['start'],
        last_seen=event['end'],
        events=(event['id'],),
        answers=best_answers(answers_from(card.fields) for card in family) or None,
        description=next(filter(None, descriptions), None),
        description_error=event.get('description_error'),
        change=event.get('change'),
    )
    return replace(family[0], fields=thing.as_dict())


def _as_one(cards: Sequence[Card], known: KnownThings, map_frame: str) -> Card:
    """Return what these cards of one thing say together. Give the latest last."""
    looked_at = [card for card in cards if card.fields.get('change') != NOT_SEEN]
    seen = [card for card in looked_at if is_sighting(card)]
    if not seen or not is_sighting(looked_at[-1]):
        return (looked_at or cards)[-1]
    by_view = sorted(seen, key=_rank, reverse=True)
    best = Thing.from_dict(by_view[0].fields)
    estimate = known.estimate(best.id) if best.id in known else None
    description = next(filter(None, (card.fields.get('description') for card in by_view)), None)
    thing = replace(
        best,
        state=seen[-1].fields['state'],
        position=estimate.position(map_frame) if estimate else best.position,
        first_seen=min(card.fields['first_seen'] for card in seen),
        last_seen=max(card.fields['last_seen'] for card in seen),
        events=tuple({event: None for card in seen for event in card.fields['events']}),
        answers=best_answers(answers_from(card.fields) for card in by_view) or None,
        description=description,
        description_error=None if description else best.description_error,
    )
    there = [card for card in seen if card.source is by_view[0].source]
    return replace(
        by_view[0],
        fields=thing.as_dict(),
        span=(min(card.span[0] for card in there), max(card.span[1] for card in there)),
        ended_at=seen[-1].ended_at,
        place=estimate.as_dict() if estimate else by_view[0].place,
    )


def _order(card: Card) -> int:
    # Stamps that are no dates cannot be compared, so such cards keep the order of their sources.
    return max(card.ended_at, YEAR_2000)


def _rank(card: Card) -> tuple[float, ...]:
    # The best view shows all of the thing, and large.
    box = card.fields.get('box')
    return (min(box) > EDGE and max(box) < 1 - EDGE, area(box)) if box else (0, 0)
