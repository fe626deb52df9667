"""Renders `report.html`: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import jinja2

from vlm_genai_ros.evaluation.runs import MOST_PICTURED, Run
from vlm_genai_ros.evaluation.scoring import Observation, Track

_Bar = tuple[float, float, str]


def render_report(runs: Sequence[Run]) -> str:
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
    scores = [run.scores() for run in runs]
    checks = dict.fromkeys(check for run in runs for check in run.settings.check_names)
    return environment.get_template('report.html.jinja').render(
        scores=scores,
        sections=[_section(check, runs, scores) for check in checks],
        warnings=list(dict.fromkeys(text for run in runs for text in run.warnings)),
        most_pictured=MOST_PICTURED,
    )


def _section(check: str, runs: Sequence[Run], scores: Sequence[Any]) -> dict[str, Any]:
    entries = [
        {
            'name': run.name,
            'question': run.settings.checks[check].question,
            'figures': figures['checks'][check],
            'mistakes': [
                (track.stream, observation)
                for track in run.tracks(check)
                for observation in track.replayed
                if observation.is_mistake
            ],
        }
        for run, figures in zip(runs, scores, strict=True)
        if check in run.settings.check_names
    ]
    timelines: dict[str, dict[str, Any]] = {}
    for run in runs:
        for track in run.tracks(check):
            labels = [(*span, word) for word in ('yes', 'no') for span in track.ranges(word)]
            fresh: dict[str, Any] = {
                'duration': track.duration or 1,
                'rows': [('Labels', labels, [])],
            }
            mistakes = [o.times[-1] for o in track.replayed if o.is_mistake]
            timelines.setdefault(track.stream, fresh)['rows'] += [
                (run.name, _bars(track, track.replayed, 'answer'), mistakes),
                (f'{run.name}, live', _bars(track, track.live, 'state'), []),
            ]
    return {'check': check, 'entries': entries, 'timelines': timelines}


def _bars(track: Track, observations: Sequence[Observation], kind: str) -> list[_Bar]:
    """Return each stretch of equal values, from when it was known until the next one was."""
    stretches = groupby(observations, lambda observation: getattr(observation, kind))
    starts = [(next(group).known_at, word) for word, group in stretches]
    ends = [*(start for start, _ in starts[1:]), track.duration]
    return [
        (start, max(start, end), word) for (start, word), end in zip(starts, ends, strict=False)
    ]
