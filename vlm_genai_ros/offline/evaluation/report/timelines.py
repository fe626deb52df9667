"""The bars of the report's timelines. None grows with the length of a recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from vlm_genai_ros.offline.evaluation.metrics.tracks import Track

# About two pixels each on a laptop. More bars of one kind than columns could not be seen.
_COLUMNS = 600


class Bar(NamedTuple):
    """A range of seconds, with the answer that colours it."""

    start: float
    end: float
    word: str = ''


@dataclass(frozen=True)
class Row:
    """The labels, or one run's states with its alerts and its wrong answers."""

    name: str
    bars: list[Bar]
    alerts: list[Bar] = field(default_factory=list)
    mistakes: list[Bar] = field(default_factory=list)


@dataclass(frozen=True)
class Timeline:
    """One camera of one recording."""

    track: Track
    rows: list[Row]


def timelines(runs: Mapping[str, Sequence[Track]]) -> list[Timeline]:
    """Return those of one check, from each run's tracks."""
    found: dict[tuple[str, str], Timeline] = {}
    for name, tracks in runs.items():
        for track in tracks:
            if not track.labels.duration:
                continue
            if track.key not in found:
                found[track.key] = Timeline(track, rows=[_label_row(track)])
            found[track.key].rows.append(_run_row(name, track))
    return list(found.values())


def _label_row(track: Track) -> Row:
    duration = track.labels.duration
    bars = [
        Bar(start, min(end, duration), word)
        for word, ranges in track.labels.labelled.items()
        for start, end in ranges
    ]
    return Row('Labels', bars=_thinned(bars, duration))


def _run_row(name: str, track: Track) -> Row:
    duration = track.labels.duration
    mistakes = [Bar(o.time, o.time) for o in track.scored if o.error]
    return Row(
        name,
        bars=_thinned(_states(track), duration),
        alerts=_thinned(_alerts(track), duration),
        mistakes=_thinned(mistakes, duration),
    )


def _states(track: Track) -> list[Bar]:
    """Return each row of equal states, from when it was known until the next one was."""
    ordered = sorted(track.replayed, key=lambda o: o.known_at)
    firsts = [next(row) for _, row in groupby(ordered, key=lambda o: o.state)]
    ends = [*(o.known_at for o in firsts[1:]), track.labels.duration]
    return [
        Bar(o.known_at, max(o.known_at, end), o.state)
        for o, end in zip(firsts, ends, strict=False)
    ]


def _alerts(track: Track) -> list[Bar]:
    """Return each alert, from its first answer to its last."""
    bars: dict[str, Bar] = {}
    for o in sorted(track.replayed, key=lambda o: o.time):
        if alert := track.alert_of(o):
            start = bars[alert].start if alert in bars else o.time
            bars[alert] = Bar(start, o.time)
    return list(bars.values())


def _thinned(bars: Iterable[Bar], duration: float) -> list[Bar]:
    """Keep one bar of each kind among those that start in the same column: the last."""
    kept = {}
    for bar in sorted(bars):
        if 0 <= bar.start <= duration:
            kept[int(_COLUMNS * bar.start / duration), bar.word] = bar
    return sorted(kept.values())
