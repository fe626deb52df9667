"""Cuts recordings into stretches whose mistakes have little to do with each other."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.tracks import Track

_SHORTEST_SECONDS, _LONGEST_SECONDS = 5.0, 30.0
# Beyond this, neighbours are merged, which bounds the cost of resampling.
_MOST = 200
# With fewer stretches, no paired test can show a lead.
FEWEST_TO_TELL = 6


class Stretches:
    """The stretches that hold the scored chunks of one check, in one run or shared by several.

    One ends where the label changes or the labels pause, so that events stay whole, or else
    after a long time. All grow where mistakes come in long rows, and only that joins the
    pictures of a folder.
    """

    def __init__(self, *runs: Sequence[Track]) -> None:
        across, at_all = np.max([_memory(run) for run in runs], 0)
        scored: dict[tuple[str, str], list[tuple[float, str | None]]] = defaultdict(list)
        tracks = [track for run in runs for track in run]
        for track in tracks:
            scored[track.key] += [(o.time, o.truth) for o in track.scored]
        folders = {track.key for track in tracks if track.files}
        self._starts: dict[tuple[str, str], tuple[int, list[float]]] = {}
        self._found = 0
        for key, chunks in scored.items():
            shortest = max(_SHORTEST_SECONDS * (key not in folders), 2 * across)
            longest = max(_LONGEST_SECONDS * (key not in folders), 4 * at_all)
            starts = _starts(sorted(chunks, key=lambda chunk: chunk[0]), shortest, longest)
            self._starts[key] = (self._found, starts)
            self._found += len(starts)
        self.count = min(self._found, _MOST)

    def of(self, track: Track, time: float) -> int:
        """Return the number of the stretch that holds a time, or of the one before it."""
        first, starts = self._starts[track.key]
        index = min(first + max(bisect_right(starts, time) - 1, 0), self._found - 1)
        return index * self.count // self._found if self._found else 0


def _starts(
    chunks: Sequence[tuple[float, str | None]], shortest: float, longest: float
) -> list[float]:
    starts: list[float] = []
    last_time, last_truth = -math.inf, None
    for time, truth in chunks:
        is_break = truth != last_truth or time - last_time >= longest / 4
        lasted = time - starts[-1] if starts else math.inf
        if time > last_time and lasted >= (shortest if is_break else longest):
            starts.append(time)
        last_time, last_truth = time, truth
    return starts


def _memory(tracks: Sequence[Track]) -> tuple[float, float]:
    """Return the seconds over which a mistake predicts others: in later events, and at all."""
    scored = [track.scored for track in tracks]
    steps = [step for each in scored for step in np.diff([o.time for o in each])]
    if not steps:
        return 0.0, 0.0
    # The mistakes in each row of chunks with one label.
    rows = [
        (truth, [o.is_mistake for o in row])
        for each in scored
        for truth, row in groupby(each, lambda o: o.truth)
    ]
    across, within = 0.0, 0.0
    step = float(np.median(steps))
    # A scene that fools the model in one direction shows only on frames with the other label.
    for label in {truth for truth, _ in rows}:
        own = [wrong for truth, wrong in rows if truth == label]
        period = step * sum(map(len, scored)) / len(own)
        across = max(across, period * _lasting(np.array([np.mean(wrong) for wrong in own])))
        within = max(within, step * _lasting(np.concatenate(own)))
    return across, max(across, within)


def _lasting(values: np.ndarray) -> float:
    """Return the autocorrelation summed over the lags on both sides, until it is only noise."""
    if values.min() == values.max():
        return 0.0
    spectrum = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    covariance = np.fft.irfft(spectrum)[: len(values)]
    correlation = covariance / covariance[0]
    return float(2 * correlation[1 : np.argmax(correlation <= 1.5 / len(values) ** 0.5)].sum())
