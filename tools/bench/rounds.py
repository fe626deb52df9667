"""Whether a second round tells a car that is gone from those that it never passed."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from support.pictures import DATA
from support.recordings import write_bag
from tools.bench.boxes import taught
from tools.bench.sets import STREETS
from tools.bench.things import Vehicle, other_frames, vehicles_of
from vlm_genai_ros import Vlm
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.rounds.report import Keyframe
from vlm_genai_ros.offline.rounds.routes import camera_places

STREET = DATA / 'streets/b'
# Metres. A listed thing is a parked car if it is this near to its 3D box.
_NEAR = 1.0
# Metres ahead of the camera. Nearer corners of a box are left out when it is painted over.
_NEAREST = 0.5
# Metres beyond the second round's end from which a car is far.
_FAR = 35.0
Thing = Mapping[str, Any]


def rounds() -> None:
    """Drive half of streets/b again, on its other frames and 0.3 m off, without one car."""
    with tempfile.TemporaryDirectory() as scratch:
        taught(STREETS, Path(scratch, 'cars'), 0)
        compare(Path(scratch, 'cars/params.yaml'), Path(scratch))
    print('  targets: that car missing and at most one other, passed ones same, far ones not_seen')


def compare(params: Path, folder: Path) -> None:
    """Paint over each car in turn that the first half passes, and at first over none."""
    vlm = Vlm(params_file=params, map_frame='map', scout_rate=5.0)
    first = list(vlm.things(STREET, output=folder / 'first'))
    views = list(_views(vlm))
    end = views[len(views) // 2]
    passed = [car for car in vehicles_of('b') if car.is_due and _ahead(car.centre, end) < 0]
    far = [x['id'] for x in first if 'position' in x and _ahead(x['position']['xyz'], end) > _FAR]
    for number, car in enumerate([None, *passed]):
        bag = second_round(folder / f'bag{number}', views[: len(views) // 2], car)
        things = list(vlm.things(bag, since=folder / 'first', output=folder / f'second{number}'))
        changes = {thing['id']: thing['change'] for thing in things}
        gone = _ids_of(car, first) if car else []
        others = [own for each in passed if each is not car for own in _ids_of(each, first)]
        new = [thing for thing in things if thing['change'] == 'new']
        print(
            f'  {f"car {number} is {[changes[x] for x in gone]}" if car else "none painted"}: '
            f'{sum(changes[x] == "missing" for x in changes if x not in gone)} others missing, '
            f'passed {_count(changes, others)}, far {_count(changes, far)}, {len(new)} new, of '
            f'which {sum("position" in thing for thing in new)} with a place',
            flush=True,
        )


def second_round(path: Path, views: Sequence[Keyframe], car: Vehicle | None) -> Path:
    """Write the second pass as far as these views go, with a car painted over."""
    messages = []
    # The second pass lacks the first frame.
    later = iter(views[1:])
    for topic, received, message in other_frames(STREET):
        if hasattr(message, 'format'):
            if not (view := next(later, None)):
                break
            message = replace(message, data=_painted(message.data, view, car)) if car else message
        messages.append((topic, received, message))
    return write_bag(path, messages)


def _views(vlm: Vlm) -> Iterator[Keyframe]:
    recording = Recording(str(STREET), vlm.settings)
    frames = {entry for entry, _ in recording.read()}
    return (view for _, _, view in camera_places(recording, '', frames) if view)


def _painted(jpeg: np.ndarray, view: Keyframe, car: Vehicle) -> np.ndarray:
    """Fill the outline of a car's 3D box with the grey of a road."""
    turn = np.eye(3)
    turn[:2, :2] = [[np.cos(car.yaw), -np.sin(car.yaw)], [np.sin(car.yaw), np.cos(car.yaw)]]
    grid = np.array(list(itertools.product(np.linspace(-0.55, 0.55, 9), repeat=3)))
    points = (grid * car.sides @ turn.T + car.centre - view.matrix[:3, 3]) @ view.matrix[:3, :3]
    points = points[points[:, 2] > _NEAREST] @ np.reshape(view.lens.matrix, (3, 3)).T
    if not len(points):
        return jpeg
    bgr = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    outline = cv2.convexHull((points[:, :2] / points[:, 2:]).astype(np.int32))
    cv2.fillConvexPoly(bgr, outline, (110, 110, 110))
    return cv2.imencode('.jpg', bgr)[1].ravel()


def _ahead(point: Sequence[float], view: Keyframe) -> float:
    return float((point - view.matrix[:3, 3]) @ view.matrix[:3, 2])


def _ids_of(car: Vehicle, things: Sequence[Thing]) -> list[str]:
    placed = (thing for thing in things if 'position' in thing)
    return [x['id'] for x in placed if car.distance(x['position']['xyz']) <= _NEAR]


def _count(changes: Mapping[str, str], ids: Sequence[str]) -> dict[str, int]:
    return dict(Counter(changes[each] for each in ids))
