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
from vlm_genai_ros.things.view import Detection, View, view_of

# A track that is no event yet is dropped once so many frames in a row lack it.
_MOST_MISSES = 3
# Tracks of one check and camera. Beyond so many, a box starts none.
_MOST_TRACKS = 300
# Two boxes are of two things if less than this share of the smaller lies in the larger.
_SEPARATE = 0.1
# The frames that an additional thing needs, and those if its box holds only a part of it.
_ADDITIONAL = 2
_ADDITIONAL_PART = 4
# Logits. The scout doubts no choice with this lead.
_SURE = 1.0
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
        """See `tracker.Spells`. Only events are among them. The others go with their tracks."""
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
        for followed in filter(None, self._in_answer):
            followed.note_new_events()
        ids = [followed.event_id if followed else None for followed in self._in_answer]
        latest = max(self._owners, key=lambda spell: spell.seen, default=None)
        event = next(filter(None, ids), latest.id if latest else None)
        boxes = entry.boxes
        if boxes and ids:
            boxes = tuple(replace(box, event=id_) for box, id_ in zip(boxes, ids, strict=True))
        return replace(entry, event=event, boxes=boxes, candidates=None)

    def state_of(self, spell: Spell, state: str) -> str:
        """See `tracker.Spells`. A faint box says as little as `unknown` does."""
        followed = self._owners[spell]
        if followed.misses:
            return UNKNOWN if followed.is_faint else NO
        # The check's state is unknown while the camera or the scout fails.
        return UNKNOWN if state == UNKNOWN and followed.state == spell.state else followed.state

    def place(self, due: Collection[Spell]) -> None:
        """See `tracker.Spells`."""
        self._survey.catch_up()
        with_events = [followed for followed in self._followed if followed.events]
        place_on_map(self._check, with_events, set(due), self._map_frame, self._context)

    def remove(self, spells: Collection[Spell]) -> None:
        """See `tracker.Spells`. A track goes with its last event."""
        for spell in spells:
            followed = self._owners.pop(spell)
            del followed.spells[spell.state]
            if not followed.events:
                self._drop(followed)

    def _take_frame(
        self, observation: Observation, entry: CheckAnswer, camera: Camera
    ) -> dict[Spell, Followed]:
        lens = self._context.geometry.calibration(camera.name)
        view = view_of(observation.frame, entry.candidates or (), lens, camera.rotation)
        if view.detections:
            self._survey.locate(view)
        self._drop_stale(view.time - camera.checks[self._check].max_age)
        things = _things_among(view.detections, entry)
        # Where the scout is in doubt, its best box needs a track for the model's answer.
        found = self._follow(view, [*things, *view.detections[: bool(entry.doubt)]])
        self._survey.add(view, {box: followed.track.place for box, followed in found.items()})
        self._in_answer = [found.get(detection) for detection in things]
        shown = [followed for followed in self._in_answer if followed]
        _note_neighbours(shown)
        for followed in [each for each in self._followed if each not in shown]:
            followed.miss(is_faint=followed.track.view is view)
            if not followed.events and followed.misses >= _MOST_MISSES and not followed.is_faint:
                self._drop(followed)

        # The first thing is reported as soon as it is clear. Beside it, a box is often a part of
        # it, so an additional thing needs more frames, wherever those come quickly.
        is_quick = entry.lead is not None and observation.frame.time - self._time <= _QUICK
        ready = {}
        for followed in shown:
            followed.misses = 0
            about = _about(followed.track.detection, entry)
            weight = support(camera.checks[self._check], about)
            if is_quick and not followed.events and (self._owners or followed is not shown[0]):
                weight = min(weight, 1 / _frames_for_additional(followed.track.detection))
            if spell := self._count(followed, observation, about, weight, camera):
                ready[spell] = followed
        return ready

    def _follow(self, view: View, may_start: Sequence[Detection]) -> dict[Detection, Followed]:
        """Return the thing of each box that continues a track, or starts one."""
        by_track = {followed.track: followed for followed in self._followed}
        pairs = associate(list(by_track), view, previous=self._time / SECOND)
        found = {detection: by_track[track] for detection, track in pairs.items()}
        for detection in may_start:
            if detection not in found and len(self._followed) < _MOST_TRACKS:
                found[detection] = Followed(Track(view, detection))
                self._followed.append(found[detection])
        for detection, followed in found.items():
            followed.track.take(view, detection)
            followed.boxes.append((view.stamp, detection.candidate.found.box))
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
        followed = self._in_answer[0] if shown else None
        # An audit, or an answer that newer frames have overtaken, changes no state.
        if not followed or entry.answer != entry.state:
            return {}
        if followed.is_faint or followed.track.view.stamp == stamp:
            followed.misses = 0
        weight = support(camera.checks[self._check], entry)
        spell = self._count(followed, observation, entry, weight, camera)
        return {spell: followed} if spell else {}

    def _count(
        self,
        followed: Followed,
        observation: Observation,
        about: CheckAnswer,
        weight: float,
        camera: Camera,
    ) -> Spell | None:
        # The best view shows all of the thing, large and clear.
        quality = area(about.box or ()) ** 0.5 * (about.probability_of(about.answer) or 0.0)
        rank = (bool(about.taught), followed.track.detection.is_whole, quality)
        about = self._context.geometry.with_bearing(about, camera)
        return followed.count(camera.name, self._check, Support(observation, about, rank), weight)

    def _drop_stale(self, oldest: float) -> None:
        """Drop the tracks without an event that were last found before this time."""
        for followed in [x for x in self._followed if x.track.view.time < oldest and not x.events]:
            self._drop(followed)

    def _drop(self, followed: Followed) -> None:
        self._followed.remove(followed)
        for other in followed.beside:
            other.beside.discard(followed)
            if followed.thing:
                other.other_things.append(followed.thing)
        estimate = followed.track.place.estimate
        # A height that was refused counts too, or a kind with two sizes would never be learnt.
        if estimate and estimate.height and not estimate.has_moved:
            self._context.things.note_height(self._check, estimate.height)


def _things_among(detections: Sequence[Detection], entry: CheckAnswer) -> list[Detection]:
    """Return those that count as things. A doubt about one's choice leaves the others clear."""
    if entry.doubt:
        return [x for x in detections if x.candidate.found.answer and x.candidate.lead >= _SURE]
    return list(detections[: len(entry.boxes or ())])


def _about(detection: Detection, entry: CheckAnswer) -> CheckAnswer:
    """Return a frame's answer as it would be if it had only this thing."""
    found = detection.candidate.found
    return CheckAnswer(
        answer=found.answer or YES,
        probability=None if found.probabilities else found.probability,
        probabilities=found.probabilities,
        box=found.box,
        taught=entry.taught,
        # A trigger's answer has no lead, so that it counts as clear.
        lead=None if entry.lead is None else detection.candidate.lead,
    )


def _frames_for_additional(detection: Detection) -> int:
    is_part = detection.is_at_side or not detection.candidate.is_outline
    return _ADDITIONAL_PART if is_part else _ADDITIONAL


def _note_neighbours(shown: Sequence[Followed]) -> None:
    """Note which of the things in one frame cannot be the same thing."""
    if len(shown) < 2:
        return
    boxes = np.array([followed.track.detection.unturned for followed in shown])
    start = np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    end = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    is_separate = (end - start).clip(0).prod(axis=-1) < _SEPARATE * np.minimum.outer(areas, areas)
    for followed, row in zip(shown, is_separate, strict=True):
        followed.beside.update(shown[column] for column in np.flatnonzero(row).tolist())
