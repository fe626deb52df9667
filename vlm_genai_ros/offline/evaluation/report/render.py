"""Renders `report.html`: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from vlm_genai_ros.core.errors import FrameError
from vlm_genai_ros.core.record import NO, UNKNOWN, YES
from vlm_genai_ros.imaging.draw import draw_box
from vlm_genai_ros.imaging.pictures import Picture, to_jpeg
from vlm_genai_ros.offline.evaluation.comparing import disagreements
from vlm_genai_ros.offline.evaluation.metrics.tracks import Observation
from vlm_genai_ros.offline.evaluation.report import charts
from vlm_genai_ros.offline.evaluation.runs import Run, threshold_name
from vlm_genai_ros.offline.evaluation.scores import Scores
from vlm_genai_ros.offline.evaluation.verdict import Offer
from vlm_genai_ros.offline.labels.split import SCORING_MARGIN
from vlm_genai_ros.offline.outputs.pages import colours_of, render_page
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import read_frames

# Pictures of mistakes for each run; of disagreements, and timelines, for each check.
_MOST_MISTAKES, _MOST_DISAGREEMENTS, _MOST_TIMELINES = 100, 24, 30
_THUMBNAILS_EACH, _THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 8, 320, 75


def render_report(
    offers: Sequence[Offer], scores: Scores, problems: Sequence[str], warnings: Sequence[str]
) -> str:
    """Return the page. All of it is about the files that the runs would ship, the best first."""
    offers = sorted(offers, key=lambda offer: offer.name != scores.verdict.likeliest)
    shown: list[Observation] = []
    checks = dict.fromkeys(check for offer in offers for check in offer.run.checks)
    sections = [_section(check, offers, scores, shown) for check in checks]
    return render_page(
        __package__,
        'report.html.jinja',
        verdict=scores.verdict,
        runs=[offer.run.scores for offer in offers],
        sections=sections,
        problems=problems,
        warnings=warnings,
        thumbnails=_thumbnails(shown),
        neighbour_seconds=SCORING_MARGIN,
    )


def _section(
    check: str, offers: Sequence[Offer], scores: Scores, shown: list[Observation]
) -> dict[str, Any]:
    having = [offer for offer in offers if check in offer.run.checks]
    runs = [offer.run for offer in having]
    differing = disagreements({run.name: run.checks[check].tracks for run in runs})
    labelled = [row for row in differing if any(o.truth for _, o in row.values())]
    pictured = spread(labelled or differing, _MOST_DISAGREEMENTS)
    shown += [next(iter(row.values()))[1] for row in pictured]
    words = [word for run in runs for word in run.settings.checks[check].choices or (YES, NO)]
    timelines = _timelines(check, runs)
    return {
        'check': check,
        'entries': [_entry(check, offer, offers.index(offer), shown) for offer in having],
        'comparisons': [each for each in scores.comparisons if each.check == check],
        'disagreements': differing,
        'pictured': pictured,
        'timelines': timelines[:_MOST_TIMELINES],
        'more_timelines': len(timelines[_MOST_TIMELINES:]),
        'colours': colours_of(words) | {UNKNOWN: 'var(--line)'},
    }


def _entry(check: str, offer: Offer, number: int, shown: list[Observation]) -> dict[str, Any]:
    run = offer.run
    scored, own = run.checks[check], run.settings.checks[check]
    mistakes = [(track, o) for track in scored.tracks for o in track.scored if o.is_mistake]
    pictured = spread(mistakes, max(_MOST_MISTAKES // len(run.checks), 1))
    shown += [observation for _, observation in pictured]
    streams = {track.stream: track for track in scored.tracks}
    return {
        'name': run.name,
        'file': offer.file,
        'style': f'run{number % 4}',
        'check': own,
        'threshold': getattr(own, threshold_name(own)),
        'figures': scored.figures,
        'curve': charts.precision_recall(scored.sample),
        'calibration': charts.calibration(scored.sample),
        'mistakes': mistakes,
        'pictured': pictured,
        'missed': [
            (streams[event.source].place(event.start), event.end - event.start)
            for event in scored.figures.missed_events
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
            states = charts.thinned(charts.bars(track.replayed, end), end)
            rows = timelines[track.key]['rows']
            rows.append((run.name, states, charts.thinned(mistakes, end)))
    return list(timelines.values())


def _thumbnails(shown: Sequence[Observation]) -> dict[Observation, list[bytes]]:
    wanted: dict[Any, list[Observation]] = {}
    jpegs: dict[Observation, list[bytes]] = {observation: [] for observation in shown}
    for observation in jpegs:
        for entry in spread(observation.frames, _THUMBNAILS_EACH):
            wanted.setdefault(entry, []).append(observation)
    for entry, frame in read_frames(wanted):
        with suppress(FrameError):
            rgb = Picture(frame.image, entry.rotation, _THUMBNAIL_SIDE).rgb
            for o in wanted[entry]:
                jpegs[o].append(
                    to_jpeg(draw_box(rgb, o.box) if o.box else rgb, _THUMBNAIL_QUALITY)
                )
    return jpegs
