"""The labelled sets of real footage, each with a part to choose on and a part to score on."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from support.pictures import DATA
from vlm_genai_ros.models.store import cache_root
from vlm_genai_ros.offline.labels.label_set import LabelSet
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.replay.answer_cache import Cached
from vlm_genai_ros.offline.replay.single_frames import answer_frames
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.configuration import at_startup
from vlm_genai_ros.settings.fields import Settings

ANSWERS = cache_root() / 'bench/cache.sqlite'
# The frames of each part that a large model is asked about.
_ASKED = {'corridors': 115, 'dives': 50, 'thermal': 50, 'lights': 24, 'rides': 36}
Boxes = Mapping[tuple[str, int, str], list[np.ndarray]]


@dataclass(frozen=True)
class LabelledSet:
    """A folder with `labels.csv`. Its first recordings are `a`, and the others are `b`."""

    name: str
    recordings: Sequence[str]
    questions: Mapping[str, str]
    choices: Sequence[str] = field(default=())
    in_a: int = 1

    def settings(self, **more: Any) -> Settings:
        """Return the settings with its checks, under which the scout sees every frame."""
        values: dict[str, Any] = {'check_names': list(self.questions), 'scout_rate': 10.0}
        for check, question in self.questions.items():
            values[f'checks.{check}.question'] = question
            values[f'checks.{check}.choices'] = list(self.choices)
        return at_startup(values | more)

    def sources(self, part: str) -> list[str]:
        """Return the recordings of the part `a` or `b`."""
        names = self.recordings[: self.in_a] if part == 'a' else self.recordings[self.in_a :]
        return [str(DATA / self.name / name) for name in names]

    def labelled(self, part: str, settings: Settings) -> dict[str, dict[IndexedFrame, str]]:
        """Return each check's labelled frames of a part."""
        labels = LabelSet.open([DATA / self.name / 'labels.csv'], self.sources(part), settings)
        frames = [entry for recording in labels.recordings for entry, _ in recording.read()]
        return {check: labels.split(check, frames).teaching for check in self.questions}


def _is_there(**things: str) -> dict[str, str]:
    return {check: f'Is there {thing}?' for check, thing in things.items()}


CORRIDORS = LabelledSet(
    'corridors',
    ('a.mp4', 'b.mp4', 'c.mp4'),
    _is_there(
        chair='a chair',
        exit='an exit sign',
        clock='a clock',
        extinguisher='a fire extinguisher',
        bin='a trash bin',
    ),
)
DIVES = LabelledSet('dives', 'ab', _is_there(buoy='a buoy', gate='a gate'))
THERMAL = LabelledSet(
    'thermal', 'ab', _is_there(car='a car', person='a person', bicycle='a bicycle')
)
LIGHTS = LabelledSet(
    'lights',
    ('a.mp4', 'b.mp4'),
    {'light': 'What does the traffic light show?'},
    ('green', 'yellow', 'red', 'no light'),
)
RIDES = LabelledSet(
    'rides', [f'{ride}.mp4' for ride in 'abcde'], {'obstacle': 'Is there an obstacle close ahead?'}
)
STREETS = LabelledSet('streets', ('a1', 'a2', 'a3', 'b'), _is_there(car='a car'), in_a=3)
SETS = (CORRIDORS, DIVES, THERMAL, LIGHTS, RIDES)


def f1_of(answer: str, said: np.ndarray, truth: np.ndarray) -> float:
    """Return the F1 of one answer."""
    wholes = (said == answer).sum() + (truth == answer).sum()
    return float(2 * ((said == answer) & (truth == answer)).sum() / max(wholes, 1))


def mean_f1(said: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean of each labelled answer's F1, on which a constant answer scores badly."""
    return float(np.mean([f1_of(answer, said, truth) for answer in set(truth)]))


class Said(NamedTuple):
    """What a model said about one check's frames. `chances` are of yes, and 0 without any."""

    truth: np.ndarray
    answers: np.ndarray
    chances: np.ndarray


def model_answers(each: LabelledSet, part: str, model: str = '') -> dict[str, Said]:
    """Ask a model about evenly spaced frames of a part. Its replies are kept between runs."""
    settings = each.settings(model_path=model)
    labels, rows = each.labelled(part, settings), defaultdict(list)
    frames = spread(list(next(iter(labels.values()))), _ASKED[each.name])
    wanted = {frame: [check for check in labels if frame in labels[check]] for frame in frames}
    with closing(Cached(OfflineBackend(settings), ANSWERS, settings)) as backend:
        for frame, record in answer_frames(wanted, backend):
            for check, entry in record.answers.items():
                rows[check].append((labels[check][frame], entry.answer, entry.probability or 0))
    return {check: Said(*map(np.array, zip(*own, strict=True))) for check, own in rows.items()}


def boxes_of(each: LabelledSet) -> Boxes:
    """Return the labelled boxes by recording, frame and check."""
    found = defaultdict(list)
    with (DATA / each.name / 'boxes.csv').open() as file:
        for row in csv.DictReader(file):
            # The corridors give times, at 5 frames a second.
            number = int(row['frame']) if 'frame' in row else round(5 * float(row['time']))
            box = np.array([row[side] for side in ('left', 'top', 'right', 'bottom')], float)
            found[row['source'], number, row.get('check') or row['object']].append(box)
    return found
