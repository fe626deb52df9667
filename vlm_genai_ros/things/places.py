"""Turns the boxes of an event into a bearing each, and together into the thing's position."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from vlm_genai_ros.core.event import Position
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Calibration
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.imaging.lens import ray
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.transforms import NoTransformError
from vlm_genai_ros.things.triangulation import triangulate

# So many rays may wait for their transform.
_MOST_WAITING = 64
# Beyond so many rays, every second one goes.
_MOST_KEPT = 200
# A ray from within so many metres of the last one adds nothing.
_STEP = 0.03
# The centre of a box that is this near to the picture's edge is not the thing's.
_EDGE = 0.01
# If it shows several things in over this share of its frames, an event has no position.
_MOST_CROWDED = 0.3


class Rays:
    """The lines of sight to one event's thing. Its memory is bounded, however long that lasts."""

    def __init__(self, camera: str, map_frame: str, geometry: Geometry) -> None:
        self._camera = camera
        self._map_frame = map_frame
        self._geometry = geometry
        self._waiting: deque[tuple[int, str, np.ndarray, float]] = deque(maxlen=_MOST_WAITING)
        self._kept: list[tuple[np.ndarray, np.ndarray, float]] = []
        self._frames = self._crowded = 0

    def add(self, frame: Frame, entry: CheckAnswer, rotation: int) -> None:
        """Take a frame that supports the event."""
        box = entry.box
        if not (self._map_frame and box and (lens := self._geometry.calibration(self._camera))):
            return
        self._frames = self._frames + 1
        self._crowded = self._crowded + bool(entry.count)
        if not entry.count and min(*box[:2], 1 - box[2], 1 - box[3]) > _EDGE:
            direction = ray(lens, box, rotation)[0]
            size = self._size(lens, box, rotation)
            self._waiting.append((frame.stamp, frame.frame_id or lens.frame_id, direction, size))
        self._place_waiting()

    def position(self) -> Position | None:
        """Return where the thing is, if the views so far fix that."""
        self._place_waiting()
        if not self._kept or self._crowded > _MOST_CROWDED * self._frames:
            return None
        if not (found := triangulate(*map(np.array, zip(*self._kept, strict=True)))):
            return None
        return Position(self._map_frame, tuple(found[0].round(3).tolist()), round(found[1], 3))

    def _size(self, lens: Calibration, box: Sequence[float], rotation: int) -> float:
        corners = (ray(lens, (*at, *at), rotation)[0] for at in (box[:2], box[2:]))
        return math.acos(min(float(np.dot(*corners)), 1)) / math.sqrt(2)

    def _place_waiting(self) -> None:
        """A frame often comes before its transform, so each ray is tried until that is there."""
        if not (tree := self._geometry.tree):
            return
        for waiting in [self._waiting.popleft() for _ in range(len(self._waiting))]:
            stamp, frame_id, direction, size = waiting
            try:
                matrix = tree.locate(frame_id, self._map_frame, stamp)
            except NoTransformError:
                self._waiting.append(waiting)
                continue
            if not self._kept or np.linalg.norm(matrix[:3, 3] - self._kept[-1][0]) >= _STEP:
                self._kept.append((matrix[:3, 3], matrix[:3, :3] @ direction, size))
            if len(self._kept) > _MOST_KEPT:
                self._kept = self._kept[::2]
