"""Counts the labelled events that a check's state finds, and its false alarms."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.evaluation.metrics.intervals import Share, rate_interval
from vlm_genai_ros.evaluation.metrics.sample import Sample
from vlm_genai_ros.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.evaluation.metrics.tracks import Track
from vlm_genai_ros.evaluation.scores import EventScores, Interval, MissedEvent
from vlm_genai_ros.labels.ranges import SLACK, Ranges


@dataclass(frozen=True)
class FalseAlarms:
    """The alarms in so many `seconds` labelled no. A check with choices has none of these."""

    count: int | None = None
    seconds: float | None = None
    per_hour: float | None = None
    interval: Interval | None = None


def found_events(
    tracks: Sequence[Track], stretches: Stretches, live: bool
) -> tuple[EventScores, Interval | None]:
    """Return the scores of replay or of the live estimate, and the interval of their recall."""
    delays, missed = [], []
    found, total = np.zeros((2, max(stretches.count, 1), 1))
    for track in tracks:
        observations = sorted(track.live if live else track.replayed, key=lambda o: o.time)
        times = [o.time for o in observations]
        for start, end, answer in track.labels.events():
            inside = observations[
                bisect_left(times, start - SLACK) : bisect_right(times, end + SLACK)
            ]
            known = min((o.known_at for o in inside if o.state == answer), default=None)
            stretch = stretches.of(track, (start + end) / 2)
            total[stretch] += 1
            if known is None:
                missed.append(MissedEvent(track.stream, start, end))
            else:
                found[stretch] += 1
                delays.append(max(known - start, 0))
    recall, delay = Share(found, total), statistics.fmean(delays) if delays else None
    return EventScores(len(delays) + len(missed), recall.value, delay, missed), recall.interval()


def false_alarms(tracks: Sequence[Track], sample: Sample) -> FalseAlarms:
    """Count the alarms in the time that is labelled no, and in which frames came."""
    if sample.choices:
        return FalseAlarms()
    counts, chances = np.zeros((2, max(sample.stretches.count, 1)))
    seconds = sum((track.labels.seconds_watched(NO) for track in tracks), 0.0)
    for track in tracks:
        for time, is_alarm in _quiet_chunks(track):
            stretch = sample.stretches.of(track, time)
            counts[stretch] += is_alarm
            chances[stretch] += 1
    count = int(counts.sum())
    if not (seconds and chances.any()):
        return FalseAlarms(count, seconds)
    hours = chances * seconds / 3600 / chances.sum()
    return FalseAlarms(count, seconds, 3600 * count / seconds, rate_interval(counts, hours))


def _quiet_chunks(track: Track) -> Iterator[tuple[float, bool]]:
    """Yield the chunks in ranges labelled no. One alarm is an unbroken row of the state yes."""
    quiet, counted = Ranges(track.labels.ranges(NO)), False
    for o in track.replayed:
        counted = counted and o.state == YES and o.truth != YES
        if o.truth == NO and o.time in quiet:
            is_alarm = o.state == o.answer == YES and not counted
            counted = counted or is_alarm
            yield o.time, is_alarm
