"""What a model said about labelled frames, as figures with 95% intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from tools.bench.walks import Records, truth
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.evaluation.metrics import intervals
from vlm_genai_ros.evaluation.metrics.intervals import Share

# Frames this close count as one trial, since neighbours show the same things.
_STRETCH = 5 * SECOND
_THRESHOLDS = expit(np.arange(-2, 6, 0.1)).round(2)

Threshold = float | Sequence[float]


@dataclass(frozen=True)
class Answers:
    """Probabilities of yes and the labels, as frames x checks, and each frame's stretch."""

    probability: np.ndarray
    is_so: np.ndarray
    stretch: np.ndarray

    @classmethod
    def of(cls, records: Records, labelled_as: Mapping[str, str]) -> 'Answers':
        """Read these checks from the records, each with the labels of the check that it names.

        An unknown has no probability, and counts as no yes.
        """
        rows = [
            (
                [record['checks'][check].get('probability', 0.0) for check in labelled_as],
                [truth(video, name, record['timestamp']) for name in labelled_as.values()],
                f'{video}:{record["timestamp"] // _STRETCH}',
            )
            for video, own in records.items()
            for record in own
        ]
        said, labels, places = map(np.array, zip(*(r for r in rows if all(r[1])), strict=True))
        return cls(said, labels == 'yes', np.unique(places, return_inverse=True)[1])

    def f1(self, threshold: Threshold = 0.5) -> Share:
        """Return the mean F1 of the checks, at one threshold or at one for each."""
        yes = self.probability >= np.asarray(threshold)
        return Share(self._summed(2 * (yes & self.is_so)), self._summed(1 * yes + self.is_so))

    def auc(self) -> str:
        """Return the mean AUC of the checks, with its interval."""
        each = []
        for said, is_so in zip(self.probability.T, self.is_so.T, strict=True):
            levels = said[:, None] == np.unique(said)
            counts = (self._summed(levels & side[:, None]) for side in (is_so, ~is_so))
            each.append(intervals.auc(*counts))
        return _ranged(*intervals.mean_of([figure for figure in each if figure]))

    def best_threshold(self) -> float:
        """Return the one threshold for all checks that gives the best mean F1."""
        return float(max(_THRESHOLDS, key=lambda threshold: self.f1(threshold).value))

    def against(self, opposite: 'Answers') -> 'Answers':
        """Weigh each yes against the yes to the opposite question. A bias is in both."""
        return replace(
            self, probability=self.probability / (self.probability + opposite.probability)
        )

    def _summed(self, marks: np.ndarray) -> np.ndarray:
        return np.eye(self.stretch.max() + 1)[self.stretch].T @ marks


def shown(share: Share) -> str:
    """Return a figure with its interval."""
    return _ranged(share.value, share.interval())


def gain(share: Share, over: Share) -> str:
    """Return the paired difference of two figures on the same frames, with its interval."""
    found = intervals.difference(share, over)
    return _ranged(found.value, found.interval, '+')


def _ranged(value: float, interval: Sequence[float], sign: str = '') -> str:
    return f'{value:{sign}.3f} ({interval[0]:{sign}.2f} to {interval[1]:{sign}.2f})'
