"""Gives one camera's events their ids and their evidence, and tells the listener of them."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import replace

from vlm_genai_ros.core.event import END, START
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import CheckAnswer, Record
from vlm_genai_ros.imaging.lens import ray
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.pipeline.schedule.listener import Context, Listener
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.places import Rays
from vlm_genai_ros.things.tracker import EventTracker, Spell


class EventOutput:
    """The schedule's lock guards it."""

    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        listener: Listener,
        context: Context,
    ) -> None:
        self._camera, self._settings = camera, settings
        self._listener, self._context, self._count = listener, context, 0
        self.tracker = EventTracker(camera, self._new_rays, self._name, self._update, self._end)

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings."""
        before = self._camera.rotation, self._settings.map_frame
        if (camera.rotation, settings.map_frame) != before:
            self.tracker.end_all()
        self.tracker.configure(camera)
        self._camera, self._settings = camera, settings

    def with_bearing(self, entry: CheckAnswer) -> CheckAnswer:
        """Add the bearing to an answer's box, if the camera's calibration is known."""
        lens = (
            entry.box
            and entry.is_sighting
            and self._context.geometry.calibration(self._camera.name)
        )
        if not (lens and entry.box):
            return entry
        _, bearing = ray(lens, entry.box, self._camera.rotation)
        return replace(entry, bearing=round(bearing, 4))

    def send(
        self, record: Record, frame: Frame, asked: Mapping[str, Check], seen: float
    ) -> Record:
        """Publish a record about `frame`, and then the events that it starts. Return it."""
        record, started = self.tracker.observe(self._context.with_pose(record), frame, asked, seen)
        self._listener.on_record(record)
        for spell in started:
            self._save(spell, START, alert=frame)
            self._listener.on_event(spell.event(START))
        return record

    def flag(self, record: Record, frame: Frame) -> str | None:
        """Save a frame that somebody says was judged wrongly, and return the picture's name."""
        evidence = self._context.evidence
        if not (evidence and (name := evidence.new_name([self._camera.name, 'flagged']))):
            return None
        record = self._context.with_pose(replace(record, evidence=name, flagged=True))
        evidence.keep(self._picture(frame), record)
        return name

    def _new_rays(self) -> Rays:
        map_frame, geometry = self._settings.map_frame, self._context.geometry
        return Rays(self._camera.name, map_frame, geometry)

    def _name(self, spell: Spell) -> None:
        words, stamp = [self._camera.name, spell.check, spell.state], None
        spell.id, self._count = uuid.uuid4().hex[:16], self._count + 1
        if (recording := self._context.recording) is not None:
            # Every video starts at 0, so its stamps alone do not tell it from another.
            small = Picture(spell.frame.image, 0, 32)
            facts = repr([recording, words, spell.first, self._count]).encode()
            spell.id = hashlib.sha256(facts + small.digest).hexdigest()[:16]
            stamp = spell.first[0]
        if evidence := self._context.evidence:
            spell.evidence = evidence.new_name([*words, spell.id[:8]], stamp)

    def _update(self, spell: Spell) -> None:
        self._save(spell, START)
        self._listener.on_progress(spell.event(START))

    def _end(self, spell: Spell) -> None:
        self._save(spell, END)
        self._listener.on_event(spell.event(END))

    def _save(self, spell: Spell, phase: str, alert: Frame | None = None) -> None:
        if not (evidence := self._context.evidence):
            return
        # An open event is saved with its end so far, which is all that a kill would leave.
        event = replace(spell.event(END), phase=phase).as_dict()
        entry = replace(spell.record.answers[spell.check], event=spell.id, state=spell.state)
        checks = {**spell.record.answers, spell.check: entry}
        record = replace(spell.record, checks=checks, evidence=spell.evidence, event=event)
        if alert and alert is not spell.frame:
            # The topic carries the frame of the record that raised the alert.
            evidence.keep(self._picture(alert), Record(), alert)
        evidence.keep(self._picture(spell.frame), record, alert if alert is spell.frame else None)

    def _picture(self, frame: Frame) -> Picture:
        longest = self._settings.max_image_size
        return Picture(frame.image, self._camera.rotation, longest)
