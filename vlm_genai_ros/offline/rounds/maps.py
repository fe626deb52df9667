"""Lays out the route and the events on it, as seen from above."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.index import spread
from vlm_genai_ros.offline.recordings.recording import IndexedFrame, Recording
from vlm_genai_ros.offline.rounds.found import Found
from vlm_genai_ros.things.transforms import NoTransformError

_MOST_POINTS, _WIDTH, _TALLEST, _MARGIN = 1500, 600, 420, 26
_Point = tuple[float, float]


@dataclass(frozen=True)
class Mark:
    """An event. Without a `radius` of error, this is only where the robot saw it from."""

    number: int
    at: _Point
    radius: float | None


@dataclass
class Map:
    """All that is known in one TF frame. After `fit`, its lengths are those of the drawing."""

    routes: list[list[_Point]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    size: _Point = (_WIDTH, _TALLEST)
    # The scale bar's metres, and its length.
    bar: _Point = (0, 0)

    def fit(self) -> None:
        """Turn metres into the drawing's units, with x to the right and y up."""
        reaches = (np.add(m.at, sign * (m.radius or 0)) for m in self.marks for sign in (-1, 1))
        points = np.array([*(point for own in self.routes for point in own), *reaches])
        middle = (points.min(0) + points.max(0)) / 2
        extent = np.maximum(np.ptp(points, 0), 2)
        scale = float(((np.array(self.size) - 2 * _MARGIN) / extent).min())
        self.size = (_WIDTH, max(round(extent[1] * scale) + 2 * _MARGIN, 160))

        def drawn(point: _Point) -> _Point:
            x, y = (point - middle) * (scale, -scale) + np.array(self.size) / 2
            return round(float(x), 1), round(float(y), 1)

        self.routes = [[drawn(point) for point in route] for route in self.routes]
        self.marks = [
            Mark(m.number, drawn(m.at), m.radius and m.radius * scale) for m in self.marks
        ]
        metres = 10 ** math.floor(math.log10(_WIDTH / 3 / scale))
        self.bar = (metres, round(metres * scale, 1))


def draw_maps(found: Sequence[Found], recordings: Sequence[Recording]) -> dict[str, Map]:
    """Return a map for each TF frame in which a route or an event is known."""
    maps: dict[str, Map] = defaultdict(Map)
    best = {each.picture for each in found}
    places: dict[object, tuple[str, _Point]] = {}
    for recording in recordings:
        for camera, index in recording.index.items():
            wanted = {*spread(index, _MOST_POINTS), *(f for f in index if f in best)}
            routes: dict[tuple[str, int], list[_Point]] = defaultdict(list)
            for frame, name, point in _route(recording, camera, wanted):
                routes[name, frame.restarts].append(point)
                places[frame] = name, point
            for (name, _), route in routes.items():
                maps[name].routes.append(route)
    for number, each in enumerate(found, 1):
        if position := each.event.get('position'):
            mark = Mark(number, tuple(position['xyz'][:2]), position['error_m'])
            maps[position['frame_id']].marks.append(mark)
        elif each.picture in places:
            maps[places[each.picture][0]].marks.append(Mark(number, places[each.picture][1], None))
        elif pose := each.event.get('pose'):
            maps[pose['frame_id']].marks.append(Mark(number, tuple(pose['position'][:2]), None))
    for own in maps.values():
        own.fit()
    return dict(maps)


def _route(
    recording: Recording, camera: str, wanted: set[IndexedFrame]
) -> Iterator[tuple[IndexedFrame, str, _Point]]:
    """Yield where the camera was by TF, or else where the robot was by `pose_topic`."""
    companions = Companions(recording)
    map_frame = recording.settings.map_frame
    tree = companions.geometry.tree
    lens = companions.geometry.calibration(camera)
    for frame in sorted(wanted, key=lambda each: each.number):
        with suppress(NoTransformError):
            if tree and lens:
                companions.read_transforms(frame)
                x, y = tree.locate(lens.frame_id, map_frame, frame.stamp)[:2, 3]
                yield frame, map_frame, (x, y)
                continue
        if pose := recording.pose_at(frame):
            yield frame, pose.frame_id, (pose.position[0], pose.position[1])
