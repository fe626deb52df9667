"""The spells of a check that gives no boxes: one for as long as its state is yes, or a choice."""

from collections.abc import Collection
from dataclasses import replace

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import NO, UNKNOWN, CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.spell import Observation, Spell, Support


class StateSpells:
    """See `tracker.Spells`."""

    def __init__(self, check: str) -> None:
        self._check = check
        self._by_state: dict[str, Spell] = {}

    @property
    def spells(self) -> list[Spell]:
        """See `tracker.Spells`."""
        return list(self._by_state.values())

    @property
    def doubted(self) -> list[Spell]:
        """See `tracker.Spells`. Without boxes, second opinions are about frames."""
        return []

    def follow(self, frame: Frame, entry: CheckAnswer, camera: Camera) -> CheckAnswer:
        """See `tracker.Spells`. Checks that catch up see frames faster than time passes."""
        for spell in self.spells:
            if spell.left is not None:
                spell.absent = max(spell.absent, (frame.time - spell.left) / SECOND)
        return entry

    def decide(self, spell: Spell, models: CheckAnswer, camera: Camera) -> list[Spell]:
        """See `tracker.Spells`."""
        return []

    def observe(self, observation: Observation, camera: Camera) -> list[Spell]:
        """See `tracker.Spells`. A spell is ready once the check's state agrees."""
        entry = observation.record.answers[self._check]
        for spell in self.spells:
            if spell.id and spell.left is None and entry.state != spell.state:
                spell.left = observation.frame.time
        if entry.answer != UNKNOWN or entry.is_faint:
            self.remove([x for x in self.spells if x.state != entry.answer and not x.id])
        has_choices = camera.checks[self._check].choices
        if entry.answer == UNKNOWN or (entry.answer == NO and not has_choices):
            return []
        rank = (entry.probability_of(entry.answer) or 0.0, entry.lead or 0.0)
        support = Support(observation, entry, rank)
        if entry.answer not in self._by_state:
            self._by_state[entry.answer] = Spell.begin(camera.name, self._check, support)
        spell = self._by_state[entry.answer]
        if not spell.id or entry.state == spell.state:
            spell.add(support)
        return [spell] if not spell.id and entry.state == spell.state else []

    def missing(self, now: float) -> list[Spell]:
        """See `tracker.Spells`."""
        return []

    def with_events(self, entry: CheckAnswer) -> CheckAnswer:
        """See `tracker.Spells`. It is the event of its state, or else the one seen last."""
        events = (spell for spell in self.spells if spell.id)
        own = max(events, key=lambda spell: (spell.state == entry.state, spell.seen), default=None)
        return replace(entry, event=own.id) if own else entry

    def state_of(self, spell: Spell, state: str) -> str:
        """See `tracker.Spells`."""
        return state

    def place(self, due: Collection[Spell]) -> None:
        """See `tracker.Spells`. Without a box, there is no place."""

    def remove(self, spells: Collection[Spell]) -> None:
        """See `tracker.Spells`."""
        for spell in spells:
            del self._by_state[spell.state]
