"""Renders `report.html`: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jinja2

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.record import UNKNOWN
from vlm_genai_ros.evaluation.comparing import disagreements
from vlm_genai_ros.evaluation.files import TUNED
from vlm_genai_ros.evaluation.metrics.tracks import Observation
from vlm_genai_ros.evaluation.report import charts
from vlm_genai_ros.evaluation.runs import Run
from vlm_genai_ros.evaluation.scores import Comparison, Scores
from vlm_genai_ros.evaluation.verdict import signed
from vlm_genai_ros.imaging.pictures import LazyPicture, to_jpeg
from vlm_genai_ros.labels.split import SCORING_MARGIN
from vlm_genai_ros.recordings.index import spread
from vlm_genai_ros.recordings.recording import read_frames

# Pictures of mistakes for each run; of disagreements, and timelines, for each check.
_MOST_MISTAKES, _MOST_DISAGREEMENTS, _MOST_TIMELINES = 100, 12, 30
_THUMBNAILS_EACH, _THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 8, 320, 75


def render_report(
    runs: Sequence[Run], scores: Scores, problems: Sequence[str], warnings: Sequence[str]
) -> str:
    """Return the page. Every value is escaped, so model text and file names stay text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, '.'),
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
    shown: list[Observation] = []
    checks = dict.fromkeys(check for run in runs for check in run.checks)
    sections = [_section(check, runs, scores.comparisons, shown) for check in checks]
    return environment.get_template('report.html.jinja').render(
        verdict=scores.verdict,
        runs=scores.runs,
        sections=sections,
        problems=problems,
        warnings=warnings,
        thumbnails=_thumbnails(shown),
        tuned=TUNED,
        neighbour_seconds=SCORING_MARGIN,
    )


def _section(
    check: str, runs: Sequence[Run], comparisons: Sequence[Comparison], shown: list[Observation]
) -> dict[str, Any]:
    having = [run for run in runs if check in run.checks]
    differing = disagreements({run.name: run.checks[check].tracks for run in having})
    labelled = [row for row in differing if any(o.truth for _, o in row.values())]
    rows = spread(labelled or differing, _MOST_DISAGREEMENTS)
    shown += [next(iter(row.values()))[1] for row in rows]
    words = [word for run in having for word in run.settings.checks[check].choices]
    # The style of each answer.
    styles = {word: f'c{index % 8}' for index, word in enumerate(dict.fromkeys(words))}
    timelines = _timelines(check, having)
    return {
        'check': check,
        'entries': [_entry(check, run, runs.index(run), shown) for run in having],
        'comparisons': [each for each in comparisons if each.check == check],
        'disagreements': rows,
        'disagreement_count': len(differing),
        'timelines': timelines[:_MOST_TIMELINES],
        'more_timelines': len(timelines[_MOST_TIMELINES:]),
        'styles': (styles or {'yes': 'yes', 'no': 'no'}) | {UNKNOWN: UNKNOWN},
    }


def _entry(check: str, run: Run, number: int, shown: list[Observation]) -> dict[str, Any]:
    scored = run.checks[check]
    mistakes = [(track, o) for track in scored.tracks for o in track.scored if o.is_mistake]
    pictured = spread(mistakes, max(_MOST_MISTAKES // len(run.checks), 1))
    shown += [observation for _, observation in pictured]
    streams = {track.stream: track for track in scored.tracks}
    return {
        'name': run.name,
        'style': f'c{number % 8}',
        'check': run.settings.checks[check],
        'figures': scored.figures,
        'is_retuned': scored.is_retuned,
        'has_single_frames': any(
            x.start == x.end for track in scored.tracks for x in track.labels.rows
        ),
        'curve': charts.precision_recall(scored.sample),
        'calibration': charts.calibration(scored.sample),
        'mistakes': pictured,
        'mistake_count': len(mistakes),
        'missed': [
            (streams[event.source].place(event.start), event.end - event.start)
            for event in scored.figures.live.missed_events
        ],
    }


def _timelines(check: str, runs: Sequence[Run]) -> list[dict[str, Any]]:
    timelines: dict[object, dict[str, Any]] = {}
    for run in runs:
        for track in (track for track in run.checks[check].tracks if track.labels.duration):
            end = track.labels.duration
            if track.key not in timelines:
                labels = [
                    (first, min(last, end), word)
                    for word, ranges in track.labels.labelled.items()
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


def _thumbnails(shown: Sequence[Observation]) -> dict[Observation, list[bytes]]:
    chosen, jpegs = {o: spread(o.frames, _THUMBNAILS_EACH) for o in shown}, {}
    for entry, frame in read_frames({entry for own in chosen.values() for entry in own}):
        rotation = entry.rotation
        with suppress(FrameError):
            rgb = LazyPicture(frame.image, rotation, _THUMBNAIL_SIDE).rgb
            jpegs[entry] = to_jpeg(rgb, _THUMBNAIL_QUALITY)
    return {o: [jpegs[entry] for entry in own if entry in jpegs] for o, own in chosen.items()}


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f'{seconds:.3g} s'
    return f'{seconds / 60:.3g} min' if seconds < 7200 else f'{seconds / 3600:.1f} h'
