"""Compares ways to show the model a region, for objects inside it and outside it."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from support.pictures import settings_of
from tools.bench.corridors import NOUNS, Box, Place, boxes, check, picture, spread
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.imaging.regions import crop

# The recordings, and how many frames of each kind of object are taken from them.
_SETS = {'to choose on': (('a.mp4',), 6), 'held out': (('b.mp4', 'c.mp4'), 7)}
_SMALLEST_SIDE, _MARGIN = 0.25, 0.25


def regions() -> None:
    """A crop, a crop with a margin and a drawn box, on the corridors' labelled boxes."""
    with closing(make_backend(settings_of())) as backend:
        backend.load()
        for title, (sources, count) in _SETS.items():
            cases = list(_cases(sources, count))
            print(f'  {", ".join(sources)} ({title}), {len(cases)} frames:', flush=True)
            for way in ('crop', 'margin', 'box'):
                scores = [
                    [_score(backend, way, picture(place), kind, region) for region in pair]
                    for place, kind, pair in cases
                ]
                _report(way, *np.transpose(scores))


def _cases(sources: Sequence[str], count: int) -> Iterator[tuple[Place, str, tuple[Box, Box]]]:
    """Yield frames with a region around an object, and one of that size with none of its kind."""
    chance, labelled = random.Random(0), boxes(sources)
    for kind in NOUNS:
        usable = []
        for place, found in labelled.items():
            if kind in found:
                inside = _around(max(found[kind], key=lambda b: (b[2] - b[0]) * (b[3] - b[1])))
                if outside := _elsewhere(inside, found[kind], chance):
                    usable.append((place, kind, (inside, outside)))
        yield from spread(usable, count)


def _around(box: Box) -> Box:
    corners = np.reshape(box, (2, 2))
    size = np.clip((corners[1] - corners[0]) * 1.2, _SMALLEST_SIDE, 1)
    start = np.clip(corners.mean(axis=0) - size / 2, 0, 1 - size)
    return (*start, *(start + size))


def _elsewhere(region: Box, taken: Sequence[Box], chance: random.Random) -> Box | None:
    width, height = region[2] - region[0], region[3] - region[1]
    for _ in range(100):
        x, y = chance.uniform(0, 1 - width), chance.uniform(0, 1 - height)
        if all(x > b[2] or x + width < b[0] or y > b[3] or y + height < b[1] for b in taken):
            return x, y, x + width, y + height
    return None


def _score(backend: Backend, way: str, rgb: np.ndarray, kind: str, region: Box) -> float:
    corners, where = np.reshape(region, (2, 2)), ''
    if way == 'box':
        start, end = np.rint(corners * rgb.shape[1::-1]).astype(int).tolist()
        rgb, where = cv2.rectangle(rgb, start, end, (255, 0, 0), 3), ' inside the red box'
    else:
        margin = (corners[1] - corners[0]) * _MARGIN * (way == 'margin')
        rgb = crop(rgb, np.clip([*(corners[0] - margin), *(corners[1] + margin)], 0, 1).tolist())
    answer = check(backend, rgb, question=f'Is there {NOUNS[kind]}{where}?')
    return float(answer.answer == 'yes') if answer.probability is None else answer.probability


def _report(way: str, inside: np.ndarray, outside: np.ndarray) -> None:
    auc = (np.sign(inside[:, None] - outside).mean() + 1) / 2
    print(
        f'    {way}: yes for {(inside >= 0.5).sum()} inside, no for {(outside < 0.5).sum()} '
        f'outside, AUC {auc:.3f}',
        flush=True,
    )
