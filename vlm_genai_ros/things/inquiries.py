"""Keeps one camera's events until the model has answered about them, and raises further ones.

Every step of an event passes through here. An end is held back while its answers are to come.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from vlm_genai_ros.core.event import END
from vlm_genai_ros.core.frames import Image
from vlm_genai_ros.core.record import NO, UNKNOWN, CheckAnswer
from vlm_genai_ros.imaging.decoding import measure
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.event_ids import EventIds
from vlm_genai_ros.things.inquiry import DESCRIPTION, CloseUp, Inquiry, Questions, Urgency
from vlm_genai_ros.things.spell import Spell, Step, Steps, Support

# So many things that have gone out of view may wait for the model, with so many bytes of frames.
MOST_WAITING = 100
MOST_BYTES = 256 << 20
# Of a taught check's things that the scout is sure of, the model sees one in so many too.
_AUDITED = 10
# Seconds from its last frame. An end that has its answers waits no longer to improve on them.
_FOR_A_REPEAT = 5.0
NOT_ASKED = 'The model did not get to it:'
_TOO_MANY = f'{NOT_ASKED} things came faster than it answers.'
_CUT_SHORT = f'{NOT_ASKED} the event was cut short, as by a shutdown or a change of its check.'
_PENDING = CheckAnswer(UNKNOWN, pending=True)


class Inquiries:
    """Each call returns the steps that are to be published."""

    def __init__(self, camera: Camera, ids: EventIds, context: Context) -> None:
        self._ids = ids
        self._context = context
        # The events of things and states, oldest first. Those that they raise hang on them.
        self._open: dict[Spell, Inquiry] = {}
        self._doubts: dict[Spell, Inquiry] = {}
        self._sure: Counter[str] = Counter()
        self._now = 0.0
        self.configure(camera)

    @property
    def waiting(self) -> int:
        """How many events or doubtful things have no answer yet."""
        return sum(bool(self._questions(own).keys() - own.said.keys()) for own in self._all())

    def in_view(self, check: str) -> list[Inquiry]:
        """Return a check's events whose things have not gone."""
        events = (own for own in self._all() if not (own.is_over or own.is_doubt))
        return [own for own in events if own.spell.check == check]

    def configure(self, camera: Camera) -> Steps:
        """Take new settings, and forget the answers to questions that have changed."""
        self._camera = camera
        self._by_check = {name: _questions_about(name, camera) for name in camera.checks}
        steps = []
        for own in self._all():
            questions = self._questions(own)
            for name, said in list(own.said.items()):
                if name not in questions or questions[name].meaning != said.meaning:
                    del own.said[name]
                    if raised := own.raised.pop(name, None):
                        steps += self._end(raised, _CUT_SHORT)
            self._write_down(own)
        return steps

    def take(self, steps: Steps, doubted: Collection[Spell], now: float) -> Steps:
        """Take the tracker's steps, and all the spells that are in doubt by now."""
        self._now = now
        for spell in self._doubts.keys() - doubted:
            _cancel(self._doubts.pop(spell))
        for spell in doubted:
            self._doubts.setdefault(spell, Inquiry(spell, now, is_doubt=True))
        for step, spell in steps:
            if step is Step.STARTED:
                self._open[spell] = Inquiry(spell, now, is_audit=self._draws_audit(spell))
                self._write_down(self._open[spell])
            elif step is Step.ENDED:
                self._open[spell].is_over = True
        for own in self._open.values():
            own.update()
        passed: Steps = []
        for step, spell in steps:
            if step is not Step.ENDED:
                passed += [(step, own.spell) for own in self._open[spell].family()]
        return self._release() + passed

    def overdue(self) -> list[Spell]:
        """Return the doubted spells that can wait no longer. The scout's answer then stands."""
        doubts = list(self._doubts.values())
        room = _room_among(doubts)
        return [
            own.spell
            for number, own in enumerate(doubts)
            if number < len(doubts) - room or self._now - own.began >= self._check(own).max_age
        ]

    def hurry(self) -> None:
        """Wait for no better views, since no more frames will come."""
        for own in self._all():
            own.is_hurried = True

    def next_close_up(self) -> CloseUp | None:
        """Return the most urgent close-up. Things in view go before those that have gone.

        Of those, the latest goes first. The oldest would run out of time while it is answered.
        """
        due = [
            (close_up.urgency, own.is_over, -own.spell.seen * own.is_over, number, close_up)
            for number, own in enumerate(self._all())
            if (close_up := own.due(self._questions(own), self._now))
        ]
        return min(due)[-1] if due else None

    def started(self, close_up: CloseUp) -> None:
        """Take note that the model has got a close-up."""
        # A thing that seems to go back to an earlier choice has that event in doubt too.
        is_doubt = close_up.urgency is Urgency.DOUBT
        of_spell = (own for own in self._all() if own.spell is close_up.spell)
        next(own for own in of_spell if own.is_doubt == is_doubt).running = close_up

    def answer(self, close_up: CloseUp, entries: Mapping[str, CheckAnswer]) -> Steps:
        """Take the answers to a close-up of an event, by the names of its questions."""
        own = next((each for each in self._all() if each.running is close_up), None)
        if own is None:
            return []
        own.running = None
        questions = self._questions(own)
        steps: Steps = []
        for name, asked in close_up.questions.items():
            if name not in questions or questions[name].meaning != asked.meaning:
                continue
            counts = own.take(name, asked, entries[name], close_up.view, self._now)
            if counts and asked.about:
                steps += self._raise(own, name, entries[name], close_up.view)
        self._write_down(own)
        self._context.things.amend(own.spell.event(END))
        return [*steps, (Step.CONTINUED, own.spell), *self._release()]

    def cut_short(self, checks: Collection[str] | None = None) -> Steps:
        """End now what is over and still waits: of these checks, or of all."""
        over = [own for own in self._open.values() if own.is_over]
        wanted = [own for own in over if checks is None or own.spell.check in checks]
        return [step for own in wanted for step in self._end(own, _CUT_SHORT)]

    def _all(self) -> list[Inquiry]:
        events = (each for own in self._open.values() for each in own.family())
        return [*self._doubts.values(), *events]

    def _check(self, own: Inquiry) -> Check:
        return self._camera.checks.get(own.spell.check, Check())

    def _questions(self, own: Inquiry) -> Questions:
        name = own.spell.check
        questions = {} if own.is_doubt else self._by_check.get(name, {})
        if own.is_doubt or (own.is_audit and self._check(own).second_opinion):
            return {name: self._check(own), **questions}
        return questions

    def _draws_audit(self, spell: Spell) -> bool:
        check = self._camera.checks[spell.check]
        if not (check.taught and check.second_opinion and spell.best.pixels):
            return False
        self._sure[spell.check] += 1
        return self._sure[spell.check] % _AUDITED == 0

    def _raise(self, own: Inquiry, name: str, entry: CheckAnswer, view: Support) -> Steps:
        """Start the event of a yes or a choice, and let that of an earlier answer end."""
        entry = replace(entry, box=view.entry.box, bearing=view.entry.bearing)
        view = view._replace(entry=entry)
        raised = own.raised.get(name)
        if raised and raised.spell.state == entry.answer:
            raised.spell.best = view
            raised.spell.latest = view
            return [(Step.CONTINUED, raised.spell)]
        if raised:
            raised.is_over = True
            raised.update()
            self._open[raised.spell] = own.raised.pop(name)
        steps = self._release() if raised else []
        has_choices = self._camera.checks[name].choices
        if entry.answer == UNKNOWN or (entry.answer == NO and not has_choices):
            return steps
        spell = Spell.begin(self._camera.name, name, view)
        spell.first = own.spell.first
        spell.about = own.spell.id
        self._ids.make_event(spell)
        own.raised[name] = Inquiry(spell, self._now)
        own.update()
        self._write_down(own.raised[name])
        return [*steps, (Step.STARTED, spell)]

    def _release(self) -> Steps:
        """End the events that are over, unless they can still get an answer."""
        steps = []
        waiting = []
        for own in [each for each in self._open.values() if each.is_over]:
            patience = self._patience(own)
            if patience is None:
                steps += self._end(own, '')
            elif self._now - own.spell.seen >= patience:
                steps += self._end(own, f'{NOT_ASKED} it gave no answer within {patience:g} s.')
            else:
                waiting.append(own)
        waiting.sort(key=lambda own: own.spell.seen)
        for own in waiting[: len(waiting) - _room_among(waiting)]:
            steps += self._end(own, _TOO_MANY)
        return steps

    def _patience(self, root: Inquiry) -> float | None:
        """Return the seconds from its last frame for which an end waits. None if it need not."""
        timeouts = [
            min(check.timeout or self._check(root).max_age, _longest_wait(own, close_up))
            for own in root.family()
            if (close_up := own.running or own.due(self._questions(own), self._now))
            for check in close_up.questions.values()
        ]
        return max(timeouts, default=None)

    def _end(self, root: Inquiry, why_unanswered: str) -> Steps:
        self._open.pop(root.spell, None)
        for own in root.family():
            _cancel(own)
            self._write_down(own, CheckAnswer(UNKNOWN, error=why_unanswered))
            if own.spell.answers:
                self._context.things.amend(own.spell.event(END))
        return [(Step.ENDED, own.spell) for own in root.family()]

    def _write_down(self, own: Inquiry, unanswered: CheckAnswer = _PENDING) -> None:
        """Put what has been said into the event."""
        entries = {
            name: own.said[name].entry if name in own.said else unanswered
            for name in self._by_check.get(own.spell.check, ())
        }
        described = entries.pop(DESCRIPTION, _PENDING)
        own.spell.answers = entries
        own.spell.description = None if described.error or described.pending else described.answer
        own.spell.description_error = described.error


def _questions_about(name: str, camera: Camera) -> Questions:
    questions = {key: check for key, check in camera.checks.items() if check.about == name}
    check = camera.checks[name]
    if check.describe:
        questions[DESCRIPTION] = Check(question=check.describe, timeout=check.timeout)
    return questions


def _longest_wait(own: Inquiry, close_up: CloseUp) -> float:
    return _FOR_A_REPEAT if close_up.urgency is Urgency.REPEAT and not own.running else math.inf


def _room_among(waiting: list[Inquiry]) -> int:
    """Return how many of the last ones fit into the queue. Those of one frame share its bytes."""
    sizes: dict[Image, int] = {}
    for count, own in enumerate(reversed(waiting[-MOST_WAITING:])):
        for view in (own.spell.best, own.spell.latest):
            image = view.observation.frame.image
            sizes[image] = sizes.get(image) or measure(image)
        if count and sum(sizes.values()) > MOST_BYTES:
            return count
    return min(len(waiting), MOST_WAITING)


def _cancel(own: Inquiry) -> None:
    if own.running:
        own.running.cancel.set()
