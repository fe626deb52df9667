"""Finds the threshold with the best F1, and scores it on stretches that did not choose it."""

from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.sample import Sample

_YES, _NO = 0, 1


@dataclass(frozen=True)
class Tuning:
    """`threshold` is the run's own unless tuning did better on held-out stretches."""

    threshold: float
    helps: bool
    # Each chunk's answer under the threshold that all the other stretches chose.
    held_out: np.ndarray


def tune(sample: Sample, current: float) -> Tuning | None:
    """Return None unless both labels have probabilities in at least two stretches each."""
    levels, yes, no = sample.histograms()
    if len(levels) < 2 or min(np.count_nonzero(each.sum(1)) for each in (yes, no)) < 2:
        return None
    probability = sample.probability[:, 0]
    # No threshold changes an answer that has no probability.
    fixed = np.isnan(probability)
    said, true = fixed & (sample.answer == _YES), sample.truth == _YES
    # By stretch, for each threshold between two levels: F1 is 2 hits / (said yes + labelled yes).
    hits = _above(yes) + sample.by_stretch(said & true)[:, None]
    wholes = _above(yes + no) + sample.by_stretch(said.astype(int) + true)[:, None]
    all_hits, all_wholes = hits.sum(0), wholes.sum(0)
    others = [
        _best(levels, (all_hits - own_hits) / (all_wholes - own_wholes), current)
        for own_hits, own_wholes in zip(hits, wholes, strict=True)
    ]
    is_yes = probability >= np.array(others)[sample.stretch]
    held_out = np.where(fixed, sample.answer, np.where(is_yes, _YES, _NO))
    best = _best(levels, all_hits / all_wholes, current)
    before, after = (sample.shares(each)['f1'].value or 0 for each in (None, held_out))
    helps = after > before and best != current
    return Tuning(best if helps else current, helps, held_out)


def _above(counts: np.ndarray) -> np.ndarray:
    return (counts.sum(1, keepdims=True) - counts.cumsum(1))[:, :-1]


def _best(levels: np.ndarray, figures: np.ndarray, current: float) -> float:
    """Return a short number well inside the best gap between levels."""
    gaps = np.flatnonzero(figures >= figures.max() - 1e-12)
    if ((levels[gaps] < current) & (current <= levels[gaps + 1])).any():
        return current
    # Levels that only a held-out stretch has split the best gap, so take all its pieces.
    row = np.split(gaps, np.flatnonzero(np.diff(gaps) > 1) + 1)[0]
    low, high = float(levels[row[0]]), float(levels[row[-1] + 1])
    middle = (low + high) / 2
    rounded = (round(middle, decimals) for decimals in range(1, 7))
    return next(value for value in rounded if abs(value - middle) <= (high - low) / 4)
