"""A list as a spreadsheet."""

import csv
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.frames import SECOND, YEAR_2000
from vlm_genai_ros.offline.outputs.spreadsheets import as_text
from vlm_genai_ros.offline.rounds.report import EVENTS, THINGS, Card, Report

_PLACE = ('frame_id', 'x', 'y', 'z', 'error_m')
_COLUMNS = {
    EVENTS: (
        *('id', 'check', 'state', 'camera', 'source', 'time', 'end_time', 'start_utc', 'seconds'),
        *('probability', 'bearing', *_PLACE, 'evidence', 'start', 'end'),
        *('thing', 'change', 'description'),
    ),
    THINGS: (
        *('id', 'check', 'state', 'change', *_PLACE, 'first_seen_utc', 'last_seen_utc'),
        *('picture', 'first_seen', 'last_seen', 'description'),
    ),
}


def write_table(path: Path, report: Report) -> None:
    """Write a row for each card. Each check that is about them adds a column `answers.<name>`."""
    answers = {name for card in report.cards for name in card.fields.get('answers', ())}
    columns = [*_COLUMNS[report.kind], *(f'answers.{name}' for name in sorted(answers))]
    with path.open('w', newline='', encoding='utf-8-sig', errors='replace') as file:
        writer = csv.DictWriter(file, columns, extrasaction='ignore')
        writer.writeheader()
        writer.writerows(map(_row, report.cards))


def _row(card: Card) -> dict[str, Any]:
    position = card.fields.get('position', {})
    row = {**card.fields, **position}
    row |= zip('xyz', position.get('xyz', ()), strict=False)
    row |= {
        f'{key}_utc': _date(row[key]) for key in ('start', 'first_seen', 'last_seen') if key in row
    }
    row |= {f'answers.{name}': own['answer'] for name, own in row.get('answers', {}).items()}
    row['seconds'] = round((card.span[1] - card.span[0]) / SECOND, 3)
    return {name: as_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}


def _date(stamp: int) -> str:
    if stamp < YEAR_2000:
        return ''
    return f'{datetime.fromtimestamp(stamp // SECOND, timezone.utc):%Y-%m-%d %H:%M:%S}'
