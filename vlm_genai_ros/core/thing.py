"""A thing: one physical thing with a place on the map, through all of its events."""

from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.record import known_fields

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

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON's content."""
        return {'schema': SCHEMA, **known_fields(self)}
