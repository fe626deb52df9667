"""When a check with `when_topic` is asked, and what it says while it is not."""

from dataclasses import dataclass, field

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.detector import counted, wrong_classes
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.settings.cameras_and_checks import Check

# A detector misses a frame now and then. So the check turns unknown only after this long.
_GONE = SECOND // 2
# While a check is not asked, a record says why at most this often.
REPEAT = SECOND


def why_not_asked(check: Check, detections: Detections) -> CheckAnswer | None:
    """Return the check's answer if a detector's message gives no reason to ask the model."""
    if counted(check, detections):
        return None
    if problem := wrong_classes(check, detections.classes):
        return CheckAnswer.not_asked(problem, saw_nothing=False)
    what = f'no {" or ".join(check.when_classes)}' if check.when_classes else 'nothing'
    reason = f'The detector on {check.when_topic} reports {what}.'
    return CheckAnswer.not_asked(reason, saw_nothing=True)


@dataclass(frozen=True)
class Waiting:
    """A frame for one check. If its answer is `known`, the model is not asked."""

    frame: Frame
    known: CheckAnswer | None = None
    after_release: bool = False


@dataclass
class Gated:
    """One check that waits for a detector. Times are those of the camera's frames."""

    check: Check
    rate: float
    # When the detector was last heard, and when it last saw one of the check's classes.
    heard: int | None = None
    found: int | None = None
    # Whether the thing has been gone for the check's `release`, and no look has said so yet. That
    # is counted on the frames, so that it does not depend on when the model is free.
    is_released: bool = False
    # That it cannot be heard, and that it has classes of another kind than the check's.
    silence: str = ''
    mismatch: CheckAnswer | None = None
    # The latest frame with its class. It goes before a later frame without.
    detected: Waiting | None = None
    undetected: Waiting | None = None
    # What its last record said without asking, and when.
    told: CheckAnswer | None = None
    told_time: int = 0
    sampler: Sampler = field(init=False)

    def __post_init__(self) -> None:
        self.sampler = Sampler(self.rate)

    @property
    def waiting(self) -> Waiting | None:
        """The frame for its next look. A check that the detector answers needs none."""
        return None if self.check.is_detected else self.detected or self.undetected

    @property
    def problem(self) -> str:
        """What is wrong with its detector, or nothing."""
        return self.silence or (self.mismatch and self.mismatch.error) or ''

    def take(self, frame: Frame, detections: Detections) -> None:
        """Take the detector's message about a frame."""
        self.silence = ''
        known = why_not_asked(self.check, detections)
        if detections.classes:
            self.mismatch = known if known and not known.saw_nothing else None
        if known is None:
            self.found = frame.time
            self.undetected = None
            if self.sampler.keeps(frame.time):
                self.detected = Waiting(frame, after_release=self.is_released)
        elif self.found is None or frame.time - self.found >= _GONE:
            if self.found is not None and frame.time - self.found >= self.check.release * SECOND:
                self.is_released = True
                self.found = None
            self.explain(frame, self.mismatch or known)

    def explain(self, frame: Frame, known: CheckAnswer) -> None:
        """Have a record say why the check is not asked, unless one has just done so."""
        # Whatever the detector reports next is new, and does not wait for `frame_rate`.
        self.sampler = Sampler(self.rate)
        is_news = self.detected or self.is_released or known != self.told
        if is_news or frame.time - self.told_time >= REPEAT:
            self.undetected = Waiting(frame, known, after_release=self.is_released)
