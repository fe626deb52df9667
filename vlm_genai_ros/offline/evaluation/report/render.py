"""Renders `report.html`: one file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.offline.evaluation.comparing import Disagreement, disagreements
from vlm_genai_ros.offline.evaluation.flaws import is_stuck
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation, Track
from vlm_genai_ros.offline.evaluation.report import charts
from vlm_genai_ros.offline.evaluation.report.thumbnails import (
    legend,
    pictures_of_mistakes,
    thumbnails,
)
from vlm_genai_ros.offline.evaluation.report.timelines import Timeline, timelines
from vlm_genai_ros.offline.evaluation.runs import Run
from vlm_genai_ros.offline.evaluation.scores import CheckScores, Comparison, Scores
from vlm_genai_ros.offline.evaluation.verdict import Verdict
from vlm_genai_ros.offline.outputs.pages import colours_of, render_page
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.settings.cameras_and_checks import Check

# These keep the page small enough to mail, and short enough to scroll through.
# Pictures of mistakes, for each run.
_MOST_MISTAKES = 100
# The larger pictures of missed things and wrong boxes, for each check in each run.
_MOST_THING_MISTAKES = 18
# Pictures of disagreements, for each check.
_MOST_DISAGREEMENTS = 24
# Timelines, for each check.
_MOST_TIMELINES = 30
# The style sheet has so many colours for runs.
_RUN_COLOURS = 4


@dataclass(frozen=True)
class _Entry:
    """One check in one run."""

    name: str
    # The class that gives the run its colour.
    style: str
    check: Check
    figures: CheckScores
    is_stuck: bool
    curve: list[tuple[float, float]]
    calibration: list[charts.Bin]
    mistakes: list[tuple[Track, Observation]]
    pictured: list[tuple[Track, Observation]]
    # The frames with a missed thing or a wrong box.
    thing_mistakes: list[tuple[Track, Observation]]
    things_pictured: list[tuple[Track, Observation]]
    # Where each missed event starts, and its seconds.
    missed: list[tuple[str, float]]


@dataclass(frozen=True)
class _Section:
    """One check in all runs."""

    check: str
    entries: list[_Entry]
    comparisons: list[Comparison]
    disagreements: list[Disagreement]
    pictured: list[Disagreement]
    timelines: list[Timeline]
    more_timelines: int
    colours: dict[str, str]


def render_report(
    runs: Sequence[Run],
    scores: Scores,
    verdict: Verdict,
    *,
    problems: Sequence[str],
    warnings: Sequence[str],
) -> str:
    """Return the page. The run that its top is about comes first."""
    runs = sorted(runs, key=lambda run: run.name != verdict.leader)
    checks = dict.fromkeys(check for run in runs for check in run.checks)
    sections = [_section(check, runs, scores) for check in checks]
    entries = [entry for section in sections for entry in section.entries]
    return render_page(
        __package__,
        'report.html.jinja',
        summary=scores.verdict,
        is_flawed=bool(problems or (verdict.leader and verdict.flaws[verdict.leader])),
        runs=[run.scores for run in runs],
        sections=sections,
        problems=problems,
        warnings=warnings,
        thumbnails=thumbnails(_pictured(sections)),
        thing_pictures=pictures_of_mistakes(o for e in entries for _, o in e.things_pictured),
        legend=legend(),
    )


def _section(check: str, runs: Sequence[Run], scores: Scores) -> _Section:
    entries = [
        _entry(check, run, style=f'run{number % _RUN_COLOURS}')
        for number, run in enumerate(runs)
        if check in run.checks
    ]
    tracks = {run.name: run.checks[check].tracks for run in runs if check in run.checks}
    differing = disagreements(tracks)
    labelled = [each for each in differing if any(o.truth for o in each.answers.values())]
    words = [word for entry in entries for word in entry.check.choices or (YES, NO)]
    drawn = timelines(tracks)
    return _Section(
        check=check,
        entries=entries,
        comparisons=[each for each in scores.comparisons if each.check == check],
        disagreements=differing,
        pictured=spread(labelled or differing, _MOST_DISAGREEMENTS),
        timelines=drawn[:_MOST_TIMELINES],
        more_timelines=len(drawn[_MOST_TIMELINES:]),
        colours=colours_of(words) | {UNKNOWN: 'var(--line)'},
    )


def _entry(check: str, run: Run, style: str) -> _Entry:
    scored = run.checks[check]
    mistakes = [(track, o) for track in scored.tracks for o in track.scored if o.is_mistake]
    thing_mistakes = scored.things.mistakes if scored.things else []
    streams = {track.stream: track for track in scored.tracks}
    return _Entry(
        name=run.name,
        style=style,
        check=run.settings.checks[check],
        figures=scored.figures,
        is_stuck=is_stuck(scored.figures),
        curve=charts.precision_recall(scored.sample),
        calibration=charts.calibration(scored.sample),
        mistakes=mistakes,
        pictured=spread(mistakes, max(_MOST_MISTAKES // len(run.checks), 1)),
        thing_mistakes=thing_mistakes,
        things_pictured=spread(thing_mistakes, _MOST_THING_MISTAKES),
        missed=[
            (streams[event.source].place(event.start), event.end - event.start)
            for event in scored.figures.missed_events
        ],
    )


def _pictured(sections: Sequence[_Section]) -> Iterator[Observation]:
    for section in sections:
        yield from (disagreement.first for disagreement in section.pictured)
        for entry in section.entries:
            yield from (observation for _, observation in entry.pictured)
