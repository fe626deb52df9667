"""Compares each pair of runs on each check that they share, stretch by stretch."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.evaluation.metrics.intervals import LEVEL, Difference, Share, difference
from vlm_genai_ros.evaluation.metrics.sample import Sample
from vlm_genai_ros.evaluation.metrics.scoring import Scored
from vlm_genai_ros.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.evaluation.scores import Comparison, Lead

# Each run's checks, by their names.
Results = Mapping[str, Mapping[str, Scored]]


def compare(results: Results) -> list[Comparison]:
    """Return a comparison for each pair of runs, and each check that both have."""
    pairs = [
        _Pair(check, [first, second], results[first][check], results[second][check])
        for first, second in itertools.combinations(results, 2)
        for check in results[first]
        if check in results[second]
    ]
    signs = (_signs([pair.as_run for pair in pairs]), _signs([pair.tuned for pair in pairs]))
    return [
        Comparison(
            **vars(_lead(pair.runs, pair.as_run, as_run)),
            check=pair.check,
            runs=pair.runs,
            figure=pair.figure,
            stretches=pair.stretches,
            disagreements=pair.disagreements,
            at_best_thresholds=_lead(pair.runs, pair.tuned, tuned),
        )
        for pair, as_run, tuned in zip(pairs, *signs, strict=True)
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
    """Two runs on the stretches that they share, as they were run and at their best thresholds."""

    def __init__(self, check: str, runs: list[str], first: Scored, second: Scored) -> None:
        self.check, self.runs = check, runs
        stretches = Stretches(first.tracks, second.tracks)
        one, other = _common(first, second, stretches), _common(second, first, stretches)
        # F1 says nothing where no label is a yes.
        self.figure = 'f1' if one[0].shares()['recall'].whole.any() else 'accuracy'
        self.stretches = len(np.intersect1d(one[0].stretch, other[0].stretch))
        self.disagreements = len(disagreements({'first': first.tracks, 'second': second.tracks}))
        self.as_run = self.tuned = None
        if set(one[0].words) == set(other[0].words):
            shares = (_share(sample, None, self.figure) for sample, _ in (one, other))
            self.as_run = self.tuned = difference(*shares)
            if first.is_retuned or second.is_retuned:
                self.tuned = difference(*(_share(*each, self.figure) for each in (one, other)))


def _common(own: Scored, other: Scored, stretches: Stretches) -> tuple[Sample, np.ndarray]:
    """Return a run's chunks, less those that the other may not score, and their best answers."""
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
    sample = Sample(tracks, stretches)
    best = dict(zip(own.sample.observations, own.best, strict=True))
    return sample, np.array([best[o] for o in sample.observations], int)


def _share(sample: Sample, answer: np.ndarray | None, figure: str) -> Share:
    share = sample.shares(answer)[figure]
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
    return Lead(found.value, found.interval, found.p_value, runs[sign < 0] if sign else None)
