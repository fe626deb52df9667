"""Cuts recordings into stretches whose mistakes have little to do with each other."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.tracks import Track

# The `coverage` benchmark checks these lengths together. None was measured on real footage.
# Seconds. Frames that are closer than this show much the same scene.
_SHORTEST_SECONDS = 5.0
# Seconds. A long range with one label is cut, or an hour of "no" would count as one trial.
_LONGEST_SECONDS = 30.0
# Where mistakes come in rows, a stretch is at least so many times as long as such a row.
_SHORTEST_IN_ROWS = 2
# And one that has to be cut inside a label is so many times as long.
_LONGEST_IN_ROWS = 4
# The labels pause where no chunk is scored for this share of the longest stretch.
_PAUSE = 0.25
# Standard errors. An autocorrelation below this is taken for noise.
_NOISE = 1.5
# Stretches. Beyond this, neighbours are merged, which bounds the cost of resampling.
_MOST = 200

_Key = tuple[str, str]


@dataclass(frozen=True)
class _Chunk:
    time: float
    check: str
    truth: str | None


@dataclass(frozen=True)
class _Memory:
    """The seconds over which one mistake makes others likelier."""

    across_events: float = 0.0
    at_all: float = 0.0


class Stretches:
    """The stretches that hold some scored chunks. Each group is one check's tracks in one run.

    A stretch ends where the label changes or the labels pause, so that events stay whole, or else
    after a long time. All grow where mistakes come in long rows, and only that joins the
    pictures of a folder.
    """

    def __init__(self, *groups: Sequence[Track]) -> None:
        tracks = [track for group in groups for track in group]
        memories = [_memory(group) for group in groups]
        across_events = max(memory.across_events for memory in memories)
        at_all = max(memory.at_all for memory in memories)
        if len({track.check for track in tracks}) > 1:
            # Where one check's label changes, another may be in the middle of an event.
            across_events = at_all

        chunks: dict[_Key, list[_Chunk]] = defaultdict(list)
        for track in tracks:
            chunks[track.key] += [_Chunk(o.time, track.check, o.truth) for o in track.scored]
        folders = {track.key for track in tracks if track.files}

        # For each camera of each recording, its stretches' start times and the first's number.
        self._starts: dict[_Key, list[float]] = {}
        self._first: dict[_Key, int] = {}
        self._found = 0
        for key, own in chunks.items():
            shortest = _SHORTEST_IN_ROWS * across_events
            longest = _LONGEST_IN_ROWS * at_all
            if key not in folders:
                shortest = max(shortest, _SHORTEST_SECONDS)
                longest = max(longest, _LONGEST_SECONDS)
            self._starts[key] = _starts(own, shortest=shortest, longest=longest)
            self._first[key] = self._found
            self._found += len(self._starts[key])
        self.count = min(self._found, _MOST)

    def of(self, track: Track, time: float) -> int:
        """Return the number of the stretch that holds a time, or of the one before it."""
        if not self._found:
            return 0
        within_track = max(bisect_right(self._starts[track.key], time) - 1, 0)
        number = min(self._first[track.key] + within_track, self._found - 1)
        return number * self.count // self._found


def _starts(chunks: Sequence[_Chunk], shortest: float, longest: float) -> list[float]:
    starts: list[float] = []
    last_time = -math.inf
    last_truths: dict[str, str | None] = {}
    ordered = sorted(chunks, key=lambda chunk: chunk.time)
    for time, together in groupby(ordered, key=lambda chunk: chunk.time):
        truths = last_truths | {chunk.check: chunk.truth for chunk in together}
        is_break = truths != last_truths or time - last_time >= _PAUSE * longest
        lasted = time - starts[-1] if starts else math.inf
        if lasted >= (shortest if is_break else longest):
            starts.append(time)
        last_time = time
        last_truths = truths
    return starts


def _memory(tracks: Sequence[Track]) -> _Memory:
    scored = [track.scored for track in tracks]
    steps = [step for each in scored for step in np.diff([o.time for o in each])]
    if not steps:
        return _Memory()
    step = float(np.median(steps))
    seconds = step * sum(len(each) for each in scored)

    # A scene that fools the model in one direction shows only on frames with the other label.
    # So each label is taken alone, with the mistakes in each of its ranges.
    by_label: dict[str | None, list[list[float]]] = defaultdict(list)
    for each in scored:
        for truth, row in groupby(each, key=lambda o: o.truth):
            by_label[truth].append([o.error for o in row])

    across_events = 0.0
    within_events = 0.0
    for ranges in by_label.values():
        error_rates = np.array([np.mean(mistakes) for mistakes in ranges])
        across_events = max(across_events, seconds / len(ranges) * _lasting(error_rates))
        within_events = max(within_events, step * _lasting(np.concatenate(ranges)))
    return _Memory(across_events=across_events, at_all=max(across_events, within_events))


def _lasting(values: np.ndarray) -> float:
    """Return the autocorrelation summed over the lags on both sides, until it is only noise."""
    if values.min() == values.max():
        return 0.0
    spectrum = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    covariance = np.fft.irfft(spectrum)[: len(values)]
    correlation = covariance / covariance[0]
    first_noise = np.argmax(correlation <= _NOISE / math.sqrt(len(values)))
    return float(2 * correlation[1:first_noise].sum())
