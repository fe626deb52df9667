"""The spells of a check that gives boxes: one for each thing's time in view."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.core.boxes import area
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer
from vlm_genai_ros.settings.cameras_and_checks import Camera
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.followed import Followed
from vlm_genai_ros.things.placing import place_on_map
from vlm_genai_ros.things.spell import Observation, Spell, Support
from vlm_genai_ros.things.support import support
from vlm_genai_ros.things.survey import Survey
from vlm_genai_ros.things.tracks import Track, associate
from vlm_genai_ros.things.view import EDGE, Detection, View, view_of

# A track that is no event yet is dropped once so many frames in a row lack it.
_MOST_MISSES = 3
# Tracks of one check and camera. Beyond so many, a box starts none.
_MOST_TRACKS = 300
# Two boxes are of two things if less than this share of the smaller lies in the larger.
_SEPARATE = 0.1
# The frames that a further thing needs, and those if the picture's side cuts it off.
_FURTHER = 2
_FURTHER_AT_SIDE = 4
# Frames come quickly if they are at most so many nanoseconds apart.
_QUICK = SECOND // 2


class ThingSpells:
    """See `tracker.Spells`."""

    def __init__(self, check: str, camera: str, map_frame: str, context: Context) -> None:
        self._check = check
        self._map_frame = map_frame
        self._context = context
        self._survey = Survey(camera, map_frame, context.geometry)
        self._followed: list[Followed] = []
        self._owners: dict[Spell, Followed] = {}
        # The thing of each of the last answer's boxes.
        self._in_answer: list[Followed | None] = []
        self._time = -math.inf

    @property
    def spells(self) -> list[Spell]:
        """See `tracker.Spells`. Candidates are not among them, since they go with their tracks."""
        return list(self._owners)

    def observe(self, observation: Observation, camera: Camera) -> list[Spell]:
        """See `tracker.Spells`. Each thing gathers its own support."""
        entry = observation.record.answers[self._check]
        self._in_answer = []
        if entry.candidates is None:
            ready = self._take_opinion(observation, entry, camera)
        # A trigger's answer waits for the model, so newer frames may have overtaken it.
        elif observation.frame.time >= self._time:
            ready = self._take_frame(observation, entry, camera)
            self._time = observation.frame.time
        else:
            ready = {}
        self._owners |= ready
        return list(ready)

    def with_events(self, entry: CheckAnswer) -> CheckAnswer:
        """See `tracker.Spells`. The entry's own is its best box's, or else the one seen last."""
        for own in self._in_answer:
            if own:
                own.name()
        ids = [own.events[-1].id if own and own.events else None for own in self._in_answer]
        latest = max(self._owners, key=lambda spell: spell.seen, default=None)
        entry = replace(
            entry, event=next(filter(None, ids), latest.id if latest else None), candidates=None
        )
        if not (entry.boxes and ids):
            return entry
        boxes = (replace(box, event=own) for box, own in zip(entry.boxes, ids, strict=False))
        return replace(entry, boxes=tuple(boxes))

    def state_of(self, spell: Spell, state: str) -> str:
        """See `tracker.Spells`. A faint box says as little as `unknown` does."""
        own = self._owners[spell]
        if own.misses:
            return UNKNOWN if own.is_faint else NO
        # The check's state is unknown while the camera or the scout fails.
        return UNKNOWN if state == UNKNOWN and own.state == spell.state else own.state

    def place(self) -> None:
        """See `tracker.Spells`."""
        self._survey.catch_up()
        with_events = [own for own in self._followed if own.events]
        place_on_map(self._check, with_events, self._map_frame, self._context)

    def remove(self, spells: Collection[Spell]) -> None:
        """See `tracker.Spells`. A track goes with its last event."""
        for spell in spells:
            own = self._owners.pop(spell)
            del own.spells[spell.state]
            if not own.events:
                self._drop(own)

    def _take_frame(
        self, observation: Observation, entry: CheckAnswer, camera: Camera
    ) -> dict[Spell, Followed]:
        lens = self._context.geometry.calibration(camera.name)
        view = view_of(observation.frame, entry.candidates or (), lens, camera.rotation)
        if view.detections:
            self._survey.locate(view)
        found = self._follow(view, entry)
        self._survey.add(view, {detection: own.track.place for detection, own in found.items()})

        things = view.detections[: len(entry.boxes or ())]
        self._in_answer = [found.get(detection) for detection in things]
        shown = [own for own in self._in_answer if own]
        _note_neighbours(shown)
        for own in set(self._followed).difference(shown):
            own.misses += 1
            own.is_faint = own.track.view is view
            if not own.is_faint:
                own.doubt()
            if not own.events and own.misses >= _MOST_MISSES and not own.is_faint:
                self._drop(own)
        # The first thing is reported as soon as it is clear. Beside it, a box is often a part of
        # it, so a further thing needs more frames, wherever those come quickly.
        is_further = bool(self._owners) and observation.frame.time - self._time <= _QUICK
        ready = {}
        for own in shown:
            own.misses = 0
            about = _about(own.track.detection, entry)
            weight = support(camera.checks[self._check], about)
            if is_further and not own.events:
                weight = min(weight, 1 / _frames_to_be_further(own.track.detection))
            if spell := self._count(own, observation, about, weight, camera):
                ready[spell] = own
        return ready

    def _follow(self, view: View, entry: CheckAnswer) -> dict[Detection, Followed]:
        """Return the thing of each box that continues a track, or starts one."""
        by_track = {own.track: own for own in self._followed}
        found = {x: by_track[track] for x, track in associate(list(by_track), view).items()}
        for number, detection in enumerate(view.detections):
            # Where the scout is in doubt, its best box needs a track for the model's answer.
            starts = number < len(entry.boxes or ()) or (number == 0 and entry.doubt)
            if starts and detection not in found and len(self._followed) < _MOST_TRACKS:
                found[detection] = Followed(Track(view, detection))
                self._followed.append(found[detection])
        for detection, own in found.items():
            own.track.take(view, detection)
            own.boxes.append((view.stamp, detection.candidate.found.box))
        return found

    def _take_opinion(
        self, observation: Observation, entry: CheckAnswer, camera: Camera
    ) -> dict[Spell, Followed]:
        """Count the model's answer for the thing that it was shown, if the scout was in doubt."""
        stamp = observation.frame.stamp
        shown = [(stamp, each.box) for each in entry.boxes or ()]
        self._in_answer = [
            next((x for x in self._followed if at in x.boxes), None) for at in shown
        ]
        own = self._in_answer[0] if shown else None
        # After an audit, the state is the scout's, and the model's answer changes nothing.
        if not own or entry.answer != entry.state:
            return {}
        own.misses = 0 if own.boxes[-1][0] == stamp or own.is_faint else own.misses
        spell = self._count(
            own, observation, entry, support(camera.checks[self._check], entry), camera
        )
        return {spell: own} if spell else {}

    def _count(
        self,
        own: Followed,
        observation: Observation,
        about: CheckAnswer,
        weight: float,
        camera: Camera,
    ) -> Spell | None:
        # The best view shows all of the thing, large and clear.
        quality = area(about.box or ()) ** 0.5 * (about.probability_of(about.answer) or 0.0)
        rank = (bool(about.taught), own.track.detection.is_whole, quality)
        about = self._context.geometry.with_bearing(about, camera)
        return own.count(camera.name, self._check, Support(observation, about, rank), weight)

    def _drop(self, own: Followed) -> None:
        self._followed.remove(own)
        for other in own.beside:
            other.beside.discard(own)
            if own.thing:
                other.other_things.add(own.thing)
        estimate = own.track.place.estimate(None) if own.thing else None
        if estimate and estimate.height:
            self._context.things.note_height(self._check, estimate.height)


def _about(detection: Detection, entry: CheckAnswer) -> CheckAnswer:
    """Return a frame's answer as it would be if it had only this thing."""
    found = detection.candidate.found
    return CheckAnswer(
        answer=found.answer or YES,
        probability=None if found.probabilities else found.probability,
        probabilities=found.probabilities,
        box=found.box,
        taught=entry.taught,
        lead=detection.candidate.lead,
    )


def _frames_to_be_further(detection: Detection) -> int:
    left, _, right, _ = detection.candidate.found.box
    return _FURTHER if left > EDGE and right < 1 - EDGE else _FURTHER_AT_SIDE


def _note_neighbours(shown: Sequence[Followed]) -> None:
    """Note which of the things in one frame cannot be the same thing."""
    if len(shown) < 2:
        return
    boxes = np.array([own.track.detection.unturned for own in shown])
    start = np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    end = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    is_separate = (end - start).clip(0).prod(axis=-1) < _SEPARATE * np.minimum.outer(areas, areas)
    for own, row in zip(shown, is_separate, strict=True):
        own.beside.update(shown[column] for column in np.flatnonzero(row).tolist())
