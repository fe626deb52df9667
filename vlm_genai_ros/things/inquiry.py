"""What the model has said about one event, and when it is worth asking."""

import enum
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Check
from vlm_genai_ros.things.spell import Spell, Support

# `describe` is a question like the others, under this name. Its `answer` is the description.
DESCRIPTION = ''
# The questions about an event, by name. One with the event's own name checks on the scout.
Questions = Mapping[str, Check]

# A thing is still coming nearer while its box grows by this factor within so many seconds.
_GROWTH = 1.1
_SETTLED = 0.6
# Seconds after its start by which an event is asked about, even if its view is still improving.
_PATIENCE = 2.0
# A whole view with so many pixels a side is not worth improving on.
_LARGE = 224
# A view is much better if it is larger by this factor, or by `_GROWTH` and no longer cut off.
_MUCH_BETTER = 2.0
# Logits. An answer with less of a lead is unsure, and is asked once more after so many seconds.
_UNSURE = 0.5
_AGAIN_AFTER = 1.0
# Seconds after which a question that failed is asked again, while its thing is in view.
_RETRY_AFTER = 5.0


class Urgency(enum.IntEnum):
    """The lowest goes first."""

    DOUBT = enum.auto()
    FIRST_ANSWER = enum.auto()
    REPEAT = enum.auto()


@dataclass(frozen=True, eq=False)
class CloseUp:
    """Some questions about one view of an event's thing."""

    spell: Spell
    view: Support
    questions: Questions
    urgency: Urgency
    # Set once the answers are no longer wanted.
    cancel: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Said:
    """The answer to one question, and what is needed to know of the view that it was about."""

    meaning: object
    entry: CheckAnswer
    pixels: float
    was_whole: bool
    seen: float
    answered: float
    # How many times the model has given an answer.
    count: int


@dataclass(eq=False)
class Inquiry:
    """Times are seconds on the tracker's clock."""

    spell: Spell
    began: float
    # Whether the model is to check on the scout: before the event can start, or as an audit.
    is_doubt: bool = False
    is_audit: bool = False
    said: dict[str, Said] = field(default_factory=dict)
    # The events that its answers have raised, by their checks.
    raised: dict[str, 'Inquiry'] = field(default_factory=dict)
    running: CloseUp | None = None
    # Whether its thing has gone, and whether a better view can no longer come for another reason.
    is_over: bool = False
    is_hurried: bool = False
    _pixels: float = 0.0
    _grown_at: float = 0.0

    def family(self) -> Iterator['Inquiry']:
        """Yield the events that it has raised, directly or not, and itself last."""
        for raised in self.raised.values():
            yield from raised.family()
        yield self

    def update(self) -> None:
        """Take note of its latest view, and pass its time and place on to what it has raised."""
        spell = self.spell
        if spell.best.pixels >= self._pixels * _GROWTH:
            self._pixels = spell.best.pixels
            self._grown_at = spell.best.observation.seen
        for raised in self.raised.values():
            raised.spell.last = spell.last
            raised.spell.seen = spell.seen
            raised.spell.thing = spell.thing
            raised.spell.position = spell.position
            raised.spell.change = spell.change
            raised.is_over = self.is_over
            raised.update()

    def due(self, questions: Questions, now: float) -> CloseUp | None:
        """Return what the model should be asked now, if anything."""
        if self.running or not questions:
            return None
        best = self.spell.best
        if self.is_doubt:
            return CloseUp(self.spell, best, questions, Urgency.DOUBT)
        is_settled = self._is_settled(now)
        if new := {name: own for name, own in questions.items() if name not in self.said}:
            is_ready = is_settled or now - self.began >= _PATIENCE
            # Nobody waits for an audit.
            urgency = Urgency.REPEAT if [*new] == [self.spell.check] else Urgency.FIRST_ANSWER
            return CloseUp(self.spell, best, new, urgency) if is_ready else None
        said = {name: self.said[name] for name in questions if name != self.spell.check}
        failed = [name for name, own in said.items() if self._may_retry(own, now)]
        better = [name for name, own in said.items() if is_settled and _is_much_better(best, own)]
        unsure = [name for name, own in said.items() if self._deserves_another(own)]
        if not (names := failed or better or unsure):
            return None
        is_used = names is unsure and best.observation.seen <= said[names[0]].seen
        view = self.spell.latest if is_used else best
        return CloseUp(self.spell, view, {name: questions[name] for name in names}, Urgency.REPEAT)

    def take(self, name: str, check: Check, entry: CheckAnswer, view: Support, now: float) -> bool:
        """Take an answer, and say whether it counts. One that says nothing replaces no other."""
        before = self.said.get(name)
        counts = not (before and entry.answer == UNKNOWN != before.entry.answer)
        self.said[name] = Said(
            meaning=check.meaning,
            entry=entry if counts or not before else before.entry,
            pixels=view.pixels,
            was_whole=view.is_whole,
            seen=view.observation.seen,
            answered=now,
            count=(before.count if before else 0) + (not entry.error or not counts),
        )
        return counts

    def _is_settled(self, now: float) -> bool:
        """Say whether waiting would bring no view that is better to ask about."""
        best = self.spell.best
        has_only_one_view = self.spell.about or not best.pixels
        is_large = best.is_whole and best.pixels >= _LARGE
        is_final = self.is_over or self.is_hurried or has_only_one_view or is_large
        return bool(is_final) or now - self._grown_at >= _SETTLED

    def _may_retry(self, said: Said, now: float) -> bool:
        return bool(said.entry.error) and not self.is_over and now - said.answered >= _RETRY_AFTER

    def _deserves_another(self, said: Said) -> bool:
        lead = said.entry.lead
        is_unsure = said.entry.answer == UNKNOWN or (lead is not None and lead < _UNSURE)
        if said.entry.error or said.count > 1 or not is_unsure:
            return False
        latest = self.spell.latest
        is_as_good = latest.pixels * _GROWTH >= said.pixels and latest.is_whole >= said.was_whole
        return is_as_good and latest.observation.seen - said.seen >= _AGAIN_AFTER


def _is_much_better(view: Support, said: Said) -> bool:
    if view.is_whole and not said.was_whole:
        return view.pixels >= said.pixels * _GROWTH
    return 0 < said.pixels < _LARGE and view.pixels >= said.pixels * _MUCH_BETTER
