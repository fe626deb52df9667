"""Turns one camera's answers into events. The node, replay and evaluate all go by this rule.

An event starts when a state becomes yes or a choice: each thing's own if the check gives boxes,
and else the check's. It ends once that state has been another for the check's `release`, or
unknown for three times that. A reset ends it at once.
"""

import enum
import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Protocol

from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Record
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.spell import Observation, Spell
from vlm_genai_ros.things.state_spells import StateSpells
from vlm_genai_ros.things.thing_spells import ThingSpells

# The state of a check that says `unknown`, although the thing is as good as gone.
ABSENT = ''
# Not being able to tell says less than a no does, so its seconds count this much.
_UNKNOWN_COUNTS = 1 / 3
# An open event is reported again after so many seconds, which is the most that a kill loses.
_REPORT_PERIOD = 10.0
# With a better frame, it is reported after so many.
_IMPROVED_PERIOD = 2.0
# Places are worked out when an event starts or ends, and otherwise after so many seconds.
_PLACING_PERIOD = 1.0
# Seconds that sums of times may be off by.
_ROUNDING = 1e-6


class Step(enum.Enum):
    """What has happened to an event."""

    STARTED = enum.auto()
    CONTINUED = enum.auto()
    ENDED = enum.auto()


Steps = list[tuple[Step, Spell]]


class Spells(Protocol):
    """The spells of one check on one camera."""

    @property
    def spells(self) -> list[Spell]:
        """Those that may run out."""

    def observe(self, observation: Observation, camera: Camera) -> list[Spell]:
        """Take the check's answer about a frame. Return the spells that are to become events."""

    def with_events(self, entry: CheckAnswer) -> CheckAnswer:
        """Return that answer with the ids of its events, once the new ones have theirs."""

    def state_of(self, spell: Spell, state: str) -> str:
        """Return the state that keeps a spell going or ends it, while the check's is `state`."""

    def place(self, due: Collection[Spell]) -> None:
        """Bring the things and positions up to date, above all those of the `due` events."""

    def remove(self, spells: Collection[Spell]) -> None:
        """Forget spells that have run out."""


class EventTracker:
    """Each call returns the events that it started, ended, or found due for another report."""

    def __init__(self, camera: Camera, map_frame: str, context: Context) -> None:
        self._camera = camera
        self._map_frame = map_frame
        self._context = context
        self._checks: dict[str, Spells] = {}
        self._states: dict[str, str] = {}
        # Each check counts its own events, so that their ids do not depend on other checks.
        self._events: Counter[str] = Counter()
        self._origin: int | None = None
        self._now = -math.inf
        self._placed_at = -math.inf

    def configure(self, camera: Camera, map_frame: str) -> Steps:
        """Take new settings, and end the events to which they give another meaning."""
        before = self._camera
        if (camera.rotation, map_frame) != (before.rotation, self._map_frame):
            ended = self.end_all()
        else:
            kept = [n for n, x in before.checks.items() if _asks_the_same(camera.checks.get(n), x)]
            ended = self.end([name for name in self._checks if name not in kept])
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
        is_due = self._now - self._placed_at >= _PLACING_PERIOD
        if is_due:
            self._placed_at = self._now
        steps: Steps = []
        for own in self._checks.values():
            over = [spell for spell in own.spells if self._runs_out(spell, own, since=before)]
            if due := own.spells if is_due else over:
                own.place(due)
            own.remove(over)
            steps += [(Step.ENDED, spell) for spell in over if spell.id]
            for spell in own.spells:
                period = _IMPROVED_PERIOD if spell.has_improved else _REPORT_PERIOD
                if spell.id and self._now - spell.reported >= period:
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
        observation = Observation(frame, record, seen)
        steps: Steps = []
        checks = dict(record.answers)
        for name, entry in record.answers.items():
            check = self._camera.checks.get(name)
            if not check or not _asks_the_same(check, asked[name]):
                continue
            steps += self._choose_kind(name, entry)
            own = self._checks[name]
            ready = own.observe(observation, self._camera)
            for spell in ready:
                self._events[name] += 1
                spell.become_event(self._events[name], self._origin, self._context)
                spell.reported = self._now
                steps.append((Step.STARTED, spell))
            checks[name] = own.with_events(entry)
            if ready:
                own.place(ready)
        started = (spell.evidence for step, spell in steps if step is Step.STARTED)
        evidence = next(filter(None, started), None)
        observation.record = replace(record, checks=checks or None, evidence=evidence)
        return observation.record, steps

    def end(self, checks: Collection[str]) -> Steps:
        """End the events of these checks now."""
        steps = []
        for own in [self._checks.pop(name) for name in checks if name in self._checks]:
            own.place(own.spells)
            steps += [(Step.ENDED, spell) for spell in own.spells if spell.id]
            own.remove(own.spells)
        return steps

    def end_all(self) -> Steps:
        """End every event now."""
        self._now = -math.inf
        self._placed_at = -math.inf
        return self.end(list(self._checks))

    def _choose_kind(self, name: str, entry: CheckAnswer) -> Steps:
        """Follow things if the check's taught file gives boxes, which only its answers show."""
        own = self._checks.get(name)
        follows = isinstance(own, ThingSpells)
        # A failure or a second opinion says nothing about the file.
        is_files_own = entry.taught or not self._camera.checks[name].taught
        if own and (not is_files_own or follows == (entry.candidates is not None)):
            return []
        ended = self.end([name])
        if entry.candidates is None:
            self._checks[name] = StateSpells(name)
        else:
            camera = self._camera.name
            self._checks[name] = ThingSpells(name, camera, self._map_frame, self._context)
        return ended

    def _runs_out(self, spell: Spell, own: Spells, since: float) -> bool:
        """Count the time `since` against the spell, and say whether that is its end."""
        check = self._camera.checks[spell.check]
        state = own.state_of(spell, self._states.get(spell.check, UNKNOWN))
        # Replay learns only with the next answer that a state had timed out.
        timed_out = max(self._now - max(since, spell.seen + check.max_age), 0)
        if not spell.id:
            return timed_out > 0
        if state == spell.state:
            spell.absent += timed_out * _UNKNOWN_COUNTS
            return spell.absent > check.release
        spell.absent += (self._now - since) * (_UNKNOWN_COUNTS if state == UNKNOWN else 1)
        return spell.absent >= check.release - _ROUNDING


def _asks_the_same(check: Check | None, other: Check) -> bool:
    return check is not None and check.meaning == other.meaning
