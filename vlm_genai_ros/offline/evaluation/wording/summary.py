"""The three sentences at the top of the report, and the lines under them."""

from collections.abc import Iterator, Mapping, Sequence

from vlm_genai_ros.offline.evaluation.comparing import Results
from vlm_genai_ros.offline.evaluation.flaws import rules_out
from vlm_genai_ros.offline.evaluation.scores import Comparison, RunScores, Summary
from vlm_genai_ros.offline.evaluation.verdict import Verdict
from vlm_genai_ros.offline.evaluation.wording import details, findings, things
from vlm_genai_ros.offline.evaluation.wording.phrases import flaw_of, listed, missed_limit


def summarise(
    verdict: Verdict,
    runs: Sequence[RunScores],
    results: Results,
    comparisons: Sequence[Comparison],
) -> Summary:
    """Say which run is better, what it finds and misses, and how many of its alerts are wrong."""
    by_name = {run.name: run for run in runs}
    distrust = _distrust(runs)
    if verdict.leader is None:
        nothing = distrust or 'The data says nothing: no labelled frame was scored.'
        return Summary(
            better=None, about=None, sentences=[nothing], details=[], advice=[], leads=[]
        )

    leader = by_name[verdict.leader]
    scored = {name: figures for name, figures in leader.checks.items() if figures.chunks}
    subject = leader.name if len(runs) > 1 or distrust else 'It'
    words = things if things.of(scored) else findings
    sentences = [
        distrust or _standing(verdict, leader, by_name),
        f'{subject} {words.finds(scored)}.',
        words.wrong(scored),
    ]
    if distrust:
        return Summary(
            better=None,
            about=leader.name,
            sentences=sentences,
            details=['Mend the cause and run it again. Only the missing answers are asked for.'],
            advice=[],
            leads=[],
        )
    return Summary(
        better=verdict.better,
        about=leader.name,
        sentences=sentences,
        details=list(_details(verdict, leader, by_name, results, comparisons)),
        advice=list(details.advice(results)),
        leads=verdict.leads,
    )


def failed_limits(verdict: Verdict) -> list[str]:
    """Return a sentence for each missed limit that fails the evaluation."""
    return [f'{run}: {missed_limit(miss)}.' for run, miss in verdict.failing_limits]


def _distrust(runs: Sequence[RunScores]) -> str:
    """Say why the figures are not whole, if they are not."""
    if any(run.losses or run.refused_frames for run in runs):
        return 'Do not choose on these figures: a part of the recordings was not read.'
    if failing := [run.name for run in runs if run.failed_chunks or run.failed_scout_frames]:
        return f'Do not choose on these figures: answers failed in {listed(failing)}.'
    return ''


def _standing(verdict: Verdict, leader: RunScores, runs: Mapping[str, RunScores]) -> str:
    flaw = _first_flaw(verdict, leader)
    others = [run for name, run in runs.items() if name != leader.name]
    # With no other beside it, a name such as "params" does not read as that of a file.
    alone = leader.given_file or leader.name
    if not others and things.of(leader.checks):
        text = f'{alone} {things.standing(leader.checks)}'
        return f'{text}, but it {flaw}.' if flaw else f'{text}.'
    if not others:
        return f'{alone} is not ready: it {flaw}.' if flaw else _against_constant(alone, leader)

    if not verdict.better:
        level = [
            run
            for run in verdict.contenders
            if run == leader.name or verdict.lead_between(run, leader.name).winner != leader.name
        ]
        text = f'The data cannot tell whether {listed(level, "or")} is better'
        return f'{text}, and {leader.name} {flaw}.' if flaw else f'{text}.'

    text = f'{leader.name} is better than {listed(run.name for run in others)}'
    if len(others) == 1 and others[0].name not in verdict.contenders:
        text += f', which {_first_flaw(verdict, others[0])}'
    return f'{text}, but {leader.name} {flaw}.' if flaw else f'{text}.'


def _first_flaw(verdict: Verdict, run: RunScores) -> str:
    flaws = verdict.flaws[run.name]
    return flaw_of(flaws[0], run.checks) if flaws else ''


def _against_constant(subject: str, run: RunScores) -> str:
    unproven = [
        f'{figures.baseline.answer} for {name}'
        for name, figures in run.checks.items()
        if figures.baseline and not figures.baseline.beaten
    ]
    if not unproven:
        return f'{subject} does better than always giving the same answer.'
    return (
        f'The data cannot tell whether {subject} does better than always answering '
        f'{listed(unproven)}.'
    )


def _not_at_the_top(name: str, run: RunScores) -> Iterator[str]:
    """Say what one check finds, as far as the three sentences do not."""
    figures = run.checks[name]
    alone = {name: figures}
    is_one_of_several = len(run.checks) > 1
    if figures.things and is_one_of_several:
        yield f'It {things.finds(alone)}.'
        yield things.wrong(alone)
    # Where a thing is always in view, a right answer about the whole frame is no merit.
    tells_frames = len(figures.labels) > 1 if figures.things else is_one_of_several
    if figures.chunks and tells_frames:
        yield f'It {findings.finds(alone)}.'
        yield findings.wrong(alone)


def _details(
    verdict: Verdict,
    leader: RunScores,
    runs: Mapping[str, RunScores],
    results: Results,
    comparisons: Sequence[Comparison],
) -> Iterator[str]:
    for other in verdict.contenders:
        if other != leader.name:
            yield details.about_lead(leader.name, verdict.lead_between(leader.name, other))
    yield from details.about_lost_checks(leader.name, comparisons)
    # The first sentence has the leader's first flaw.
    for flaw in verdict.flaws[leader.name][1:]:
        yield f'Also, {leader.name} {flaw_of(flaw, leader.checks)}.'
    for name, figures in leader.checks.items():
        gives_boxes = any(track.gives_boxes for track in results[leader.name][name].tracks)
        sentences = [
            *_not_at_the_top(name, leader),
            *details.about_check(name, figures, gives_boxes),
        ]
        if sentences:
            yield f'{name}: {" ".join(sentences)}'
    for name, run in runs.items():
        if name != leader.name and verdict.flaws[name]:
            out = ' is out: it' if any(map(rules_out, verdict.flaws[name])) else ''
            yield f'{name}{out} {_first_flaw(verdict, run)}.'
