"""Counts the labelled events that a check's state finds, and its false alarms."""

import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.metrics.intervals import Share, rate_interval
from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import EventScores, Interval, MissedEvent
from vlm_genai_ros.offline.labels.ranges import SLACK, Ranges
from vlm_genai_ros.offline.labels.split import widened

# A true alert is not false as well for starting or ending within so many seconds of its label.
_OVERHANG = 1.0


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


def repeated_alerts(track: Track) -> int:
    """Count the alerts that are only about labelled events which had had an alert already."""
    labelled, supporting = track.labels.events(), _supporting(track)
    times, about = [o.time for o in supporting], defaultdict(set)
    for number, (start, end, answer) in enumerate(labelled):
        for o in supporting[bisect_left(times, start - SLACK) : bisect_right(times, end + SLACK)]:
            if o.state == answer:
                about[o.event].add(number)
    repeats, told = 0, set[int]()
    for event in dict.fromkeys(o.event for o in supporting if o.event in about):
        repeats += about[event] <= told
        told |= about[event]
    return repeats


def wrong_alerts(track: Track) -> int:
    """Count the alerts that have labelled frames, of which none has the alert's answer."""
    scored = [o for o in _supporting(track) if o.truth]
    return len({o.event for o in scored} - {o.event for o in scored if not o.is_mistake})


def _supporting(track: Track) -> list[Observation]:
    found = (o for o in track.replayed if o.event and o.state == o.answer != UNKNOWN)
    return sorted(found, key=lambda observation: observation.time)


def _quiet_chunks(track: Track) -> Iterator[tuple[float, bool]]:
    """Yield the chunks in ranges labelled no, and whether each is a false alarm's first.

    An event that goes on for long, through several such ranges, is an alarm in each.
    """
    quiet, counted = Ranges(track.labels.ranges(NO)), set[str | None]()
    right: dict[str | None, list[tuple[float, float]]] = defaultdict(list)
    for o in _supporting(track):
        right[o.event] += [(o.time, o.time)] * (o.truth == YES)
    excused = {event: widened(times, _OVERHANG) for event, times in right.items()}
    for o in track.replayed:
        if o.truth == YES:
            counted.clear()
        elif o.truth == NO and o.time in quiet:
            is_wrong = o.state == o.answer == YES and o.time not in excused.get(o.event, ())
            yield o.time, is_wrong and o.event not in counted
            counted.update([o.event] * is_wrong)
