"""The top of the page: how many of each, what changed, and what is not known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.frames import YEAR_2000
from vlm_genai_ros.offline.outputs.pages import duration
from vlm_genai_ros.offline.rounds.layout.entries import Entry, is_compared
from vlm_genai_ros.offline.rounds.layout.outcomes import (
    CHANGED,
    NOT_SEEN,
    OUTCOMES,
    SAME,
    UNCOMPARED,
    Outcome,
)
from vlm_genai_ros.offline.rounds.layout.symbols import Kind
from vlm_genai_ros.offline.rounds.layout.words import counted, listed, share
from vlm_genai_ros.offline.rounds.report import THINGS, Report


@dataclass(frozen=True)
class Row:
    """The counts of one kind. A check that found nothing has a `name` and no `kind`."""

    name: str
    kind: Kind | None
    seen: int
    outcomes: Counter[Outcome | None]
    # For each check that is about it, how often it gave each answer in this round.
    answers: dict[str, Counter[str]]


@dataclass(frozen=True)
class Remark:
    """A sentence about how complete the list is."""

    text: str
    is_gap: bool = True


class Summary:
    """The figures and the sentences of one list."""

    def __init__(self, report: Report, entries: Sequence[Entry]) -> None:
        self._report = report
        self._entries = entries
        self._noun = report.kind.removesuffix('s')
        self.is_compared = is_compared(report)
        self.counts = Counter(entry.outcome for entry in entries)
        starts = (source.start for source in report.searched)
        self.started = min((stamp for stamp in starts if stamp >= YEAR_2000), default=None)

    @property
    def outcomes(self) -> list[Outcome]:
        """Those that get a figure. Even a zero is news, except for what could not be compared."""
        shown = (each for each in OUTCOMES if each != UNCOMPARED or self.counts[each])
        # Events have neither earlier answers, nor a line for a thing that was not seen.
        told = (each for each in shown if self._report.kind == THINGS or self.counts[each])
        return list(told) if self.is_compared else []

    @property
    def headline(self) -> str:
        """The one thing to know."""
        if self.is_compared and self._report.kind == THINGS:
            return self._changes()
        found = counted(len(self._entries), self._noun) if self._entries else f'No {self._noun}s'
        return f'{found} in what could be judged' if self._report.problems else found

    @property
    def in_brief(self) -> str:
        """The headline with the other counts, for a terminal."""
        rest = [
            f'{self.counts[each]:,} {each.name.lower()}'
            for each in self.outcomes
            if self.counts[each] and not each.is_change
        ]
        return f'{self.headline} ({", ".join(rest)}).' if rest else f'{self.headline}.'

    @property
    def rows(self) -> list[Row]:
        """A row for each kind, and then for each check that was looked for in vain."""
        by_kind: dict[Kind, list[Entry]] = {}
        for entry in sorted(self._entries, key=lambda entry: entry.kind.name):
            by_kind.setdefault(entry.kind, []).append(entry)
        rows = [_row(kind, own) for kind, own in by_kind.items()]
        told = {kind.check for kind in by_kind} | {check for row in rows for check in row.answers}
        in_vain = [check for check in self._report.checks if check not in told]
        return rows + [Row(check, None, 0, Counter(), {}) for check in in_vain]

    @property
    def remarks(self) -> list[Remark]:
        """How much footage, how many places and how many answers are lacking."""
        return [*self._footage(), *self._places(), *self._answers()]

    def _changes(self) -> str:
        changes = [each for each in OUTCOMES if each.is_change and self.counts[each]]
        if changes:
            return listed(
                _change(each, self.counts[each], is_first=each == changes[0]) for each in changes
            )
        if not self.counts[SAME]:
            return 'Nothing could be compared' if self._entries else 'No things in either round'
        if self.counts[SAME] == len(self._entries) and not any(x.is_gap for x in self.remarks):
            return 'Nothing has changed'
        return 'No change in what could be compared'

    def _footage(self) -> list[Remark]:
        searched = self._report.searched
        recordings = [each for each in searched if each.unjudged_seconds is not None]
        total = sum(each.seconds for each in recordings)
        unjudged = sum(each.unjudged_seconds or 0 for each in recordings)
        remarks = []
        if unjudged and unjudged >= total:
            remarks.append(Remark('All of the footage went unjudged.'))
        elif unjudged:
            part = f'{duration(unjudged)} of {duration(total)} of footage'
            remarks.append(Remark(f'{part} went unjudged, which is {share(unjudged / total)}.'))
        elif self._report.problems:
            remarks.append(Remark('The problems above may have left gaps.'))
        elif recordings:
            remarks.append(Remark('All of the footage was judged.', is_gap=False))
        if len(recordings) < len(searched):
            remarks.append(Remark('Evidence does not say how much the robot could not judge.'))
        return remarks

    def _places(self) -> list[Remark]:
        remarks = []
        if count := self.counts[NOT_SEEN]:
            things = counted(count, 'earlier thing')
            remarks.append(Remark(f'The camera had no good look at the place of {things}.'))
        if count := self.counts[UNCOMPARED]:
            things = counted(count, self._noun)
            remarks.append(Remark(f'{things} of the two rounds had no place to compare.'))
        unplaced = sum(x.was_seen and 'position' not in x.card.fields for x in self._entries)
        if self._report.kind == THINGS and unplaced:
            things = '1 thing has' if unplaced == 1 else f'{unplaced:,} things have'
            risk = 'If the robot passed one of those twice, it is listed twice.'
            remarks.append(Remark(f'{things} no place in this round. {risk}'))
        return remarks

    def _answers(self) -> list[Remark]:
        seen = [entry for entry in self._entries if entry.was_seen]
        answers = [answer for entry in seen for answer in entry.answers]
        remarks = []
        if unknown := sum(answer.is_unknown for answer in answers):
            verb = 'is' if unknown == 1 else 'are'
            part = f'{unknown:,} of {counted(len(answers), "answer")}'
            remarks.append(Remark(f'{part} {verb} unknown, which does not mean no.'))
        elif answers:
            remarks.append(Remark('Every question was answered.', is_gap=False))
        if failed := sum('description_error' in entry.card.fields for entry in seen):
            remarks.append(Remark(f'{counted(failed, self._noun)} could not be described.'))
        return remarks


def _row(kind: Kind, entries: Sequence[Entry]) -> Row:
    seen = [entry for entry in entries if entry.was_seen]
    answers: dict[str, Counter[str]] = {}
    for answer in (answer for entry in seen for answer in entry.answers):
        answers.setdefault(answer.check, Counter())[answer.answer] += 1
    return Row(kind.name, kind, len(seen), Counter(entry.outcome for entry in entries), answers)


def _change(outcome: Outcome, count: int, is_first: bool) -> str:
    subject = counted(count, 'thing') if is_first else f'{count:,}'
    singular, plural = ('has', 'have') if outcome == CHANGED else ('is', 'are')
    return f'{subject} {singular if count == 1 else plural} {outcome.name.lower()}'
