"""Knows a thing again that only one of two rounds could place, by its box in the other."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.core.event import Position
from vlm_genai_ros.imaging.lens import on_image_plane, unturned
from vlm_genai_ros.offline.rounds.gathering import changed, is_sighting
from vlm_genai_ros.offline.rounds.report import Card
from vlm_genai_ros.things.estimate import Estimate

# A box's line of sight is on a thing if it passes its middle by under this share of its size.
_ON_IT = 0.5
# The box must show the thing's size, within this factor. If not, it is nearer or further.
_SIZE_FACTOR = 1.6


def with_earlier_ids(cards: Sequence[Card], before: Mapping[str, Card]) -> list[Card]:
    """Return a round's things, each such one with the earlier id, and with the place."""
    listed = {card.fields['id'] for card in cards}
    left = [own for key, own in before.items() if key not in listed]
    pairs = [
        (miss, number, own.fields['id'])
        for number, card in enumerate(cards)
        if is_sighting(card) and card.fields['id'] not in before
        for own in left
        if (card.view or own.view) and (miss := min(_miss(card, own), _miss(own, card))) < _ON_IT
    ]
    result = list(cards)
    for _, number, key in sorted(pairs):
        if key not in listed and result[number] is cards[number]:
            listed.add(key)
            placed = cards[number] if 'position' in cards[number].fields else before[key]
            known = changed(cards[number], id=key, position=placed.fields['position'])
            result[number] = replace(known, place=placed.place, view=None)
    return result


def _miss(placed: Card, other: Card) -> float:
    """Return by how many of its sizes a box's line of sight misses a thing with a place."""
    view = other.view
    if not (view and 'position' in placed.fields and other.fields.get('box')):
        return math.inf
    if 'position' in other.fields or placed.fields['check'] != other.fields['check']:
        return math.inf
    thing = Estimate.from_dict(Position.from_dict(placed.fields['position']), placed.place)
    (box,) = on_image_plane(view.lens, np.array([unturned(other.fields['box'], view.rotation)]))
    towards = (thing.point - view.matrix[:3, 3]) @ view.matrix[:3, :3]
    # The size that the box would have at the thing's distance.
    size = math.sqrt(np.prod(box[2:] - box[:2])) * towards[2]
    if thing.has_moved or not thing.size / _SIZE_FACTOR < size < thing.size * _SIZE_FACTOR:
        return math.inf
    sight = np.append((box[:2] + box[2:]) / 2, 1)
    return float(np.linalg.norm(np.cross(towards, sight)) / np.linalg.norm(sight) / thing.size)
