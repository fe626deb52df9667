"""One followed thing: its track, its own state, and its spells."""

from collections import deque
from dataclasses import dataclass, field

from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.known import Visit
from vlm_genai_ros.things.opinions import Opinion
from vlm_genai_ros.things.spell import Spell, Support
from vlm_genai_ros.things.support import is_enough
from vlm_genai_ros.things.tracks import Track

# The ids of so many events are kept, for a thing that changes its choice all day in one view.
_MOST_EVENTS = 100
# So many things are remembered as having been seen beside it.
_MOST_NEIGHBOURS = 200


@dataclass(eq=False)
class Followed:
    """Its state changes as a check's does, when answers in a row add up to enough support."""

    track: Track
    # By state. With choices, one event may not have ended yet when the next starts.
    spells: dict[str, Spell] = field(default_factory=dict)
    state: str = UNKNOWN
    # Frames in a row that lack it, and whether the last had at least a faint box for it.
    misses: int = 0
    is_faint: bool = False
    # The choice or the yes that waits for the model's opinion, and the latest such opinion.
    in_doubt: str = ''
    opinion: Opinion | None = None
    # Whether it went out of view for good while it waited.
    has_left: bool = False
    # The id of its first event, and that of the known thing that it is taken for.
    key: str = ''
    thing: str = ''
    # Whether that rests only on a guess at its place.
    is_guess: bool = False
    # The tracks that were seen beside it, and once those have ended, their things.
    beside: set['Followed'] = field(default_factory=set)
    other_things: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_NEIGHBOURS))
    _events: dict[str, None] = field(default_factory=dict)
    _first_seen: int = 0
    _answer: str = UNKNOWN
    _streak: float = 0.0
    _was_sure: bool = False

    @property
    def events(self) -> list[Spell]:
        """Its open events, the one of its present state last."""
        events = (spell for spell in self.spells.values() if spell.id)
        return sorted(events, key=lambda spell: spell.state == self.state)

    @property
    def event_id(self) -> str | None:
        """The id of its present event, if it has one."""
        return self.events[-1].id if self.events else None

    @property
    def doubted(self) -> Spell | None:
        """The spell that would be an event, if the scout were sure."""
        return self.spells.get(self.in_doubt)

    def weigh(self, answer: str, weight: float, is_sure: bool) -> None:
        """Let a frame that shows it move its state, or put it in doubt."""
        if answer != self._answer:
            self._start_over()
        self._answer = answer
        self._streak += weight
        self.misses = 0
        if is_enough(self._streak) or self.in_doubt:
            # A sure frame outweighs the doubtful ones that follow it.
            self._settle(answer, is_sure or self._was_sure or answer == self.state)
        self._was_sure |= is_sure

    def add(self, camera: str, check: str, support: Support) -> Spell | None:
        """Take the frame that was weighed. Return the spell that is now ready to be an event."""
        answer = support.entry.answer
        self.spells = {s: x for s, x in self.spells.items() if x.id or s == answer}
        if answer not in self.spells:
            self.spells[answer] = Spell.begin(camera, check, support)
        spell = self.spells[answer]
        if not spell.id or answer == self.state:
            spell.add(support)
        return spell if not spell.id and answer == self.state else None

    def decide(self, opinion: Opinion) -> Spell | None:
        """Take the model's opinion of the doubted spell. Return it if it is to be an event."""
        spell = self.spells[self.in_doubt]
        if not spell.id:
            del self.spells[self.in_doubt]
        self.opinion = opinion
        self._start_over()
        if opinion.verdict is None:
            return None
        self.state = opinion.verdict
        if opinion.verdict in self.spells:
            return None
        if spell.id:
            # That event goes on until its release, beside the one for the model's choice.
            spell = Spell.begin(spell.camera, spell.check, spell.latest)
        spell.state = opinion.verdict
        self.spells[opinion.verdict] = spell
        return spell

    def end(self, spell: Spell) -> None:
        """Forget an event, and any doubt about it."""
        del self.spells[spell.state]
        if self.in_doubt == spell.state:
            self._start_over()

    def miss(self, is_faint: bool) -> None:
        """Take a frame that lacks it, or has only a faint box for it."""
        self.misses += 1
        self.is_faint = is_faint
        if not is_faint:
            self._streak = 0.0
            self._was_sure = False

    def note_new_events(self) -> None:
        """Take note of events that have just started."""
        for spell in self.events:
            if not self.key:
                self.key = spell.id
                self._first_seen = spell.first.stamp
            self._events[spell.id] = None
        while len(self._events) > _MOST_EVENTS:
            del self._events[next(iter(self._events))]

    def visit(self, estimate: Estimate, is_guess: bool) -> Visit:
        """Return what it says about its thing."""
        best = max(self.events, key=lambda spell: spell.best.rank)
        return Visit(
            estimate=estimate,
            is_guess=is_guess,
            state=self.events[-1].state,
            events=tuple(self._events),
            first_seen=self._first_seen,
            last_seen=self.events[-1].last.stamp,
            box=best.best.entry.box or (),
            picture=best.evidence,
            rank=best.best.rank,
            answers=dict(best.answers),
            description=best.description,
        )

    def _settle(self, answer: str, is_sure: bool) -> None:
        self.in_doubt = '' if is_sure else answer
        if is_sure:
            self.state = answer

    def _start_over(self) -> None:
        self._streak = 0.0
        self._was_sure = False
        self.in_doubt = ''
