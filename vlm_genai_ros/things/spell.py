"""A spell: the frames that support one state of a check, or of one thing that it follows."""

import hashlib
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from vlm_genai_ros.core.event import END, Event, Position
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer, Record
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.things.context import Context

# The pixels on the longer side of the copy of a frame that goes into an event's id.
_THUMBNAIL = 32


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

    @property
    def moment(self) -> Moment:
        """When it was."""
        return Moment(self.record.timestamp or 0, self.frame.number, self.frame.time)


class Support(NamedTuple):
    """What one frame says about a spell's own thing. A `rank` is higher for a better view."""

    observation: Observation
    entry: CheckAnswer
    rank: tuple[float, ...]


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
    id: str = ''
    evidence: str | None = None
    thing: str = ''
    position: Position | None = None
    # The seconds that count towards `release`.
    absent: float = 0.0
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
        )

    def add(self, support: Support) -> None:
        """Take another frame."""
        if support.observation.seen >= self.seen:
            self.last = support.observation.moment
            self.seen = support.observation.seen
            self.absent = 0.0
        if support.rank > self.best.rank:
            self.best = support
            self.has_improved = True

    def become_event(self, count: int, origin: int, context: Context) -> None:
        """Take an id and a name for its evidence, as its check's `count`th event.

        `origin` is the stamp at which the camera's timeline began.
        """
        words = [self.camera, self.check, self.state]
        if context.recording is None:
            self.id = uuid.uuid4().hex[:16]
            stamp = None
        else:
            # Every video starts at 0, so its stamps alone do not tell it from another.
            image = self.best.observation.frame.image
            pixels = Picture(image, rotation=0, longest=_THUMBNAIL).digest
            facts = repr(
                [context.recording, words, (self.first.stamp, self.first.number), count]
            ).encode()
            self.id = hashlib.sha256(facts + pixels).hexdigest()[:16]
            # This goes on counting where a bag's stamps start again, so names stay in order.
            stamp = origin + self.first.time
        self.thing = self.id
        if context.evidence:
            self.evidence = context.evidence.new_name([*words, self.id[:8]], stamp)

    def event(self, phase: str) -> Event:
        """Return it as it stands."""
        observation, entry, _ = self.best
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
            frames=(self.first.number, observation.frame.number, self.last.number),
        )
