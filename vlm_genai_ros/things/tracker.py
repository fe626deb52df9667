"""Turns one camera's answers into events. The node, replay and evaluate all go by this rule.

An event starts when a state becomes yes or a choice: each thing's own if the check gives boxes,
and else the check's. It ends once that state has been another for the check's `release`, or
unknown for three times that. A reset ends it at once. Otherwise, its end waits for what the
model is still to say about it, which `inquiries.py` sees to.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, FoundBox, Record
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.event_ids import EventIds
from vlm_genai_ros.things.inquiries import Inquiries
from vlm_genai_ros.things.inquiry import CloseUp, Urgency
from vlm_genai_ros.things.spell import Observation, Spell, Step, Steps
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
# Nanoseconds for which a check's boxes stand for the frames that other checks answer.
_BOXES_HOLD = SECOND
# Seconds that sums of times may be off by.
_ROUNDING = 1e-6


class Spells(Protocol):
    """The spells of one check on one camera."""

    @property
    def spells(self) -> list[Spell]:
        """Those that may run out."""

    @property
    def doubted(self) -> list[Spell]:
        """Those that wait for the model's opinion, to become events."""

    def follow(self, frame: Frame, entry: CheckAnswer, camera: Camera) -> CheckAnswer:
        """Take the check's answer about a frame. Return it as the model's opinions leave it."""

    def observe(self, observation: Observation, camera: Camera) -> list[Spell]:
        """Take that frame's record. Return the spells that are to become events."""

    def decide(self, spell: Spell, models: CheckAnswer, camera: Camera) -> list[Spell]:
        """Take the model's opinion of a doubted spell. Return it if it is to become an event."""

    def missing(self, now: float) -> list[Spell]:
        """Return a spell for each thing of an earlier round that has turned out to be gone."""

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
        # By check, its latest boxes with their frame's time.
        self._boxes: dict[str, tuple[int, tuple[FoundBox, ...]]] = {}
        self._ids = EventIds(context)
        self.inquiries = Inquiries(camera, self._ids, context)
        # The checks that will catch up on frames of now. Those say if their things have gone.
        self.behind: Collection[str] = ()
        self._now = -math.inf
        self._placed_at = -math.inf

    def configure(self, camera: Camera, map_frame: str) -> Steps:
        """Take new settings, and end the events to which they give another meaning."""
        before = self._camera
        if (camera.rotation, map_frame) != (before.rotation, self._map_frame):
            ended = self.end_all()
        else:
            kept = [n for n, x in before.checks.items() if _asks_the_same(camera.checks.get(n), x)]
            changed = [name for name in before.checks if name not in kept]
            ended = self.end(changed) + self.inquiries.cut_short(changed)
        self._camera = camera
        self._map_frame = map_frame
        return ended + self.inquiries.configure(camera)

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
        steps = self._passed(steps)
        for spell in self.inquiries.overdue():
            steps += self._decide(spell, CheckAnswer(UNKNOWN))
        return steps + self._missing(self._checks.values(), self._now)

    def follow(
        self, frame: Frame, answers: Mapping[str, CheckAnswer], asked: Mapping[str, Check]
    ) -> tuple[dict[str, CheckAnswer], Steps]:
        """Take the answers about a frame, before they move the states. `observe` must follow.

        Return them without the things that the model has rejected, and any events that ended.
        """
        answers = dict(answers)
        steps: Steps = []
        for name in self._current(answers, asked):
            steps += self._choose_kind(name, answers[name])
            answers[name] = self._checks[name].follow(frame, answers[name], self._camera)
        return answers, steps

    def observe(
        self, record: Record, frame: Frame, asked: Mapping[str, Check], seen: float
    ) -> tuple[Record, Steps]:
        """Take a record about `frame`. Return it with its events' ids, and the new events."""
        self._ids.note(frame)
        observation = Observation(frame, record, seen, self._boxes_around(frame, record))
        steps: Steps = []
        checks = dict(record.answers)
        for name in self._current(checks, asked):
            own = self._checks[name]
            steps += self._start(own.observe(observation, self._camera), own)
            checks[name] = own.with_events(checks[name])
        started = (spell.evidence for step, spell in steps if step is Step.STARTED)
        evidence = next(filter(None, started), None)
        observation.record = replace(record, checks=checks or None, evidence=evidence)
        return observation.record, self._passed(steps)

    def answer(self, close_up: CloseUp, entries: Mapping[str, CheckAnswer]) -> Steps:
        """Take the model's answers to a close-up, by the names of its questions."""
        spell = close_up.spell
        if close_up.urgency is not Urgency.DOUBT:
            return self.inquiries.answer(close_up, entries)
        return [] if close_up.cancel.is_set() else self._decide(spell, entries[spell.check])

    def end(self, checks: Collection[str]) -> Steps:
        """Take it that the things of these checks have gone. In doubt, the scout is believed."""
        steps: Steps = []
        doubted = [x for name, own in self._checks.items() if name in checks for x in own.doubted]
        for spell in doubted:
            steps += self._decide(spell, CheckAnswer(UNKNOWN))
        return steps + self._end_events(checks)

    def end_all(self) -> Steps:
        """End every event now."""
        steps = self.end(list(self._checks)) + self.inquiries.cut_short()
        self._boxes = {}
        self._now = -math.inf
        self._placed_at = -math.inf
        return steps

    def _end_events(self, checks: Collection[str]) -> Steps:
        steps: Steps = []
        ended = [self._checks.pop(name) for name in checks if name in self._checks]
        for own in ended:
            own.place(own.spells)
            steps += [(Step.ENDED, spell) for spell in own.spells if spell.id]
            own.remove(own.spells)
        return self._passed(steps) + self._missing(ended, math.inf)

    def _boxes_around(self, frame: Frame, record: Record) -> dict[str, tuple[FoundBox, ...]]:
        self._boxes |= {name: (frame.time, x.boxes or ()) for name, x in record.answers.items()}
        return {
            name: boxes
            for name, (time, boxes) in self._boxes.items()
            if abs(frame.time - time) <= _BOXES_HOLD
        }

    def _current(self, names: Collection[str], asked: Mapping[str, Check]) -> list[str]:
        """Return the checks that still ask what they were asked."""
        return [n for n in names if _asks_the_same(self._camera.checks.get(n), asked[n])]

    def _start(self, ready: Collection[Spell], own: Spells) -> Steps:
        for spell in ready:
            self._ids.make_event(spell)
            spell.reported = self._now
        if ready:
            own.place(ready)
        return [(Step.STARTED, spell) for spell in ready]

    def _missing(self, checks: Iterable[Spells], now: float) -> Steps:
        """Return an event for each missing thing. It ends as it starts, and asks no model."""
        spells = [spell for own in checks for spell in own.missing(now)]
        for spell in spells:
            self._ids.make_event(spell)
        return [(step, spell) for spell in spells for step in (Step.STARTED, Step.ENDED)]

    def _decide(self, spell: Spell, models: CheckAnswer) -> Steps:
        own = self._checks[spell.check]
        return self._passed(self._start(own.decide(spell, models, self._camera), own))

    def _passed(self, steps: Steps) -> Steps:
        doubted = [spell for own in self._checks.values() for spell in own.doubted]
        return self.inquiries.take(steps, doubted, self._now)

    def _choose_kind(self, name: str, entry: CheckAnswer) -> Steps:
        """Follow things if the check gives boxes, which for a taught file only answers show."""
        own = self._checks.get(name)
        follows = isinstance(own, ThingSpells)
        gives_boxes = entry.candidates is not None
        # A failure or a second opinion says nothing about the file.
        is_telling = gives_boxes or entry.taught or self._camera.checks[name].asks_model
        if own and (not is_telling or follows == gives_boxes):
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
        if state in (UNKNOWN, spell.state):
            spell.left = None
        # Replay learns only with the next answer that a state had timed out.
        timed_out = max(self._now - max(since, spell.seen + check.max_age), 0)
        if not spell.id:
            return timed_out > 0
        if state == spell.state:
            spell.absent += timed_out * _UNKNOWN_COUNTS
            return spell.absent > check.release
        if state == UNKNOWN:
            spell.absent += (self._now - since) * _UNKNOWN_COUNTS
        elif spell.check not in self.behind:
            spell.absent += self._now - since
        return spell.absent >= check.release - _ROUNDING


def _asks_the_same(check: Check | None, other: Check) -> bool:
    return check is not None and check.meaning == other.meaning
