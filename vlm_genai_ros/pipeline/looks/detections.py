"""The looks at frames that a detector has reported on, for the checks with `when_topic`."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from vlm_genai_ros.core.frames import SECOND, Frame
from vlm_genai_ros.core.geometry import Detections
from vlm_genai_ros.core.record import CheckAnswer
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.intake.intake import Taken
from vlm_genai_ros.pipeline.intake.sampling import Sampler
from vlm_genai_ros.pipeline.looks.held_frames import HeldFrames
from vlm_genai_ros.pipeline.looks.source import CameraSource
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.settings.fields import Settings

# A detector is silent once frames have come for this long without a message from it.
_SILENCE = 3 * SECOND
# A detector misses a frame now and then. So the check turns unknown only after this long.
_GONE = SECOND // 2
# While a check is not asked, a record says why at most this often.
_REPEAT = SECOND
# A driver that rounds its stamps keeps its offset from the frames within so many nanoseconds.
_STEADY = SECOND // 10_000
# So many messages are kept whose frame has not come yet.
_MOST_EARLY = 16
# The diagnostics name so many of the classes that a detector has reported.
_MOST_CLASSES = 20


def why_not_asked(check: Check, detections: Detections) -> CheckAnswer | None:
    """Return the check's answer if a detector's message gives no reason to ask the model."""
    found = {name.casefold() for name in detections.classes}
    wanted = {name.casefold() for name in check.when_classes}
    if found & wanted or (found and not wanted):
        return None
    if problem := _wrong_classes(check, detections.classes):
        return CheckAnswer.not_asked(problem, saw_nothing=False)
    what = f'no {" or ".join(check.when_classes)}' if wanted else 'nothing'
    reason = f'The detector on {check.when_topic} reports {what}.'
    return CheckAnswer.not_asked(reason, saw_nothing=True)


def _wrong_classes(check: Check, classes: Collection[str]) -> str:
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
class _Waiting:
    """A frame for one check. If its answer is `known`, the model is not asked."""

    frame: Frame
    known: CheckAnswer | None = None
    after_release: bool = False


@dataclass
class _Gated:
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
    detected: _Waiting | None = None
    undetected: _Waiting | None = None
    # What its last record said without asking, and when.
    told: CheckAnswer | None = None
    told_time: int = 0
    sampler: Sampler = field(init=False)

    def __post_init__(self) -> None:
        self.sampler = Sampler(self.rate)

    @property
    def waiting(self) -> _Waiting | None:
        return self.detected or self.undetected

    @property
    def problem(self) -> str:
        return self.silence or (self.mismatch and self.mismatch.error) or ''

    def take(self, frame: Frame, detections: Detections) -> None:
        self.silence = ''
        known = why_not_asked(self.check, detections)
        if detections.classes:
            self.mismatch = known if known and not known.saw_nothing else None
        if known is None:
            self.found = frame.time
            self.undetected = None
            if self.sampler.keeps(frame.time):
                self.detected = _Waiting(frame, after_release=self.is_released)
        elif self.found is None or frame.time - self.found >= _GONE:
            if self.found is not None and frame.time - self.found >= self.check.release * SECOND:
                self.is_released = True
                self.found = None
            self.explain(frame, self.mismatch or known)

    def explain(self, frame: Frame, known: CheckAnswer) -> None:
        # Whatever the detector reports next is new, and does not wait for `frame_rate`.
        self.sampler = Sampler(self.rate)
        is_news = self.detected or self.is_released or known != self.told
        if is_news or frame.time - self.told_time >= _REPEAT:
            self.undetected = _Waiting(frame, known, after_release=self.is_released)


class DetectedFrames(CameraSource):
    """Pairs a detector's messages with their frames, and holds one frame for each check."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        super().__init__(camera, settings)
        self.reset()

    @property
    def problems(self) -> dict[str, str]:
        """What is wrong with each detector, by its `when_topic`."""
        return {own.check.when_topic: own.problem for own in self._gated.values() if own.problem}

    @property
    def frame_id(self) -> str | None:
        """That of the camera's latest frame."""
        return self._held.latest.frame_id if self._held.latest else None

    def configure(self, camera: Camera, settings: Settings) -> None:
        """Take new settings. If they change what is asked or how often, all that is held goes."""
        before = (self._checks(), self.camera.frame_rate)
        super().configure(camera, settings)
        if (self._checks(), camera.frame_rate) != before:
            self.reset()

    def reset(self) -> None:
        """See `CameraSource`."""
        # By `when_topic`, the first few classes that have come.
        self.classes: dict[str, set[str]] = {}
        self._held = HeldFrames()
        # By `when_topic`, how far the latest message that was near a frame was from it.
        self._offsets: dict[str, int] = {}
        self._early: deque[tuple[str, Detections]] = deque(maxlen=_MOST_EARLY)
        self._gated = {
            name: _Gated(check, self.camera.frame_rate) for name, check in self._checks().items()
        }

    def offer(self, taken: Taken) -> None:
        """Hold the frame until its detections come."""
        frame = taken.frame
        if not frame or not self._gated:
            return
        self._held.add(frame, taken.size)
        for topic, early in list(self._early):
            if self._held.is_near(early.stamp, frame.stamp):
                self.detect(topic, early)
        for gated in self._gated.values():
            if gated.heard is None:
                gated.heard = frame.time
            if frame.time - gated.heard >= _SILENCE:
                gated.silence = self._why_unheard(gated.check.when_topic)
                gated.explain(frame, CheckAnswer.not_asked(gated.silence, saw_nothing=False))

    def detect(self, topic: str, detections: Detections) -> None:
        """Take a detector's message."""
        if not self._gated:
            return
        classes = self.classes.setdefault(topic, set())
        classes.update(sorted(detections.classes - classes)[: _MOST_CLASSES - len(classes)])
        frame = self._held.at(detections.stamp)
        latest = self._held.latest
        if not frame or not latest or self._is_chance(topic, detections.stamp - frame.stamp):
            self._early.append((topic, detections))
            return
        for own, early in list(self._early):
            if own == topic and early.stamp <= detections.stamp:
                self._early.remove((own, early))
        for gated in self._gated.values():
            if gated.check.when_topic == topic:
                gated.heard = latest.time
                gated.take(frame, detections)

    def next_look(self) -> Look | None:
        """Return a look at the oldest frame that waits, for all checks that wait with it."""
        waiting = {name: own.waiting for name, own in self._gated.items() if own.waiting}
        if not waiting:
            return None
        frame = min((each.frame for each in waiting.values()), key=lambda each: each.time)
        own = {name: each for name, each in waiting.items() if each.frame is frame}
        known = {name: each.known for name, each in own.items() if each.known}
        gone = tuple(name for name, each in own.items() if each.after_release)
        return Look(Reason.DETECTION, self.camera.only(own), (frame,), known=known, gone=gone)

    def started(self, look: Look) -> None:
        """See `LookSource`."""
        for name in look.camera.checks:
            gated = self._gated[name]
            assert gated.waiting
            gated.told_time = look.last_frame.time
            gated.told = gated.waiting.known
            if gated.waiting.after_release:
                gated.is_released = False
            if gated.detected:
                gated.detected = None
            else:
                gated.undetected = None

    def _is_chance(self, topic: str, offset: int) -> bool:
        """Say whether a message is near a frame only by chance.

        That happens to a detector with stamps of its own. Its offset then varies, and its other
        messages have found no frame.
        """
        before = self._offsets.get(topic, 0)
        self._offsets[topic] = offset
        is_steady = min(abs(offset), abs(offset - before)) <= _STEADY
        unmatched = sum(own == topic for own, _ in self._early)
        return not is_steady and unmatched > 1

    def _checks(self) -> dict[str, Check]:
        return {name: check for name, check in self.camera.checks.items() if check.when_topic}

    def _why_unheard(self, topic: str) -> str:
        if any(own == topic for own, _ in self._early):
            return (
                f'The detections on {topic} have the stamp of no frame that is held. They '
                "must carry their frame's header, and come soon after it."
            )
        return f'The detector on {topic} is silent.'
