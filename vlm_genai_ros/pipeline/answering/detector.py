"""Answers the checks that have a `when_topic` and no question, from their detector's boxes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from vlm_genai_ros.core.boxes import MOST_BOXES, WHOLE_PICTURE, Box, centre, contains, iou
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.core.geometry import Detected, Detections
from vlm_genai_ros.core.record import NO, UNKNOWN, YES, Candidate, CheckAnswer, FoundBox, log_odds
from vlm_genai_ros.imaging.lens import turned
from vlm_genai_ros.imaging.pictures import blindness_of, size_of
from vlm_genai_ros.pipeline.answering.scout import ScoutResult
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.opinions import with_things
from vlm_genai_ros.things.support import CLEAR

# Logits. The detector has made its own cut, so two of its weakest boxes in a row are enough.
_LEAST_LEAD = CLEAR / 2
# Boxes with this IoU are one thing under two classes, such as car and truck.
_SAME_THING = 0.85
# Logits. A box this little below `when_score` is no thing, but shows that its place is not empty.
_FAINT = 1.0


def counted(check: Check, detections: Detections) -> list[Detected]:
    """Return the detections that have one of a check's classes, and its score."""
    wanted = {name.casefold() for name in check.when_classes}
    of_class = (x for x in detections.found if not wanted or x.class_id.casefold() in wanted)
    return [each for each in of_class if not each.score < check.when_score]


def wrong_classes(check: Check, classes: Collection[str]) -> str:
    """Say so if a detector numbers its classes and the check names them, or the other way."""
    numbered = {name.isdecimal() for name in classes if name}
    wanted = {name.isdecimal() for name in check.when_classes}
    if not classes or not wanted or numbered & wanted:
        return ''
    came = ', '.join(sorted(name or '(none)' for name in classes))
    return (
        f'The detector on {check.when_topic} reports classes such as {came}, so it will never '
        f'report {" or ".join(check.when_classes)}. Give when_classes as the detector does.'
    )


@dataclass(frozen=True)
class DetectorReport:
    """One message, in the role of the `Scout`. `model` is its topic."""

    model: str
    frame: Frame
    # None while the detector is silent.
    detections: Detections | None
    # The answers of the checks for which the detector does not work.
    problems: Mapping[str, CheckAnswer] = field(default_factory=dict)
    # Whether more messages will come soon, so that one alone need not be believed.
    is_quick: bool = False

    def look(self, frame: Frame, camera: Camera) -> ScoutResult:
        """See `Scout`."""
        if cause := blindness_of(frame):
            return ScoutResult(dict.fromkeys(camera.checks, CheckAnswer.unseen(cause)))
        answers = {
            name: self.problems.get(name) or self._answer(check, camera.rotation)
            for name, check in camera.checks.items()
        }
        return ScoutResult(answers)

    def _answer(self, check: Check, rotation: int) -> CheckAnswer:
        found = counted(check, self.detections) if self.detections else []
        size = size_of(self.frame.image)
        boxes = [(each.score, box) for each in found if (box := _box(each, size, rotation))]
        if found and not boxes:
            reason = (
                f'The boxes on {self.model} are empty or outside the picture. Their bbox must be '
                f'in pixels of the frame, which is {size[0]} x {size[1]}.'
            )
            return CheckAnswer(UNKNOWN, error=reason)
        things = [
            self._candidate(score, box)
            for score, box in boxes
            if contains(check.region or WHOLE_PICTURE, centre(box))
        ]
        faint = self._faint(check, size, rotation)
        if not things:
            lead = 0.0 if self.is_quick else CLEAR
            return CheckAnswer(NO, lead=lead, candidates=tuple(_distinct(faint)))
        things.sort(key=lambda each: -each.found.probability)
        candidates = _distinct([*things, *faint][:MOST_BOXES])
        entry = with_things(CheckAnswer(YES, lead=CLEAR), [x for x in candidates if x.lead > 0])
        is_truncated = len(things) > MOST_BOXES
        return replace(entry, candidates=tuple(candidates), boxes_truncated=is_truncated or None)

    def _faint(self, check: Check, size: tuple[int, int], rotation: int) -> list[Candidate]:
        """Return the boxes that are just below `when_score`, the likeliest first."""
        if not (self.detections and check.when_score):
            return []
        faint = []
        for each in counted(replace(check, when_score=0.0), self.detections):
            lead = log_odds(each.score) - log_odds(check.when_score)
            if -_FAINT < lead < 0 and (box := _box(each, size, rotation)):
                faint.append(Candidate(FoundBox(box, round(each.score, 4)), lead))
        return sorted(faint, key=lambda each: -each.lead)[:MOST_BOXES]

    def _candidate(self, score: float, box: Box) -> Candidate:
        # This also turns NaN into 0.
        probability = round(min(score, 1.0), 4) if score > 0 else 0.0
        lead = max(log_odds(probability), _LEAST_LEAD if self.is_quick else CLEAR)
        return Candidate(FoundBox(box, probability), lead)


def _distinct(things: list[Candidate]) -> list[Candidate]:
    """Return the likeliest box of each thing. Give the likeliest first."""
    kept: list[Candidate] = []
    for thing in things:
        if all(iou(thing.found.box, other.found.box) < _SAME_THING for other in kept):
            kept.append(thing)
    return kept


def _box(detected: Detected, size: tuple[int, int], rotation: int) -> Box | None:
    """Return a detection's box in the turned picture, unless it hardly covers a pixel of that."""
    limits = zip(detected.pixels, size * 2, strict=True)
    left, top, right, bottom = (min(max(pixels, 0), most) for pixels, most in limits)
    if not (right - left > 1 and bottom - top > 1):
        return None
    shares = (left / size[0], top / size[1], right / size[0], bottom / size[1])
    return turned(shares, rotation)
