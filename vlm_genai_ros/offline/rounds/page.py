"""The page of a list: one file, which can be read with no network and with no script."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files

from vlm_genai_ros.offline.outputs.pages import render_page
from vlm_genai_ros.offline.rounds import layout
from vlm_genai_ros.offline.rounds.layout import symbols, times, words
from vlm_genai_ros.offline.rounds.layout.entries import entries_of
from vlm_genai_ros.offline.rounds.layout.filters import filters_of
from vlm_genai_ros.offline.rounds.layout.maps import maps_of
from vlm_genai_ros.offline.rounds.layout.previews import previews_of
from vlm_genai_ros.offline.rounds.layout.sections import sections_of
from vlm_genai_ros.offline.rounds.layout.summary import Summary
from vlm_genai_ros.offline.rounds.layout.timelines import timelines_of
from vlm_genai_ros.offline.rounds.report import EVENTS, Report

# Each list is joined in this order.
_STYLES = ('page.css', 'summary.css', 'cards.css', 'map.css', 'timeline.css', 'print.css')
_SCRIPTS = (
    'dom.js',
    'times.js',
    'filters.js',
    'viewer.js',
    'crowding.js',
    'gestures.js',
    'axes.js',
    'map.js',
    'page.js',
)


def render(report: Report) -> str:
    """Return the page. The cards' pictures are files beside it, with their boxes drawn."""
    entries = entries_of(report)
    script = _joined(_SCRIPTS)
    return render_page(
        layout.__name__,
        'list.html.jinja',
        report=report,
        noun=report.kind.removesuffix('s'),
        entries=entries,
        summary=Summary(report, entries),
        filters=filters_of(entries),
        sections=sections_of(report, entries),
        previews=previews_of(entries, has_titles=report.kind == EVENTS),
        maps=maps_of(report, entries),
        timelines=timelines_of(report, entries),
        shapes=symbols.SHAPES,
        times=times,
        words=words,
        style=_joined(_STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _joined(names: Iterable[str]) -> str:
    folder = files(layout) / 'static'
    return '\n'.join((folder / name).read_text(encoding='utf-8') for name in names)
