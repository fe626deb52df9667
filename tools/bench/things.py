"""How well things are listed: each once, with its place, on a street and on a fixed camera."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from support.pictures import DATA
from support.recordings import write_bag
from tools.bench.boxes import taught
from tools.bench.measure import seconds
from tools.bench.sets import STREETS
from vlm_genai_ros import Vlm
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.imaging.decoding import decode
from vlm_genai_ros.models.store import cache_root
from vlm_genai_ros.offline.labels.reading import read_labels
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.teaching import box_fitting
from vlm_genai_ros.scout.scout import LocalScout
from vlm_genai_ros.things.thing_spells import ThingSpells

# Metres. A place is right if it is this near to a parked vehicle's 3D box.
_NEAR = 1.0
# Metres by which the second pass's localizer is off, in x and y. That is 0.3 in all.
_OFF = (0.21, -0.21)
# Seconds of the video that teach, which hold its first visitor.
_TEACHING = 22
# Grey levels by which a visitor differs from the empty room.
_DIFFERENT = 30
_BAG_SECONDS = 12.5
_DRAWS = 5
Event = Mapping[str, Any]


@dataclass(frozen=True)
class Vehicle:
    """A parked one. It is `due` if it is clearly seen and then passed."""

    centre: np.ndarray
    sides: np.ndarray
    yaw: float
    is_due: bool

    def distance(self, xyz: Sequence[float]) -> float:
        """Return the metres from a place to its 3D box."""
        x, y, z = xyz - self.centre
        along = x * np.cos(self.yaw) + y * np.sin(self.yaw)
        across = y * np.cos(self.yaw) - x * np.sin(self.yaw)
        return float(np.linalg.norm((np.abs([along, across, z]) - self.sides / 2).clip(0)))


def things() -> None:
    """List the cars of streets/b once and twice over, and the visitors of a fixed camera."""
    with tempfile.TemporaryDirectory() as scratch:
        taught(STREETS, Path(scratch, 'cars'), 0)
        vlm = Vlm(params_file=Path(scratch, 'cars/params.yaml'), map_frame='map', scout_rate=5.0)
        street = DATA / 'streets/b'
        once = _timed(vlm, street)
        print(f'  streets/b: {judged(once, "b")}')
        _whole_command(Path(scratch), street)
        twice = list(vlm.events([street, second_pass(street, Path(scratch, 'again'))]))
        added = [
            after - before for before, after in zip(_counts(once), _counts(twice), strict=True)
        ]
        print(f'  a second pass adds {added[0]} with a place, and {added[1]} without')
        print(f'  after both: {judged(twice, "b")}')
        blind = Vlm(params_file=Path(scratch, 'cars/params.yaml'), scout_rate=5.0)
        print(f'  with no poses: {len(list(blind.events(street)))} events')
        _draws(Path(scratch), street)
        _visitors(Path(scratch))
    print('  targets: 13 of 14, a tenth false or repeated, one more, 5%, and one event a visitor')


@dataclass(frozen=True)
class Judged:
    """How the things of some events fit a street's parked vehicles. Lengths are medians."""

    found: float
    due: float
    events: float
    placed: float
    false: float
    repeated: float
    unplaced: float
    miss_m: float
    within_error: float
    error_m: float

    def __str__(self) -> str:
        return (
            f'{self.found:.3g} of {self.due:.3g} due cars. {self.events:.3g} events give '
            f'{self.placed:.3g} things with a place, of which {self.false:.2g} are false and '
            f'{self.repeated:.2g} repeated, and {self.unplaced:.2g} without. The median miss of '
            f'the centre is {self.miss_m:.2f} m, and {self.within_error:.3g} are within their '
            f'error_m of {self.error_m:.2f} m'
        )


def judged(events: Sequence[Event], source: str) -> Judged:
    """Hold the things of some events against a street's parked vehicles."""
    vehicles = list(vehicles_of(source))
    found = set()
    false = repeated = 0
    misses = []
    for position in _positions(events).values():
        distances = [vehicle.distance(position['xyz']) for vehicle in vehicles]
        nearest = int(np.argmin(distances))
        if distances[nearest] > _NEAR:
            false += 1
        elif nearest in found:
            repeated += 1
        else:
            found.add(nearest)
        miss = np.linalg.norm(position['xyz'] - vehicles[nearest].centre)
        misses.append((miss, position['error_m']))
    due = {number for number, vehicle in enumerate(vehicles) if vehicle.is_due}
    miss, error = np.array(misses).T
    placed, unplaced = _counts(events)
    return Judged(
        found=len(found & due),
        due=len(due),
        events=len(events),
        placed=placed,
        false=false,
        repeated=repeated,
        unplaced=unplaced,
        miss_m=np.median(miss),
        within_error=(miss <= error).sum(),
        error_m=np.median(error),
    )


def second_pass(source: Path, path: Path) -> Path:
    """Write the bag again a minute later, without its first frame, and with its map shifted."""
    return write_bag(path, other_frames(source))


def other_frames(source: Path) -> list[tuple[str, int, Any]]:
    """Return the messages of such a second pass, each with its topic and its receive time."""
    messages = []
    with AnyReader([source], default_typestore=get_typestore(Stores.LATEST)) as reader:
        for connection, stamp, raw in reader.messages():
            message = reader.deserialize(raw, connection.msgtype)
            for part in getattr(message, 'transforms', [message]):
                part.header.stamp.sec += 60
                if part.header.frame_id == 'map':
                    part.transform.translation.x += _OFF[0]
                    part.transform.translation.y += _OFF[1]
            messages.append((connection.topic, stamp + 60 * SECOND, message))
    del messages[next(n for n, each in enumerate(messages) if hasattr(each[2], 'format'))]
    return messages


def _whole_command(folder: Path, street: Path) -> None:
    """Time `vlm-genai things` from its start to its page, with an empty cache."""
    cache = folder / 'cache/vlm_genai_ros'
    cache.mkdir(parents=True)
    (cache / 'models').symlink_to(cache_root() / 'models')
    command = [sys.executable, '-m', 'vlm_genai_ros', 'things', street, '--output', folder / 'out']
    command += ['--params-file', folder / 'cars/params.yaml', '-p', 'map_frame:=map']
    command += ['-p', 'scout_rate:=5']
    environment = os.environ | {'XDG_CACHE_HOME': str(cache.parent)}
    took = seconds(subprocess.run, command, env=environment, capture_output=True, check=True)
    print(f'  the whole command takes {took:.1f} s, {took / _BAG_SECONDS:.2f} of real time')


def _draws(folder: Path, street: Path) -> None:
    """Small changes move a few cars' places across the limit, so one list says little."""
    results = []
    for seed in range(_DRAWS):
        with mock.patch.object(box_fitting, '_SEED', seed):
            taught(STREETS, folder / f'draw{seed}', 0)
        vlm = Vlm(params_file=folder / f'draw{seed}/params.yaml', map_frame='map', scout_rate=5.0)
        with mock.patch(f'{__name__}._OFF', (0, 0)):
            odd = second_pass(street, folder / f'odd{seed}')
        results += [judged(list(vlm.events(each)), 'b') for each in (street, odd)]
    mean = Judged(*np.mean([astuple(each) for each in results], axis=0))
    print(f'  {_DRAWS} draws of the taught patches, on the even and on the odd frames: {mean}')
    print(f'    the cars of each: {[each.found for each in results]}', flush=True)


def _timed(vlm: Vlm, source: Path) -> list[Event]:
    """Return the events, and print the time of tracks and places beside the scout's."""
    spent = {'look': 0.0, 'observe': 0.0, 'place': 0.0}

    def timing(owner: type, name: str) -> Any:
        original = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = original(*arguments)
            spent[name] += time.perf_counter() - started
            return result

        return mock.patch.object(owner, name, timed)

    with (
        timing(LocalScout, 'look'),
        timing(ThingSpells, 'observe'),
        timing(ThingSpells, 'place'),
        mock.patch.object(CachedEncoder, 'recall', return_value=None),
    ):
        started = time.perf_counter()
        events = list(vlm.events(source))
        took = time.perf_counter() - started
    print(f'  the events take {took:.1f} s, {took / _BAG_SECONDS:.2f} of real time')
    share = (spent['observe'] + spent['place']) / spent['look']
    print(f"  tracks and places add {share:.1%} to the scout's {spent['look']:.1f} s")
    return events


def _positions(events: Sequence[Event]) -> dict[str, Mapping[str, Any]]:
    """Return each thing's position, as its last event gave it."""
    by_end = sorted(events, key=lambda event: event['end'])
    return {event['thing']: event['position'] for event in by_end if 'position' in event}


def _counts(events: Sequence[Event]) -> tuple[int, int]:
    """Return the number of things with a place, and of those without."""
    placed = len(_positions(events))
    return placed, len({event['thing'] for event in events}) - placed


def vehicles_of(source: str) -> Iterator[Vehicle]:
    """Yield the parked vehicles of a street."""
    with (DATA / 'streets/things.csv').open() as file:
        for row in (row for row in csv.DictReader(file) if row['source'] == source):
            yield Vehicle(
                centre=np.array([row[axis] for axis in 'xyz'], float),
                sides=np.array([row[side] for side in ('length', 'width', 'height')], float),
                yaw=float(row['yaw']),
                is_due=row['due'] == '1',
            )


def _visitors(folder: Path) -> None:
    """Teach on the first visitor, whose boxes are where the frames differ from the empty room."""
    video = DATA / 'videos/visitors.mp4'
    vlm = Vlm(checks={'person': {'question': 'Is there a person?', 'second_opinion': False}})
    rows = ['start,end,check,answer,left,top,right,bottom', '1,1,person,no', '21,21,person,no']
    for entry, frame in Recording(str(video), vlm.settings).read():
        grey = cv2.cvtColor(decode(frame.image), cv2.COLOR_RGB2GRAY)
        if entry.number == 0:
            empty = grey
        elif entry.number % 10 == 0 and 7 <= entry.time <= 19:
            changed = (cv2.absdiff(grey, empty) > _DIFFERENT).astype(np.uint8)
            x, y, width, height = cv2.boundingRect(cv2.medianBlur(changed, 15))
            box = np.array([x, y, x + width, y + height]) / np.tile(grey.shape[::-1], 2)
            rows.append(','.join(map(str, [entry.time, entry.time, 'person', 'yes', *box])))
        if entry.time > _TEACHING:
            break
    (folder / 'person.csv').write_text('\n'.join(rows))
    done = vlm.teach(video, labels=folder / 'person.csv', output=folder / 'person')
    events = [
        x for x in Vlm(params_file=done.params_file).events(video) if x['time'] > _TEACHING - 1
    ]
    visits = read_labels(DATA / 'videos/visitors.labels.csv')
    counts = [
        sum(event['time'] <= visit.end and visit.start <= event['end_time'] for event in events)
        for visit in visits
        if visit.answer == 'yes' and visit.start > _TEACHING
    ]
    print(f'  visitors: {len(events)} events. Each visit that did not teach has {counts}')
