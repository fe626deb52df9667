"""The spells of a check that gives boxes: one for each thing's time in view."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from vlm_genai_ros.core.boxes import area
from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, Candidate, CheckAnswer
from vlm_genai_ros.imaging.pictures import size_of
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.followed import Followed
from vlm_genai_ros.things.lookout import Lookout
from vlm_genai_ros.things.opinions import Opinion, in_doubt, is_doubtful, with_things
from vlm_genai_ros.things.places import Place
from vlm_genai_ros.things.placing import place_on_map
from vlm_genai_ros.things.spell import Observation, Spell, Support
from vlm_genai_ros.things.support import QUICK, support
from vlm_genai_ros.things.survey import Survey
from vlm_genai_ros.things.tracks import Track, associate
from vlm_genai_ros.things.view import Detection, View, view_of

# A track that is no event yet is dropped once so many frames in a row lack it.
_MOST_MISSES = 3
# One that the model has judged lasts longer, or each flicker would be put to the model again.
_MOST_MISSES_JUDGED = 15
# Tracks of one check and camera. Beyond so many, a box starts none.
_MOST_TRACKS = 300
# Two boxes are of two things if less than this share of the smaller lies in the larger.
_SEPARATE = 0.1
# The frames that an additional thing needs, and those if its box holds only a part of it.
_ADDITIONAL = 2
_ADDITIONAL_PART = 4


class ThingSpells:
    """See `tracker.Spells`."""

    def __init__(self, check: str, camera: str, map_frame: str, context: Context) -> None:
        self._check = check
        self._map_frame = map_frame
        self._context = context
        self._survey = Survey(camera, map_frame, context.geometry)
        self._lookout = Lookout(check, map_frame, context)
        # The latest frame's view and its tracks' places, until the frame has its record.
        self._latest: tuple[View, dict[Detection, Place]] | None = None
        self._followed: list[Followed] = []
        self._owners: dict[Spell, Followed] = {}
        # The thing of each of the last answer's boxes, and what that answer says about it alone.
        self._in_answer: list[tuple[Followed | None, CheckAnswer]] = []
        self._absent = NO
        self._time = -math.inf

    @property
    def spells(self) -> list[Spell]:
        """See `tracker.Spells`. Only events are among them. The others go with their tracks."""
        return list(self._owners)

    @property
    def doubted(self) -> list[Spell]:
        """See `tracker.Spells`."""
        return [spell for followed in self._followed if (spell := followed.doubted)]

    def follow(self, frame: Frame, entry: CheckAnswer, camera: Camera) -> CheckAnswer:
        """See `tracker.Spells`. Each thing gathers its own support."""
        self._in_answer = []
        # A trigger's answer waits for the model, so newer frames may have overtaken it.
        if entry.candidates is None or frame.time < self._time:
            return entry
        check = camera.checks[self._check]
        lens = self._context.geometry.calibration(camera.name)
        view = view_of(frame, entry.candidates, lens, camera.rotation)
        things = view.detections[: len(entry.boxes or ())]
        found = self._follow(view, things, check)
        kept = [
            (found.get(detection), candidate)
            for detection in things
            if (candidate := _as_judged(found.get(detection), detection, check, view.time))
        ]
        shown = [(followed, candidate) for followed, candidate in kept if followed]
        self._note_misses([followed for followed, _ in shown], view, check)
        is_quick = entry.lead is not None and frame.time - self._time <= QUICK
        self._weigh(shown, entry, check, is_quick)
        self._time = frame.time
        self._absent = entry.absent
        self._in_answer = [(followed, _about(candidate, entry)) for followed, candidate in kept]

        candidates = [candidate for _, candidate in kept]
        if candidates != [detection.candidate for detection in things]:
            entry = with_things(entry, candidates)
        waits = shown and all(followed.in_doubt for followed, _ in shown)
        return in_doubt(entry) if waits else entry

    def observe(self, observation: Observation, camera: Camera) -> list[Spell]:
        """See `tracker.Spells`."""
        if self._latest:
            self._lookout.add(*self._latest, observation, camera)
            self._latest = None
        ready = {}
        for followed, about in self._in_answer:
            if followed and followed in self._followed:
                view = self._support(followed.track.detection, observation, about, camera)
                if spell := followed.add(camera.name, self._check, view):
                    ready[spell] = followed
        self._owners |= ready
        return list(ready)

    def decide(self, spell: Spell, models: CheckAnswer, camera: Camera) -> list[Spell]:
        """See `tracker.Spells`."""
        check = camera.checks[self._check]
        followed = next(each for each in self._followed if each.doubted is spell)
        opinion = replace(
            Opinion.of(spell.state, models, self._absent),
            was_sure=not is_doubtful(followed.track.detection.candidate, check),
            until=self._time / SECOND + check.max_age,
        )
        if not (ready := followed.decide(opinion)):
            return []
        self._owners[ready] = followed
        return [ready]

    def missing(self, now: float) -> list[Spell]:
        """See `tracker.Spells`."""
        return self._lookout.verdicts(now)

    def with_events(self, entry: CheckAnswer) -> CheckAnswer:
        """See `tracker.Spells`. The entry's own is its best box's, or else the one seen last."""
        ids = [followed.event_id if followed else None for followed, _ in self._in_answer]
        latest = max(self._owners, key=lambda spell: spell.seen, default=None)
        event = next(filter(None, ids), latest.id if latest else None)
        boxes = entry.boxes
        if boxes and ids:
            boxes = tuple(replace(box, event=id_) for box, id_ in zip(boxes, ids, strict=True))
        # Only for a doubt do they say more than the boxes.
        candidates = entry.candidates if entry.doubt else None
        return replace(entry, event=event, boxes=boxes, candidates=candidates)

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
        for followed in with_events:
            followed.note_new_events()
        place_on_map(self._check, with_events, set(due), self._map_frame, self._context)

    def remove(self, spells: Collection[Spell]) -> None:
        """See `tracker.Spells`. A track goes with its last event."""
        for spell in spells:
            followed = self._owners.pop(spell)
            followed.end(spell)
            if not (followed.events or followed.in_doubt):
                self._drop(followed)
            elif not followed.events:
                followed.state = UNKNOWN

    def _follow(
        self, view: View, may_start: Sequence[Detection], check: Check
    ) -> dict[Detection, Followed]:
        """Return the thing of each box that continues a track, or starts one."""
        if view.detections:
            self._survey.locate(view)
        for followed in list(self._followed):
            if view.time - followed.track.view.time > check.max_age and _is_idle(followed):
                self._drop(followed)
        by_track = {each.track: each for each in self._followed if not each.has_left}
        pairs = associate(list(by_track), view, previous=self._time / SECOND)
        found = {detection: by_track[track] for detection, track in pairs.items()}
        for detection in may_start:
            if detection not in found and len(self._followed) < _MOST_TRACKS:
                found[detection] = Followed(Track(view, detection))
                self._followed.append(found[detection])
        for detection, followed in found.items():
            followed.track.take(view, detection)
        self._latest = (view, {box: followed.track.place for box, followed in found.items()})
        self._survey.add(*self._latest)
        return found

    def _note_misses(self, shown: Sequence[Followed], view: View, check: Check) -> None:
        _note_neighbours(shown)
        for followed in [each for each in self._followed if each not in shown]:
            followed.miss(is_faint=followed.track.view is view)
            most = _MOST_MISSES_JUDGED if followed.opinion else _MOST_MISSES
            if followed.in_doubt:
                followed.has_left = view.time - followed.track.view.time > check.release
            elif _is_idle(followed) and followed.misses >= most and not followed.is_faint:
                self._drop(followed)

    def _weigh(
        self,
        shown: Sequence[tuple[Followed, Candidate]],
        entry: CheckAnswer,
        check: Check,
        is_quick: bool,
    ) -> None:
        for number, (followed, candidate) in enumerate(shown):
            about = _about(candidate, entry)
            weight = support(check, about)
            is_doubted = is_doubtful(candidate, check)
            # The first thing is reported as soon as it is clear. Beside it, a box is often a part
            # of it, so an additional thing needs more frames, wherever those come quickly.
            if is_quick and not followed.events and (self._owners or number):
                weight = min(weight, 1 / _frames_for_additional(followed.track.detection))
            # If no frame will come soon, there is nothing to wait for but the model.
            elif is_doubted and not (is_quick or check.confirm):
                weight = 1.0
            opinion = followed.opinion if check.second_opinion else None
            was_rejected = opinion and not opinion.verdict and opinion.is_about(candidate)
            followed.weigh(about.answer, weight, is_sure=not (is_doubted or was_rejected))

    def _support(
        self, detection: Detection, observation: Observation, about: CheckAnswer, camera: Camera
    ) -> Support:
        share = area(about.box or ())
        # The best view shows all of the thing, large and clear. Some detectors give no scores.
        quality = share**0.5 * (about.probability_of(about.answer) or 1.0)
        return Support(
            observation=observation,
            entry=self._context.geometry.with_bearing(about, camera),
            rank=(detection.is_whole, quality),
            pixels=(share * math.prod(size_of(observation.frame.image))) ** 0.5,
            is_whole=detection.is_whole,
            is_outline=detection.candidate.is_outline,
        )

    def _drop(self, followed: Followed) -> None:
        self._followed.remove(followed)
        for other in followed.beside:
            other.beside.discard(followed)
            if followed.thing and not followed.is_guess:
                other.other_things.append(followed.thing)
        estimate = followed.track.place.estimate
        # A height that was refused counts too, or a kind with two sizes would never be learnt.
        if estimate and estimate.height and not estimate.has_moved:
            self._context.things.note_height(self._check, estimate.height)


def _is_idle(followed: Followed) -> bool:
    return not (followed.events or followed.in_doubt)


def _as_judged(
    followed: Followed | None, detection: Detection, check: Check, time: float
) -> Candidate | None:
    """Return a box as the model's opinion of its thing leaves it, or None if that rejects it."""
    opinion = followed.opinion if followed else None
    if opinion and opinion.holds_for(detection.candidate, check, time):
        return opinion.applied_to(detection.candidate)
    return detection.candidate


def _about(candidate: Candidate, entry: CheckAnswer) -> CheckAnswer:
    """Return a frame's answer as it would be if it had only this thing."""
    found = candidate.found
    return CheckAnswer(
        answer=found.answer or YES,
        probability=None if found.probabilities else found.probability,
        probabilities=found.probabilities,
        box=found.box,
        taught=entry.taught,
        # A trigger's answer has no lead, so that it counts as clear.
        lead=None if entry.lead is None else candidate.lead,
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
