"""A spell: the frames that support one state of a check, or of one thing that it follows."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vlm_genai_ros.core.event import END, Event, Position
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer, FoundBox, Record


class Moment(NamedTuple):
    """A frame's stamp, its number in a recording, and its time on the camera's timeline."""

    stamp: int
    number: int
    time: int


@dataclass(eq=False)
class Observation:
    """A frame with its record, which gains the events' ids. It was `seen` on the node's clock."""

    frame: Frame
    record: Record
    seen: float
    # By check, the boxes in this frame or in one just before. The scout and each detector have
    # records of their own.
    boxes: Mapping[str, Sequence[FoundBox]] = field(default_factory=dict)

    @property
    def moment(self) -> Moment:
        """When it was."""
        return Moment(self.record.timestamp or 0, self.frame.number, self.frame.time)


class Support(NamedTuple):
    """What one frame says about a spell's own thing. A `rank` is higher for a better view."""

    observation: Observation
    entry: CheckAnswer
    rank: tuple[float, ...]
    # Of its box, if it has one: the side of a square with as many pixels, whether the picture's
    # edge leaves it whole, and whether it is the thing's outline.
    pixels: float = 0.0
    is_whole: bool = True
    is_outline: bool = True


@dataclass(eq=False)
class Spell:
    """It becomes an event, and gets an `id`, once it has enough support."""

    camera: str
    check: str
    state: str
    first: Moment
    last: Moment
    # When its last frame was seen.
    seen: float
    best: Support
    latest: Support
    id: str = ''
    evidence: str | None = None
    thing: str = ''
    position: Position | None = None
    # These are as in `Event`.
    place: Mapping[str, Any] | None = None
    change: str | None = None
    about: str | None = None
    answers: dict[str, CheckAnswer] = field(default_factory=dict)
    description: str | None = None
    description_error: str | None = None
    # The seconds that count towards `release`.
    absent: float = 0.0
    # The time of the frame since which its check's state is known to be another.
    left: int | None = None
    # When it was last reported, and whether it has had a better frame since.
    reported: float = 0.0
    has_improved: bool = False

    @classmethod
    def begin(cls, camera: str, check: str, support: Support) -> 'Spell':
        """Return a spell with its first frame, which is no event yet."""
        moment = support.observation.moment
        return cls(
            camera=camera,
            check=check,
            state=support.entry.answer,
            first=moment,
            last=moment,
            seen=support.observation.seen,
            best=support,
            latest=support,
        )

    def add(self, support: Support) -> None:
        """Take another frame."""
        if support.observation.seen >= self.seen:
            self.last = support.observation.moment
            self.seen = support.observation.seen
            self.latest = support
            self.absent = 0.0
        if support.rank > self.best.rank:
            self.best = support
            self.has_improved = True

    def event(self, phase: str) -> Event:
        """Return it as it stands."""
        observation = self.best.observation
        entry = self.best.entry
        return Event(
            id=self.id,
            phase=phase,
            camera=self.camera,
            check=self.check,
            state=self.state,
            start=self.first.stamp,
            end=self.last.stamp if phase == END else None,
            timestamp=observation.frame.stamp,
            probability=entry.probability_of(self.state),
            box=entry.box,
            bearing=entry.bearing,
            pose=observation.record.pose,
            evidence=self.evidence,
            position=self.position,
            thing=self.thing,
            # Until it has a place, it may yet turn out to be a known thing.
            change=self.change if self.position or phase == END else None,
            place=self.place,
            about=self.about,
            answers=dict(self.answers) or None,
            description=self.description,
            description_error=self.description_error,
            frames=(self.first.number, observation.frame.number, self.last.number),
        )


class Step(enum.Enum):
    """What has happened to an event."""

    STARTED = enum.auto()
    CONTINUED = enum.auto()
    ENDED = enum.auto()


Steps = list[tuple[Step, Spell]]
