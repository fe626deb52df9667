"""Compares each pair of runs on each check that they share, stretch by stretch."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.intervals import LEVEL, Difference, Share, difference
from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import Comparison, Lead

# Each run's checks, by their names.
Results = Mapping[str, Mapping[str, Scored]]


def compare(as_run: Results, shipped: Results | None = None) -> list[Comparison]:
    """Return a comparison for each pair of runs, and each check that both have."""
    given = _pairs(as_run)
    tuned = _pairs(shipped) if shipped and shipped != as_run else given
    signs = (_signs([pair.found for pair in pairs]) for pairs in (given, tuned))
    return [
        Comparison(
            **vars(_lead(pair.runs, pair.found, sign)),
            check=pair.check,
            runs=pair.runs,
            figure=pair.figure,
            stretches=pair.stretches,
            disagreements=pair.disagreements,
            at_best_thresholds=_lead(pair.runs, other.found, other_sign),
        )
        for pair, other, sign, other_sign in zip(given, tuned, *signs, strict=True)
    ]


def disagreements(
    runs: Mapping[str, Sequence[Track]],
) -> list[dict[str, tuple[Track, Observation]]]:
    """Return each frame that several runs answered, and not all alike, with each one's answer."""
    frames: dict[object, dict[str, tuple[Track, Observation]]] = {}
    for name, tracks in runs.items():
        for track in tracks:
            for o in track.observations:
                frames.setdefault((track.key, o.time), {})[name] = (track, o)
    return [row for row in frames.values() if len({o.answer for _, o in row.values()}) > 1]


class _Pair:
    """Two runs on the stretches that they share."""

    def __init__(self, check: str, runs: list[str], first: Scored, second: Scored) -> None:
        self.check, self.runs = check, runs
        stretches = Stretches(first.tracks, second.tracks)
        one, other = _common(first, second, stretches), _common(second, first, stretches)
        # F1 says nothing where no label is a yes.
        self.figure = 'f1' if one.shares()['recall'].whole.any() else 'accuracy'
        self.stretches = len(np.intersect1d(one.stretch, other.stretch))
        self.disagreements = len(disagreements({'first': first.tracks, 'second': second.tracks}))
        self.found = None
        if set(one.words) == set(other.words):
            self.found = difference(_share(one, self.figure), _share(other, self.figure))


def _pairs(results: Results) -> list[_Pair]:
    return [
        _Pair(check, [first, second], results[first][check], results[second][check])
        for first, second in itertools.combinations(results, 2)
        for check in results[first]
        if check in results[second]
    ]


def _common(own: Scored, other: Scored, stretches: Stretches) -> Sample:
    """Return a run's chunks, less those that the other may not score."""
    others = {track.key: track for track in other.tracks}
    tracks = [
        replace(
            track,
            replayed=[o for o in track.scored if o.time not in others[track.key].labels.kept_out],
            extra=[],
        )
        for track in own.tracks
        if track.key in others
    ]
    return Sample(tracks, stretches)


def _share(sample: Sample, figure: str) -> Share:
    share = sample.shares()[figure]
    # Runs may list their choices in any order, and sample at different rates.
    order = np.argsort(sample.choices) if figure == 'f1' and sample.choices else [0]
    return Share(*(each[:, order] / max(len(sample), 1) for each in (share.part, share.whole)))


def _signs(differences: Sequence[Difference | None]) -> list[int]:
    """Decide them together by Holm's rule, since among many some lead by chance."""
    signs = [0] * len(differences)
    known = sorted((d.p_value, index, d) for index, d in enumerate(differences) if d)
    for rank, (p_value, index, each) in enumerate(known):
        if p_value >= LEVEL / (len(known) - rank):
            break
        signs[index] = each.sign()
    return signs


def _lead(runs: Sequence[str], found: Difference | None, sign: int) -> Lead:
    if not found:
        return Lead(None, None, None, None)
    interval = found.interval
    if interval and not sign:
        # The test has not ruled out a tie, so the interval must not either.
        interval = [min(interval[0], 0.0), max(interval[1], 0.0)]
    return Lead(found.value, interval, found.p_value, runs[sign < 0] if sign else None)
