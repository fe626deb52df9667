"""Gives each track its lines of sight and its distances, once TF and depth have come."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from vlm_genai_ros.things.depth_reading import distance_to
from vlm_genai_ros.things.geometry import Geometry, Viewpoint
from vlm_genai_ros.things.places import Place
from vlm_genai_ros.things.view import Detection, View

# So many frames may wait for their transform or their depth image.
_MOST_WAITING = 32


@dataclass(eq=False)
class _Waiting:
    view: View
    places: Mapping[Detection, Place]
    has_sights: bool = False


class Survey:
    """A frame often comes before its transform or its depth, so each is tried until it is done."""

    def __init__(self, camera: str, map_frame: str, geometry: Geometry) -> None:
        self._camera = camera
        self._map_frame = map_frame
        self._geometry = geometry
        self._waiting: deque[_Waiting] = deque(maxlen=_MOST_WAITING)

    def locate(self, view: View) -> Viewpoint | None:
        """Fill in a view's viewpoint, if TF can tell it by now, and return it."""
        view.viewpoint = view.viewpoint or self._geometry.viewpoint(
            self._camera, view.frame_id, view.stamp, self._map_frame
        )
        return view.viewpoint

    def add(self, view: View, places: Mapping[Detection, Place]) -> None:
        """Take a frame, with the place that each of its boxes belongs to."""
        if places and self._map_frame:
            self._waiting.append(_Waiting(view, places))
        self.catch_up()

    def catch_up(self) -> None:
        """Use what has come since."""
        for waiting in list(self._waiting):
            if self._finish(waiting):
                self._waiting.remove(waiting)

    def _finish(self, waiting: _Waiting) -> bool:
        view = waiting.view
        if not (viewpoint := self.locate(view)):
            return False
        if not waiting.has_sights:
            waiting.has_sights = True
            for detection, place in waiting.places.items():
                place.add_sight(view, viewpoint, detection)
        if not self._geometry.has_depth(self._camera):
            return True
        if (depth := self._geometry.depth(self._camera, view.stamp)) is None:
            return False
        for detection, place in waiting.places.items():
            if distance := distance_to(depth, detection.unturned):
                place.add_distance(view, viewpoint, detection, distance)
        return True
