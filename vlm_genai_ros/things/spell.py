"""A spell: the frames that support one state of one check."""

import hashlib
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.places import Rays

# The pixels on the longer side of the copy of a frame that goes into an event's id.
_THUMBNAIL = 32


class Moment(NamedTuple):
    """A frame's stamp, its number in a recording, and its time on the camera's timeline."""

    stamp: int
    number: int
    time: int


@dataclass(eq=False)
class Spell:
    """It is a candidate until the check's state agrees. It is then an event, and has an `id`."""

    camera: str
    check: str
    state: str
    rays: Rays
    first: Moment
    last: Moment
    # When its last frame was seen.
    seen: float
    # The best frame, with its record.
    frame: Frame
    record: Record
    id: str = ''
    evidence: str | None = None
    # The seconds that count towards `release`.
    absent: float = 0.0
    # When it was last reported, and whether it has had a better frame since.
    reported: float = 0.0
    has_improved: bool = False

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
            pixels = Picture(self.frame.image, rotation=0, longest=_THUMBNAIL).digest
            facts = repr(
                [context.recording, words, (self.first.stamp, self.first.number), count]
            ).encode()
            self.id = hashlib.sha256(facts + pixels).hexdigest()[:16]
            # This goes on counting where a bag's stamps start again, so names stay in order.
            stamp = origin + self.first.time
        if context.evidence:
            self.evidence = context.evidence.new_name([*words, self.id[:8]], stamp)

    def event(self, phase: str) -> Event:
        """Return it as it stands."""
        entry = self.record.answers[self.check]
        return Event(
            id=self.id,
            phase=phase,
            camera=self.camera,
            check=self.check,
            state=self.state,
            start=self.first.stamp,
            end=self.last.stamp if phase == END else None,
            timestamp=self.frame.stamp,
            probability=entry.probability_of(self.state),
            box=entry.box,
            bearing=entry.bearing,
            pose=self.record.pose,
            evidence=self.evidence,
            position=self.rays.position(),
            frames=(self.first.number, self.frame.number, self.last.number),
        )
