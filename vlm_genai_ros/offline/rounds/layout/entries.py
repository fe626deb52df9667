"""The cards of a list, each with its number and what the page says about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.record import YES
from vlm_genai_ros.core.thing import MISSING, NOT_SEEN
from vlm_genai_ros.offline.rounds.layout.answers import Answer, answers_of
from vlm_genai_ros.offline.rounds.layout.outcomes import (
    Difference,
    Outcome,
    differences,
    outcome_of,
)
from vlm_genai_ros.offline.rounds.layout.symbols import Kind, kinds_of
from vlm_genai_ros.offline.rounds.report import Card, Report


@dataclass(frozen=True, eq=False)
class Entry:
    """`number` counts from 1, as the pictures' files and the spreadsheet's rows do."""

    number: int
    card: Card
    kind: Kind
    outcome: Outcome | None
    answers: Sequence[Answer]
    differences: Sequence[Difference]

    @property
    def is_change(self) -> bool:
        """Whether it is missing, new or changed."""
        return bool(self.outcome and self.outcome.is_change)

    @property
    def was_seen(self) -> bool:
        """Whether this round saw it. If not, its answers are those of an earlier one."""
        return self.card.fields.get('change') not in (MISSING, NOT_SEEN)

    @property
    def title(self) -> str:
        """What a mark or a bar that stands for it is called."""
        outcome = f', {self.outcome.name.lower()}' if self.outcome else ''
        return f'{self.number}. {self.kind.name}{outcome}'


def entries_of(report: Report) -> list[Entry]:
    """Return an entry for each card, in the list's order."""
    kinds = kinds_of(map(_check_and_choice, report.cards))
    compared = is_compared(report)
    return [
        Entry(
            number=number,
            card=card,
            kind=kinds[_check_and_choice(card)],
            outcome=outcome_of(card, compared),
            answers=answers_of(card),
            differences=differences(card),
        )
        for number, card in enumerate(report.cards, 1)
    ]


def is_compared(report: Report) -> bool:
    """Say whether it has changes to tell. A robot's evidence brings its own."""
    has_changes = any('change' in card.fields for card in report.cards)
    return report.compared_with is not None or has_changes


def _check_and_choice(card: Card) -> tuple[str, str]:
    state = card.fields['state']
    return card.fields['check'], '' if state in (YES, MISSING) else state
