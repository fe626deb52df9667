"""The block bootstrap behind the 95% intervals of figures, and of differences between runs.

A resample gives each stretch a random weight (the Bayesian bootstrap), and adds one imagined
stretch that goes one way in half of the resamples and the other way in the rest. Without that,
ten stretches with no mistake would claim certainty. Where each stretch is one trial, this is the
mid-p binomial interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vlm_genai_ros.offline.evaluation.scores import Interval

# The quantiles at the two ends of an interval.
ENDS = (0.025, 0.975)
# Stretches. One of two equal runs wins five in a row once in 16 tries, and six once in 32, so
# six is the fewest that can show a lead at 95%.
FEWEST_TO_TELL = 6
# Stretches. What the copy that a difference imagines counts for. It was chosen on the worlds of
# the `coverage` benchmark, with other seeds. At 1, one of two equal runs won in up to 9% of the
# trials. At 2, a short walk showed a true lead less than half as often as at 1.
_COPY_WEIGHT = 1.5
# Resamples. That leaves 100 beyond each end of an interval.
_DRAWS = 4000
# In every other resample, the imagined stretch is right, or favours the first run.
_HEADS = np.arange(_DRAWS) % 2 == 1
# A resampled median is exact to one in so many, which is finer than the report shows.
_STEPS = 200


@dataclass(frozen=True)
class Estimate:
    """A figure, and what it is in each resample."""

    value: float
    resamples: np.ndarray

    @property
    def interval(self) -> Interval:
        """The middle 95% of the resamples, and at least the value itself."""
        low, high = np.quantile(self.resamples, ENDS).round(4).tolist()
        return [min(low, self.value), max(high, self.value)]


@dataclass(frozen=True)
class Share:
    """Parts of wholes, as stretches x classes. Its value is the mean over the classes."""

    part: np.ndarray
    whole: np.ndarray

    @property
    def value(self) -> float | None:
        """None with nothing to count."""
        if not self.whole.any():
            return None
        return float(_mean_share(self.part.sum(axis=0), self.whole.sum(axis=0)))

    def interval(self) -> Interval | None:
        """Return the interval of `value`."""
        if self.value is None:
            return None
        imagined = _all_or_nothing(_typical(self.whole), is_right=_HEADS)
        return Estimate(self.value, _resampled(self, imagined)).interval


def difference(pairs: Sequence[tuple[Share, Share]]) -> Estimate | None:
    """Return the mean of each first share less its second. All are on the same stretches."""
    differing = np.flatnonzero(np.any([_differ(*pair) for pair in pairs], axis=0))
    estimates = []
    for first, second in pairs:
        if first.value is None or second.value is None:
            continue
        for_first, for_second = _imagined_pair(first, second, differing)
        resamples = _resampled(first, for_first) - _resampled(second, for_second)
        estimates.append(Estimate(first.value - second.value, resamples))
    return mean_of(estimates)


def auc(yes: np.ndarray, no: np.ndarray) -> Estimate | None:
    """Return the AUC, from counts as stretches x rising probabilities."""
    if not yes.any() or not no.any():
        return None
    # How many pairs are in the right order, for a yes from one stretch and a no from another.
    ordered = yes @ (no.cumsum(axis=1) - no / 2).T
    weights, imagined_weight = _weights(len(yes))
    yes_counts = yes.sum(axis=1)
    no_counts = no.sum(axis=1)
    all_pairs = (weights @ yes_counts) * (weights @ no_counts)
    resamples = ((weights @ ordered) * weights).sum(axis=1) / all_pairs

    # The imagined stretch has the label that fewer stretches have, since that limits the AUC.
    rarer = min(yes_counts, no_counts, key=lambda counts: int(np.count_nonzero(counts)))
    imagined = imagined_weight * _typical(rarer)
    imagined_share = imagined / (imagined + weights @ rarer)
    return Estimate(
        value=float(ordered.sum() / yes.sum() / no.sum()),
        resamples=(1 - imagined_share) * resamples + imagined_share * _HEADS,
    )


def median(
    values: np.ndarray, stretch: np.ndarray, stretches: int, is_second: bool = False
) -> Estimate | None:
    """Return the median of values from 0 to 1, of which each lies in a `stretch`.

    In the imagined stretch, all are 1 or all are 0. For the second run of a difference, it goes
    the other way.
    """
    if not len(values):
        return None
    counts = np.zeros((stretches, _STEPS + 1))
    np.add.at(counts, (stretch, np.rint(values * _STEPS).astype(int)), 1)
    weights, imagined_weight = _weights(stretches)
    mass = weights @ counts
    imagined_step = np.where(~_HEADS if is_second else _HEADS, _STEPS, 0)
    mass[np.arange(_DRAWS), imagined_step] += imagined_weight * _typical(counts.sum(axis=1))
    below = mass.cumsum(axis=1)
    middle = np.argmax(below >= below[:, -1:] / 2, axis=1)
    return Estimate(value=float(np.median(values)), resamples=middle / _STEPS)


def mean_of(estimates: Sequence[Estimate]) -> Estimate | None:
    """Return the mean of figures that come from the same stretches."""
    if not estimates:
        return None
    return Estimate(
        value=float(np.mean([each.value for each in estimates])),
        resamples=np.mean([each.resamples for each in estimates], axis=0),
    )


def _resampled(share: Share, imagined: Share) -> np.ndarray:
    """Return the value in each resample. `imagined` has one stretch for each of those."""
    weights, imagined_weight = _weights(len(share.part))
    part = weights @ share.part + imagined_weight[:, None] * imagined.part
    whole = weights @ share.whole + imagined_weight[:, None] * imagined.whole
    return _mean_share(part, whole)


def _differ(first: Share, second: Share) -> np.ndarray:
    """Say of each stretch whether one run makes more mistakes in it than the other."""
    return ~np.isclose(first.whole - first.part, second.whole - second.part).all(axis=1)


def _imagined_pair(first: Share, second: Share, differing: np.ndarray) -> tuple[Share, Share]:
    """Return an imagined stretch for each of two runs, which favours each equally often.

    It is a copy of a stretch on which they differ. A few of those do not show how far the runs
    can differ, and then one run is all right in it and the other all wrong.
    """
    if len(differing) < FEWEST_TO_TELL:
        size = _typical(np.concatenate([first.whole, second.whole]))
        return _all_or_nothing(size, is_right=_HEADS), _all_or_nothing(size, is_right=~_HEADS)
    copied = differing[np.arange(_DRAWS) // 2 % len(differing)]

    def swapped(own: Share, other: Share) -> Share:
        part = np.where(_HEADS[:, None], own.part[copied], other.part[copied])
        whole = np.where(_HEADS[:, None], own.whole[copied], other.whole[copied])
        return Share(part=_COPY_WEIGHT * part, whole=_COPY_WEIGHT * whole)

    return swapped(first, second), swapped(second, first)


def _all_or_nothing(size: np.ndarray, is_right: np.ndarray) -> Share:
    return Share(part=np.where(is_right[:, None], size, 0), whole=np.tile(size, (_DRAWS, 1)))


@lru_cache(maxsize=4)
def _weights(stretches: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights as resamples x stretches, and the imagined stretch's in each resample."""
    # The seed is fixed, so that a rerun gives the same figures and two runs get the same weights.
    weights = np.random.default_rng(0).dirichlet(np.ones(stretches + 1), size=_DRAWS)
    return weights[:, :-1], weights[:, -1]


def _typical(wholes: np.ndarray) -> np.ndarray:
    """Return the mean size of the stretches that have something to count."""
    return wholes.sum(axis=0) / np.maximum((wholes > 0).sum(axis=0), 1)


def _mean_share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Average over the classes that have something to count."""
    counted = whole > 0
    shares = part / np.where(counted, whole, 1)
    return shares.sum(axis=-1) / np.maximum(counted.sum(axis=-1), 1)
