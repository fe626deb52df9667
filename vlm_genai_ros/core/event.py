"""An event: one thing's time in view or, for a check without boxes, one spell of a state."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vlm_genai_ros.core.record import CheckAnswer, Pose, internal, known_fields

SCHEMA = 1
START = 'start'
END = 'end'


@dataclass(frozen=True)
class Position:
    """Where the thing itself is. Nine times in ten, it is within `error_m` of `xyz`."""

    frame_id: str
    xyz: tuple[float, ...]
    error_m: float

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> 'Position':
        """Read the JSON's content."""
        x, y, z = map(float, content['xyz'])
        return cls(str(content['frame_id']), (x, y, z), float(content['error_m']))


@dataclass(frozen=True)
class Event:
    """Stamps are nanoseconds. From `timestamp` to `evidence`, the fields are its best frame's."""

    id: str
    phase: str
    camera: str
    check: str
    state: str
    start: int
    end: int | None
    timestamp: int
    probability: float | None = None
    box: tuple[float, ...] | None = None
    bearing: float | None = None
    pose: Pose | None = None
    evidence: str | None = None
    position: Position | None = None
    # The id of the physical thing. It may change until the end.
    thing: str | None = None
    # For a check that is `about` another, the id of that one's event.
    about: str | None = None
    # What the model said about this very thing, for each check that is about it and to `describe`.
    answers: Mapping[str, CheckAnswer] | None = None
    description: str | None = None
    description_error: str | None = None
    # With `known_things`, how its thing compares with those.
    change: str | None = None
    # From a recording: as it was given, and the start and the end in seconds, as in labels.
    source: str | None = None
    time: float | None = None
    end_time: float | None = None
    # The numbers in their recording of its first, its best and its last frame.
    frames: tuple[int, int, int] = internal((0, 0, 0))
    # What is known of its thing's place, as `Estimate.as_dict` gives it.
    place: Mapping[str, Any] | None = internal(None)

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON's content."""
        return {'schema': SCHEMA, **known_fields(self)}
