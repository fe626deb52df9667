"""Answers "what do I ship?" by three rules.

1. A run is out if it lacks a labelled check, misses a limit, or loses to a constant answer.
2. Of the others, the one with the highest mean F1 is the likeliest.
3. That one is shipped once the data shows that it beats a constant answer, and that it beats each
   of the others on some check and loses on none.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from vlm_genai_ros.offline.evaluation.metrics.stretches import FEWEST_TO_TELL
from vlm_genai_ros.offline.evaluation.runs import Run
from vlm_genai_ros.offline.evaluation.scores import CheckScores, Comparison, Verdict

_MANY_UNKNOWN = 0.1


@dataclass(frozen=True)
class Offer:
    """The file that a run would ship, as that file ran, and the limits that it misses."""

    run: Run
    file: str
    misses: Sequence[str]

    @property
    def name(self) -> str:
        """The run's name."""
        return self.run.name

    @property
    def scored(self) -> dict[str, CheckScores]:
        """The figures of each check that has labelled frames."""
        return {name: each for name, each in self.run.scores.checks.items() if each.chunks}

    @property
    def merit(self) -> float:
        """The mean F1. Where no label is a yes, accuracy stands for it."""
        return fmean((f.accuracy if f.recall is None else f.f1) or 0 for f in self.scored.values())


def decide(offers: Sequence[Offer], comparisons: Sequence[Comparison]) -> Verdict:
    """Apply the three rules."""
    if any(o.run.scores.losses or o.run.scores.refused_frames for o in offers):
        return Verdict('Do not choose on these figures: a part of the recordings was not read.')
    if failing := [offer.name for offer in offers if offer.run.faults()]:
        text = f'Do not choose on these figures: answers failed in {_listed(failing)}.'
        return Verdict(text, ['A rerun asks only for what is missing.'])
    if not (checks := dict.fromkeys(check for offer in offers for check in offer.scored)):
        return Verdict('The data cannot tell what to ship: no labelled frame was scored.')
    flaws = {offer.name: _flaw(offer, checks) for offer in offers}
    out = [f'{name} is out: it {flaw}.' for name, flaw in flaws.items() if flaw]
    if not (left := [offer for offer in offers if not flaws[offer.name]]):
        if len(offers) == 1:
            return Verdict(f'Do not ship {offers[0].name} yet: it {flaws[offers[0].name]}.')
        return Verdict('Ship neither.' if len(offers) == 2 else 'Ship none of them.', out)
    best = max(left, key=lambda offer: round(offer.merit, 6))
    others = [offer for offer in left if offer is not best]
    doubts = [*filter(None, (_doubt(best, other, comparisons) for other in others))]
    doubts += _unproven(best)
    details = [*(_standing(name, each) for name, each in best.run.scores.checks.items()), *out]
    if not doubts:
        beaten = _listed(o.name for o in others) if others else 'any constant answer'
        text = f'Ship {best.name} ({best.file}): it is better than {beaten}.'
        return Verdict(text, details, best.name, best.file, best.name)
    ties = [offer.name for offer in others if math.isclose(offer.merit, best.merit, abs_tol=1e-6)]
    text = (
        f'{best.name} ({best.file}) is the likelier choice, but the data is too thin to be sure.'
    )
    if ties:
        text = f'The data cannot tell {_listed([best.name, *ties])} apart.'
    elif not others:
        text = f'{best.name} ({best.file}) looks right, but the data is too thin to be sure.'
    return Verdict(text, [*doubts, *details], likeliest=best.name)


def _flaw(offer: Offer, checks: Collection[str]) -> str:
    if lacking := [check for check in checks if check not in offer.scored]:
        return f'has no answers to score for {_listed(lacking)}'
    for name, figures in offer.scored.items():
        if figures.baseline and figures.baseline.beaten is False:
            return f'is no better than always answering {figures.baseline.answer} on {name}'
    return f'misses a limit, as {offer.misses[0].partition(": ")[2][:-1]}' if offer.misses else ''


def _doubt(best: Offer, other: Offer, comparisons: Sequence[Comparison]) -> str:
    """Say why it is not shown to beat the other run, and what to do about that."""
    own = [each for each in comparisons if set(each.runs) == {best.name, other.name}]
    winners = {each.check: each.at_best_thresholds.winner for each in own}
    if lost := [check for check, winner in winners.items() if winner == other.name]:
        return f'{other.name} is better on {_listed(lost)}. Take its settings for that, and rerun.'
    if best.name in winners.values():
        return ''
    leads = [
        ((each.at_best_thresholds.difference or 0) * (1 if each.runs[0] == best.name else -1), n)
        for n, each in enumerate(own)
    ]
    lead, number = max(leads, default=(0, 0))
    if lead < 0.005:
        return f'It scores the same as {other.name}. Label harder frames, or choose by cost.'
    each = own[number]
    low, high = each.at_best_thresholds.interval or (-1, 1)
    return (
        f'It leads {other.name} on {each.check} by {lead:.2f} in '
        f'{"F1" if each.figure == "f1" else "accuracy"}, which may be chance. '
        + _more(each.stretches, lead, (high - low) / 2, 'where the two disagree')
    )


def _unproven(best: Offer) -> list[str]:
    texts = []
    for name, figures in best.scored.items():
        labelled = [word for word, said in figures.confusion.items() if any(said.values())]
        if len(labelled) == 1:
            texts.append(f'Every label of {name} is {labelled[0]}. Label the other answer too.')
        elif figures.baseline and not figures.baseline.beaten:
            value, (low, _) = (
                figures.balanced_accuracy or 0,
                figures.intervals['balanced_accuracy'] or (0, 1),
            )
            more = _more(
                figures.stretches, value - 1 / len(labelled), value - low, 'of each answer'
            )
            answer = figures.baseline.answer
            texts.append(
                f'On {name}, its lead over always answering {answer} may be chance. {more}'
            )
    return texts


def _more(stretches: int, lead: float, margin: float, which: str) -> str:
    """An interval shrinks with the root of the number of stretches."""
    needed = max(stretches * max((margin / lead) ** 2, 1.5), FEWEST_TO_TELL + 2)
    more = f'about {math.ceil(needed - stretches)}' if needed < 1000 else 'over a thousand'
    return (
        f'The labels hold {stretches} separate stretch{"es" * (stretches != 1)} of footage. '
        f'Label {more} more, at least 5 s apart and with some {which}.'
    )


def _standing(name: str, figures: CheckScores) -> str:
    if not figures.chunks:
        return f'{name}: no labelled frame was scored, so nothing is known about it.'
    text = f'{name}: {figures.accuracy:.0%} of the labelled frames are right'
    if figures.events:
        found = figures.events - len(figures.missed_events)
        false = figures.wrong_alerts if figures.false_alarms is None else figures.false_alarms
        text = (
            f'{name}: it finds {found} of {figures.events} labelled events, with '
            f'{false} false and {figures.repeated_alerts} repeated alerts'
        )
    if (figures.unknown_rate or 0) > _MANY_UNKNOWN:
        text += f', and {figures.unknown_rate:.0%} of its answers are unknown'
    if len(figures.live.missed_events) > len(figures.missed_events):
        text += f'. At the speed of this machine, it would miss {len(figures.live.missed_events)}'
    return f'{text}.'


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f'{", ".join(others)} and {last}' if others else last
