"""The lines under the summary: why the verdict is what it is, and what to do next."""

import math
from collections.abc import Iterator, Sequence

from vlm_genai_ros.core.record import NO
from vlm_genai_ros.offline.evaluation.comparing import Results
from vlm_genai_ros.offline.evaluation.flaws import is_stuck
from vlm_genai_ros.offline.evaluation.metrics.bootstrap import FEWEST_TO_TELL
from vlm_genai_ros.offline.evaluation.scores import CheckScores, Comparison, OverallLead
from vlm_genai_ros.offline.evaluation.wording.phrases import counted, figure_name, listed
from vlm_genai_ros.offline.outputs.pages import signed
from vlm_genai_ros.pipeline.answering.states import MODEL

# A share of the answers. Fewer unknown ones than this are left to the statistics.
_MANY_UNKNOWN = 0.1
# In F1. A smaller lead shows as 0.00.
_LEAST_LEAD = 0.005
# A factor on the stretches. An estimate from thin data is rough, so it never asks for less.
_LEAST_GROWTH = 1.5
# Stretches. That is hours of labelling, so a larger number would tell nobody more.
_MOST_ASKED = 1000


def about_lead(leader: str, lead: OverallLead) -> str:
    """Say how far one run is ahead of the other, and whether that may be chance."""
    (other,) = (run for run in lead.runs if run != leader)
    if not lead.checks:
        return f'{leader} and {other} give the same answers. Choose by their alerts, or by cost.'
    if lead.difference is None or lead.interval is None:
        return f'{leader} and {other} have different choices, or no scored frames in common.'
    if abs(lead.difference) < _LEAST_LEAD and not lead.winner:
        return f'{leader} scores the same as {other}. Label harder frames, or choose by cost.'

    ahead, behind = lead.runs
    low, high = lead.interval
    if lead.difference < 0:
        ahead, behind = behind, ahead
        low, high = -high, -low
    size = abs(lead.difference)
    figure = figure_name(lead.figure)
    if len(lead.checks) > 1:
        figure = f'mean {figure}'
    text = (
        f'{ahead} leads {behind} by {size:.2f} in {figure} on {listed(lead.checks)} '
        f'(95% interval {signed(low)} to {signed(high)})'
    )
    if lead.winner:
        return f'{text}.'
    more = _more_labels(lead.stretches, lead=size, margin=size - low)
    return f'{text}, which may be chance. {more}, some where the two disagree.'


def about_lost_checks(leader: str, comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Name the checks on which another run does better than the leader."""
    for each in comparisons:
        if leader in each.runs and each.winner not in (None, leader):
            yield (
                f'{each.winner} answers {each.check} better, by {abs(each.difference or 0):.2f} '
                f'in {figure_name(each.figure)}.'
            )


def about_check(name: str, figures: CheckScores, gives_boxes: bool) -> Iterator[str]:
    """Yield a sentence for each other thing that a user must know about a check."""
    if not figures.chunks:
        yield 'No labelled frame was scored, so nothing is known about it.'
        return
    if is_stuck(figures):
        yield (
            'Its alert does not end between events. If its answers there are no, lower '
            f'checks.{name}.release or checks.{name}.confirm.'
        )
    undetected = sum(figures.undetected.values())
    if undetected:
        by_label = (f'{count} labelled {label}' for label, count in figures.undetected.items())
        yield (
            f'The detector kept {undetected} of {counted(figures.chunks, "scored frame")} from '
            f'the model, {listed(by_label)}. Those count as unknown.'
        )
    unknown = (figures.unknown_rate or 0) - undetected / figures.chunks
    if unknown > _MANY_UNKNOWN:
        yield f'It answers unknown on {unknown:.0%} of the scored frames.'
    if figures.live.found_events < figures.found_events:
        yield (
            'At the speed of this machine, a live node would find '
            f'{figures.live.found_events} of {counted(figures.events, "event")}.'
        )
    if figures.things and figures.stretches < FEWEST_TO_TELL:
        yield (
            'Its intervals are wide, since neighbouring frames are near copies and these make '
            f'only {counted(figures.stretches, "stretch", "stretches")}. Label frames further '
            'apart, or in more recordings.'
        )
    if len(figures.labels) == 1 and figures.things:
        yield (
            f'Every scored frame is labelled {figures.labels[0]}, so only the figures over things '
            'say how good it is.'
        )
    elif len(figures.labels) == 1:
        yield _about_one_answer(figures.labels[0], gives_boxes)
    elif figures.baseline and figures.baseline.beaten is None:
        yield _about_constant(figures, answer=figures.baseline.answer)


def advice(results: Results) -> Iterator[str]:
    """Say where another threshold does better than that of a file."""
    for run, checks in results.items():
        for scored in checks.values():
            if not (better := scored.advice):
                continue
            figures = scored.figures
            is_shared = figures.decided_by[MODEL] and scored.tracks[0].labels.is_taught
            alone = ' for the scout alone' if is_shared else ''
            doubt = '' if better.is_sure else ' That gain may be chance.'
            yield (
                f'In {run}, try {figures.threshold_parameter}: {better.threshold:g} in place of '
                f'{figures.threshold:g}. On held-out stretches, F1 is then '
                f'{better.held_out.f1:.2f}{alone}, against {figures.f1:.2f} as given.{doubt}'
            )


def _about_one_answer(answer: str, gives_boxes: bool) -> str:
    text = f'Every label is {answer}, so always answering {answer} would be right every time.'
    if answer == NO or not gives_boxes:
        return f'{text} Label another answer too.'
    return (
        f'{text} Draw boxes on some frames with vlm-genai label, which gives figures over things: '
        'how many it finds, and how many of its boxes are wrong. Or label another answer too.'
    )


def _about_constant(figures: CheckScores, answer: str) -> str:
    value = figures.balanced_accuracy or 0
    low = (figures.intervals['balanced_accuracy'] or [0])[0]
    chance = 1 / len(figures.labels)
    more = _more_labels(figures.stretches, lead=value - chance, margin=value - low)
    return f'Its lead over always answering {answer} may be chance. {more}, some of each answer.'


def _more_labels(stretches: int, lead: float, margin: float) -> str:
    """An interval shrinks with the root of the number of stretches."""
    growth = max((margin / lead) ** 2, _LEAST_GROWTH) if lead > 0 else _LEAST_GROWTH
    needed = max(stretches * growth, FEWEST_TO_TELL + 1)
    more = f'about {math.ceil(needed - stretches)}' if needed < _MOST_ASKED else 'very many'
    return f'Label {more} more stretches'
