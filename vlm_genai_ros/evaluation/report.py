"""Renders `report.html`: one file, with no script and nothing to fetch."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

import jinja2

from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.evaluation import charts
from vlm_genai_ros.evaluation.comparing import disagreements
from vlm_genai_ros.evaluation.folder import TUNED
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.singles import NEIGHBOUR_SECONDS
from vlm_genai_ros.evaluation.tracks import Observation, Track
from vlm_genai_ros.evaluation.verdict import signed
from vlm_genai_ros.sources.source import uniform_indices

# Pictures of mistakes for each run; of disagreements, and timelines, for each check.
_MOST_MISTAKES, _MOST_DISAGREEMENTS, _MOST_TIMELINES = 100, 12, 30
_Item = TypeVar('_Item')
# What each run is to find pictures for.
_Shown = dict[str, list[tuple[Track, Observation]]]


def render_report(
    runs: Sequence[Run], scores: dict[str, Any], problems: Sequence[str], warnings: Sequence[str]
) -> str:
    """Return the page. Every value is escaped, so model text and file names stay text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader('vlm_genai_ros.evaluation', '.'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['base64'] = lambda data: base64.b64encode(data).decode()
    environment.filters['percent'] = lambda x: 'n/a' if x is None else f'{100 * x:.1f}%'
    environment.filters['figure'] = lambda x, unit='': 'n/a' if x is None else f'{x:.2f}{unit}'
    environment.filters['signed'] = signed
    environment.filters['duration'] = _duration
    shown: _Shown = defaultdict(list)
    checks = dict.fromkeys(check for run in runs for check in run.checks)
    sections = [_section(check, runs, scores['comparisons'], shown) for check in checks]
    for run in runs:
        run.picture(shown[run.name])
    return environment.get_template('report.html.jinja').render(
        verdict=scores['verdict'],
        runs=scores['runs'],
        sections=sections,
        problems=problems,
        warnings=warnings,
        tuned=TUNED,
        neighbour_seconds=NEIGHBOUR_SECONDS,
    )


def _section(
    check: str, runs: Sequence[Run], comparisons: Sequence[Any], shown: _Shown
) -> dict[str, Any]:
    having = [run for run in runs if check in run.checks]
    differing = disagreements({run.name: run.tracks(check) for run in having})
    labelled = [row for row in differing if any(o.truth for _, o in row.values())]
    rows = _spread(labelled or differing, _MOST_DISAGREEMENTS)
    for row in rows:
        first = next(iter(row))
        shown[first].append(row[first])
    words = [word for run in having for word in run.settings.checks[check].choices]
    # The style of each answer.
    styles = {word: f'c{index % 8}' for index, word in enumerate(dict.fromkeys(words))}
    timelines = _timelines(check, having)
    return {
        'check': check,
        'entries': [_entry(check, run, runs.index(run), shown) for run in having],
        'comparisons': [each for each in comparisons if each['check'] == check],
        'disagreements': rows,
        'disagreement_count': len(differing),
        'timelines': timelines[:_MOST_TIMELINES],
        'more_timelines': len(timelines[_MOST_TIMELINES:]),
        'styles': (styles or {'yes': 'yes', 'no': 'no'}) | {UNKNOWN: UNKNOWN},
    }


def _entry(check: str, run: Run, number: int, shown: _Shown) -> dict[str, Any]:
    scored = run.checks[check]
    mistakes = [(track, o) for track in scored.tracks for o in track.scored if o.is_mistake]
    pictured = _spread(mistakes, max(_MOST_MISTAKES // len(run.checks), 1))
    shown[run.name] += pictured
    streams = {track.stream: track for track in scored.tracks}
    return {
        'name': run.name,
        'style': f'c{number % 8}',
        'check': run.settings.checks[check],
        'figures': scored.figures,
        'is_retuned': scored.is_retuned,
        'has_unmarked_labels': any(not x.use for track in scored.tracks for x in track.labels),
        'has_single_frames': any(
            x.start == x.end for track in scored.tracks for x in track.labels
        ),
        'curve': charts.precision_recall(scored.sample),
        'calibration': charts.calibration(scored.sample),
        'mistakes': pictured,
        'mistake_count': len(mistakes),
        'missed': [
            (streams[event['source']].place(event['start']), event['end'] - event['start'])
            for event in scored.figures['live']['missed_events']
        ],
    }


def _timelines(check: str, runs: Sequence[Run]) -> list[dict[str, Any]]:
    timelines: dict[object, dict[str, Any]] = {}
    for run in runs:
        for track in (track for track in run.tracks(check) if track.duration):
            end = track.duration
            if track.key not in timelines:
                labels = [
                    (first, min(last, end), word)
                    for word, ranges in track.labelled.items()
                    for first, last in ranges
                ]
                first_row = ('Labels', charts.thinned(labels, end), ())
                timelines[track.key] = {'track': track, 'rows': [first_row]}
            mistakes = [(o.time, o.time, '') for o in track.scored if o.is_mistake]
            answers = charts.thinned(charts.bars(track.replayed, 'answer', end), end)
            states = charts.thinned(charts.bars(track.live, 'state', end), end)
            rows = timelines[track.key]['rows']
            rows.append((run.name, answers, charts.thinned(mistakes, end)))
            rows.append((f'{run.name}, live', states, ()))
    return list(timelines.values())


def _spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """Choose from all over, since the first ones are often one scene."""
    return [items[index] for index in uniform_indices(len(items), most)]


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f'{seconds:.3g} s'
    return f'{seconds / 60:.3g} min' if seconds < 7200 else f'{seconds / 3600:.1f} h'
