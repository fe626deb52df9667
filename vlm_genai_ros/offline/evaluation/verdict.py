"""Decides which of the files as given is better. `wording` puts that into words.

A run that is ruled out loses to one that is not. Otherwise a run beats another if the interval
of its lead in mean F1 is above zero. The better run is the one that beats all the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from vlm_genai_ros.offline.evaluation.comparing import Results, compare_overall, main_figure
from vlm_genai_ros.offline.evaluation.flaws import Flaw, flaws_of, rules_out
from vlm_genai_ros.offline.evaluation.limits import Limit, MissedLimit
from vlm_genai_ros.offline.evaluation.metrics.scoring import Scored
from vlm_genai_ros.offline.evaluation.scores import OverallLead, figure_of


@dataclass(frozen=True)
class Verdict:
    """What the figures say about the runs, which go by their names."""

    # The run that beats all the others. A single run has nothing to beat.
    better: str | None
    # That run, or else the one with the highest mean F1. None if nothing was scored.
    leader: str | None
    # The runs that are not ruled out, or all of them if each one is.
    contenders: list[str]
    flaws: dict[str, list[Flaw]]
    leads: list[OverallLead]

    @property
    def failing_limits(self) -> list[tuple[str, MissedLimit]]:
        """Each run's missed limits, unless a run is left that is not ruled out."""
        if not all(_is_out(flaws) for flaws in self.flaws.values()):
            return []
        return [
            (run, flaw)
            for run, flaws in self.flaws.items()
            for flaw in flaws
            if isinstance(flaw, MissedLimit)
        ]

    def lead_between(self, one: str, other: str) -> OverallLead:
        """Return the comparison of two runs, which may list them in either order."""
        return next(lead for lead in self.leads if set(lead.runs) == {one, other})


def decide(results: Results, limits: Sequence[Limit] = ()) -> Verdict:
    """Hold the runs against the limits, and against each other."""
    labelled = dict.fromkeys(check for checks in results.values() for check in _scored(checks))
    flaws = {}
    for run, checks in results.items():
        figures = {name: scored.figures for name, scored in checks.items()}
        flaws[run] = flaws_of(figures, labelled=labelled, limits=limits)
    contenders = [run for run in results if not _is_out(flaws[run])] or list(results)
    leads = compare_overall(results)

    def beats_the_rest(run: str) -> bool:
        between = (lead for lead in leads if run in lead.runs and {*lead.runs} <= {*contenders})
        return all(lead.winner == run for lead in between)

    better = None
    leader = None
    if labelled:
        if len(results) > 1:
            better = next(filter(beats_the_rest, contenders), None)
        leader = better or max(contenders, key=lambda run: _merit(run, results))
    return Verdict(better=better, leader=leader, contenders=contenders, flaws=flaws, leads=leads)


def _is_out(flaws: Sequence[Flaw]) -> bool:
    return any(rules_out(flaw) for flaw in flaws)


def _scored(checks: Mapping[str, Scored]) -> list[str]:
    return [name for name, scored in checks.items() if scored.figures.chunks]


def _merit(run: str, results: Results) -> tuple[int, float]:
    """Rank by the number of scored checks, and then by their mean F1."""
    values = []
    for name in _scored(results[run]):
        scored = results[run][name]
        rivals = [checks[name] for checks in results.values() if name in checks]
        values.append(figure_of(scored.figures, main_figure(scored, rivals)) or 0)
    # Rounding keeps the first of two equal runs ahead, whatever the order of their sums.
    return len(values), round(fmean(values or [0]), 6)
