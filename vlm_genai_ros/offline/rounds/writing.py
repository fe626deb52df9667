"""Writes a list of events as pictures, a spreadsheet and a page."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import YES
from vlm_genai_ros.imaging.draw import draw_box
from vlm_genai_ros.imaging.pictures import Picture, resize, to_jpeg
from vlm_genai_ros.offline.outputs.pages import colours_of, render_page
from vlm_genai_ros.offline.outputs.spreadsheets import as_text
from vlm_genai_ros.offline.recordings.recording import Recording, read_frames
from vlm_genai_ros.offline.rounds.found import YEAR_2000, Found
from vlm_genai_ros.offline.rounds.maps import draw_maps
from vlm_genai_ros.sources import load_image

PAGE = 'events.html'
TABLE = 'events.csv'
_COLUMNS = (
    *('id', 'check', 'state', 'camera', 'source', 'time', 'end_time', 'start_utc', 'seconds'),
    *('probability', 'bearing', 'frame_id', 'x', 'y', 'z', 'error_m', 'evidence', 'start', 'end'),
    'thing',
)
# The pixels on the longer side of a picture in the page, and its JPEG quality.
_THUMBNAIL_SIDE = 480
_THUMBNAIL_QUALITY = 75


def own_files(folder: Path) -> list[str]:
    """Return the names in a folder that a list might be written under."""
    return [PAGE, TABLE, *(file.name for file in folder.glob('event-[0-9][0-9][0-9]*.jpg'))]


def write_list(
    folder: Path,
    found: Sequence[Found],
    recordings: Sequence[Recording],
    problems: Sequence[str],
    notes: Sequence[str],
) -> None:
    """Write the files. Each event's `evidence` becomes the name of its picture among them."""
    thumbnails = {}
    for number, rgb in _pictures(found):
        event = found[number].event
        scale = min(_THUMBNAIL_SIDE / max(rgb.shape[:2]), 1)
        event['evidence'] = f'event-{number + 1:03}.jpg'
        small = resize(rgb, (math.ceil(rgb.shape[1] * scale), math.ceil(rgb.shape[0] * scale)))
        (folder / event['evidence']).write_bytes(to_jpeg(_marked(rgb, event)))
        thumbnails[number] = to_jpeg(_marked(small, event), _THUMBNAIL_QUALITY)
    with (folder / TABLE).open('w', newline='', encoding='utf-8-sig', errors='replace') as file:
        writer = csv.DictWriter(file, _COLUMNS, extrasaction='ignore')
        writer.writeheader()
        writer.writerows(_row(each) for each in found)
    cards = [
        {'number': number + 1, 'kind': _kind(each.event), 'jpeg': thumbnails.get(number)}
        | {'event': each.event, 'when': _when(each), 'seconds': _seconds(each)}
        for number, each in enumerate(found)
    ]
    page = render_page(
        __package__,
        'events.html.jinja',
        cards=cards,
        colours=colours_of(_kind(each.event) for each in found),
        timelines=_timelines(found, cards),
        maps=draw_maps(found, recordings),
        problems=problems,
        notes=notes,
    )
    (folder / PAGE).write_text(page, encoding='utf-8', errors='replace')


def _pictures(found: Sequence[Found]) -> Iterator[tuple[int, np.ndarray]]:
    recorded: dict[Any, list[int]] = {}
    for number, each in enumerate(found):
        if isinstance(each.picture, Path):
            # A running node may have removed it since.
            with suppress(InputError):
                yield number, load_image(each.picture)
        else:
            recorded.setdefault(each.picture, []).append(number)
    for entry, frame in read_frames(recorded):
        rgb = Picture(frame.image, entry.rotation, 0).rgb
        yield from ((number, rgb) for number in recorded[entry])


def _marked(rgb: np.ndarray, event: Mapping[str, Any]) -> np.ndarray:
    size = max(max(rgb.shape[:2]) // 40, 14)
    return draw_box(rgb, event['box'], _kind(event), size=size) if 'box' in event else rgb


def _kind(event: Mapping[str, Any]) -> str:
    return str(event['check'] if event['state'] == YES else f'{event["check"]}: {event["state"]}')


def _seconds(each: Found) -> float:
    return round((each.span[1] - each.span[0]) / SECOND, 3)


def _date(stamp: int) -> str:
    if stamp < YEAR_2000:
        return ''
    return f'{datetime.fromtimestamp(stamp // SECOND, timezone.utc):%Y-%m-%d %H:%M:%S}'


def _clock(stamp: int) -> str:
    return f'{date} UTC' if (date := _date(stamp)) else f'{stamp / SECOND:.1f} s'


def _when(each: Found) -> str:
    if isinstance(each.picture, Path):
        return _clock(each.span[0])
    frame = each.picture
    where = frame.file or f'{frame.recording.name} at {each.event["time"]:.1f} s'
    return ', '.join(
        filter(None, (where, _date(each.event['start']) and _clock(each.event['start'])))
    )


def _row(each: Found) -> dict[str, Any]:
    position = each.event.get('position', {})
    row = each.event | position | dict(zip('xyz', position.get('xyz', ()), strict=False))
    row |= {'start_utc': _date(row['start']), 'seconds': _seconds(each)}
    return {name: as_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}


def _timelines(found: Sequence[Found], cards: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return for each source a row of bars for each kind of event, in shares of its length."""
    sources: dict[Recording | Path, list[int]] = {}
    for number, each in enumerate(found):
        source = each.picture.parent if isinstance(each.picture, Path) else each.picture.recording
        sources.setdefault(source, []).append(number)
    timelines = []
    for source, numbers in sources.items():
        if isinstance(source, Path):
            spans = np.array([found[number].span for number in numbers])
            ends = [_clock(int(spans.min())), _clock(int(spans.max()))]
            shares = (spans - spans.min()) / max(np.ptp(spans), 1)
        else:
            length = max(max(source.times(camera), default=0) for camera in source.index)
            times = [(found[n].event['time'], found[n].event['end_time']) for n in numbers]
            ends = ['0 s', f'{length:.1f} s']
            shares = np.array(times) / (length or 1)
        rows: dict[str, list[tuple[int, float, float]]] = {}
        for number, (start, end) in zip(numbers, shares.tolist(), strict=True):
            rows.setdefault(cards[number]['kind'], []).append((number + 1, start, end))
        timelines.append({'name': source.name, 'ends': ends, 'rows': rows})
    return timelines
