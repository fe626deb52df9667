"""Looks at the places of an earlier round's things, and says which of them are missing.

A frame counts against a thing if its place is in the picture, near enough, not hidden, and without
a box. A thing is missing once the camera has had a good run of such frames.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vlm_genai_ros.core.boxes import WHOLE_PICTURE, Box, area, centre, contains, iou, overlap
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.core.thing import MISSING
from vlm_genai_ros.imaging.lens import turned, unturned
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.assignment import assign
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.depth_reading import distance_to
from vlm_genai_ros.things.estimate import Estimate
from vlm_genai_ros.things.expectation import Expected, expected
from vlm_genai_ros.things.places import Place
from vlm_genai_ros.things.spell import Observation, Spell, Support
from vlm_genai_ros.things.view import Detection, View

# A frame counts within so many times the furthest distance from which the thing was found.
_IN_RANGE = 1.3
# One of them must be within so many times the median of those distances.
_NEAR = 1.25
# It takes so many frames over so many seconds, and so many for each frame with a box there.
_FEWEST_FRAMES = 3
_FEWEST_SECONDS = 0.35
_FOR_EACH_BOX = 3
# Only so many of those count, since a thing may go while a robot has stood before it for an hour.
_MOST_BOXES = 10
# The verdict comes once the place has been out of view for so many seconds. While the camera still
# comes nearer, it may yet find the thing.
_PASSED = 1.5
# A camera that has come as near as it ever was needs to look for only so many.
_STARING = 3.0
# A thing that any camera has seen within so many nanoseconds is there.
_JUST_SEEN = 20 * SECOND
# Logits. A box this little below the cut says neither that a thing is there, nor that it is not.
_NEARLY = 1.0
# A box is the thing's own from this IoU with the expected one.
_FITS = 0.25
# A box hides a place if it covers this share of it. One of the same check must also be this high
# beside the expected box, or else it is a thing further away.
_COVERS = 0.4
_AS_HIGH = 0.8
# Metres, beyond the thing's own size, by which a depth must differ from that of its place.
_DEPTH_MARGIN = 0.3
# So many frames may wait for their transform or their depth image.
_MOST_WAITING = 8


@dataclass(frozen=True, eq=False)
class _Frame:
    view: View
    places: Mapping[Detection, Place]
    observation: Observation
    camera: Camera


@dataclass
class _Approach:
    """One time in which a place is in view."""

    seen: float
    boxes: int = 0
    empty: int = 0
    # The frames without a box, and the distance of the nearest.
    spell: Spell | None = None
    nearest: float = np.inf


class Lookout:
    """For one check on one camera."""

    def __init__(self, check: str, map_frame: str, context: Context) -> None:
        self._check = check
        self._map_frame = map_frame
        self._context = context
        self._waiting: deque[_Frame] = deque(maxlen=_MOST_WAITING)
        self._approaches: dict[str, _Approach] = {}

    def add(
        self,
        view: View,
        places: Mapping[Detection, Place],
        observation: Observation,
        camera: Camera,
    ) -> None:
        """Take a frame that the check has answered, with the places of the tracks in it."""
        if not (self._map_frame and self._context.things.earlier):
            return
        self._waiting.append(_Frame(view, places, observation, camera))
        self._catch_up()

    def verdicts(self, now: float) -> list[Spell]:
        """Return a spell for each thing that has turned out to be missing by now."""
        self._catch_up()
        spells = []
        for thing, own in list(self._approaches.items()):
            has_passed = now - own.seen >= _PASSED
            if own.spell and self._is_gone(thing, own, own.spell, has_passed):
                spells += self._report(thing, own.spell)
                del self._approaches[thing]
            elif has_passed:
                del self._approaches[thing]
        return spells

    def _catch_up(self) -> None:
        for frame in list(self._waiting):
            if self._look(frame):
                self._waiting.remove(frame)

    def _look(self, frame: _Frame) -> bool:
        """Count a frame for the places in it. Say False if its transform or depth is to come."""
        geometry = self._context.geometry
        view = frame.view
        camera = frame.camera
        viewpoint = view.viewpoint or geometry.viewpoint(
            camera.name, view.frame_id, view.stamp, self._map_frame
        )
        lens = geometry.calibration(camera.name)
        matrix = geometry.on_map(viewpoint, self._map_frame)
        if matrix is None or not lens:
            return False
        earlier = self._context.things.earlier
        nearby = earlier.within(self._check, matrix[:3, 3], _IN_RANGE) if earlier else {}
        in_view = {
            thing: own
            for thing, estimate in nearby.items()
            if (own := expected(estimate, matrix, lens, camera.rotation))
        }
        depth = geometry.depth(camera.name, view.stamp) if in_view else None
        if in_view and depth is None and geometry.has_depth(camera.name):
            return False
        owners = _owners(in_view, _boxes_of(view))
        for thing, own in in_view.items():
            box = next((box for box, owner in owners.items() if owner == thing), None)
            if box and box.candidate.lead < 0:
                continue
            if box:
                approach = self._approach(thing, frame)
                approach.boxes = min(approach.boxes + 1, _MOST_BOXES)
                if box in frame.places:
                    frame.places[box].fits[thing] += 1
                continue
            # Its box may be among those that were left out.
            if frame.observation.record.answers[self._check].boxes_truncated:
                continue
            covers = self._covers(own, frame, owners, in_view)
            if _is_in_region(own, self._check, camera) and _is_clear(
                own, nearby[thing], covers, depth
            ):
                self._count_empty(thing, own, frame)
        return True

    def _covers(
        self,
        place: Expected,
        frame: _Frame,
        owners: Mapping[Detection, str],
        in_view: Mapping[str, Expected],
    ) -> list[Box]:
        """Return the boxes of the things that may stand before a place."""
        camera = frame.camera
        upright = frame.view.upright
        boxes = []
        for detection in _boxes_of(frame.view):
            box = detection.unturned
            if detection in owners:
                is_before = in_view[owners[detection]].distance < place.distance
            else:
                least = _AS_HIGH * (place.box[upright + 2] - place.box[upright])
                is_before = box[upright + 2] - box[upright] >= least or not detection.is_whole
            boxes += [box] * is_before
        for name, found in frame.observation.boxes.items():
            if name != self._check and name in camera.checks and not camera.checks[name].about:
                boxes += [unturned(each.box, camera.rotation) for each in found]
        return boxes

    def _approach(self, thing: str, frame: _Frame) -> _Approach:
        own = self._approaches.setdefault(thing, _Approach(frame.observation.seen))
        own.seen = max(own.seen, frame.observation.seen)
        return own

    def _count_empty(self, thing: str, place: Expected, frame: _Frame) -> None:
        camera = frame.camera
        own = self._approach(thing, frame)
        own.empty += 1
        own.nearest = min(own.nearest, place.distance)
        entry = CheckAnswer(MISSING, box=turned(place.box, camera.rotation))
        entry = self._context.geometry.with_bearing(entry, camera)
        support = Support(frame.observation, entry, rank=(place.is_whole, -place.distance))
        own.spell = own.spell or Spell.begin(camera.name, self._check, support)
        own.spell.add(support)

    def _is_gone(self, thing: str, own: _Approach, spell: Spell, has_passed: bool) -> bool:
        known = self._context.things
        seconds = (spell.last.time - spell.first.time) / SECOND
        if own.empty < max(_FEWEST_FRAMES, _FOR_EACH_BOX * own.boxes) or seconds < _FEWEST_SECONDS:
            return False
        if not (estimate := known.awaited(thing, since=spell.last.stamp - _JUST_SEEN)):
            return False
        distances = estimate.distances
        if has_passed:
            return bool(own.nearest <= _NEAR * np.median(distances))
        return bool(seconds >= _STARING and own.nearest <= _NEAR * distances.min())

    def _report(self, thing: str, spell: Spell) -> list[Spell]:
        position = self._context.things.note_missing(thing)
        return [replace(spell, thing=thing, position=position, change=MISSING)] * bool(position)


def _boxes_of(view: View) -> list[Detection]:
    return [each for each in view.detections if each.candidate.lead > -_NEARLY]


def _owners(in_view: Mapping[str, Expected], boxes: list[Detection]) -> dict[Detection, str]:
    """Return the known thing that each box is, if any."""
    if not (in_view and boxes):
        return {}
    fits = [[iou(own.box, box.unturned) for box in boxes] for own in in_view.values()]
    things = list(in_view)
    pairs = assign(1 - np.array(fits), 1 - _FITS)
    return {boxes[column]: things[row] for row, column in pairs.items()}


def _is_in_region(place: Expected, check: str, camera: Camera) -> bool:
    region = camera.checks[check].region or WHOLE_PICTURE
    return contains(region, centre(turned(place.box, camera.rotation)))


def _is_clear(
    place: Expected, thing: Estimate, covers: list[Box], depth: np.ndarray | None
) -> bool:
    """Say whether the camera would have seen the thing at its place."""
    found = None if depth is None else distance_to(depth, place.box)
    # At about the place's own depth may be the wall that the thing hung on, from either side.
    if found and abs(found.metres - place.depth) > _DEPTH_MARGIN + thing.size / 2:
        return found.metres > place.depth
    covered = sum(overlap(place.box, box) for box in covers) / area(place.box)
    return place.is_known_side and covered < _COVERS
