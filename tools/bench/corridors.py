"""Frames of the corridor recordings with their boxes, and a way to ask the model about one."""

import csv
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from support.pictures import DATA, frame, settings_of
from vlm_genai_ros.answering.answerer import Answerer, Job
from vlm_genai_ros.answering.backend import Backend
from vlm_genai_ros.core.frames import Chunk
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.pictures import OpenCvImaging

NOUNS = {
    'chair': 'a chair',
    'exit': 'an exit sign',
    'clock': 'a clock',
    'extinguisher': 'a fire extinguisher',
    'bin': 'a trash bin',
}
_RATE = 5

Box = tuple[float, ...]
# A recording's name and a frame's index.
Place = tuple[str, int]


def boxes(sources: Sequence[str]) -> dict[Place, dict[str, list[Box]]]:
    """Return each frame's boxes by object, in the order of the recordings."""
    found: dict[Place, dict[str, list[Box]]] = {}
    with (DATA / 'corridors/boxes.csv').open() as file:
        for row in csv.DictReader(file):
            if row['source'] in sources and row['object'] in NOUNS:
                place = (row['source'], round(float(row['time']) * _RATE))
                box = tuple(float(row[side]) for side in ('left', 'top', 'right', 'bottom'))
                found.setdefault(place, {}).setdefault(row['object'], []).append(box)
    return found


def spread(items: Sequence[Any], count: int) -> Iterator[Any]:
    """Yield at most `count` items, evenly spaced."""
    count = min(count, len(items))
    return (items[int((index + 0.5) * len(items) / count)] for index in range(count))


def picture(place: Place) -> np.ndarray:
    """Return a frame as RGB."""
    video = cv2.VideoCapture(str(DATA / 'corridors' / place[0]))
    video.set(cv2.CAP_PROP_POS_FRAMES, place[1])
    bgr = video.read()[1]
    video.release()
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def check(backend: Backend, rgb: np.ndarray, **values: Any) -> CheckAnswer:
    """Answer one check with these parameters, as the node does."""
    settings = settings_of(check_names=['c'], **{f'checks.c.{k}': v for k, v in values.items()})
    job = Job(Chunk('', (frame(0, rgb),)), settings.active_cameras()[''], settings, backend, None)
    outcome = Answerer(OpenCvImaging()).answer(job)
    if outcome.failure:
        raise RuntimeError(outcome.failure)
    return outcome.answers['c']
