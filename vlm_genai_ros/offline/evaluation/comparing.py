"""Compares each pair of runs, on each check that they share and on all of those together."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.offline.evaluation.metrics.bootstrap import Share, difference
from vlm_genai_ros.offline.evaluation.metrics.sample import Sample
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.metrics.stretches import Stretches
from vlm_genai_ros.offline.evaluation.metrics.things import ThingSample, differences
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.scores import Comparison, Difference, Lead, OverallLead

# Each run's checks, by their names.
Results = Mapping[str, Mapping[str, Scored]]
F1 = 'f1'
ACCURACY = 'accuracy'
THINGS_F1 = 'things.f1'


@dataclass(frozen=True)
class Disagreement:
    """A frame that several runs answered, and not all alike, with each one's answer."""

    track: Track
    answers: dict[str, Observation]

    @property
    def first(self) -> Observation:
        """The first run's answer."""
        return next(iter(self.answers.values()))


def compare(results: Results) -> list[Comparison]:
    """Return a comparison for each pair of runs, and each check that both have."""
    comparisons = []
    for runs in itertools.combinations(results, 2):
        for check in _shared_checks(results, runs):
            differing = disagreements({run: results[run][check].tracks for run in runs})
            lead = _lead(results, runs, [check])
            things = None
            if lead.figure == THINGS_F1:
                things = _thing_differences(*(results[run][check] for run in runs))
            comparisons.append(
                Comparison(**vars(lead), check=check, disagreements=len(differing), things=things)
            )
    return comparisons


def compare_overall(results: Results) -> list[OverallLead]:
    """Return one lead for each pair of runs, over all the checks that they answer differently.

    Among many checks, one often has a winner by chance. Their mean is a single comparison.
    """
    leads = []
    for runs in itertools.combinations(results, 2):
        first, second = (results[run] for run in runs)
        checks = [
            check
            for check in _shared_checks(results, runs)
            if _answers(first[check]) != _answers(second[check])
        ]
        leads.append(OverallLead(**vars(_lead(results, runs, checks)), checks=checks))
    return leads


def disagreements(runs: Mapping[str, Sequence[Track]]) -> list[Disagreement]:
    """Return the frames on which the runs' tracks of one check disagree."""
    frames: dict[object, Disagreement] = {}
    for name, tracks in runs.items():
        for track in tracks:
            for o in track.observations:
                frames.setdefault((track.key, o.time), Disagreement(track, {})).answers[name] = o
    return [each for each in frames.values() if len({o.answer for o in each.answers.values()}) > 1]


def main_figure(scored: Scored, rivals: Iterable[Scored]) -> str:
    """Name the figure that a check is judged by, against the same check in other runs.

    Things count only if all have figures over them. F1 says nothing where no label is a yes.
    """
    if scored.things and all(rival.things for rival in rivals):
        return THINGS_F1
    return ACCURACY if scored.figures.recall is None else F1


def _shared_checks(results: Results, runs: Sequence[str]) -> list[str]:
    return [check for check in results[runs[0]] if check in results[runs[1]]]


def _answers(scored: Scored) -> list[tuple[object, ...]]:
    return [
        (track.key, o.time, o.answer, o.matched.counts if scored.things and o.matched else None)
        for track in scored.tracks
        for o in track.scored
    ]


def _lead(results: Results, runs: Sequence[str], checks: Sequence[str]) -> Lead:
    first, second = (results[run] for run in runs)
    # Runs that offer different choices answer different questions.
    checks = [c for c in checks if set(first[c].sample.words) == set(second[c].sample.words)]
    figures = {check: main_figure(first[check], [second[check]]) for check in checks}
    kinds = set(figures.values())
    lead = Lead(
        runs=list(runs),
        figure=kinds.pop() if len(kinds) == 1 else F1,
        difference=None,
        interval=None,
        winner=None,
        stretches=0,
    )
    if not checks:
        return lead

    stretches = Stretches(*(run[check].tracks for run in (first, second) for check in checks))
    shared: set[int] = set()
    pairs = []
    for check, figure in figures.items():
        if figure == THINGS_F1:
            own, others = _common_things(first[check], second[check], stretches)
            shared.update(own.stretch.tolist())
            pairs.append((own.shares()[F1], others.shares()[F1]))
            continue
        one = _common(first[check], second[check], stretches)
        other = _common(second[check], first[check], stretches)
        shared.update(np.intersect1d(one.stretch, other.stretch).tolist())
        pairs.append((_share(one, figure), _share(other, figure)))
    if not (found := difference(pairs)):
        return lead

    low, high = found.interval
    winner = None
    if low > 0:
        winner = runs[0]
    elif high < 0:
        winner = runs[1]
    return replace(
        lead, difference=found.value, interval=[low, high], winner=winner, stretches=len(shared)
    )


def _common(own: Scored, other: Scored, stretches: Stretches) -> Sample:
    """Return a run's chunks, less those that the other may not score."""
    kept_out = {track.key: track.labels.kept_out for track in other.tracks}
    tracks = []
    for track in own.tracks:
        if track.key in kept_out:
            allowed = [o for o in track.scored if o.time not in kept_out[track.key]]
            tracks.append(replace(track, replayed=allowed, extra=[]))
    return Sample(tracks, stretches)


def _common_things(
    first: Scored, second: Scored, stretches: Stretches
) -> tuple[ThingSample, ThingSample]:
    """Return two runs' things on the frames that both score.

    A run that samples more of the frames labelled no would otherwise have more wrong boxes.
    """
    assert first.things
    assert second.things
    frames = first.things.frames & second.things.frames
    return (
        ThingSample(first.tracks, stretches, only=frames),
        ThingSample(second.tracks, stretches, only=frames),
    )


def _thing_differences(first: Scored, second: Scored) -> dict[str, Difference]:
    return differences(*_common_things(first, second, Stretches(first.tracks, second.tracks)))


def _share(sample: Sample, figure: str) -> Share:
    """Return a figure in a form that fits the other run's.

    Runs may list their choices in any order, and sample at different rates.
    """
    share = sample.shares()[figure]
    order = np.argsort(sample.choices) if figure == F1 and sample.choices else [0]
    chunks = max(len(sample), 1)
    return Share(part=share.part[:, order] / chunks, whole=share.whole[:, order] / chunks)
