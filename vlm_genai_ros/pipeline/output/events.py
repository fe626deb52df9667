"""Saves the evidence of one camera's events, and makes updates of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from vlm_genai_ros.core.event import END, START
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.pipeline.output.updates import Update, thing_changes
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.spell import Spell, Step, Steps


class EventOutput:
    """Pictures are saved with this `rotation`, and with at most `longest` pixels a side."""

    def __init__(self, context: Context, rotation: int, longest: int) -> None:
        self._context = context
        self._rotation = rotation
        self._longest = longest

    def report(self, steps: Steps, alert: Frame | None = None) -> list[Update]:
        """Return the events and things that changed. New ones show `alert` if it is given."""
        # The things of one frame share its picture, which is then encoded once.
        picture_of = cache(self._picture)
        updates: list[Update] = []
        for step, spell in steps:
            event = spell.event(END if step is Step.ENDED else START)
            shown = (alert or spell.best.observation.frame) if step is Step.STARTED else None
            self._save(spell, event.phase, shown, picture_of)
            if step is not Step.CONTINUED:
                updates.append(event)
        return [*updates, *thing_changes(self._context.things)]

    def flag(self, record: Record, frame: Frame) -> str | None:
        """Save a frame that somebody says was judged wrongly, and return the picture's name."""
        evidence = self._context.evidence
        if not (evidence and (name := evidence.new_name([record.camera or '', 'flagged']))):
            return None
        record = self._context.with_pose(replace(record, evidence=name, flagged=True))
        evidence.keep(self._picture(frame), record)
        return name

    def _save(
        self, spell: Spell, phase: str, alert: Frame | None, picture_of: Callable[[Frame], Picture]
    ) -> None:
        if not (evidence := self._context.evidence):
            return
        observation = spell.best.observation
        own = spell.best.entry
        frame = observation.frame
        # An open event is saved with its end so far, which is all that a kill would leave.
        event = replace(spell.event(END), phase=phase).as_dict()
        checks = dict(observation.record.answers)
        entry = replace(
            own if spell.about else checks[spell.check], box=own.box, bearing=own.bearing
        )
        checks[spell.check] = replace(entry, event=spell.id, state=spell.state)
        record = replace(
            observation.record,
            checks=checks,
            evidence=spell.evidence,
            event=event,
            place=spell.place,
        )
        if alert and alert is not frame:
            # The topic carries the frame of the record that raised the alert.
            evidence.keep(picture_of(alert), Record(), alert, spell.id)
        evidence.keep(picture_of(frame), record, alert if alert is frame else None, spell.id)

    def _picture(self, frame: Frame) -> Picture:
        return Picture(frame.image, self._rotation, self._longest)
