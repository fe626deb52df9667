"""The scout beside what a user would pick instead: a pretrained detector and a stock tracker."""

import csv
import json
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from support.pictures import DATA
from tools.bench.boxes import taught
from tools.bench.sets import STREETS
from tools.detr import Detr
from tools.reference import TORCH_BIN, torch_environment
from vlm_genai_ros.core.boxes import Box, iou
from vlm_genai_ros.core.event import Event
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.offline.replay.wrappers import OfflineBackend
from vlm_genai_ros.settings.configuration import changed
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.things.assignment import assign

_STREET = DATA / 'streets/b'
_SIZE = np.array([1242, 375] * 2)
# Frames a second of the bag, and those that both are given.
_BAG_RATE = 10
_RATES = (5, 10)
_CLASSES = ('car', 'truck')
# ByteTrack is meant to get faint boxes too. DETR's own examples keep those from 0.9.
_LEAST_SCORES = (0.1, 0.9)
# A box is on a labelled vehicle from this IoU. The labels are a little loose.
_ON_VEHICLE = 0.3
_SIDES = ('left', 'top', 'right', 'bottom')


@dataclass(frozen=True)
class _Listed:
    """By the number of each frame that was looked at, its boxes with the ids of their things."""

    frames: Mapping[int, Sequence[tuple[Box, object]]]
    cpu_seconds: float

    @property
    def cpu_a_frame(self) -> float:
        return self.cpu_seconds / len(self.frames)


def detector() -> None:
    """List the cars of streets/b with the scout, and with DETR and ByteTrack."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = changed(taught(STREETS, Path(scratch), 0), {'map_frame': 'map'})
        ours = {rate: _with_scout(changed(settings, {'scout_rate': rate})) for rate in _RATES}
    detections, seconds = _detect(settings)
    for rate in _RATES:
        print(f'  At {rate} frames a second:\n    the scout: {_judged(ours[rate])}')
        for least in _LEAST_SCORES:
            given = {n: [x for x in detections[n] if x[4] >= least] for n in ours[rate].frames}
            theirs = _with_bytetrack(given, rate, seconds * len(given) / len(detections))
            print(f'    DETR from a score of {least}, and ByteTrack: {_judged(theirs)}')
        print(f'    => {ours[rate].cpu_a_frame / theirs.cpu_a_frame:.3f} of its CPU')
    print('  targets: 0.2 of its CPU, no fewer cars, and fewer repeats')


def _with_scout(settings: Settings) -> _Listed:
    """The time includes reading the bag, the tracks and the places, but not loading the model."""
    events: list[Event] = []
    with (
        closing(OfflineBackend(settings)) as model,
        open_scout(settings) as scout,
        mock.patch.object(CachedEncoder, 'recall', return_value=None),
    ):
        scout.load()
        started = time.process_time()
        played = replay(Recording(str(_STREET), settings), model, scout, on_event=events.append)
        boxes = {x.chunk.frames[-1].number: x.record.answers['car'].boxes or () for x in played}
        seconds = time.process_time() - started
    things = {event.id: event.thing for event in events}
    frames = {n: [(x.box, things[x.event]) for x in own if x.event] for n, own in boxes.items()}
    return _Listed(frames, seconds)


def _detect(settings: Settings) -> tuple[list[list[list[float]]], float]:
    """Return DETR's vehicles in every frame, and the CPU seconds that it took for them."""
    detr = Detr(least_score=min(_LEAST_SCORES))
    pictures = [decode(frame.image) for _, frame in Recording(str(_STREET), settings).read()]
    detr.detect(pictures[0])
    started = time.process_time()
    found = [
        [[*x.box, x.score] for x in detr.detect(rgb) if x.name in _CLASSES] for rgb in pictures
    ]
    return found, time.process_time() - started


def _with_bytetrack(detections: Mapping[int, object], rate: int, seconds: float) -> _Listed:
    done = subprocess.run(
        [TORCH_BIN / 'python', Path(__file__).parent.parent / 'reference_tracker.py', str(rate)],
        input=json.dumps(list(detections.values())),
        env=torch_environment(),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    result = json.loads(done.stdout)
    frames = {
        number: [(tuple(row[:4] / _SIZE), row[4]) for row in rows]
        for number, rows in zip(detections, result['frames'], strict=True)
    }
    return _Listed(frames, seconds + result['seconds'])


def _judged(listed: _Listed) -> str:
    """Give each thing the vehicle that most of its boxes in the labelled frames are on."""
    votes: dict[object, Counter[str]] = defaultdict(Counter)
    for number, vehicles in _labelled().items():
        if found := listed.frames.get(number):
            misfits = np.array([[1 - iou(x, box) for box in vehicles.values()] for x, _ in found])
            pairs = assign(misfits, 1 - _ON_VEHICLE)
            for row, (_, thing) in enumerate(found):
                votes[thing].update([list(vehicles)[pairs[row]]] if row in pairs else [])
    things = {thing for found in listed.frames.values() for _, thing in found}
    on = [own.most_common(1)[0][0] for own in votes.values() if own]
    with (DATA / 'streets/things.csv').open() as file:
        due = {x['id'] for x in csv.DictReader(file) if x['source'] == 'b' and x['due'] == '1'}
    return (
        f'{listed.cpu_a_frame:.3f} CPU-s a frame, {len(due & set(on))} of {len(due)} due cars. Of '
        f'{len(things)} things, {len(on) - len(set(on))} are repeats, {len(votes) - len(on)} are '
        f'on no labelled vehicle, and {len(things) - len(votes)} are in no labelled frame'
    )


def _labelled() -> dict[int, dict[str, Box]]:
    """Return the vehicles' boxes, by the number of the frame and by their ids."""
    frames: dict[int, dict[str, Box]] = defaultdict(dict)
    with (DATA / 'streets/boxes.csv').open() as file:
        for row in csv.DictReader(file):
            if row['source'] == 'b' and row['kind'] in ('Car', 'Van'):
                number = round(float(row['time']) * _BAG_RATE)
                frames[number][row['id']] = tuple(float(row[side]) for side in _SIDES)
    return frames
