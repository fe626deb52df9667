"""The pictures that go into the page itself, few and small enough for it to be mailed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vlm_genai_ros.core.boxes import Box
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.imaging.close_ups import close_look
from vlm_genai_ros.imaging.pictures import Picture, from_rgb, to_jpeg
from vlm_genai_ros.imaging.regions import crop
from vlm_genai_ros.offline.rounds.layout.entries import Entry
from vlm_genai_ros.offline.rounds.report import Shot
from vlm_genai_ros.sources import load_image

# The bytes of all pictures. With 2,000 cards, the page then stays within a mail's 20 MB.
_BUDGET = 8_000_000
# The close-up of a change may take so many times the bytes of another.
_WEIGHT_OF_A_CHANGE = 5
# Pixels on the longer side. Below the least, a picture tells nothing, so the page grows instead.
_CLOSE_UP_SIDE = 480
_LEAST_SIDE = 96
_WHOLE_SIDE = 960
_QUALITY = 65
# A close-up has the shape of its card's frame, and at least this share of the picture's width.
_ASPECT = 4 / 3
_LEAST_SHARE = 0.2
# The height of a box's title and the width of a letter, as shares of the picture's longer side.
_TITLE_HEIGHT = 0.03
_LETTER_WIDTH = 0.015


@dataclass(frozen=True)
class Preview:
    """JPEGs of the picture in `file`. `whole` is None if the page has no room for it."""

    file: str
    close_up: bytes
    whole: bytes | None = None


@dataclass
class Previews:
    """By the entries' numbers. A picture that cannot be read has none."""

    present: dict[int, Preview]
    earlier: dict[int, Preview]


@dataclass(frozen=True)
class _Wanted:
    shot: Shot
    title: str
    weight: int
    number: int
    among: dict[int, Preview]


def previews_of(entries: Sequence[Entry], has_titles: bool) -> Previews:
    """Give each picture a close-up. What room is left goes to whole pictures, changes first."""
    previews = Previews({}, {})
    wanted = list(_wanted(entries, has_titles, previews))
    room = _BUDGET
    weights = sum(each.weight for each in wanted)
    for each in wanted:
        if (rgb := _pixels(each.shot)) is not None:
            close_up = _close_up(rgb, each, most_bytes=room * each.weight / weights)
            each.among[each.number] = Preview(Path(str(each.shot.image)).name, close_up)
            room -= len(close_up)
        weights -= each.weight
    for each in sorted(wanted, key=lambda each: -each.weight):
        if each.number in each.among and (rgb := _pixels(each.shot)) is not None:
            whole = _jpeg(rgb, _WHOLE_SIDE)
            room -= len(whole)
            if room < 0:
                break
            each.among[each.number] = replace(each.among[each.number], whole=whole)
    return previews


def _wanted(entries: Sequence[Entry], has_titles: bool, previews: Previews) -> Iterator[_Wanted]:
    for entry in entries:
        weight = _WEIGHT_OF_A_CHANGE if entry.is_change else 1
        title = entry.kind.name if has_titles else ''
        if entry.card.picture:
            yield _Wanted(entry.card.picture, title, weight, entry.number, previews.present)
        if entry.card.earlier_picture and entry.is_change:
            yield _Wanted(
                entry.card.earlier_picture, title, weight, entry.number, previews.earlier
            )


def _pixels(shot: Shot) -> np.ndarray | None:
    assert isinstance(shot.image, Path)
    try:
        return load_image(shot.image)
    except InputError:
        return None


def _close_up(rgb: np.ndarray, wanted: _Wanted, most_bytes: float) -> bytes:
    if box := wanted.shot.box:
        size = (rgb.shape[1], rgb.shape[0])
        box = _with_title(box, wanted.title, size) if wanted.title else box
        rgb = crop(rgb, close_look(box, size, _ASPECT, _LEAST_SHARE))
    side = min(max(rgb.shape[:2]), _CLOSE_UP_SIDE)
    jpeg = _jpeg(rgb, side)
    while len(jpeg) > most_bytes and side > _LEAST_SIDE:
        # Bytes fall more slowly than the area does, so aim a tenth lower.
        scale = 0.9 * math.sqrt(max(most_bytes, 0) / len(jpeg))
        side = max(int(side * scale), _LEAST_SIDE)
        jpeg = _jpeg(rgb, side)
    return jpeg


def _with_title(box: Box, title: str, size: Sequence[int]) -> Box:
    """Return a box that also holds the title which is drawn above it."""
    top = box[1] - _TITLE_HEIGHT * max(size) / size[1]
    right = box[0] + len(title) * _LETTER_WIDTH * max(size) / size[0]
    return box[0], max(top, 0), min(max(right, box[2]), 1), box[3]


def _jpeg(rgb: np.ndarray, longest: int) -> bytes:
    return to_jpeg(Picture(from_rgb(rgb), 0, longest).rgb, _QUALITY)
