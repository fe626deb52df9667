"""The points and bars of the report's charts. None grows with the length of a recording."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation

Bar = tuple[float, float, str]
_COLUMNS, _BINS = 600, 10


def precision_recall(sample: Sample) -> list[tuple[float, float]]:
    """Return recall and precision at each threshold, from the highest down."""
    _, yes, no = sample.histograms()
    if sample.choices or not yes.any() or not no.any():
        return []
    hits, said = (counts.sum(0)[::-1].cumsum() for counts in (yes, yes + no))
    points = np.stack([hits / (sample.truth == 0).sum(), hits / said], 1).round(2)
    return [point for point, _ in groupby(map(tuple, points.tolist()))]


def calibration(sample: Sample) -> list[tuple[float, float, int]]:
    """Return for each bin the mean probability, how often it came true, and the chunks in it.

    With choices, that is the probability of the likeliest one.
    """
    known = ~np.isnan(sample.probability).any(1)
    probability = sample.probability[known].max(1)
    came_true = sample.truth[known] == sample.probability[known].argmax(1)
    bins = np.minimum((probability * _BINS).astype(int), _BINS - 1)
    return [
        (float(probability[inside].mean()), float(came_true[inside].mean()), int(inside.sum()))
        for inside in (bins == each for each in np.unique(bins))
    ]


def bars(observations: Sequence[Observation], duration: float) -> list[Bar]:
    """Return each row of equal states, from when it was known until the next one was."""
    ordered = sorted(observations, key=lambda o: o.known_at)
    rows = groupby(ordered, lambda observation: observation.state)
    starts = [(next(group).known_at, word) for word, group in rows]
    ends = [*(start for start, _ in starts[1:]), duration]
    return [(a, max(a, b), word) for (a, word), b in zip(starts, ends, strict=False)]


def thinned(found: Iterable[Bar], duration: float) -> list[Bar]:
    """Keep one bar of each kind among those that start in the same column: the last."""
    ordered = sorted(bar for bar in found if 0 <= bar[0] <= duration)
    return sorted({(int(_COLUMNS * bar[0] / duration), bar[2]): bar for bar in ordered}.values())
