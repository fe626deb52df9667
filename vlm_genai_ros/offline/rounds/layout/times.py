"""Stamps as dates or, where they are none, as seconds into their source."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from vlm_genai_ros.core.frames import SECOND, YEAR_2000
from vlm_genai_ros.offline.rounds.report import Searched


@dataclass(frozen=True)
class Date:
    """A moment in UTC. The page's script writes it again in the reader's own time."""

    iso: str
    text: str


def date(stamp: int, after: int | None = None) -> Date | None:
    """Return a stamp's date. Its text leaves out the day if that is also the day of `after`."""
    if stamp < YEAR_2000:
        return None
    moment = _utc(stamp)
    is_same_day = after is not None and _utc(after).date() == moment.date()
    day = '' if is_same_day else f'{moment.day} {moment:%b %Y}, '
    return Date(f'{moment:%Y-%m-%dT%H:%M:%SZ}', f'{day}{moment:%H:%M:%S} UTC')


def into(stamp: int, source: Searched) -> str:
    """Write how far into a source a stamp is, as a player would show it from a minute on."""
    seconds = round(max(stamp - source.start, 0) / SECOND, 1)
    if seconds < 60:
        return f'{seconds:.1f}\N{NO-BREAK SPACE}s'
    minutes, rest = divmod(int(seconds), 60)
    if minutes < 60:
        return f'{minutes}:{rest:02}\N{NO-BREAK SPACE}min'
    return f'{minutes // 60}:{minutes % 60:02}:{rest:02}\N{NO-BREAK SPACE}h'


def seconds_between(start: int, end: int) -> float:
    """Return the length of a span, to a tenth of a second."""
    return round((end - start) / SECOND, 1)


def end_of(source: Searched) -> int:
    """Return a source's last stamp."""
    return source.start + round(source.seconds * SECOND)


def source_of(stamp: int, sources: Sequence[Searched] | None) -> Searched | None:
    """Return the source that a stamp is from, if only one can be meant."""
    holding = [each for each in sources or () if each.start <= stamp <= end_of(each)]
    return holding[0] if len(holding) == 1 else None


def _utc(stamp: int) -> datetime:
    return datetime.fromtimestamp(stamp // SECOND, timezone.utc)
