"""Writes a list as pictures, JSON, a spreadsheet and a page."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from vlm_genai_ros.core.errors import FrameError, InputError
from vlm_genai_ros.core.frames import CompressedImage
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.imaging.draw import draw_box
from vlm_genai_ros.imaging.pictures import Picture, from_rgb, to_jpeg
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, read_frames
from vlm_genai_ros.offline.rounds.page import render
from vlm_genai_ros.offline.rounds.report import EVENTS, THINGS, Card, Report, Shot
from vlm_genai_ros.offline.rounds.stored import KEYFRAMES, plan_file, write_report
from vlm_genai_ros.offline.rounds.table import write_table
from vlm_genai_ros.sources import load_image

# The field that names a card's picture.
_PICTURE = {EVENTS: 'evidence', THINGS: 'picture'}
# The pixels on the longer side of a keyframe, and its JPEG quality.
_KEYFRAME_SIDE = 640
_KEYFRAME_QUALITY = 70
_Image = IndexedFrame | Path | bytes


def main_files(kind: str) -> tuple[str, ...]:
    """Return the names of the files that say what a list holds, the page last."""
    return f'{kind}.json', f'{kind}.csv', f'{kind}.html'


def own_files(folder: Path, kind: str) -> list[str]:
    """Return the names in a folder that a list might be written under."""
    pictures = folder.glob(f'{kind[:-1]}-[0-9][0-9][0-9]*.jpg')
    others = [plan_file(kind), *[KEYFRAMES] * (kind == THINGS)]
    return [*main_files(kind), *others, *(file.name for file in pictures)]


def write_list(folder: Path, report: Report) -> Report:
    """Write the files, and return the list with its pictures' names among them."""
    report = _with_files(folder, report)
    write_report(folder, report)
    write_table(folder / f'{report.kind}.csv', report)
    (folder / f'{report.kind}.html').write_text(render(report), encoding='utf-8', errors='replace')
    return report


def _with_files(folder: Path, report: Report) -> Report:
    """Save the pictures, in one pass over the recordings."""
    wanted: dict[_Image, list[tuple[Path, Shot]]] = defaultdict(list)
    for number, card in enumerate(report.cards, 1):
        for file, shot in _files(folder, report.kind, number, card).items():
            if shot:
                wanted[shot.image].append((file, shot))
    keyframes = report.keyframes if report.kind == THINGS else ()
    unencoded = {each.image for each in keyframes if isinstance(each.image, IndexedFrame)}
    saved = {}
    small: dict[IndexedFrame | bytes, IndexedFrame | bytes] = {}
    for image, rgb in _decoded({*wanted, *unencoded}):
        if isinstance(image, IndexedFrame) and image in unencoded:
            shrunk = Picture(from_rgb(rgb), 0, _KEYFRAME_SIDE).rgb
            small[image] = to_jpeg(shrunk, _KEYFRAME_QUALITY)
        for file, shot in wanted.get(image, ()):
            file.write_bytes(_marked(rgb, shot))
            saved[file] = replace(shot, image=file, is_marked=True)

    def with_files(number: int, card: Card) -> Card:
        picture, earlier = map(saved.get, _files(folder, report.kind, number, card))
        fields = {key: own for key, own in card.fields.items() if key != _PICTURE[report.kind]}
        if picture and isinstance(picture.image, Path):
            fields[_PICTURE[report.kind]] = picture.image.name
        return replace(card, fields=fields, picture=picture, earlier_picture=earlier)

    keyframes = [replace(each, image=small.get(each.image, each.image)) for each in keyframes]
    return replace(
        report,
        cards=[with_files(number, card) for number, card in enumerate(report.cards, 1)],
        keyframes=[each for each in keyframes if isinstance(each.image, bytes)],
    )


def _files(folder: Path, kind: str, number: int, card: Card) -> Mapping[Path, Shot | None]:
    stem = f'{kind[:-1]}-{number:03}'
    return {
        folder / f'{stem}.jpg': card.picture,
        folder / f'{stem}-earlier.jpg': card.earlier_picture,
    }


def _decoded(images: Collection[_Image]) -> Iterator[tuple[_Image, np.ndarray]]:
    for image in images:
        # A running node may have removed its evidence since.
        with suppress(InputError, FrameError):
            if isinstance(image, Path):
                yield image, load_image(image)
            elif isinstance(image, bytes):
                yield image, decode(CompressedImage('jpeg', image))
    for entry, frame in read_frames({each for each in images if isinstance(each, IndexedFrame)}):
        yield entry, Picture(frame.image, entry.rotation, 0).rgb


def _marked(rgb: np.ndarray, shot: Shot) -> bytes:
    # A picture that is carried from round to round would blur if it were encoded each time.
    if shot.is_marked and isinstance(shot.image, Path):
        return shot.image.read_bytes()
    size = max(max(rgb.shape[:2]) // 40, 14)
    return to_jpeg(draw_box(rgb, shot.box, size=size) if shot.box else rgb)
