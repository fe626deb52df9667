"""Saves the evidence of one camera's events, and makes updates of them."""

from dataclasses import replace

from vlm_genai_ros.core.event import END, START
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import Record
from vlm_genai_ros.imaging.pictures import Picture
from vlm_genai_ros.pipeline.output.updates import OpenEvent, Update
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.spell import Spell
from vlm_genai_ros.things.tracker import Step, Steps


class EventOutput:
    """Pictures are saved with this `rotation`, and with at most `longest` pixels a side."""

    def __init__(self, context: Context, rotation: int, longest: int) -> None:
        self._context = context
        self._rotation = rotation
        self._longest = longest

    def report(self, steps: Steps, alert: Frame | None = None) -> list[Update]:
        """Return an update for each step. `alert` is the frame on which the new events started."""
        updates: list[Update] = []
        for step, spell in steps:
            event = spell.event(END if step is Step.ENDED else START)
            self._save(spell, event.phase, alert)
            updates.append(OpenEvent(event) if step is Step.CONTINUED else event)
        return updates

    def flag(self, record: Record, frame: Frame) -> str | None:
        """Save a frame that somebody says was judged wrongly, and return the picture's name."""
        evidence = self._context.evidence
        if not (evidence and (name := evidence.new_name([record.camera or '', 'flagged']))):
            return None
        record = self._context.with_pose(replace(record, evidence=name, flagged=True))
        evidence.keep(self._picture(frame), record)
        return name

    def _save(self, spell: Spell, phase: str, alert: Frame | None) -> None:
        if not (evidence := self._context.evidence):
            return
        # An open event is saved with its end so far, which is all that a kill would leave.
        event = replace(spell.event(END), phase=phase).as_dict()
        entry = replace(spell.record.answers[spell.check], event=spell.id, state=spell.state)
        checks = {**spell.record.answers, spell.check: entry}
        record = replace(spell.record, checks=checks, evidence=spell.evidence, event=event)
        if alert and alert is not spell.frame:
            # The topic carries the frame of the record that raised the alert.
            evidence.keep(self._picture(alert), Record(), alert, spell.id)
        shown = alert if alert is spell.frame else None
        evidence.keep(self._picture(spell.frame), record, shown, spell.id)

    def _picture(self, frame: Frame) -> Picture:
        return Picture(frame.image, self._rotation, self._longest)
