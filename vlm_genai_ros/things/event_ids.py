"""Gives each of a camera's events its id, and a name for its evidence."""

import hashlib
import uuid
from collections import Counter

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.spell import Spell

# The pixels on the longer side of the copy of a frame that goes into an event's id.
_THUMBNAIL = 32


class EventIds:
    """A recording's events get the same ids in each run."""

    def __init__(self, context: Context) -> None:
        self._context = context
        # Each check counts its own events, so that their ids do not depend on other checks.
        self._counts: Counter[str] = Counter()
        # The stamp at which the camera's timeline began.
        self._origin: int | None = None

    def note(self, frame: Frame) -> None:
        """Take note of a frame that has been answered."""
        if self._origin is None:
            self._origin = frame.stamp - frame.time

    def make_event(self, spell: Spell) -> None:
        """Turn a spell into an event."""
        context = self._context
        self._counts[spell.check] += 1
        words = [spell.camera, spell.check, spell.state]
        if context.recording is None:
            spell.id = uuid.uuid4().hex[:16]
            stamp = None
        else:
            # Every video starts at 0, so its stamps alone do not tell it from another.
            image = spell.best.observation.frame.image
            pixels = Picture(image, rotation=0, longest=_THUMBNAIL).digest
            first = (spell.first.stamp, spell.first.number)
            facts = repr([context.recording, words, first, self._counts[spell.check]]).encode()
            spell.id = hashlib.sha256(facts + pixels).hexdigest()[:16]
            # This goes on counting where a bag's stamps start again, so names stay in order.
            stamp = (self._origin or 0) + spell.first.time
        spell.thing = spell.thing or spell.id
        if context.evidence:
            spell.evidence = context.evidence.new_name([*words, spell.id[:8]], stamp)
