"""Turns one camera's states into events. The node, replay and evaluate all go by this rule.

An event starts when a check's state becomes yes or a choice. It ends once the state has been
another for the check's `release`, or unknown for three times that. A reset ends it at once.
"""

import enum
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import NO, UNKNOWN, CheckAnswer, Record
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.places import Rays
from vlm_genai_ros.things.spell import Moment, Spell

# The state of a check that says `unknown`, although the thing is as good as gone.
ABSENT = ''
# Not being able to tell says less than a no does, so its seconds count this much.
_UNKNOWN_COUNTS = 1 / 3
# An open event is reported again after so many seconds, which is the most that a kill loses.
_REPORT_PERIOD = 10.0
# With a better frame, it is reported after so many.
_IMPROVED_PERIOD = 2.0
# Seconds that sums of times may be off by.
_ROUNDING = 1e-6


class Step(enum.Enum):
    """What has happened to an event."""

    STARTED = enum.auto()
    CONTINUED = enum.auto()
    ENDED = enum.auto()


Steps = list[tuple[Step, Spell]]


class EventTracker:
    """Each call returns the events that it started, ended, or found due for another report."""

    def __init__(self, camera: Camera, map_frame: str, context: Context) -> None:
        self._camera = camera
        self._map_frame = map_frame
        self._context = context
        # By check and state.
        self._spells: dict[tuple[str, str], Spell] = {}
        self._states: dict[str, str] = {}
        # Each check counts its own events, so that their ids do not depend on other checks.
        self._events: Counter[str] = Counter()
        self._origin: int | None = None
        self._now = -math.inf

    def configure(self, camera: Camera, map_frame: str) -> Steps:
        """Take new settings, and end the events to which they give another meaning."""
        before = self._camera
        if (camera.rotation, map_frame) != (before.rotation, self._map_frame):
            ended = self.end_all()
        else:
            ended = self._close(
                spell
                for spell in self._spells.values()
                if not _asks_the_same(camera.checks.get(spell.check), before.checks[spell.check])
            )
        self._camera = camera
        self._map_frame = map_frame
        return ended

    def note_state(self, check: str, state: str, now: float) -> Steps:
        """Take a check's new state."""
        steps = self.advance(now)
        self._states[check] = state
        return steps

    def advance(self, now: float) -> Steps:
        """Let time pass."""
        before = self._now
        self._now = max(now, before)
        steps = []
        for spell in list(self._spells.values()):
            period = _IMPROVED_PERIOD if spell.has_improved else _REPORT_PERIOD
            if self._runs_out(spell, since=before):
                steps += self._close([spell])
            elif spell.id and self._now - spell.reported >= period:
                spell.reported = self._now
                spell.has_improved = False
                steps.append((Step.CONTINUED, spell))
        return steps

    def observe(
        self, record: Record, frame: Frame, asked: Mapping[str, Check], seen: float
    ) -> tuple[Record, Steps]:
        """Take a record about `frame`. Return it with its events' ids, and the new events."""
        if self._origin is None:
            self._origin = frame.stamp - frame.time
        started = []
        checks = dict(record.answers)
        for name, entry in record.answers.items():
            check = self._camera.checks.get(name)
            if not check or not _asks_the_same(check, asked[name]):
                continue
            if entry.answer != UNKNOWN or entry.is_faint:
                self._drop_other_candidates(name, entry.answer)
            if entry.answer != UNKNOWN and (entry.answer != NO or check.choices):
                spell = self._support(name, record, frame, seen)
                if not spell.id and entry.state == spell.state:
                    self._events[name] += 1
                    spell.become_event(self._events[name], self._origin, self._context)
                    spell.reported = self._now
                    started.append(spell)
            if event := self._open_event(name, entry.state):
                checks[name] = replace(entry, event=event.id)
        evidence = next((spell.evidence for spell in started if spell.evidence), None)
        complete = replace(record, checks=checks or None, evidence=evidence)
        for spell in self._spells.values():
            if spell.record is record:
                spell.record = complete
        return complete, [(Step.STARTED, spell) for spell in started]

    def end(self, checks: Collection[str]) -> Steps:
        """End the events of these checks now."""
        return self._close(spell for spell in self._spells.values() if spell.check in checks)

    def end_all(self) -> Steps:
        """End every event now."""
        self._now = -math.inf
        return self._close(self._spells.values())

    def _runs_out(self, spell: Spell, since: float) -> bool:
        """Count the time `since` against the spell, and say whether that is its end."""
        check = self._camera.checks[spell.check]
        state = self._states.get(spell.check, UNKNOWN)
        # Replay learns only with the next answer that a state had timed out.
        timed_out = max(self._now - max(since, spell.seen + check.max_age), 0)
        if not spell.id:
            return timed_out > 0
        if state == spell.state:
            spell.absent += timed_out * _UNKNOWN_COUNTS
            return spell.absent > check.release
        spell.absent += (self._now - since) * (_UNKNOWN_COUNTS if state == UNKNOWN else 1)
        return spell.absent >= check.release - _ROUNDING

    def _support(self, name: str, record: Record, frame: Frame, seen: float) -> Spell:
        entry = record.answers[name]
        moment = Moment(record.timestamp or 0, frame.number, frame.time)
        spell = self._spells.get((name, entry.answer))
        if spell is None:
            spell = self._spells[name, entry.answer] = Spell(
                camera=self._camera.name,
                check=name,
                state=entry.answer,
                rays=Rays(self._camera.name, self._map_frame, self._context.geometry),
                first=moment,
                last=moment,
                seen=seen,
                frame=frame,
                record=record,
            )
        elif spell.id and entry.state != spell.state:
            return spell
        if seen >= spell.seen:
            spell.last = moment
            spell.seen = seen
            spell.absent = 0.0
        if _rank(entry) > _rank(spell.record.answers[name]):
            spell.frame = frame
            spell.record = record
            spell.has_improved = True
        spell.rays.add(frame, entry, self._camera.rotation)
        return spell

    def _open_event(self, check: str, state: str | None) -> Spell | None:
        """Return the check's event for this state, or else the one that was seen last."""
        events = [spell for spell in self._spells.values() if spell.check == check and spell.id]
        return max(events, key=lambda spell: (spell.state == state, spell.seen), default=None)

    def _drop_other_candidates(self, check: str, answer: str) -> None:
        self._close(
            spell
            for spell in self._spells.values()
            if spell.check == check and spell.state != answer and not spell.id
        )

    def _close(self, spells: Iterable[Spell]) -> Steps:
        closed = list(spells)
        for spell in closed:
            del self._spells[spell.check, spell.state]
        return [(Step.ENDED, spell) for spell in closed if spell.id]


def _asks_the_same(check: Check | None, other: Check) -> bool:
    return check is not None and check.meaning == other.meaning


def _rank(entry: CheckAnswer) -> tuple[bool, float, float]:
    """A frame with a box is the better evidence, and then the surer one."""
    return bool(entry.box), entry.probability_of(entry.answer) or 0.0, entry.lead or 0.0
