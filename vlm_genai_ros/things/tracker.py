"""Turns one camera's states into events. The node, replay and evaluate all go by this rule.

An event starts when a check's state becomes yes or a choice. It ends once the state has been
another for the check's `release`, or unknown for three times that. A reset ends it at once.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from vlm_genai_ros.core.event import END, Event
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import NO, UNKNOWN, CheckAnswer, Record
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.places import Rays

# Not being able to tell says less than a no does.
_UNKNOWN_COUNTS = 1 / 3
# Seconds between updates of an open event: after a better frame, and otherwise.
_SOON, _LATER = 2.0, 10.0


@dataclass(eq=False)
class Spell:
    """The frames that support one state of one check. It is an event once it has an `id`."""

    check: str
    state: str
    rays: Rays
    # The stamp and the number of its first and its last frame, and when that one was seen.
    first: tuple[int, int]
    last: tuple[int, int]
    seen: float
    # The best frame, with its record.
    frame: Frame
    record: Record
    id: str = ''
    evidence: str | None = None
    # The seconds that count towards `release`, and when it is next due for an update.
    absent: float = 0.0
    updated: float = 0.0
    has_improved: bool = False

    def event(self, phase: str) -> Event:
        """Return it as it stands."""
        entry = self.record.answers[self.check]
        return Event(
            self.id,
            phase,
            self.record.camera or '',
            self.check,
            self.state,
            self.first[0],
            self.last[0] if phase == END else None,
            self.frame.stamp,
            (entry.probabilities or {}).get(self.state, entry.probability),
            entry.box,
            entry.bearing,
            self.record.pose,
            self.evidence,
            self.rays.position(),
            frames=(self.first[1], self.frame.number, self.last[1]),
        )


class EventTracker:
    """It calls `start` to name a new event, and `update` and `end` as they fall due."""

    def __init__(
        self,
        camera: Camera,
        new_rays: Callable[[], Rays],
        start: Callable[[Spell], None],
        update: Callable[[Spell], None],
        end: Callable[[Spell], None],
    ) -> None:
        self._camera, self._new_rays = camera, new_rays
        self._start, self._update, self._end = start, update, end
        self._spells: dict[tuple[str, str], Spell] = {}
        self._states: dict[str, str] = {}
        self._now = -math.inf

    def configure(self, camera: Camera) -> None:
        """End the events of each check that is gone, or now asks something else."""
        before, self._camera = self._camera, camera
        for spell in list(self._spells.values()):
            check = camera.checks.get(spell.check)
            if not check or check.meaning != before.checks[spell.check].meaning:
                self._close(spell)

    def note_state(self, check: str, state: str, now: float) -> None:
        """Take a check's new state."""
        self.advance(now)
        self._states[check] = state

    def advance(self, now: float) -> None:
        """Let time pass."""
        before, self._now = self._now, max(now, self._now)
        for spell in list(self._spells.values()):
            check, state = self._camera.checks[spell.check], self._states.get(spell.check, UNKNOWN)
            # Replay learns only with the next answer that a state had timed out.
            lapsed = max(before, spell.seen + check.max_age)
            if state == spell.state or not spell.id:
                spell.absent += max(self._now - lapsed, 0) * _UNKNOWN_COUNTS
                is_over = spell.absent > check.release * bool(spell.id)
            else:
                spell.absent += (self._now - before) * (_UNKNOWN_COUNTS if state == UNKNOWN else 1)
                is_over = spell.absent >= check.release - 1e-6
            if is_over:
                self._close(spell)
            elif spell.id and self._now - spell.updated >= (
                _SOON if spell.has_improved else _LATER
            ):
                spell.updated, spell.has_improved = self._now, False
                self._update(spell)

    def observe(
        self, record: Record, frame: Frame, asked: Mapping[str, Check], seen: float
    ) -> tuple[Record, list[Spell]]:
        """Take a record about `frame`. Return it with its events' ids, and the new events."""
        started, checks, own = [], dict(record.answers), []
        for name, entry in record.answers.items():
            check = self._camera.checks.get(name)
            if not check or check.meaning != asked[name].meaning:
                continue
            if entry.answer != UNKNOWN:
                self._drop_other_candidates(name, entry.answer)
            if entry.answer != UNKNOWN and (entry.answer != NO or check.choices):
                own.append(spell := self._support(name, entry, record, frame, seen))
                if not spell.id and entry.state == spell.state:
                    spell.updated = self._now
                    self._start(spell)
                    started.append(spell)
            events = [s for s in self._spells.values() if s.check == name and s.id]
            if events:
                latest = max(events, key=lambda s: (s.state == entry.state, s.seen))
                checks[name] = replace(entry, event=latest.id)
        evidence = next((spell.evidence for spell in started if spell.evidence), None)
        done = replace(record, checks=checks or None, evidence=evidence)
        for spell in own:
            spell.record = done if spell.record is record else spell.record
        return done, started

    def end_all(self) -> None:
        """End every event now."""
        for spell in list(self._spells.values()):
            self._close(spell)
        self._now = -math.inf

    def _support(
        self, name: str, entry: CheckAnswer, record: Record, frame: Frame, seen: float
    ) -> Spell:
        place = (record.timestamp or 0, frame.number)
        if not (spell := self._spells.get((name, entry.answer))):
            spell = Spell(name, entry.answer, self._new_rays(), place, place, seen, frame, record)
            self._spells[name, entry.answer] = spell
        elif spell.id and entry.state != spell.state:
            return spell
        if seen >= spell.seen:
            spell.last, spell.seen, spell.absent = place, seen, 0.0
        if _rank(entry) > _rank(spell.record.answers[name]):
            spell.frame, spell.record, spell.has_improved = frame, record, True
        spell.rays.add(frame, entry, self._camera.rotation)
        return spell

    def _drop_other_candidates(self, name: str, answer: str) -> None:
        for spell in list(self._spells.values()):
            if spell.check == name and spell.state != answer and not spell.id:
                self._close(spell)

    def _close(self, spell: Spell) -> None:
        del self._spells[spell.check, spell.state]
        if spell.id:
            self._end(spell)


def _rank(entry: CheckAnswer) -> tuple[bool, float, float]:
    """A frame with a box is the better evidence, and then the surer one."""
    probability = (entry.probabilities or {}).get(entry.answer, entry.probability)
    return bool(entry.box), probability or 0.0, entry.lead or 0.0
