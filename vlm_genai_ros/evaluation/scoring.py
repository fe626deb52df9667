"""Scores one check's answers against its labels."""

import statistics
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.evaluation.intervals import Interval, Share, difference, rate_interval
from vlm_genai_ros.evaluation.labels import SLACK
from vlm_genai_ros.evaluation.sample import Sample
from vlm_genai_ros.evaluation.stretches import Stretches
from vlm_genai_ros.evaluation.tracks import MODEL, NOBODY, SCOUT, Ranges, Track
from vlm_genai_ros.evaluation.tuning import Tuning, tune


class Scored:
    """A check's tracks in one run. With the run's `threshold`, a better one is looked for."""

    def __init__(self, tracks: Sequence[Track], threshold: float | None = None) -> None:
        self.tracks = tracks
        self.sample = Sample(tracks)
        self.tuning: Tuning | None = None
        if threshold is not None and not self.sample.choices:
            self.tuning = tune(self.sample, threshold)
        self.is_retuned = bool(self.tuning and self.tuning.helps)
        # The answers that stand for the run at its best threshold.
        self.best = self.tuning.held_out if self.tuning and self.is_retuned else self.sample.answer
        self.figures = self._figures()

    def _figures(self) -> dict[str, Any]:
        tracks, sample = self.tracks, self.sample
        shares = sample.shares()
        auc, auc_interval = sample.auc()
        events, events_interval = _events(tracks, sample.stretches, live=False)
        live, live_interval = _events(tracks, sample.stretches, live=True)
        alarms, alarms_interval = _false_alarms(tracks, sample)
        truths = Counter(o.truth for o in sample.observations)
        unknown = sum(o.answer == UNKNOWN for o in sample.observations)
        return {
            'chunks': len(sample),
            'stretches': sample.stretches.count,
            **{name: share.value for name, share in shares.items()},
            'auc': auc,
            'unknown_rate': _share(unknown, len(sample)),
            **{
                f'always_{word}_accuracy': _share(
                    truths[word], 0 if sample.choices else len(sample)
                )
                for word in (YES, NO)
            },
            'baseline': self._baseline(),
            'confusion': sample.confusion(),
            'best_threshold': self.tuning.threshold if self.tuning else None,
            'held_out': self._held_out(),
            **events,
            **alarms,
            'live': live,
            'intervals': {
                **{name: share.interval() for name, share in shares.items()},
                'auc': auc_interval,
                'event_recall': events_interval,
                'live.event_recall': live_interval,
                'false_alarms_per_hour': alarms_interval,
            },
            **_provenance(tracks),
        }

    def _held_out(self) -> dict[str, Any] | None:
        if not self.tuning:
            return None
        shares = self.sample.shares(self.tuning.held_out)
        return {
            **{name: share.value for name, share in shares.items()},
            'intervals': {name: share.interval() for name, share in shares.items()},
        }

    def _baseline(self) -> dict[str, Any] | None:
        """Compare the run, at its best threshold, with always giving the commonest answer."""
        sample, commonest = self.sample, self.sample.commonest()
        constant = sample.shares(np.full(len(sample), commonest))['accuracy']
        if not (gain := difference(sample.shares(self.best)['accuracy'], constant)):
            return None
        return {
            'answer': sample.words[commonest],
            'accuracy': constant.value,
            'p_value': gain.p_value,
            'beaten': {1: True, -1: False}.get(gain.sign()),
        }


def score(tracks: Sequence[Track]) -> dict[str, Any]:
    """Return a check's figures over all its tracks. One with nothing to count is None."""
    return Scored(tracks).figures


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _provenance(tracks: Sequence[Track]) -> dict[str, Any]:
    """Say who answered, and which labelled chunks were added or left out."""
    deciders = Counter(
        NOBODY if o.answer == UNKNOWN else o.by for track in tracks for o in track.replayed
    )
    audits = [agreed for track in tracks for agreed in track.audits]
    return {
        'decided_by': {who: deciders[who] for who in (SCOUT, MODEL, NOBODY)},
        'audits': len(audits),
        'audit_agreement': _share(sum(audits), len(audits)),
        'extra_chunks': sum(len(track.extra) for track in tracks),
        'teaching_chunks': sum(
            any(time in track.kept_out for time in o.times)
            for track in tracks
            for o in track.replayed
        ),
    }


def _events(
    tracks: Sequence[Track], stretches: Stretches, live: bool
) -> tuple[dict[str, Any], Interval | None]:
    delays, missed = [], []
    found, total = np.zeros((2, max(stretches.count, 1), 1))
    for track in tracks:
        observations = sorted(track.live if live else track.replayed, key=lambda o: o.time)
        times = [o.time for o in observations]
        for start, end, answer in track.events():
            inside = observations[
                bisect_left(times, start - SLACK) : bisect_right(times, end + SLACK)
            ]
            known = min((o.known_at for o in inside if o.state == answer), default=None)
            stretch = stretches.of(track, (start + end) / 2)
            total[stretch] += 1
            if known is None:
                missed.append({'source': track.stream, 'start': start, 'end': end})
            else:
                found[stretch] += 1
                delays.append(max(known - start, 0))
    recall = Share(found, total)
    return {
        'events': len(delays) + len(missed),
        'event_recall': recall.value,
        'time_to_detect_s': statistics.fmean(delays) if delays else None,
        'missed_events': missed,
    }, recall.interval()


def _false_alarms(
    tracks: Sequence[Track], sample: Sample
) -> tuple[dict[str, Any], Interval | None]:
    counts, chances = np.zeros((2, max(sample.stretches.count, 1)))
    seconds = 0.0
    for track in () if sample.choices else tracks:
        quiet = Ranges(track.ranges(NO))
        seconds += quiet.seconds_outside(track.kept_out)
        for time, is_alarm in _quiet_chunks(track, quiet):
            stretch = sample.stretches.of(track, time)
            counts[stretch] += is_alarm
            chances[stretch] += 1
    hours = seconds / 3600 if chances.any() else 0
    return {
        'false_alarms': None if sample.choices else int(counts.sum()),
        'seconds_labelled_no': None if sample.choices else seconds,
        'false_alarms_per_hour': _share(3600 * int(counts.sum()), seconds) if hours else None,
    }, rate_interval(counts, chances * hours / chances.sum()) if hours else None


def _quiet_chunks(track: Track, quiet: Ranges) -> Iterator[tuple[float, bool]]:
    """Yield the chunks in ranges labelled no. One alarm is an unbroken row of the state yes."""
    counted = False
    for o in track.replayed:
        counted = counted and o.state == YES and o.truth != YES
        if o.truth == NO and o.time in quiet:
            is_alarm = o.state == o.answer == YES and not counted
            counted = counted or is_alarm
            yield o.time, is_alarm
