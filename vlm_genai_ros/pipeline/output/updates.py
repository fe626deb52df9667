"""What the pipeline has to tell. Its stages return these, and the schedule publishes them."""

from dataclasses import dataclass

from vlm_genai_ros.core.event import Event
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.core.thing import Thing
from vlm_genai_ros.things.known import KnownThings


@dataclass(frozen=True)
class StateChange:
    """A check has a new state, or has been added."""

    camera: str
    check: str
    state: str


@dataclass(frozen=True)
class Boxes:
    """A scout's record again, with its frame's width and height before the rotation."""

    record: Record
    size: tuple[int, int]
    rotation: int


@dataclass(frozen=True)
class ThingChange:
    """A thing with a place as it stands now, or None if it has turned out to be none."""

    id: str
    thing: Thing | None


def thing_changes(things: KnownThings) -> list[ThingChange]:
    """Take what has changed among the known things since the last call."""
    return [ThingChange(*change) for change in things.take_changes().items()]


@dataclass(frozen=True)
class Reset:
    """The camera's earlier answers no longer hold."""

    camera: str


@dataclass(frozen=True)
class Problem:
    """A warning that may come again with every record."""

    kind: str
    message: str


# An `Event` is an event's start or its end.
Update = Record | Event | StateChange | Boxes | ThingChange | Reset | Problem
