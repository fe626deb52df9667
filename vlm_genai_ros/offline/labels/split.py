"""Keeps the frames that teach a check apart from the frames that score it.

Neighbouring frames are near copies, so a check does too well beside the frames that taught it.
The cameras of one recording see the same moments, so their frames are neighbours too.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.labels.ranges import SLACK, Range, Ranges
from vlm_genai_ros.offline.labels.reading import Point
from vlm_genai_ros.offline.recordings.index import IndexedFrame

# No figure comes from a frame this near to one that taught the check, nor from the next frame.
SCORING_MARGIN = 0.5
# `teach` keeps this far from the scoring sample, so that none of it is lost to that margin.
TEACHING_MARGIN = 0.7
# The margin around a stretch that we hold out ourselves, where there is room to be generous.
STRETCH_MARGIN = 2.0
# Each period of a recording holds this share out for scoring. A shorter recording is one period.
# The report counts a stretch as one sample, so these are many and short.
_PERIOD, _HELD_OUT = 15.0, 0.2


@dataclass(frozen=True)
class Split:
    """One check's labelled frames with their answers, in recorded order."""

    teaching: dict[IndexedFrame, str]
    scoring: dict[IndexedFrame, str]
    # The teaching frames whose `use` is `teach`. They were chosen, so they are no fair sample.
    chosen: Collection[IndexedFrame]
    # Where the thing is, in the teaching frames whose label says so.
    points: dict[IndexedFrame, Point]


def near(
    frames: Sequence[IndexedFrame], others: Iterable[IndexedFrame], seconds: float
) -> np.ndarray:
    """Say of each frame whether one of the others is less than so many seconds from it."""
    around = defaultdict(list)
    for other in others:
        around[other.recording].append((other.time, other.time))
    reach = {recording: widened(own, seconds - 2 * SLACK) for recording, own in around.items()}
    return np.array([frame.time in reach.get(frame.recording, ()) for frame in frames], bool)


def widened(ranges: Iterable[Range], seconds: float) -> Ranges:
    """Return the ranges, each longer by so many seconds on both sides."""
    return Ranges((start - seconds, end + seconds) for start, end in ranges)


def not_to_score(taught: Iterable[Range], times: Sequence[float]) -> Ranges:
    """Return the times that taught a check, with their neighbours among the sorted `times`."""

    def grown(start: float, end: float) -> Range:
        before, after = bisect_left(times, start - SLACK), bisect_right(times, end + SLACK)
        return (
            min([start - SCORING_MARGIN, *times[max(before - 1, 0) : before]]),
            max([end + SCORING_MARGIN, *times[after : after + 1]]),
        )

    return Ranges(grown(*each) for each in taught)


def folds(frames: Sequence[IndexedFrame], count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices of each stretch of the frames, and of those that may teach without it."""
    for stretch in np.array_split(np.arange(len(frames)), count):
        held_out = [frames[index] for index in stretch]
        yield stretch, np.flatnonzero(~near(frames, held_out, STRETCH_MARGIN))


class Reserve:
    """The stretches of one camera that `label` reserves for scoring, by their times alone."""

    def __init__(self, times: np.ndarray) -> None:
        duration = times[-1] * len(times) / (len(times) - 1) if len(times) > 1 else 1.0
        period = min(duration, _PERIOD)
        # Until a whole period has been read, it is not known how long a period is.
        self.is_settled = duration > _PERIOD
        self.margin = STRETCH_MARGIN * period / _PERIOD
        periods, into = np.divmod(times, period)
        _, nth = np.unique(periods, return_inverse=True)
        # Each stretch starts at a random place in its period, with a margin on both sides.
        room = period * (1 - _HELD_OUT) - 2 * self.margin
        into -= self.margin + room * np.random.default_rng(0).random(len(times))[nth]
        past = into - period * _HELD_OUT
        # For each frame, whether it is in a stretch, and whether it is clear of all of them.
        self.inside = (into >= 0) & (past < 0)
        self.clear = (into <= -self.margin) | (past >= self.margin)
