"""The figures over things: how many get a box, how many boxes are right, and how well they fit."""

from collections.abc import Collection, Sequence

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics import bootstrap
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import Estimate, Share
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import Difference, Interval, ThingScores

# A track's key, and a time in it.
_Frame = tuple[tuple[str, str], float]


class ThingSample:
    """The frames of one check in one run whose things are all known, or `only` some of them."""

    def __init__(
        self, tracks: Sequence[Track], stretches: Stretches, only: Collection[_Frame] | None = None
    ) -> None:
        self._scored = [
            (track, o)
            for track in tracks
            for o in track.scored
            if o.matched and (only is None or (track.key, o.time) in only)
        ]
        self._matched = [o.matched for _, o in self._scored if o.matched]
        self._stretches = stretches.count
        self.stretch = np.array([stretches.of(track, o.time) for track, o in self._scored], int)

    @property
    def frames(self) -> set[_Frame]:
        """Which frames it has."""
        return {(track.key, o.time) for track, o in self._scored}

    @property
    def has_labelled_things(self) -> bool:
        """Whether there is anything to find. Frames labelled no cannot give figures alone."""
        return any(each.right or each.missed for each in self._matched)

    @property
    def mistakes(self) -> list[tuple[Track, Observation]]:
        """The frames with a wrong box or a missed thing."""
        return [(track, o) for track, o in self._scored if o.matched and o.matched.error]

    def shares(self) -> dict[str, Share]:
        """Return recall, precision and F1, in which each thing counts alike."""
        right, wrong, missed = np.hsplit(self._by_stretch(), 3)
        return {
            'recall': Share(part=right, whole=right + missed),
            'precision': Share(part=right, whole=right + wrong),
            'f1': Share(part=2 * right, whole=2 * right + wrong + missed),
        }

    def median_iou(self, is_second: bool = False) -> Estimate | None:
        """Return that of the right boxes. See `bootstrap.median`."""
        ious = [each.ious for each in self._matched]
        values = np.array([value for own in ious for value in own])
        stretch = np.repeat(self.stretch, np.array([len(own) for own in ious], int))
        return bootstrap.median(values, stretch, self._stretches, is_second)

    def scores(self) -> ThingScores:
        """Return the figures."""
        right, wrong, missed = self._by_stretch().sum(axis=0).tolist()
        median = self.median_iou()
        return ThingScores(
            frames=len(self._scored),
            right=right,
            wrong=wrong,
            missed=missed,
            median_iou=median.value if median else None,
            **{name: share.value for name, share in self.shares().items()},
        )

    def intervals(self) -> dict[str, Interval | None]:
        """Return the figures' intervals, under the names that limits use."""
        intervals = {f'things.{name}': share.interval() for name, share in self.shares().items()}
        median = self.median_iou()
        return intervals | {'things.median_iou': median.interval if median else None}

    def _by_stretch(self) -> np.ndarray:
        """Return the right boxes, the wrong ones and the missed things, as stretches x those."""
        sums = np.zeros((self._stretches, 3), int)
        for stretch, matched in zip(self.stretch, self._matched, strict=True):
            sums[stretch] += matched.counts
        return sums


def differences(first: ThingSample, second: ThingSample) -> dict[str, Difference]:
    """Return each figure of one run less that of another, on the same stretches."""
    others = second.shares()
    estimates = {
        name: bootstrap.difference([(own, others[name])]) for name, own in first.shares().items()
    }
    one = first.median_iou()
    other = second.median_iou(is_second=True)
    if one and other:
        estimates['median_iou'] = Estimate(
            value=one.value - other.value, resamples=one.resamples - other.resamples
        )
    return {name: Difference(e.value, e.interval) for name, e in estimates.items() if e}
