"""The points of the report's two plots. Neither grows with the length of a recording."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.sample import YES_INDEX, Sample

# Equal ranges of probability in the calibration plot.
_BINS = 10


class Bin(NamedTuple):
    """Chunks with much the same probability."""

    probability: float
    came_true: float
    chunks: int


def precision_recall(sample: Sample) -> list[tuple[float, float]]:
    """Return recall and precision at each threshold, from the highest down."""
    histogram = sample.histogram()
    if sample.choices or not histogram.yes.any() or not histogram.no.any():
        return []
    hits = histogram.yes.sum(axis=0)[::-1].cumsum()
    false = histogram.no.sum(axis=0)[::-1].cumsum()
    recall = hits / np.count_nonzero(sample.truth == YES_INDEX)
    precision = hits / (hits + false)
    points = zip(recall.round(2).tolist(), precision.round(2).tolist(), strict=True)
    return [point for point, _ in groupby(points)]


def calibration(sample: Sample) -> list[Bin]:
    """Return the bins that hold chunks. With choices, they go by the likeliest one."""
    known = ~np.isnan(sample.probability).any(axis=1)
    probability = sample.probability[known].max(axis=1)
    came_true = sample.truth[known] == sample.probability[known].argmax(axis=1)
    numbers = np.minimum((probability * _BINS).astype(int), _BINS - 1)
    return [
        Bin(
            probability=float(probability[inside].mean()),
            came_true=float(came_true[inside].mean()),
            chunks=int(inside.sum()),
        )
        for inside in (numbers == number for number in np.unique(numbers))
    ]
