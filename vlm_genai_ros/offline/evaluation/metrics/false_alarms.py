"""Counts a check's alarms in the time that is labelled no, and gives their hourly rate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from vlm_genai_ros.core.record import NO, YES
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import ENDS
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Track
from vlm_genai_ros.offline.evaluation.scores import Interval
from vlm_genai_ros.offline.labels.ranges import Range, Ranges

# Seconds by which a right alert may start before its label, or end after it. A thing comes into
# view gradually, so the ends of a label are not exact.
_OVERHANG = 1.0
_HOUR = 3600


@dataclass(frozen=True)
class FalseAlarms:
    """The alarms in so many `seconds` labelled no. A check with choices has none of these."""

    count: int | None = None
    seconds: float | None = None
    per_hour: float | None = None
    interval: Interval | None = None


def false_alarms(tracks: Sequence[Track], stretches: Stretches) -> FalseAlarms:
    """Count the alarms in the time that is labelled no, and in which frames came."""
    alarms = np.zeros(max(stretches.count, 1))
    chunks = np.zeros_like(alarms)
    for track in tracks:
        for time, is_alarm in _quiet_chunks(track):
            stretch = stretches.of(track, time)
            chunks[stretch] += 1
            if is_alarm:
                alarms[stretch] += 1
    count = int(alarms.sum())
    seconds = sum((track.labels.seconds_watched(NO) for track in tracks), 0.0)
    if not (seconds and chunks.any()):
        return FalseAlarms(count=count, seconds=seconds)
    hours = chunks / chunks.sum() * seconds / _HOUR
    return FalseAlarms(
        count=count,
        seconds=seconds,
        per_hour=_HOUR * count / seconds,
        interval=rate_interval(alarms, hours),
    )


def rate_interval(counts: np.ndarray, hours: np.ndarray) -> Interval:
    """Return the exact Poisson interval of a rate, widened where the counts come in bursts.

    The bootstrap cannot give this one. A rate has no upper bound, so there is no stretch that is
    "all wrong" to imagine, and a recording without an alarm would promise that none ever comes.
    """
    burst = _burst_size(counts, hours)
    bursts = counts.sum() / burst
    low = stats.gamma.ppf(ENDS[0], bursts) if bursts else 0
    high = stats.gamma.ppf(ENDS[1], bursts + 1)
    return [float(end * burst / hours.sum()) for end in (low, high)]


def _burst_size(counts: np.ndarray, hours: np.ndarray) -> float:
    """Return how many times more the stretches' counts vary than independent alarms would."""
    total = counts.sum()
    if not total:
        return 1.0
    expected = total * hours / hours.sum()
    freedom = max(int(np.count_nonzero(hours)) - 1, 1)
    variance = ((counts - expected) ** 2).sum() * (freedom + 1) / freedom
    if variance <= total:
        return 1.0
    # Student's allowance, since the variance is itself an estimate.
    allowance = (stats.t.ppf(ENDS[0], freedom) / stats.norm.ppf(ENDS[0])) ** 2
    return float(variance / total * allowance)


def _quiet_chunks(track: Track) -> Iterator[tuple[float, bool]]:
    """Yield the time of each chunk in a range labelled no, and whether an alarm starts there.

    An alert that goes on for long, through several such ranges, is an alarm in each.
    """
    quiet = Ranges(track.labels.ranges(NO))
    excused = _near_right_frames(track)
    counted: set[str] = set()
    for o in track.replayed:
        if o.truth == YES:
            counted.clear()
        elif o.truth == NO and o.time in quiet:
            alert = track.alert_of(o)
            if alert and alert not in counted and o.time not in excused.get(alert, ()):
                counted.add(alert)
                yield o.time, True
            else:
                yield o.time, False


def _near_right_frames(track: Track) -> dict[str, Ranges]:
    """Return for each alert the times around its frames that are labelled yes."""
    around: dict[str, list[Range]] = defaultdict(list)
    for o in track.replayed:
        if (alert := track.alert_of(o)) and o.truth == YES:
            around[alert].append((o.time - _OVERHANG, o.time + _OVERHANG))
    return {alert: Ranges(ranges) for alert, ranges in around.items()}
