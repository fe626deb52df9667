"""Sorts the cards under headings: by their outcome, and then by their source."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.offline.rounds.layout.entries import Entry
from vlm_genai_ros.offline.rounds.layout.outcomes import OUTCOMES, Outcome
from vlm_genai_ros.offline.rounds.report import Report, Searched


@dataclass(frozen=True)
class Section:
    """The entries with one outcome. Those of an earlier round have no source."""

    outcome: Outcome | None
    by_source: dict[Searched | None, list[Entry]]

    @property
    def is_change(self) -> bool:
        """Whether it belongs above the map."""
        return bool(self.outcome and self.outcome.is_change)

    @property
    def count(self) -> int:
        """How many entries it has."""
        return sum(map(len, self.by_source.values()))


def sections_of(report: Report, entries: Sequence[Entry]) -> list[Section]:
    """Return those that have entries, the most pressing first."""
    sections = []
    for outcome in (*OUTCOMES, None):
        by_source: dict[Searched | None, list[Entry]] = {source: [] for source in report.searched}
        for entry in entries:
            if entry.outcome == outcome:
                by_source.setdefault(entry.card.source, []).append(entry)
        sections.append(Section(outcome, {key: own for key, own in by_source.items() if own}))
    return [section for section in sections if section.count]
