"""A thing: one physical thing, through all of its events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, known_fields

SCHEMA = 1
# How a thing compares with an earlier round. `MISSING` is also the state of an event.
NEW = 'new'
SAME = 'same'
MISSING = 'missing'
NOT_SEEN = 'not_seen'


@dataclass(frozen=True)
class Thing:
    """Stamps are nanoseconds. `box` and `picture` are its best view's, and `state` its latest."""

    id: str
    check: str
    state: str
    position: Position | None
    box: Box | None
    picture: str | None
    first_seen: int
    last_seen: int
    events: tuple[str, ...]
    answers: Mapping[str, CheckAnswer] | None = None
    description: str | None = None
    description_error: str | None = None
    change: str | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON's content."""
        return {'schema': SCHEMA, **known_fields(self)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> 'Thing':
        """Read the JSON's content."""
        position = content.get('position')
        return cls(
            id=str(content['id']),
            check=str(content['check']),
            state=str(content['state']),
            position=Position.from_dict(position) if position else None,
            box=tuple(map(float, content.get('box', ()))) or None,
            picture=content.get('picture'),
            first_seen=int(content['first_seen']),
            last_seen=int(content['last_seen']),
            events=tuple(content['events']),
            answers=answers_from(content) or None,
            description=content.get('description'),
            description_error=content.get('description_error'),
            change=content.get('change'),
        )


def answers_from(content: Mapping[str, Any]) -> dict[str, CheckAnswer]:
    """Read the `answers` of an event's or a thing's JSON. Unknown fields are left out."""
    known = {each.name for each in fields(CheckAnswer)}
    return {
        name: CheckAnswer(**{key: value for key, value in entry.items() if key in known})
        for name, entry in content.get('answers', {}).items()
    }


def best_answers(of_events: Iterable[Mapping[str, CheckAnswer]]) -> dict[str, CheckAnswer]:
    """Return for each check the first answer that is known. Give the best view's first."""
    best: dict[str, CheckAnswer] = {}
    for answers in of_events:
        for name, entry in answers.items():
            if name not in best or best[name].answer == UNKNOWN != entry.answer:
                best[name] = entry
    return best
