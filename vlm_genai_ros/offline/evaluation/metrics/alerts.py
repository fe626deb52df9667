"""Matches a check's alerts with the labelled events. One alert finds one event."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.bootstrap import Share
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import EventScores, MissedEvent
from vlm_genai_ros.offline.labels.ranges import SLACK


@dataclass(frozen=True)
class LabelledEvent:
    """A range labelled yes or with a choice, and what came of it."""

    start: float
    end: float
    # Seconds until its own alert. None if it got none.
    delay: float | None
    # Whether it was seen only by an alert that had found an earlier event.
    is_merged: bool


@dataclass
class Matching:
    """One track's labelled events, and the ids of its alerts by what they were."""

    track: Track
    events: list[LabelledEvent] = field(default_factory=list)
    alerts: set[str] = field(default_factory=set)
    repeated: set[str] = field(default_factory=set)
    wrong: set[str] = field(default_factory=set)
    unlabelled: set[str] = field(default_factory=set)


def match(track: Track, observations: Sequence[Observation]) -> Matching:
    """Give each labelled event the first alert in it that has not found an earlier one."""
    alert_of = {o: alert for o in observations if (alert := track.alert_of(o))}
    alerting = sorted(alert_of, key=lambda o: o.time)
    times = [o.time for o in alerting]
    matching = Matching(track)
    finders: set[str] = set()
    in_events: set[str] = set()
    among_several: set[str] = set()
    for start, end, answer in track.labels.events():
        inside = alerting[bisect_left(times, start - SLACK) : bisect_right(times, end + SLACK)]
        agreeing = [o for o in inside if o.answer == answer]
        in_events.update(alert_of[o] for o in agreeing)
        if any(len(o.boxes) > 1 for o in inside):
            # The range has several things, and each is due its own alert.
            among_several.update(alert_of[o] for o in agreeing)
        free = (o for o in agreeing if alert_of[o] not in finders)
        if first := min(free, key=lambda o: o.known_at, default=None):
            finders.add(alert_of[first])
        delay = max(first.known_at - start, 0) if first else None
        is_merged = bool(agreeing) and not first
        matching.events.append(LabelledEvent(start, end, delay=delay, is_merged=is_merged))

    labelled = {alert for o in alerting if o.truth for alert in _alerts_in(o)}
    right = in_events | {x for o in alerting if o.truth == o.answer for x in _alerts_in(o)}
    matching.alerts = {alert for o in observations for alert in _alerts_in(o)}
    matching.repeated = in_events - finders - among_several
    matching.wrong = labelled - right
    matching.unlabelled = matching.alerts - labelled - right
    return matching


def _alerts_in(observation: Observation) -> set[str]:
    return set(filter(None, [observation.event, *(box.event for box in observation.boxes)]))


def event_scores(matchings: Sequence[Matching]) -> EventScores:
    """Add up the events of all tracks."""
    events = [event for matching in matchings for event in matching.events]
    delays = [event.delay for event in events if event.delay is not None]
    return EventScores(
        events=len(events),
        event_recall=len(delays) / len(events) if events else None,
        time_to_detect_s=statistics.fmean(delays) if delays else None,
        missed_events=[
            MissedEvent(matching.track.stream, event.start, event.end)
            for matching in matchings
            for event in matching.events
            if event.delay is None
        ],
        merged_events=sum(event.is_merged for event in events),
    )


def event_recall(matchings: Sequence[Matching], stretches: Stretches) -> Share:
    """Count the events that were found, each in the stretch that holds its middle."""
    found = np.zeros((max(stretches.count, 1), 1))
    labelled = np.zeros_like(found)
    for matching in matchings:
        for event in matching.events:
            stretch = stretches.of(matching.track, (event.start + event.end) / 2)
            labelled[stretch] += 1
            if event.delay is not None:
                found[stretch] += 1
    return Share(part=found, whole=labelled)
