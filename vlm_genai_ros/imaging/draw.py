"""Draws a record, as its JSON gives it, onto a frame."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vlm_genai_ros.core.record import YES
from vlm_genai_ros.imaging.font import font_of
from vlm_genai_ros.imaging.outlines import GREEN, Outline, draw_outlines
from vlm_genai_ros.imaging.pictures import resize

_Line = tuple[str, tuple[int, int, int]]
_WHITE, _GREY, _RED = (255, 255, 255), (205, 205, 205), (255, 130, 120)
_STATES = {'yes': (130, 235, 140), 'no': (150, 200, 255), 'unknown': (255, 205, 90)}
# The colours of the checks' boxes, in turn. All are light, since their titles are black.
_FOUND = (GREEN, (255, 150, 255), (80, 230, 255), (255, 240, 80), (255, 170, 90))
# The size of a box's title, as a share of the caption's. Boxes can be many and small.
_TITLE_SIZE = 0.6
# Pixels. Smaller letters cannot be read.
_LEAST_TITLE_SIZE = 11
_MIN_WIDTH = 320
_MAX_CHARACTERS = 2000


def draw_record(
    rgb: np.ndarray, record: Mapping[str, Any] | None, age: float | None
) -> np.ndarray:
    """Return the frame with the answer, checks and age along its bottom. Tiny frames grow."""
    if rgb.shape[1] < _MIN_WIDTH:
        rgb = resize(rgb, (_MIN_WIDTH, min(rgb.shape[0] * _MIN_WIDTH // rgb.shape[1], 4096)))
    height, width = rgb.shape[:2]
    size = max(12, min(width // 36, height // 18))
    font = font_of(size)
    pitch = round(size * 1.3)
    margin = size // 2
    room = width - 2 * margin
    rgb = _with_boxes(rgb, (record or {}).get('checks', {}), size)
    body, footer = _lines(record, age)
    below = [(part, colour) for text, colour in footer for part in _wrap(text, size, room)]
    above = [(part, body[1]) for part in _wrap(body[0][:_MAX_CHARACTERS], size, room)]
    # The picture keeps its upper half, as long as the checks and the age still fit.
    most = max(height // 2 // pitch - len(below), 1)
    if len(above) > most:
        above[most - 1 :] = [(above[most - 1][0][:-2] + '...', body[1])]
    lines = (above + below)[-max((height - margin) // pitch, 1) :]

    top = max(height - len(lines) * pitch - 2 * margin, 0)
    band = Image.fromarray(rgb[top:] // 4)
    pen = ImageDraw.Draw(band)
    for index, (text, colour) in enumerate(lines):
        pen.text((margin, margin + index * pitch), text, font=font, fill=colour)
    return np.vstack([rgb[:top], np.asarray(band)])


def draw_text(lines: Sequence[_Line], width: int, size: int) -> np.ndarray:
    """Return a black band with these texts, each in its colour, wrapped to the width."""
    pitch = round(size * 1.3)
    margin = size // 3
    parts = [
        (part, colour)
        for text, colour in lines
        for part in _wrap(text[:_MAX_CHARACTERS], size, width - 2 * margin)
    ]
    band = Image.new('RGB', (width, len(parts) * pitch + 2 * margin))
    for index, (text, colour) in enumerate(parts):
        ImageDraw.Draw(band).text((margin, margin + index * pitch), text, colour, font_of(size))
    return np.asarray(band)


def _lines(record: Mapping[str, Any] | None, age: float | None) -> tuple[_Line, list[_Line]]:
    if record is None:
        return ('No answer yet', _GREY), []
    failed = record.get('status') != 'ok'
    body = (
        (f'Error: {record.get("error")}', _RED) if failed else (record.get('result', ''), _WHITE)
    )
    footer = [
        (f'{name}: {entry["state"]}{_remark(entry)}', _colour(entry))
        for name, entry in record.get('checks', {}).items()
    ]
    return body, footer if age is None else [*footer, (f'{age:.1f} s ago', _GREY)]


def _remark(entry: Mapping[str, Any]) -> str:
    if doubt := entry.get('doubt'):
        return f' (scout {doubt})' if doubt == 'unsure' else ' (new to the scout)'
    return ' (scout)' * (entry.get('by') == 'scout')


def _colour(entry: Mapping[str, Any]) -> tuple[int, int, int]:
    return _STATES.get(entry['state'], _WHITE)


def _with_boxes(rgb: np.ndarray, checks: Mapping[str, Any], size: int) -> np.ndarray:
    """Outline each check's region in its state's colour, and each thing that it has found."""
    outlines = []
    for name, entry in checks.items():
        if entry.get('region'):
            rgb = draw_box(rgb, entry['region'], name, _colour(entry), size)
    # A check keeps its colour while others find something or nothing.
    for name, colour in zip(sorted(checks), cycle(_FOUND)):
        entry = checks[name]
        for found in entry.get('boxes') or ([entry] if entry.get('box') else []):
            outlines.append(Outline(tuple(found['box']), name, _about(found), colour))
    return draw_outlines(rgb, outlines, max(round(_TITLE_SIZE * size), _LEAST_TITLE_SIZE))


def _about(found: Mapping[str, Any]) -> str:
    """Return a thing's choice or, if it has none, its probability."""
    if found.get('answer', YES) != YES:
        return found['answer']
    return f'{found["probability"]:.2f}' if 'probability' in found else ''


def draw_box(
    rgb: np.ndarray,
    box: Sequence[float],
    title: str = '',
    colour: tuple[int, int, int] = GREEN,
    size: int = 16,
) -> np.ndarray:
    """Return the picture with a box, whose sides are shares of it, and a title above the box."""
    picture = Image.fromarray(rgb)
    pen = ImageDraw.Draw(picture)
    corner = (picture.width - 1, picture.height - 1)
    sides = [share * side for share, side in zip(box, corner * 2, strict=True)]
    line = max(size // 8, 2)
    font = font_of(size)
    pen.rectangle(sides, outline=(0, 0, 0), width=line + 1)
    pen.rectangle(sides, outline=colour, width=line)
    left = max(min(sides[0] + line, picture.width - font.getlength(title) - line), 0)
    top = sides[1] - 1.3 * size if sides[1] > 1.3 * size else sides[1] + line
    pen.text((left, top), title, colour, font, stroke_width=2, stroke_fill=(0, 0, 0))
    return np.asarray(picture)


@lru_cache(maxsize=64)
def _wrap(text: str, size: int, room: int) -> list[str]:
    font = font_of(size)
    lines = []
    line = ''
    text = ' '.join(unicodedata.normalize('NFC', text).split())
    if not isinstance(font, ImageFont.FreeTypeFont):
        text = unicodedata.normalize('NFKD', text).encode('ascii', 'ignore').decode()
    for character in text:
        if line and font.getlength(line + character) > room:
            done, _, rest = line.rpartition(' ') if character != ' ' else (line, '', '')
            lines.append(done or rest)
            line = rest if done else ''
        line = (line + character).lstrip()
    return [*lines, line] if line else lines
