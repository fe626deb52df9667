"""Lays out when each thing was in view, source by source."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlm_genai_ros.offline.rounds.layout.entries import Entry
from vlm_genai_ros.offline.rounds.layout.symbols import Kind
from vlm_genai_ros.offline.rounds.layout.times import end_of
from vlm_genai_ros.offline.rounds.report import Report, Searched

# The share of a row that one digit of a bar's number takes on a phone.
_DIGIT = 0.024
# A row that would need more lanes has no numbers, and its bars may overlap.
_MOST_LANES = 8


@dataclass(frozen=True)
class Bar:
    """`start` and `length` are shares of the timeline. Bars of one lane never touch."""

    entry: Entry
    start: float
    length: float
    lane: int


@dataclass(frozen=True)
class Row:
    """The bars of one kind."""

    kind: Kind
    bars: Sequence[Bar]
    lanes: int

    @property
    def is_crowded(self) -> bool:
        """Whether there is no room for numbers."""
        return self.lanes > _MOST_LANES


@dataclass(frozen=True)
class Timeline:
    """`ticks` are the stamps of its start, its middle and its end."""

    source: Searched
    rows: Sequence[Row]
    ticks: tuple[int, int, int]


def timelines_of(report: Report, entries: Sequence[Entry]) -> list[Timeline]:
    """Return a timeline for each source in which something was found."""
    timelines = []
    for source in report.searched:
        own = [entry for entry in entries if entry.card.source is source]
        if not own:
            continue
        end = max(end_of(source), *(entry.card.span[1] for entry in own))
        kinds = sorted({entry.kind for entry in own}, key=lambda kind: kind.name)
        rows = [_row([x for x in own if x.kind == kind], source.start, end) for kind in kinds]
        timelines.append(Timeline(source, rows, (source.start, (source.start + end) // 2, end)))
    return timelines


def _row(entries: Sequence[Entry], first: int, last: int) -> Row:
    whole = max(last - first, 1)
    bars = []
    # Where each lane is free from.
    free: list[float] = []
    for entry in sorted(entries, key=lambda entry: entry.card.span):
        start, end = (max(stamp - first, 0) / whole for stamp in entry.card.span)
        label = _DIGIT * (len(str(entry.number)) + 1)
        # A number at the very end moves left, to stay on the page.
        left = min(start, 1 - label)
        lane = next((n for n, taken in enumerate(free) if taken <= left), len(free))
        free[lane : lane + 1] = [max(end, left + label)]
        bars.append(Bar(entry, start, end - start, lane))
    return Row(entries[0].kind, bars, len(free))
