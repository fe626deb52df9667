"""A thing: one physical thing with a place on the map, through all of its events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, known_fields

SCHEMA = 1


@dataclass(frozen=True)
class Thing:
    """Stamps are nanoseconds. `box` and `picture` are its best view's, and `state` its latest."""

    id: str
    check: str
    state: str
    position: Position
    box: Box
    picture: str | None
    first_seen: int
    last_seen: int
    events: tuple[str, ...]
    answers: Mapping[str, CheckAnswer] | None = None
    description: str | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON's content."""
        return {'schema': SCHEMA, **known_fields(self)}


def best_answers(of_events: Iterable[Mapping[str, CheckAnswer]]) -> dict[str, CheckAnswer]:
    """Return for each check the first answer that is known. Give the best view's first."""
    best: dict[str, CheckAnswer] = {}
    for answers in of_events:
        for name, entry in answers.items():
            if name not in best or best[name].answer == UNKNOWN != entry.answer:
                best[name] = entry
    return best
