"""Compares each pair of runs on each check that they share, stretch by stretch."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vlm_genai_ros.evaluation.intervals import LEVEL, Difference, Share, difference
from vlm_genai_ros.evaluation.sample import Sample
from vlm_genai_ros.evaluation.scoring import Scored
from vlm_genai_ros.evaluation.stretches import Stretches
from vlm_genai_ros.evaluation.tracks import Observation, Track

# Each run's checks, by their names.
Results = Mapping[str, Mapping[str, Scored]]


def compare(results: Results) -> list[dict[str, Any]]:
    """Return the `comparisons` of `scores.json`."""
    entries, as_run, tuned = [], [], []
    for pair in itertools.combinations(results, 2):
        for check in (check for check in results[pair[0]] if check in results[pair[1]]):
            first, second = (results[name][check] for name in pair)
            facts, plain, best = _compare(first, second)
            entries.append({'check': check, 'runs': list(pair), **facts})
            as_run.append(plain)
            tuned.append(best)
    return [
        {
            **entry,
            **_outcome(entry['runs'], plain, plain_sign),
            'at_best_thresholds': _outcome(entry['runs'], best, best_sign),
        }
        for entry, plain, plain_sign, best, best_sign in zip(
            entries, as_run, _signs(as_run), tuned, _signs(tuned), strict=True
        )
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


def _compare(
    first: Scored, second: Scored
) -> tuple[dict[str, Any], Difference | None, Difference | None]:
    stretches = Stretches(first.tracks, second.tracks)
    one, other = _common(first, second, stretches), _common(second, first, stretches)
    # F1 says nothing where no label is a yes.
    figure = 'f1' if one[0].shares()['recall'].whole.any() else 'accuracy'

    def between(tuned: bool) -> Difference | None:
        if set(one[0].words) != set(other[0].words):
            return None
        return difference(
            *(_share(s, best if tuned else None, figure) for s, best in (one, other))
        )

    plain = between(tuned=False)
    facts = {
        'figure': figure,
        'stretches': len(np.intersect1d(one[0].stretch, other[0].stretch)),
        'disagreements': len(disagreements({'first': first.tracks, 'second': second.tracks})),
    }
    return facts, plain, between(tuned=True) if first.is_retuned or second.is_retuned else plain


def _common(own: Scored, other: Scored, stretches: Stretches) -> tuple[Sample, np.ndarray]:
    """Return a run's chunks, less those that the other may not score, and their best answers."""
    others = {track.key: track for track in other.tracks}
    tracks = [
        replace(
            track,
            replayed=[o for o in track.scored if o.time not in others[track.key].kept_out],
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


def _outcome(runs: Sequence[str], found: Difference | None, sign: int) -> dict[str, Any]:
    return {
        'difference': found.value if found else None,
        'interval': found.interval if found else None,
        'p_value': found.p_value if found else None,
        'winner': runs[sign < 0] if sign else None,
    }
