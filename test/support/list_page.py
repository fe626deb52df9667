"""Lists of things as the page gets them, and that page in a browser."""

import numpy as np
import pytest

from support.labelling import chromium
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.pictures import to_jpeg
from vlm_genai_ros.offline.rounds.page import render
from vlm_genai_ros.offline.rounds.report import THINGS, Card, Report, Searched, Shot

# 2026-03-02 22:59:50 UTC, which is ten seconds before midnight in Berlin.
NIGHT = 1_772_492_390 * SECOND
TODAY = Searched('today', NIGHT, 100.0, 0.0)
YESTERDAY = Searched('yesterday', NIGHT - 86_400 * SECOND, 100.0, 0.0)
BOX = (0.1, 0.2, 0.3, 0.5)


def shot(file, colour=(255, 0, 0), stamp=NIGHT + 7 * SECOND):
    """Write a grey picture of 640 x 360 with this colour in `BOX`."""
    rgb = np.full((360, 640, 3), 128, np.uint8)
    rgb[72:180, 64:192] = colour
    file.write_bytes(to_jpeg(rgb))
    return Shot(file, BOX, stamp, is_marked=True)


def card(check='bin', at=(1, 1), *, source=TODAY, seconds=(5, 15), fields=(), **details):
    """Return a thing's card. `at` is its place, or None."""
    span = tuple((source or YESTERDAY).start + round(each * SECOND) for each in seconds)
    own = {'id': 'a1', 'check': check, 'state': 'yes', 'first_seen': span[0], 'last_seen': span[1]}
    if at:
        own['position'] = {'frame_id': 'map', 'xyz': [*at, 0.5], 'error_m': 0.3}
    details = {'picture': None} | details
    return Card(own | dict(fields), source=source, span=span, ended_at=span[1], **details)


def report(*cards, kind=THINGS, **details):
    return Report(kind, cards, **({'searched': [TODAY], 'map_frame': 'map'} | details))


@pytest.fixture(scope='module')
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Return a function that opens a list's page. No page may fail or reach for the network."""
    faults = []

    def opened(listed, folder=tmp_path, width=1200, **options):
        folder.mkdir(exist_ok=True)
        file = folder / 'things.html'
        file.write_text(render(listed), encoding='utf-8')
        options = {'timezone_id': 'Europe/Berlin', 'locale': 'en-GB'} | options
        page = browser.new_page(viewport={'width': width, 'height': 800}, **options)
        page.set_default_timeout(10_000)
        page.on('pageerror', faults.append)
        page.on('console', lambda line: 'Policy' in line.text and faults.append(line.text))
        page.on('request', lambda asked: asked.url.startswith('http') and faults.append(asked.url))
        page.goto(file.as_uri())
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert not faults


def words(page, selector):
    """Return the text that a reader sees in one element."""
    return ' '.join(page.inner_text(selector).split())


def numbers(page, selector):
    """Return the numbers of the cards, marks or bars that are shown."""
    script = 'all => all.map(each => Number(each.dataset.number ?? each.dataset.opens))'
    return page.locator(f'{selector}:visible').evaluate_all(script)
