"""95% intervals and paired tests, from counts by stretch.

A resample gives each stretch a random weight (the Bayesian bootstrap), and adds one imagined
stretch that is all right or all wrong. Without that, ten stretches with no mistake would claim
certainty. Where each stretch is one trial, this is the mid-p binomial interval.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats

from vlm_genai_ros.offline.evaluation.scores import Interval

LEVEL = 0.05
_DRAWS = 4000
# With fewer stretches on which two runs differ, no test can tell them apart, and each half gets
# an imagined one.
_FEWEST_DIFFERING = 6


@dataclass(frozen=True)
class Share:
    """Parts of wholes, as stretches x classes. Its value is the mean over the classes."""

    part: np.ndarray
    whole: np.ndarray

    @property
    def value(self) -> float | None:
        """None with nothing to count."""
        return float(_mean(self.part.sum(0), self.whole.sum(0))) if self.whole.any() else None

    def interval(self) -> Interval | None:
        """Return the interval of `value`."""
        if self.value is None:
            return None
        weights, extra, coins = _resamples(len(self.part))
        size = extra[:, None] * _typical(self.whole)
        part, whole = weights @ self.part + coins[:, None] * size, weights @ self.whole + size
        return _around(self.value, _mean(part, whole))


@dataclass(frozen=True)
class Difference:
    """One share less another on the same stretches."""

    value: float
    interval: Interval
    p_value: float

    def sign(self, level: float = LEVEL) -> int:
        """Return 1 or -1 if both the test and the interval show a difference, or else 0."""
        low, high = self.interval
        return (low > 0) - (high < 0) if self.p_value < level else 0


def difference(first: Share, second: Share) -> Difference | None:
    """Compare two runs. The test swaps their counts stretch by stretch."""
    if first.value is None or second.value is None:
        return None
    value, count = first.value - second.value, len(first.part)
    # Both runs' stretches in one table, each with its parts and wholes.
    table = np.concatenate([np.stack([s.part, s.whole], 1) for s in (first, second)])
    one, other = table[:count], table[count:]
    differing = np.flatnonzero(~np.isclose(one, other).all((1, 2)))
    same = one.sum(0) - one[differing].sum(0)

    def gap(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        left, right = np.moveaxis(left, -2, 0), np.moveaxis(right, -2, 0)
        return _mean(left[0], left[1]) - _mean(right[0], right[1])

    def swapped(left: np.ndarray, right: np.ndarray, axis: int) -> np.ndarray:
        return gap(same + table[left].sum(-3), same + table[right].sum(-3))

    p_value = 1.0
    if len(differing) > 1:
        p_value = stats.permutation_test(
            (differing, differing + count),
            swapped,
            permutation_type='samples',
            vectorized=True,
            n_resamples=_DRAWS - 1,
            batch=500,
            random_state=0,
        ).pvalue
    # Random halves of the stretches give the interval that matches this test (Hartigan, 1969).
    halves = stats.bernoulli.rvs(0.5, size=(_DRAWS, count), random_state=0)
    left, right = np.tensordot(halves, one, 1), np.tensordot(halves, other, 1)
    coins = np.arange(_DRAWS) % 2
    # A half with nothing to count could hide any difference.
    is_empty = ~(left[:, 1].any(1) & right[:, 1].any(1))
    if len(differing) < _FEWEST_DIFFERING:
        size = _typical(table[:, 1]) / 2
        for own, right_on_it in ((left, coins), (right, 1 - coins)):
            own += np.stack([right_on_it, np.ones(_DRAWS)], 1)[..., None] * size
    resampled = np.where(is_empty, 2 * coins - 1, gap(left, right))
    return Difference(value, _around(value, resampled), float(p_value))


def auc(yes: np.ndarray, no: np.ndarray) -> tuple[float, np.ndarray] | None:
    """Return the AUC and its resamples, from counts as stretches x rising probabilities."""
    if not yes.any() or not no.any():
        return None
    # How many pairs are in the right order, for a yes from one stretch and a no from another.
    ordered = yes @ (no.cumsum(1) - no / 2).T
    weights, extra, coins = _resamples(len(yes))
    sizes = (yes.sum(1), no.sum(1))
    resampled = ((weights @ ordered) * weights).sum(1) / (
        weights @ sizes[0] * (weights @ sizes[1])
    )
    rarer = sizes[int(np.argmin(np.count_nonzero(sizes, axis=1)))]
    imagined = extra * _typical(rarer)
    share = imagined / (imagined + weights @ rarer)
    return float(ordered.sum() / yes.sum() / no.sum()), resampled + share * (coins - resampled)


def mean_of(figures: list[tuple[float, np.ndarray]]) -> tuple[float | None, Interval | None]:
    """Return the mean of figures that come with their resamples, and its interval."""
    if not figures:
        return None, None
    value = float(np.mean([value for value, _ in figures]))
    return value, _around(value, np.mean([resampled for _, resampled in figures], 0))


def rate_interval(counts: np.ndarray, exposures: np.ndarray) -> Interval:
    """Return the exact Poisson interval of a rate, widened where the counts come in bursts."""
    total, exposure = counts.sum(), exposures.sum()
    scatter = ((counts - exposures * total / exposure) ** 2).sum()
    known = max(int(np.count_nonzero(exposures)) - 1, 1)
    burst = max(scatter * (known + 1) / known / total, 1) if total else 1
    if burst > 1:
        # Student's allowance, since the spread is itself an estimate.
        burst *= (stats.t.ppf(LEVEL / 2, known) / stats.norm.ppf(LEVEL / 2)) ** 2
    low = stats.gamma.ppf(LEVEL / 2, total / burst) if total else 0
    high = stats.gamma.ppf(1 - LEVEL / 2, total / burst + 1)
    return [float(low * burst / exposure), float(high * burst / exposure)]


@lru_cache(maxsize=4)
def _resamples(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the stretches' weights, the imagined one's, and whether that one is right."""
    # The seed is fixed, so that a rerun gives the same figures.
    weights = stats.dirichlet.rvs(np.ones(count + 1), _DRAWS, random_state=0)
    return weights[:, :-1], weights[:, -1], np.arange(_DRAWS) % 2


def _typical(wholes: np.ndarray) -> np.ndarray:
    return wholes.sum(0) / np.maximum((wholes > 0).sum(0), 1)


def _mean(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Average over the classes that have something to count."""
    counted = whole > 1e-12
    return (part / np.where(counted, whole, 1)).sum(-1) / np.maximum(counted.sum(-1), 1)


def _around(value: float, resampled: np.ndarray) -> Interval:
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    return [min(round(float(low), 4), value), max(round(float(high), 4), value)]
