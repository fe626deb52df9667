"""Scores one check's answers against its labels."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.evaluation.labels import Label, within

Range = tuple[float, float]


@dataclass
class Observation:
    """One chunk's answer to one check. Times are seconds from the stream's first frame."""

    times: Sequence[float]
    answer: str
    state: str
    # When the robot would have had the answer. Replay has it at once.
    known_at: float
    truth: str | None = None
    note: str = ''
    thumbnails: Sequence[bytes] = ()

    @property
    def is_mistake(self) -> bool:
        """Whether it is scored, and not right."""
        return self.truth is not None and self.answer != self.truth


@dataclass
class Track:
    """One check on one camera of one source."""

    stream: str
    labels: Sequence[Label]
    duration: float = 0.0
    replayed: list[Observation] = field(default_factory=list)
    live: list[Observation] = field(default_factory=list)

    def truth(self, times: Sequence[float]) -> str | None:
        """Return the label that all these times share. A chunk across a boundary has none."""
        found = {
            frozenset(label.answer for label in self.labels if label.covers(time))
            for time in times
        }
        answers = found.pop() if len(found) == 1 else frozenset()
        return next(iter(answers)) if len(answers) == 1 else None

    def ranges(self, answer: str) -> list[Range]:
        """Return the recorded times with this label. Ranges that touch are one."""
        merged: list[Range] = []
        for label in sorted(self.labels, key=lambda label: label.start):
            if label.answer == answer and within(label.start, 0, self.duration):
                joins = bool(merged) and label.start <= merged[-1][1]
                start, end = merged.pop() if joins else (label.start, label.start)
                merged.append((start, max(end, min(label.end, self.duration))))
        return merged


def score(tracks: Sequence[Track]) -> dict[str, Any]:
    """Return a check's figures over all its tracks. One with nothing to count is None."""
    scored = [o for track in tracks for o in track.replayed if o.truth]
    positives = sum(o.truth == YES for o in scored)
    hits = sum(o.truth == o.answer == YES for o in scored)
    alarms = sum(_false_alarms(track) for track in tracks)
    quiet = sum(end - start for track in tracks for start, end in track.ranges(NO))
    return {
        'chunks': len(scored),
        'accuracy': _share(sum(o.answer == o.truth for o in scored), len(scored)),
        'precision': _share(hits, sum(o.answer == YES for o in scored)),
        'recall': _share(hits, positives),
        'unknown_rate': _share(sum(o.answer == UNKNOWN for o in scored), len(scored)),
        'always_yes_accuracy': _share(positives, len(scored)),
        **_events(tracks, live=False),
        'false_alarms': alarms,
        'false_alarms_per_hour': _share(3600 * alarms, quiet),
        'live': _events(tracks, live=True),
    }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _events(tracks: Sequence[Track], live: bool) -> dict[str, Any]:
    delays, missed = [], []
    for track in tracks:
        alarms = [o for o in (track.live if live else track.replayed) if o.state == YES]
        for start, end in track.ranges(YES):
            found = next((o for o in alarms if within(o.times[-1], start, end)), None)
            if found:
                delays.append(max(found.known_at - start, 0))
            else:
                missed.append({'source': track.stream, 'start': start, 'end': end})
    return {
        'events': len(delays) + len(missed),
        'event_recall': _share(len(delays), len(delays) + len(missed)),
        'time_to_detect_s': statistics.fmean(delays) if delays else None,
        'missed_events': missed,
    }


def _false_alarms(track: Track) -> int:
    """Count each unbroken stretch of the state yes that a wrong yes is part of."""
    count, counted = 0, False
    for observation in track.replayed:
        if observation.state != YES or observation.truth == YES:
            counted = False
        elif observation.truth == NO and observation.answer == YES and not counted:
            count, counted = count + 1, True
    return count
