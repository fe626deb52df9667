"""Turns the boxes of one track into its thing's place: by depth, or else by lines of sight."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vlm_genai_ros.things.depth_reading import Distance
from vlm_genai_ros.things.estimate import Estimate, thinned
from vlm_genai_ros.things.geometry import Viewpoint
from vlm_genai_ros.things.ranging import Reading, ranged
from vlm_genai_ros.things.sight import Sight, sight_of
from vlm_genai_ros.things.triangulation import triangulate
from vlm_genai_ros.things.view import Detection, View

# Beyond so many sights or readings, every second one goes.
_MOST_KEPT = 60
# A sight from within so many metres of the last one adds nothing, unless the thing has moved.
_STEP = 0.03
# The standard deviation of a distance that is guessed from a height, as a share of it.
_GUESSED = 0.2
# The same for a depth camera's own error.
_DEPTH_ERROR = 0.02


class Place:
    """It is kept in the frame `frame_id`, which does not jump. Its memory is bounded."""

    def __init__(self) -> None:
        self.frame_id = ''
        # Where the thing is, if the views up to the last `refresh` fix that.
        self.estimate: Estimate | None = None
        # How many of its boxes lay where a thing of an earlier round was expected, by that thing.
        self.fits: Counter[str] = Counter()
        self._sights: list[Sight] = []
        self._readings: list[Reading] = []
        self._is_stale = False

    @property
    def is_measured(self) -> bool:
        """Whether depth gave it."""
        return bool(self._readings)

    def add_sight(self, view: View, viewpoint: Viewpoint, detection: Detection) -> None:
        """Take the line of sight to a box."""
        self._enter(viewpoint.frame_id)
        sight = sight_of(detection, view, viewpoint)
        if not self._sights or _is_news(sight, self._sights[-1]):
            self._sights = [*self._sights[:: 1 + len(self._sights) // _MOST_KEPT], sight]
            self._is_stale = True

    def add_distance(
        self, view: View, viewpoint: Viewpoint, detection: Detection, distance: Distance
    ) -> None:
        """Take what a depth image says about a box."""
        self._enter(viewpoint.frame_id)
        sight = sight_of(detection, view, viewpoint)
        metres = distance.metres / float(sight.direction @ viewpoint.matrix[:3, 2])
        reading = Reading(
            time=view.time,
            surface=sight.origin + metres * sight.direction,
            direction=sight.direction,
            spread=float(np.hypot(distance.spread, _DEPTH_ERROR * metres)),
            size=sight.size * metres,
            height=sight.height * metres,
            is_whole=detection.is_whole,
        )
        self._readings = [*self._readings[:: 1 + len(self._readings) // _MOST_KEPT], reading]
        self._is_stale = True

    def refresh(self, usual_height: float | None) -> None:
        """Work out the `estimate` again, if there are new views."""
        if self._is_stale and self._readings:
            self.estimate = ranged(self._readings)
        elif self._is_stale:
            self.estimate = triangulate(self._sights, usual_height)
        if self._is_stale and self.estimate:
            self.estimate = replace(self.estimate, viewpoints=self._viewpoints())
        self._is_stale = False

    def guess(self, height: float) -> Estimate | None:
        """Return where the thing would be if it were so high, by its best line of sight."""
        outlines = (sight for sight in self._sights if sight.height)
        if not (sight := max(outlines, key=lambda x: (len(x.spreads), x.size), default=None)):
            return None
        metres = height / sight.height
        along = np.outer(sight.direction, sight.direction) * (_GUESSED * metres) ** 2
        size = sight.size * metres
        across = np.eye(3) * (_GUESSED * size) ** 2
        return Estimate(sight.origin + metres * sight.direction, along + across, size)

    def _viewpoints(self) -> np.ndarray:
        """Return where the camera was when it found the thing, with the most of it in view."""
        found = [sight for sight in self._sights if not sight.is_faint]
        sides = max((len(sight.spreads) for sight in found), default=0)
        origins = [sight.origin for sight in found if len(sight.spreads) == sides]
        return thinned(np.reshape(origins, (-1, 3)))

    def _enter(self, frame_id: str) -> None:
        if frame_id != self.frame_id:
            self.frame_id = frame_id
            self._sights = []
            self._readings = []
            self.estimate = None


def _is_news(sight: Sight, last: Sight) -> bool:
    has_moved = np.linalg.norm(sight.direction - last.direction) > sight.size / 2
    return bool(has_moved or np.linalg.norm(sight.origin - last.origin) >= _STEP)
